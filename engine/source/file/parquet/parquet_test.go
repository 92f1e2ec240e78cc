package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/schema"
	"github.com/pierrec/lz4/v4"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var fixtures = []string{"checksums", "lz4-raw", "split", "delta"}

func loadFixture(t testing.TB, name string) singleFileFS {
	data, err := os.ReadFile("testdata/" + name + ".parquet")
	if err != nil {
		t.Fatal(err)
	}
	return singleFileFS{data: data}
}

// listFixtureRows returns the rows that testdata/generate.py writes.
func listFixtureRows() (rows []string) {
	for i := range 100 {
		row := fmt.Sprintf(
			"%d %v 'key%d' %t '0.%02d' %v",
			i*i-50,
			float64(i)/10,
			i%40,
			i%3 == 0,
			i,
			[]int{0, 1, 2}[:i%4],
		)
		if i%7 == 3 {
			row = "nil nil nil nil nil nil"
		}
		rows = append(rows, row)
	}
	return rows
}

func TestFilesFromPyArrow(t *testing.T) {
	for _, name := range fixtures {
		t.Run(
			name,
			func(t *testing.T) {
				assertRows(t, loadFixture(t, name), source.Options{}, strings.Join(listFixtureRows(), ", "))
			},
		)
	}
}

// Pages, segments, Batches and row groups all end at different rows, and some rows are longer than any of them.
func TestRowsSpanPagesAndRowGroups(t *testing.T) {
	codecs := compress.Codecs
	allCodecs := []compress.Compression{codecs.Uncompressed, codecs.Snappy, codecs.Zstd, codecs.Gzip, codecs.Brotli}
	for seed, codec := range allCodecs {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var groups [][]chunkWriter
		var expected []string
		for range 3 {
			var names []parquet.ByteArray
			var items []int32
			var nameDefs, defs, reps []int16
			for range 1 + random.IntN(12_000) {
				name, list := "nil", make([]int32, random.IntN(3))
				nameDefs = append(nameDefs, int16(min(random.IntN(9), 1)))
				if nameDefs[len(nameDefs)-1] == 1 {
					names = append(names, fmt.Append(nil, random.IntN(5000)))
					name = fmt.Sprintf("'%s'", names[len(names)-1])
				}
				if random.IntN(6000) == 0 {
					list = make([]int32, 70_000)
				}
				for i := range max(len(list), 1) {
					defs, reps = append(defs, int16(min(len(list), 1))), append(reps, int16(min(i, 1)))
				}
				for i := range list {
					list[i] = random.Int32N(999)
				}
				items, expected = append(items, list...), append(expected, fmt.Sprint(name, " ", list))
			}
			groups = append(groups, []chunkWriter{newChunk(names, nameDefs, nil), newChunk(items, defs, reps)})
		}
		file := buildFile(
			t,
			[]schema.Node{schema.NewByteArrayNode("name", optional, -1), newInt32Node("items", repeated)},
			groups,
			parquet.WithCompression(codec),
			parquet.WithCompressionLevel(1),
			parquet.WithDataPageSize(300<<(seed*3)),
			parquet.WithDictionaryPageSizeLimit(2000<<seed),
		)
		if actual, err := readAll(file, source.Options{}); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("seed %d: readAll returned %d rows, error %v; expected the %d input rows",
				seed, len(actual), err, len(expected))
		}
	}
}

func TestColumnProjection(t *testing.T) {
	file := buildFile(
		t,
		[]schema.Node{newInt32Node("Id", required), newInt32Node("total", required), newInt32Node("TOTAL", required)},
		[][]chunkWriter{{newFlatChunk[int32](1), newFlatChunk[int32](2), newFlatChunk[int32](3)}},
	)
	constants := []Constant{
		{"day", lua.Field{Kind: lua.String, Text: "mon"}},
		{"id", lua.Field{Kind: lua.String, Text: "partition"}},
	}
	for _, c := range []struct {
		referencedColumns, columns []string
		expected                   string
	}{
		{nil, nil, "[Id total TOTAL day] 1 2 3 'mon'"},
		{[]string{" ID"}, nil, "[Id total TOTAL day] 1 nil nil 'mon'"},
		{[]string{}, nil, "[Id total TOTAL day] nil nil nil 'mon'"},
		{nil, []string{"TOTAL", "id"}, "[TOTAL Id day] 3 1 'mon'"},
		{nil, []string{"Day", "id"}, "[day Id] 'mon' 1"},
		{nil, []string{"Total"}, `in.parquet: input.columns: more than one column is named "Total"`},
		{nil, []string{"price"}, `in.parquet: input.columns: the input has no column "price"`},
	} {
		opts, actual := source.Options{ReferencedColumns: c.referencedColumns}, ""
		opts.Columns = c.columns
		if err := forEachBatch(file, constants, opts, func(b source.Batch) error {
			return b.ForEachRow(func(row *source.Row) error {
				actual = fmt.Sprint(row.Header.Names, " ", formatFields(nil, row.Fields))
				return nil
			})
		}); err != nil {
			actual, _, _ = strings.Cut(diag.Render(err), "\n")
		}
		if actual != c.expected {
			t.Errorf("forEachBatch yielded %s, expected %s", actual, c.expected)
		}
	}
}

