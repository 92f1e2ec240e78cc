package mapper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const jobTimestamp = 1_700_000_000_000

// A rowList is a source.Source with one split, and also each of its batches.
type rowList []source.Row

func (rowList) Plan(context.Context, []string) ([]source.Split, error) { return nil, nil }
func (rowList) Size() int64                                            { return 0 }

func (l rowList) Read(_ context.Context, _ source.Split, yield func(source.Batch) error) error {
	const batchLength = 7
	for batch := range slices.Chunk(l, batchLength) {
		if err := yield(batch); err != nil {
			return err
		}
	}
	return nil
}

func (l rowList) ForEachRow(visit func(*source.Row) error) error {
	for i := range l {
		if err := visit(&l[i]); err != nil {
			return err
		}
	}
	return nil
}

// buildNumberedRows returns rows whose column n runs from 1 to rowCount.
func buildNumberedRows(rowCount int) (rows rowList) {
	header := &lua.Header{Names: []string{"n"}}
	for rowNumber := 1; rowNumber <= rowCount; rowNumber++ {
		fields := []lua.Field{{Kind: lua.Number, Number: float64(rowNumber)}}
		rows = append(rows, source.Row{Header: header, Fields: fields, Source: "in", Line: int64(rowNumber)})
	}
	return rows
}

func buildScannedRow(key string, cells ...hfile.Cell) source.Row {
	for i := range cells {
		cells[i].Row = []byte(key)
	}
	return source.Row{Record: &stdlib.CellRow{Key: []byte(key), Cells: cells, LocalLabels: true}, Source: "hbase:t"}
}

func buildCell(qualifier string, timestamp int64, cellType hfile.Type) hfile.Cell {
	return hfile.Cell{Family: []byte("f"), Qualifier: []byte(qualifier), Timestamp: timestamp, Type: cellType}
}

type logRecorder struct {
	progress.Silent
	mu    sync.Mutex
	lines []string
}

func (r *logRecorder) Log(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.Clone(line))
}

// newTask returns a Task for the existing table t, which has the families f and short.
func newTask(t *testing.T, rows rowList, workerCount int) *Task {
	space := &scratch.Space{Dir: t.TempDir()}
	t.Cleanup(space.Close)
	table := &Table{
		Name: "t", Exists: true, Families: []Family{{Name: "f"}, {Name: "short", TTL: 1000}},
		MaxTimestamp: ComputeMaxTimestamp(jobTimestamp),
	}
	return &Task{
		Feed: feed.Feed{Reader: rows, Splits: make([]source.Split, 1), Workers: workerCount},
		Now:  jobTimestamp, Clock: jobTimestamp, FixedClock: true, MaxRejects: math.MaxInt64,
		Tables: func(string) (*Table, error) { return table, nil },
		Memory: Memory{Sort: 64 << 10}, Scratch: space, Observer: &logRecorder{},
	}
}

// runScript runs the map stage of text, and its reduce stage if it has one.
func runScript(t *testing.T, text string, task *Task) (*Result, error) {
	t.Helper()
	parsed, err := script.New("job.lua", text, nil)
	requireNoError(t, err)
	startedMapper, err := Start(t.Context(), parsed, script.Options{Timestamp: jobTimestamp}, nil)
	requireNoError(t, err)
	result, err := startedMapper.Run(t.Context(), task)
	if err != nil || !startedMapper.VM.HasReduce() {
		return result, err
	}
	reduced, err := startedMapper.Reduce(t.Context(), task, result.TakeGroups())
	if err != nil {
		return result, err
	}
	return result, result.AppendReduced(reduced)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(diag.Render(err))
	}
}

// assertError checks that err contains expected, or is nil if expected is empty.
func assertError(t *testing.T, description string, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(diag.Render(err), expected) {
		t.Errorf("%s: error is %v, expected %q", description, err, expected)
	}
}

type cellFormatter struct{ cells []string }

func (f *cellFormatter) Append(c *hfile.Cell) error {
	text := fmt.Sprintf("%s %s:%s %s@%d=%s%x", c.Row, c.Family, c.Qualifier, c.Type, c.Timestamp, c.Value, c.Tags)
	f.cells = append(f.cells, text)
	return nil
}

func listCells(t *testing.T, result *Result) []string {
	var sink cellFormatter
	_, err := extsort.Merge(t.Context(), result.Runs, extsort.Range{}, jobTimestamp, nil, &sink)
	requireNoError(t, err)
	return sink.cells
}

