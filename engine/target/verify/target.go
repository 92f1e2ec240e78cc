package verify

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
)

// Target implements target.Target: it compares the cells with the table, and fails if they differ.
type Target struct {
	target.Defaults
	options target.Options
	job     *target.Job

	mu      sync.Mutex
	results map[*target.Table][]rangeResult
}

type rangeResult struct {
	startKey []byte
	checker  *Checker
}

// NewTarget returns a Target.
func NewTarget(options target.Options) target.Target {
	return &Target{options: options, results: map[*target.Table][]rangeResult{}}
}

// GetRequirements implements target.Target. Emitted rows are encoded and discarded.
func (t *Target) GetRequirements() (target.Requirements, error) {
	if t.options.GetDefaultTable() == "" {
		return target.Requirements{}, diag.Usagef("verify has no table to compare with").
			WithHint("add --table NS:TABLE")
	}
	return target.Requirements{
		UsesCluster: true, UsesClusterClock: true, WritesCells: true, Export: new(export.JSONLines),
	}, nil
}

// Begin implements target.Target.
func (t *Target) Begin(_ context.Context, job *target.Job) (target.State, error) {
	t.job = job
	return target.State{}, nil
}

// Partition implements target.Target.
func (t *Target) Partition(_ context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	t.job.Observer.Stage("compare", t.job.Report.EstimateMergedCells())
	var partitions []executor.Partition
	for _, table := range mapped.Tables {
		compareKeyRange := func(ctx context.Context, runs []*extsort.Run, keys extsort.Range) (extsort.Counts, error) {
			return t.compareRange(ctx, table, runs, keys)
		}
		partitions = append(partitions, executor.Partition{Runs: table.Runs, MergeRange: compareKeyRange})
	}
	return partitions, nil
}

func (t *Target) compareRange(ctx context.Context, table *target.Table, runs []*extsort.Run,
	keys extsort.Range) (extsort.Counts, error) {
	cursor := table.Stored.OpenCursor(ctx, runs, keys, false)
	defer cursor.Close()
	jobTime := t.job.Time
	checker := &Checker{
		Table: cursor, Descriptor: table.Descriptor,
		Now: jobTime.Timestamp, Clock: jobTime.Clock, ReadClock: jobTime.ReadClock, Exact: jobTime.IsFixed,
	}
	counts, err := t.job.MergeRange(ctx, table, runs, keys, checker)
	if err == nil {
		err = checker.Finish()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.results[table] = append(t.results[table], rangeResult{keys.Start, checker})
	return counts, err
}

// Commit implements target.Target. It modifies no table.
func (t *Target) Commit(_ context.Context, mapped *target.Mapped, _ executor.MergeResult) error {
	report := t.job.Report
	for _, table := range mapped.Tables {
		results := t.results[table]
		slices.SortFunc(results, func(a, b rangeResult) int { return bytes.Compare(a.startKey, b.startKey) })
		for _, result := range results {
			report.Matches += result.checker.Matches
			report.Differences += result.checker.Differences
			for _, line := range result.checker.Samples {
				if len(mapped.Tables) > 1 {
					line = table.Report.Name + "\t" + line
				}
				if len(report.FirstDifferences) < MaxSamples {
					report.FirstDifferences = append(report.FirstDifferences, line)
				}
			}
		}
	}
	if err := mapped.Outputs.Commit(); err != nil || report.Differences == 0 {
		return err
	}
	return diag.Errorf("verification failed: %d cells differ from the job's output", report.Differences).
		WithHint("run the job again, unless the table was changed on purpose since").
		WithHint("for a cell with a future timestamp, delete it by its version")
}
