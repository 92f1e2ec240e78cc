package hfilescan

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

const (
	// These limits apply to each Split. Each overlapping file also keeps one block in memory.
	maxOpenFiles    = 32
	readAheadBudget = 4 << 20
)

// A fileCursor is the read position in one file.
type fileCursor struct {
	*openedFile
	scanner    *hfile.Scanner
	cell       *hfile.Cell
	family     *visibility.Family
	familyName []byte // shared by the cells that are returned
	fileIndex  int    // a higher index is a newer file
}

func (c *fileCursor) getSequenceID() int64 {
	if c.Loaded {
		return c.SequenceID
	}
	return c.scanner.SequenceID()
}

// cursorHeap is a min-heap by cell key. Among equal keys, the cell that an HBase scan returns sorts first.
type cursorHeap []*fileCursor

func (h cursorHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	if order := hfile.Compare(a.cell, b.cell); order != 0 {
		return order < 0
	}
	return cmp.Or(
		cmp.Compare(a.Layer, b.Layer),
		cmp.Compare(a.getSequenceID(), b.getSequenceID()),
		cmp.Compare(a.fileIndex, b.fileIndex),
	) > 0
}

func (h cursorHeap) Len() int      { return len(h) }
func (h cursorHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)   { *h = append(*h, c.(*fileCursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}

// A cellMerger returns the cells of a region's files in order. It opens a file on reaching its first row, and closes it
// after its last.
type cellMerger struct {
	ctx            context.Context
	fsys           vfs.FS
	region         *region
	unopened       []int // indexes in region.Files, sorted by first row
	cursors        cursorHeap
	isTopExclusive bool   // no other file has the top cell's row and family, so heap.Fix is skipped
	minRow         []byte // earlier rows are skipped
	rowKey         []byte // the key of the row that visitRow is reading
	readAhead      int
	bytesRead      int64
}

func newCellMerger(ctx context.Context, fsys vfs.FS, r *region, size int64) *cellMerger {
	m := &cellMerger{ctx: ctx, fsys: fsys, region: r}
	// The read-ahead is limited for a small Split, since bytes past its end are discarded.
	m.readAhead = min(hfile.DefaultReadAhead, int(min(readAheadBudget, size/8))/max(1, len(r.Files)))
	for i := range r.Files {
		m.unopened = append(m.unopened, i)
	}
	slices.SortFunc(
		m.unopened,
		func(a, b int) int { return bytes.Compare(r.Files[a].Rows.Start, r.Files[b].Rows.Start) },
	)
	return m
}

func (m *cellMerger) close() {
	for _, c := range m.cursors {
		c.close()
	}
}

// startRow moves to the first cell of the next row that is in the ranges, and returns it with the remaining ranges.
// It returns nil at the end. It opens every file that holds the row, so advance needs to open none within the row.
func (m *cellMerger) startRow(ranges hbase.Ranges) (*fileCursor, hbase.Ranges, error) {
	for len(ranges) > 0 {
		m.minRow = ranges[0].Start
		top := m.peekCursor()
		var err error
		switch {
		case top != nil && bytes.Compare(top.cell.Row, m.minRow) < 0:
			top.scanner.Seek(m.minRow)
			_, _, err = m.advance(nil)
		case len(m.unopened) > 0 && (top == nil || bytes.Compare(m.peekUnopenedRow(), top.cell.Row) <= 0):
			err = m.openNextFile(ranges)
		case top == nil:
			return nil, nil, nil
		case !isBeforeStop(top.cell.Row, ranges[0].Stop):
			ranges = ranges.TrimBefore(top.cell.Row)
		default:
			return top, ranges, nil
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, nil
}

// visitRow calls visit for each cell of the row that startRow returned as top.
func (m *cellMerger) visitRow(top *fileCursor, visit func(*fileCursor) error) (err error) {
	m.rowKey = append(m.rowKey[:0], top.cell.Row...)
	for order := 0; order == 0; {
		if err := visit(top); err != nil {
			return err
		}
		if top, order, err = m.advance(m.rowKey); err != nil {
			return err
		} else if order < 0 {
			return top.wrapError(errOutOfOrder)
		}
	}
	return nil
}

// peekUnopenedRow returns the first row key of the next unopened file.
func (m *cellMerger) peekUnopenedRow() []byte { return m.region.Files[m.unopened[0]].Rows.Start }

func (m *cellMerger) peekCursor() *fileCursor {
	if len(m.cursors) == 0 {
		return nil
	}
	return m.cursors[0]
}

func (m *cellMerger) openNextFile(ranges hbase.Ranges) error {
	fileIndex := m.unopened[0]
	file := m.region.Files[fileIndex]
	m.unopened = m.unopened[1:]
	if !overlapsRanges(ranges, file.Rows) {
		return nil
	}
	opened, err := openFile(m.ctx, m.fsys, file)
	if err != nil {
		return err
	}
	opened.closeAfterRead = len(m.cursors) >= maxOpenFiles
	opened.bytesRead = &m.bytesRead
	scanner := opened.reader.NewScanner()
	scanner.SetReadAhead(m.readAhead)
	scanner.Seek(slices.MaxFunc([][]byte{m.minRow, file.Rows.Start}, bytes.Compare))
	family := slices.IndexFunc(
		m.region.Families,
		func(family visibility.Family) bool { return family.Name == file.Family },
	)
	c := &fileCursor{opened, scanner, scanner.Cell(), &m.region.Families[family], []byte(file.Family), fileIndex}
	if !c.advance() {
		return c.closeAndGetError()
	}
	if opened.closeAfterRead {
		opened.close()
	}
	heap.Push(&m.cursors, c)
	m.isTopExclusive = false
	return nil
}

func (c *fileCursor) advance() bool {
	return c.scanner.Next() && (!c.Half || isBeforeStop(c.cell.Row, c.Rows.Stop))
}

func (c *fileCursor) closeAndGetError() error {
	c.close()
	if err := c.scanner.Err(); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	return nil
}

// advance consumes the top cell, whose key is row. It returns the new top cursor, if any, and the result of
// comparing its row key with row.
func (m *cellMerger) advance(row []byte) (top *fileCursor, order int, err error) {
	top = m.cursors[0]
	if !top.advance() {
		heap.Pop(&m.cursors)
		if err := top.closeAndGetError(); err != nil || len(m.cursors) == 0 {
			return nil, 1, err
		}
	} else {
		order = bytes.Compare(top.cell.Row, row)
		if order < 0 || order == 0 && m.isTopExclusive || len(m.cursors) == 1 {
			return top, order, nil
		}
		heap.Fix(&m.cursors, 0)
	}
	top = m.cursors[0]
	m.isTopExclusive = !slices.ContainsFunc(m.cursors[1:min(3, len(m.cursors))], func(next *fileCursor) bool {
		return next.family == top.family && bytes.Equal(next.cell.Row, top.cell.Row)
	})
	return top, bytes.Compare(top.cell.Row, row), nil
}
