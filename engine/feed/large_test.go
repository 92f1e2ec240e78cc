package feed

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
)

const testMemoryLimit, batchesPerSplit = 64 << 20, 9

type estimatedBatch struct {
	source.Batch
	bytes int
}

func (b estimatedBatch) EstimateMemory() int { return b.bytes }

// largeRowReader makes every third Batch large, and counts those that are in memory.
type largeRowReader struct {
	source.Source
	largeCount *atomic.Int64
}

func (r largeRowReader) Read(ctx context.Context, _ source.Split, yield func(source.Batch) error) error {
	for i := range batchesPerSplit {
		var batch estimatedBatch
		if i%3 == 1 {
			batch.bytes = testMemoryLimit
			if err := source.AwaitMemory(ctx, batch.bytes); err != nil {
				return err
			}
			r.largeCount.Add(1)
		}
		if err := yield(batch); err != nil {
			return err
		}
	}
	return nil
}

func TestLargeBatchesAreInMemoryOneAtATime(t *testing.T) {
	lua.SetMemoryLimit(testMemoryLimit)
	t.Cleanup(func() { lua.SetMemoryLimit(0) })
	for _, inOrder := range []bool{false, true} {
		var largeCount, batchCount atomic.Int64
		feed := Feed{
			Reader:  largeRowReader{largeCount: &largeCount},
			Splits:  make([]source.Split, 7),
			Workers: 4,
			InOrder: inOrder,
		}
		err := feed.Run(t.Context(), func(worker int, batch Batch) error {
			if inOrder {
				batch.AwaitPredecessors()
			}
			batchCount.Add(1)
			if batch.isLarge && (largeCount.Add(-1) != 0 || worker != 0) {
				t.Errorf(
					"InOrder=%v: worker %d received a large batch, with %d more in memory; expected worker 0 "+
						"and 0 more",
					inOrder,
					worker,
					largeCount.Load(),
				)
			}
			return nil
		})
		if expected := int64(len(feed.Splits) * batchesPerSplit); err != nil || batchCount.Load() != expected {
			t.Errorf(
				"InOrder=%v: processed %d batches and error %v, expected %d batches",
				inOrder,
				batchCount.Load(),
				err,
				expected,
			)
		}

		failure := errors.New("work failed")
		if err := feed.Run(t.Context(), func(int, Batch) error { return failure }); !errors.Is(err, failure) {
			t.Errorf("InOrder=%v: Run returned error %v, expected %v", inOrder, err, failure)
		}
	}
}
