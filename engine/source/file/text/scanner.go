package text

import (
	"strings"

	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// A syntax defines how text is split into records and fields.
type syntax struct {
	separator, quote, comment string
	newline                   byte
	restIndex                 int // index of the field that extends to the line end, or -1
	quotedRule, unquotedRule  escapeRule
	nullText                  *string
	null                      lua.Field
	padding                   string    // bytes that a blank row may contain, besides separators
	needsStartCheck           [256]bool // first bytes of lines that findRecordStart may skip or trim
}

func newSyntax(layout Layout, input stdlib.Input) *syntax {
	s := &syntax{
		quote:     getQuote(layout.Format, input),
		comment:   input.Comment,
		newline:   layout.getNewline(),
		restIndex: -1,
	}
	if layout.Format != Lines {
		s.padding = " \t\x1A" // DOS programs end a file with Ctrl-Z
	}
	if layout.Format != JSONL {
		s.nullText = input.Null
		s.null = fileformat.NewNullField(input.KeepNull)
	}
	if layout.isDelimited() {
		s.separator = layout.Separator
	}
	if input.Escapes && layout.Format != JSONL {
		s.quotedRule = backslashEscapes
		s.unquotedRule = backslashEscapes
		if input.QuotedEscapes {
			s.unquotedRule = backslashIsData
		} else if layout.Format == CSV && input.Quote == nil && s.separator == "," { // as Spark writes by default
			s.unquotedRule = backslashIsAmbiguous
		}
	}
	if input.Rest {
		s.restIndex = len(layout.Columns) - 1
	}
	if layout.Format == Lines {
		s.restIndex = 0
	}
	for _, c := range []byte("\r\n" + s.padding) {
		s.needsStartCheck[c] = true
	}
	for _, start := range []string{utf8BOM, s.separator, s.comment} {
		if start != "" {
			s.needsStartCheck[start[0]] = true
		}
	}
	return s
}

// findLineEnd returns the index of the first newline in text from offset on, or len(text).
func findLineEnd(text string, offset int, newline byte) int {
	if i := strings.IndexByte(text[offset:], newline); i >= 0 {
		return offset + i
	}
	return len(text)
}

func trimLineEnding(line string) string {
	for line != "" && (line[len(line)-1] == '\r' || line[len(line)-1] == '\n') {
		line = line[:len(line)-1]
	}
	return line
}

// findRecordStart returns the start of the record on the line text[offset:end], or -1 for a blank line or a comment.
func (s *syntax) findRecordStart(text string, offset, end int) int {
	// Concatenated files retain their byte order marks and line endings.
	line := strings.TrimPrefix(strings.TrimPrefix(text[offset:end], "\n"), utf8BOM)
	if s.comment != "" && strings.HasPrefix(line, s.comment) {
		return -1
	}
	for rest := trimLineEnding(line); rest != ""; {
		switch {
		case s.separator != "" && strings.HasPrefix(rest, s.separator):
			rest = rest[len(s.separator):]
		case strings.IndexByte(s.padding, rest[0]) >= 0:
			rest = rest[1:]
		default:
			return end - len(line)
		}
	}
	return -1
}

// A scanResult classifies the quoting of a record.
type scanResult int

const (
	wellFormed scanResult = iota
	textAfterQuote
	unclosedQuote // open at the end of its line, with no valid closing quote later
	endOfInput    // an unclosedQuote, unless more text is read
	escapedEnd    // a backslash escapes the last newline, so the record needs more text
)

func (r scanResult) needsMoreText() bool { return r == endOfInput || r == escapedEnd }

// A scanner splits the records of one text.
type scanner struct {
	*syntax
	maxFields     int         // maximum number of fields to store
	fields        []lua.Field // the stored fields
	fieldCount    int         // number of fields in the record
	hasExtraValue bool        // a field beyond maxFields is not empty
	escapeErr     error       // the first invalid escape in a stored field
	// quoteFailureOffset is the offset at which the last unclosed quote failed to parse. A quote that is open at an
	// earlier line end would fail there too, so it is not scanned again, which avoids quadratic time.
	quoteFailureOffset int
}

// scanRecord parses the record at text[offset], whose first line ends at firstEnd, and returns its end offset. A record
// with invalid quoting ends at firstEnd, so that it consumes no other row.
func (s *scanner) scanRecord(text string, offset, firstEnd int) (int, scanResult) {
	s.fields = s.fields[:0]
	s.fieldCount = 0
	s.hasExtraValue = false
	s.escapeErr = nil
	end := firstEnd
	stopOffset := offset + len(trimLineEnding(text[offset:end]))
	for {
		isRestField := s.fieldCount == s.restIndex
		if s.quote != "" && strings.HasPrefix(text[offset:], s.quote) {
			quoteEnd, hasDoubledQuote := s.findClosingQuote(text, offset+len(s.quote))
			spansLines := quoteEnd < 0 || quoteEnd > end
			switch {
			case spansLines && end < s.quoteFailureOffset && s.restIndex < 0:
				return firstEnd, unclosedQuote
			case quoteEnd < 0:
				return firstEnd, endOfInput
			case spansLines:
				end = findLineEnd(text, quoteEnd, s.newline)
				stopOffset = quoteEnd + len(trimLineEnding(text[quoteEnd:end]))
			}
			if quoteEnd == stopOffset || !isRestField && strings.HasPrefix(text[quoteEnd:stopOffset], s.separator) {
				s.addQuoted(text[offset+len(s.quote):quoteEnd-len(s.quote)], hasDoubledQuote)
				if quoteEnd == stopOffset {
					return end, wellFormed
				}
				offset = quoteEnd + len(s.separator)
				continue
			}
			if end > firstEnd && (!isRestField || spansLines) {
				s.quoteFailureOffset = quoteEnd
				return firstEnd, unclosedQuote
			}
			if !isRestField {
				return firstEnd, textAfterQuote
			}
		}
		tokenIndex := -1
		for from := offset; ; {
			if !isRestField {
				tokenIndex = indexToken(text[from:stopOffset], s.separator, s.unquotedRule)
			}
			if tokenIndex >= 0 {
				tokenIndex += from - offset
				break
			}
			if s.unquotedRule == backslashIsData || !endsInEscape(text[from:stopOffset]) {
				break
			}
			// The newline is escaped, so the field continues on the next line.
			if end+1 >= len(text) {
				return end, escapedEnd
			}
			quoteSpansLines := end > firstEnd
			from = end + 1
			end = findLineEnd(text, from, s.newline)
			stopOffset = from + len(trimLineEnding(text[from:end]))
			if !quoteSpansLines {
				firstEnd = end
			}
		}
		if tokenIndex < 0 {
			s.addUnquoted(text[offset:stopOffset])
			return end, wellFormed
		}
		s.addUnquoted(text[offset : offset+tokenIndex])
		offset += tokenIndex + len(s.separator)
	}
}

// indexToken returns the index in text of the first token that is not escaped under rule, or -1.
func indexToken(text, token string, rule escapeRule) int {
	if rule == backslashIsData {
		return strings.Index(text, token)
	}
	return indexUnescaped(text, token)
}

// findClosingQuote returns the offset after the quote that closes a field, or -1, and whether quotes are doubled in it.
func (s *scanner) findClosingQuote(text string, offset int) (quoteEnd int, hasDoubledQuote bool) {
	for {
		tokenIndex := indexToken(text[offset:], s.quote, s.quotedRule)
		if tokenIndex < 0 {
			return -1, false
		}
		offset += tokenIndex + len(s.quote)
		if !strings.HasPrefix(text[offset:], s.quote) {
			return offset, hasDoubledQuote
		}
		offset, hasDoubledQuote = offset+len(s.quote), true
	}
}

func (s *scanner) addQuoted(text string, hasDoubledQuote bool) {
	if hasDoubledQuote && s.fieldCount < s.maxFields {
		text = strings.ReplaceAll(text, s.quote+s.quote, s.quote)
	}
	s.addField(text, s.quotedRule)
}

func (s *scanner) addUnquoted(text string) {
	if s.nullText != nil && text == *s.nullText && s.fieldCount < s.maxFields {
		s.fieldCount++
		s.fields = append(s.fields, s.null)
		return
	}
	s.addField(text, s.unquotedRule)
}

func (s *scanner) addField(text string, rule escapeRule) {
	s.fieldCount++
	switch {
	case s.fieldCount > s.maxFields:
		s.hasExtraValue = s.hasExtraValue || text != ""
	case rule == backslashIsData:
		s.fields = append(s.fields, lua.Field{Kind: lua.String, Text: text})
	default:
		s.fields = append(s.fields, s.decodeField(text, rule))
	}
}

// measureRecords returns the length in bytes of the complete records at the start of lines. It stops at the first
// record end from limit on, and scans only lines that contain a quote.
func (s *scanner) measureRecords(lines string, limit int, isFinal bool) int {
	stopOffset := len(lines)
	if limit < stopOffset {
		stopOffset = min(findLineEnd(lines, limit, s.newline)+1, stopOffset)
	}
	if s.quotedRule != backslashIsData {
		return s.measureEscapedRecords(lines, stopOffset, isFinal)
	}
	offset := 0
	for s.quote != "" && offset < stopOffset {
		quote := strings.Index(lines[offset:stopOffset], s.quote)
		if quote < 0 {
			break
		}
		line := offset + strings.LastIndexByte(lines[offset:offset+quote], s.newline) + 1
		start, end := line, findLineEnd(lines, offset+quote, s.newline)
		if s.needsStartCheck[lines[line]] {
			start = s.findRecordStart(lines, line, end)
		}
		if start >= 0 && s.mayEndQuoted(lines[start:end]) {
			var result scanResult
			end, result = s.scanRecord(lines, start, end)
			if result == endOfInput {
				if !isFinal {
					return line
				}
				s.quoteFailureOffset = len(lines)
			}
		}
		offset = min(end+1, len(lines))
	}
	return max(offset, stopOffset)
}
