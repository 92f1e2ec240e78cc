package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const (
	maxSampleRows = 1000
	sampleBytes   = 16 << 20
)

// A sample holds the first valid rows of an input, and the settings that parse them.
type sample struct {
	input     stdlib.Input
	layout    text.Layout // zero for Parquet
	rows      []lua.Row
	rowErrors []error
	notes     []string

	errorLines          []int64
	invalidUTF8Location string // the location of the first row with invalid UTF-8
}

func readSample(ctx context.Context, request Request) (*sample, error) {
	splits, err := file.New(request.Files, nil, source.Options{Input: request.Flags}).Plan(ctx, []string{request.Input})
	if err != nil {
		return nil, err
	}
	pipePrefix, err := readPipePrefix(request, splits)
	if err != nil {
		return nil, err
	}
	s := &sample{input: request.Flags}
	readOnce := func() error { return s.read(ctx, request, splits, pipePrefix) }
	read := func() error { return s.readWithNulls(readOnce) }
	err = read()
	if title, ok := errors.AsType[*text.TitleError](err); ok {
		s.input.Skip = int(title.Skip)
		s.addTitleNote()
		err = read()
	}
	if err == nil {
		err = s.skipTitle(read)
	}
	if err == nil && s.generateColumnNames() {
		err = read()
	}
	switch {
	case err != nil:
		return nil, err
	case len(s.rows) < len(s.rowErrors):
		return nil, s.rowErrors[0]
	case len(s.rows) == 0:
		return nil, diag.Errorf("%s: the input has no rows to sample", request.Input).
			WithHint("use an input with at least one row, and pass --header=false if its only line is data")
	case len(s.rowErrors) > 0:
		cause := s.rowErrors[0].Error()
		s.notes = append(s.notes, "some rows are bad, and will stop the job unless it has --rejects: "+cause)
	}
	s.checkCharset()
	if s.layout.Format != "" {
		s.input.Format = s.layout.Format
	}
	if s.input.Format == text.CSV {
		s.input.Separator = s.layout.Separator
	}
	return s, nil
}

// readPipePrefix returns the first sampleBytes of a non-replayable input, and redirects splits[0] to standard input.
func readPipePrefix(request Request, splits []source.Split) ([]byte, error) {
	if !file.IsStream(splits[0]) {
		return nil, nil
	}
	pipe := request.Stdin
	if splits[0].Input != file.Stdin {
		pipeFile, err := request.Files.Open(splits[0].Name)
		if err != nil {
			return nil, err
		}
		defer pipeFile.Close()
		pipe, splits[0].Input = pipeFile, file.Stdin
	}
	return io.ReadAll(io.LimitReader(pipe, sampleBytes))
}

func (s *sample) read(ctx context.Context, request Request, splits []source.Split, pipePrefix []byte) error {
	s.rows = nil
	s.rowErrors = nil
	s.layout = text.Layout{}
	s.errorLines, s.invalidUTF8Location = nil, ""
	errSampleFull, sampledBytes := errors.New("sample limit reached"), 0
	visit := func(row *source.Row) error {
		if s.layout.Format == "" && row.Layout != "" {
			if err := json.Unmarshal([]byte(row.Layout), &s.layout); err != nil {
				return err
			}
		}
		if s.invalidUTF8Location == "" && !utf8.ValidString(row.Raw) {
			s.invalidUTF8Location = fmt.Sprintf("%s:%d", row.Source, row.Line)
		}
		if row.ParseError != nil {
			s.errorLines = append(s.errorLines, row.Line)
			s.rowErrors = append(s.rowErrors, fmt.Errorf("%s:%d: %w", row.Source, row.Line, row.ParseError))
		} else {
			s.rows = append(s.rows, row.Row)
			s.rows[len(s.rows)-1].Fields = slices.Clone(row.Fields)
		}
		sampledBytes += len(row.Raw)
		if len(s.rows)+len(s.rowErrors) == maxSampleRows || sampledBytes > sampleBytes/2 {
			return errSampleFull
		}
		return nil
	}
	for _, split := range splits {
		options := source.Options{Input: s.input}
		if file.GetFormatName(split) != parquet.FormatName {
			options.ReferencedColumns = []string{} // duplicate names are allowed until generateColumnNames renames them
		}
		err := file.New(request.Files, bytes.NewReader(pipePrefix), options).
			Read(ctx, split, func(b source.Batch) error { return b.ForEachRow(visit) })
		if errors.Is(err, errSampleFull) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// valuePattern matches numbers, dates, times, addresses and Hive's null, which are seldom the names of columns.
var valuePattern = regexp.MustCompile(`^([-+]?\d[\d.,:/T +-]*Z?|\S+@\S+\.\w+|\\N)$`)

// generateColumnNames sets `columns` if the header is absent or has empty or duplicate names, and reports whether
// s.input changed.
func (s *sample) generateColumnNames() bool {
	names := s.layout.Columns
	if s.input.Columns != nil || s.layout.Format != text.CSV && s.layout.Format != text.TSV {
		return false
	}
	isHeaderUnset := s.input.Header == nil
	noHeader := !isHeaderUnset && !*s.input.Header
	s.input.Separator = s.layout.Separator
	switch {
	case isHeaderUnset && len(names) == 1 && strings.Contains(names[0], "\x01"):
		names = strings.Split(names[0], "\x01")
		noHeader = true
		s.input.Separator = "\x01"
		s.input.Quote = cmp.Or(s.input.Quote, new(""))
		s.input.Null = cmp.Or(s.input.Null, new(`\N`))
	case isHeaderUnset && len(names) == 1 && s.input.Format == "" && len(strings.Fields(names[0])) > 3:
		s.input.Format = text.Lines
		s.input.Separator = ""
		s.notes = append(s.notes,
			"no separator was detected, so each line is one value; to split lines, give --separator")
		return true
	case isHeaderUnset:
		noHeader = s.headerHasValues()
	}
	if noHeader {
		names = make([]string, len(names)+s.layout.Unnamed)
		s.notes = append(s.notes,
			"the first line is parsed as data, so the columns are c1, c2 and so on; if it is a header, give --header")
	}
	renamed, usedNames := slices.Clone(names), map[string]bool{"": true}
	for i := range renamed {
		for n := i + 1; usedNames[strings.ToLower(renamed[i])]; n++ {
			renamed[i] = fmt.Sprintf("c%d", n)
		}
		usedNames[strings.ToLower(renamed[i])] = true
	}
	if slices.Equal(renamed, names) {
		return false
	}
	s.input.Columns = renamed
	s.input.Header = new(!noHeader)
	return true
}

// listColumns returns a row's names and values.
func listColumns(row *lua.Row) *lua.Nested {
	nested := &lua.Nested{}
	addColumn := func(name string, value lua.Field) {
		nested.Keys = append(nested.Keys, lua.Field{Kind: lua.String, Text: name})
		nested.Values = append(nested.Values, value)
	}
	for i, value := range row.Fields {
		addColumn(row.Header.Names[i], value)
	}
	for i := 0; row.Record != nil && i < row.Record.Len(); i++ {
		addColumn(row.Record.At(i))
	}
	return nested
}
