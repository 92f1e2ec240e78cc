package main

import (
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/lua/diag"
)

func newPreviewCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:     "preview SCRIPT [INPUT...]",
		Short:   "Print the cells that a script produces for the first rows",
		Long:    "Print the cells and emitted rows that a script produces for the first rows. It writes nothing.",
		Example: "  hferry preview orders.lua orders.csv -n 3",
		Args:    requireArgs("SCRIPT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.target.PreviewRows < 1 {
				return diag.Usagef("-n must be 1 or more, got %d", flags.target.PreviewRows)
			}
			open := func() (*script.Script, error) { return flags.openScript(args) }
			return flags.executeJob(cmd.Context(), open, args[1:], printCounts)
		},
	}
	group := newFlagGroup(cmd, "Output")
	group.Int64VarP(&flags.target.PreviewRows, "rows", "n", 10,
		"map the first `N` rows, of each input if they are named")
	group.StringVar(&flags.target.Table, "table", "", "check the families against `NS:TABLE`")
	addStyleFlags(group, &flags.target.PreviewStyle)
	group.register()
	flags.addScriptFlags(cmd)
	flags.register(cmd, true)
	return cmd
}
