package main

import (
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine"
	"github.com/hferry/hferry/engine/executor/yarn"
	"github.com/hferry/hferry/lua/diag"
)

// defaultTaskWorkers is the default of --workers in a YARN container, independent of the driver's core count.
const defaultTaskWorkers = 2

// yarnFlags select the engine and configure the YARN engine.
type yarnFlags struct {
	cmd     *cobra.Command
	enabled bool
	options yarn.Options
}

func (f *yarnFlags) register(cmd *cobra.Command) {
	f.cmd = cmd
	options := &f.options
	flags := newFlagGroup(cmd, "YARN (--memory and --workers, 2 by default, then apply per task)")
	flags.Func("engine", "the engine's `NAME`: local (the default) or yarn", func(text string) error {
		f.enabled = strings.EqualFold(text, "yarn")
		if !f.enabled && !strings.EqualFold(text, "local") {
			return errors.New("expected local or yarn")
		}
		return nil
	})
	flags.StringVar(&options.Queue, "queue", "", "the YARN queue's `NAME`")
	flags.FuncP("define", "D", "a Hadoop setting, `KEY=VALUE`; may be repeated", func(text string) error {
		key, _, ok := strings.Cut(text, "=")
		if key == "mapreduce.job.reduces" || key == "mapred.reduce.tasks" {
			return errors.New("use --merge-tasks")
		} else if !ok || key == "" || key[0] == '-' {
			return errors.New("expected KEY=VALUE")
		}
		options.Settings = append(options.Settings, text)
		return nil
	})
	flags.Func(
		"task-size",
		"the input `SIZE` per map task (default 512MiB; larger above 2,500 tasks)",
		func(text string) error {
			size, err := humanize.ParseBytes(text)
			options.TaskBytes = int64(size)
			if err != nil || options.TaskBytes < 1<<10 {
				return errors.New("expected a size with a unit, such as 256MiB")
			}
			return nil
		},
	)
	flags.Func(
		"merge-tasks",
		"write the HFiles in `N` tasks (default: as many as map tasks)",
		func(text string) (err error) {
			options.MergeTasks, err = parseCount(text)
			if options.MergeTasks < 1 || options.MergeTasks > 100_000 {
				return errors.New("expected an integer from 1 to 100000")
			}
			return err
		},
	)
	flags.StringVar(&options.Binary, "task-binary", "",
		"the Linux hferry binary `FILE` that tasks run (default: this executable)")
	flags.register()
}

func (f *yarnFlags) apply(job *engine.Job) error {
	if f.enabled {
		job.Executor.YARN = &f.options
		if !f.cmd.Flags().Changed("workers") {
			job.Workers = defaultTaskWorkers
		}
		return nil
	}
	for _, name := range []string{"queue", "define", "task-size", "merge-tasks", "task-binary"} {
		if f.cmd != nil && f.cmd.Flags().Changed(name) {
			return diag.Usagef("--%s applies only to a YARN job", name).WithHint("add --engine yarn")
		}
	}
	return nil
}
