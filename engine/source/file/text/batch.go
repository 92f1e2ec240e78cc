package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A parser holds the immutable state that the batches of one stream share.
type parser struct {
	*syntax
	layout          Layout
	layoutJSON      string
	input           stdlib.Input
	header          *lua.Header
	constants       []lua.Field // values of the partition columns, which end the header
	repeatedHeaders *repeatedHeaderDetector
}

func newParser(layout Layout, input stdlib.Input) *parser {
	if layout.Format == Lines {
		layout.Columns = []string{"line"}
	}
	encoded, _ := json.Marshal(layout) // cannot fail: Layout has only JSON-encodable fields
	p := &parser{syntax: newSyntax(layout, input), layout: layout, layoutJSON: string(encoded), input: input}
	if layout.Format == JSONL {
		return p
	}
	p.header = &lua.Header{Names: slices.Clone(layout.Columns)}
	for _, constant := range layout.Partition {
		if findName(layout.Columns, constant.Name) < 0 {
			p.header.Names = append(p.header.Names, constant.Name)
			p.constants = append(p.constants, constant.Field(input.KeepNull))
		}
	}
	if layout.isDelimited() &&
		(layout.Header != nil || input.Columns == nil && (input.Header == nil || *input.Header)) {
		p.repeatedHeaders = newRepeatedHeaderDetector(layout)
	}
	return p
}

// A batch is a chunk of complete records.
type batch struct {
	*parser
	name string
	seed uint64
	text string
	line int64
	size int64
}

func (b *batch) Size() int64 { return b.size }

