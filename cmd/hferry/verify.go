package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/script"
)

func newVerifyCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "verify SCRIPT [INPUT...] --table NS:TABLE",
		Short: "Map the input again, and compare the cells with a table",
		Long: `Map the input again, and compare the cells with a table. It changes nothing, and exits 1 on a difference.

Each put must be in the table, and each deleted cell absent. With the load's --timestamp, versions are compared
exactly. Without it, a put that has no ts is compared with the newest version.`,
		Example: "  hferry verify orders.lua orders.csv --table shop:orders",
		Args:    requireArgs("SCRIPT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.target.Verify = true
			open := func() (*script.Script, error) { return flags.openScript(args) }
			return flags.executeJob(cmd.Context(), open, args[1:], printVerifySummary)
		},
	}
	group := newFlagGroup(cmd, "Target")
	group.StringVar(&flags.target.Table, "table", "", "compare with `NS:TABLE`")
	group.register()
	flags.addScriptFlags(cmd)
	flags.addRejectAndReportFlags(cmd)
	flags.register(cmd, true)
	return cmd
}

func printVerifySummary(jobReport *report.Report) {
	for _, line := range jobReport.FirstDifferences {
		fmt.Println(line)
	}
	printCounts(jobReport)
	outcome := "done    verified"
	if jobReport.Differences > 0 {
		outcome = "failed  compared"
	}
	printStatus("%s: %s %s, %s %s, in %.1f s", outcome, formatCount(jobReport.Matches, "cell"),
		conjugateVerb(jobReport.Matches, "match", "matches"), humanize.Comma(jobReport.Differences),
		conjugateVerb(jobReport.Differences, "differ", "differs"), jobReport.Seconds)
}

func conjugateVerb(count int64, plural, singular string) string {
	if count == 1 {
		return singular
	}
	return plural
}
