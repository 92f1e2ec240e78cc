package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const groupKey = "group"

// A flagGroup is a set of flags that the help lists under one title.
type flagGroup struct {
	*pflag.FlagSet
	cmd *cobra.Command
}

func newFlagGroup(cmd *cobra.Command, title string) flagGroup {
	group := flagGroup{pflag.NewFlagSet(title, pflag.ContinueOnError), cmd}
	group.SortFlags = false
	return group
}

// register adds the group's flags to its command.
func (g flagGroup) register() {
	g.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{groupKey: {g.Name()}} })
	g.cmd.Flags().SortFlags = false
	g.cmd.Flags().AddFlagSet(g.FlagSet)
}

func formatGroupedFlagUsages(flags *pflag.FlagSet) string {
	var groups []flagGroup
	flags.VisitAll(func(f *pflag.Flag) {
		title := cmp.Or(strings.Join(f.Annotations[groupKey], ""), "Flags")
		i := slices.IndexFunc(groups, func(g flagGroup) bool { return g.Name() == title })
		if i < 0 {
			i = len(groups)
			groups = append(groups, newFlagGroup(nil, title))
		}
		groups[i].AddFlag(f)
	})
	var sections []string
	for _, g := range groups {
		sections = append(sections, g.Name()+":\n"+g.FlagUsagesWrapped(110))
	}
	return strings.Join(sections, "\n")
}

// enableGroupedHelp makes the help of all commands list flags by group.
func enableGroupedHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("grouped", formatGroupedFlagUsages)
	root.SetUsageTemplate(
		strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages |", "{{grouped .LocalFlags |", 1),
	)
}
