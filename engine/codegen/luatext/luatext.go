// Package luatext formats fragments of generated Lua. User-supplied text is always escaped, and never becomes code.
package luatext

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hferry/hferry/stdlib"
)

// Quote returns text as a Lua string literal that contains only printable characters.
func Quote(text string) string {
	literal := []byte{'"'}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch escapeIndex := strings.IndexRune("\"\\\n\r\t", r); {
		case escapeIndex >= 0:
			literal = append(literal, '\\', `"\nrt`[escapeIndex])
		case unicode.IsPrint(r) && r != utf8.RuneError:
			literal = append(literal, text[:size]...)
		default:
			for _, c := range []byte(text[:size]) {
				literal = fmt.Appendf(literal, `\%03d`, c)
			}
		}
		text = text[size:]
	}
	return string(append(literal, '"'))
}

var (
	identifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keywords          = strings.Fields("and break do else elseif end false for function goto if in local nil not or " +
		"repeat return then true until while")
)

// IsIdentifier reports whether text is a valid Lua variable name.
func IsIdentifier(text string) bool {
	return identifierPattern.MatchString(text) && !slices.Contains(keywords, text)
}

// FormatIndex returns the expression for a field of a table: row.id, or row["Unit Price"].
func FormatIndex(table, key string) string {
	if IsIdentifier(key) {
		return table + "." + key
	}
	return table + "[" + Quote(key) + "]"
}

// FormatEntry returns a field of a table constructor, given its value as Lua.
func FormatEntry(key, value string) string {
	if !IsIdentifier(key) {
		key = "[" + Quote(key) + "]"
	}
	return key + " = " + value
}

// FormatTable returns a table constructor for a line indented by indent. Long constructors have one entry per line.
func FormatTable(indent string, entries ...string) string {
	const maxInlineWidth = 72
	line := strings.Join(entries, ", ")
	switch {
	case len(entries) == 0:
		return "{}"
	case len(line) <= maxInlineWidth && !strings.Contains(line, "\n"):
		return "{ " + line + " }"
	}
	return "{\n" + indent + "  " + strings.Join(entries, ",\n"+indent+"  ") + ",\n" + indent + "}"
}

// FormatStrings returns a constructor for the list texts, formatted as by FormatTable.
func FormatStrings(indent string, texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = Quote(text)
	}
	return FormatTable(indent, literals...)
}

// FormatInput returns the constructor of an `input` table with the keys that are set for files.
func FormatInput(input stdlib.Input) string {
	var entries []string
	addEntry := func(isSet bool, key, value string) {
		if isSet {
			entries = append(entries, FormatEntry(key, value))
		}
	}
	addEntry(input.Format != "", "format", Quote(input.Format))
	addEntry(input.Separator != "", "separator", Quote(input.Separator))
	if input.Quote != nil {
		addEntry(*input.Quote == "", "quote", "false")
		addEntry(*input.Quote != "", "quote", Quote(*input.Quote))
	}
	if input.Header != nil {
		addEntry(true, "header", strconv.FormatBool(*input.Header))
	}
	addEntry(input.Skip != 0, "skip", strconv.Itoa(input.Skip))
	addEntry(input.SkipFooter != 0, "skip_footer", strconv.Itoa(input.SkipFooter))
	addEntry(input.Comment != "", "comment", Quote(input.Comment))
	if input.Null != nil {
		addEntry(true, "null", Quote(*input.Null))
	}
	addEntry(input.Charset != "", "charset", Quote(input.Charset))
	addEntry(input.Escapes && !input.QuotedEscapes, "escapes", "true")
	addEntry(input.QuotedEscapes, "escapes", `"quoted"`)
	addEntry(input.NoEscapes, "escapes", "false")
	addEntry(input.Rest, "rest", "true")
	addEntry(input.KeepNull, "keep_null", "true")
	addEntry(input.Columns != nil, "columns", FormatStrings("  ", input.Columns))
	return FormatTable("", entries...)
}
