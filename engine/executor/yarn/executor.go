package yarn

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/executor/local"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/extsort/shuffle"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/shell"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// maxIndexBytes limits the total size of the run indexes in the driver.
	maxIndexBytes = 32 << 20
	// maxParallelCalls is the number of files that the driver reads or renames concurrently.
	maxParallelCalls = 16
)

// An Executor implements executor.Executor with one Hadoop Streaming job, or with two if the script has a reduce
// function. The mappers of the second run reduce, and its reducers merge.
type Executor struct {
	options Options
	plan    plan.Plan
	process *executor.Process
	driver  *local.Executor // runs the merges whose sink is in the driver

	job            *Job // the most recently submitted job
	mapJob         *Job // holds the map output, after Reduce has replaced job
	mapTaskCount   int
	groups         groupsResponse
	mergeTaskCount int
	runs           map[string][]shuffle.Run  // by table
	gatheredRuns   map[string][]*extsort.Run // the runs opened in the driver, by table
	gatherer       *shuffle.Gatherer
}

// NewFactory returns the Factory of Executors with the given options.
func NewFactory(options Options) executor.Factory {
	return func(jobPlan plan.Plan, process *executor.Process) executor.Executor {
		driver := local.New(jobPlan, process)
		return &Executor{
			options:      options,
			plan:         jobPlan,
			process:      process,
			driver:       driver,
			gatherer:     newGatherer(jobPlan, process, driver),
			runs:         map[string][]shuffle.Run{},
			gatheredRuns: map[string][]*extsort.Run{},
		}
	}
}

func newGatherer(jobPlan plan.Plan, process *executor.Process, merger *local.Executor) *shuffle.Gatherer {
	budget := merger.GetBudget()
	return &shuffle.Gatherer{
		Files: process.Cluster.Files(), Scratch: process.Scratch, Now: jobPlan.Timestamp,
		Workers: budget.Workers, Memory: budget.PerWorker.Sort,
	}
}

// Map implements executor.Executor. The runs of the result have a downsampled index and no data.
func (e *Executor) Map(ctx context.Context, splits []source.Split) (*mapper.Result, error) {
	if err := e.checkJob(splits); err != nil {
		return &mapper.Result{}, err
	}
	e.process.Observer.Stage("plan", 0)
	requests, totalBytes, err := e.planMapTasks(ctx, splits)
	if err != nil {
		return &mapper.Result{}, err
	}
	e.mapTaskCount = len(requests)
	if e.plan.DiscardFiles || !e.isDriverOnly(e.plan.FileDirectory) {
		e.mergeTaskCount = cmp.Or(e.options.MergeTasks, e.mapTaskCount)
	}
	submission := e.newSubmission()
	submission.HBaseClusters = e.listHBaseClusters(slices.Concat(splits, e.process.Lookups.ListLoadedSplits()))
	if e.process.Mapper.VM.HasReduce() {
		submission.MergeTaskCount = 0
	}
	return e.runMappers(ctx, submission, requests, "map", totalBytes)
}

// Reduce implements executor.Executor. It needs a second job, because the reducers of the first could not wait for each
// other unless the queue had capacity for all of them.
func (e *Executor) Reduce(ctx context.Context, groups mapper.Groups) (*mapper.Result, error) {
	e.groups = groupsResponse{Runs: e.runs[extsort.GroupTable], Shapes: groups.Shapes}
	e.mapJob, e.job = e.job, nil
	var requests []mapRequest
	taskCount := cmp.Or(e.options.MergeTasks, e.mapTaskCount)
	for _, keys := range extsort.SplitGroups(groups.Runs, extsort.Range{}, taskCount) {
		requests = append(requests, mapRequest{GroupKeys: &keys})
	}
	submission := e.newSubmission()
	submission.Name += "-reduce"
	submission.Prefetch = append(submission.Prefetch, Request{Kind: groupsRequest})
	return e.runMappers(ctx, submission, requests, "reduce", extsort.SumSizes(groups.Runs))
}

func (e *Executor) newSubmission() Submission {
	return Submission{
		Options: e.options, Name: filepath.Base(e.plan.ScriptName), Memory: e.plan.Memory, Workers: e.plan.Workers,
		EncodedPlan: Encode(e.plan), MergeTaskCount: e.mergeTaskCount,
		HandleRequest: e.answerRequest, Prefetch: e.listPrefetchRequests(), Observer: e.process.Observer,
	}
}

// runMappers submits a job with one Hadoop mapper for each of requests, and merges their responses.
func (e *Executor) runMappers(ctx context.Context, submission Submission, requests []mapRequest, stage string,
	totalBytes int64) (result *mapper.Result, err error) {
	result = &mapper.Result{Emitted: scratch.NewSpool(nil), Rejects: scratch.NewSpool(nil)}
	for _, request := range requests {
		request.MaxIndexBytes = maxIndexBytes/int64(len(requests)) + 1
		submission.MapRequests = append(submission.MapRequests, Encode(request))
	}
	if e.job, err = Submit(ctx, e.process.Cluster, submission); err != nil {
		return result, err
	}
	e.process.Observer.Stage(stage, totalBytes)
	return result, e.job.AwaitPhase(ctx, Map, func(taskIndex int, data []byte) error {
		response, err := Decode[mapResponse](data)
		if err != nil {
			return err
		}
		return e.addMapResponse(result, &response, taskIndex)
	})
}

