package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/query"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/errorfs"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newJob(t *testing.T, source string, options cluster.Options, inputs ...string) *Job {
	jobScript, err := script.New("job.lua", source, nil)
	requireNoError(t, err)
	c := cluster.New(options)
	t.Cleanup(c.Close)
	return &Job{Script: jobScript, Inputs: inputs, InputFlags: func(*stdlib.Input) {}, Workers: 2, Memory: 1 << 30,
		Rejects: plan.RejectPolicy{Max: -1}, Cluster: c, Observer: progress.Silent{}}
}

func writeInput(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "in.csv")
	requireNoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func scanHFiles(t *testing.T, dirs ...string) (string, error) {
	scan := query.Scan{Workers: 1, Registry: registry.NewInputs(cluster.New(cluster.Options{}), nil)}
	for _, dir := range dirs {
		scan.Sources = append(scan.Sources, "hfiles:"+dir)
	}
	var out strings.Builder
	err := scan.Print(t.Context(), &out)
	return out.String(), err
}

const changesScript = `
output = { families = { a = {}, b = {} } }
function map(row)
  if row.op == "put" then put(row.key, row.column, row.value .. ("."):rep(tonumber(row.pad)))
  elseif row.op == "row" then delete(row.key)
  elseif row.op == "bad" then delete(row.key) reject("never mind")
  else delete(row.key, row.column) end
end`

// A modelTable is the reference model of a table: values by row and column, updated one call at a time.
type modelTable map[string]map[string]string

// applyRandomCalls applies random calls, and returns them as the input of changesScript.
func (m modelTable) applyRandomCalls(rng *rand.Rand, callCount, paddingLength int) string {
	var input strings.Builder
	input.WriteString("op,key,column,value,pad\n")
	for i := range callCount {
		key := fmt.Sprint("k", rng.IntN(1+rng.IntN(callCount/4)))
		family := []string{"a", "b"}[rng.IntN(2)]
		op, column := "put", fmt.Sprint(family, ":", rng.IntN(4))
		if m[key] == nil {
			m[key] = map[string]string{}
		}
		switch rng.IntN(25) {
		case 0:
			op = "row"
			clear(m[key])
		case 1:
			op, column = "family", family
			maps.DeleteFunc(m[key], func(name, _ string) bool { return name[:1] == family })
		case 2, 3:
			op = "column"
			delete(m[key], column)
		case 4:
			op = "bad"
		default:
			m[key][column] = fmt.Sprint(i, strings.Repeat(".", paddingLength))
		}
		fmt.Fprintf(&input, "%s,%s,%s,%d,%d\n", op, key, column, i, paddingLength)
	}
	return input.String()
}

func (m modelTable) String() string {
	var dump strings.Builder
	for _, key := range slices.Sorted(maps.Keys(m)) {
		for _, column := range slices.Sorted(maps.Keys(m[key])) {
			fmt.Fprintf(&dump, "%s\t%s\t%s\n", key, column, m[key][column])
		}
	}
	return dump.String()
}

func newChangesJob(t *testing.T, rng *rand.Rand, input string) *Job {
	job := newJob(t, changesScript, cluster.Options{}, writeInput(t, input))
	job.Workers, job.Memory = 1+rng.IntN(4), []int64{memory.MinLimit, 1 << 30}[rng.IntN(2)]
	job.Rejects.Keep = true
	return job
}

func TestJobsMatchModel(t *testing.T) {
	for seed := range uint64(6) {
		rng, model := rand.New(rand.NewPCG(seed, 0)), modelTable{}
		var dirs []string
		for round := range int64(2) { // the second round overwrites stored cells
			job := newChangesJob(t, rng, model.applyRandomCalls(rng, 60_000, []int{0, 600}[seed%2]))
			job.Timestamp, dirs = 1000+round, append(dirs, t.TempDir())
			_, err := job.Run(t.Context(),
				target.Options{Out: dirs[round], Splits: [][]byte{[]byte("k2"), []byte("k55")}})
			requireNoError(t, err)
		}
		actual, err := scanHFiles(t, dirs...)
		requireNoError(t, err)
		if actual != model.String() {
			t.Fatalf("seed %d: scanHFiles returned\n%.200s\nexpected\n%.200s", seed, actual, model.String())
		}
	}
}

