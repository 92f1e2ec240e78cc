package hfilescan

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

func markerCovers(marker, c hfile.Cell) bool {
	if !bytes.Equal(marker.Row, c.Row) || !bytes.Equal(marker.Family, c.Family) {
		return false
	}
	column := bytes.Equal(marker.Qualifier, c.Qualifier)
	return marker.Type == hfile.DeleteFamily && c.Timestamp <= marker.Timestamp ||
		marker.Type == hfile.DeleteFamilyVersion && c.Timestamp == marker.Timestamp ||
		marker.Type == hfile.DeleteColumn && column && c.Timestamp <= marker.Timestamp ||
		marker.Type == hfile.Delete && column && c.Timestamp == marker.Timestamp
}

// computeExpectedCells applies the visibility rules to each cell. cells starts with the newest input.
func computeExpectedCells(cells []hfile.Cell, options source.Options) (visible []hfile.Cell) {
	cells = slices.DeleteFunc(slices.Clone(cells), func(c hfile.Cell) bool {
		ttl, ok := c.TTL()
		return ok && c.Timestamp+ttl < options.Clock
	})
	slices.SortStableFunc(cells, compareCells)
	cells = slices.CompactFunc(cells, func(a, b hfile.Cell) bool { return compareCells(a, b) == 0 })
	versions := map[string]int{}
	for _, c := range cells {
		column := fmt.Sprintf("%s %s:%s", c.Row, c.Family, c.Qualifier)
		hasPrefix := func(prefix []byte) bool { return bytes.HasPrefix(c.Row, prefix) }
		switch {
		case bytes.Compare(c.Row, options.Start) < 0, !isBeforeStop(c.Row, options.Stop):
		case options.Prefixes != nil && !slices.ContainsFunc(options.Prefixes, hasPrefix):
		case options.TimeRange != nil && (c.Timestamp < options.TimeRange.Min || c.Timestamp >= options.TimeRange.Max):
		case options.Raw:
			visible = append(visible, c)
		case c.Type != hfile.Put,
			slices.ContainsFunc(cells, func(marker hfile.Cell) bool { return markerCovers(marker, c) }):
		case options.Columns != nil && string(c.Family) != "g" && string(c.Qualifier) != "a":
		case versions[column] < max(1, options.Versions):
			versions[column]++
			visible = append(visible, c)
		}
	}
	return visible
}

func TestDirectoriesMatchModel(t *testing.T) {
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 0))
		var inputs []string
		var allCells []hfile.Cell
		for range 1 + random.IntN(4) {
			dir := t.TempDir()
			inputs = append(inputs, hfilesScheme+dir)
			for _, family := range []string{"f", "g"} {
				cells := generateCells(random, family, 30, 120, func() int64 { return random.Int64N(6) })
				for i := range cells {
					if random.IntN(8) == 0 {
						cells[i].Tags = hfile.AppendTTLTag(nil, 95+random.Int64N(5))
					}
				}
				allCells = slices.Concat(cells, allCells)
				for i, fileCells := range slices.Collect(slices.Chunk(cells, 20+random.IntN(100))) {
					writeFile(
						t,
						dir,
						strconv.Itoa(i),
						hfile.WriterOptions{Encoding: hfile.Encoding(random.IntN(5)), BlockSize: 150, Tags: true},
						fileCells...)
				}
			}
		}
		for _, input := range []stdlib.Input{
			{}, {Versions: 2}, {Raw: true}, {Columns: []string{"f:a", "g"}},
			{Versions: 9, TimeRange: &stdlib.TimeRange{Min: 1, Max: 4}},
			{Start: []byte("r007"), Stop: []byte("r02")},
			{Prefixes: [][]byte{[]byte("r003"), []byte("r004"), []byte("r02"), []byte("z")}},
			{Prefixes: [][]byte{}},
		} {
			options := source.Options{Input: input, Clock: 100, SplitBytes: 1 << random.IntN(16)}
			actual, _, err := readAllCells(t, NewHFiles(localfs.FS{}, options), inputs...)
			requireNoError(t, err)
			expected := computeExpectedCells(allCells, options)
			requireSameLines(t, fmt.Sprintf("seed %d, %+v", seed, options), dumpCells(actual), dumpCells(expected))
			if !slices.EqualFunc(actual, expected, func(a, b hfile.Cell) bool { return bytes.Equal(a.Tags, b.Tags) }) {
				t.Fatalf("seed %d: the tags that readAllCells returned differ from the written tags", seed)
			}
		}
	}
}

