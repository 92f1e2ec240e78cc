package export

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func isNull(field *lua.Field) bool { return field.Kind == lua.Nil || field.Kind == lua.Null }

// formatValue returns field as put would write it, or a table as JSON. The result is valid until the next call.
func (e *Encoder) formatValue(field *lua.Field) (text string, err error) {
	switch field.Kind {
	case lua.String:
		return field.Text, nil
	case lua.Bool:
		return strconv.FormatBool(field.Number != 0), nil
	case lua.Number:
		e.scratch = lua.AppendExactNumber(e.scratch[:0], field.Number)
	default:
		e.scratch, err = lua.AppendJSON(e.scratch[:0], *field)
	}
	return unsafe.String(unsafe.SliceData(e.scratch), len(e.scratch)), err
}

func (e *Encoder) appendTSV(dst []byte, fields []lua.Field) ([]byte, error) {
	for i := range fields {
		if isNull(&fields[i]) {
			dst = append(dst, `\N`+"\t"...)
			continue
		}
		text, err := e.formatValue(&fields[i])
		if err != nil {
			return nil, e.wrapColumnError(i, err)
		}
		if e.format == Terminal {
			dst = appendForTerminal(dst, text)
		} else {
			dst = appendEscaped(dst, text)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

// Hadoop's LineReader treats CR as a line terminator, so CR is also escaped.
var tsvEscapes = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}

func appendEscaped(dst []byte, text string) []byte {
	trimmed := 0
	for i := range len(text) {
		if escapeLetter := tsvEscapes[text[i]]; escapeLetter != 0 {
			dst = append(append(dst, text[trimmed:i]...), '\\', escapeLetter)
			trimmed = i + 1
		}
	}
	return append(dst, text[trimmed:]...)
}

func appendForTerminal(dst []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if tsvEscapes[text[0]] == 0 && (lua.IsTerminalControl(r) || r == utf8.RuneError && size == 1) {
			for i := range size {
				dst = fmt.Appendf(dst, `\x%02X`, text[i])
			}
		} else {
			dst = appendEscaped(dst, text[:size])
		}
		text = text[size:]
	}
	return dst
}

// appendCSV writes nil as an empty field and "" as a quoted empty field, as PostgreSQL does.
func (e *Encoder) appendCSV(dst []byte, fields []lua.Field) ([]byte, error) {
	if len(fields) == 1 && isNull(&fields[0]) {
		return nil, diag.Errorf("emit: a row of one nil would be a blank line, which CSV readers skip").
			WithHint(`emit(value or ""), or export to .tsv, .jsonl or .parquet`)
	}
	for i := range fields {
		if !isNull(&fields[i]) {
			text, err := e.formatValue(&fields[i])
			if err == nil && fields[i].Kind == lua.String {
				text, err = e.escapeFormula(text)
			}
			if err != nil {
				return nil, e.wrapColumnError(i, err)
			}
			dst = appendQuoted(dst, text)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true}

func appendQuoted(dst []byte, text string) []byte {
	// Readers drop a byte order mark at the start of a file.
	mustQuote := text == "" || strings.HasPrefix(text, "\uFEFF")
	for i := 0; i < len(text) && !mustQuote; i++ {
		mustQuote = needsQuotes[text[i]]
	}
	if !mustQuote {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for {
		before, after, found := strings.Cut(text, `"`)
		dst = append(dst, before...)
		if !found {
			return append(dst, '"')
		}
		dst, text = append(dst, `""`...), after
	}
}

var (
	// A formula starts with "=", or has a sign or "@" before a function call or a link to a program or a file. "-5",
	// "+44 (20) 7946" and "@ada" do not match.
	formulaPattern        = regexp.MustCompile(`(?s)^=.*[\pL\d]|[A-Za-z][\d.]*\s*\(|\|.*!|[\]']!`)
	negativeNumberPattern = regexp.MustCompile(`^-\d+(\.\d+)?([eE][-+]?\d+)?$`)
)

// escapeFormula applies output.formulas to text that a spreadsheet would evaluate. Quoting does not prevent evaluation,
// and an apostrophe prefix changes the value for other readers, so the default is an error.
func (e *Encoder) escapeFormula(text string) (string, error) {
	if text == "" || text[0] > '@' || e.output.Formulas == "keep" {
		return text, nil
	}
	trimmed := strings.TrimLeft(text, " \t\r\n")
	switch {
	case trimmed == "" || strings.IndexByte("=+-@", trimmed[0]) < 0:
	case e.output.Formulas == "escape":
		if !negativeNumberPattern.MatchString(text) {
			return "'" + text, nil
		}
	case (trimmed[0] == '=' || strings.ContainsAny(trimmed, "(!")) && formulaPattern.MatchString(trimmed):
		return "", diag.Errorf("a spreadsheet would run %.60q as a formula", text).
			WithHint(`set output.formulas = "escape" to put a ' before such text, or "keep" if no spreadsheet will ` +
				`open the file`)
	}
	return text, nil
}
