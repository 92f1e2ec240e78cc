package extsort

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/hferry/hferry/hfile"
)

// A Range is the half-open key interval [Start, Stop). An empty Stop is unbounded.
type Range struct {
	Start, Stop []byte
}

// A Sink receives cells in HBase's sort order. A cell is valid only during the call.
type Sink interface {
	Append(*hfile.Cell) error
}

// A RowSink is a Sink with a fast path for several cells of one row, like hfile.Writer.
type RowSink interface {
	AppendRow(first *hfile.Cell, columns []hfile.Column) error
}

// rowSinkAdapter implements RowSink for any Sink.
type rowSinkAdapter struct{ Sink }

func (s rowSinkAdapter) AppendRow(c *hfile.Cell, columns []hfile.Column) error {
	err := s.Append(c)
	for i := 0; i < len(columns) && err == nil; i++ {
		c.Qualifier, c.Value = columns[i].Qualifier, columns[i].Value
		err = s.Append(c)
	}
	return err
}

// Merge appends to sink the resolved cells of runs within keys. runs must belong to one table. stored reads that table,
// and is nil if it does not exist.
func Merge(
	ctx context.Context,
	runs []*Run,
	keys Range,
	jobTimestamp int64,
	stored StoredCells,
	sink Sink,
) (Counts, error) {
	var combiner combiner
	var firstCell cell
	var columns []hfile.Column
	rowSink, ok := sink.(RowSink)
	if !ok {
		rowSink = rowSinkAdapter{sink}
	}
	r := resolver{timestamp: jobTimestamp, sink: sink, stored: stored}
	err := mergeRecords(ctx, runs, keys,
		func(singleRecord record, run *Run) error {
			firstCell.Row = singleRecord.key()
			firstCell.Family = singleRecord.family()
			firstCell.names = run.Qualifiers
			r.versions.startFamily()
			for cells := singleRecord.cells(); len(cells) > 0; r.counts.Written += int64(1 + len(columns)) {
				columns, cells = firstCell.decodeWithSameHeader(cells, jobTimestamp, columns[:0])
				// Cells that are decoded together share a timestamp, so only the first and last can have other
				// versions.
				if len(cells) > 0 || r.versions.versionCount > 0 {
					r.versions.addPut(firstCell.Family, firstCell.Qualifier)
					if len(columns) > 0 {
						r.versions.addPut(firstCell.Family, columns[len(columns)-1].Qualifier)
					}
				}
				if err := rowSink.AppendRow(&firstCell.Cell, columns); err != nil {
					return err
				}
			}
			return nil
		},
		func(group []*cursor) error { return r.resolveFamily(&combiner, group) })
	r.counts.Overwritten += combiner.overwrittenCount
	if r.versions.maxByFamily != nil {
		r.counts.MaxVersions = map[string]map[string]int{runs[0].Table: r.versions.maxByFamily}
	}
	return r.counts, err
}

// CombineRuns merges the records of runs within keys into one Run, which it appends to w at file offset offset. runs
// must belong to one table. The caller sets the Run's Data. Its Index is empty if no record is within keys.
func CombineRuns(
	ctx context.Context,
	runs []*Run,
	keys Range,
	jobTimestamp int64,
	w io.Writer,
	offset int64,
) (*Run, error) {
	outputWriter := newRunWriter(runs[0].Table, w, offset, SumSizes(runs))
	for _, run := range runs {
		outputWriter.run.Overwritten += run.Overwritten
		if len(run.Qualifiers) > len(outputWriter.run.Qualifiers) {
			outputWriter.run.Qualifiers = run.Qualifiers
		}
	}
	hasOtherDictionary := map[*Run]bool{}
	for _, run := range runs {
		if !isDictionaryPrefix(run.Qualifiers, outputWriter.run.Qualifiers) {
			hasOtherDictionary[run] = true
		}
	}
	var reencoded record
	copyRecord := func(singleRecord record, run *Run) error {
		if hasOtherDictionary[run] {
			reencoded = appendWithInlineQualifiers(reencoded[:0], singleRecord, run.Qualifiers)
			singleRecord = reencoded
		}
		return outputWriter.appendRecord(singleRecord)
	}
	err := mergeRecords(
		ctx,
		runs,
		keys,
		copyRecord,
		func(group []*cursor) error {
			return outputWriter.combiner.combineGroup(group, jobTimestamp, outputWriter.appendRecord)
		},
	)
	if err != nil {
		return nil, err
	}
	return outputWriter.finishRun()
}

// mergeRecords iterates over the rows and families within keys in sort order. It calls visitSingle for one that is a
// single record of plain puts, which is the common case. Otherwise it calls visitGroup, which must advance the cursors.
func mergeRecords(
	ctx context.Context,
	runs []*Run,
	keys Range,
	visitSingle func(record, *Run) error,
	visitGroup func([]*cursor) error,
) error {
	cursorHeap, release, err := openMerge(ctx, runs, keys)
	if err != nil {
		return err
	}
	defer release()
	var group []*cursor
	for recordCount := 0; len(cursorHeap.items) > 0; recordCount++ {
		if recordCount%256 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		top := cursorHeap.items[0].cursor
		if top.record.flags()&plainPuts != 0 && !cursorHeap.equalsTop(1) && !cursorHeap.equalsTop(2) {
			if err := visitSingle(top.record, top.run); err != nil {
				return err
			}
			if err := top.nextRecord(); err != nil {
				return err
			}
			cursorHeap.replaceTop()
			continue
		}
		group = append(group[:0], cursorHeap.pop())
		for len(cursorHeap.items) > 0 && compareRecords(cursorHeap.items[0].cursor.record, top.record) == 0 {
			group = append(group, cursorHeap.pop())
		}
		if err := visitGroup(group); err != nil {
			return err
		}
		for _, c := range group {
			cursorHeap.push(c)
		}
	}
	return nil
}

// openMerge returns a heap with a cursor for each of runs that has a record in keys. release frees its memory share.
func openMerge(ctx context.Context, runs []*Run, keys Range) (heap recordHeap, release func(), err error) {
	if release, err = acquireMergeMemory(ctx, runs); err != nil {
		return heap, nil, err
	}
	heap.prefixOffset = countSharedPrefix(runs, keys)
	for _, run := range runs {
		c, err := openCursor(run, keys)
		if err != nil {
			release()
			return heap, nil, err
		}
		heap.push(c)
	}
	return heap, release, nil
}

// countSharedPrefix returns the length of a prefix that is common to all keys of runs within keys.
func countSharedPrefix(runs []*Run, keys Range) int {
	if len(runs) == 0 {
		return 0
	}
	span := ComputeKeyRange(runs)
	lowerBound, upperBound := slices.MaxFunc([][]byte{span.Start, keys.Start}, bytes.Compare), span.Stop
	if len(keys.Stop) > 0 && bytes.Compare(keys.Stop, upperBound) < 0 {
		upperBound = keys.Stop
	}
	return countCommonPrefix(lowerBound, upperBound)
}
