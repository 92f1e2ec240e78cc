// Package executor defines where the map and merge stages of a job run. Its subpackages are the implementations.
package executor

import (
	"context"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/write"
)

// An Executor runs the stages of one plan.Plan. It belongs to one goroutine.
type Executor interface {
	// Map calls the script on all rows of splits. It is called once. The result has its counts even after an error.
	// Its runs may have nil Data: they are valid only for computing split keys and as arguments of Merge.
	Map(ctx context.Context, splits []source.Split) (*mapper.Result, error)
	// Reduce calls the script on the grouped values that Map returned. It is called once, and only if the script has
	// a reduce function. Its result has the same contract as Map's.
	Reduce(ctx context.Context, groups mapper.Groups) (*mapper.Result, error)
	// Merge resolves the runs of each partition into its sink. It may be repeated, but writes HFiles only once.
	// The result has the counts of the merged ranges even after an error.
	Merge(ctx context.Context, partitions []Partition) (MergeResult, error)
	Close()
}

// A Factory returns the Executor of a job.
type Factory func(plan.Plan, *Process) Executor

// A Process holds the resources of the driver or of a task, which a plan.Plan cannot contain.
type Process struct {
	Cluster  *cluster.Cluster
	Script   *script.Script
	Mapper   *mapper.Mapper // the started Script
	Lookups  *lookup.Cache
	Scratch  *scratch.Space
	Observer progress.Observer

	OpenSource func(source.Options) source.Source
	// GetLiveTableName is mapper.Task.GetLiveTableName.
	GetLiveTableName func(argument string) string
	// ResolveTable is mapper.Task.Tables.
	ResolveTable func(name string) (*mapper.Table, error)
}

// A Partition is the sorted runs of one table and their sink, which is either Files or MergeRange.
type Partition struct {
	Runs []*extsort.Run
	// Files is serializable, so any process can write it.
	Files *FileSpec
	// MergeRange is called in the driver, concurrently for disjoint key ranges unless SingleRange is set.
	MergeRange  func(ctx context.Context, runs []*extsort.Run, keys extsort.Range) (extsort.Counts, error)
	SingleRange bool
}

// A FileSpec describes the HFiles of one table, which are written to Directory/Subdirectory/FAMILY.
type FileSpec struct {
	// Directory is the same for all partitions. If it is empty, the files are encoded and discarded.
	Directory, Subdirectory string
	Layout                  *write.Layout
}

// GetStoredTable returns the name of the table that the files are for, and whether that table exists.
func (s *FileSpec) GetStoredTable() (name hbase.TableName, exists bool) {
	return s.Layout.Table, s.Layout.Table != hbase.TableName{}
}

// A MergeResult is the output of Executor.Merge.
type MergeResult struct {
	Counts extsort.Counts
	// Files has the HFiles of each partition, sorted by family and row.
	Files [][]write.File
}
