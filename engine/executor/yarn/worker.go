package yarn

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/executor/local"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/extsort/shuffle"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/write"
	"github.com/hferry/hferry/lua/diag"
)

// A worker runs one stage for a part of the job, with the driver's plan and a local.Executor.
type worker struct {
	task     *Task
	plan     plan.Plan
	process  *executor.Process
	observer *taskObserver
}

// RunTask executes task, and returns its encoded response. providers must be those of the driver.
func RunTask(ctx context.Context, task *Task, providers []*source.Provider) ([]byte, error) {
	jobPlan, err := Decode[plan.Plan](task.EncodedPlan)
	if err != nil {
		return nil, err
	}
	memory.LimitHeap(jobPlan.Memory)
	space := &scratch.Space{}
	defer space.Close()
	observer := &taskObserver{task: task, lines: scratch.NewSpool(space.NewFile(1 << 20))}
	inputs := input.NewRegistry(providers, source.Environment{Cluster: task.Cluster})
	w := &worker{
		task:     task,
		plan:     jobPlan,
		observer: observer,
		process:  newTaskProcess(ctx, task, jobPlan, inputs, space),
	}
	w.process.Observer = observer
	if task.Phase == Map {
		return w.runMap(ctx)
	}
	return w.runMerge(ctx)
}

// newTaskProcess returns a Process that requests libraries, lookup plans and table schemas from the driver.
func newTaskProcess(
	ctx context.Context,
	task *Task,
	jobPlan plan.Plan,
	inputs *input.Registry,
	space *scratch.Space,
) *executor.Process {
	newFetcher := func(kind string) func(name string) ([]byte, error) {
		return func(name string) ([]byte, error) { return task.FetchValue(ctx, Request{Kind: kind, Name: name}) }
	}
	lookups := lookup.NewCache(ctx, inputs, jobPlan.Clock, memory.GetLookupLimit(jobPlan.Memory))
	lookups.UseRemotePlans(newFetcher(lookupPlanRequest))
	return &executor.Process{
		Cluster: task.Cluster, Lookups: lookups, Scratch: space,
		Script:     script.NewRemote(jobPlan.ScriptName, jobPlan.ScriptSource, newFetcher(libraryRequest)),
		OpenSource: inputs.Open, GetLiveTableName: inputs.GetLiveTableName,
		ResolveTable: func(name string) (*mapper.Table, error) {
			data, err := newFetcher(tableRequest)(name)
			if err != nil {
				return nil, err
			}
			return Decode[*mapper.Table](data)
		},
	}
}

func (w *worker) runMap(ctx context.Context) ([]byte, error) {
	request, err := Decode[mapRequest](w.task.Request)
	if err != nil {
		return nil, err
	}
	options := script.Options{Params: w.plan.Params, Timestamp: w.plan.Timestamp, Sequential: new(false)}
	w.process.Mapper, err = mapper.Start(ctx, w.process.Script, options, w.process.Lookups)
	if err != nil {
		return nil, err
	}
	mapResult, mapErr := w.callScript(ctx, request)
	response := mapResponse{Summary: mapResult.Summary, Reads: w.process.Lookups.ListReads()}
	if badRow, ok := errors.AsType[mapper.BadRowError](mapErr); ok {
		response.BadRow = diag.NewRecord(badRow)
	} else if mapErr != nil && !errors.Is(mapErr, mapper.ErrTooManyRejects) { // the driver checks the reject limit
		return nil, mapErr
	}
	shuffleWriter, err := shuffle.Create(w.task.Cluster.Files(), w.task.OutputPath)
	if err != nil {
		return nil, err
	}
	response.Log, err = shuffleWriter.AddChunks(w.observer.lines.Chunks())
	if err == nil && mapErr == nil {
		err = w.writeShuffleFile(ctx, shuffleWriter, mapResult, request.MaxIndexBytes, &response)
	}
	return Encode(response), errors.Join(err, w.observer.err, shuffleWriter.Close())
}

