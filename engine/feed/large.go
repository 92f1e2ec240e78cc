package feed

import (
	"context"
	"sync"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
)

// A largeBatchGate admits one large row at a time, so that memory does not grow with the number of readers and workers.
// A reader is admitted when all the Batches before its next one are done, which can't deadlock a Feed that is InOrder.
type largeBatchGate struct {
	threshold int // the memory estimate above which a batch is large

	mu            sync.Mutex
	changed       *sync.Cond
	pendingCounts []int // for each Split, its unfinished Batches, plus 1 until its reader returns
	firstActive   int   // the first Split with pending work
}

func newLargeBatchGate(ctx context.Context, splitCount, workerCount int) *largeBatchGate {
	const minThreshold = 16 * source.BatchBytes // an ordinary Batch is never large
	threshold := max(lua.GetMemoryLimit()/(2*workerCount), minThreshold)
	g := &largeBatchGate{threshold: threshold, pendingCounts: make([]int, splitCount)}
	g.changed = sync.NewCond(&g.mu)
	for i := range g.pendingCounts {
		g.pendingCounts[i] = 1
	}
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.changed.Broadcast()
	})
	return g
}

func (g *largeBatchGate) isLarge(batch source.Batch) bool {
	estimated, ok := batch.(source.EstimatedBatch)
	return ok && estimated.EstimateMemory() > g.threshold
}

func (g *largeBatchGate) addPending(splitIndex, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pendingCounts[splitIndex] += delta
	for g.firstActive < len(g.pendingCounts) && g.pendingCounts[g.firstActive] == 0 {
		g.firstActive++
	}
	g.changed.Broadcast()
}

// awaitEarlierBatches blocks until all splits before splitIndex, and all batches sent from it, have been processed.
func (g *largeBatchGate) awaitEarlierBatches(ctx context.Context, splitIndex int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ctx.Err() == nil && (g.firstActive < splitIndex || g.pendingCounts[splitIndex] > 1) {
		g.changed.Wait()
	}
	return ctx.Err()
}

// bindContext returns the context for the reader of the split at splitIndex.
func (g *largeBatchGate) bindContext(ctx context.Context, splitIndex int) context.Context {
	return source.WithMemoryGate(ctx, func(byteCount int) error {
		if byteCount <= g.threshold {
			return nil
		}
		return g.awaitEarlierBatches(ctx, splitIndex)
	})
}

// sendBatch queues batch. If it is large, no other Batch of its Split is in flight with it.
func (g *largeBatchGate) sendBatch(ctx context.Context, splitQueue chan<- Batch, batch Batch) error {
	batch.isLarge = g.isLarge(batch.Batch)
	if batch.isLarge {
		if err := g.awaitEarlierBatches(ctx, batch.split); err != nil {
			return err
		}
	}
	g.addPending(batch.split, 1)
	if !sendValue(ctx, splitQueue, batch) {
		return ctx.Err()
	}
	if batch.isLarge {
		return g.awaitEarlierBatches(ctx, batch.split)
	}
	return nil
}
