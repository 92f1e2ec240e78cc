// Package registry is the only package that chooses among the implementations of the engine's interfaces.
package registry

import (
	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/executor/local"
	"github.com/hferry/hferry/engine/executor/yarn"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/engine/target/direct"
	"github.com/hferry/hferry/engine/target/dryrun"
	"github.com/hferry/hferry/engine/target/exportonly"
	"github.com/hferry/hferry/engine/target/hfiledir"
	"github.com/hferry/hferry/engine/target/preview"
	"github.com/hferry/hferry/engine/target/verify"
)

// targets lists each target with the options that select it. The first match applies.
var targets = []struct {
	matches func(target.Options) bool
	create  func(target.Options) target.Target
}{
	{func(targetOptions target.Options) bool { return targetOptions.PreviewRows > 0 }, preview.New},
	{func(targetOptions target.Options) bool { return targetOptions.Verify }, verify.NewTarget},
	{func(targetOptions target.Options) bool { return targetOptions.Out != "" }, hfiledir.New},
	{func(targetOptions target.Options) bool { return targetOptions.GetDefaultTable() == "" }, exportonly.New},
	{func(targetOptions target.Options) bool { return targetOptions.Direct }, direct.New},
}

// NewTarget returns the target that options select. The default is a bulk load.
func NewTarget(options target.Options) target.Target {
	var selected target.Target = bulkload.NewTarget(options)
	for _, entry := range targets {
		if entry.matches(options) {
			selected = entry.create(options)
			break
		}
	}
	if options.DryRun {
		return dryrun.Wrap(selected)
	}
	return selected
}

// ExecutorOptions select and configure an executor.
type ExecutorOptions struct {
	// YARN, if set, runs the stages in containers.
	YARN *yarn.Options
}

// NewExecutorFactory returns the factory that options select.
func NewExecutorFactory(options ExecutorOptions) executor.Factory {
	if options.YARN != nil {
		return yarn.NewFactory(*options.YARN)
	}
	return local.NewFactory()
}
