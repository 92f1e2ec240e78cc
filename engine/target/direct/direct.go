// Package direct is the target of --direct: it sends cells to the region servers as Puts and Deletes.
//
// A job with an id, or one that reads a table that it writes, cannot be repeated from the start. It is therefore staged
// as HFiles first, and package bulkload sends those.
package direct

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/mutation"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/lua/diag"
)

// A PartialError means that an unstaged job failed after it may have changed a table.
type PartialError struct {
	Cause error
	// Timestamp is the job timestamp. A rerun with it sends the same cells, which is idempotent.
	Timestamp int64
}

func (e *PartialError) Error() string {
	return target.DescribeCause(e.Cause) + "\nsome of the cells are in the table"
}

func (e *PartialError) Unwrap() error { return e.Cause }

// MarkPartialWrite implements target.PartialWriter.
func (*PartialError) MarkPartialWrite() {}

// Target implements target.Target.
type Target struct {
	options target.Options
	job     *target.Job
	staging *bulkload.Target
	// isStaged means that staging commits the job, and isDone that it has finished an earlier run instead.
	isStaged, isDone bool
}

// New returns a Target.
func New(options target.Options) target.Target {
	return &Target{options: options, staging: bulkload.NewTarget(options)}
}

// GetRequirements implements target.Target.
func (t *Target) GetRequirements() (target.Requirements, error) { return t.staging.GetRequirements() }

// CheckTable implements target.Target.
func (t *Target) CheckTable(ctx context.Context, c *cluster.Cluster, table *hbase.Table, families []string) error {
	client, err := c.HBase(ctx)
	if err != nil {
		return err
	}
	if err := t.options.CheckBackupAccess(ctx, client, table.Name); err != nil {
		return err
	}
	return client.CheckAccess(ctx, table.Name, families, hbase.Write)
}

// needsStaging reports whether the job must be staged. If mapped is nil, it checks only the inputs and the default
// table; otherwise it checks all tables.
func (t *Target) needsStaging(ctx context.Context, job *target.Job, mapped *target.Mapped) (bool, error) {
	if t.options.JobID != "" {
		return true, nil
	}
	if mapped == nil {
		return job.Inputs.NamesAnyTable(ctx, job.Fingerprint.ListLiveTables(nil), []string{t.options.GetDefaultTable()})
	}
	var tableNames []string
	for _, table := range mapped.Tables {
		tableNames = append(tableNames, table.Report.Name)
	}
	liveInputs := job.Fingerprint.ListLiveTables(job.Fingerprint.ListComponents(mapped.Reads))
	return job.Inputs.NamesAnyTable(ctx, liveInputs, tableNames)
}

// Probe implements dryrun.Prober.
func (t *Target) Probe(ctx context.Context, job *target.Job) error {
	isStagingNeeded, err := t.needsStaging(ctx, job, nil)
	if !isStagingNeeded {
		return err
	}
	return t.staging.Probe(ctx, job)
}

// Begin implements target.Target.
func (t *Target) Begin(ctx context.Context, job *target.Job) (target.State, error) {
	t.job = job
	isStagingNeeded, err := t.needsStaging(ctx, job, nil)
	if err != nil {
		return target.State{}, err
	}
	if isStagingNeeded || job.CallsGet {
		err := t.openStagingDirectory(ctx)
		if t.isDone || err != nil && isStagingNeeded { // otherwise the job may not need a staging directory
			return target.State{Done: t.isDone}, err
		}
	}
	return target.State{}, job.CheckBackup(ctx, t.staging.GetJournal())
}

func (t *Target) openStagingDirectory(ctx context.Context) (err error) {
	t.isDone, err = t.staging.OpenStagingDirectory(ctx, t.job)
	if err != nil && !t.isDone && t.options.JobID == "" {
		return diag.Wrap(fmt.Errorf("staging a --direct job that reads a table that it writes: %w", err)).
			WithHint("add --staging file:///DIR to stage it on this machine")
	}
	return err
}

