package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func newPut(row, qualifier string, timestamp int64) Cell {
	return Cell{
		Row:       []byte(row),
		Family:    []byte("f"),
		Qualifier: []byte(qualifier),
		Timestamp: timestamp,
		Type:      Put,
		Value:     []byte("v"),
	}
}

func generateSequentialCells(cellCount int) (cells []Cell) {
	for i := range cellCount {
		cells = append(cells, newPut(fmt.Sprintf("%07d", i), "q", 1))
	}
	return cells
}

// generateLongKeyCells returns maximum-length rows that differ only in a suffix, so index keys cannot be shortened.
func generateLongKeyCells() (cells []Cell) {
	for i := range 280 {
		cells = append(cells, newPut(fmt.Sprintf("%0*d", MaxRowLength, i), "q", 1))
	}
	return cells
}

// generateLargeCells returns cells larger than Hadoop's codec buffers, one of them incompressible.
func generateLargeCells() []Cell {
	cells := generateSequentialCells(3)
	cells[0].Value = bytes.Repeat([]byte("ab"), 200_000)
	cells[1].Value = make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(cells[1].Value)
	return cells
}

func TestLargeKeysCellsAndIndexes(t *testing.T) {
	for _, test := range []struct {
		name       string
		options    WriterOptions
		cells      []Cell
		levelCount int
	}{
		{"long keys", WriterOptions{Codec: Snappy, Bloom: BloomRowCol, BlockSize: 1}, generateLongKeyCells(), 3},
		{"many Bloom chunks", WriterOptions{Bloom: BloomRow, BlockSize: 256}, generateSequentialCells(120_000), 2},
		{"large cells", WriterOptions{Codec: LZ4, Encoding: FastDiff}, generateLargeCells(), 1},
		{"large cells in bare zstd", WriterOptions{Codec: Zstd, BareZstd: true}, generateLargeCells(), 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			actual := verifyFile(t, writeFile(t, test.options, test.cells), test.cells).Info().IndexLevels
			if actual != test.levelCount {
				t.Errorf("Info().IndexLevels = %d, expected %d", actual, test.levelCount)
			}
		})
	}
}

func TestZstdFraming(t *testing.T) {
	for _, isBareZstd := range []bool{false, true} {
		file := writeFile(t, WriterOptions{Codec: Zstd, BareZstd: isBareZstd}, generateSequentialCells(9))
		if bytes.HasPrefix(file[headerSize:], []byte(zstdMagic)) != isBareZstd {
			t.Errorf(
				"BareZstd=%v: payload starts with % x, expected the Zstd magic only if bare",
				isBareZstd,
				file[headerSize:][:12],
			)
		}
	}
}

func TestWriterRejectsInvalidCells(t *testing.T) {
	for _, test := range []struct {
		expected string
		mutate   func(*Cell)
	}{
		{"duplicate or out of order after m/f:q/5/Put", func(*Cell) {}},
		{"out of order", func(c *Cell) { c.Row = []byte("a") }},
		{"out of order", func(c *Cell) { c.Qualifier = nil }},
		{"out of order", func(c *Cell) { c.Timestamp++ }},
		{"out of order", func(c *Cell) { c.Type = Delete }},
		{"negative", func(c *Cell) { c.Timestamp = -1 }},
		{"LATEST_TIMESTAMP", func(c *Cell) { c.Timestamp = latestTimestamp }},
		{"row key is empty", func(c *Cell) { c.Row = nil }},
		{"32768 bytes", func(c *Cell) { c.Row = make([]byte, MaxRowLength+1) }},
		{"column family is f", func(c *Cell) { c.Family = []byte("g") }},
		{"1 to 127", func(c *Cell) { c.Family = make([]byte, 128) }},
		{"WriterOptions.Tags is false", func(c *Cell) { c.Tags = AppendTTLTag(nil, 1) }},
		{"tags are malformed", func(c *Cell) { c.Tags = []byte{0, 9, 8} }},
		{"invalid cell type 0", func(c *Cell) { c.Type = 0 }},
		{"empty qualifier", func(c *Cell) { c.Type = DeleteFamily }},
	} {
		for encoding := range RowIndexV1 + 1 {
			w, err := NewWriter(io.Discard, WriterOptions{Encoding: encoding})
			requireNoError(t, err)
			c := newPut("m", "q", 5)
			requireNoError(t, w.Append(&c))
			test.mutate(&c)
			err = w.Append(&c)
			if err == nil || !strings.Contains(err.Error(), test.expected) || !errors.Is(w.Close(), err) {
				t.Errorf("%s: Append returned %v, expected a sticky error containing %q", encoding, err, test.expected)
			}
		}
	}
	if w, _ := NewWriter(io.Discard, WriterOptions{}); w.Close() == nil {
		t.Error("Close succeeded with no cells, expected an error")
	}
}

type failingWriter struct{ remainingWrites int }

var errInjected = errors.New("injected fault")

