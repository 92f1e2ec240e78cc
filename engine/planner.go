package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/outputs"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A planner turns a Job into a pipeline: it starts the script, fixes the job timestamp and lists the splits.
type planner struct {
	job     *Job
	process *executor.Process
	inputs  *input.Registry
	report  *report.Report
	time    target.Time
	// isReplay means that the input is a rejects file, and that the job reuses the timestamp recorded for it.
	isReplay bool
}

func (p *planner) planJob(ctx context.Context, options target.Options) (*pipeline, error) {
	if err := p.startScript(ctx); err != nil {
		return nil, err
	}
	if err := p.checkInputFlags(); err != nil {
		return nil, err
	}
	if err := p.checkReplayIsPerRow(options); err != nil {
		return nil, err
	}
	if err := p.adoptReplayTimestamp(ctx); err != nil {
		return nil, err
	}
	options.ScriptTable = p.process.Mapper.VM.Output.Table
	options.ClusterConfigured = p.job.Cluster.Options().ZooKeeper != "" || os.Getenv("HBASE_CONF_DIR") != ""
	requirements, err := registry.NewTarget(options).GetRequirements()
	if err != nil {
		return nil, err
	}
	if requirements.UsesClusterClock {
		if err := p.readClusterClock(ctx); err != nil {
			return nil, err
		}
		options.ScriptTable = p.process.Mapper.VM.Output.Table // it may depend on the job timestamp
	}
	stages := &pipeline{
		process: p.process, target: registry.NewTarget(options), plan: p.buildPlan(requirements),
		newExecutor: registry.NewExecutorFactory(p.job.Executor), isReplay: p.isReplay,
	}
	catalog, err := p.openCatalog(ctx, stages.target, options, requirements)
	if err != nil {
		return nil, err
	}
	p.logTopLevel()
	if stages.splits, err = p.planSplits(ctx, stages.plan.Source); err != nil {
		return nil, err
	}
	if options.Create && stages.plan.Source.CopiesCells {
		families, err := p.inputs.ReadFamilies(ctx, p.listPlainArguments())
		if err != nil {
			return nil, err
		}
		catalog.SetCopiedFamilies(families, p.readsAllColumns(stages.plan.Source, stages.splits))
	}
	stages.job = &target.Job{
		Options:  options,
		Cluster:  p.job.Cluster,
		Observer: p.job.Observer,
		Stdout:   p.job.Stdout,
		Report:   p.report,
		Effects:  &target.SideEffects{},
		Catalog:  catalog,
		Time:     p.time,
		Fingerprint: p.computeFingerprint(
			options,
			stages.splits,
		),
		CallsGet: p.process.Mapper.VM.ReferencesGlobal("get"),
		Inputs:   p.inputs,
	}
	stages.checkOutputPaths = func() error { return p.checkOutputPaths(options.Export, stages.splits) }
	return stages, stages.checkOutputPaths()
}

// startScript runs the script's top level. It is repeated when the job timestamp changes, which the top level can read.
func (p *planner) startScript(ctx context.Context) (err error) {
	options := script.Options{Params: p.job.Params, Timestamp: p.time.Timestamp}
	fromFalse, fromTrue := stdlib.Input{}, stdlib.Input{Sequential: true}
	p.job.InputFlags(&fromFalse)
	p.job.InputFlags(&fromTrue)
	if fromFalse.Sequential == fromTrue.Sequential { // an input flag overrides Sequential
		options.Sequential = &fromTrue.Sequential
	}
	p.process.Mapper, err = mapper.Start(ctx, p.job.Script, options, p.process.Lookups)
	if err != nil {
		p.logTopLevel()
	}
	return err
}

// logTopLevel prints the log lines of the script's top level, and reports its counters.
func (p *planner) logTopLevel() {
	for _, line := range p.process.Mapper.TopLevel.Log {
		p.job.Observer.Log(line)
	}
	p.report.Add(mapper.Counts{Counters: p.process.Mapper.TopLevel.Counters})
}

func (p *planner) callsMutation() bool {
	return slices.ContainsFunc([]string{"put", "delete", "copy"}, p.process.Mapper.VM.ReferencesGlobal)
}

// checkReplayIsPerRow returns an error if a script that combines rows would write the result of only the rejected ones.
func (p *planner) checkReplayIsPerRow(options target.Options) error {
	vm := p.process.Mapper.VM
	if !vm.HasReduce() && !vm.HasFinish() || !p.callsMutation() || options.PreviewRows > 0 {
		return nil
	}
	for _, argument := range p.listPlainArguments() {
		if p.inputs.FindProvider(argument).IsReplay() {
			return diag.Errorf("reduce or finish would see only the rejected rows, and overwrite the complete results").
				WithLocation("%s", argument).WithHint("correct the original input, and run the whole job again")
		}
	}
	return nil
}

// adoptReplayTimestamp gives a job that writes the rows of a rejects file the timestamp of the job that rejected them,
// so that later loads take precedence.
func (p *planner) adoptReplayTimestamp(ctx context.Context) error {
	if !p.callsMutation() {
		return nil
	}
	timestamp, err := p.inputs.ReadReplayTimestamp(ctx, p.listPlainArguments())
	if errors.Is(err, source.ErrNoReplayTimestamp) {
		if !p.time.IsFixed {
			p.job.Observer.Log("warning: " + diag.Render(err))
		}
		return nil
	}
	if _, ambiguous := errors.AsType[source.AmbiguousTimestampError](err); ambiguous && p.time.IsFixed {
		return nil
	}
	if err != nil || timestamp == 0 || p.time.IsFixed && p.time.Timestamp != timestamp {
		return err
	}
	p.time.Timestamp = timestamp
	p.time.IsFixed = true
	p.isReplay = true
	return p.startScript(ctx)
}

