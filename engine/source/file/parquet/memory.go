package parquet

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/hferry/hferry/lua/diag"
)

// Estimates of memory use, in bytes.
const (
	// columnOverhead is the size of a column's goroutine stack, read buffer and segments.
	columnOverhead = 48 << 10
	// unreservedPageBytes is the part of columnOverhead that covers small pages.
	unreservedPageBytes = 16 << 10
	// typicalColumnBytes is the size of a dictionary and two pages at the common default page size.
	typicalColumnBytes = 4 << 20
	// nestedEntryBytes is the size of a list or map entry on the assembler's stack, as a lua.Field and in a Lua table.
	nestedEntryBytes = 160
	// valueCopies is the number of copies of a value: in the input, the script's output and the output file.
	valueCopies = 3
	// footerExpansion is the size of a parsed footer relative to its encoded size.
	footerExpansion = 8
	// largeBatchBytes is the size above which a Batch must be reserved while it is queued.
	largeBatchBytes = 4 << 20
)

// A Budget keeps concurrent calls of Read within one memory limit.
//
// A Read first waits until its estimated memory use is available. Its columns then reserve each page before reading it.
// A column whose reservation fails is decoded to a temporary file, and read back in small segments.
type Budget struct {
	limit     int64
	readers   *semaphore.Weighted
	available atomic.Int64 // unreserved bytes for pages and queued Batches
	spills    *semaphore.Weighted
}

// NewBudget returns the Budget of a process that is limited to memory bytes, or unlimited if memory is 0.
func NewBudget(memory int64) *Budget {
	b := &Budget{limit: cmp.Or(memory, 1<<50)}
	b.readers = semaphore.NewWeighted(b.getReadBytes())
	b.spills = semaphore.NewWeighted(b.getSpillBytes())
	b.available.Store(b.getReadBytes())
	return b
}

func (b *Budget) getReadBytes() int64  { return b.limit / 5 }
func (b *Budget) getSpillBytes() int64 { return b.limit / 8 }

// checkFits returns an error that names --memory if one item, of this size in bytes, exceeds half of the limit.
func (b *Budget) checkFits(item string, size int64) error {
	if size <= b.limit/2 {
		return nil
	}
	return diag.Errorf("%s needs at least %d MiB, which is over half of the %d MiB that --memory allows",
		item, size>>20+1, b.limit>>20).
		WithHint("raise --memory, or read fewer columns by naming them in the script or in input.columns")
}

// estimateReadBytes returns the maximum memory over groups for the pages and for an average row. The results are floats
// because a corrupt footer may contain sizes that overflow int64.
func estimateReadBytes(groups []rowGroup, leaves []*leaf) (pageBytes, rowBytes float64) {
	for _, group := range groups {
		var groupPageBytes, groupBytes float64
		for _, leaf := range leaves {
			c := &group.chunks[leaf.index]
			groupPageBytes += min(c.estimatePageBytes(), typicalColumnBytes)
			groupBytes += float64(c.uncompressedBytes)*valueCopies + float64(c.entryCount)*float64(leaf.getEntryBytes())
		}
		pageBytes = max(pageBytes, groupPageBytes)
		rowBytes = max(rowBytes, groupBytes/float64(max(group.rowCount, 1)))
	}
	return pageBytes, rowBytes
}

// admitReader waits until columnCount columns, whose pages and rows take dataBytes, may be read. Any two readers fit
// together, because a sequential job reads one Split ahead, and must not wait for that one to end.
func (b *Budget) admitReader(ctx context.Context, columnCount int, dataBytes float64) (release func(), err error) {
	overhead := int64(columnCount) * columnOverhead
	if err := b.checkFits(fmt.Sprintf("reading %d columns", columnCount), overhead); err != nil {
		return nil, err
	}
	weight := int64(min(float64(overhead)+max(dataBytes, 0), float64(b.getReadBytes()/2)))
	if err := b.readers.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	reserved := min(overhead, weight)
	b.available.Add(-reserved)
	return func() {
		b.release(reserved)
		b.readers.Release(weight)
	}, nil
}

// tryReserve reserves size bytes without blocking, and reports whether it succeeded.
func (b *Budget) tryReserve(size int64) bool {
	for {
		available := b.available.Load()
		if available < size {
			return false
		}
		if b.available.CompareAndSwap(available, available-size) {
			return true
		}
	}
}

func (b *Budget) release(size int64) { b.available.Add(size) }

// estimatePageBytes returns the estimated peak memory use of the chunk's pages.
func (c *chunk) estimatePageBytes() float64 {
	return 2*float64(c.uncompressedBytes) + float64(c.byteCount)
}

// getEntryBytes returns the memory overhead of one entry of the leaf, excluding its value.
func (l *leaf) getEntryBytes() int64 {
	if l.maxRep > 0 {
		return nestedEntryBytes
	}
	return 0
}
