package mapper

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// The sequence numbers of finish and reduce follow those of all batches of rows. One of reduce is
//
//	1 | 19 bits of Groups.PartIndex | 16 bits of the range index | 28 bits of the batch index within the range
const (
	finishSequence  = reduceSequence - 1
	reduceSequence  = 1 << 63
	partIndexShift  = 44
	rangeIndexShift = 28
)

const (
	// reduceBatchLength is the number of values after which a worker reports progress and starts a new batch.
	reduceBatchLength = 4096
	// Several ranges for each worker balance the load. The minimum size is low, since reduce may be slow per value.
	rangesPerWorker = 4
	maxRangeCount   = 1 << (partIndexShift - rangeIndexShift)
	minRangeBytes   = 4 << 10
)

// Groups is the input of Reduce.
type Groups struct {
	Runs   []*extsort.Run
	Shapes lua.Shapes
	// Keys restricts Runs to one of the ranges of extsort.SplitGroups, and PartIndex is the index of that range.
	Keys      extsort.Range
	PartIndex int
}

// errEarlierRangeFailed stops a range whose error, if it had one, would not be reported.
var errEarlierRangeFailed = errors.New("a range with lower keys failed")

// Reduce calls reduce on groups. It returns the error of the lowest key, and the Result has its Summary even then.
func (m *Mapper) Reduce(ctx context.Context, task *Task, groups Groups) (*Result, error) {
	state := m.newTaskState(task)
	state.Memory.Sort /= 2 // the other half is for merging groups.Runs
	rangeCount := min(int(extsort.SumSizes(groups.Runs)/minRangeBytes)+1, rangesPerWorker*task.Feed.Workers)
	ranges := extsort.SplitGroups(groups.Runs, groups.Keys, min(rangeCount, maxRangeCount))

	errs := make([]error, len(ranges))
	isCanceled := make([]atomic.Bool, len(ranges))
	var startedCount atomic.Int64
	var workers sync.WaitGroup
	for workerIndex := range task.Feed.Workers {
		workers.Go(func() {
			for {
				index := int(startedCount.Add(1) - 1)
				if index >= len(ranges) || isCanceled[index].Load() {
					return
				}
				sequence := reduceSequence | uint64(groups.PartIndex)<<partIndexShift | uint64(index)<<rangeIndexShift
				r := &rangeReducer{ctx: ctx, isCanceled: &isCanceled[index]}
				r.worker, errs[index] = state.getWorker(ctx, workerIndex)
				if errs[index] == nil {
					r.startBatch(sequence)
					errs[index] = r.reduceRange(groups, ranges[index])
				}
				for laterIndex := index + 1; errs[index] != nil && laterIndex < len(ranges); laterIndex++ {
					isCanceled[laterIndex].Store(true)
				}
			}
		})
	}
	workers.Wait()
	return state.collectResult(cmp.Or(errs...))
}

// TakeGroups removes the grouped values from r, which is the Result of Run, and returns them.
func (r *Result) TakeGroups() Groups {
	groups := Groups{Shapes: r.Shapes}
	r.Runs, groups.Runs = extsort.SeparateGroupRuns(r.Runs)
	return groups
}

// AppendReduced adds reduced, which is the Result of Reduce for r.TakeGroups, to r.
func (r *Result) AppendReduced(reduced *Result) error {
	r.Merge(reduced.Summary)
	r.Runs = append(r.Runs, reduced.Runs...)
	r.Emitted.Include(reduceSequence, reduced.Emitted.Chunks())
	if r.ValuesGrouped != r.ValuesReduced {
		return diag.Errorf("grouped value count mismatch: sort input %d, output %d", r.ValuesGrouped, r.ValuesReduced).
			WithHint("check the disk under --tmp, and report this as a bug")
	}
	return nil
}

// Group implements stdlib.Grouper.
func (w *worker) Group(key string, order, value []byte) error {
	w.createBuffer()
	if err := w.buffer.AddGroupValue(key, order, value); err != nil {
		return err
	}
	w.row.grouped++
	if encoded := w.future.encodeCurrentRow(w.task); encoded != nil {
		return w.buffer.AddGroupValue(key, futureRowOrder, encoded)
	}
	return nil
}

// futureRowOrder is the order of the records that carry a futureRow to reduce. It precedes that of every value.
var futureRowOrder = []byte{0}

func (w *worker) callFinish() error {
	w.startBatch(finishSequence)
	w.startRow(nil)
	if err := w.vm.Finish(); err != nil {
		return err
	}
	return cmp.Or(w.commitRow(), w.flushOutput())
}

// A rangeReducer is a worker that reduces one key range.
type rangeReducer struct {
	*worker
	ctx        context.Context
	isCanceled *atomic.Bool

	reader        *extsort.GroupReader
	batchLength   int
	reportedBytes int64
}

func (r *rangeReducer) reduceRange(groups Groups, keys extsort.Range) (err error) {
	if r.reader, err = extsort.OpenGroups(r.ctx, groups.Runs, keys); err != nil {
		return err
	}
	defer r.reader.Close()
	r.vm.StartReducing(groups.Shapes, r.readValue)
	for key, exists := r.reader.NextGroup(); exists; key, exists = r.reader.NextGroup() {
		if err := r.reduceGroup(key); err != nil {
			return diag.Wrap(err).WithLocation("reduce, key %s", lua.Quote(string(key)))
		}
	}
	return r.endBatch()
}

func (r *rangeReducer) reduceGroup(key []byte) error {
	r.totals.GroupsReduced++
	r.startRow(nil)
	if err := r.readFutureRows(); err != nil {
		return err
	}
	if err := r.vm.Reduce(key); err != nil {
		return err
	}
	for { // skips the unread values
		value, err := r.readValue()
		if err != nil {
			return err
		}
		if value == nil {
			return r.commitRow()
		}
	}
}

func (r *rangeReducer) readFutureRows() error {
	for {
		order, err := r.reader.PeekOrder()
		if order == nil || order[0] != futureRowOrder[0] {
			return err
		}
		encoded, err := r.reader.NextValue()
		if err != nil {
			return err
		}
		r.future.addGroupedRow(encoded, r.task.Memory.Sort)
	}
}

// readValue returns the current group's next value, or nil after the last. The output of reduce is never rolled back,
// so a batch may end within a group.
func (r *rangeReducer) readValue() ([]byte, error) {
	if r.batchLength == reduceBatchLength || len(r.emitted) > chunkBytes {
		if err := r.endBatch(); err != nil {
			return nil, err
		}
	}
	value, err := r.reader.NextValue()
	if value != nil {
		r.batchLength++
		r.valuesReduced++
	}
	return value, err
}

func (r *rangeReducer) endBatch() error {
	switch {
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case r.isCanceled.Load():
		return errEarlierRangeFailed
	}
	r.task.Observer.Advance(r.reader.BytesRead - r.reportedBytes)
	r.reportedBytes = r.reader.BytesRead
	r.batchLength = 0
	err := cmp.Or(r.checkCounterLimit(), r.flushOutput())
	r.startBatch(r.sequence + 1)
	return err
}
