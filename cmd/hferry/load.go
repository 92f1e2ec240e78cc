package main

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/lua/diag"
)

func newLoadCommand() *cobra.Command {
	var options bulkload.DirectoryOptions
	var clusterFlags clusterFlags
	cmd := &cobra.Command{
		Use:   "load DIR [--table NS:TABLE]",
		Short: "Load HFiles, or resume an interrupted load",
		Long: `Load HFiles, or resume an interrupted load.

DIR contains FAMILY/HFILE, from hferry or from any other program, or is a job's staging directory. Files on HBase's own
HDFS are moved into the table. Other files are copied and not modified. Rerun the command to resume it.`,
		Example: `  hferry load out --table shop:orders
  hferry load hdfs:///user/etl/.hferry/job-2027-01-05`,
		Args: cobra.MatchAll(requireArgs("DIR"), cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			startTime := time.Now()
			display := newProgressDisplay()
			c := clusterFlags.newCluster(display.Log)
			defer c.Close()
			options.Observer = display
			loadCluster := bulkload.AdaptCluster(c)
			manifest, alreadyLoaded, err := bulkload.LoadDirectory(cmd.Context(), loadCluster, args[0], options)
			display.close()
			switch {
			case errors.Is(err, bulkload.ErrNeedsTable):
				return diag.Usagef("%w", err).WithHint("add --table NS:TABLE")
			case err != nil:
				return clusterFlags.addRecoveryCommand(err, options.Staging)
			case alreadyLoaded:
				printStatus("%s was loaded into %s by an earlier run; nothing was changed", args[0],
					strings.Join(manifest.ListTableNames(), ", "))
			default:
				printLoadSummary(manifest, time.Since(startTime))
			}
			return nil
		},
	}
	flags := newFlagGroup(cmd, "Target")
	flags.StringVar(&options.Table, "table", "", "load into `NS:TABLE` (default: the table in the manifest)")
	flags.StringVar(&options.Staging, "staging", "", "copy files from other file systems to this `DIR` on the cluster")
	flags.BoolVar(&options.Unreplicated, "ignore-replication", false,
		"bulk-load a replicated family, although its peers will not receive the cells")
	flags.BoolVar(&options.SkipValidation, "trust", false,
		"skip validation of the cells; HBase does not detect a corrupt or unsorted file")
	clusterFlags.addMaxRate(flags)
	flags.register()
	clusterFlags.register(cmd)
	return cmd
}

func printLoadSummary(manifest *bulkload.Manifest, elapsed time.Duration) {
	fileCount, totalBytes, cellCount := manifest.ComputeTotals()
	var storedReport report.Report
	if json.Unmarshal(manifest.Report, &storedReport) == nil {
		printCounts(&storedReport)
	}
	printStatus("files   %s, %s, %s", formatCount(int64(fileCount), "HFile"), humanize.IBytes(uint64(totalBytes)),
		formatCount(cellCount, "cell"))
	if fileCount == 0 {
		printStatus("done    no HFiles to load")
		return
	}
	printStatus("done    loaded into %s, in %.1f s", strings.Join(manifest.ListTableNames(), ", "), elapsed.Seconds())
}
