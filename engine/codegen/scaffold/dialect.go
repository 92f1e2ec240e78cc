package scaffold

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua"
)

// maxTitleLines is the number of lines above the header that skipTitle considers.
const maxTitleLines = 30

// readWithNulls calls read. If the input has a \N field, it chooses between `escapes` and `null` and reads again.
func (s *sample) readWithNulls(read func() error) error {
	if err := read(); !errors.Is(err, text.ErrAmbiguousNull) {
		return err
	}
	s.input.Null = new(`\N`)
	err := read()
	errorCount := len(s.rowErrors)
	if err == nil && s.layout.Format == text.TSV {
		s.input.Null, s.input.Escapes = nil, true
		if err := read(); err == nil && len(s.rowErrors) <= errorCount {
			s.notes = append(s.notes, `a field is \N, so the script reads backslash escapes, as in a database dump; `+
				`if other backslashes are data, give --null '\N'`)
			return nil
		}
		s.input.Null, s.input.Escapes = new(`\N`), false
		err = read()
	}
	s.notes = append(s.notes,
		`the script reads the field \N as nil, and other backslashes as data; if they are escapes, give --escapes`)
	return err
}

// skipTitle handles a sample that is mostly bad rows, as when title lines were parsed as the header and first rows.
// It looks for a header among the bad rows, and restores the settings if there is none.
func (s *sample) skipTitle(read func() error) error {
	if len(s.rowErrors) <= len(s.rows) || s.input.Skip != 0 || s.input.Columns != nil {
		return nil
	}
	columnCount := len(s.layout.Columns)
	for _, line := range slices.Clone(s.errorLines) {
		if line > maxTitleLines {
			break
		}
		s.input.Skip = int(line - 1)
		if read() == nil && len(s.layout.Columns) > columnCount && len(s.rows) > len(s.rowErrors) &&
			!s.headerHasValues() {
			s.addTitleNote()
			return nil
		}
	}
	s.input.Skip = 0
	return read()
}

func (s *sample) addTitleNote() {
	s.notes = append(s.notes,
		fmt.Sprintf("line %d seems to be the header, so the script skips what is above it", s.input.Skip+1))
}

// periodPattern matches a year, a month or a date, which name the columns of a pivot table.
var periodPattern = regexp.MustCompile(`^((19|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4})$`)

// headerHasValues reports whether the line that was parsed as the header is more likely a row. Two or more periods
// count as names if no value below them is a period.
func (s *sample) headerHasValues() bool {
	periodCount := 0
	for i, name := range s.layout.Columns {
		if !valuePattern.MatchString(name) {
			continue
		}
		isPeriod := func(row lua.Row) bool { return periodPattern.MatchString(row.Fields[i].Text) }
		if !periodPattern.MatchString(name) || slices.ContainsFunc(s.rows, isPeriod) {
			return true
		}
		periodCount++
	}
	return periodCount == 1 || periodCount > 0 && len(s.rows) == 0
}

// checkCharset sets charset = "utf-8" if the sample contains invalid UTF-8 and no charset is set, so that the job fails
// on it. The real charset cannot be detected reliably.
func (s *sample) checkCharset() {
	if s.input.Charset != "" || s.layout.Format == "" {
		return
	}
	location := s.invalidUTF8Location
	if slices.ContainsFunc(s.layout.Columns, func(name string) bool { return !utf8.ValidString(name) }) {
		location = "the header"
	}
	if location == "" {
		return
	}
	s.input.Charset = "utf-8"
	s.notes = append(s.notes, location+" is not UTF-8, so the script will fail until its `charset` is the file's: "+
		"delete the script and its test, and repeat this command with, for example, --charset windows-1252; or "+
		"remove `charset` to load the bytes unchanged")
}
