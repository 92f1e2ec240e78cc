package parquet

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

func measureLiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second GC cycle clears the sync.Pool victim caches
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestWideFileStaysWithinMemory(t *testing.T) {
	const columnCount, rowCount, memoryLimit = 100, 500, 16 << 20 // the dictionaries take 50 MB
	texts := make([]parquet.ByteArray, rowCount)
	for i := range texts {
		texts[i] = fmt.Appendf(nil, "%01000d", i)
	}
	var fields []schema.Node
	for i := range columnCount {
		fields = append(fields, schema.NewByteArrayNode(fmt.Sprint("c", i), required, -1))
	}
	file := buildFile(t, fields, [][]chunkWriter{slices.Repeat([]chunkWriter{newFlatChunk(texts...)}, columnCount)},
		parquet.WithCompression(compress.Codecs.Snappy))
	baseline := measureLiveHeap()
	rowsRead := 0
	err := forEachBatch(
		file,
		nil,
		source.Options{MemoryLimit: memoryLimit, TempDirectory: t.TempDir()},
		func(b source.Batch) error {
			return b.ForEachRow(func(row *source.Row) error {
				for i, field := range row.Fields {
					if field.Text != string(texts[rowsRead]) {
						return fmt.Errorf(
							"row %d, column %d is %.40q, expected %.40q",
							rowsRead,
							i,
							field.Text,
							texts[rowsRead],
						)
					}
				}
				rowsRead++
				if rowsRead%200 != 1 {
					return nil
				}
				if usedBytes := measureLiveHeap() - baseline; usedBytes > memoryLimit/2 {
					return fmt.Errorf(
						"live heap is %d bytes at row %d, expected at most %d",
						usedBytes,
						rowsRead,
						memoryLimit/2,
					)
				}
				return nil
			})
		},
	)
	if err != nil || rowsRead != rowCount {
		t.Errorf("Read yielded %d rows, error %v; expected %d rows", rowsRead, err, rowCount)
	}
}

func TestSpilledColumnsRoundTrip(t *testing.T) {
	var texts []parquet.ByteArray
	var numbers []int32
	var defs, reps []int16
	for i := range 20_000 {
		def, rep := int16(min(i%7, 2)), int16(min(i%50, 1))
		defs, reps = append(defs, max(def, 1)), append(reps, rep)
		if def == 2 {
			texts = append(texts, fmt.Appendf(nil, "%0*d", 1+i%97+30_000*(i%1000/999), i))
			numbers = append(numbers, int32(i))
		}
	}
	buildList := func(name string, item schema.Node) schema.Node {
		return newGroupNode(
			name,
			required,
			schema.ConvertedTypes.List,
			newGroupNode("list", repeated, schema.ConvertedTypes.None, item),
		)
	}
	fields := []schema.Node{
		buildList("texts", schema.NewByteArrayNode("element", optional, -1)),
		buildList("numbers", newInt32Node("element", optional)),
	}
	file := buildFile(t, fields, [][]chunkWriter{{newChunk(texts, defs, reps), newChunk(numbers, defs, reps)}})
	expected, err := readAll(file, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	parts, _ := Plan(file, "in.parquet", source.Options{})
	readWithNoMemoryLeft := func(tempDir string) (rows []string, err error) {
		budget := NewBudget(0)
		budget.available.Store(0)
		opts := source.Options{TempDirectory: tempDir}
		err = Read(context.Background(), file, "in.parquet", parts[0], nil, opts, budget, func(b source.Batch) error {
			return b.ForEachRow(func(row *source.Row) error {
				rows = append(rows, formatFields(nil, row.Fields))
				return nil
			})
		})
		return rows, err
	}
	if actual, err := readWithNoMemoryLeft(t.TempDir()); err != nil || !slices.Equal(actual, expected) {
		t.Errorf(
			"Read with spilling yielded %d rows, error %v; expected the %d input rows",
			len(actual),
			err,
			len(expected),
		)
	}
	_, err = readWithNoMemoryLeft(t.TempDir() + "/missing")
	if err == nil || !strings.Contains(diag.Render(err), "--tmp") {
		t.Errorf("Read with a missing TempDirectory returned %v, expected a --tmp error", err)
	}
}

func TestOversizedInputNamesMemory(t *testing.T) {
	const length = 100_000
	ones := slices.Repeat([]int16{1}, length)
	longList := newChunk(make([]int32, length), ones, append([]int16{0}, ones[1:]...))
	var wideFields []schema.Node
	for i := range 100 {
		wideFields = append(wideFields, newInt32Node(fmt.Sprint("c", i), required))
	}
	for item, file := range map[string]singleFileFS{
		"the row": buildFile(t, []schema.Node{newInt32Node("v", repeated)}, [][]chunkWriter{{longList}}),
		"a page": buildFile(t, []schema.Node{schema.NewByteArrayNode("v", required, -1)},
			[][]chunkWriter{{newFlatChunk(make(parquet.ByteArray, 5<<20))}}),
		"reading 100 columns": buildFile(t, wideFields,
			[][]chunkWriter{slices.Repeat([]chunkWriter{newFlatChunk(int32(1))}, len(wideFields))}),
	} {
		_, err := readAll(file, source.Options{MemoryLimit: 8 << 20})
		if err == nil || !strings.Contains(diag.Render(err), item+" needs") ||
			!strings.Contains(diag.Render(err), "--memory") {
			t.Errorf("%s: readAll returned %v, expected a --memory error", item, err)
		}
		if rows, err := readAll(file, source.Options{MemoryLimit: 128 << 20}); err != nil || len(rows) != 1 {
			t.Errorf("%s: readAll with 128 MiB returned %d rows, error %v; expected 1 row", item, len(rows), err)
		}
	}
}
