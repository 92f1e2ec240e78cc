package hfilescan

import (
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

const (
	// cellOverheadBytes is added to the size of a Batch for each cell.
	cellOverheadBytes = 48
	arenaSize         = 32 << 10
)

// A batch holds copies of the visible cells of consecutive rows. A script may keep them, so nothing is reused.
type batch struct {
	scanner     *baseSource
	name        string
	localLabels bool
	size        int64

	cells     []hfile.Cell
	hidden    []hfile.Cell // the delete markers and deleted cells of a copy
	rowEnds   []rowEnd
	rowKey    []byte // the key of the current row, or nil if it has no cell yet
	arena     []byte
	byteCount int
}

// A rowEnd has the end indexes of a row in batch.cells and batch.hidden.
type rowEnd struct{ cells, hidden int }

// newNextBatch returns an empty batch whose capacity is estimated from the length of b.
func (b *batch) newNextBatch() *batch {
	estimateCapacity := func(length int) int { return min(length+length/8, source.BatchBytes/cellOverheadBytes) }
	return &batch{
		scanner: b.scanner, name: b.name, localLabels: b.localLabels,
		cells:   make([]hfile.Cell, 0, estimateCapacity(len(b.cells))),
		rowEnds: make([]rowEnd, 0, estimateCapacity(len(b.rowEnds))),
	}
}

func (b *batch) isFull() bool {
	return b.byteCount+cellOverheadBytes*(len(b.cells)+len(b.hidden)) >= source.BatchBytes
}

func (b *batch) copyToArena(data []byte) []byte {
	if len(data) > cap(b.arena)-len(b.arena) {
		b.arena = make([]byte, 0, max(arenaSize, len(data)))
	}
	start := len(b.arena)
	end := len(b.arena) + len(data)
	b.arena = b.arena[:end]
	b.byteCount = b.byteCount + len(data)
	copy(b.arena[start:], data)
	return b.arena[start:end:end]
}

// appendCell appends a copy of c to cellList, which is b.cells or b.hidden.
func (b *batch) appendCell(cellList *[]hfile.Cell, c *hfile.Cell, family []byte) {
	if b.rowKey == nil {
		b.rowKey = b.copyToArena(c.Row)
	}
	cellCount := len(*cellList)
	if cellCount == cap(*cellList) {
		*cellList = append(*cellList, hfile.Cell{})
	} else {
		*cellList = (*cellList)[:cellCount+1] // the new element is zero
	}
	cellCopy := &(*cellList)[cellCount]
	cellCopy.Row = b.rowKey
	cellCopy.Family = family
	cellCopy.Qualifier = b.copyToArena(c.Qualifier)
	cellCopy.Value = b.copyToArena(c.Value)
	cellCopy.Timestamp = c.Timestamp
	cellCopy.Type = c.Type
	if len(c.Tags) > 0 {
		cellCopy.Tags = b.copyToArena(c.Tags)
	}
}

func (b *batch) endRow() {
	if b.rowKey != nil {
		b.rowEnds = append(b.rowEnds, rowEnd{len(b.cells), len(b.hidden)})
		b.rowKey = nil
	}
}

func (b *batch) Size() int64 { return b.size }

func (b *batch) ForEachRow(visit func(*source.Row) error) error {
	evaluator, err := b.scanner.selection.NewPostMatchEvaluator()
	if err != nil {
		return err
	}
	visitor := &filter.RowVisitor{
		Selection: b.scanner.selection, Evaluator: evaluator, Visit: visit,
		Source: b.name, LocalLabels: b.localLabels, Records: make([]stdlib.CellRow, len(b.rowEnds)),
	}
	var start rowEnd
	for _, end := range b.rowEnds {
		cells := b.cells[start.cells:end.cells:end.cells]
		if err := visitor.VisitRow(cells, b.hidden[start.hidden:end.hidden]); err != nil {
			return err
		}
		start = end
	}
	return nil
}
