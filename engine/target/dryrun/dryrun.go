// Package dryrun wraps a target so that the job runs every check and every stage, and stores nothing.
package dryrun

import (
	"context"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/target"
)

// A Prober is a target whose Begin can be checked without side effects.
type Prober interface {
	Probe(ctx context.Context, job *target.Job) error
}

// A CellValidator is a target whose constraints on cells are stricter than the HFile format's.
type CellValidator interface {
	ValidateCells(ctx context.Context, job *target.Job, mapped *target.Mapped) error
}

// Target implements target.Target. It uses the requirements and the table checks of the embedded target.
type Target struct {
	target.Target
	job *target.Job
}

// Wrap returns the dry run of inner.
func Wrap(inner target.Target) target.Target { return &Target{Target: inner} }

// Begin implements target.Target.
func (t *Target) Begin(ctx context.Context, job *target.Job) (target.State, error) {
	t.job = job
	if err := job.CheckBackup(ctx, nil); err != nil {
		return target.State{}, err
	}
	if prober, ok := t.Target.(Prober); ok {
		return target.State{DiscardFiles: true}, prober.Probe(ctx, job)
	}
	return target.State{}, nil
}

// Partition implements target.Target.
func (t *Target) Partition(ctx context.Context, mapped *target.Mapped) ([]executor.Partition, error) {
	if validator, ok := t.Target.(CellValidator); ok {
		if err := validator.ValidateCells(ctx, t.job, mapped); err != nil {
			return nil, err
		}
	}
	return t.job.PartitionIntoFiles(ctx, mapped.Tables, "")
}

// Commit implements target.Target. It only completes the report.
func (t *Target) Commit(_ context.Context, mapped *target.Mapped, merged executor.MergeResult) error {
	for _, table := range mapped.Tables {
		table.Report.Created = t.job.Options.Create && !table.Exists()
	}
	t.job.ReportFiles(mapped.Tables, merged)
	return nil
}
