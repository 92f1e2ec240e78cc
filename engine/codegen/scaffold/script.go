package scaffold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

const (
	defaultFamily = "d"
	testRowCount  = 2
)

func generateScript(inputSample *sample, rowKey keyCandidate) string {
	var script strings.Builder
	var cells string
	isNested := func(value lua.Field) bool { return value.Nested != nil }
	needsFlattening := func(row lua.Row) bool { return row.Header == nil || slices.ContainsFunc(row.Fields, isNested) }
	switch {
	case slices.ContainsFunc(inputSample.rows, needsFlattening):
		// Rows beyond the sample may have other fields.
		script.WriteString("local flatten = require \"flatten\"\n\n")
		cells = "flatten.columns(row)"
	case inputSample.layout.Format == text.Lines:
		script.WriteString("local hash = require \"hash\"\n\n")
		fallthrough
	default:
		var entries []string
		names := inputSample.rows[0].Header.Names
		for _, name := range names {
			if name != rowKey.column || len(names) == 1 {
				entries = append(entries, luatext.FormatEntry(name, luatext.FormatIndex("row", name)))
			}
		}
		cells = luatext.FormatTable("  ", entries...)
	}
	if input := luatext.FormatInput(inputSample.input); input != "{}" {
		fmt.Fprintf(&script, "input = %s\n\n", input)
	}
	if inputSample.layout.Format != text.Lines {
		script.WriteString("-- The row key below was inferred, so the job fails on a duplicate key.\n-- Remove this " +
			"line to merge such rows; later values overwrite earlier ones.\noutput = { unique_keys = true }\n\n")
	}
	fmt.Fprintf(&script, `function map(row)
  local key = %s
  put(key, %q, %s)
end
`, rowKey.expression, defaultFamily, cells)
	return script.String()
}

// A recordingHost is a stdlib.Host that records puts.
type recordingHost struct {
	stdlib.Host
	key   string
	cells []string
}

func (r *recordingHost) Mutate(mutation *stdlib.Mutation) error {
	r.key = strings.Clone(mutation.Key)
	for _, c := range mutation.Columns {
		r.cells = append(r.cells, luatext.FormatEntry(mutation.Family+":"+c.Qualifier, luatext.Quote(c.Value)))
	}
	return nil
}

// generateTest runs the script on testRowCount synthetic rows, and returns a test that expects the resulting cells.
func generateTest(ctx context.Context, inputSample *sample, rowKey keyCandidate, name, source string) (string, error) {
	generated, err := script.New(name, source, nil)
	if err != nil {
		return "", err
	}
	host := &recordingHost{}
	vm, err := generated.Start(ctx, script.Options{}, host)
	if err != nil {
		return "", err
	}
	var rows, expected []string
	var header *lua.Header
	for i := 0; i < len(inputSample.rows) && len(rows) < testRowCount; i++ {
		if rowKey.values[i] == "" || slices.Index(rowKey.values, rowKey.values[i]) < i {
			continue
		}
		if inputSample.layout.Partition != nil || slices.Contains(inputSample.rows[i].Fields, lua.Field{}) {
			header = inputSample.rows[i].Header
		}
		host.cells = nil
		row := synthesizeRow(&inputSample.rows[i], len(rows)+1, rowKey.expression)
		if err := vm.Map(&row); err != nil {
			return "", err
		}
		rows = append(rows, formatLiteral(lua.Field{Kind: lua.Map, Nested: listColumns(&row)}, "      "))
		if host.cells != nil {
			expected = append(expected, luatext.FormatEntry(host.key, luatext.FormatTable("    ", host.cells...)))
		}
	}
	options := []string{"rows = " + luatext.FormatTable("    ", rows...)}
	if header != nil {
		// Declare the columns, since the rows omit partition columns and columns that are always nil.
		options = slices.Insert(options, 0, "columns = "+luatext.FormatStrings("    ", header.Names))
	}
	return fmt.Sprintf(`local testing = require "testing"

testing.test("rows become cells", function()
  local result = testing.run(%s, %s)
  testing.equal(result.cells, %s)
end)
`, luatext.Quote(name), luatext.FormatTable("  ", options...), luatext.FormatTable("  ", expected...)), nil
}

// formatLiteral returns value as a Lua literal, for a line indented by indent.
func formatLiteral(value lua.Field, indent string) string {
	switch {
	case value.Kind == lua.String:
		return luatext.Quote(value.Text)
	case value.Kind == lua.Nil:
		return "nil"
	case value.Kind == lua.Null:
		return `require("json").null`
	case value.Nested == nil:
		text, _ := lua.AppendJSON(nil, value) // a finite number or a boolean, whose Lua and JSON literals are equal
		return string(text)
	}
	entries := make([]string, len(value.Nested.Values))
	for i, item := range value.Nested.Values {
		entries[i] = formatLiteral(item, indent+"  ")
		if value.Kind == lua.List {
			continue
		}
		entries[i] = luatext.FormatEntry(value.Nested.Keys[i].Text, entries[i])
	}
	return luatext.FormatTable(indent, entries...)
}