func TestJobsMatchModelOnCluster(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Setenv(t)
	testCluster.Run(t, "create", "model", "a,COMPRESSION=LZ4,BLOOMFILTER=ROWCOL", "b,VERSIONS=3", "--splits=k2,k55")
	rng, model := rand.New(rand.NewPCG(7, 0)), modelTable{}
	for round := range 6 {
		input := model.applyRandomCalls(rng, 30_000, 0)
		job := newChangesJob(t, rng, input)
		_, err := job.Run(t.Context(), target.Options{Table: "model", Direct: round%3 == 1})
		requireNoError(t, err)
		if testCluster.Run(t, "dump", "model") != model.String() {
			t.Fatalf("round %d: the dump of table \"model\" differs from the reference model", round)
		}
		_, err = job.Run(t.Context(), target.Options{Table: "model", Verify: true})
		requireNoError(t, err)
	}
}

func listFiles(t *testing.T, dir string) (names []string) {
	requireNoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, path)
		}
		return err
	}))
	return names
}

// With a fault in any one file operation, Run returns an error or writes every cell. Partial output is unreadable.
func TestFileSystemFaultInjection(t *testing.T) {
	model := modelTable{}
	input := writeInput(t, model.applyRandomCalls(rand.New(rand.NewPCG(1, 0)), 200, 0))
	for _, mode := range []errorfs.Mode{errorfs.Once, errorfs.LostReply, errorfs.Crash} {
		for n := 1; ; n++ {
			var faults *errorfs.FS
			dir := t.TempDir()
			job := newJob(t, changesScript, cluster.Options{WrapFiles: func(inner vfs.FS) vfs.FS {
				faults = errorfs.New(inner, n, mode)
				return faults
			}}, input)
			job.Rejects = plan.RejectPolicy{Keep: true, File: dir + "/rejects.jsonl", Max: -1}
			_, err := job.Run(t.Context(), target.Options{Out: dir + "/out", Splits: [][]byte{[]byte("k2")}})
			actual, scanErr := scanHFiles(t, dir+"/out")
			if (err == nil || scanErr == nil) && actual != model.String() {
				t.Fatalf("mode %d, operation %d: Run returned %v, scanHFiles returned %d bytes and %v; expected "+
					"%d bytes",
					mode, n, err, len(actual), scanErr, len(model.String()))
			}
			if err != nil && !strings.Contains(diag.Render(err), errorfs.ErrInjected.Error()) {
				t.Fatalf("mode %d, operation %d: Run returned %v, expected errorfs.ErrInjected", mode, n, err)
			}
			remaining := slices.DeleteFunc(listFiles(t, dir), func(name string) bool { return name == "rejects.jsonl" })
			if err != nil && mode == errorfs.Once && len(remaining) > 0 {
				t.Fatalf("operation %d: Run returned %v and did not remove the files %v", n, err, remaining)
			}
			if !faults.Failed() {
				requireNoError(t, cmp.Or(err, scanErr))
				break
			}
		}
	}
}

func TestSpillErrorMentionsTmpFlag(t *testing.T) {
	dir := t.TempDir()
	job := newJob(t, `function map(row) for i = 1, 100 do put(i, "f:q", ("x"):rep(1e6)) end end`, cluster.Options{},
		writeInput(t, "a\n1\n"))
	job.Memory, job.TempDirectory = memory.MinLimit, filepath.Join(dir, "missing")
	_, err := job.Run(t.Context(), target.Options{Out: dir + "/out"})
	if err == nil || !strings.Contains(diag.Render(err), "--tmp") || len(listFiles(t, dir)) > 0 {
		t.Fatalf("Run returned %v and wrote %v; expected a --tmp hint and no files", err, listFiles(t, dir))
	}
}

