package text

import (
	"errors"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// nullEscape is the null representation of Hive, MySQL, PostgreSQL and a TSV export.
const nullEscape = `\N`

// ErrAmbiguousNull reports an unquoted nullEscape in an input that sets neither `null` nor `escapes`.
var ErrAmbiguousNull = errors.New(`a field is \N, which may be a null or text`)

const ambiguousNullHint = `set escapes = true (--escapes) for a TSV export or a MySQL or PostgreSQL dump, ` +
	`null = "\\N" (--null '\N') for Hive text, or escapes = false (--escapes=false) if it is text`

var errAmbiguousBackslash = diag.Errorf("an unquoted field has a backslash, which Spark writes as data and a " +
	"database as an escape").
	WithHint("set escapes = \"quoted\" (--escapes=quoted) for Spark's CSV; otherwise set `quote` to '\"', or to " +
		"false if no field is quoted")

// escapeSequences maps the byte after a backslash to its value, for PostgreSQL's COPY, MySQL's OUTFILE, Spark's CSV and
// a TSV export. An escaped separator or quote is a literal.
var escapeSequences = [256]string{
	't': "\t", 'n': "\n", 'r': "\r", 'b': "\b", 'f': "\f", 'v': "\v", '0': "\x00", 'Z': "\x1A",
	'\\': `\`, '"': `"`, '\'': "'", '\t': "\t", '\n': "\n", '\r': "\r",
}

// An escapeRule defines how a backslash in a field is parsed.
type escapeRule uint8

const (
	backslashIsData escapeRule = iota
	backslashEscapes
	backslashIsAmbiguous // parsed as an escape, but a parse error unless it escapes the separator or the newline
)

// unescape replaces the escape sequences in a field.
func (s *syntax) unescape(field string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(field, `\`)
		if !found && out.Len() == 0 {
			return field, nil
		}
		out.Grow(len(field))
		out.WriteString(before)
		switch {
		case !found:
			return out.String(), nil
		case after == "":
			return "", diag.Errorf("a backslash ends the input").
				WithHint("check that the file is complete")
		case escapeSequences[after[0]] != "":
			out.WriteString(escapeSequences[after[0]])
		case strings.HasPrefix(s.separator, after[:1]) || strings.HasPrefix(s.quote, after[:1]):
			out.WriteByte(after[0])
		default:
			return "", diag.Errorf("invalid escape sequence: a backslash is followed by %.1q", after).
				WithHint("double it, or set escapes = false if backslashes are data")
		}
		field = after[1:]
	}
}

// decodeField returns the value of a field under rule. It keeps the record's first error in s.escapeErr.
func (s *scanner) decodeField(text string, rule escapeRule) lua.Field {
	field := lua.Field{Kind: lua.String, Text: text}
	if text == nullEscape && s.unquotedRule != backslashIsData {
		return s.null
	}
	decoded, err := s.unescape(text)
	if rule == backslashIsAmbiguous && s.hasValueEscape(text) {
		err = errAmbiguousBackslash
	}
	if err == nil {
		field.Text = decoded
	} else if s.escapeErr == nil {
		s.escapeErr = err
	}
	return field
}

// hasValueEscape reports whether an unquoted field has a backslash that does not escape the separator or a newline.
func (s *syntax) hasValueEscape(field string) bool {
	return strings.Count(field, `\`) > strings.Count(field, `\`+s.separator)+strings.Count(field, "\\\n")
}

// indexUnescaped returns the index in text of the first token that no backslash escapes, or -1.
func indexUnescaped(text, token string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if text[i] == token[0] && strings.HasPrefix(text[i:], token) {
			return i
		}
	}
	return -1
}

// endsInEscape reports whether the last byte of text is a backslash that escapes the next byte.
func endsInEscape(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

// measureEscapedRecords is measureRecords for a syntax with escapes. It stops at a record end >= stopOffset.
func (s *scanner) measureEscapedRecords(lines string, stopOffset int, isFinal bool) int {
	offset := 0
	for offset < stopOffset {
		end := findLineEnd(lines, offset, s.newline)
		start := offset
		if s.needsStartCheck[lines[offset]] {
			start = s.findRecordStart(lines, offset, end)
		}
		if start >= 0 && s.mayContinue(lines[start:end]) {
			var result scanResult
			end, result = s.scanRecord(lines, start, end)
			if result.needsMoreText() && !isFinal {
				return offset
			}
			if result == endOfInput {
				s.quoteFailureOffset = len(lines)
			}
		}
		offset = min(end+1, len(lines))
	}
	return offset
}

// mayContinue reports whether the record that starts with line could include the next line.
func (s *syntax) mayContinue(line string) bool {
	if s.quote == "" {
		return endsInEscape(trimLineEnding(line))
	}
	return strings.Contains(line, `\`) || s.mayEndQuoted(line)
}

// hasAmbiguousNull reports whether the well-formed record raw has an unquoted nullEscape field.
func (p *parser) hasAmbiguousNull(raw string) bool {
	if !strings.Contains(raw, nullEscape) {
		return false
	}
	nullSyntax := *p.syntax
	nullSyntax.nullText = new(nullEscape)
	s := scanner{syntax: &nullSyntax, maxFields: len(p.layout.Columns)}
	s.scanRecord(raw, 0, findLineEnd(raw, 0, p.newline))
	for _, field := range s.fields {
		if field.Kind != lua.String {
			return true
		}
	}
	return false
}

// suggestEscapes returns the hint for a record that is malformed because of backslash escapes, or "".
func (p *parser) suggestEscapes(raw string) string {
	switch {
	case p.input.Escapes:
		return ""
	case p.quote != "" && strings.Contains(raw, `\`+p.quote):
		return "a backslash precedes a quote; set escapes = true (--escapes) if it escapes the quote, as in Spark's CSV"
	case strings.Contains(raw, `\`+p.separator) || endsInEscape(raw):
		return "a backslash precedes a separator or the newline; set escapes = true (--escapes) if it escapes that, " +
			"as in a MySQL or PostgreSQL dump"
	}
	return ""
}
