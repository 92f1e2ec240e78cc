// Package target defines the destination of a job's cells, and the steps that destinations share: looking tables up,
// choosing the layout of HFiles, creating tables and taking backups. Its subpackages are the implementations.
package target

import (
	"context"
	"io"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/outputs"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/source"
)

// A Target receives the cells of one job. The engine calls Begin, maps the input, calls Partition, merges the
// partitions, and calls Commit. Only Commit modifies a table, unless Begin finishes an earlier run's load.
type Target interface {
	// GetRequirements is called first. It returns a usage error if the Options are invalid for this Target.
	GetRequirements() (Requirements, error)
	// CheckTable returns an error if the job cannot write to table. families is nil until the map stage has ended.
	CheckTable(ctx context.Context, c *cluster.Cluster, table *hbase.Table, families []string) error
	// Begin performs all validation and setup that need no input rows.
	Begin(ctx context.Context, job *Job) (State, error)
	// Partition returns the sink of each table.
	Partition(ctx context.Context, mapped *Mapped) ([]executor.Partition, error)
	// Commit is called after the cell counts have been verified. It must commit mapped.Outputs before it changes a
	// cell.
	Commit(ctx context.Context, mapped *Mapped, merged executor.MergeResult) error
	// Close releases the Target's resources, and removes the files of a job that did not commit.
	Close()
}

// Requirements configure the stages that precede a Target.
type Requirements struct {
	// UsesCluster means that table names refer to HBase tables, and UsesClusterClock that the job timestamp is the
	// cluster's.
	UsesCluster, UsesClusterClock bool
	// LimitsTimestamps rejects cell timestamps that are over a day in the future.
	LimitsTimestamps bool
	// WritesCells means that the cells are destined for a table, and ModifiesTables that this job writes them to it.
	WritesCells, ModifiesTables bool
	// AllowsUnnamedTable accepts cells although the job names no table.
	AllowsUnnamedTable bool
	// PlaceholderFamily, if set, is the family of a row's delete marker when the table's families are unknown.
	PlaceholderFamily string
	// Export is the format of emitted rows, or nil if emit is an error.
	Export *export.Format
	// MaxRows, if not 0, limits the job to the first rows, and continues after a bad row.
	MaxRows int64
}

// State is the result of Target.Begin.
type State struct {
	// Done means that an earlier run has mapped the input and its load is now complete, so the job ends.
	Done bool
	// FileDirectory and DiscardFiles are copied to the plan.Plan.
	FileDirectory string
	DiscardFiles  bool
}

// A Job holds the options and the state that are available to a Target before the map stage.
type Job struct {
	Options  Options
	Cluster  *cluster.Cluster
	Inputs   *input.Registry
	Observer progress.Observer
	Stdout   io.Writer
	Report   *report.Report
	Effects  *SideEffects
	Catalog  *Catalog
	Time     Time

	Fingerprint *fingerprint.Fingerprint
	// CallsGet means that the script may read tables that are unknown until the map stage has ended.
	CallsGet bool
}

// Time holds the timestamps of a job, in milliseconds.
type Time struct {
	Timestamp int64
	// IsFixed means that Timestamp was given, and not read from a clock.
	IsFixed bool
	// Clock is the cluster's time at the local time Started.
	Clock   int64
	Started time.Time
}

// ReadClock returns the cluster's current time.
func (t Time) ReadClock() int64 { return t.Clock + time.Since(t.Started).Milliseconds() }

// Mapped is the output of the map stage.
type Mapped struct {
	// Tables lists the tables that have cells, by name.
	Tables  []*Table
	Result  *mapper.Result
	Outputs *outputs.Files
	// Reads lists the files and tables that lookups and get have read.
	Reads []source.Split
	// Executor lets a Target merge the cells an additional time.
	Executor executor.Executor
}

// Defaults provides the optional methods of a Target.
type Defaults struct{}

// CheckTable accepts every table.
func (Defaults) CheckTable(context.Context, *cluster.Cluster, *hbase.Table, []string) error {
	return nil
}

// Close is a no-op.
func (Defaults) Close() {}
