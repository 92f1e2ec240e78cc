// Package local runs the stages of a job in goroutines. A YARN task uses it for its own part of a job.
package local

import (
	"context"
	"maps"
	"slices"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/source"
)

// An Executor implements executor.Executor in the current process.
type Executor struct {
	plan    plan.Plan
	process *executor.Process
	budget  memory.Budget
}

// New returns an Executor with jobPlan.Workers goroutines, if the memory limit allows that many.
func New(jobPlan plan.Plan, process *executor.Process) *Executor {
	budget := memory.ComputeBudget(jobPlan.Memory, process.Lookups.Size(), jobPlan.Workers)
	return &Executor{plan: jobPlan, process: process, budget: budget}
}

// NewFactory returns a Factory that calls New.
func NewFactory() executor.Factory {
	return func(jobPlan plan.Plan, process *executor.Process) executor.Executor { return New(jobPlan, process) }
}

// GetBudget returns the worker count and the per-worker memory limits.
func (e *Executor) GetBudget() memory.Budget { return e.budget }

// Map implements executor.Executor.
func (e *Executor) Map(ctx context.Context, splits []source.Split) (*mapper.Result, error) {
	e.process.Observer.Stage("map", source.SumSizes(splits))
	return e.MapSplits(ctx, splits, 0)
}

// MapSplits is Map for a part of the input. firstSplit is the index of splits[0] among all splits of the job.
func (e *Executor) MapSplits(ctx context.Context, splits []source.Split, firstSplit int) (*mapper.Result, error) {
	options := e.plan.Source
	options.TempDirectory = e.process.Scratch.Dir
	task := e.newTask()
	task.Feed.Reader = e.process.OpenSource(options)
	task.Feed.Splits = splits
	task.Feed.FirstSplit = firstSplit
	result, err := e.process.Mapper.Run(ctx, task)
	if err == nil {
		result.Runs, err = e.compactRuns(ctx, result.Runs)
	}
	return result, err
}

// Reduce implements executor.Executor.
func (e *Executor) Reduce(ctx context.Context, groups mapper.Groups) (*mapper.Result, error) {
	e.process.Observer.Stage("reduce", extsort.SumSizes(groups.Runs))
	result, err := e.process.Mapper.Reduce(ctx, e.newTask(), groups)
	if err == nil {
		result.Runs, err = e.compactRuns(ctx, result.Runs)
	}
	return result, err
}

// newTask returns a mapper.Task with no input.
func (e *Executor) newTask() *mapper.Task {
	workers := feed.Feed{Workers: e.budget.Workers}
	if e.plan.Source.Sequential || e.plan.MaxRows > 0 {
		workers = feed.Feed{Workers: 1, InOrder: true}
	}
	return &mapper.Task{
		Feed:        workers,
		Now:         e.plan.Timestamp,
		Clock:       e.plan.Clock,
		Tables:      e.process.ResolveTable,
		Export:      e.plan.Export,
		KeepRejects: e.plan.Rejects.Keep,
		MaxRejects:  e.plan.Rejects.GetCountLimit(),

		MaxRows: e.plan.MaxRows * int64(
			max(1, len(e.plan.Source.NamedInputs)),
		),
		Memory:           e.budget.PerWorker,
		Scratch:          e.process.Scratch,
		Observer:         e.process.Observer,
		GetLiveTableName: e.process.GetLiveTableName,
	}
}

// GetMergeMemory returns the memory limit of one merge of the runs of table. Reduce sorts while it merges.
func (e *Executor) GetMergeMemory(table string) int64 {
	if table == extsort.GroupTable {
		return e.budget.PerWorker.Sort / 2
	}
	return e.budget.PerWorker.Sort
}

// compactRuns combines runs until those of each table can be merged within GetMergeMemory.
func (e *Executor) compactRuns(ctx context.Context, runs []*extsort.Run) ([]*extsort.Run, error) {
	byTable := extsort.GroupByTable(runs)
	var compacted []*extsort.Run
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		tableRuns, err := extsort.CompactRuns(
			ctx, byTable[name], e.plan.Timestamp, e.GetMergeMemory(name), e.budget.Workers, e.process.Scratch)
		if err != nil {
			return nil, err
		}
		compacted = append(compacted, tableRuns...)
	}
	return compacted, nil
}

// Close implements executor.Executor.
func (*Executor) Close() {}
