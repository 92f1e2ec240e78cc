// Package hfiledir is the target of --out: it writes HFiles and a manifest to a directory, and does not load them.
package hfiledir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// temporaryName is the subdirectory that holds the files until all are complete. Readers reject a directory that has
// it.
const temporaryName = "_temporary"

// Target implements target.Target. A job that fails leaves the directory unmodified.
type Target struct {
	options target.Options
	job     *target.Job

	workDirectory string
	// createdPaths lists the paths that Close removes. Commit clears it.
	createdPaths []string
}

// New returns a Target.
func New(options target.Options) target.Target { return &Target{options: options} }

// GetRequirements implements target.Target. The script's output.table names a real table only if a cluster is
// configured, so that a script can be tried without one.
func (t *Target) GetRequirements() (target.Requirements, error) {
	options := t.options
	usesCluster := options.Table != "" ||
		options.ScriptTable != "" && (options.Create || options.ClusterConfigured && !options.HasLayout())
	return options.CompleteRequirements(
		target.Requirements{UsesCluster: usesCluster, WritesCells: true, AllowsUnnamedTable: true},
	)
}

// CheckTable implements target.Target.
func (*Target) CheckTable(ctx context.Context, c *cluster.Cluster, table *hbase.Table, families []string) error {
	options := bulkload.CheckOptions{Families: families, NoLoad: true}
	return bulkload.CheckTable(ctx, bulkload.AdaptCluster(c), table.Name, options)
}

// Probe implements dryrun.Prober.
func (t *Target) Probe(_ context.Context, job *target.Job) error {
	_, err := checkEmpty(job.Cluster.Files(), t.options.Out)
	return err
}

// checkEmpty reports whether directory exists, and returns an error if it contains anything but temporaryName.
func checkEmpty(fsys vfs.FS, directory string) (exists bool, err error) {
	info, err := fsys.Stat(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	var entries []fs.FileInfo
	if err == nil && info.IsDir() {
		entries, err = fsys.List(directory)
	}
	if err != nil {
		return false, fmt.Errorf("--out %s: %w", directory, err)
	}
	if !info.IsDir() || len(entries) > 1 || len(entries) == 1 && entries[0].Name() != temporaryName {
		return false, diag.Errorf("--out %s is not an empty directory", directory).
			WithHint("remove it, or name a new one")
	}
	return true, nil
}

// Begin implements target.Target. It removes the temporary files of an earlier job, which fails if it is still running.
func (t *Target) Begin(_ context.Context, job *target.Job) (target.State, error) {
	t.job = job
	fsys := job.Cluster.Files()
	exists, err := checkEmpty(fsys, t.options.Out)
	if err != nil {
		return target.State{}, err
	}
	temporaryDirectory := vfs.Join(t.options.Out, temporaryName)
	t.workDirectory = vfs.Join(temporaryDirectory, rand.Text())
	t.createdPaths = []string{temporaryDirectory}
	if !exists {
		t.createdPaths = []string{t.options.Out}
	}
	if err := errors.Join(fsys.RemoveAll(temporaryDirectory), fsys.MkdirAll(t.workDirectory, 0o777)); err != nil {
		return target.State{}, diag.Errorf("--out %s: %w", t.options.Out, err).WithHint("name a writable directory")
	}
	return target.State{FileDirectory: t.workDirectory}, nil
}

// Partition implements target.Target.
func (t *Target) Partition(ctx context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	return t.job.PartitionIntoFiles(ctx, mapped.Tables, t.workDirectory)
}

// Commit implements target.Target.
func (t *Target) Commit(ctx context.Context, mapped *target.Mapped, merged executor.MergeResult) error {
	fsys := t.job.Cluster.Files()
	t.job.ReportFiles(mapped.Tables, merged)
	manifest, err := bulkload.NewManifest(t.job, mapped.Tables, merged)
	if err != nil {
		return err
	}
	if err := bulkload.WriteManifest(fsys, t.workDirectory, manifest); err != nil {
		return err
	}
	if err := t.job.PrepareCommit(ctx, mapped, nil); err != nil {
		return err
	}
	entries, err := fsys.List(t.workDirectory)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		destination := vfs.Join(t.options.Out, entry.Name())
		t.createdPaths = append(t.createdPaths, destination)
		if err := fsys.Rename(vfs.Join(t.workDirectory, entry.Name()), destination); err != nil {
			return err
		}
	}
	if err := fsys.RemoveAll(vfs.Join(t.options.Out, temporaryName)); err != nil {
		return err
	}
	t.createdPaths = nil
	return nil
}

// Close implements target.Target.
func (t *Target) Close() {
	for _, path := range t.createdPaths {
		_ = t.job.Cluster.Files().RemoveAll(path) // the job's error takes precedence
	}
}
