package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/hferry/hferry/engine/report"
)

const commandsPage = repositoryRoot + "/docs/commands.md"

var update = flag.Bool("update", false, "write the flag tables of docs/commands.md")

func TestFlagTablesAreCurrent(t *testing.T) {
	const marker = "<!-- The rest is generated: go test ./cmd/hferry -run TestFlagTablesAreCurrent -update -->\n"
	handwritten, tables, _ := strings.Cut(readText(t, commandsPage), marker)
	if *update {
		if err := os.WriteFile(commandsPage, []byte(handwritten+marker+formatFlagTables()), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if tables != formatFlagTables() {
		t.Error("docs/commands.md is out of date\n  fix: go test ./cmd/hferry -run TestFlagTablesAreCurrent -update")
	}
}

func TestCommandsAndReportKeysAreDocumented(t *testing.T) {
	var expected []string
	for _, cmd := range newSubcommands() {
		if !cmd.Hidden {
			expected = append(expected, "| `hferry "+cmd.Name())
		}
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[report.Report]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			expected = append(expected, "`"+key+"`")
		}
	}
	page := readText(t, commandsPage)
	for _, text := range expected {
		if !strings.Contains(page, text) {
			t.Errorf("docs/commands.md does not contain the expected substring %q", text)
		}
	}
}

// formatFlagTables returns one Markdown table per flag group. A flag that several commands share appears once.
func formatFlagTables() string {
	type row struct{ flag, usage string }
	var titles []string
	rows, commandsByRow := map[string][]row{}, map[row][]string{}
	for _, cmd := range newSubcommands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden || cmd.Hidden {
				return
			}
			title := cmp.Or(strings.Join(f.Annotations[groupKey], ""), "Flags")
			if !slices.Contains(titles, title) {
				titles = append(titles, title)
			}
			placeholder, _ := pflag.UnquoteUsage(f)
			if f.NoOptDefVal != "" {
				placeholder = ""
			}
			r := row{"--" + strings.TrimSpace(f.Name+" "+placeholder), f.Usage}
			if f.Shorthand != "" {
				r.flag = "-" + f.Shorthand + ", " + r.flag
			}
			if commandsByRow[r] == nil {
				rows[title] = append(rows[title], r)
			}
			commandsByRow[r] = append(commandsByRow[r], cmd.Name())
		})
	}
	var out strings.Builder
	escapeCell := strings.NewReplacer("|", `\|`).Replace
	for _, title := range titles {
		fmt.Fprintf(&out, "\n### %s\n\n| Flag | Meaning | Commands |\n|---|---|---|\n",
			strings.Replace(title, "Flags", "Others", 1))
		for _, r := range rows[title] {
			fmt.Fprintf(&out, "| `%s` | %s | %s |\n", escapeCell(r.flag), escapeCell(r.usage),
				strings.Join(commandsByRow[r], ", "))
		}
	}
	return out.String()
}
