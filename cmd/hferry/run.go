package main

import (
	"bytes"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run SCRIPT [INPUT...] TARGET",
		Short: "Map rows with a script, and load the cells into a table",
		Long: `Map rows with a script, and load the cells into a table.

SCRIPT is a Lua file, or @NAME for a bundled job. INPUT is a file, glob or directory (local or hdfs://), - for stdin,
hbase:NS:TABLE, snapshot:NAME, hfiles:DIR or rejects:FILE. TARGET is --table, --out or --export.

No table changes until every row has been mapped.`,
		Example: `  hferry run orders.lua orders.csv --table shop:orders
  hferry run orders.lua orders.csv --out out        # no cluster
  hferry run names.lua hbase:people --export names.csv`,
		Args: requireArgs("SCRIPT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.runJob(cmd, func() (*script.Script, error) { return flags.openScript(args) }, args[1:])
		},
	}
	flags.addTargetFlags(cmd)
	flags.addScriptFlags(cmd)
	flags.addRejectAndReportFlags(cmd)
	flags.register(cmd, true)
	return cmd
}

// requireArgs returns a validator that requires one positional argument for each of names, and allows more.
func requireArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return errors.New(names[len(args)] + " is missing: hferry " + cmd.Use)
		}
		return nil
	}
}

// runFlags are the flags of a job that has a target.
type runFlags struct {
	jobFlags
}

func (f *runFlags) addTargetFlags(cmd *cobra.Command) {
	options := &f.target
	flags := newFlagGroup(cmd, "Target")
	flags.StringVar(&f.target.Table, "table", "", "bulk-load into `NS:TABLE`")
	flags.StringVar(&options.Out, "out", "", "write HFiles to a new `DIR` without loading them")
	flags.BoolVar(&options.Direct, "direct", false, "send Puts and Deletes, which trigger replication and coprocessors")
	flags.StringVar(&options.Export, "export", "",
		"write emitted rows to a .csv, .tsv, .jsonl or .parquet `FILE`, or - for stdout")
	flags.BoolVar(&options.DryRun, "dry-run", false, "validate and map the input, and print the plan without writing")
	flags.StringVar(&options.Backup, "backup", "", "take a snapshot of this `NAME` before the table changes")
	flags.StringVar(&options.JobID, "job-id", "", "an idempotency key `ID`: a rerun resumes or skips the job")
	flags.StringVar(&options.Staging, "staging", "", "stage files under this `DIR` of the cluster's file system")
	flags.BoolVar(&options.IgnoreReplication, "ignore-replication", false,
		"bulk-load a replicated family, although its peers will not receive the cells")
	flags.register()

	flags = newFlagGroup(cmd, "Layout of a new table, or of --out without a table")
	flags.BoolVar(&options.Create, "create", false, "create the table if it does not exist")
	flags.Func("regions", "with --create: `N` regions, with split keys sampled from the data",
		func(text string) (err error) {
			options.Regions, err = parseCount(text)
			if options.Regions < 1 {
				return errors.New("expected a positive integer")
			}
			return err
		})
	flags.Func("splits", "the region split keys `K1,K2`", func(text string) (err error) {
		options.Splits, err = newListParser(hfile.Unescape)(text)
		slices.SortFunc(options.Splits, bytes.Compare)
		options.Splits = slices.CompactFunc(options.Splits, bytes.Equal)
		return err
	})
	flags.Func("compression", "the `CODEC`: none (the default), gz, snappy, lz4 or zstd",
		newEnumSetter(hfile.ParseCodec, &options.Family.Compression))
	flags.Func("encoding", "the block encoding's `NAME`: none (the default), prefix, diff, fast_diff or row_index_v1",
		newEnumSetter(hfile.ParseEncoding, &options.Family.Encoding))
	flags.Func("bloom", "the Bloom filter's `TYPE`: none, row (the default) or rowcol",
		newEnumSetter(hfile.ParseBloom, &options.Family.Bloom))
	flags.register()
	cmd.MarkFlagsMutuallyExclusive("out", "direct")
	cmd.MarkFlagsMutuallyExclusive("out", "backup")
	cmd.MarkFlagsMutuallyExclusive("out", "job-id")
	cmd.MarkFlagsMutuallyExclusive("regions", "splits")
}

// newEnumSetter returns a flag handler that stores HBase's canonical spelling of the value in name.
func newEnumSetter[T interface{ String() string }](parse func(string) (T, error), name *string) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*name = value.String()
		return err
	}
}

// runJob executes the job of `run` or `import`.
func (f *runFlags) runJob(cmd *cobra.Command, open func() (*script.Script, error), inputs []string) error {
	if f.target.Regions > 0 && !f.target.Create {
		return diag.Usagef("--regions requires --create; for --out without a table, use --splits")
	}
	return f.executeJob(cmd.Context(), open, inputs, func(r *report.Report) { printSummary(r, &f.job, &f.target) })
}
