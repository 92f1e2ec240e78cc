package manual

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const lineWidth = 80

// Index returns the list of all documented names.
func (m *Manual) Index() string {
	var out strings.Builder
	for _, module := range m.modules {
		if module.Name == "" {
			out.WriteString(wrapText("", "", extractSummary(module.Doc)))
			out.WriteString(wrapText("  ", "  ", strings.Join(listMemberNames(module), " ")) + "\n")
		}
	}
	out.WriteString("Modules:\n")
	for _, module := range m.modules {
		if module.Name != "" {
			out.WriteString(formatEntry(module.Name, module.Doc))
		}
	}
	out.WriteString("\nBundled libraries, for require:\n")
	for _, library := range m.libraries {
		out.WriteString(formatEntry(library.name, library.comment))
	}
	out.WriteString("\nBundled jobs, for hferry run:\n")
	for _, job := range m.jobs {
		out.WriteString(formatEntry(job.name, job.comment))
	}
	return out.String() + "\nFor more, name one: hferry doc bytes, hferry doc time.parse\n"
}

// Names returns the name of every page.
func (m *Manual) Names() []string {
	var names []string
	for _, module := range m.modules {
		if module.Name != "" {
			names = append(names, module.Name)
		}
		names = append(names, listMemberNames(module)...)
	}
	for _, bundledScript := range slices.Concat(m.libraries, m.jobs) {
		names = append(names, bundledScript.name)
	}
	return names
}

func listMemberNames(module *stdlib.Module) []string {
	var names []string
	for _, function := range module.Funcs {
		names = append(names, function.Name)
	}
	for _, c := range module.Constants {
		names = append(names, c.Name)
	}
	return names
}

// Page describes a function, a constant, a module or a bundled script. The module or the @ may be omitted from query if
// the result is unambiguous.
func (m *Manual) Page(query string) (string, error) {
	name := strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(query), "()"), ":", ".")
	if page := m.findExactPage(name); page != "" {
		return page, nil
	}
	name = strings.ToLower(name)
	names := m.Names()
	candidates := slices.DeleteFunc(slices.Clone(names), func(fullName string) bool {
		inLibrary := strings.HasPrefix(name, fullName+".") &&
			slices.ContainsFunc(m.libraries, func(bundledScript script) bool { return bundledScript.name == fullName })
		return fullName != name && fullName != "@"+name && !strings.HasSuffix(fullName, "."+name) && !inLibrary
	})
	if len(candidates) == 1 {
		return m.findExactPage(candidates[0]), nil
	}
	if len(candidates) > 1 {
		return "", diag.Errorf("the name %s is ambiguous", lua.Quote(query)).
			WithHint("name one of %s", strings.Join(candidates, ", "))
	}
	hint := "run hferry doc for a list"
	if closestName := diag.FindClosestName(name, names); closestName != "" {
		hint = "did you mean " + closestName + "?"
	}
	return "", diag.Errorf("no function, module or bundled script is called %s", lua.Quote(query)).
		WithHint("%s", hint)
}

func (m *Manual) findExactPage(name string) string {
	for _, module := range m.modules {
		if module.Name == name && name != "" {
			return formatModulePage(module)
		}
		for _, function := range module.Funcs {
			if function.Name == name {
				return formatFunctionPage(module, function)
			}
		}
		for _, c := range module.Constants {
			if c.Name == name {
				return fmt.Sprintf("%s: %s\n\n%s", c.Name, c.Type, wrapParagraphs(c.Doc))
			}
		}
	}
	for _, bundledScript := range slices.Concat(m.libraries, m.jobs) {
		if bundledScript.name == name {
			return bundledScript.comment + "\n"
		}
	}
	return ""
}

// formatUsage returns the require statement for module, or an empty string if it needs none.
func formatUsage(module *stdlib.Module) string {
	if module.Name == "" || module.Global {
		return ""
	}
	return "    " + formatRequireStatement(module.Name) + "\n"
}

func formatFunctionPage(module *stdlib.Module, function stdlib.Func) string {
	return wrapText("", "    ", formatSignature(function)) + "\n" +
		wrapParagraphs(function.Doc) + "\n" +
		formatUsage(module) + indentLines("    ", formatExamples(function))
}

func formatModulePage(module *stdlib.Module) string {
	var page strings.Builder
	page.WriteString(wrapParagraphs(module.Doc) + "\n")
	if line := formatUsage(module); line != "" {
		page.WriteString(line + "\n")
	}
	for _, function := range module.Funcs {
		page.WriteString(formatEntry(function.Name, function.Doc))
	}
	for _, c := range module.Constants {
		page.WriteString(formatEntry(c.Name, c.Doc))
	}
	return page.String()
}

// formatEntry formats one list item: name and the first sentence of doc.
func formatEntry(name, doc string) string {
	const column = 20
	return wrapText(fmt.Sprintf("  %-*s ", column, name), strings.Repeat(" ", column+3), extractSummary(doc))
}

// wrapParagraphs wraps the prose of a doc, and leaves its code blocks and tables unchanged.
func wrapParagraphs(doc string) string {
	var out strings.Builder
	inCodeBlock := false
	for line := range strings.SplitSeq(doc, "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			inCodeBlock = !inCodeBlock
		case inCodeBlock:
			out.WriteString("    " + line + "\n")
		case strings.HasPrefix(line, " ") || strings.HasPrefix(line, "|"):
			out.WriteString(line + "\n")
		case strings.HasPrefix(line, "- "):
			out.WriteString(wrapText("", "  ", line))
		default:
			out.WriteString(wrapText("", "", line))
		}
	}
	return out.String()
}

func wrapText(firstPrefix, continuationPrefix, text string) string {
	var out strings.Builder
	line, separator := firstPrefix, ""
	for word := range strings.FieldsSeq(text) {
		if separator != "" && utf8.RuneCountInString(line+separator+word) > lineWidth {
			out.WriteString(line + "\n")
			line, separator = continuationPrefix, ""
		}
		line, separator = line+separator+word, " "
	}
	return out.String() + line + "\n"
}
