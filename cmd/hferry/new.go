package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/codegen/scaffold"
	"github.com/hferry/hferry/engine/shell"
)

func newScaffoldCommand() *cobra.Command {
	var input inputFlags
	var clusterFlags clusterFlags
	cmd := &cobra.Command{
		Use:   "new INPUT [SCRIPT]",
		Short: "Generate a script and its test from a sample of a file",
		Long: `Generate a script and its test from a sample of a file, a directory or a glob.

The script is named after the input unless SCRIPT names it. The test contains synthetic values, not the input's.
No file is ever overwritten.`,
		Example: "  hferry new orders.csv\n  hferry new hdfs:///logs/visits visits.lua",
		Args:    cobra.MatchAll(requireArgs("INPUT"), cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			log := func(line string) { fmt.Fprintln(os.Stderr, escapeControls(line)) }
			cluster := clusterFlags.newCluster(log)
			defer cluster.Close()
			request := scaffold.Request{Files: cluster.Files(), Stdin: os.Stdin, Input: args[0],
				Flags: input.buildInput()}
			if len(args) == 2 {
				request.Script = args[1]
			}
			result, err := scaffold.Write(cmd.Context(), request)
			if err != nil {
				return err
			}
			fmt.Println(escapeControls("wrote " + result.Script + " and " + result.Test))
			for _, note := range result.Notes {
				fmt.Println(escapeControls("  check: " + note))
			}
			fmt.Println("\nnext:")
			for _, words := range [][]string{
				{"hferry", "preview", result.Script, args[0]},
				{"hferry", "test", result.Test},
				{"hferry", "run", result.Script, args[0], "--out", result.Name + "-hfiles"},
				{"hferry", "run", result.Script, args[0], "--table", result.Name, "--create"},
			} {
				fmt.Println("  " + escapeControls(shell.Line(words...)))
			}
			return nil
		},
	}
	input.addFileFlags(cmd)
	clusterFlags.register(cmd)
	return cmd
}
