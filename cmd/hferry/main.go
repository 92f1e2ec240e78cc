// Command hferry loads rows into HBase. This package parses flags and prints output; package engine runs the jobs.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for hosts that have no time zone database

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/lua/diag"
)

// newSubcommands returns the subcommands in help order. Each returns its error from RunE.
func newSubcommands() []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(),
		newImportCommand(),
		newScaffoldCommand(),
		newPreviewCommand(),
		newLoadCommand(),
		newVerifyCommand(),
		newScanCommand(),
		newGetCommand(),
		newInspectCommand(),
		newTestCommand(),
		newEvalCommand(),
		newStagingCommand(),
		newDocCommand(),
		newTaskCommand(),
	}
}

// listStopSignals returns the signals that cancel a command. It omits SIGHUP if the parent ignored it, as nohup does.
func listStopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), listStopSignals()...)
	context.AfterFunc(ctx, stop) // a second SIGINT terminates the process immediately
	// Handling SIGPIPE turns it into EPIPE, so that the job can clean up before it exits.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "hferry",
		Short: "hferry maps rows to cells with a Lua script, and bulk-loads them into HBase",
		Example: `  hferry new orders.csv                    # write orders.lua and its test
  hferry preview orders.lua orders.csv     # print the cells
  hferry run orders.lua orders.csv --table shop:orders`,
		Version:       formatVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newSubcommands()...)
	for _, cmd := range root.Commands() {
		addCompletions(cmd)
	}
	root.SetVersionTemplate("hferry {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	enableGroupedHelp(root)
	stopProfile := addProfiling(root)
	// Cobra checks flags and arguments before this hook, so any earlier error is a usage error.
	hasStarted := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := checkFlagPairs(cmd)
		hasStarted = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	stopProfile()
	if err != nil && !hasStarted {
		err = diag.Usagef("%w", err)
	}
	os.Exit(reportError(cmd, err))
}
