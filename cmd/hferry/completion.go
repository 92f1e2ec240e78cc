package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/scripts"
	"github.com/hferry/hferry/stdlib/manual"
)

// flagChoices lists the values of each enumerated flag.
var flagChoices = map[string][]string{
	"format":      file.ListFormatNames(),
	"compression": {"none", "gz", "snappy", "lz4", "zstd"},
	"encoding":    {"none", "prefix", "diff", "fast_diff", "row_index_v1"},
	"bloom":       {"none", "row", "rowcol"},
	"engine":      {"local", "yarn"},
}

// addCompletions registers shell completions for cmd's arguments and flags, based on their usage placeholders.
func addCompletions(cmd *cobra.Command) {
	if strings.HasPrefix(cmd.Use, cmd.Name()+" SCRIPT") {
		cmd.ValidArgsFunction = completeScript
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		complete := cobra.FixedCompletions(flagChoices[f.Name], cobra.ShellCompDirectiveNoFileComp)
		switch placeholder, _ := pflag.UnquoteUsage(f); placeholder {
		case "FILE":
			return
		case "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // fails only if the flag already has one
	})
}

func completeScript(_ *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if !strings.HasPrefix(prefix, "@") {
		return []cobra.Completion{"lua"}, cobra.ShellCompDirectiveFilterFileExt
	}
	reference, err := manual.New(scripts.FS)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	names := slices.DeleteFunc(reference.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	return names, cobra.ShellCompDirectiveNoFileComp
}
