// Package manual presents the declarations of package stdlib and the bundled scripts: as help for a terminal, as the
// reference page, and as definitions for the Lua language server. It describes no function itself.
package manual

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/hferry/hferry/stdlib"
)

// A Manual covers the standard modules and some bundled scripts.
type Manual struct {
	modules         []*stdlib.Module
	jobs, libraries []script
}

type script struct {
	name    string // as it is typed: "@mongo", "flatten"
	comment string
	source  string
}

// New reads the leading comments of jobs/*.lua and lib/*.lua in bundled.
func New(bundled fs.FS) (*Manual, error) {
	jobs, err := readScripts(bundled, "jobs", "@")
	if err != nil {
		return nil, err
	}
	libraries, err := readScripts(bundled, "lib", "")
	return &Manual{stdlib.Modules(), jobs, libraries}, err
}

func readScripts(bundled fs.FS, dir, prefix string) ([]script, error) {
	files, err := fs.Glob(bundled, dir+"/*.lua")
	if err != nil {
		return nil, err
	}
	var scripts []script
	for _, file := range files {
		if strings.HasSuffix(file, "_test.lua") {
			continue
		}
		source, err := fs.ReadFile(bundled, file)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, script{
			name:    prefix + strings.TrimSuffix(path.Base(file), ".lua"),
			comment: extractLeadingComment(string(source)),
			source:  string(source),
		})
	}
	return scripts, nil
}

func extractLeadingComment(source string) string {
	var comment strings.Builder
	for line := range strings.Lines(source) {
		text, ok := strings.CutPrefix(line, "--")
		if !ok {
			break
		}
		comment.WriteString(strings.TrimPrefix(text, " "))
	}
	return strings.TrimRight(comment.String(), "\n")
}

// extractSummary returns the first sentence of a doc.
func extractSummary(doc string) string {
	paragraph, _, _ := strings.Cut(doc, "\n\n")
	sentence, _, _ := strings.Cut(strings.Join(strings.Fields(paragraph), " "), ". ")
	return strings.TrimSuffix(sentence, ".") + "."
}

// formatSignature returns a function's name with its parameters and results, and their types.
func formatSignature(function stdlib.Func) string {
	text := function.Name + "(" + formatParams(function.Params) + ")"
	if len(function.Returns) > 0 {
		text += " -> " + formatParams(function.Returns)
	}
	return text
}

func formatParams(params []stdlib.Param) string {
	parts := make([]string, len(params))
	for i, param := range params {
		parts[i] = formatParamName(param) + ": " + string(param.Type)
	}
	return strings.Join(parts, ", ")
}

func formatParamName(param stdlib.Param) string {
	if param.Optional && param.Name != "..." {
		return param.Name + "?"
	}
	return param.Name
}

// formatExamples returns a function's examples as Lua, with each outcome in a comment.
func formatExamples(function stdlib.Func) string {
	const maxLineWidth = 100
	var text strings.Builder
	for _, example := range function.Examples {
		result := example.Expected
		if example.Err != "" {
			result = "error: " + example.Err
		}
		switch {
		case result == "":
			fmt.Fprintln(&text, example.Lua)
		case len(example.Lua)+len(result) < maxLineWidth && !strings.Contains(example.Lua+result, "\n"):
			fmt.Fprintf(&text, "%s  --> %s\n", example.Lua, result)
		default:
			fmt.Fprintf(&text, "%s\n%s", example.Lua, indentLines("--> ", result))
		}
	}
	return text.String()
}

// indentLines prepends prefix to each line of text, and terminates the last line.
func indentLines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimRight(prefix+line, " \n") + "\n")
	}
	return out.String()
}

func formatRequireStatement(name string) string {
	return "local " + name + " = require " + strconv.Quote(name)
}
