// Package exportonly is the target of a job that emits rows and writes no cells.
package exportonly

import (
	"context"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/target"
)

// Target implements target.Target.
type Target struct {
	target.Defaults
	options target.Options
}

// New returns a Target.
func New(options target.Options) target.Target { return &Target{options: options} }

// GetRequirements implements target.Target.
func (t *Target) GetRequirements() (target.Requirements, error) {
	return t.options.CompleteRequirements(target.Requirements{})
}

// Begin implements target.Target.
func (*Target) Begin(context.Context, *target.Job) (target.State, error) { return target.State{}, nil }

// Partition implements target.Target.
func (*Target) Partition(context.Context, *target.Mapped) ([]executor.Partition, error) {
	return nil, nil
}

// Commit implements target.Target.
func (*Target) Commit(_ context.Context, mapped *target.Mapped, _ executor.MergeResult) error {
	return mapped.Outputs.Commit()
}