func (f *failingWriter) Write(p []byte) (int, error) {
	f.remainingWrites--
	if f.remainingWrites == -1 {
		return 0, errInjected
	}
	return len(p), nil
}

func TestWriteErrorsAreReported(t *testing.T) {
	cells := generateSequentialCells(60_000)
	for writeIndex := 0; ; writeIndex++ {
		out := &failingWriter{writeIndex}
		w, err := NewWriter(out, WriterOptions{Bloom: BloomRow})
		requireNoError(t, err)
		for i := range cells {
			_ = w.Append(&cells[i]) // Close returns the same error
		}
		failed := errors.Is(w.Close(), errInjected)
		if failed != (out.remainingWrites < 0) {
			t.Fatalf(
				"fault at write %d: errors.Is(Close(), errInjected) = %v, expected %v",
				writeIndex,
				failed,
				!failed,
			)
		}
		if !failed {
			return
		}
	}
}

func TestBloomFilterIsSelective(t *testing.T) {
	r, err := openBytes(writeFile(t, WriterOptions{Bloom: BloomRow}, generateSequentialCells(bloomChunkKeys)))
	requireNoError(t, err)
	probe, err := r.newBloomProbe(r.bloomMeta)
	requireNoError(t, err)
	falsePositives := 0
	for i := range 10_000 {
		if found, _ := probe.contains(fmt.Appendf(nil, "%07dx", i)); found {
			falsePositives++
		}
	}
	if falsePositives > 150 {
		t.Errorf("Bloom filter returned %d false positives in 10,000 lookups, expected at most 150", falsePositives)
	}
}

func TestSectionsHaveEqualSizes(t *testing.T) {
	file := writeFile(t, WriterOptions{BlockSize: 256}, generateSequentialCells(100_000))
	r, err := openBytes(file)
	requireNoError(t, err)
	sections, err := r.Sections(int64(len(file)) / 10)
	requireNoError(t, err)
	if len(sections) < 9 || len(sections) > 10 {
		t.Fatalf("Sections returned %d sections, expected 9 or 10", len(sections))
	}
	for i, section := range sections {
		if row := string(section.Row); row < fmt.Sprintf("%07d", i*10_000) || row > fmt.Sprintf("%07d", i*12_000) {
			t.Errorf("section %d starts at row %s, expected %07d to %07d", i, row, i*10_000, i*12_000)
		}
	}
}

// appendRows writes cells in the fewest possible AppendRow calls, and closes w.
func appendRows(w *Writer, cells []Cell) error {
	for len(cells) > 0 {
		first := &cells[0]
		var columns []Column
		for cells = cells[1:]; len(cells) > 0; cells = cells[1:] {
			next := cells[0]
			next.Qualifier = first.Qualifier
			next.Value = first.Value
			if !areCellsEqual(first, &next) {
				break
			}
			columns = append(columns, Column{cells[0].Qualifier, cells[0].Value})
		}
		if err := w.AppendRow(first, columns); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestAppendRowMatchesAppend(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomBytes := make([]byte, 300) // the values have spare capacity, which must not reach the file
	_, _ = rand.NewChaCha8([32]byte{}).Read(randomBytes)
	for _, options := range listOptionCombinations() {
		cells := generateRandomCells(3, 200, options.Tags)
		for row := range 40 {
			c := newPut(fmt.Sprintf("\xff\xff\xff\xff%0*d", 2+row/20*20, row%20), "", int64(row))
			if options.Tags && row%3 == 0 {
				c.Tags = AppendTTLTag(nil, 5)
			}
			c.Family = cells[0].Family
			for len(c.Qualifier) < 20 {
				c.Value = randomBytes[random.IntN(3):][:random.IntN(20)*random.IntN(3)]
				cells = append(cells, c)
				c.Qualifier = fmt.Appendf(nil, "%s%d", c.Qualifier, random.IntN(1000))
			}
		}
		slices.SortFunc(cells, func(a, b Cell) int { return Compare(&a, &b) })
		var file bytes.Buffer
		w, err := NewWriter(&file, options)
		requireNoError(t, err)
		requireNoError(t, appendRows(w, cells))
		if !bytes.Equal(file.Bytes(), writeFile(t, options, cells)) {
			t.Errorf("AppendRow and Append wrote different files with options %+v", options)
		}
	}
}

func TestAppendRowRejectsUnsortedColumns(t *testing.T) {
	for _, qualifiers := range []string{"b a", "a a", "a ab ab", "a c b", "a ab aa"} {
		var cells []Cell
		for qualifier := range strings.FieldsSeq(qualifiers) {
			cells = append(cells, newPut("row", qualifier, 1))
		}
		w, err := NewWriter(io.Discard, WriterOptions{})
		requireNoError(t, err)
		if err := appendRows(w, cells); err == nil || !strings.Contains(err.Error(), "out of order") {
			t.Errorf("AppendRow with qualifiers %s returned %v, expected an ordering error", qualifiers, err)
		}
	}
}
