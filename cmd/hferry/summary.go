package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/hferry/hferry/engine"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/hfile"
)

func printStatus(format string, args ...any) {
	fmt.Fprintln(os.Stderr, escapeControls(fmt.Sprintf(format, args...)))
}

func formatCount(itemCount int64, noun string) string {
	return humanize.Comma(itemCount) + " " + english.PluralWord(int(itemCount), noun, "")
}

func printRejects(jobReport *report.Report) {
	for _, message := range jobReport.FirstRejects {
		printStatus("%s", message)
	}
	omittedCount := jobReport.RowsRejected - int64(len(jobReport.FirstRejects))
	if omittedCount > 0 && len(jobReport.FirstRejects) > 0 {
		printStatus("and %s", formatCount(omittedCount, "more bad row"))
	}
}

func printCounts(jobReport *report.Report) {
	printStatus("rows    %s read = %s good + %s rejected", humanize.Comma(jobReport.RowsRead),
		humanize.Comma(jobReport.RowsRead-jobReport.RowsRejected), humanize.Comma(jobReport.RowsRejected))
	if jobReport.ValuesGrouped > 0 {
		printStatus(
			"groups  %s in %s",
			formatCount(jobReport.ValuesGrouped, "value"),
			formatCount(jobReport.GroupsReduced, "group"),
		)
	}
	if jobReport.Puts+jobReport.Deletes > 0 {
		printStatus(
			"cells   %s + %s - %s overwritten = %s",
			formatCount(jobReport.Puts, "put"),
			formatCount(jobReport.Deletes, "delete"),
			humanize.Comma(jobReport.Overwritten),
			humanize.Comma(jobReport.CellsWritten),
		)
	}
	for _, name := range slices.Sorted(maps.Keys(jobReport.Counters)) {
		printStatus("count   %s: %s", name, humanize.Commaf(jobReport.Counters[name]))
	}
}

func printSummary(jobReport *report.Report, job *engine.Job, options *target.Options) {
	if jobReport.AlreadyDone {
		printStatus("job %s was done by an earlier run; nothing was changed", options.JobID)
		return
	}
	printCounts(jobReport)
	if jobReport.Files > 0 {
		printStatus(
			"files   %s, %s",
			formatCount(int64(jobReport.Files), "HFile"),
			humanize.IBytes(uint64(jobReport.Bytes)),
		)
	}
	if options.DryRun {
		printPlan(jobReport, options)
		return
	}
	if jobReport.RowsRejected > 0 && jobReport.ValuesGrouped > 0 {
		printStatus("rejects %s; to include them, correct the input and run the whole job again", job.Rejects.File)
	} else if jobReport.RowsRejected > 0 {
		printStatus("rejects %s; replay them with the input rejects:%[1]s", job.Rejects.File)
	}
	if options.Export != "" {
		printStatus("export  %s to %s", formatCount(jobReport.RowsEmitted, "row"), options.Export)
	}
	outcome := "no cells were written"
	switch names := formatTableNames(jobReport); {
	case jobReport.CellsWritten == 0 && options.Export != "":
		outcome = "exported"
	case jobReport.CellsWritten == 0:
	case options.Out != "":
		outcome = "written to " + options.Out
	case options.Direct:
		outcome = fmt.Sprintf("sent to %s at ts %d", names, jobReport.Timestamp)
	default:
		outcome = fmt.Sprintf("loaded into %s at ts %d", names, jobReport.Timestamp)
	}
	printStatus("done    %s, in %.1f s", outcome, jobReport.Seconds)
}

func formatTableNames(jobReport *report.Report) string {
	names := make([]string, len(jobReport.Tables))
	for i, table := range jobReport.Tables {
		names[i] = table.Name
		if table.Created {
			names[i] += " (new)"
		}
	}
	return strings.Join(names, ", ")
}

// printPlan prints a histogram of bytes per region, which shows skew. It prints only the maxRegions largest regions.
func printPlan(jobReport *report.Report, options *target.Options) {
	const maxRegions, barWidth, keyWidth = 40, 40, 24
	for _, table := range jobReport.Tables {
		verb := "load"
		switch {
		case table.Created:
			verb = "create"
		case options.Out != "":
			verb = "write files for"
		case options.Direct:
			verb = "send cells to"
		}
		printStatus("plan    %s %s, with %s", verb, cmp.Or(table.Name, options.Out),
			formatCount(int64(len(table.Regions)), "region"))
		largest := slices.SortedStableFunc(slices.Values(table.Regions),
			func(a, b report.Region) int { return cmp.Compare(b.Bytes, a.Bytes) })
		displayed := largest[:min(len(largest), maxRegions)]
		maxBytes := max(displayed[0].Bytes, 1)
		slices.SortFunc(displayed, func(a, b report.Region) int { return slices.Compare(a.Start, b.Start) })
		for _, region := range displayed {
			key := cmp.Or(hfile.Escape(region.Start), "(first)")
			if len(key) > keyWidth {
				key = key[:keyWidth/2-1] + ".." + key[len(key)-keyWidth/2+1:]
			}
			printStatus("  %-*s %9s %s", keyWidth, key, humanize.IBytes(uint64(region.Bytes)),
				strings.Repeat("#", int((region.Bytes*barWidth+maxBytes-1)/maxBytes)))
		}
		if omitted := largest[len(displayed):]; len(omitted) > 0 {
			printStatus("  and %s of %s or less", formatCount(int64(len(omitted)), "more region"),
				humanize.IBytes(uint64(omitted[0].Bytes)))
		}
	}
	printStatus("done    dry run; nothing was changed")
}
