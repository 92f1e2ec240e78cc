// Package feed reads splits in parallel and distributes their batches to workers.
package feed

import (
	"context"
	"math"
	"sync"

	"github.com/hferry/hferry/engine/source"
)

// A Feed is a list of splits and the number of workers that process them.
type Feed struct {
	Reader source.Source
	Splits []source.Split
	// FirstSplit is the index of Splits[0] among all splits of the job.
	FirstSplit int
	Workers    int
	// InOrder dispatches the batches in input order, and enables Batch.AwaitPredecessors.
	InOrder bool
}

// A Batch is a source.Batch with its position in the input.
type Batch struct {
	source.Batch
	// Sequence increases in input order: the split index is in the upper 32 bits, and the batch index in the lower.
	Sequence uint64

	predecessorDone, done chan struct{}
	split                 int // the index in Feed.Splits
	isLarge               bool
}

// AwaitPredecessors blocks until all earlier batches have been processed.
func (b Batch) AwaitPredecessors() { <-b.predecessorDone }

// Run calls process for each batch, with the index of its worker. After an error it still processes the earlier batches
// that have been read, and returns the error with the lowest Sequence, so that a file's first bad row is reported.
func (f Feed) Run(ctx context.Context, process func(workerIndex int, batch Batch) error) error {
	readCtx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	failure := &earliestError{sequence: math.MaxUint64, stop: stopReading}
	queue := make(chan Batch, f.Workers)
	gate := newLargeBatchGate(readCtx, len(f.Splits), f.Workers)
	go f.readSplits(readCtx, queue, gate, failure)

	// Worker 0 processes all large batches, so that only its buffers grow to their size.
	var firstWorker sync.Mutex
	dispatch := func(workerIndex int, batch Batch) error {
		if workerIndex != 0 && !batch.isLarge {
			return process(workerIndex, batch)
		}
		firstWorker.Lock()
		defer firstWorker.Unlock()
		return process(0, batch)
	}

	var workers sync.WaitGroup
	for workerIndex := range f.Workers {
		workers.Go(func() {
			// A reader may be blocked on a pipe, so a failed job does not wait for the queue to be closed.
			for batch, ok := receiveBatch(readCtx, queue); ok; batch, ok = receiveBatch(readCtx, queue) {
				if ctx.Err() == nil && failure.isAfter(batch.Sequence) {
					failure.recordError(batch.Sequence, dispatch(workerIndex, batch))
				}
				gate.addPending(batch.split, -1)
				if f.InOrder {
					batch.AwaitPredecessors()
					close(batch.done)
				}
			}
		})
	}
	workers.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return failure.getError()
}

// readSplits sends all batches to queue, and closes it.
func (f Feed) readSplits(ctx context.Context, queue chan Batch, gate *largeBatchGate, failure *earliestError) {
	defer close(queue)
	readerSlots := make(chan struct{}, max(f.Workers, 2))
	// With InOrder, each split has its own queue, and later splits read ahead until their queues are full.
	splitQueues := make(chan chan Batch, cap(readerSlots)-1)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(splitQueues)
	readers.Go(func() { concatenateQueues(ctx, splitQueues, queue) })

	for i, split := range f.Splits {
		splitQueue := queue
		if f.InOrder {
			splitQueue = make(chan Batch, 2)
			if !sendValue(ctx, splitQueues, splitQueue) {
				return
			}
		}
		if !sendValue(ctx, readerSlots, struct{}{}) {
			return
		}
		readers.Go(func() {
			sequence := uint64(f.FirstSplit+i) << 32
			defer gate.addPending(i, -1)
			err := f.Reader.Read(gate.bindContext(ctx, i), split, func(batch source.Batch) error {
				if err := gate.sendBatch(
					ctx,
					splitQueue,
					Batch{Batch: batch, Sequence: sequence, split: i},
				); err != nil {
					return err
				}
				sequence++
				return nil
			})
			switch {
			case f.InOrder:
				if err != nil { // queued in order, since the job may end before it
					// fails only if ctx has ended
					_ = gate.sendBatch(ctx, splitQueue, Batch{Batch: errorBatch{err}, Sequence: sequence, split: i})
				}
				close(splitQueue)
			case ctx.Err() == nil:
				failure.recordError(sequence, err)
			}
			<-readerSlots
		})
	}
}

func concatenateQueues(ctx context.Context, splitQueues <-chan chan Batch, queue chan<- Batch) {
	predecessorDone := make(chan struct{})
	close(predecessorDone)
	for splitQueue := range splitQueues {
		for batch, ok := receiveBatch(ctx, splitQueue); ok; batch, ok = receiveBatch(ctx, splitQueue) {
			batch.predecessorDone = predecessorDone
			batch.done = make(chan struct{})
			predecessorDone = batch.done
			if !sendValue(ctx, queue, batch) {
				return
			}
		}
	}
}

// An errorBatch carries a split's read error through the queue, in input order.
type errorBatch struct{ err error }

func (b errorBatch) ForEachRow(func(*source.Row) error) error { return b.err }
func (errorBatch) Size() int64                                { return 0 }

func sendValue[T any](ctx context.Context, channel chan<- T, value T) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case channel <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

// receiveBatch returns the next batch of channel. After ctx is canceled, it still returns those already queued.
func receiveBatch(ctx context.Context, channel <-chan Batch) (batch Batch, ok bool) {
	select {
	case batch, ok = <-channel:
	case <-ctx.Done():
		select {
		case batch, ok = <-channel:
		default:
		}
	}
	return batch, ok
}

type earliestError struct {
	mu       sync.Mutex
	sequence uint64
	err      error
	stop     func()
}

func (e *earliestError) recordError(sequence uint64, err error) {
	if err == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if sequence < e.sequence {
		e.sequence, e.err = sequence, err
	}
	e.stop()
}

func (e *earliestError) isAfter(sequence uint64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return sequence < e.sequence
}

func (e *earliestError) getError() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}
