package main

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/scripts"
	"github.com/hferry/hferry/stdlib/manual"
)

func newDocCommand() *cobra.Command {
	var markdown bool
	var definitions string
	cmd := &cobra.Command{
		Use:   "doc [NAME]",
		Short: "Describe a function, a module or a bundled script",
		Example: `  hferry doc
  hferry doc time.parse
  hferry doc @delete-columns
  hferry doc --definitions types`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDocName,
		RunE: func(cmd *cobra.Command, args []string) error {
			reference, err := manual.New(scripts.FS)
			if err != nil {
				return err
			}
			var text string
			switch {
			case len(args) > 0 && (markdown || definitions != ""):
				return diag.Usagef("--markdown and --definitions output the whole reference, so they take no NAME")
			case markdown:
				text = reference.Markdown()
			case definitions != "":
				return writeDefinitions(reference, definitions)
			case len(args) == 0:
				text = reference.Index()
			default:
				if text, err = reference.Page(args[0]); err != nil {
					return err
				}
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print the whole reference as Markdown")
	cmd.Flags().StringVar(&definitions, "definitions", "", "write definitions for the Lua language server into `DIR`")
	cmd.MarkFlagsMutuallyExclusive("markdown", "definitions")
	return cmd
}

func completeDocName(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if reference, err := manual.New(scripts.FS); err == nil && len(args) == 0 {
		return reference.Names(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func writeDefinitions(reference *manual.Manual, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, text := range reference.Definitions() {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
