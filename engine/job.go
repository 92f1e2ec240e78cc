// Package engine runs jobs. Every job has the same stages:
//
//	Begin      the target checks its tables and directories, or finishes an earlier run
//	Map        the executor reads the source's splits, calls the script, and sorts the mutations into runs
//	Reduce     if the script groups values, the executor calls it for each key, and sorts those mutations too
//	Partition  the target assigns a sink to the runs of each table
//	Merge      the executor merges the runs into the sinks, resolving overwrites and deletes
//	Commit     the target makes the result visible
//
// No table is modified, and no output is renamed to its final path, before Commit. Package registry selects the
// implementations.
package engine

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/stdlib"
)

// A Job is a script, its input and its resources, as the user specified them.
type Job struct {
	Script *script.Script
	Params map[string]string
	Inputs []string
	// InputFlags applies the command line to the script's `input` settings.
	InputFlags func(*stdlib.Input)
	// Timestamp is the job timestamp in milliseconds. If it is 0, the cluster's clock is used.
	Timestamp int64
	// AllowFutureTimestamps permits writing cell timestamps that are over a day in the future to an HBase table.
	AllowFutureTimestamps bool
	Rejects               plan.RejectPolicy
	// ReportFile is the path to which RunWithReport writes the JSON report.
	ReportFile string

	Executor registry.ExecutorOptions
	// Workers and Memory are per-process limits.
	Workers       int
	Memory        int64
	TempDirectory string

	Cluster  *cluster.Cluster
	Stdin    io.Reader
	Stdout   io.Writer
	Observer progress.Observer
}

// Run executes the job for the target that options select. It returns a report even with an error.
//
// A failed job has changed no cell, unless target.IsPartialWrite is true for its error.
func (j *Job) Run(ctx context.Context, options target.Options) (*report.Report, error) {
	startTime := time.Now()
	memory.LimitHeap(j.Memory)
	j.Cluster.SetTempDirectory(j.TempDirectory)
	inputs := registry.NewInputs(j.Cluster, j.Stdin)
	process := &executor.Process{
		Cluster: j.Cluster, Script: j.Script, Observer: j.Observer, Scratch: &scratch.Space{Dir: j.TempDirectory},
		Lookups:    lookup.NewCache(ctx, inputs, startTime.UnixMilli(), memory.GetLookupLimit(j.Memory)),
		OpenSource: inputs.Open, GetLiveTableName: inputs.GetLiveTableName,
	}
	defer process.Scratch.Close()
	process.Lookups.SetTempDirectory(j.TempDirectory)
	jobPlanner := &planner{job: j, process: process, inputs: inputs, report: report.New(), time: target.Time{
		Timestamp: cmp.Or(j.Timestamp, startTime.UnixMilli()), IsFixed: j.Timestamp != 0,
		Clock: startTime.UnixMilli(), Started: startTime,
	}}

	stages, err := jobPlanner.planJob(ctx, options)
	if err == nil {
		err = stages.runAndClose(ctx)
	}
	jobPlanner.report.Timestamp = cmp.Or(jobPlanner.report.Timestamp, jobPlanner.time.Timestamp)
	jobPlanner.report.Seconds = math.Round(time.Since(startTime).Seconds()*1000) / 1000
	return jobPlanner.report, err
}