func TestFilterSeesOldVersions(t *testing.T) {
	dir := t.TempDir()
	writeFile(
		t,
		dir,
		"0",
		hfile.WriterOptions{},
		newPut("a", "f:q", 2, "new"),
		newPut("a", "f:q", 1, "old"),
		newPut("b", "f:q", 1, "new"),
	)
	actual, err := readHFiles(t, stdlib.Input{Filter: "ValueFilter(=, 'binary:old')"}, dir)
	requireNoError(t, err)
	requireSameLines(t, "filtered", actual, "a\tf:q\t1\told\n")
}

func TestDirectoryLayouts(t *testing.T) {
	dir := t.TempDir()
	file := writeFile(t, dir+"/shop/orders", "0", hfile.WriterOptions{}, newPut("a", "f:q", 1, "v"))
	for _, name := range []string{"_manifest", "notes.txt", "shop/orders/f/.0.crc"} {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600))
	}
	for _, path := range []string{dir, dir + "/shop/orders/", filepath.Dir(file), file} {
		actual, err := readHFiles(t, stdlib.Input{}, path)
		requireNoError(t, err)
		requireSameLines(t, path, actual, "a\tf:q\t1\tv\n")
	}
	readPath := func(path string) error {
		_, err := readHFiles(t, stdlib.Input{}, path)
		return err
	}
	writeFile(t, dir+"/shop/stock", "0", hfile.WriterOptions{}, newPut("a", "f:q", 1, "v"))
	expectError(t, readPath(dir), "2 tables", "hfiles:"+dir+"/shop/stock")
	expectError(t, readPath(dir+"/nothing"), "does not exist")
	expectError(t, readPath(dir+"/notes.txt"), "notes.txt", "no trailer")
	reference := filepath.Join(t.TempDir(), fmt.Sprintf("ab.%032d", 1))
	requireNoError(t, os.WriteFile(reference, []byte("PBUF"), 0o600))
	expectError(t, readPath(reference), "a link or a reference")
	requireNoError(t, os.Remove(file))
	expectError(t, readPath(dir+"/shop/orders"), "no HFiles")
	requireNoError(t, os.Mkdir(dir+"/_temporary", 0o700))
	expectError(t, readPath(dir), "has not finished")

	emptyOutputDirectory := t.TempDir()
	requireNoError(t, os.WriteFile(emptyOutputDirectory+"/_manifest", nil, 0o600))
	requireNoError(t, readPath(emptyOutputDirectory))
}

func TestUnreadableCellsAreErrors(t *testing.T) {
	reference := newPut("a", "f:q", 1, "elsewhere")
	reference.Tags = []byte{0, 1, mobReferenceTag}
	_, err := readHFiles(t, stdlib.Input{}, writeFile(t, t.TempDir(), "0", hfile.WriterOptions{Tags: true}, reference))
	expectError(t, err, "MOB")

	for _, replacement := range [][2]string{{"row2", "row0"}, {"colB", "col0"}} {
		path := writeFile(
			t,
			t.TempDir(),
			"0",
			hfile.WriterOptions{},
			newPut("row1", "f:colA", 1, ""),
			newPut("row1", "f:colB", 1, ""),
			newPut("row2", "f:colA", 1, ""),
			newPut("row3", "f:colA", 1, ""),
		)
		data, err := os.ReadFile(path)
		requireNoError(t, err)
		data[24] = 0 // the first block now has no checksums
		requireNoError(
			t,
			os.WriteFile(path, bytes.Replace(data, []byte(replacement[0]), []byte(replacement[1]), 1), 0o600),
		)
		_, err = readHFiles(t, stdlib.Input{}, path)
		expectError(t, err, path, "out of order")
	}
}

// countingFS counts open files and bytes, and fails the nth operation.
type countingFS struct {
	localfs.FS
	sync.Mutex
	openCount, maxOpenCount, bytesRead, operationsUntilFailure int
}

var errInjected = errors.New("injected fault")

func (w *countingFS) recordOperation(openDelta, byteCount int) error {
	w.Lock()
	defer w.Unlock()
	if openDelta >= 0 {
		w.operationsUntilFailure--
		if w.operationsUntilFailure == 0 {
			return errInjected
		}
	}
	w.openCount = w.openCount + openDelta
	w.bytesRead = w.bytesRead + byteCount
	w.maxOpenCount = max(w.maxOpenCount, w.openCount)
	return nil
}