func TestPartsCoverTheFile(t *testing.T) {
	var groups [][]chunkWriter
	for groupIndex := range 6 {
		numbers := make([]int32, 50_000)
		for i := range numbers {
			numbers[i] = int32(groupIndex*len(numbers) + i + 1)
		}
		groups = append(groups, []chunkWriter{newFlatChunk(numbers...)})
	}
	file := buildFile(t, []schema.Node{newInt32Node("n", required)}, groups, parquet.WithDictionaryDefault(false))
	parts, err := Plan(file, "in.parquet", source.Options{SplitBytes: 300_000})
	if err != nil || len(parts) != 3 {
		t.Fatalf("Plan returned %v, error %v; expected 3 parts", parts, err)
	}
	var rows int64
	for _, part := range parts {
		remaining := part.Bytes
		err := Read(
			context.Background(),
			file,
			"in.parquet",
			part,
			nil,
			source.Options{},
			NewBudget(0),
			func(b source.Batch) error {
				remaining -= b.Size()
				return b.ForEachRow(func(row *source.Row) error {
					rows++
					if row.Line != rows || row.Fields[0].Number != float64(rows) {
						return fmt.Errorf("row is %+v, expected Line and first field %d", row, rows)
					}
					return nil
				})
			},
		)
		if err != nil || remaining != 0 {
			t.Errorf(
				"Read(%+v) returned with Part.Bytes - sum(Batch.Size) = %d, error %v; expected 0",
				part,
				remaining,
				err,
			)
		}
	}
	if rows != 300_000 {
		t.Errorf("Read yielded %d rows, expected 300000", rows)
	}
	err = Read(
		context.Background(),
		loadFixture(t, "split"),
		"in.parquet",
		parts[0],
		nil,
		source.Options{},
		NewBudget(0),
		nil,
	)
	if err == nil || !strings.Contains(diag.Render(err), "the file changed") {
		t.Errorf("Read of a replaced file returned %v, expected a changed-file error", err)
	}
	assertRows(t, buildFile(t, []schema.Node{newInt32Node("n", required)}, nil), source.Options{}, "")
}

func TestLargeRowGroupIsStreamed(t *testing.T) {
	largeValues := slices.Repeat([]parquet.ByteArray{make([]byte, 100<<10)}, 200)
	file := buildFile(
		t,
		[]schema.Node{schema.NewByteArrayNode("large", required, -1), newInt32Node("n", required)},
		[][]chunkWriter{
			{newFlatChunk(largeValues...), newFlatChunk(make([]int32, len(largeValues))...)},
		},
		parquet.WithDictionaryDefault(false),
		parquet.WithBatchSize(1),
	)
	var bytesRead atomic.Int64
	file.onRead = func(size int) error { bytesRead.Add(int64(size)); return nil }
	errStop := errors.New("stop")
	err := forEachBatch(file, nil, source.Options{}, func(b source.Batch) error {
		if rows := b.(*batch).rowCount; rows > 4 {
			t.Errorf("Batch has %d rows of 100 KiB, expected at most 4", rows)
		}
		return errStop
	})
	if !errors.Is(err, errStop) || bytesRead.Load() > 5<<20 {
		t.Errorf("read %d bytes for the first Batch, error %v; expected at most 5 MiB", bytesRead.Load(), err)
	}
	bytesRead.Store(0)
	rows, err := readAll(file, source.Options{ReferencedColumns: []string{"n"}})
	if len(rows) != len(largeValues) || bytesRead.Load() > 10<<10 {
		t.Errorf(
			"readAll returned %d rows from %d bytes, error %v; expected 200 from at most 10 KiB",
			len(rows),
			bytesRead.Load(),
			err,
		)
	}
}

func TestFailedReadIsReported(t *testing.T) {
	file, errConnection := loadFixture(t, "split"), errors.New("connection lost")
	for failAt := int64(1); ; failAt++ {
		var readCount atomic.Int64
		file.onRead = func(int) error {
			if readCount.Add(1) == failAt {
				return errConnection
			}
			return nil
		}
		rows, err := readAll(file, source.Options{})
		if readCount.Load() < failAt && len(rows) == 100 {
			return
		}
		if !errors.Is(err, errConnection) {
			t.Fatalf(
				"read %d failed: readAll returned %d rows, error %v; expected errConnection",
				failAt,
				len(rows),
				err,
			)
		}
	}
}

