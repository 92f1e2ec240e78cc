package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/scripttest"
)

func newTestCommand() *cobra.Command {
	var libraryDirs []string
	var verbose bool
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run *_test.lua files, with no cluster",
		Long: "Run the *_test.lua files under each directory (by default .), each test file that is named,\n" +
			"and NAME_test.lua for a script NAME.lua. `hferry doc testing` shows how to write one.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{"."}
			}
			testFiles, err := scripttest.FindTestFiles(paths)
			if err != nil {
				return err
			}
			passedCount, failedCount := 0, 0
			for _, path := range testFiles {
				scripttest.RunFile(cmd.Context(), path, libraryDirs, func(result scripttest.Result) {
					if result.Failure == "" {
						passedCount++
					} else {
						failedCount++
					}
					if (verbose || result.Failure != "") && cmd.Context().Err() == nil {
						fmt.Fprintln(cmd.OutOrStdout(), escapeControls(formatTestResult(result)))
					}
				})
				if err := cmd.Context().Err(); err != nil {
					return err
				}
			}
			if failedCount > 0 {
				return fmt.Errorf("%d passed, %d failed", passedCount, failedCount)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "%d passed\n", passedCount)
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&libraryDirs, "lib", nil, "add `DIR` to the search path of require; may be repeated")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also list the tests that pass, with their logs")
	return cmd
}

func formatTestResult(result scripttest.Result) string {
	lines := []string{"ok   " + result.File}
	if result.Failure != "" {
		lines = append([]string{"FAIL " + result.File}, strings.Split(result.Failure, "\n")...)
	}
	if result.Name != "" {
		lines[0] += ": " + result.Name
	}
	for _, line := range result.Log {
		lines = append(lines, "log: "+line)
	}
	return strings.Join(lines, "\n    ")
}