func TestRunDiscardsOutputOfRejectedRows(t *testing.T) {
	const text = `function map(row)
		put("k", "f:last", row.n) delete("gone") count("tenths", 0.1)
		if row.n % 10 == 0 then reject("round") end
	end`
	for _, workerCount := range []int{1, 4} {
		task := newTask(t, buildNumberedRows(100), workerCount)
		task.KeepRejects = true
		result, err := runScript(t, text, task)
		requireNoError(t, err)
		actual := fmt.Sprint(result.RowsRead, result.RowsRejected, result.Puts, result.Deletes, result.Counters)
		if expected := "100 10 90 180 map[tenths:10]"; actual != expected {
			t.Errorf("%d workers: counts are %s, expected %s", workerCount, actual, expected)
		}
		if cells := listCells(t, result); len(cells) != 3 || !strings.HasSuffix(cells[2], "=99") {
			t.Errorf("%d workers: cells are %q, expected two delete markers and the put of row 99", workerCount, cells)
		}
		for i, sample := range result.Samples {
			if !strings.HasPrefix(sample.Message, fmt.Sprintf("in:%d0:", i+1)) || len(result.Samples) != maxSamples {
				t.Errorf("%d workers: sample %d of %d is %q, expected line %d and %d samples",
					workerCount, i, len(result.Samples), sample.Message, (i+1)*10, maxSamples)
			}
		}
	}
}

func TestRunAppliesRowLimits(t *testing.T) {
	const text = `function map(row) if row.n > 20 then error("too high") end end`
	task := newTask(t, buildNumberedRows(100), 3)
	_, err := runScript(t, text, task)
	if _, isBadRow := errors.AsType[BadRowError](err); !isBadRow || !strings.HasPrefix(err.Error(), "in:21:") {
		t.Errorf("runScript returned error %v, expected a BadRowError for row 21", err)
	}
	task.KeepRejects = true
	task.MaxRejects = 79
	if _, err := runScript(t, text, task); !errors.Is(err, ErrTooManyRejects) {
		t.Errorf("runScript returned error %v, expected %v", err, ErrTooManyRejects)
	}
	task.Feed.Workers = 1
	task.MaxRows = 9
	if result, err := runScript(t, text, task); err != nil || result.RowsRead != 9 {
		t.Errorf("runScript returned RowsRead %d, error %v; expected 9", result.RowsRead, err)
	}
}

func TestRunValidatesCalls(t *testing.T) {
	for body, expected := range map[string]string{
		`put("k", "g:q", 1)`:                              `table "t" has no column family "g"`,
		`put("k", "f:q", 1, { ts = 1800000000000 })`:      "over a day in the future",
		`delete("k", "f:q", { version = 1800000000000 })`: "",
		`emit(1)`: "the job has no export",
		`for i = 1, 10001 do count("counter " .. i) end`:          "more than 10000 counters",
		`pcall(put, "k", "f:q", 1, { ts = 1800000000000 })`:       "",
		`pcall(put, "k", "g:q", 1) error("the error was caught")`: "no column family",
	} {
		_, err := runScript(t, "function map(row) "+body+" end", newTask(t, buildNumberedRows(2), 1))
		assertError(t, body, err, expected)
	}
}

func TestRunCountsExpiredCells(t *testing.T) {
	const text = `local old = os.time() * 1000 - 5000
	function map(row)
		put("k", "short", { a = 1, b = 2 }, { ts = old }) put("k", "f:a", 1, { ts = old, ttl = 1 })
		put("k", "short:c", 1) put("k", "f:b", 1, { ts = old })
	end`
	result, err := runScript(t, text, newTask(t, buildNumberedRows(1), 1))
	if err != nil || result.Expired != 3 {
		t.Errorf("runScript returned Expired %d, error %v; expected 3", result.Expired, err)
	}
}

func TestCheckJobTimestamp(t *testing.T) {
	limit := ComputeMaxTimestamp(jobTimestamp)
	for timestamp, expected := range map[int64]string{
		5: "", limit: "", limit + 1: "in the future", jobTimestamp / 1000: "is in seconds",
	} {
		assertError(t, fmt.Sprint(timestamp), CheckJobTimestamp(timestamp, jobTimestamp, limit), expected)
	}
}

func TestCheckDefaultRejectLimit(t *testing.T) {
	for counts, expected := range map[[2]int64]string{{100, 100}: "", {202, 101}: "", {201, 101}: "over half"} {
		err := (&Counts{RowsRead: counts[0], RowsRejected: counts[1]}).CheckDefaultRejectLimit()
		assertError(t, fmt.Sprint(counts), err, expected)
	}
}