// Corrupting any byte yields an error that names the file, or the full row count. With checksums, the rows are also
// correct.
func TestCorruptionIsDetected(t *testing.T) {
	expected := listFixtureRows()
	for _, name := range []string{"checksums", "delta"} {
		file := loadFixture(t, name)
		footerEnd := len(file.data) - trailerBytes
		footerOffset := footerEnd - int(binary.LittleEndian.Uint32(file.data[footerEnd:]))
		for index := range file.data {
			file.data[index] ^= 1 << (index % 8)
			rows, err := readAll(file, source.Options{})
			file.data[index] ^= 1 << (index % 8)
			switch {
			case err != nil && (!strings.HasPrefix(diag.Render(err), "in.parquet: ") ||
				!strings.Contains(diag.Render(err), "\n  fix: ")):
				t.Errorf("%s, corrupt byte %d: readAll returned %q, expected the path and a hint", name, index, err)
			case err == nil && len(rows) != len(expected):
				t.Errorf("%s, corrupt byte %d: readAll returned %d rows, expected %d or an error",
					name, index, len(rows), len(expected))
			case err == nil && name == "checksums" && index < footerOffset && !slices.Equal(rows, expected):
				t.Errorf("%s, corrupt byte %d: readAll returned altered rows, expected a checksum error", name, index)
			}
		}
		_, err := readAll(singleFileFS{data: file.data[:footerOffset]}, source.Options{})
		if err == nil || !strings.Contains(diag.Render(err), "truncated") {
			t.Errorf("readAll without a footer returned %v, expected a truncation error", err)
		}
	}
}

func TestLZ4InBothFramings(t *testing.T) {
	expected := bytes.Repeat([]byte("hferry "), 100)
	compressBlock := func(data []byte) []byte {
		out := make([]byte, lz4.CompressBlockBound(len(data)))
		n, _ := lz4.CompressBlock(data, out, nil)
		return out[:n]
	}
	var framed []byte
	for part := range slices.Chunk(expected, 400) {
		framed = binary.BigEndian.AppendUint32(framed, uint32(len(part)))
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(compressBlock(part)))), compressBlock(part)...)
	}
	for _, stored := range [][]byte{framed, compressBlock(expected)} {
		actual := make([]byte, len(expected))
		if err := decompress(compress.Codecs.Lz4, actual, stored); err != nil || !bytes.Equal(actual, expected) {
			t.Errorf("decompress returned %q, error %v; expected %q", actual, err, expected)
		}
		if decompress(compress.Codecs.Lz4, make([]byte, len(expected)+1), stored) == nil {
			t.Error("decompress returned no error for a page shorter than dst")
		}
	}
	err := decompress(compress.Codecs.Lzo, expected, nil)
	if err == nil || !strings.Contains(diag.Render(err), "LZO is not supported") {
		t.Errorf("decompress(LZO) returned %v, expected an unsupported codec error", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range fixtures {
		f.Add(loadFixture(f, name).data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		batchCount := 0
		err := forEachBatch(singleFileFS{data: data}, nil, source.Options{}, func(b source.Batch) error {
			batchCount++
			if batchCount > 20 {
				return errors.New("in.parquet: batch limit reached")
			}
			return b.ForEachRow(func(*source.Row) error { return nil })
		})
		if err != nil && !strings.HasPrefix(diag.Render(err), "in.parquet: ") {
			t.Errorf("error is %q, expected the prefix in.parquet", err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 500_000
	random := rand.New(rand.NewPCG(1, 2))
	var fields []schema.Node
	var leaves []chunkWriter
	for i, distinctCount := range []int{1e8, 1e8, 1e8, 4, 14_000, 31, 30} {
		column := make([]parquet.ByteArray, rows)
		for row := range column {
			column[row] = fmt.Append(nil, 1e8+random.IntN(distinctCount))
		}
		fields = append(fields, schema.NewByteArrayNode(fmt.Sprint("c", i), optional, -1))
		leaves = append(leaves, newChunk(column, slices.Repeat([]int16{1}, rows), nil))
	}
	filesByCodec := map[compress.Compression]singleFileFS{}
	codecs := []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy}
	for _, codec := range codecs {
		filesByCodec[codec] = buildFile(b, fields, [][]chunkWriter{leaves}, parquet.WithCompression(codec))
	}
	for _, codec := range codecs {
		file := filesByCodec[codec]
		b.Run(codec.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := forEachBatch(file, nil, source.Options{}, func(batch source.Batch) error {
					return batch.ForEachRow(func(*source.Row) error { return nil })
				}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
