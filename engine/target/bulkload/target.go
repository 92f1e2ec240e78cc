package bulkload

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
)

// Target implements target.Target: it stages HFiles and loads them, or finishes the load that an earlier run began.
type Target struct {
	options target.Options
	job     *target.Job
	staged  *Job // nil until OpenStagingDirectory succeeds
}

// NewTarget returns a Target.
func NewTarget(options target.Options) *Target { return &Target{options: options} }

// GetRequirements implements target.Target.
func (t *Target) GetRequirements() (target.Requirements, error) {
	return t.options.CompleteRequirements(
		target.Requirements{UsesCluster: true, WritesCells: true, ModifiesTables: true},
	)
}

// CheckTable implements target.Target.
func (t *Target) CheckTable(ctx context.Context, c *cluster.Cluster, table *hbase.Table, families []string) error {
	client, err := c.HBase(ctx)
	if err != nil {
		return err
	}
	if err := t.options.CheckBackupAccess(ctx, client, table.Name); err != nil {
		return err
	}
	options := CheckOptions{Families: families, Unreplicated: t.options.IgnoreReplication}
	return CheckTable(ctx, AdaptCluster(c), table.Name, options)
}

// Probe implements dryrun.Prober.
func (t *Target) Probe(ctx context.Context, job *target.Job) error {
	options := Options{
		Direct:   t.options.Direct,
		Staging:  t.options.Staging,
		Table:    t.options.GetDefaultTable(),
		Observer: job.Observer,
	}
	staged, err := Begin(ctx, AdaptCluster(job.Cluster), options)
	if err == nil {
		staged.Close()
	}
	return err
}

// Begin implements target.Target.
func (t *Target) Begin(ctx context.Context, job *target.Job) (target.State, error) {
	isDone, err := t.OpenStagingDirectory(ctx, job)
	if isDone || err != nil {
		return target.State{Done: isDone}, err
	}
	return target.State{FileDirectory: t.staged.Dir}, job.CheckBackup(ctx, t.staged)
}

// GetJournal returns the journal of the staging directory, or nil if that is not open.
func (t *Target) GetJournal() target.Journal {
	if t.staged == nil {
		return nil
	}
	return t.staged
}

// OpenStagingDirectory locks the job's directory, and finishes an earlier run's load that it finds there.
// If isDone is true, the run must end with err.
func (t *Target) OpenStagingDirectory(ctx context.Context, job *target.Job) (isDone bool, err error) {
	t.job = job
	if stream := job.Fingerprint.FindStream(); stream != "" && t.options.JobID != "" {
		return true, diag.Usagef("--job-id can't detect whether %s has changed", stream).
			WithHint("read the input from a file")
	}
	options := Options{
		Table: t.options.GetDefaultTable(),
		JobID: t.options.JobID, Key: job.Fingerprint.Key(), Fingerprint: job.Fingerprint,
		Direct: t.options.Direct, Staging: t.options.Staging, Observer: job.Observer,
	}
	var earlierBackups []string
	for {
		if t.staged, err = Begin(ctx, AdaptCluster(job.Cluster), options); err != nil {
			return job.Effects.CellsChanged, err
		}
		if t.staged.State == New {
			break
		}
		isStale, err := t.isStale(ctx, t.staged.Manifest)
		if err != nil {
			return true, err
		}
		currentReport := *job.Report
		if err := t.resumeLoad(ctx); err != nil || !isStale {
			return true, err
		}
		for _, table := range job.Report.Tables {
			if table.Backup != "" {
				earlierBackups = append(earlierBackups, table.Backup)
			}
		}
		*job.Report = currentReport
		job.Effects.Add("finished the load of an earlier run")
		job.Effects.CellsChanged = true
		job.Observer.Log("the earlier run's load is finished; running the job again, because it reads a live table")
	}
	for _, backup := range earlierBackups { // they predate both runs
		if err := t.staged.RecordStep(backup); err != nil {
			return true, err
		}
	}
	return false, nil
}

// isStale reports whether the job must run again after manifest is loaded, because a table that it reads may have
// changed. A job that reads a table that it writes must not, since it would apply its changes twice.
func (t *Target) isStale(ctx context.Context, manifest *Manifest) (bool, error) {
	liveInputs := t.job.Fingerprint.ListLiveTables(manifest.Components)
	hasUnknownReads := manifest.Components == nil && t.job.CallsGet // release 0.1.0 did not record them
	if t.options.JobID != "" || len(liveInputs) == 0 || hasUnknownReads {
		return false, nil
	}
	readsTarget, err := t.job.Inputs.NamesAnyTable(ctx, liveInputs, manifest.ListTableNames())
	return !readsTarget, err
}

// resumeLoad finishes the staged load, and replaces the report with that of the run that began it.
func (t *Target) resumeLoad(ctx context.Context) error {
	stored := report.New()
	if err := json.Unmarshal(t.staged.Manifest.Report, stored); err != nil {
		return fmt.Errorf("%s: decoding the report in the manifest: %w", t.staged.Dir, err)
	}
	stored.Timestamp = t.staged.Manifest.Timestamp
	stored.AlreadyDone = t.staged.State == Done
	*t.job.Report = *stored
	if stored.AlreadyDone {
		return nil
	}
	if err := t.job.CheckEarlierBackups(); err != nil {
		return err
	}
	return t.staged.Load(ctx)
}

// Partition implements target.Target.
func (t *Target) Partition(ctx context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	return t.job.PartitionIntoFiles(ctx, mapped.Tables, t.staged.Dir)
}

// Commit implements target.Target.
func (t *Target) Commit(ctx context.Context, mapped *target.Mapped, merged executor.MergeResult) error {
	t.job.ReportFiles(mapped.Tables, merged)
	if err := t.job.PrepareCommit(ctx, mapped, t.staged); err != nil {
		return err
	}
	if t.job.Report.RowsRead == 0 && len(mapped.Tables) == 0 { // nothing is recorded, so the job id stays unused
		return nil
	}
	manifest, err := NewManifest(t.job, mapped.Tables, merged)
	if err != nil {
		return err
	}
	manifest.Components = t.job.Fingerprint.ListComponents(mapped.Reads)
	if err := t.staged.Commit(manifest); err != nil {
		return err
	}
	return t.staged.Load(ctx)
}

// Close implements target.Target.
func (t *Target) Close() {
	if t.staged != nil {
		t.staged.Close()
	}
}

// NewManifest returns the manifest of the files in merged, with a copy of job.Report.
func NewManifest(job *target.Job, tables []*target.Table, merged executor.MergeResult) (manifest Manifest, err error) {
	manifest = Manifest{Timestamp: job.Time.Timestamp, Direct: job.Options.Direct}
	for i, table := range tables {
		entry := Table{Name: table.Report.Name, Dir: target.GetSubdirectory(table, tables)}
		for _, file := range merged.Files[i] {
			entry.Files = append(entry.Files, File(file))
		}
		manifest.Tables = append(manifest.Tables, entry)
	}
	manifest.Report, err = json.Marshal(job.Report)
	return manifest, err
}