// checkJob returns an error if tasks could not map splits.
func (e *Executor) checkJob(splits []source.Split) error {
	if e.plan.Source.Sequential {
		return diag.Usagef("a sequential script runs in one worker, so it can't run on YARN").
			WithHint("omit --engine yarn, or make map stateless")
	}
	for _, split := range splits {
		if split.Version == "" && len(split.Paths) == 0 {
			return diag.Usagef("YARN tasks can't read standard input").
				WithHint("save it to HDFS (hadoop fs -put - FILE) and name it as hdfs:///FILE, or omit --engine yarn")
		}
		if i := slices.IndexFunc(split.Paths, e.isDriverOnly); i >= 0 {
			return diag.Usagef("%s is on this machine, where YARN tasks can't read it", split.Paths[i]).
				WithHint("copy the input to HDFS (%s DIR) and name it as hdfs:///DIR/..., or omit --engine yarn",
					shell.Line("hadoop", "fs", "-put", split.Paths[i]))
		}
	}
	return e.options.checkEnvironment(e.process.Cluster)
}

// planMapTasks returns the request of each map task, and the total size of their splits.
func (e *Executor) planMapTasks(ctx context.Context, splits []source.Split) ([]mapRequest, int64, error) {
	taskBytes := e.options.ComputeTaskBytes(splits)
	splits, err := e.divideSplits(ctx, splits, taskBytes)
	if err != nil {
		return nil, 0, err
	}
	var requests []mapRequest
	firstSplit := 0
	for _, taskSplits := range e.options.GroupSplits(splits, taskBytes) {
		requests = append(requests, mapRequest{Splits: taskSplits, FirstSplit: firstSplit})
		firstSplit += len(taskSplits)
	}
	return requests, source.SumSizes(splits), nil
}

// divideSplits divides the splits that are over twice taskBytes. Smaller splits are kept, since dividing costs I/O.
func (e *Executor) divideSplits(ctx context.Context, splits []source.Split, taskBytes int64) ([]source.Split, error) {
	options := e.plan.Source
	options.SplitBytes = taskBytes
	reader := e.process.OpenSource(options)
	dividedSplits := make([][]source.Split, len(splits))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelCalls)
	for i, split := range splits {
		dividedSplits[i] = splits[i : i+1]
		if split.Bytes > 2*taskBytes {
			group.Go(func() (err error) {
				dividedSplits[i], err = source.DivideSplit(ctx, reader, split)
				return err
			})
		}
	}
	err := group.Wait()
	return slices.Concat(dividedSplits...), err
}

func (e *Executor) answerRequest(request Request) ([]byte, error) {
	switch request.Kind {
	case libraryRequest:
		return e.process.Script.ReadLibrary(request.Name)
	case lookupPlanRequest:
		return e.process.Lookups.EncodePlan(request.Name)
	case groupsRequest:
		return Encode(e.groups), nil
	}
	table, err := e.process.ResolveTable(request.Name)
	if err != nil {
		return nil, err
	}
	return Encode(table), nil
}

// listPrefetchRequests returns the requests that every task makes while it runs the script's top level.
func (e *Executor) listPrefetchRequests() []Request {
	requests := []Request{{Kind: tableRequest}}
	for path := range e.process.Script.ListRequiredLibraries() {
		requests = append(requests, Request{Kind: libraryRequest, Name: path})
	}
	for _, planKey := range e.process.Lookups.ListPlanKeys() {
		requests = append(requests, Request{Kind: lookupPlanRequest, Name: planKey})
	}
	for _, split := range e.process.Lookups.ListLoadedSplits() {
		for _, path := range split.Paths {
			if e.isDriverOnly(path) {
				requests = append(requests, Request{Kind: fileRequest, Name: path})
			}
		}
	}
	return requests
}

func (e *Executor) addMapResponse(result *mapper.Result, response *mapResponse, taskIndex int) error {
	fsys := e.process.Cluster.Files()
	for line, err := range shuffle.ReadChunks(fsys, response.Log) {
		if err != nil {
			return err
		}
		e.process.Observer.Log(string(line[:len(line)-1]))
	}
	e.process.Lookups.AddReads(response.Reads)
	result.Merge(response.Summary)
	result.Emitted.Include(uint64(taskIndex), shuffle.ReadChunks(fsys, response.Emitted))
	result.Rejects.Include(uint64(taskIndex), shuffle.ReadChunks(fsys, response.Rejects))
	for i, run := range response.Runs {
		summary := run.Metadata
		summary.Index = response.Indexes[i]
		result.Runs = append(result.Runs, &summary)
		e.runs[summary.Table] = append(e.runs[summary.Table], run)
	}
	switch {
	case e.plan.Rejects.Keep && result.RowsRejected > e.plan.Rejects.GetCountLimit():
		return mapper.ErrTooManyRejects
	case response.BadRow != nil:
		return mapper.BadRowError{Cause: response.BadRow.ToError()}
	}
	return nil
}

// Close implements executor.Executor.
func (e *Executor) Close() {
	e.gatherer.Close()
	if e.job != nil {
		e.job.Close()
	}
	if e.mapJob != nil {
		e.mapJob.Close()
	}
}

// isDriverOnly reports whether tasks can't access path directly.
func (e *Executor) isDriverOnly(path string) bool {
	return !e.process.Cluster.Files().GetCapabilities(path).Shared
}
