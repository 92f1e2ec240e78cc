package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/codegen/importscript"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

type importFlags struct {
	// definition is the mapping list or the DDL from which generateScript generated the script.
	definition string

	runFlags
	mappingList, hivePath string
	printScript           bool
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import INPUT... TARGET (--mapping LIST | --hive DDL_FILE)",
		Short: "Load files by an ImportTsv, Hive or Pig mapping, with no script",
		Long: `Load files by an ImportTsv, Hive or Pig mapping, with no script.

Text has no header unless --header is set, and is tab-separated unless its extension or a flag selects another format.
If the mapping names no key, the first field is the key.`,
		Example: `  hferry import parts.tsv --mapping HBASE_ROW_KEY,f:name,f:price --table parts
  hferry import staff.tsv --hive staff.ddl --create
  hferry import --mapping 'f:name f:price' --print-script`,
		RunE: func(cmd *cobra.Command, inputs []string) error {
			if !f.printScript && len(inputs) == 0 {
				return diag.Usagef("INPUT is missing: hferry %s", cmd.Use)
			}
			if !f.printScript {
				return f.runJob(cmd, func() (*script.Script, error) {
					source, err := f.generateScript(cmd.Context(), f.job.Cluster, inputs, f.job.Observer.Log)
					if err != nil {
						return nil, err
					}
					return script.NewGenerated("import.lua", source, f.definition, nil)
				}, inputs)
			}
			log := func(line string) { fmt.Fprintln(os.Stderr, escapeControls(line)) }
			cluster := f.cluster.newCluster(log)
			defer cluster.Close()
			source, err := f.generateScript(cmd.Context(), cluster, inputs, log)
			fmt.Print(source)
			return err
		},
	}
	flags := newFlagGroup(cmd, "Mapping")
	flags.StringVar(&f.mappingList, "mapping", "",
		"the `LIST` of columns, such as HBASE_ROW_KEY,f:a or ':key, f:a#b, g:' or 'f:a f:b'")
	flags.StringVar(&f.hivePath, "hive", "", "read the table, names, types and mapping from the CREATE TABLE in `FILE`")
	flags.BoolVar(&f.printScript, "print-script", false, "print the generated Lua script instead of running it")
	flags.register()
	cmd.MarkFlagsOneRequired("mapping", "hive")
	cmd.MarkFlagsMutuallyExclusive("mapping", "hive")
	f.addTargetFlags(cmd)
	f.addRejectAndReportFlags(cmd)
	f.register(cmd, false)
	return cmd
}

func (f *importFlags) generateScript(
	ctx context.Context,
	c source.Cluster,
	inputs []string,
	log func(string),
) (string, error) {
	mapping, err := f.parseMapping()
	if err != nil {
		return "", err
	}
	f.definition = cmp.Or(mapping.DDL, f.mappingList)
	for _, note := range mapping.Notes {
		log("note: " + note)
	}
	flags := f.input.buildInput()
	formats, err := mapping.DetectFormats(ctx, registry.NewInputs(c, nil), inputs, flags)
	if err != nil {
		return "", err
	}
	source, err := mapping.GenerateScript(flags, formats)
	if err != nil {
		return "", diag.Usagef("%w", err)
	}
	return source, nil
}

func (f *importFlags) parseMapping() (*importscript.Mapping, error) {
	if f.hivePath != "" {
		return importscript.ReadHive(f.hivePath)
	}
	mapping, err := importscript.Parse(f.mappingList)
	if err != nil {
		return nil, diag.Usagef("%w", err)
	}
	return mapping, nil
}
