package target

import (
	"context"
	"fmt"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/lua/diag"
)

// A Journal records the snapshots that a job has requested, so that a rerun recognises them as its own.
type Journal interface {
	RecordStep(snapshot string) error
	HasStep(snapshot string) (bool, error)
}

// CheckBackupAccess returns an error if Backup is set and the user may not take a snapshot of table.
func (o Options) CheckBackupAccess(ctx context.Context, client *hbase.Client, table hbase.TableName) error {
	if o.Backup == "" {
		return nil
	}
	return client.CheckAccess(ctx, table, nil, hbase.Admin)
}

// CheckBackup returns an error if the snapshot name of --backup is unavailable. journal may be nil.
func (j *Job) CheckBackup(ctx context.Context, journal Journal) error {
	if j.Options.Backup == "" {
		return nil
	}
	table, err := j.Catalog.FindTable(ctx, "")
	if err == nil {
		_, err = j.checkSnapshotName(ctx, table.Descriptor.Name, j.Options.Backup, journal)
	}
	return err
}

// checkSnapshotName returns an error if name is in use, unless journal shows that an earlier run requested it.
func (j *Job) checkSnapshotName(ctx context.Context, table hbase.TableName, name string,
	journal Journal) (requested bool, err error) {
	if journal != nil {
		if requested, err = journal.HasStep(name); requested || err != nil {
			return requested, err
		}
	}
	client, err := j.Cluster.HBase(ctx)
	if err != nil {
		return false, err
	}
	if err := client.CheckSnapshotName(ctx, table, name); err != nil {
		return false, fmt.Errorf("--backup: %w", err)
	}
	return false, nil
}

// takeBackup takes a snapshot of table, named by --backup and, with appendTableName, by the table.
func (j *Job) takeBackup(ctx context.Context, table *Table, appendTableName bool, journal Journal) error {
	client, err := j.Cluster.HBase(ctx)
	if err != nil {
		return err
	}
	j.Observer.Stage("backup", 0)
	tableName := table.Descriptor.Name
	name := j.Options.Backup
	if appendTableName {
		name += "-" + tableName.Namespace + "-" + tableName.Name
	}
	requested, err := j.checkSnapshotName(ctx, tableName, name, journal)
	if err == nil && journal != nil {
		err = journal.RecordStep(name)
	}
	if err != nil {
		return err
	}
	err = client.CreateSnapshot(ctx, tableName, name, requested)
	j.Effects.AddRequest(err, fmt.Sprintf("took snapshot %q", name))
	if err != nil {
		return err
	}
	table.Report.Backup = name
	j.logBackup(&table.Report, requested)
	return nil
}

// CheckEarlierBackups logs the backups in the report of a resumed load. It returns an error if --backup is given and
// a table has none, because a snapshot would now contain a part of the load.
func (j *Job) CheckEarlierBackups() error {
	for _, table := range j.Report.Tables {
		if table.Backup != "" {
			j.logBackup(table, true)
		} else if j.Options.Backup != "" && !table.Created {
			return diag.Errorf("--backup: an earlier run began to load table %q with no backup, "+
				"and a snapshot taken now could contain a part of the job", table.Name).
				WithHint("omit --backup to finish the load")
		}
	}
	return nil
}

func (j *Job) logBackup(table *report.Table, fromEarlierRun bool) {
	origin := ""
	if fromEarlierRun {
		origin = ", from an earlier run of this job"
	}
	// HBase has accepted both names, so neither contains a quote.
	j.Observer.Log(fmt.Sprintf("backup  snapshot %s%s. To restore it, in the HBase shell:\n"+
		"        disable '%s'; restore_snapshot '%[1]s'; enable '%[3]s'", table.Backup, origin, table.Name))
}
