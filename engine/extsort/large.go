package extsort

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/hferry/hferry/lua"
)

const (
	// largeRecordBytes is the record size from which a merge exceeds its worker's memory budget.
	largeRecordBytes = 1 << 20
	// sinkCopyCount is the number of copies of a record in a sink: the raw, encoded and compressed blocks.
	sinkCopyCount = 3
	// largeMergeUnits is the semaphore weight that represents all of lua.GetMemoryLimit.
	largeMergeUnits = 1024
)

var largeMerges = semaphore.NewWeighted(largeMergeUnits)

// acquireMergeMemory blocks until the large records of runs fit in memory together with those of concurrent merges.
func acquireMergeMemory(ctx context.Context, runs []*Run) (release func(), err error) {
	var totalBytes, maxRecordBytes int
	for _, run := range runs {
		if run.MaxRecordSize >= largeRecordBytes {
			totalBytes += run.MaxRecordSize
			maxRecordBytes = max(maxRecordBytes, run.MaxRecordSize)
		}
	}
	units := min(
		int64(totalBytes+sinkCopyCount*maxRecordBytes)*largeMergeUnits/int64(lua.GetMemoryLimit()),
		largeMergeUnits,
	)
	if units == 0 {
		return func() {}, nil
	}
	if err := largeMerges.Acquire(ctx, units); err != nil {
		return nil, context.Cause(ctx)
	}
	return func() { largeMerges.Release(units) }, nil
}