func (b *batch) ForEachRow(visit func(*source.Row) error) error {
	if b.layout.Format == JSONL {
		return b.visitObjects(visit)
	}
	columnCount := len(b.layout.Columns)
	row := source.Row{Layout: b.layoutJSON}
	row.Header, row.Source = b.header, b.name
	row.Fields = append(make([]lua.Field, columnCount, len(b.header.Names)), b.constants...)
	fields := row.Fields[:columnCount]
	recordScanner := scanner{syntax: b.syntax, maxFields: columnCount, fields: fields}
	text, line, nextQuote := b.text, b.line, -1
	// Skip the per-row backslash search if the batch contains no backslash.
	hasEscapes := b.input.Escapes && strings.Contains(text, `\`)
	mayHaveNull := b.layout.isDelimited() && b.input.Null == nil && !b.input.Escapes && !b.input.NoEscapes &&
		strings.Contains(text, nullEscape)
	var end int
	for offset := 0; offset < len(text); offset, line = end+1, line+1 {
		end = findLineEnd(text, offset, b.newline)
		if b.needsStartCheck[text[offset]] {
			offset = b.findRecordStart(text, offset, end)
			if offset < 0 {
				continue
			}
		}
		if nextQuote < offset {
			nextQuote = b.findQuote(offset)
		}
		row.Line = line
		row.Seed = b.seed + uint64(line)
		row.Raw = trimLineEnding(text[offset:end])
		row.ParseError = nil
		if b.layout.CR && nextQuote >= end && strings.Contains(row.Raw, "\n") {
			row.ParseError = diag.Errorf("the file's lines end in CR, but this line contains an LF").
				WithHint("save the file with one kind of line ending")
		} else if hasEscapes && strings.Contains(row.Raw, `\`) || !b.splitRow(row.Raw, nextQuote < end, fields) {
			recordEnd, result := recordScanner.scanRecord(text, offset, end)
			if recordEnd > end {
				line += int64(strings.Count(text[end:recordEnd], string(b.newline)))
				end = recordEnd
				row.Raw = trimLineEnding(text[offset:recordEnd])
			}
			if result == endOfInput {
				recordScanner.quoteFailureOffset = len(text)
			}
			row.ParseError = b.checkRecord(&recordScanner, result, row.Raw, line-row.Line)
		}
		if mayHaveNull && row.ParseError == nil && b.hasAmbiguousNull(row.Raw) {
			return diag.Errorf("%s:%d: %w", row.Source, row.Line, ErrAmbiguousNull).
				WithHint("%s", ambiguousNullHint)
		}
		if b.repeatedHeaders != nil && row.ParseError == nil && b.repeatedHeaders.mayBeHeader(fields) {
			skip, err := b.repeatedHeaders.checkRow(&row, fields)
			if err != nil {
				return err
			}
			if skip {
				continue
			}
		}
		if err := visit(&row); err != nil {
			return err
		}
	}
	return nil
}

// splitRow calls splitFast, after removing the trailing separator if the layout has one.
func (p *parser) splitRow(line string, hasQuote bool, fields []lua.Field) bool {
	found := true
	if p.layout.TrailingSeparator {
		line, found = strings.CutSuffix(line, p.separator)
	}
	return found && p.splitFast(line, hasQuote, fields)
}

func (b *batch) findQuote(offset int) int {
	if b.quote != "" {
		if i := strings.Index(b.text[offset:], b.quote); i >= 0 {
			return offset + i
		}
	}
	return len(b.text)
}

var (
	errUnclosedQuote = diag.Errorf("a quote is opened and not closed").
				WithHint("close it, double any quote inside the field, or set quote = false if quotes are data")
	errEscapedEnd = diag.Errorf("a backslash ends the last line").
			WithHint("check that the file is complete")
	errTextAfterQuote = diag.Errorf("a closing quote is followed by more text").
				WithHint("double each quote inside a quoted field, or set quote = false if quotes are data")
)

// checkRecord returns the parse error of the record that recordScanner just scanned, or nil.
func (p *parser) checkRecord(recordScanner *scanner, result scanResult, raw string, extraLineCount int64) error {
	err := p.checkStructure(recordScanner, result, raw, extraLineCount)
	if err == nil || errors.Is(recordScanner.escapeErr, errAmbiguousBackslash) {
		return recordScanner.escapeErr
	}
	if hint := p.suggestEscapes(raw); hint != "" {
		return diag.Errorf("%s", err.Error()).WithHint("%s", hint) // replaces the hints of err
	}
	return err
}

// checkStructure checks the quotes and the field count of the record that was just scanned.
func (p *parser) checkStructure(recordScanner *scanner, result scanResult, raw string, extraLineCount int64) error {
	columnCount := len(p.layout.Columns)
	switch {
	case result == escapedEnd:
		return errEscapedEnd
	case result == textAfterQuote:
		return errTextAfterQuote
	case result != wellFormed:
		return errUnclosedQuote
	case p.layout.TrailingSeparator && recordScanner.fieldCount == columnCount+1 && !recordScanner.hasExtraValue:
		return nil
	case p.layout.TrailingSeparator:
		return diag.Errorf("the row is not %s and a trailing separator, as the first rows are",
			formatCount(columnCount, "field")).
			WithHint("check for a missing field, or an unquoted separator in a value")
	case recordScanner.fieldCount >= columnCount && recordScanner.fieldCount <= columnCount+p.layout.Unnamed:
		if recordScanner.hasExtraValue {
			return diag.Errorf("a value is in a column that the header does not name").
				WithHint("name it in the header, or set `columns` and header = true")
		}
		return nil
	}
	cause := fmt.Sprintf("%s, but the header has %d", formatCount(recordScanner.fieldCount, "field"), columnCount)
	switch {
	case p.input.Columns != nil:
		cause = fmt.Sprintf("%s, but %d columns are named", formatCount(recordScanner.fieldCount, "field"), columnCount)
	case p.input.Header != nil && !*p.input.Header:
		cause = fmt.Sprintf("%s, but the first row has %d", formatCount(recordScanner.fieldCount, "field"), columnCount)
	}
	if hint := p.getFieldCountHint(recordScanner.fieldCount, raw, extraLineCount); hint != "" {
		return diag.Errorf("%s", cause).WithHint("%s", hint)
	}
	return errors.New(cause)
}

func (p *parser) getFieldCountHint(fieldCount int, raw string, extraLineCount int64) string {
	columnCount := len(p.layout.Columns)
	switch {
	case extraLineCount > 0:
		return fmt.Sprintf("check its quotes, which join %d lines into one row", extraLineCount+1)
	case strings.Contains(raw, "\r"):
		return "the line contains a lone CR; save the file with one kind of line ending"
	case fieldCount > columnCount && p.quote == "" && strings.Contains(raw, p.separator+`"`):
		return "set quote = '\"' if fields are quoted, or rest = true if the last column takes the rest of the line"
	case fieldCount > columnCount:
		return "quote a field that contains the separator, set rest = true if the last column takes the rest of the " +
			"line, or `skip` a title above the header"
	}
	for _, candidate := range append([]string{"\x01"}, separators...) {
		if candidate != p.separator && strings.Count(raw, candidate) == columnCount-1 {
			return fmt.Sprintf("set separator = %q if that is the field separator", candidate)
		}
	}
	return ""
}
