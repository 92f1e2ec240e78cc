package extsort

import (
	"bytes"
	"context"
	"math/bits"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A grouped value is a record of GroupTable with no family, and with the value in place of cells. Its key is
//
//	group key, as a sortable string | order | split | batch within the split | record within the batch
//
// so no two records are equal, and sorting, spilling, compacting and shuffling treat them like any others.

// GroupTable is the Run.Table of grouped values. It is not a valid HBase table name.
const GroupTable = "\x00groups"

// maxGroupPrefixLength limits the encoded group key and order, so that a record's key length fits in 16 bits.
const maxGroupPrefixLength = 65_000

var errGroupKeyTooLong = stdlib.ArgumentError{
	Cause: diag.Errorf("the group key and order take more than %d bytes", maxGroupPrefixLength).
		WithHint("shorten them, or group by a hash of the key"),
}

// AddGroupValue copies value, which must not be empty. The values of key are sorted by order, which must be in a
// prefix-free encoding, and then by input order.
func (b *Buffer) AddGroupValue(key string, order, value []byte) error {
	if err := b.prepareForRecord(); err != nil {
		return err
	}
	start := len(b.arena)
	arena := appendHeader(b.arena, "", "", b.nextSequence)
	arena = append(lua.AppendSortableString(arena, key), order...)
	if len(arena)-start-headerSize > maxGroupPrefixLength {
		return errGroupKeyTooLong
	}
	arena = appendSortableUint32(arena, uint32(b.nextSequence.batch>>32))
	arena = appendSortableUint32(arena, uint32(b.nextSequence.batch))
	arena = appendSortableUint32(arena, b.nextSequence.record)
	record(arena[start:]).setKeyLength(len(arena) - start - headerSize)
	b.arena = append(arena, value...)
	b.nextSequence.record++

	record(b.arena[start:]).finalizeHeader(plainPuts)
	b.addEntry(b.getTableEntries(GroupTable), start)
	return nil
}

// appendSortableUint32 appends the number of significant bytes of number, and then those bytes.
func appendSortableUint32(dst []byte, number uint32) []byte {
	length := (bits.Len32(number) + 7) / 8
	dst = append(dst, byte(length))
	for shift := 8 * (length - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(number>>shift))
	}
	return dst
}

// getGroupPrefix returns the encoded group key at the start of a record's key.
func getGroupPrefix(key []byte) []byte {
	return key[:bytes.Index(key, []byte(lua.SortableStringEnd))+len(lua.SortableStringEnd)]
}

// SeparateGroupRuns returns the runs of cells and those of grouped values.
func SeparateGroupRuns(runs []*Run) (cellRuns, groupRuns []*Run) {
	for _, run := range runs {
		if run.Table == GroupTable {
			groupRuns = append(groupRuns, run)
		} else {
			cellRuns = append(cellRuns, run)
		}
	}
	return cellRuns, groupRuns
}

// SplitGroups divides keys into up to partCount adjacent ranges of runs that have about the same size. No group spans
// two ranges.
func SplitGroups(runs []*Run, keys Range, partCount int) []Range {
	ranges := []Range{keys}
	for _, splitKey := range ComputeSplitKeys(runs, partCount) {
		splitKey = getGroupPrefix(splitKey)
		last := &ranges[len(ranges)-1]
		if bytes.Compare(splitKey, last.Start) > 0 && (len(keys.Stop) == 0 || bytes.Compare(splitKey, keys.Stop) < 0) {
			last.Stop = splitKey
			ranges = append(ranges, Range{Start: splitKey, Stop: keys.Stop})
		}
	}
	return ranges
}

// A GroupReader merges runs of grouped values. It belongs to one goroutine, and must be closed.
type GroupReader struct {
	// BytesRead is the size of the records that have been returned.
	BytesRead int64

	heap    recordHeap
	release func()
	// isTopConsumed is set if the top record has been returned. Its cursor advances at the next call.
	isTopConsumed bool
	prefix, key   []byte // the current group key, encoded and decoded
}

// OpenGroups returns a reader of the groups in a range that SplitGroups returned, or in the zero Range.
func OpenGroups(ctx context.Context, runs []*Run, keys Range) (*GroupReader, error) {
	heap, release, err := openMerge(ctx, runs, keys)
	if err != nil {
		return nil, err
	}
	return &GroupReader{heap: heap, release: release}, nil
}

// Close releases the reader's share of the memory limit.
func (r *GroupReader) Close() { r.release() }

// NextGroup moves to the next group, and returns its key, which is valid until the next call. NextValue must have
// returned all values of the previous group.
func (r *GroupReader) NextGroup() (key []byte, exists bool) {
	if len(r.heap.items) == 0 {
		return nil, false
	}
	r.prefix = append(r.prefix[:0], getGroupPrefix(r.heap.items[0].cursor.record.key())...)
	escaped := r.prefix[:len(r.prefix)-len(lua.SortableStringEnd)]
	r.key = slices.Grow(r.key[:0], len(escaped))
	for index := bytes.IndexByte(escaped, 0); index >= 0; index = bytes.IndexByte(escaped, 0) {
		r.key = append(r.key, escaped[:index+1]...)
		escaped = escaped[index+2:]
	}
	r.key = append(r.key, escaped...)
	return r.key, true
}

// PeekOrder returns bytes that start with the order of the current group's next value, or nil after the last value.
func (r *GroupReader) PeekOrder() ([]byte, error) {
	if r.isTopConsumed {
		r.isTopConsumed = false
		if err := r.heap.items[0].cursor.nextRecord(); err != nil {
			return nil, err
		}
		r.heap.replaceTop()
	}
	if len(r.heap.items) == 0 {
		return nil, nil
	}
	if order, isInGroup := bytes.CutPrefix(r.heap.items[0].cursor.record.key(), r.prefix); isInGroup {
		return order, nil
	}
	return nil, nil
}

// NextValue returns the current group's next value, which is valid until the next call, or nil after the last.
func (r *GroupReader) NextValue() ([]byte, error) {
	if order, err := r.PeekOrder(); order == nil {
		return nil, err
	}
	top := r.heap.items[0].cursor.record
	r.isTopConsumed = true
	r.BytesRead += int64(len(top))
	return top.cells(), nil
}