// callScript maps or reduces the input of request. The result is not nil.
func (w *worker) callScript(ctx context.Context, request mapRequest) (*mapper.Result, error) {
	runner := local.New(w.plan, w.process)
	if request.GroupKeys == nil {
		return runner.MapSplits(ctx, request.Splits, request.FirstSplit)
	}
	data, err := w.task.FetchValue(ctx, Request{Kind: groupsRequest})
	if err != nil {
		return &mapper.Result{}, err
	}
	response, err := Decode[groupsResponse](data)
	if err != nil {
		return &mapper.Result{}, err
	}
	gatherer := newGatherer(w.plan, w.process, runner)
	defer gatherer.Close()
	gatherer.Memory = runner.GetMergeMemory(extsort.GroupTable)
	groups := mapper.Groups{Shapes: response.Shapes, Keys: *request.GroupKeys, PartIndex: w.task.Index}
	if groups.Runs, err = gatherer.Gather(ctx, response.Runs, groups.Keys); err != nil {
		return &mapper.Result{}, err
	}
	return runner.Reduce(ctx, groups)
}

// writeShuffleFile writes mapResult to shuffleWriter, one run per table, and records the locations in response.
func (w *worker) writeShuffleFile(
	ctx context.Context,
	shuffleWriter *shuffle.Writer,
	mapResult *mapper.Result,
	maxIndexBytes int64,
	response *mapResponse,
) (err error) {
	if response.Emitted, err = shuffleWriter.AddChunks(mapResult.Emitted.Chunks()); err != nil {
		return err
	}
	if response.Rejects, err = shuffleWriter.AddChunks(mapResult.Rejects.Chunks()); err != nil {
		return err
	}
	byTable := extsort.GroupByTable(mapResult.Runs)
	for _, runs := range byTable {
		run, combined, err := shuffleWriter.AddRun(ctx, runs, w.plan.Timestamp)
		if err != nil {
			return err
		}
		index := shuffle.DownsampleIndex(combined.Index, maxIndexBytes/int64(len(byTable))+1, w.task.Index)
		response.Runs = append(response.Runs, run)
		response.Indexes = append(response.Indexes, index)
	}
	return nil
}

func (w *worker) runMerge(ctx context.Context) ([]byte, error) {
	request, err := Decode[mergeRequest](w.task.Request)
	if err != nil {
		return nil, err
	}
	response := mergeResponse{Files: map[int][]write.File{}}
	for i, ranges := range request.Tasks[w.task.Index] {
		spec := &executor.FileSpec{Subdirectory: strconv.Itoa(i), Layout: request.Partitions[i].Layout}
		if request.Directory != "" {
			response.Directory = vfs.Join(request.Directory, w.task.Attempt)
			spec.Directory = response.Directory
			if err := w.createDirectories(spec); err != nil {
				return nil, err
			}
		}
		files, counts, err := w.mergePartition(ctx, spec, request.Partitions[i].Runs, ranges)
		if err != nil {
			return nil, err
		}
		response.Files[i] = files
		response.Counts.Add(counts)
	}
	return Encode(response), nil
}

// createDirectories creates one level at a time, because a task's MkdirAll creates no parents.
func (w *worker) createDirectories(spec *executor.FileSpec) error {
	fsys := w.task.Cluster.Files()
	if err := fsys.MkdirAll(spec.Directory, 0o777); err != nil {
		return err
	}
	return fsys.MkdirAll(vfs.Join(spec.Directory, spec.Subdirectory), 0o777)
}

func (w *worker) mergePartition(ctx context.Context, spec *executor.FileSpec, shuffleRuns []shuffle.Run,
	ranges []extsort.Range) ([]write.File, extsort.Counts, error) {
	merger := local.New(w.plan, w.process)
	gatherer := newGatherer(w.plan, w.process, merger)
	defer gatherer.Close()
	runs, err := gatherer.Gather(
		ctx,
		shuffleRuns,
		extsort.Range{Start: ranges[0].Start, Stop: ranges[len(ranges)-1].Stop},
	)
	if err != nil {
		return nil, extsort.Counts{}, err
	}
	files, counts, err := merger.WriteFiles(ctx, spec, runs, ranges)
	counts.Overwritten += extsort.SumOverwritten(runs)
	return files, counts, err
}

// A taskObserver buffers a task's log lines. The driver prints only those of the attempt whose response it accepts.
type taskObserver struct {
	task  *Task
	lines *scratch.Spool

	once sync.Once
	err  error
}

func (*taskObserver) Stage(string, int64)   {}
func (o *taskObserver) Advance(units int64) { o.task.Advance(units) }

func (o *taskObserver) Log(line string) {
	if err := o.lines.Add(0, []byte(line+"\n")); err != nil {
		o.once.Do(func() { o.err = err })
	}
}