// readClusterClock replaces the local time with the cluster's.
func (p *planner) readClusterClock(ctx context.Context) error {
	client, err := p.job.Cluster.HBase(ctx)
	if err != nil {
		return err
	}
	clock, err := client.ReadClock(ctx)
	if err == nil {
		p.time.Clock = clock
		p.time.Started = time.Now()
	}
	lookupsEvicted := p.process.Lookups.SetClock(p.time.Clock)
	switch {
	case p.time.IsFixed && lookupsEvicted:
		return p.startScript(ctx)
	case p.time.IsFixed: // only TTLs use the clock, so the local one is an acceptable fallback
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	if skew := time.Since(time.UnixMilli(clock)).Abs(); skew > hbase.MaxSkew {
		p.job.Observer.Log(fmt.Sprintf("warning: this machine's clock differs from the cluster's by %s; "+
			"cells get the cluster's time", skew.Round(time.Second)))
	}
	p.time.Timestamp = clock
	return p.startScript(ctx)
}

// openCatalog validates --timestamp, and resolves the default table.
func (p *planner) openCatalog(ctx context.Context, destination target.Target, options target.Options,
	requirements target.Requirements) (*target.Catalog, error) {
	var maxTimestamp int64
	if requirements.LimitsTimestamps && !p.job.AllowFutureTimestamps {
		maxTimestamp = mapper.ComputeMaxTimestamp(p.time.Clock)
	}
	if requirements.LimitsTimestamps && p.job.Timestamp != 0 {
		if err := mapper.CheckJobTimestamp(p.job.Timestamp, p.time.Clock, maxTimestamp); err != nil {
			return nil, diag.Usagef("%w", err)
		}
	}
	catalog, err := target.NewCatalog(ctx, target.CatalogOptions{
		Cluster:          p.job.Cluster,
		Target:           destination,
		Requirements:     requirements,
		DefaultTable:     options.GetDefaultTable(),
		AllowMissing:     options.Create,
		DeclaredFamilies: p.process.Mapper.VM.Output.Families,
		MaxTimestamp:     maxTimestamp,
	})
	p.process.ResolveTable = func(name string) (*mapper.Table, error) { return catalog.ResolveTable(ctx, name) }
	return catalog, err
}

func (p *planner) buildPlan(requirements target.Requirements) plan.Plan {
	vm := p.process.Mapper.VM
	options := source.Options{
		Input:             vm.Input,
		ReferencedColumns: vm.ReferencedColumns(),
		Clock:             p.time.Clock,
		MemoryLimit:       p.job.Memory,
		WritesCells:       requirements.WritesCells,
		CopiesCells:       vm.ReferencesGlobal("copy"),
		KeepsRejects:      p.job.Rejects.File != "",
	}
	p.job.InputFlags(&options.Input)
	options.NamedInputs = p.buildNamedInputs()
	options.MaxRowsPerInput = requirements.MaxRows
	policy := p.job.Rejects
	if requirements.MaxRows > 0 { // a preview's target does not indicate whether the job writes cells
		options.WritesCells = p.callsMutation()
		policy = plan.RejectPolicy{Keep: true, Max: -1}
	}
	return plan.Plan{
		ScriptName: p.job.Script.Name, ScriptSource: p.job.Script.Source, Params: p.job.Params,
		Timestamp: p.time.Timestamp, Clock: p.time.Clock, Source: options, Export: requirements.Export,
		Rejects: policy, MaxRows: requirements.MaxRows, Workers: p.job.Workers, Memory: p.job.Memory,
	}
}

func (p *planner) planSplits(ctx context.Context, options source.Options) ([]source.Split, error) {
	if len(p.job.Inputs) == 0 {
		return nil, diag.Usagef("the job has no input").
			WithHint("name a file, a directory, - for stdin, or hbase:TABLE after the script")
	}
	if !options.WritesCells {
		memory.ReduceGCFrequency(p.job.Memory)
	}
	options.TempDirectory = p.job.TempDirectory
	return p.process.OpenSource(options).Plan(ctx, p.job.Inputs)
}

func (p *planner) computeFingerprint(options target.Options, splits []source.Split) *fingerprint.Fingerprint {
	return fingerprint.New(fingerprint.Job{
		Script: p.job.Script, Params: p.job.Params, Inputs: p.job.Inputs, Splits: splits,
		Lookups: p.process.Lookups.ListLoadedSplits(), PlanLookup: p.process.Lookups.PlanCurrentSplits,
		ScriptInput: p.process.Mapper.VM.Input, InputFlags: p.job.InputFlags,
		Table: options.GetDefaultTable(), Timestamp: p.job.Timestamp, Direct: options.Direct,
		Export: options.Export, Rejects: p.job.Rejects.File,
	})
}

func (p *planner) checkOutputPaths(exportPath string, splits []source.Split) error {
	inputPaths := []string{p.job.Script.Name}
	for _, split := range slices.Concat(splits, p.process.Lookups.ListLoadedSplits()) {
		inputPaths = append(inputPaths, split.Paths...)
	}
	outputPaths := []string{exportPath, p.job.Rejects.File, p.job.ReportFile}
	return outputs.CheckConflicts(p.job.Cluster.Files(), outputPaths, slices.Compact(inputPaths))
}
