package parquet

import (
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
)

// blockFieldCount is the number of fields converted, column by column, before their rows are visited. A block fits in
// the L1 cache.
const blockFieldCount = 512

type batch struct {
	layout   *layout
	firstRow int64 // number of preceding rows in the file
	rowCount int
	size     int64
	cursors  []cursor // one for each leaf

	memoryBytes int64  // estimated memory use of the rows
	onVisited   func() // if set, ForEachRow calls it at the end
}

// A cursor iterates over one stored column of a Batch.
type cursor struct {
	leaf  *leaf
	spans []span // each span has at least one entry
}

func newBatch(layout *layout, firstRow int64) *batch {
	b := &batch{layout: layout, firstRow: firstRow, cursors: make([]cursor, len(layout.leaves))}
	spans := make([]span, 2*len(b.cursors))
	for i, leaf := range layout.leaves {
		b.cursors[i] = cursor{leaf: leaf, spans: spans[2*i : 2*i : 2*i+2]}
	}
	return b
}

// takeRows adds up to limit rows to b, one segment at a time, so that large values reduce the row count.
func (b *batch) takeRows(columns []*column, limit int, budget *Budget) (failedLeaf *leaf, err error) {
	for remainingBytes := source.BatchBytes; remainingBytes > source.BatchBytes/8 && b.rowCount < limit; {
		rowCount, rowBytes := limit-b.rowCount, 0
		for _, c := range columns {
			switch hasMore, err := c.advanceSegment(); {
			case err != nil:
				return c.leaf, err
			case !hasMore:
				return c.leaf, newCorruptionError("the column has fewer rows than the footer declares")
			case c.remainder.getRepLevel() != 0:
				return c.leaf, errLevels
			}
			rowCount = min(rowCount, c.remainderRowCount)
			rowBytes = rowBytes + c.remainder.byteCount/c.remainder.rowCount
			if err := budget.checkFits("the row", int64(rowBytes)); err != nil { // before the next column is read
				return c.leaf, err
			}
		}
		rowCount = min(rowCount, remainingBytes/max(rowBytes, 1)+1)
		var memoryBytes int64
		for i, c := range columns {
			var byteCount int
			if b.cursors[i].spans, byteCount, err = c.takeRows(b.cursors[i].spans, rowCount, &memoryBytes); err != nil {
				return c.leaf, err
			}
			remainingBytes -= byteCount
		}
		b.rowCount += rowCount
		b.memoryBytes += memoryBytes
	}
	return nil, nil
}

// Size implements source.Batch.
func (b *batch) Size() int64 { return b.size }

// EstimateMemory implements source.EstimatedBatch. A large estimate makes the reader wait for earlier Splits, which
// could deadlock with one that waits for the Budget. Only an exclusive reader returns nonzero.
func (b *batch) EstimateMemory() int {
	if !b.layout.isExclusive {
		return 0
	}
	return int(b.memoryBytes)
}

// ForEachRow implements source.Batch.
func (b *batch) ForEachRow(visit func(*source.Row) error) error {
	if b.onVisited != nil {
		defer b.onVisited()
	}
	rowLayout := b.layout
	width := len(rowLayout.rowTemplate)
	// With many columns the block is larger, since per-value call overhead would exceed the cache miss cost.
	blockRowCount := max(blockFieldCount/max(width, 1), 8)
	block, _ := rowLayout.blocks.Get().(*[]lua.Field)
	if block == nil {
		block = new([]lua.Field)
		for range blockRowCount {
			*block = append(*block, rowLayout.rowTemplate...)
		}
	}
	defer rowLayout.blocks.Put(block)
	builder := &assembler{cursors: b.cursors, null: rowLayout.null}
	row := &source.Row{Header: rowLayout.header, Source: rowLayout.path}
	for visitedRowCount := 0; visitedRowCount < b.rowCount; visitedRowCount += blockRowCount {
		rowCount, precedingRowCount := min(blockRowCount, b.rowCount-visitedRowCount), b.firstRow+int64(visitedRowCount)
		for _, projectedField := range rowLayout.fields {
			if !builder.assembleValues((*block)[projectedField.slot:], width, rowCount, projectedField.shape) {
				return rowLayout.wrapColumnError(
					rowLayout.header.Names[projectedField.slot],
					precedingRowCount+1,
					errLevels,
				)
			}
		}
		for i := range rowCount {
			row.Fields = (*block)[i*width : (i+1)*width : (i+1)*width]
			row.Line = precedingRowCount + int64(i) + 1
			row.Seed = rowLayout.seed + uint64(row.Line)
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// fillFlat converts the next n entries of a column that is not nested into dst[0], dst[stride], ...
func (c *cursor) fillFlat(dst []lua.Field, stride, n int, null lua.Field, text *arena) {
	for index := 0; index < n; {
		currentSpan := &c.spans[0]
		runLength := min(n-index, currentSpan.end-currentSpan.level)
		isPresent := len(currentSpan.defs) == 0 || currentSpan.defs[currentSpan.level] != 0
		if len(currentSpan.defs) > 0 {
			defs := currentSpan.defs[currentSpan.level:][:runLength]
			for runLength = 1; runLength < len(defs) && defs[runLength] == defs[0]; {
				runLength++
			}
		}
		if isPresent {
			currentSpan.values.fill(dst[index*stride:], stride, currentSpan.value, currentSpan.value+runLength, text)
			currentSpan.value += runLength
		} else {
			for i := range runLength {
				dst[(index+i)*stride] = null
			}
		}
		index += runLength
		c.skipEntries(runLength)
	}
}

// skipEntries advances by n entries in the first span.
func (c *cursor) skipEntries(n int) {
	currentSpan := &c.spans[0]
	currentSpan.level += n
	if currentSpan.level == currentSpan.end {
		currentSpan.release(c.leaf)
		c.spans = c.spans[1:]
	}
}

// getRepLevel returns the repetition level of the span's first entry.
func (s *span) getRepLevel() int16 {
	if len(s.reps) == 0 {
		return 0
	}
	return s.reps[s.level]
}

// peekLevels returns the definition and repetition levels of the next entry, or -1 at the end.
func (c *cursor) peekLevels() (def, rep int16) {
	if len(c.spans) == 0 {
		return -1, -1
	}
	currentSpan := &c.spans[0]
	if len(currentSpan.defs) == 0 {
		return c.leaf.maxDef, currentSpan.getRepLevel()
	}
	return currentSpan.defs[currentSpan.level], currentSpan.getRepLevel()
}
