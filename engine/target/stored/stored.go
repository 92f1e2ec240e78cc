// Package stored reads the cells of a target table, in the order of a job's sorted cells.
package stored

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/hfile"
)

// A Scanner returns the cells of a key range in order, and then io.EOF. Returned cells remain valid after later calls.
type Scanner interface {
	NextCell() (*hfile.Cell, error)
	Close()
}

// MaxSkippedCells is the number of cells of other rows after which a Cursor opens a new scan at the next row, so that a
// small job reads only a small part of a large table.
const MaxSkippedCells = 2000

// A Cursor moves forward through a table. It opens no scan until it is used, and must be closed.
type Cursor struct {
	// Open starts a scan at a row.
	Open func(row []byte) Scanner

	scanner     Scanner
	next        *hfile.Cell // the first cell that has not been consumed
	isExhausted bool

	row, family []byte // the arguments of the last ReadFamily call
	cells       []*hfile.Cell
	qualifiers  map[int64][][]byte // the qualifiers of cells, keyed by timestamp; built lazily
}

// A Table is an existing target table.
type Table struct {
	// Connect returns the HBase client. It is not called before the first scan.
	Connect func(context.Context) (*hbase.Client, error)
	Name    hbase.TableName
}

// OpenCursor returns a Cursor over all versions in the families and the key span of runs, up to keys.Stop.
// With raw, it also returns delete markers and deleted cells.
func (t *Table) OpenCursor(ctx context.Context, runs []*extsort.Run, keys extsort.Range, raw bool) *Cursor {
	return &Cursor{Open: func(row []byte) Scanner {
		client, err := t.Connect(ctx)
		if err != nil {
			return failedScanner{err}
		}
		stop := keys.Stop
		if len(stop) == 0 {
			span := extsort.ComputeKeyRange(runs)
			stop = hbase.KeyAfter(span.Stop[:len(span.Stop)-1])
		}
		scan := hbase.Scan{
			Ranges:   hbase.Union(hbase.KeyRange{Start: row, Stop: stop}),
			Versions: math.MaxInt32,
			Raw:      raw,
		}
		for _, family := range slices.Sorted(maps.Keys(extsort.ListFamilies(runs))) {
			scan.Columns = append(scan.Columns, hbase.Column{Family: family})
		}
		return client.Scan(ctx, t.Name, scan)
	}}
}

// Merge is extsort.Merge for the cells of t, which is nil if the table does not exist.
func (t *Table) Merge(ctx context.Context, runs []*extsort.Run, keys extsort.Range, jobTimestamp int64,
	sink extsort.Sink) (extsort.Counts, error) {
	if t == nil {
		return extsort.Merge(ctx, runs, keys, jobTimestamp, nil, sink)
	}
	cursor := t.OpenCursor(ctx, runs, keys, false)
	defer cursor.Close()
	return extsort.Merge(ctx, runs, keys, jobTimestamp, cursor, sink)
}

type failedScanner struct{ err error }

func (s failedScanner) NextCell() (*hfile.Cell, error) { return nil, s.err }
func (failedScanner) Close()                           {}

// SeekRow skips the rows before row.
func (c *Cursor) SeekRow(row []byte) error {
	skippedCount := 0
	if c.scanner != nil {
		isBefore := func(cell *hfile.Cell) bool {
			return skippedCount < MaxSkippedCells && bytes.Compare(cell.Row, row) < 0
		}
		if err := c.ReadWhile(isBefore, func(*hfile.Cell) { skippedCount++ }); err != nil {
			return err
		}
	}
	if c.scanner == nil || skippedCount == MaxSkippedCells {
		c.Close()
		c.scanner, c.next, c.isExhausted = c.Open(bytes.Clone(row)), nil, false
	}
	return nil
}

// ReadWhile consumes and visits cells for as long as they satisfy the predicate. SeekRow must have been called.
func (c *Cursor) ReadWhile(predicate func(*hfile.Cell) bool, visit func(*hfile.Cell)) error {
	for !c.isExhausted {
		if c.next == nil {
			next, err := c.scanner.NextCell()
			if errors.Is(err, io.EOF) {
				c.isExhausted = true
				break
			}
			if err != nil {
				return err
			}
			c.next = next
		}
		if !predicate(c.next) {
			break
		}
		visit(c.next)
		c.next = nil
	}
	return nil
}

// ReadFamily returns the cells of a row and family, which must not sort before those of the previous call.
func (c *Cursor) ReadFamily(row, family []byte) ([]*hfile.Cell, error) {
	if bytes.Equal(row, c.row) && bytes.Equal(family, c.family) {
		return c.cells, nil
	}
	c.row = append(c.row[:0], row...)
	c.family = append(c.family[:0], family...)
	c.cells, c.qualifiers = c.cells[:0], nil
	if err := c.SeekRow(row); err != nil {
		return nil, err
	}
	err := c.ReadWhile(
		func(cell *hfile.Cell) bool {
			return bytes.Equal(cell.Row, row) && bytes.Compare(cell.Family, family) <= 0
		},
		func(cell *hfile.Cell) {
			if bytes.Equal(cell.Family, family) {
				c.cells = append(c.cells, cell)
			}
		})
	return c.cells, err
}

// ListQualifiers implements extsort.StoredCells.
func (c *Cursor) ListQualifiers(row, family []byte, timestamp int64) ([][]byte, error) {
	cells, err := c.ReadFamily(row, family)
	if c.qualifiers == nil && len(cells) > 0 {
		c.qualifiers = map[int64][][]byte{}
		for _, cell := range cells {
			c.qualifiers[cell.Timestamp] = append(c.qualifiers[cell.Timestamp], cell.Qualifier)
		}
	}
	return c.qualifiers[timestamp], err
}

// Close ends the current scan.
func (c *Cursor) Close() {
	if c.scanner != nil {
		c.scanner.Close()
	}
}
