package extsort

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/scratch"
)

// MergeMemory returns the size of the buffer that a merge needs for r.
func (r *Run) MergeMemory() int64 { return int64(max(readBufferSize, r.MaxRecordSize)) }

// CompactRuns combines runs of one table, on up to workerCount goroutines, until their merge fits in memoryLimit.
func CompactRuns(
	ctx context.Context,
	runs []*Run,
	jobTimestamp, memoryLimit int64,
	workerCount int,
	space *scratch.Space,
) ([]*Run, error) {
	for {
		excessBytes := -memoryLimit
		for _, run := range runs {
			excessBytes += run.MergeMemory()
		}
		if excessBytes <= 0 || len(runs) <= 2 {
			return runs, nil
		}
		// Rewrite the smallest runs, and only as many as necessary.
		remainingRuns := slices.SortedFunc(
			slices.Values(runs),
			func(a, b *Run) int { return cmp.Compare(a.Size(), b.Size()) },
		)
		var groups [][]*Run
		for targetBytes := excessBytes/int64(workerCount) + 1; excessBytes > 0 && len(remainingRuns) >= 2; {
			runCount := 2
			groupMemory := remainingRuns[0].MergeMemory() + remainingRuns[1].MergeMemory()
			for ; runCount < len(remainingRuns) &&
				groupMemory+remainingRuns[runCount].MergeMemory() <= memoryLimit; runCount++ {
				if groupMemory-remainingRuns[0].MergeMemory() >= targetBytes {
					break
				}
				groupMemory += remainingRuns[runCount].MergeMemory()
			}
			excessBytes -= groupMemory - remainingRuns[0].MergeMemory()
			groups = append(groups, remainingRuns[:runCount])
			remainingRuns = remainingRuns[runCount:]
		}
		runs = append(make([]*Run, len(groups)), remainingRuns...)
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.SetLimit(workerCount)
		for i, group := range groups {
			tasks.Go(func() (err error) {
				file := space.NewFile(0)
				if runs[i], err = CombineRuns(ctx, group, Range{}, jobTimestamp, file, 0); err == nil {
					runs[i].Data = file
				}
				return err
			})
		}
		if err := tasks.Wait(); err != nil {
			return nil, err
		}
	}
}
