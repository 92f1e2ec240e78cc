// Package mapper calls a script on every row of some splits, and then on every group, and sorts the resulting
// mutations into runs.
package mapper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/stdlib"
)

// A Mapper is a script whose top level has run.
type Mapper struct {
	// VM is the first worker's VM. It provides the script's settings.
	VM *stdlib.VM
	// TopLevel is the output of the top level. It is reported once, although every worker runs the top level.
	TopLevel TopLevel

	script *stdlib.Script
	reader ExternalReader

	mu          sync.Mutex
	idleWorkers []*worker
}

// TopLevel is the output of a script's top level.
type TopLevel struct {
	Log      []string
	Counters map[string]float64
}

// An ExternalReader has the methods of stdlib.Host that read tables and files. All workers share it.
type ExternalReader interface {
	Get(table, key string, allVersions bool) (*stdlib.CellRow, error)
	Lookup(path string, options stdlib.LookupOptions) (stdlib.Lookup, error)
	Lines(path string) ([]string, error)
	ReadFile(path string) (string, error)
}

// Start runs the top level of source. The Mapper is not nil, and has the log of the top level even after an error.
func Start(ctx context.Context, source *script.Script, options script.Options, reader ExternalReader) (*Mapper, error) {
	compiled, err := source.Compile(options)
	if err != nil {
		return &Mapper{}, err
	}
	firstWorker, topLevel, err := startWorker(ctx, compiled, reader)
	return &Mapper{
		VM:          firstWorker.vm,
		TopLevel:    topLevel,
		script:      compiled,
		reader:      reader,
		idleWorkers: []*worker{firstWorker},
	}, err
}

// A Task is the input and the settings of one call of Run or Reduce.
type Task struct {
	// Feed is the input of Run. Reduce uses only its Workers, which must be 1 for a sequential script.
	Feed feed.Feed
	// Now is the job timestamp. Clock is the real time, which TTLs are compared with.
	Now, Clock int64
	// FixedClock is set if Clock is simulated and does not advance, as in a script's test.
	FixedClock bool
	// Tables resolves a table name from the script, which is empty for the default table. It is called concurrently.
	Tables func(name string) (*Table, error)
	// GetLiveTableName, if set, returns the name of the live table that an input argument reads, or "".
	GetLiveTableName func(argument string) string
	// Export is the format of emitted rows, or nil if emit is an error.
	Export *export.Format
	// KeepRejects continues after up to MaxRejects bad rows. Otherwise the first one fails the Task.
	KeepRejects bool
	MaxRejects  int64
	// MaxRows, if not 0, stops a Task with one worker after that many rows.
	MaxRows int64

	Memory   Memory
	Scratch  *scratch.Space
	Observer progress.Observer
}

// Memory is a worker's byte limit for its sort buffer, and for the sorted runs that it retains instead of spilling.
type Memory struct {
	Sort, Retain int64
}

// A Result is the output of a Task. Its data is in the Task's scratch.Space.
type Result struct {
	Summary
	// Runs includes those of grouped values; see extsort.SeparateGroupRuns.
	Runs             []*extsort.Run
	Emitted, Rejects *scratch.Spool
}

// spoolMemory is the number of emitted or rejected bytes that are buffered before they are written to disk.
const spoolMemory = 4 << 20

// taskState is the state that the workers of a Task share.
type taskState struct {
	Task
	mapper      *Mapper
	workers     []*worker // nil until first used
	result      *Result
	rejectCount atomic.Int64
	startTime   time.Time
}

// ErrTooManyRejects is the error of a Task that has exceeded its MaxRejects.
var ErrTooManyRejects = errors.New("too many bad rows")

var errRowLimitReached = errors.New("row limit reached")

// Run calls map on the rows of task.Feed, and then finish. The Result has its Summary even after an error.
func (m *Mapper) Run(ctx context.Context, task *Task) (*Result, error) {
	state := m.newTaskState(task)
	err := task.Feed.Run(ctx, func(workerIndex int, batch feed.Batch) error {
		w, err := state.getWorker(ctx, workerIndex)
		if err != nil {
			return err
		}
		return w.mapBatch(batch)
	})
	if errors.Is(err, errRowLimitReached) {
		err = nil
	}
	if err == nil && m.VM.HasFinish() {
		var w *worker
		if w, err = state.getWorker(ctx, 0); err == nil {
			err = w.callFinish()
		}
	}
	return state.collectResult(err)
}

func (m *Mapper) newTaskState(task *Task) *taskState {
	state := &taskState{Task: *task, mapper: m, workers: make([]*worker, task.Feed.Workers), startTime: time.Now()}
	state.result = &Result{
		Emitted: scratch.NewSpool(task.Scratch.NewFile(spoolMemory)),
		Rejects: scratch.NewSpool(task.Scratch.NewFile(spoolMemory)),
	}
	if m.VM.HasReduce() { // the runs of both stages are in memory together
		state.Memory.Retain /= 2
	}
	return state
}

// getWorker returns the worker at index. A VM is started only if no idle one is left, so a small input needs just one.
func (t *taskState) getWorker(ctx context.Context, index int) (w *worker, err error) {
	if t.workers[index] != nil {
		return t.workers[index], nil
	}
	w = t.mapper.takeIdleWorker()
	if w == nil {
		if w, _, err = startWorker(ctx, t.mapper.script, t.mapper.reader); err != nil {
			return nil, err
		}
	}
	w.attachTask(t)
	w.enablePrefetch(ctx, t.mapper.script)
	t.workers[index] = w
	return w, nil
}

func (m *Mapper) takeIdleWorker() *worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idleWorkers) == 0 {
		return nil
	}
	w := m.idleWorkers[0]
	m.idleWorkers = m.idleWorkers[1:]
	return w
}

// collectResult merges the summaries of the workers. If taskErr is nil, it also spills their buffers.
func (t *taskState) collectResult(taskErr error) (*Result, error) {
	workers := slices.DeleteFunc(t.workers, func(w *worker) bool { return w == nil })
	runs := make([][]*extsort.Run, len(workers))
	var spills errgroup.Group
	for i, w := range workers {
		t.result.Merge(w.getSummary())
		if taskErr == nil && w.buffer != nil {
			spills.Go(func() (err error) {
				runs[i], err = w.buffer.Finish()
				return err
			})
		}
	}
	err := errors.Join(taskErr, spills.Wait())
	t.result.Runs = slices.Concat(runs...)
	t.mapper.idleWorkers = append(t.mapper.idleWorkers, workers...)
	return t.result, err
}
