package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/executor/yarn"
	"github.com/hferry/hferry/engine/registry"
)

func newTaskCommand() *cobra.Command {
	var exitStatus int
	cmd := &cobra.Command{
		Use:    "task",
		Short:  "Run one task of a job on YARN",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if exitStatus != 0 {
				return yarn.ReportExit(cmd.Context(), os.Stdin, exitStatus)
			}
			return yarn.Serve(cmd.Context(), os.Stdin, registry.RunTask)
		},
	}
	cmd.Flags().IntVar(&exitStatus, "exited", 0, "only report to the driver that the task exited with this `STATUS`")
	return cmd
}
