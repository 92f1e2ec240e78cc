// Package preview is the target of the preview command: it prints the cells, and then the emitted rows, of the first
// input rows. It continues after a bad row, and fails at the end.
package preview

import (
	"bufio"
	"context"
	"fmt"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// Target implements target.Target.
type Target struct {
	target.Defaults
	options target.Options
	job     *target.Job
	out     *bufio.Writer
}

// New returns a Target.
func New(options target.Options) target.Target { return &Target{options: options} }

// GetRequirements implements target.Target. Only --table, and not the script's output.table, requires a cluster.
func (t *Target) GetRequirements() (target.Requirements, error) {
	usesCluster := t.options.Table != ""
	return target.Requirements{
		UsesCluster: usesCluster, LimitsTimestamps: usesCluster, WritesCells: true, AllowsUnnamedTable: true,
		PlaceholderFamily: "*", Export: t.options.GetStdoutFormat(), MaxRows: t.options.PreviewRows,
	}, nil
}

// Begin implements target.Target.
func (t *Target) Begin(_ context.Context, job *target.Job) (target.State, error) {
	t.job = job
	t.out = bufio.NewWriter(job.Stdout)
	return target.State{}, nil
}

// Partition implements target.Target.
func (t *Target) Partition(_ context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	var partitions []executor.Partition
	for _, table := range mapped.Tables {
		printTable := func(ctx context.Context, runs []*extsort.Run, keys extsort.Range) (extsort.Counts, error) {
			if len(mapped.Tables) > 1 {
				fmt.Fprintf(t.out, "# %s\n", table.Report.Name)
			}
			return t.job.MergeRange(ctx, table, runs, keys, target.SinkFunc(t.printCell))
		}
		partitions = append(partitions, executor.Partition{Runs: table.Runs, MergeRange: printTable, SingleRange: true})
	}
	return partitions, nil
}

func (t *Target) printCell(cell *hfile.Cell) error {
	_, err := t.out.Write(t.options.PreviewStyle.AppendCell(t.out.AvailableBuffer(), cell))
	return err
}

// Commit implements target.Target. It modifies no table.
func (t *Target) Commit(_ context.Context, mapped *target.Mapped, _ executor.MergeResult) error {
	counts := mapped.Result.Counts
	if counts.RowsEmitted > 0 {
		if err := mapped.Outputs.EncodeExport(t.out); err != nil {
			return err
		}
	}
	if err := t.out.Flush(); err != nil || counts.RowsRejected == 0 {
		return err
	}
	return diag.Errorf("bad rows: %d of %d", counts.RowsRejected, counts.RowsRead).
		WithHint("fix the script or the input, or run the job with --rejects FILE")
}
