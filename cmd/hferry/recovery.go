package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/shell"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/engine/target/direct"
	"github.com/hferry/hferry/lua/diag"
)

// formatClusterFlags returns the arguments that select the cluster, the user and the rate of options.
func formatClusterFlags(options cluster.Options) []string {
	var arguments []string
	for _, flag := range [][]string{
		{"--zookeeper", options.ZooKeeper}, {"--keytab", options.Keytab}, {"--principal", options.Principal},
	} {
		if flag[1] != "" {
			arguments = append(arguments, flag...)
		}
	}
	if options.MaxRate > 0 {
		arguments = append(arguments, "--max-rate", strconv.FormatFloat(options.MaxRate, 'f', -1, 64))
	}
	return arguments
}

func (f *clusterFlags) formatLoadCommand(dir string) string {
	return shell.Line(slices.Concat([]string{"hferry", "load", dir}, formatClusterFlags(f.options))...)
}

func (f *clusterFlags) formatRemoveCommand(dir, stagingRoot string) string {
	arguments := []string{"hferry", "staging", "--remove", "--partly-loaded", path.Base(dir)}
	if stagingRoot != "" {
		arguments = append(arguments, "--staging", stagingRoot)
	}
	options := f.options
	options.MaxRate = 0 // hferry staging has no --max-rate flag
	return shell.Line(append(arguments, formatClusterFlags(options)...)...)
}

// addRecoveryCommand adds to err the command that resumes or removes the job that it reports, if any.
// stagingRoot is the value of --staging.
func (f *clusterFlags) addRecoveryCommand(err error, stagingRoot string) error {
	if effects, ok := errors.AsType[*target.SideEffectError](err); ok { // its message is appended to its cause's
		effects.Cause = f.addRecoveryCommand(effects.Cause, stagingRoot)
		return err
	}
	if partial, ok := errors.AsType[*bulkload.PartialError](err); ok && partial.Dir != "" {
		return fmt.Errorf("%w\n  to finish it, run: %s", err, f.formatLoadCommand(partial.Dir))
	}
	if retained, ok := errors.AsType[*bulkload.RetainedError](err); ok {
		return fmt.Errorf("%w: %s", err, f.formatLoadCommand(retained.Dir))
	}
	if hint := f.formatRecoveryHint(err, stagingRoot); hint != "" {
		return diag.Wrap(err).WithHint("%s", hint)
	}
	return err
}

func (f *clusterFlags) formatRecoveryHint(err error, stagingRoot string) string {
	if blocked, ok := errors.AsType[*bulkload.BlockedError](err); ok {
		return "remove the unfinished load, then run the job again: " + f.formatRemoveCommand(blocked.Dir, stagingRoot)
	}
	if removal, ok := errors.AsType[*bulkload.RemovalError](err); ok {
		return "finish it with: " + f.formatLoadCommand(removal.Dir) +
			"\n  or give --partly-loaded to remove it and leave the table as it is"
	}
	if partial, ok := errors.AsType[*direct.PartialError](err); ok {
		command := formatRerunCommand(f.command.Flags(), os.Args[1:], partial.Timestamp)
		return "finish the job, from the same input, with: " + command
	}
	changed, ok := errors.AsType[*bulkload.ChangedError](err)
	if !ok {
		return ""
	}
	hint := "give the changed job a new --job-id"
	if changed.UnfinishedDir != "" {
		hint += "; the first run's load is unfinished, and this finishes it: "
		hint += f.formatLoadCommand(changed.UnfinishedDir)
	}
	return hint
}
