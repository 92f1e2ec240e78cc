package parquet

import (
	"context"
	"math/bits"
	"slices"
	"sync/atomic"
)

const (
	// Totals for the columns of a row group, and per-column bounds, so that a wide file needs little memory beyond its
	// pages.
	groupLevels, minSegmentLevels, maxSegmentLevels = 128 << 10, 256, 8192
	groupBufferBytes                                = 4 << 20
	minBufferBytes                                  = 8 << 10
	maxBufferBytes                                  = 512 << 10

	bytesPerLevel = 4 // estimated text size of a number, for sizing Batches
)

// A segment is a range of decoded entries of one page. An entry is a value, a null or an empty list.
type segment struct {
	entryCount int     // values, nulls and empty lists
	rowCount   int     // entries that start a row
	reps, defs []int16 // empty if all are 0 (reps) or all are maxDef (defs)
	values     vector
	byteCount  int
	refCount   atomic.Int32 // one for the column, and one for each Batch that references the segment
}

func (s *segment) release(leaf *leaf) {
	if s.refCount.Add(-1) == 0 {
		leaf.segments.Put(s)
	}
}

// A span is the entries of a segment from level to end, whose first value is at value.
type span struct {
	*segment
	level, end, value int
}

// A column streams the segments of one chunk from its decoding goroutine to the Batches.
type column struct {
	leaf    *leaf
	group   *groupReader
	chunk   *chunk
	decoded chan *segment

	// The decoding goroutine owns these fields until it closes the decoded channel.
	err           error
	spilled       []spilledSegment // ordered after the segments sent on decoded
	spillWeight   int64            // held in Budget.spills; 0 unless the column is spilling
	reservedBytes int64
	hasSent       bool

	remainder         span // unconsumed part of the current segment
	remainderRowCount int
}

// decodeChunk sends the chunk's segments to c.decoded, at most two ahead of the consumer, or spills them.
func (c *column) decodeChunk(ctx context.Context) {
	defer close(c.decoded)
	defer recoverPanic(&c.err)
	defer c.endSpill()
	columnCount := len(c.group.layout.leaves)
	bufferBytes := min(max(groupBufferBytes/columnCount, minBufferBytes), maxBufferBytes)
	segmentLevels := min(max(groupLevels/columnCount, minSegmentLevels), maxSegmentLevels)
	var pages *pageReader
	pages, c.err = newPageReader(c.group.file, c.chunk, c.leaf, bufferBytes)
	if c.err != nil {
		return
	}
	pages.reserve = func(size int64) error { return c.reservePages(ctx, size) }
	checkSize := func(size int64) error { return pages.reserve(pages.heldBytes + valueCopies*size) }
	values := c.leaf.newDecoder()
	for remaining := c.chunk.entryCount; remaining > 0 && c.err == nil; {
		var dataPage page
		dataPage, c.err = pages.readPage()
		if c.err != nil {
			return
		}
		c.err = values.startPage(&dataPage)
		if c.err != nil || dataPage.isDictionary {
			continue
		}
		remaining -= int64(dataPage.valueCount)
		if remaining < 0 {
			c.err = newCorruptionError(
				"the pages have more values than the footer declares (by at least %d)",
				-remaining,
			)
			return
		}
		c.err = c.decodePage(ctx, &dataPage, values, segmentLevels, checkSize)
	}
}

// endSpill releases the column's spill semaphore, and its reservation unless a segment in memory refers to its pages.
func (c *column) endSpill() {
	c.group.budget.spills.Release(c.spillWeight)
	if !c.hasSent {
		c.group.budget.release(c.reservedBytes)
		c.reservedBytes = 0
	}
}

