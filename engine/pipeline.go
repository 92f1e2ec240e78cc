package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/outputs"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
)

// A pipeline runs the stages of a planned job.
type pipeline struct {
	plan        plan.Plan
	splits      []source.Split
	process     *executor.Process
	newExecutor executor.Factory
	target      target.Target
	job         *target.Job
	isReplay    bool
	// checkOutputPaths returns an error if an output would replace a file that the job has read so far.
	checkOutputPaths func() error
}

func (p *pipeline) runAndClose(ctx context.Context) error {
	defer p.target.Close()
	return p.job.Effects.WrapError(p.runStages(ctx))
}

func (p *pipeline) runStages(ctx context.Context) error {
	state, err := p.target.Begin(ctx, p.job)
	if err != nil || state.Done {
		return err
	}
	files, err := p.createOutputs()
	if err != nil {
		return err
	}
	defer files.Abort()
	p.plan.FileDirectory = state.FileDirectory
	p.plan.DiscardFiles = state.DiscardFiles
	runner := p.newExecutor(p.plan, p.process)
	defer runner.Close()

	mapped, err := p.mapInput(ctx, runner, files)
	if err != nil {
		return err
	}
	partitions, err := p.target.Partition(ctx, mapped)
	if err != nil {
		return err
	}
	merged, err := runner.Merge(ctx, partitions)
	p.job.Report.SetMergeCounts(merged.Counts)
	if err != nil {
		return err
	}
	if err := p.job.Report.VerifyCellCounts(); err != nil {
		return err
	}
	return p.target.Commit(ctx, mapped, merged)
}

func (p *pipeline) createOutputs() (*outputs.Files, error) {
	return outputs.Create(p.process.Cluster.Files(), outputs.Options{
		ExportPath: p.job.Options.Export, RejectsPath: p.plan.Rejects.File, Format: p.plan.Export,
		Settings: p.process.Mapper.VM.Output, Memory: p.plan.Memory, WritesCells: p.plan.Source.WritesCells,
		Stdout: p.job.Stdout, Observer: p.job.Observer,
	})
}

// mapInput runs the map and reduce stages, writes files, and applies the checks that need the whole input.
func (p *pipeline) mapInput(
	ctx context.Context,
	runner executor.Executor,
	files *outputs.Files,
) (*target.Mapped, error) {
	result, err := runner.Map(ctx, p.splits)
	p.job.Report.Add(result.Counts)
	for _, sample := range result.Samples {
		p.job.Report.FirstRejects = append(p.job.Report.FirstRejects, sample.Message)
	}
	if err != nil {
		return nil, p.addRejectHints(err)
	}
	if err := result.Checks.CheckBeforeReduce(); err != nil && !p.isSample(result) {
		return nil, err
	}
	if err := files.WriteRejects(result); err != nil {
		return nil, err
	}
	if err := p.checkRejectLimits(result.Counts); err != nil && p.job.Options.DryRun {
		return nil, err
	} else if err != nil {
		return nil, errors.Join(err, files.CommitRejects()) // the rejects file has each row's error
	}
	if err := p.reduceGroups(ctx, runner, result); err != nil {
		return nil, err
	}
	if err := p.checkOutputPaths(); err != nil { // map and reduce may have loaded more lookups
		return nil, err
	}
	if result.Expired > 0 {
		p.job.Observer.Log("warning: " + diag.Render(
			diag.Errorf("%d cells are already past their TTL, so reads won't return them", result.Expired).
				WithHint("check that ts is in milliseconds and ttl in seconds")))
	}
	if err := files.WriteExport(result); err != nil {
		return nil, err
	}
	p.job.Report.Overwritten += extsort.SumOverwritten(result.Runs)
	mapped := &target.Mapped{Result: result, Outputs: files, Reads: p.process.Lookups.ListReads(), Executor: runner}
	if mapped.Tables, err = p.job.Catalog.AssignRuns(ctx, result.Runs); err != nil {
		return nil, err
	}
	return mapped, p.checkReplay(ctx, mapped)
}

// isSample reports whether result may cover only a part of the input, so that its Checks do not apply.
func (p *pipeline) isSample(result *mapper.Result) bool {
	return p.plan.MaxRows > 0 && result.RowsRead >= p.plan.MaxRows
}

// reduceGroups runs the reduce stage, if the script has one. It replaces the grouped values in result with its output.
func (p *pipeline) reduceGroups(ctx context.Context, runner executor.Executor, result *mapper.Result) error {
	if !p.process.Mapper.VM.HasReduce() {
		return nil
	}
	reduced, err := runner.Reduce(ctx, result.TakeGroups())
	p.job.Report.Add(reduced.Counts)
	if err != nil {
		return err
	}
	if err := result.AppendReduced(reduced); err != nil || p.isSample(result) {
		return err
	}
	return result.Checks.Check()
}

// addRejectHints adds the relevant flags to an error of the map stage that bad rows caused.
func (p *pipeline) addRejectHints(err error) error {
	if errors.Is(err, mapper.ErrTooManyRejects) {
		return newRejectLimitError(fmt.Sprintf("more than %d bad rows", p.plan.Rejects.GetCountLimit()))
	}
	badRow, ok := errors.AsType[mapper.BadRowError](err)
	switch {
	case !ok:
		return err
	case len(diag.ListHints(badRow)) == 0:
		return diag.Wrap(badRow).WithHint("correct the row, or add --rejects FILE to write bad rows there and continue")
	}
	return diag.Wrap(badRow).WithHint("add --rejects FILE to write bad rows there and continue")
}

func newRejectLimitError(cause string) error {
	return diag.Errorf("%s", cause).WithHint("correct the input or the script, or raise --max-rejects")
}

// checkRejectLimits applies the limits that depend on the number of rows read. It skips a sample of the input.
func (p *pipeline) checkRejectLimits(counts mapper.Counts) error {
	rejectedCount, readCount, policy := counts.RowsRejected, counts.RowsRead, p.plan.Rejects
	switch {
	case p.plan.MaxRows > 0:
		return nil
	case rejectedCount > 0 && rejectedCount == readCount:
		return diag.Errorf("every row is bad, all %d of them", readCount).WithHint("check the script and the " +
			"input's format")
	case policy.Max < 0:
		return counts.CheckDefaultRejectLimit()
	case policy.Percent && float64(rejectedCount)*100 > policy.Max*float64(readCount):
		return newRejectLimitError(
			fmt.Sprintf("%d of %d rows are bad, which is over %g%%", rejectedCount, readCount, policy.Max),
		)
	}
	return nil
}

// checkReplay returns an error if replayed rejects collide with the cells of the job that rejected them.
func (p *pipeline) checkReplay(ctx context.Context, mapped *target.Mapped) error {
	if !p.isReplay || p.job.Options.Verify || p.plan.MaxRows > 0 {
		return nil
	}
	for _, table := range mapped.Tables {
		if !table.Exists() {
			continue
		}
		checkRange := func(ctx context.Context, runs []*extsort.Run, _ extsort.Range) (extsort.Counts, error) {
			return extsort.Counts{}, table.Stored.CheckReplay(ctx, runs, p.plan.Timestamp)
		}
		partition := executor.Partition{Runs: table.Runs, MergeRange: checkRange, SingleRange: true}
		if _, err := mapped.Executor.Merge(ctx, []executor.Partition{partition}); err != nil {
			return err
		}
	}
	return nil
}
