package prefetch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

const (
	inputRowCount = 3000
	cacheBytes    = 4 << 20
)

// A fakeReader has a row for each even number, whose column f:next is that number plus 2. In the table "large", the
// rows from 2000 on also have 100 KiB of padding. Reading the key "fail" or the table "missing" is an error.
type fakeReader struct {
	Reader
	callCount, keyCount, maxResultBytes int
	tables                              map[string]bool
}

var padding = make([]byte, 100<<10)

func readFakeRow(table, key string) (*stdlib.CellRow, error) {
	number, err := strconv.Atoi(key)
	switch {
	case key == "fail" || table == "missing":
		return nil, errors.New("read of " + key + " failed")
	case err != nil || number%2 == 1:
		return nil, nil
	}
	cell := hfile.Cell{Row: []byte(key), Family: []byte("f"), Qualifier: []byte("next"), Type: hfile.Put}
	cell.Value = strconv.AppendInt(nil, int64(number+2), 10)
	cells := []hfile.Cell{cell}
	if table == "large" && number >= 2000 {
		cell.Qualifier, cell.Value = []byte("padding"), padding
		cells = append(cells, cell)
	}
	return &stdlib.CellRow{Key: cell.Row, Cells: cells}, nil
}

func (r *fakeReader) IsLiveTable(string) bool { return true }

func (r *fakeReader) recordCall(table string, keyCount int) {
	r.tables[strings.Clone(table)] = true
	r.callCount++
	r.keyCount += keyCount
}

func (r *fakeReader) Get(table, key string, _ bool) (*stdlib.CellRow, error) {
	r.recordCall(table, 1)
	return readFakeRow(table, key)
}

func (r *fakeReader) GetRows(table string, keys []string, _ bool, maxBytes int) []source.GetResult {
	r.recordCall(table, len(keys))
	results := make([]source.GetResult, len(keys))
	totalBytes := 0
	for i, key := range keys {
		row, err := readFakeRow(table, key)
		size := measureRow(row)
		if totalBytes+size > maxBytes {
			break
		}
		totalBytes += size
		results[i] = source.GetResult{Size: size, Decode: func() (*stdlib.CellRow, error) { return row, err }}
	}
	r.maxResultBytes = max(r.maxResultBytes, totalBytes)
	return results
}

// A numberBatch reuses its Row and Fields, as real batches do. It fails after its last row.
type numberBatch struct{ source.Batch }

func (numberBatch) ForEachRow(visit func(*source.Row) error) error {
	row := source.Row{Header: &lua.Header{Names: []string{"id"}}, Fields: make([]lua.Field, 1), Source: "input"}
	for i := range inputRowCount {
		row.Fields[0] = lua.Field{Kind: lua.String, Text: strconv.Itoa(i)}
		row.Line, row.Seed = int64(i+1), uint64(i)
		if err := visit(&row); err != nil {
			return err
		}
	}
	return errors.New("truncated input")
}

// A recordingHost lists the effects of a script in order.
type recordingHost struct {
	stdlib.Host
	get     func(table, key string, allVersions bool) (*stdlib.CellRow, error)
	effects []string
}

func (h *recordingHost) Get(table, key string, allVersions bool) (*stdlib.CellRow, error) {
	return h.get(table, key, allVersions)
}

func (h *recordingHost) Group(key string, _, value []byte) error {
	h.Log(key + string(value))
	return nil
}

func (h *recordingHost) Log(line string)              { h.effects = append(h.effects, strings.Clone(line)) }
func (h *recordingHost) Count(name string, n float64) { h.Log(fmt.Sprint("count ", name, n)) }

// mapInput returns the effects, bad rows and final error of a script, and the reader that served it.
func mapInput(t *testing.T, code string, isPrefetched bool) ([]string, *fakeReader) {
	script, err := stdlib.Compile(stdlib.Config{Name: "job.lua", Source: code})
	if err != nil {
		t.Fatal(err)
	}
	reader := &fakeReader{tables: map[string]bool{}}
	host := &recordingHost{get: reader.Get}
	vm, err := script.Start(t.Context(), host)
	if err != nil {
		t.Fatal(err)
	}
	visit := func(row *source.Row) error {
		err := vm.Map(&row.Row)
		if badRow, ok := errors.AsType[*stdlib.BadRow](err); ok {
			host.Log(badRow.Error())
			return nil
		}
		return err
	}
	if isPrefetched {
		prefetcher := New(t.Context(), script, reader, cacheBytes)
		host.get = prefetcher.Get
		err = prefetcher.ForEachRow(numberBatch{}, visit)
		if prefetcher.cachedBytes != 0 {
			t.Errorf("cachedBytes is %d after the batch, expected 0", prefetcher.cachedBytes)
		}
	} else {
		err = numberBatch{}.ForEachRow(visit)
	}
	return append(host.effects, err.Error()), reader
}