// Partition implements target.Target. The partitions of an unstaged job only validate the cells.
func (t *Target) Partition(ctx context.Context, mapped *target.Mapped) (_ []executor.Partition, err error) {
	if t.isStaged, err = t.needsStaging(ctx, t.job, mapped); err != nil {
		return nil, err
	}
	if t.isStaged {
		return t.partitionStaged(ctx, mapped)
	}
	for _, table := range mapped.Tables {
		if _, err := t.job.ComputeLayout(ctx, table); err != nil {
			return nil, err
		}
		t.job.Report.Tables = append(t.job.Report.Tables, &table.Report)
	}
	return partitionForValidation(t.job, mapped)
}

func (t *Target) partitionStaged(ctx context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	if t.staging.GetJournal() == nil {
		if err := t.openStagingDirectory(ctx); t.isDone || err != nil {
			return nil, err
		}
	}
	if err := t.ValidateCells(ctx, t.job, mapped); err != nil {
		return nil, err
	}
	return t.staging.Partition(ctx, mapped)
}

// ValidateCells checks every cell in mapped, so that none can fail the job after the first mutation RPC.
func (*Target) ValidateCells(ctx context.Context, job *target.Job, mapped *target.Mapped) error {
	partitions, err := partitionForValidation(job, mapped)
	if err == nil && len(partitions) > 0 {
		_, err = mapped.Executor.Merge(ctx, partitions)
	}
	return err
}

func partitionForValidation(job *target.Job, mapped *target.Mapped) ([]executor.Partition, error) {
	site, err := job.Cluster.Site()
	if err != nil {
		return nil, err
	}
	job.Observer.Stage("check", job.Report.EstimateMergedCells())
	var partitions []executor.Partition
	for _, table := range mapped.Tables {
		validateRange := func(ctx context.Context, runs []*extsort.Run, keys extsort.Range) (extsort.Counts, error) {
			return job.MergeRange(ctx, table, runs, keys, target.SinkFunc(mutation.NewCellValidator(site)))
		}
		partitions = append(partitions, executor.Partition{Runs: table.Runs, MergeRange: validateRange})
	}
	return partitions, nil
}

// Commit implements target.Target.
func (t *Target) Commit(ctx context.Context, mapped *target.Mapped, merged executor.MergeResult) error {
	switch {
	case t.isDone:
		return nil
	case t.isStaged:
		return t.staging.Commit(ctx, mapped, merged)
	}
	if err := t.job.PrepareCommit(ctx, mapped, t.staging.GetJournal()); err != nil {
		return err
	}
	var isApplied atomic.Bool
	err := t.sendCells(ctx, mapped, &isApplied)
	if err == nil { // all cells are sent, so an interrupt no longer applies
		err = t.job.CheckIdentities(context.WithoutCancel(ctx), mapped.Tables)
	}
	if err == nil || !isApplied.Load() {
		return err
	}
	return &PartialError{Cause: err, Timestamp: t.job.Time.Timestamp}
}

// sendCells merges mapped into mutation RPCs, and sets isApplied if any may have succeeded.
func (t *Target) sendCells(ctx context.Context, mapped *target.Mapped, isApplied *atomic.Bool) error {
	client, err := t.job.Cluster.HBase(ctx)
	if err != nil {
		return err
	}
	t.job.Observer.Stage("send", t.job.Report.EstimateMergedCells())
	var partitions []executor.Partition
	for _, table := range mapped.Tables {
		sendRange := func(ctx context.Context, runs []*extsort.Run, keys extsort.Range) (extsort.Counts, error) {
			writer := mutation.NewWriter(ctx, client, table.Descriptor.Name)
			counts, err := t.job.MergeRange(ctx, table, runs, keys, writer)
			if err == nil {
				err = writer.Close()
			}
			writer.Abort()
			if writer.Applied() {
				isApplied.Store(true)
			}
			return counts, err
		}
		partitions = append(partitions, executor.Partition{Runs: table.Runs, MergeRange: sendRange})
	}
	sent, err := mapped.Executor.Merge(ctx, partitions)
	t.job.Report.SetMergeCounts(sent.Counts)
	return err
}

// Close implements target.Target.
func (t *Target) Close() { t.staging.Close() }
