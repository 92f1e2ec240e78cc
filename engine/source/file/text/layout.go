package text

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Layout describes the records of a stream, as detected from its first lines and its path. Rejects files store it, so
// its JSON keys must not change.
type Layout struct {
	Format    string   `json:"format"`
	Separator string   `json:"separator,omitempty"`
	Columns   []string `json:"columns,omitempty"`
	// Header holds the names in the header line, if there is one and the user has set Columns.
	Header []string `json:"header,omitempty"`
	// Unnamed is the number of empty names at the end of the header, as spreadsheets write them.
	Unnamed   int                   `json:"unnamed,omitempty"`
	CR        bool                  `json:"cr,omitempty"` // lines end in a lone CR
	Partition []fileformat.Constant `json:"partition,omitempty"`
	// TrailingSeparator indicates that a separator follows the last field of each row.
	TrailingSeparator bool `json:"trailing_separator,omitempty"`
}

func (l Layout) getNewline() byte {
	if l.CR {
		return '\r'
	}
	return '\n'
}

func (l Layout) isDelimited() bool { return l.Format == CSV || l.Format == TSV }

// A Reparser parses the Raw text of rows again. It is not safe for concurrent use.
type Reparser struct {
	Input stdlib.Input // its keys override the Layout of a row

	layout string
	parser *parser
}

// Parse parses raw as one row with the Layout in layoutJSON. The row may have a parse error, and has no source
// location.
func (r *Reparser) Parse(raw, layoutJSON string) (source.Row, error) {
	if r.parser == nil || r.layout != layoutJSON {
		var layout Layout
		if err := json.Unmarshal([]byte(layoutJSON), &layout); err != nil {
			return source.Row{}, fmt.Errorf("invalid layout: %w", err)
		}
		layout.Format = cmp.Or(r.Input.Format, layout.Format)
		layout.Separator = cmp.Or(r.Input.Separator, layout.Separator, getDefaultSeparator(layout.Format))
		if r.Input.Columns != nil {
			layout.TrailingSeparator = layout.TrailingSeparator && len(r.Input.Columns) == len(layout.Columns)
			layout.Columns = r.Input.Columns
			layout.Unnamed = 0
		}
		if err := checkInput(layout.Format, r.Input); err != nil {
			return source.Row{}, err
		}
		if layout.isDelimited() && len(layout.Columns) == 0 {
			return source.Row{}, diag.Errorf("neither its layout nor `columns` has column names").
				WithHint("set `columns`")
		}
		r.layout = layoutJSON
		r.parser = newParser(layout, r.Input)
	}
	var result source.Row
	rowCount := 0
	err := (&batch{parser: r.parser, name: "raw", text: raw, line: 1}).ForEachRow(func(row *source.Row) error {
		rowCount++
		if result.ParseError == nil {
			result = *row
		}
		return nil
	})
	if rowCount != 1 && result.ParseError == nil {
		result = source.Row{
			Header: r.parser.header,
			Layout: layoutJSON,
			ParseError: fmt.Errorf("raw contains %s, expected 1",
				formatCount(rowCount, "row")),
		}
	}
	result.Raw = raw
	return result, err
}

func getDefaultSeparator(format string) string {
	if format == TSV {
		return "\t"
	}
	return ","
}

func getQuote(format string, input stdlib.Input) string {
	switch {
	case format != CSV && format != TSV:
		return ""
	case input.Quote != nil:
		return *input.Quote
	case format == CSV:
		return `"`
	}
	return ""
}

// checkInput returns an error if format is not a text format, or if the settings in input are invalid or ambiguous.
func checkInput(format string, input stdlib.Input) error {
	quote := getQuote(format, input)
	switch {
	case format != CSV && format != TSV && format != Lines && format != JSONL:
		return diag.Errorf("%q is not a text format", format).
			WithHint("use csv, tsv, lines or jsonl")
	case strings.ContainsAny(input.Separator+quote+input.Comment, "\r\n"):
		return errors.New("`separator`, `quote` and `comment` must not contain a line break")
	case quote != "" && input.Separator != "" &&
		(strings.HasPrefix(input.Separator, quote) || strings.HasPrefix(quote, input.Separator)):
		return diag.Errorf("the separator %q and the quote %q overlap: one is a prefix of the other",
			input.Separator, quote).
			WithHint("set `quote` to another string, or to false")
	case input.Escapes && strings.Contains(input.Separator+quote, `\`):
		return errors.New("`separator` and `quote` must not contain a backslash when `escapes` is set")
	case input.Columns != nil && len(input.Columns) == 0:
		return diag.Errorf("`columns` is empty").
			WithHint("list the column names, or omit `columns` to use the header")
	}
	return nil
}