func (w *countingFS) Open(path string) (vfs.Reader, error) {
	if err := w.recordOperation(1, 0); err != nil {
		return nil, err
	}
	file, err := w.FS.Open(path)
	return countingFile{file, w}, err
}

type countingFile struct {
	vfs.Reader
	fs *countingFS
}

func (f countingFile) Close() error {
	return errors.Join(f.fs.recordOperation(-1, 0), f.Reader.Close())
}

func (f countingFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fs.recordOperation(0, len(p)); err != nil {
		return 0, err
	}
	return f.Reader.ReadAt(p, offset)
}

// writeInterleaved writes files whose rows alternate, so that all of them overlap.
func writeInterleaved(t testing.TB, fileCount, rowCount int, options hfile.WriterOptions) (input string) {
	dir := t.TempDir()
	for i := range fileCount {
		var cells []hfile.Cell
		for row := i; row < rowCount; row += fileCount {
			for _, column := range []string{"f:behavior", "f:category", "f:date", "f:item", "f:province", "f:user"} {
				cells = append(cells, newPut(strconv.Itoa(1e7+row), column, 1, strconv.Itoa(row*7919%100_000)))
			}
		}
		writeFile(t, dir, strconv.Itoa(i), options, cells...)
	}
	return hfilesScheme + dir
}

func TestManyOverlappingFiles(t *testing.T) {
	fsys := &countingFS{}
	cells, splits, err := readAllCells(
		t,
		NewHFiles(fsys, source.Options{SplitBytes: 400_000}),
		writeInterleaved(t, 300, 6000, hfile.WriterOptions{BlockSize: 500}),
	)
	requireNoError(t, err)
	if len(cells) != 6*6000 || splits < 3 || fsys.maxOpenCount > maxOpenFiles+1 || fsys.openCount != 0 {
		t.Errorf(
			"scan returned %d cells in %d splits, maxOpenCount=%d, openCount=%d; "+
				"expected 36000 cells, at least 3 splits, at most maxOpenFiles+1 and 0",
			len(cells),
			splits,
			fsys.maxOpenCount,
			fsys.openCount,
		)
	}
}

func TestPrefixScanSkipsBlocks(t *testing.T) {
	fsys := &countingFS{}
	input := writeInterleaved(t, 1, 30_000, hfile.WriterOptions{})
	options := source.Options{
		Prefixes:   [][]byte{[]byte("1000001"), []byte("1001500"), []byte("1002999")},
		SplitBytes: math.MaxInt64,
	}
	cells, _, err := readAllCells(t, NewHFiles(fsys, options), input)
	requireNoError(t, err)
	if len(cells) != 6*30 || fsys.bytesRead > 400_000 {
		t.Errorf(
			"prefix scan returned %d cells from %d bytes; expected 180 from at most 400000",
			len(cells),
			fsys.bytesRead,
		)
	}
}

func TestEveryFailedReadIsReported(t *testing.T) {
	input := writeInterleaved(t, 3, 900, hfile.WriterOptions{BlockSize: 2000})
	for failureIndex := 1; ; failureIndex++ {
		fsys := &countingFS{operationsUntilFailure: failureIndex}
		cells, _, err := readAllCells(t, NewHFiles(fsys, source.Options{SplitBytes: 100_000}), input)
		if fsys.operationsUntilFailure > 0 && err == nil && len(cells) == 6*900 {
			return
		}
		if !errors.Is(err, errInjected) || fsys.openCount != 0 {
			t.Fatalf("fault at operation %d: scan returned %v, openCount=%d; expected errInjected and 0",
				failureIndex, err, fsys.openCount)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const rowCount = 100_000
	for _, fileCount := range []int{1, 4, 100} {
		b.Run(fmt.Sprint(fileCount, "files"), func(b *testing.B) {
			inputs := []string{writeInterleaved(b, fileCount, rowCount, hfile.WriterOptions{Codec: hfile.Snappy})}
			r := NewHFiles(localfs.FS{}, source.Options{})
			for b.Loop() {
				splits, err := r.Plan(b.Context(), inputs)
				requireNoError(b, err)
				for _, split := range splits {
					requireNoError(b, r.Read(b.Context(), split, func(batch source.Batch) error {
						return batch.ForEachRow(func(*source.Row) error { return nil })
					}))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rowCount), "ns/row")
		})
	}
}