// Cancellation stops a job that is blocked on a pipe, and removes its files.
func TestCancellationRemovesOutput(t *testing.T) {
	stdin, pipe, err := os.Pipe()
	requireNoError(t, err)
	defer pipe.Close()
	_, err = pipe.WriteString("op,key,column,value,pad\nput,k,a:1,v,0\n")
	requireNoError(t, err)
	dir := t.TempDir()
	job := newJob(t, changesScript, cluster.Options{}, "-")
	job.Stdin, job.Rejects = stdin, plan.RejectPolicy{Keep: true, File: dir + "/rejects.jsonl", Max: -1}
	job.InputFlags = func(in *stdlib.Input) { in.Format = "csv" }
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(200*time.Millisecond, cancel)
	if _, err := job.Run(ctx, target.Options{Out: dir + "/out"}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if remaining, _ := os.ReadDir(dir); len(remaining) > 0 {
		t.Fatalf("the cancelled Run did not remove the files %v", remaining)
	}
}

// The export, the rejects and the first bad row are in input order, regardless of worker scheduling.
func TestOutputsKeepInputOrder(t *testing.T) {
	var inputs []string
	var expected strings.Builder
	for file := range 3 {
		var text strings.Builder
		text.WriteString("n\n")
		for n := file * 200_000; n < (file+1)*200_000; n++ {
			fmt.Fprintln(&text, n)
			if n%50_000 != 49_999 {
				fmt.Fprintln(&expected, n)
			}
		}
		inputs = append(inputs, writeInput(t, text.String()))
	}
	const source = `function map(row) if row.n % 50000 == 49999 then reject(row.n) end emit(row.n) end`
	job := newJob(t, source, cluster.Options{}, inputs...)
	var actual strings.Builder
	job.Workers, job.Stdout, job.Rejects.Keep = 5, &actual, true
	report, err := job.Run(t.Context(), target.Options{Export: "-"})
	requireNoError(t, err)
	if actual.String() != expected.String() || !strings.HasPrefix(report.FirstRejects[4], inputs[1]+":50001: ") {
		t.Errorf(
			"export equals input order: %v, expected true; FirstRejects is %q",
			actual.String() == expected.String(),
			report.FirstRejects,
		)
	}
	job.Rejects.Keep, job.Inputs = false, inputs[:1]
	_, err = job.Run(t.Context(), target.Options{Export: "-"})
	if err == nil || !strings.HasPrefix(diag.Render(err), inputs[0]+":50001: ") {
		t.Errorf("Run returned %v, expected an error at %s:50001", err, inputs[0])
	}
}

func TestLookupsRespectMemoryLimit(t *testing.T) {
	var text strings.Builder
	text.WriteString("id,name\n")
	for i := range 1_000_000 {
		fmt.Fprintf(&text, "%d,name %d\n", i, i)
	}
	source := fmt.Sprintf(`local names = require("lookup").load(%q, "id")
		function map(row) emit(names[row.id].name) end`, writeInput(t, text.String()))
	job := newJob(t, source, cluster.Options{}, writeInput(t, "id\n0\n999999\n"))
	var actual strings.Builder
	job.Stdout, job.Memory = &actual, 128<<20
	_, err := job.Run(t.Context(), target.Options{Export: "-"})
	requireNoError(t, err)
	if actual.String() != "name 0\nname 999999\n" {
		t.Errorf("Run exported %q, expected the names of ids 0 and 999999", &actual)
	}
	job.Memory = memory.MinLimit
	_, err = job.Run(t.Context(), target.Options{Export: "-"})
	if err == nil || !strings.Contains(diag.Render(err), "raise --memory") {
		t.Errorf("Run with memory.MinLimit returned %v, expected the hint \"raise --memory\"", err)
	}
}

func TestGetDoesNotChangeCellsOrFileCount(t *testing.T) {
	var input, expected strings.Builder
	input.WriteString("key\n")
	for i := range 200_000 {
		fmt.Fprintf(&input, "%07d\n", i)
		fmt.Fprintf(&expected, "%07d\tf:q\t%099d\n", i, 7)
	}
	stored, out := filepath.Join(t.TempDir(), "stored"), filepath.Join(t.TempDir(), "out")
	_, err := newJob(t, `function map(row) put("k", "f:q", ("%099d"):format(7)) end`, cluster.Options{},
		writeInput(t, "key\n1\n")).Run(t.Context(), target.Options{Out: stored})
	requireNoError(t, err)

	source := fmt.Sprintf(`function map(row) put(row.key, "f:q", get("hfiles:%s", "k")["f:q"]) end`, stored)
	job := newJob(t, source, cluster.Options{}, writeInput(t, input.String()))
	job.Workers = 1
	report, err := job.Run(t.Context(), target.Options{Out: out})
	requireNoError(t, err)
	if actual, err := scanHFiles(t, out); err != nil || actual != expected.String() || report.Files != 1 {
		t.Errorf("Run wrote %d files, expected 1; scanHFiles returned %d bytes, expected %d; error %v",
			report.Files, len(actual),
			expected.Len(), err)
	}
}
