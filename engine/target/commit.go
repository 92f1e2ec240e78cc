package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/lua/diag"
)

// PrepareCommit is the last step before cells are written: it creates the missing tables, takes the backups, and
// commits the export and the rejects file. journal is nil for a job that is not staged.
func (j *Job) PrepareCommit(ctx context.Context, mapped *Mapped, journal Journal) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := j.CheckIdentities(ctx, mapped.Tables); errors.Is(err, hbase.ErrTableReplaced) {
		return diag.Wrap(err).WithHint("run the same command again")
	} else if err != nil {
		return err
	}
	for _, table := range mapped.Tables {
		var err error
		switch {
		case j.Options.Create && !table.Exists():
			err = j.createTable(ctx, table)
		case j.Options.Backup != "":
			err = j.takeBackup(ctx, table, len(mapped.Tables) > 1, journal)
		}
		if err != nil {
			return err
		}
	}
	if err := mapped.Outputs.Commit(); err != nil {
		return err
	}
	for _, path := range mapped.Outputs.ListPaths() {
		j.Effects.Add("wrote " + path)
	}
	return nil
}

// CheckIdentities returns hbase.ErrTableReplaced if one of tables was recreated since the job found or created it.
func (j *Job) CheckIdentities(ctx context.Context, tables []*Table) error {
	for _, table := range tables {
		if table.identity == nil {
			continue
		}
		client, err := j.Cluster.HBase(ctx)
		if err != nil {
			return err
		}
		if err := client.CheckTableIdentity(ctx, table.Descriptor.Name, *table.identity); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) createTable(ctx context.Context, table *Table) error {
	client, err := j.Cluster.HBase(ctx)
	if err != nil {
		return err
	}
	j.Observer.Stage("create", 0)
	descriptor := *table.Descriptor
	descriptor.MaxFileSize = 0 // the cluster's default applies
	descriptor.SetDefaultVersions(j.Report.GetMergeCounts().MaxVersions[table.Report.Name])
	err = client.CreateTable(ctx, descriptor, table.splitKeys)
	j.Effects.AddRequest(err, fmt.Sprintf("created table %q", descriptor.Name))
	if err != nil {
		return err
	}
	table.Report.Created = true
	identity, err := client.GetTableIdentity(ctx, descriptor.Name)
	table.identity = &identity
	return err
}