func (c *column) decodePage(ctx context.Context, dataPage *page, values decoder, segmentLevels int,
	checkSize sizeCheck) (err error) {
	leaf := c.leaf
	reps := rleDecoder{data: dataPage.reps, bitWidth: uint(bits.Len16(uint16(leaf.maxRep)))}
	defs := rleDecoder{data: dataPage.defs, bitWidth: uint(bits.Len16(uint16(leaf.maxDef)))}
	var s *segment
	for remaining := dataPage.valueCount; remaining > 0 && ctx.Err() == nil; remaining -= segmentLevels {
		if s == nil {
			s = leaf.getSegment()
		}
		s.entryCount = min(remaining, segmentLevels)
		if s.reps, err = readLevels(&reps, s.reps, s.entryCount, leaf.maxRep, 0); err != nil {
			return err
		}
		if s.defs, err = readLevels(&defs, s.defs, s.entryCount, leaf.maxDef, leaf.maxDef); err != nil {
			return err
		}
		if s.values, err = values.decodeValues(
			s.values,
			countLevel(s.defs, 0, s.entryCount, leaf.maxDef),
			checkSize,
		); err != nil {
			return err
		}
		if c.spillWeight > 0 {
			if err := c.spillSegment(s); err != nil {
				return err
			}
			continue
		}
		s.updateCounts()
		select {
		case c.decoded <- s:
			s, c.hasSent = nil, true
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *leaf) getSegment() *segment {
	if s, ok := l.segments.Get().(*segment); ok {
		return s
	}
	return &segment{}
}

// updateCounts sets the counts of a segment whose levels and values have been read.
func (s *segment) updateCounts() {
	s.rowCount = countLevel(s.reps, 0, s.entryCount, 0)
	s.byteCount = s.values.sumByteLengths() + s.entryCount*bytesPerLevel
	s.refCount.Store(1)
}

// readLevels reads levelCount levels into buffer. It returns an empty slice if all equal defaultLevel.
func readLevels(r *rleDecoder, buffer []int16, levelCount int, maxValue, defaultLevel int16) ([]int16, error) {
	if maxValue == 0 || r.skipRun(levelCount, uint32(defaultLevel)) {
		return buffer[:0], nil
	}
	levels := slices.Grow(buffer[:0], levelCount)[:levelCount]
	return levels, readRuns(r, levels, int(maxValue)+1)
}

// countLevel counts the entries of levels[from:to] that equal defaultLevel. Empty levels means that all do.
func countLevel(levels []int16, from, to int, defaultLevel int16) (levelCount int) {
	if len(levels) == 0 {
		return to - from
	}
	for _, level := range levels[from:to] {
		if level == defaultLevel {
			levelCount++
		}
	}
	return levelCount
}

// advanceSegment loads the next segment if the current one is exhausted, and reports whether any entry remains.
func (c *column) advanceSegment() (bool, error) {
	if c.remainder.level < c.remainder.end {
		return true, nil
	}
	if c.remainder.segment != nil {
		c.remainder.release(c.leaf)
		c.remainder = span{}
	}
	s, ok := <-c.decoded
	if !ok {
		if len(c.spilled) == 0 {
			return false, c.err
		}
		var err error
		if s, err = c.readSpilledSegment(); err != nil {
			return false, err
		}
	}
	c.remainder = span{segment: s, end: s.entryCount}
	c.remainderRowCount = s.rowCount
	return true, nil
}

// takeRows appends to spans the next rows, which all start in the current segment, and returns their estimated size.
// The last may continue in later segments. It adds their memory use to *memoryBytes, and fails if that exceeds the
// Budget.
func (c *column) takeRows(spans []span, rowCount int, memoryBytes *int64) ([]span, int, error) {
	byteCount := 0
	for {
		rowSpan := c.remainder
		rowSpan.end = rowSpan.level + rowCount
		if reps := rowSpan.reps; len(reps) > 0 {
			rowStartCount := 0
			rowSpan.end = rowSpan.level
			for rowSpan.end < len(reps) && (reps[rowSpan.end] != 0 || rowStartCount < rowCount) {
				if reps[rowSpan.end] == 0 {
					rowStartCount++
				}
				rowSpan.end++
			}
		}
		if rowSpan.end > rowSpan.level {
			rowSpan.refCount.Add(1)
			entryCount := rowSpan.end - rowSpan.level
			spanBytes := rowSpan.byteCount * entryCount / rowSpan.entryCount
			spans = append(spans, rowSpan)
			byteCount += spanBytes
			*memoryBytes += int64(spanBytes)*valueCopies + int64(entryCount)*c.leaf.getEntryBytes()
			if err := c.group.budget.checkFits("the row", *memoryBytes); err != nil {
				return spans, byteCount, err
			}
			c.remainder.level = rowSpan.end
			c.remainderRowCount -= rowCount
			c.remainder.value += countLevel(rowSpan.defs, rowSpan.level, rowSpan.end, c.leaf.maxDef)
		}
		if c.leaf.maxRep == 0 || c.remainder.level < c.remainder.end {
			return spans, byteCount, nil
		}
		if hasMore, err := c.advanceSegment(); !hasMore {
			return spans, byteCount, err
		}
		rowCount = 0
	}
}
