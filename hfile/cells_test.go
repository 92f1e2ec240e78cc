package hfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// generateRandomCells returns distinct cells in order, with binary keys of many lengths, every type, and repeated
// values.
func generateRandomCells(seed uint64, cellCount int, hasTags bool) []Cell {
	random := rand.New(rand.NewPCG(seed, 0))
	generateBytes := func(minLength, maxLength int) []byte {
		b := make([]byte, minLength+random.IntN(maxLength-minLength+1))
		for i := range b {
			b[i] = "ab\x00\x80\xFF"[random.IntN(5)]
		}
		return b
	}
	var cells []Cell
	var row []byte
	for range cellCount {
		if row == nil || random.IntN(4) == 0 {
			row = generateBytes(1, []int{3, 9, 9, 300}[random.IntN(4)])
		}
		c := Cell{Row: row, Family: []byte("fam"), Type: Put, Timestamp: 1_700_000_000_000 + random.Int64N(300)}
		if random.IntN(4) == 0 {
			c.Timestamp = random.Int64N(latestTimestamp) >> random.IntN(64)
		}
		if random.IntN(5) == 0 {
			c.Type = []Type{Delete, DeleteFamilyVersion, DeleteColumn, DeleteFamily}[random.IntN(4)]
		}
		if !c.Type.coversFamily() {
			c.Qualifier = generateBytes(0, 3)
		}
		if c.Type == Put {
			c.Value = generateBytes(0, []int{1, 1, 20, 200}[random.IntN(4)])
		}
		if hasTags && random.IntN(3) == 0 {
			c.Tags = AppendTTLTag(nil, random.Int64N(1000))
		}
		cells = append(cells, c)
	}
	slices.SortFunc(cells, func(a, b Cell) int { return Compare(&a, &b) })
	return slices.CompactFunc(cells, func(a, b Cell) bool { return Compare(&a, &b) == 0 })
}

// listOptionCombinations returns the Cartesian product of codecs, encodings and Bloom filter types.
func listOptionCombinations() (combinations []WriterOptions) {
	for codec := range Zstd + 1 {
		for encoding := range RowIndexV1 + 1 {
			for bloom := range BloomRowCol + 1 {
				options := WriterOptions{Codec: codec, Encoding: encoding, Bloom: bloom, BlockSize: 1024}
				options.Tags = len(combinations)%2 == 0
				combinations = append(combinations, options)
			}
		}
	}
	return combinations
}

func writeFile(t testing.TB, options WriterOptions, cells []Cell) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, options)
	requireNoError(t, err)
	for i := range cells {
		requireNoError(t, w.Append(&cells[i]))
	}
	requireNoError(t, w.Close())
	if w.Size() != int64(out.Len()) {
		t.Fatalf("Writer.Size() = %d, expected the file size %d", w.Size(), out.Len())
	}
	return out.Bytes()
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func openBytes(file []byte) (*Reader, error) { return Open(bytes.NewReader(file), int64(len(file))) }

func areCellsEqual(a, b *Cell) bool {
	return Compare(a, b) == 0 && bytes.Equal(a.Value, b.Value) && bytes.Equal(a.Tags, b.Tags)
}

// cellMismatchError reports that the scanned cells differ from the written cells.
type cellMismatchError struct{ error }

// compareScan returns the Scanner's own error, or a cellMismatchError.
func compareScan(scanner *Scanner, expected []Cell) error {
	for ; scanner.Next(); expected = expected[1:] {
		if len(expected) == 0 || !areCellsEqual(scanner.Cell(), &expected[0]) {
			return cellMismatchError{
				fmt.Errorf("unexpected cell %s, with %d cells remaining", scanner.Cell().KeyString(), len(expected)),
			}
		}
	}
	if scanner.Err() == nil && len(expected) > 0 {
		return cellMismatchError{fmt.Errorf("the scan ended with %d expected cells remaining", len(expected))}
	}
	return scanner.Err()
}

// verifyFile checks a file, scans it, and seeks at, before and after its rows in a random order.
func verifyFile(t *testing.T, file []byte, cells []Cell) *Reader {
	t.Helper()
	r, err := openBytes(file)
	requireNoError(t, err)
	requireNoError(t, r.Check())
	scanner := r.NewScanner()
	requireNoError(t, compareScan(scanner, cells))
	random := rand.New(rand.NewPCG(1, 1))
	for index, i := 0, 0; i < 100; i++ {
		index = (index + random.IntN([]int{8, len(cells)}[i/5%2])) % len(cells)
		row := cells[index].Row
		row = [][]byte{row, row[:len(row)-1], append(bytes.Clone(row), 0)}[random.IntN(3)]
		expected, _ := slices.BinarySearchFunc(
			cells,
			row,
			func(c Cell, row []byte) int { return bytes.Compare(c.Row, row) },
		)
		scanner.Seek(row)
		if found := scanner.Next(); found != (expected < len(cells)) ||
			found && !areCellsEqual(scanner.Cell(), &cells[expected]) {
			t.Fatalf("after Seek(%s), Next returned %v, cell %s, error %v; expected cell index %d",
				Escape(row), found, scanner.Cell().KeyString(), scanner.Err(), expected)
		}
	}
	return r
}

func TestRoundTrip(t *testing.T) {
	for seed, options := range append(listOptionCombinations(), WriterOptions{Codec: Zstd, BareZstd: true}) {
		t.Run(fmt.Sprint(seed, options), func(t *testing.T) {
			cells := generateRandomCells(uint64(seed), 1500, options.Tags)
			info := verifyFile(t, writeFile(t, options, cells), cells).Info()
			if info.Codec != options.Codec || info.Encoding != options.Encoding ||
				info.Bloom != options.Bloom.String() ||
				info.Tags != options.Tags {
				t.Errorf("Info() = %+v, expected it to match options %+v", info, options)
			}
		})
	}
}