func TestPrefetchPreservesEffects(t *testing.T) {
	for name, test := range map[string]struct {
		topLevel, body string
		maxCalls       int
		// maxKeyRatio bounds the keys read, relative to a run without prefetching. 0 means 1.
		maxKeyRatio float64
	}{
		"one get": {body: `count("rows") log(row.id, get("t", row.id) ~= nil)`, maxCalls: 10},
		"top-level get": {
			topLevel: `local first = get("t", 0)["f:next"]`, body: `log(first, get("t", row.id * 2).key)`,
			maxCalls: 11, maxKeyRatio: 1.001,
		},
		"group": {
			topLevel: `function reduce() end`, body: `group("k", row.id) group("k", get("t", row.id * 2).key)`,
			maxCalls: 10,
		},
		"random key": {body: `log(get("t", math.random(1e6) * 2).key)`, maxCalls: 10},
		"bad rows":   {body: `log(get("t", row.id).key) if row.id % 10 == 0 then reject("x") end`, maxCalls: 10},
		"dependent":  {body: `log(get("u", get("t", row.id * 2)["f:next"])["f:next"])`, maxCalls: 25},
		"fallback":   {body: `log((get("t", row.id) or get("t", row.id * 10000)).key)`, maxCalls: 20},
		"loop": {
			body: `for i = 1, 20 do log(get("t", row.id * 100 + i) ~= nil) end`, maxCalls: 200, maxKeyRatio: 1.1,
		},
		"long loop in one row": {
			body: `if row.id == "7" or row.id == "0" then
				for i = 1, row.id * 300 + 1 do log(get("t", i) ~= nil) end end`, maxCalls: 25,
		},
		"chain past maxRounds": {
			body: `local key = row.id * 1000
				for i = 1, row.id % 1000 == 1 and 100 or 1 do key = get("t", key)["f:next"] end log(key)`,
			maxCalls: 320,
		},
		"search loop": {
			body: `local i = 0 while not get("t", row.id * 1000 + (i < 9 and i * 2 + 1 or i * 2)) do i = i + 1 end
				log(i) assert_same("i", tostring(i))`, maxCalls: 200, maxKeyRatio: 2,
		},
		"table that map never reads": {
			body:     `for i = 1, 6 do if not get("t", row.id * 100 + i * 2) then get("missing", 1) end end`,
			maxCalls: 80, maxKeyRatio: 1.3,
		},
		"key that map never reads": {
			body:     `for i = 1, 6 do log((get("t", row.id * 100 + i * 2) or get("t", "fail")).key) end`,
			maxCalls: 80, maxKeyRatio: 1.3,
		},
		"table for each row": {body: `log(get("t" .. row.id % 5, row.id) ~= nil)`, maxCalls: 40},
		"cached function": {
			topLevel: `local read = cache(function(key) return get("t", key) ~= nil end)`,
			body:     `log(read(row.id % 2 == 0 and row.id % 800 or row.id))`, maxCalls: 10, maxKeyRatio: 1.01,
		},
		"failed get": {
			body: `log(not pcall(get, "t", row.id == "1500" and "fail" or row.id))`, maxCalls: 10, maxKeyRatio: 1.5,
		},
		"failed table": {
			body: `log(get(row.id == "1500" and "missing" or "t", row.id) ~= nil)`, maxCalls: 10, maxKeyRatio: 1.5,
		},
		"large rows": {body: `log(#(get("large", row.id * 2)["f:padding"] or ""))`, maxCalls: 300, maxKeyRatio: 1.5},
		"row that exceeds the cache": {
			body: `for i = 1, row.id == "1200" and 100 or 1 do log(get("large", i == 1 and 0 or 2000 + i * ` +
				`2).key) end`,
			maxCalls: 150,
		},
		"large allocation": {
			body: `local text = ("x"):rep(row.id == "16" and 70e6 or 1) log(#text, get("t", row.id) ~= nil)
				log(get("u", row.id) ~= nil)`, maxCalls: 25,
		},
	} {
		t.Run(name, func(t *testing.T) {
			code := test.topLevel + "\nfunction map(row) " + test.body + " end"
			expected, baseline := mapInput(t, code, false)
			actual, reader := mapInput(t, code, true)
			if !slices.Equal(actual, expected) {
				t.Errorf("%d effects ending in %q, expected %d ending in %q",
					len(actual), actual[len(actual)-1], len(expected), expected[len(expected)-1])
			}
			if baseline.callCount < 1500 {
				t.Errorf("baseline made %d get calls, expected at least 1500; last effect: %s",
					baseline.callCount, expected[len(expected)-1])
			}
			maxKeys := int(float64(baseline.keyCount) * max(test.maxKeyRatio, 1))
			if reader.callCount > test.maxCalls || reader.keyCount > maxKeys {
				t.Errorf("%d calls for %d keys, expected at most %d for %d",
					reader.callCount, reader.keyCount, test.maxCalls, maxKeys)
			}
			if len(reader.tables) != len(baseline.tables) || reader.maxResultBytes > cacheBytes {
				t.Errorf("read the tables %v with results of up to %d bytes, expected %v and at most %d",
					reader.tables, reader.maxResultBytes, baseline.tables, cacheBytes)
			}
		})
	}
}
