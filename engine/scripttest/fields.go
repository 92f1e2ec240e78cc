package scripttest

import (
	"iter"
	"strconv"

	"github.com/hferry/hferry/lua"
)

func isTable(field lua.Field) bool { return field.Kind == lua.List || field.Kind == lua.Map }

// iterateEntries yields the non-nil entries of table, with keys as text. A scalar has no entries.
func iterateEntries(table lua.Field) iter.Seq2[string, lua.Field] {
	return func(yield func(string, lua.Field) bool) {
		if !isTable(table) {
			return
		}
		for i, value := range table.Nested.Values {
			key := strconv.Itoa(i + 1)
			if table.Kind == lua.Map {
				key = formatText(table.Nested.Keys[i])
			}
			if value.Kind != lua.Nil && !yield(key, value) {
				return
			}
		}
	}
}

// formatText returns the text that put would store for field.
func formatText(field lua.Field) string {
	switch field.Kind {
	case lua.Number:
		return string(lua.AppendExactNumber(nil, field.Number))
	case lua.Bool:
		return strconv.FormatBool(field.Number != 0)
	}
	return field.Text
}

func formatTexts(table lua.Field) (texts []string) {
	for _, value := range iterateEntries(table) {
		texts = append(texts, formatText(value))
	}
	return texts
}
