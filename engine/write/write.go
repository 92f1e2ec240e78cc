// Package write merges key ranges of sorted runs into HFiles that are aligned with a table's regions.
package write

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/target/stored"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// A Layout is the region boundaries and writer options of a table's HFiles.
type Layout struct {
	SplitKeys [][]byte // the start keys of all regions but the first
	Families  map[string]hfile.WriterOptions
	// MaxFileSize is the size at which a region splits. A file is closed at three quarters of it.
	MaxFileSize int64
	// Table is the table's name if it exists, and the zero value otherwise.
	Table hbase.TableName

	// ApplyStoreSettings sets the following fields.
	BlockingStoreFiles int               // the file count at which a store delays flushes; 0 for HBase's default
	StoragePolicies    map[string]string // by family
	Servers            []string          // each region's HOST:PORT
}

// FindRegion returns the index of the region that contains row.
func (l *Layout) FindRegion(row []byte) int {
	return sort.Search(len(l.SplitKeys), func(i int) bool { return bytes.Compare(l.SplitKeys[i], row) > 0 })
}

// ComputeRanges divides runs into up to partCount ranges of about equal size. Each range adds one file per family.
func (l *Layout) ComputeRanges(runs []*extsort.Run, partCount int) []extsort.Range {
	var splitKeys [][]byte
	for candidates := extsort.ComputeSplitKeys(runs, partCount); len(candidates) > 0; {
		region := l.FindRegion(candidates[0])
		n := sort.Search(len(candidates), func(i int) bool { return l.FindRegion(candidates[i]) > region })
		rangeCount := min(n+1, l.getRangeLimit())
		for i := 1; i < rangeCount; i++ {
			splitKeys = append(splitKeys, candidates[i*(n+1)/rangeCount-1])
		}
		if rangeCount <= n && region < len(l.SplitKeys) { // a region boundary adds no file
			splitKeys = append(splitKeys, l.SplitKeys[region])
		}
		candidates = candidates[n:]
	}
	return extsort.BuildRanges(slices.CompactFunc(splitKeys, bytes.Equal))
}

// A File is a finished HFile, at FAMILY/NAME in its Dir.
type File struct {
	Family, Name      string
	FirstRow, LastRow []byte
	Bytes, Cells      int64
}

// Compare orders Files by family and row.
func Compare(a, b File) int {
	return cmp.Or(cmp.Compare(a.Family, b.Family), bytes.Compare(a.FirstRow, b.FirstRow))
}

// A Dir is the output directory for the HFiles of one table.
type Dir struct {
	// Stored reads the table, or is nil if that does not exist.
	Stored *stored.Table

	fs     vfs.FS
	path   string
	layout *Layout

	closeGroup errgroup.Group // closes files in the background, since that blocks on I/O
	mu         sync.Mutex
	files      []File
}

// NewDir returns a Dir. Close must be called, even after a failure, before the directory is removed.
func NewDir(fsys vfs.FS, path string, layout *Layout) *Dir {
	d := &Dir{fs: fsys, path: path, layout: layout}
	d.closeGroup.SetLimit(16)
	return d
}

// WriteRange merges the records of runs within keys into new files, and calls progress with the counts of written
// cells. It may be called concurrently for disjoint ranges.
func (d *Dir) WriteRange(
	ctx context.Context,
	runs []*extsort.Run,
	keys extsort.Range,
	now int64,
	progress func(cells int64),
) (extsort.Counts, error) {
	w := &rangeWriter{dir: d, reportProgress: progress}
	counts, err := d.Stored.Merge(ctx, runs, keys, now, w)
	if err == nil {
		err = w.finishFiles(func(*openFile) bool { return true })
	}
	for _, f := range w.open {
		_ = f.out.Close() // open only after an error; the job removes the file
	}
	progress(w.unreportedCells)
	return counts, err
}

// Close waits until all files are durable, and returns them by family and row.
func (d *Dir) Close() ([]File, error) {
	err := d.closeGroup.Wait()
	slices.SortFunc(d.files, Compare)
	return d.files, err
}

type openFile struct {
	File
	path   string
	out    vfs.Writer
	writer *hfile.Writer
}

