package tablescan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
)

// A copy with delete markers is read in one of two ways. If the client can apply the table's visibility rules and
// needs every cell, one raw scan is classified by a rawRowSplitter. Otherwise the servers select the visible cells,
// and readWithMarkers joins that scan with a scan of the markers.

// A rawRowSplitter separates the visible cells of raw rows from the markers and deleted cells.
type rawRowSplitter struct {
	matcher  visibility.Matcher
	families []visibility.Family
	hidden   []hfile.Cell
}

// splitRow overwrites cells. hidden is valid until the next call.
func (s *rawRowSplitter) splitRow(cells []hfile.Cell) (visible, hidden []hfile.Cell, err error) {
	visible = cells[:0]
	s.hidden = s.hidden[:0]
	s.matcher.StartRow()
	var family *visibility.Family
	for i := range cells {
		c := &cells[i]
		if family == nil || family.Name != string(c.Family) {
			family = s.findFamily(c.Family)
		}
		class, err := s.matcher.Match(c, family)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("row \"%s\": %w", hfile.Escape(c.Row), err)
		case class == visibility.Visible && len(visible) == i:
			visible = cells[:i+1]
		case class == visibility.Visible:
			visible = append(visible, *c)
		case class != visibility.Excluded:
			s.hidden = append(s.hidden, *c)
		}
	}
	return slices.Clip(visible), s.hidden, nil
}

func (s *rawRowSplitter) findFamily(name []byte) *visibility.Family {
	for i := range s.families {
		if s.families[i].Name == string(name) {
			return &s.families[i]
		}
	}
	return &visibility.Family{Name: string(name), Versions: filter.AllVersions} // family created after Plan
}

// A rowCursor iterates over the rows of a Scanner.
type rowCursor struct {
	scanner   *hbase.Scanner
	cells     []hfile.Cell
	bytesRead int
}

// peekKey returns the key of the next row, or nil at the end of the scan.
func (c *rowCursor) peekKey() ([]byte, error) {
	if len(c.cells) == 0 {
		page, err := c.scanner.NextPage()
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		c.cells = page.DecodeCells()
		c.bytesRead += page.ByteCount()
	}
	return c.cells[0].Row, nil
}

// consumeRow consumes and returns the next row if it has this key.
func (c *rowCursor) consumeRow(key []byte) (row []hfile.Cell) {
	if len(c.cells) > 0 && bytes.Equal(c.cells[0].Row, key) {
		row, c.cells = hbase.CutRow(c.cells)
	}
	return row
}

type joinedRow struct{ visible, markers []hfile.Cell }

// readWithMarkers joins the rows of two scans by key.
func (r *splitReader) readWithMarkers(
	visibleScanner, markerScanner *hbase.Scanner, yield func(source.Batch) error,
) error {
	visible := rowCursor{scanner: visibleScanner}
	markers := rowCursor{scanner: markerScanner}
	isNotCopied := func(c hfile.Cell) bool {
		return c.Type == hfile.Put || slices.Contains(r.detail.MarkerlessFamilies, string(c.Family))
	}
	pending := &joinedBatch{reader: r}
	for {
		key, err := visible.peekKey()
		if err != nil {
			return err
		}
		markerKey, err := markers.peekKey()
		if err != nil {
			return err
		}
		if key == nil || markerKey != nil && bytes.Compare(markerKey, key) < 0 {
			key = markerKey
		}
		if key != nil {
			row := joinedRow{visible.consumeRow(key), slices.DeleteFunc(markers.consumeRow(key), isNotCopied)}
			pending.rows = append(pending.rows, row)
		}
		pending.size = int64(visible.bytesRead + markers.bytesRead)
		if key == nil {
			return yield(pending)
		}
		if pending.size >= source.BatchBytes {
			if err := yield(pending); err != nil {
				return err
			}
			pending = &joinedBatch{reader: r}
			visible.bytesRead = 0
			markers.bytesRead = 0
		}
	}
}

type joinedBatch struct {
	reader *splitReader
	rows   []joinedRow
	size   int64
}

func (b *joinedBatch) Size() int64 { return b.size }

func (b *joinedBatch) ForEachRow(visit func(*source.Row) error) error {
	visitor, err := b.reader.newRowVisitor(len(b.rows), visit)
	for i := 0; i < len(b.rows) && err == nil; i++ {
		err = visitor.VisitRow(b.rows[i].visible, b.rows[i].markers)
	}
	return err
}
