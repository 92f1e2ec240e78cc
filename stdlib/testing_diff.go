package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
)

const (
	maxDifferences  = 20
	maxExcerptBytes = 200
)

// differences lists the differences between two values, each with its key path.
type differences struct {
	lines      []string
	totalCount int
}

func (d differences) String() string {
	if extraCount := d.totalCount - len(d.lines); extraCount > 0 {
		return fmt.Sprintf("%s\nand %d more", strings.Join(d.lines, "\n"), extraCount)
	}
	return strings.Join(d.lines, "\n")
}

func (d *differences) compareFields(path string, actual, expected lua.Field) {
	if actual.Nested == nil || expected.Nested == nil {
		actual.IsNumeral, expected.IsNumeral = false, false // as in Lua, a numeral equals its text
		if actual != expected && (!math.IsNaN(actual.Number) || !math.IsNaN(expected.Number)) {
			d.addDifference(path, actual, expected)
		}
		return
	}
	unmatched := map[string]lua.Field{}
	for i, value := range expected.Nested.Values {
		unmatched[formatKey(expected, i)] = value
	}
	for i, value := range actual.Nested.Values {
		key := formatKey(actual, i)
		d.compareFields(path+key, value, unmatched[key])
		delete(unmatched, key)
	}
	for i, value := range expected.Nested.Values {
		if key := formatKey(expected, i); unmatched[key].Kind != lua.Nil {
			d.addDifference(path+key, lua.Field{}, value)
		}
	}
}

func (d *differences) addDifference(path string, actual, expected lua.Field) {
	d.totalCount++
	if d.totalCount > maxDifferences {
		return
	}
	if path != "" {
		path += ": "
	}
	actualText, expectedText := formatField(actual), formatField(expected)
	// The excerpt of a long value starts shortly before the first differing byte.
	commonPrefixLength := 0
	for commonPrefixLength < min(len(actualText), len(expectedText)) &&
		actualText[commonPrefixLength] == expectedText[commonPrefixLength] {
		commonPrefixLength++
	}
	truncateText := func(text string) string {
		if commonPrefixLength > maxExcerptBytes/2 {
			text = "..." + text[commonPrefixLength-maxExcerptBytes/4:]
		}
		if len(text) > maxExcerptBytes {
			text = text[:maxExcerptBytes] + "..."
		}
		return strings.ToValidUTF8(text, "")
	}
	d.lines = append(
		d.lines,
		fmt.Sprintf("%sgot %s, expected %s", path, truncateText(actualText), truncateText(expectedText)),
	)
}

func formatKey(table lua.Field, i int) string {
	if table.Kind == lua.List {
		return "[" + strconv.Itoa(i+1) + "]"
	}
	return "[" + formatField(table.Nested.Keys[i]) + "]"
}

// formatField writes a value as Lua, so that it can be pasted into the test.
func formatField(field lua.Field) string {
	switch field.Kind {
	case lua.Nil:
		return "nil"
	case lua.Null:
		return "json.null"
	case lua.Bool:
		return strconv.FormatBool(field.Number != 0)
	case lua.Number:
		return string(lua.AppendExactNumber(nil, field.Number))
	case lua.String:
		return `"` + strings.ReplaceAll(string(hfile.AppendEscapedUTF8(nil, []byte(field.Text))), `"`, `\"`) + `"`
	}
	if len(field.Nested.Values) == 0 {
		return "{}"
	}
	parts := make([]string, len(field.Nested.Values))
	for i, value := range field.Nested.Values {
		parts[i] = formatField(value)
		if field.Kind == lua.Map {
			parts[i] = formatKey(field, i) + " = " + parts[i]
		}
	}
	return "{ " + strings.Join(parts, ", ") + " }"
}