// A rangeWriter has one open file for each family that has cells in the current region.
type rangeWriter struct {
	dir             *Dir
	open            []*openFile
	current         *openFile // the file of the last cell
	regionEnd       []byte    // nil in the last region
	reportProgress  func(cells int64)
	unreportedCells int64
}

// Append implements extsort.Sink.
func (w *rangeWriter) Append(c *hfile.Cell) error { return w.AppendRow(c, nil) }

// AppendRow implements extsort.RowSink.
func (w *rangeWriter) AppendRow(c *hfile.Cell, columns []hfile.Column) error {
	f := w.current
	if f == nil || string(c.Row) != string(f.LastRow) || string(c.Family) != f.Family {
		if err := w.startFamily(c); err != nil {
			return err
		}
		f = w.current
	}
	f.Cells += int64(1 + len(columns))
	w.unreportedCells += int64(1 + len(columns))
	if err := f.writer.AppendRow(c, columns); err != nil {
		return wrapWriteError(f.path, err)
	}
	return nil
}

// startFamily selects the file for c, which is the first cell of a family in a row. Files roll over only here.
func (w *rangeWriter) startFamily(c *hfile.Cell) error {
	layout := w.dir.layout
	if w.current == nil || w.regionEnd != nil && bytes.Compare(c.Row, w.regionEnd) >= 0 {
		if err := w.finishFiles(func(*openFile) bool { return true }); err != nil {
			return err
		}
		w.regionEnd = nil
		if region := layout.FindRegion(c.Row); region < len(layout.SplitKeys) {
			w.regionEnd = layout.SplitKeys[region]
		}
	}
	if w.unreportedCells >= 1<<14 {
		w.reportProgress(w.unreportedCells)
		w.unreportedCells = 0
	}
	for _, f := range w.open {
		if f.Family != string(c.Family) {
			continue
		}
		// The margin is for the last row, the block that is still open, the index and the Bloom filter.
		if f.writer.Size() < layout.MaxFileSize-layout.MaxFileSize/4 {
			w.current = f
			f.LastRow = append(f.LastRow[:0], c.Row...)
			return nil
		}
		if err := w.finishFiles(func(other *openFile) bool { return other == f }); err != nil {
			return err
		}
		break
	}
	return w.createFile(c)
}

func (w *rangeWriter) createFile(first *hfile.Cell) error {
	var id [16]byte // HBase's tools require hexadecimal names, and a bulk load unique ones
	rand.Read(id[:])
	f := &openFile{
		Family:   string(first.Family),
		Name:     hex.EncodeToString(id[:]),
		FirstRow: bytes.Clone(first.Row),
		LastRow:  bytes.Clone(first.Row),
	}
	f.path = vfs.Join(w.dir.path, f.Family, f.Name)
	err := w.dir.fs.MkdirAll(vfs.Join(w.dir.path, f.Family), 0o777)
	if err == nil {
		f.out, err = vfs.CreateWithPlacement(w.dir.fs, f.path, w.dir.layout.getPlacement(f.Family, f.FirstRow))
	}
	if err == nil {
		w.current = f
		w.open = append(w.open, f)
		f.writer, err = hfile.NewWriter(f.out, w.dir.layout.Families[f.Family])
	}
	return wrapWriteError(f.path, err)
}

func (w *rangeWriter) finishFiles(shouldFinish func(*openFile) bool) error {
	var firstErr error
	w.open = slices.DeleteFunc(w.open, func(f *openFile) bool {
		if firstErr != nil || !shouldFinish(f) {
			return false
		}
		firstErr = wrapWriteError(f.path, f.writer.Close())
		if firstErr != nil {
			return false
		}
		d := w.dir
		file := f.File
		path, out := f.path, f.out // the goroutine must not retain f.writer
		file.Bytes = f.writer.Size()
		d.mu.Lock()
		d.files = append(d.files, file)
		d.mu.Unlock()
		d.closeGroup.Go(func() error { return wrapWriteError(path, out.Close()) })
		return true
	})
	return firstErr
}

func wrapWriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		if len(diag.ListHints(pathErr.Err)) > 0 { // the file system's hint is more specific
			return fmt.Errorf("can't write %s: %w", path, pathErr.Err)
		}
		return diag.Errorf("can't write %s: %w", path, pathErr.Err).
			WithHint("check the directory's free space and write permission")
	}
	return fmt.Errorf("can't write %s: %w", path, err)
}
