package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hferry/hferry/engine/codegen/importscript"
	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/query"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func newScanCommand() *cobra.Command {
	var flags scanFlags
	cmd := &cobra.Command{
		Use:   "scan SOURCE...",
		Short: "Print the cells of a table, a snapshot, HFiles or any file",
		Long: `Print one cell per line, or with --select, one row per line.

SOURCE is hbase:NS:TABLE, snapshot:NAME, hfiles:DIR, or any input file.
The first column of a file is its row key.`,
		Example: `  hferry scan hfiles:out
  hferry scan hbase:shop:orders --prefix 'a7|' --limit 10 --ts
  hferry scan hbase:people --hive people.ddl --where 'age > 40' --select first_name,last_name`,
		Args: requireArgs("SOURCE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.scan.Limit < 0 || flags.scan.Limit == 0 && cmd.Flags().Changed("limit") {
				return diag.Usagef("--limit must be 1 or more, got %d", flags.scan.Limit)
			}
			flags.scan.Sources = args
			flags.scan.Input = flags.input.buildInput()
			return flags.printScan(cmd)
		},
	}
	flags.register(cmd, true)
	return cmd
}

func newGetCommand() *cobra.Command {
	var flags scanFlags
	cmd := &cobra.Command{
		Use:     "get SOURCE KEY [COLUMN...]",
		Short:   "Print one row",
		Long:    "Print one row, if it exists. SOURCE is as for scan, and COLUMN is FAMILY or FAMILY:QUALIFIER.",
		Example: `  hferry get hbase:people 'u1\x00' info:name`,
		Args:    requireArgs("SOURCE", "KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := hfile.Unescape(args[1])
			if err != nil {
				return diag.Usagef("%w", err)
			}
			if len(key) == 0 {
				return diag.Usagef("KEY is empty")
			}
			scan := &flags.scan
			scan.Sources = args[:1]
			scan.Input = flags.input.buildInput()
			scan.Input.Start, scan.Input.Stop = key, hbase.KeyAfter(key)
			for _, text := range args[2:] {
				column, err := hfile.Unescape(text)
				if err != nil {
					return diag.Usagef("%w", err)
				}
				scan.Columns = append(scan.Columns, string(column))
			}
			return flags.printScan(cmd)
		},
	}
	flags.register(cmd, false)
	return cmd
}

// scanFlags are the flags of scan and get.
type scanFlags struct {
	scan     query.Scan
	input    inputFlags
	cluster  clusterFlags
	hivePath string
}

func addStyleFlags(flags flagGroup, style *query.Style) {
	flags.BoolVar(&style.Timestamps, "ts", false, "show each cell's timestamp")
	flags.BoolVar(&style.UTF8, "utf8", false, "print valid UTF-8 unescaped (the default on a terminal)")
	style.UTF8 = term.IsTerminal(int(os.Stdout.Fd()))
}

func (f *scanFlags) register(cmd *cobra.Command, multiRow bool) {
	scan := &f.scan
	flags := newFlagGroup(cmd, "Output")
	addStyleFlags(flags, &scan.Style)
	flags.StringVar(&scan.Query.Where, "where", "", "only rows for which this Lua `EXPRESSION` over row is true")
	flags.StringSliceVar(&scan.Query.Select, "select", nil, "print these `COLUMNS` of each row as TSV")
	flags.StringVar(&f.hivePath, "hive", "", "read column names and types from the CREATE TABLE in this `FILE`")
	scan.Workers = 1
	if multiRow {
		flags.Int64Var(&scan.Limit, "limit", 0, "stop after `N` rows")
		addWorkersFlag(flags, &scan.Workers)
		f.cluster.addMaxRate(flags)
	}
	flags.register()
	f.input.addTableFlags(cmd, multiRow)
	f.input.addFileFlags(cmd)
	f.cluster.register(cmd)
}

func (f *scanFlags) printScan(cmd *cobra.Command) error {
	scan := &f.scan
	if f.hivePath != "" {
		var err error
		if scan.Query.Hive, err = importscript.ReadHive(f.hivePath); err != nil {
			return err
		}
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		scan.Format = export.Terminal
	}
	scan.Log = func(line string) { printStatus("%s", line) }
	cluster := f.cluster.newCluster(scan.Log)
	defer cluster.Close()
	scan.Registry = registry.NewInputs(cluster, os.Stdin)
	scan.LookupMemory = defaultMemory / 2
	memory.ReduceGCFrequency(defaultMemory)
	return scan.Print(cmd.Context(), os.Stdout)
}
