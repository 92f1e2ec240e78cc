package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/stdlib"
)

const introduction = "<!-- Written by: go run ./cmd/hferry doc --markdown > docs/reference.md -->\n" +
	"# Script reference\n\n" +
	"Every function that a script can call. `hferry doc NAME` prints any entry in a terminal. A `?` marks an " +
	"optional argument. " +
	"Examples show bytes as the HBase shell does.\n\n"

const editorSection = "## Help in an editor\n\n" +
	"The [Lua language server](https://luals.github.io) gives completion, these docs and type checks. " +
	"In the directory that holds your scripts, write its definitions into a subdirectory:\n\n" +
	"    hferry doc --definitions types\n\n" +
	"and save this as `.luarc.json`:\n\n" +
	"    { \"runtime.version\": \"Lua 5.1\", \"diagnostics.globals\": [\"input\", \"output\", \"map\"] }\n"

// Markdown returns the reference page.
func (m *Manual) Markdown() string {
	var out strings.Builder
	out.WriteString(introduction + "[Globals](#globals)")
	for _, module := range m.modules {
		if module.Name != "" {
			fmt.Fprintf(&out, " · [%s](#%[1]s)", module.Name)
		}
	}
	out.WriteString(" · [Bundled scripts](#bundled-scripts) · [Help in an editor](#help-in-an-editor)\n\n## " +
		"Globals\n\n")
	for _, module := range m.modules {
		writeModule(&out, module)
	}
	out.WriteString("## Bundled scripts\n\nA library is for `require`, and a job, whose name starts with `@`, for " +
		"`hferry run`.\n\n")
	for _, bundledScript := range slices.Concat(m.libraries, m.jobs) {
		fmt.Fprintf(&out, "### %s\n\n```text\n%s\n```\n\n", bundledScript.name, bundledScript.comment)
	}
	return out.String() + editorSection
}

func writeModule(out *strings.Builder, module *stdlib.Module) {
	if module.Name != "" {
		fmt.Fprintf(out, "## %s\n\n", module.Name)
	}
	if line := formatUsage(module); line != "" {
		out.WriteString(line + "\n")
	}
	out.WriteString(module.Doc + "\n\n")
	for _, function := range module.Funcs {
		fmt.Fprintf(out, "### %s\n\n`%s`\n\n%s\n\n", function.Name, formatSignature(function), function.Doc)
		if len(function.Examples) > 0 {
			fmt.Fprintf(out, "```lua\n%s```\n\n", formatExamples(function))
		}
	}
	for _, c := range module.Constants {
		fmt.Fprintf(out, "### %s\n\n%s\n\n", c.Name, c.Doc)
	}
}
