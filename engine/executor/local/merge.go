package local

import (
	"cmp"
	"context"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/target/stored"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/write"
)

// MinRangeBytes is the smallest amount of sorted data that gets its own merge, and so its own HFiles.
const MinRangeBytes = 8 << 20

// Merge implements executor.Executor.
func (e *Executor) Merge(ctx context.Context, partitions []executor.Partition) (executor.MergeResult, error) {
	result := executor.MergeResult{Files: make([][]write.File, len(partitions))}
	for i, partition := range partitions {
		var counts extsort.Counts
		var err error
		if partition.Files == nil {
			counts, err = e.mergeInDriver(ctx, partition)
		} else {
			layout := partition.Files.Layout
			ranges := layout.ComputeRanges(partition.Runs, e.countRanges(partition.Runs, len(layout.SplitKeys)+1))
			result.Files[i], counts, err = e.WriteFiles(ctx, partition.Files, partition.Runs, ranges)
		}
		result.Counts.Add(counts)
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (e *Executor) mergeInDriver(ctx context.Context, partition executor.Partition) (extsort.Counts, error) {
	ranges := []extsort.Range{{}}
	if !partition.SingleRange {
		splitKeys := extsort.ComputeSplitKeys(partition.Runs, e.countRanges(partition.Runs, math.MaxInt))
		ranges = extsort.BuildRanges(splitKeys)
	}
	return e.mergeRanges(ctx, ranges, func(ctx context.Context, keys extsort.Range) (extsort.Counts, error) {
		return partition.MergeRange(ctx, partition.Runs, keys)
	})
}

// WriteFiles merges the given ranges of runs into the HFiles that spec describes.
func (e *Executor) WriteFiles(ctx context.Context, spec *executor.FileSpec, runs []*extsort.Run,
	ranges []extsort.Range) ([]write.File, extsort.Counts, error) {
	fsys := e.process.Cluster.Files()
	if spec.Directory == "" {
		fsys = vfs.Discard{}
	}
	directory := write.NewDir(fsys, vfs.Join(spec.Directory, spec.Subdirectory), spec.Layout)
	if name, exists := spec.GetStoredTable(); exists {
		directory.Stored = &stored.Table{Connect: e.process.Cluster.HBase, Name: name}
	}
	counts, err := e.mergeRanges(ctx, ranges, func(ctx context.Context, keys extsort.Range) (extsort.Counts, error) {
		return directory.WriteRange(ctx, runs, keys, e.plan.Timestamp, e.process.Observer.Advance)
	})
	files, closeErr := directory.Close()
	return files, counts, cmp.Or(err, closeErr)
}

// countRanges returns the number of key ranges for runs. Several ranges per worker balance the load, but add HFiles
// unless the table has as many regions.
func (e *Executor) countRanges(runs []*extsort.Run, regionCount int) int {
	workerCount := e.budget.Workers
	rangeCount := int(min(extsort.SumSizes(runs)/MinRangeBytes, int64(workerCount*min(regionCount, 4))))
	if rangeCount > workerCount {
		rangeCount -= rangeCount % workerCount
	}
	return max(rangeCount, 1)
}

// mergeRanges calls merge for each range in parallel, and sums the counts.
func (e *Executor) mergeRanges(ctx context.Context, ranges []extsort.Range,
	merge func(context.Context, extsort.Range) (extsort.Counts, error)) (extsort.Counts, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.budget.Workers)
	var mu sync.Mutex
	var totalCounts extsort.Counts
	for _, keys := range ranges {
		group.Go(func() error {
			counts, err := merge(ctx, keys)
			mu.Lock()
			defer mu.Unlock()
			totalCounts.Add(counts)
			return err
		})
	}
	err := group.Wait()
	return totalCounts, err
}
