// Package export writes the rows that a script emits as CSV, TSV, JSON Lines or Parquet.
//
// Each worker encodes rows with its own Encoder. The engine keeps the chunks in input order, and Write assembles the
// file from them. A value that the format cannot represent is an error, and is never altered.
package export

import (
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// Format is a kind of export file.
type Format uint8

// Supported values of Format.
const (
	TSV      Format = iota
	Terminal        // TSV that also escapes terminal control characters
	CSV
	JSONLines
	Parquet
)

// DetectFormat returns the format for the extension of name. "-" is TSV.
func DetectFormat(name string) (Format, error) {
	if name == "-" {
		return TSV, nil
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".tsv":
		return TSV, nil
	case ".csv":
		return CSV, nil
	case ".jsonl", ".ndjson":
		return JSONLines, nil
	case ".parquet":
		return Parquet, nil
	}
	return 0, diag.Errorf("%s: the file extension is not an export format", name).
		WithHint("end it with .csv, .tsv, .jsonl or .parquet, or give - for TSV on stdout")
}

// An Encoder encodes rows into chunks for Write. It is not safe for concurrent use.
type Encoder struct {
	format     Format
	output     stdlib.Output
	keys       [][]byte // each column's name in JSON, and a colon
	columnsErr error    // set if output.Columns is invalid
	scratch    []byte
}

// NewEncoder returns an Encoder of rows with output.Columns. If that is empty, the column count may vary. The values of
// a column in output.Types must be in the canonical form of that type, as emit produces them.
func NewEncoder(format Format, output stdlib.Output) *Encoder {
	e := &Encoder{format: format, output: output, columnsErr: checkNames(format, output.Columns)}
	if format == JSONLines {
		for _, name := range toTextFields(output.Columns) {
			key, err := lua.AppendJSON(nil, name)
			if err != nil {
				e.columnsErr = fmt.Errorf("output.columns: %w", err)
			}
			e.keys = append(e.keys, append(key, ':'))
		}
	}
	return e
}

func toTextFields(texts []string) []lua.Field {
	fields := make([]lua.Field, len(texts))
	for i, text := range texts {
		fields[i] = lua.Field{Kind: lua.String, Text: text}
	}
	return fields
}

// checkNames returns an error for a duplicate name in columns, if readers of format would keep only one of them.
func checkNames(format Format, columns []string) error {
	if format != JSONLines && format != Parquet {
		return nil
	}
	seen := make(map[string]bool, len(columns))
	for _, name := range columns {
		if seen[name] {
			return diag.Errorf("output.columns has %q twice", name).
				WithHint("use a unique name for each column")
		}
		seen[name] = true
	}
	return nil
}

// Append appends one row to dst. On error it returns dst unchanged.
func (e *Encoder) Append(dst []byte, fields []lua.Field) ([]byte, error) {
	switch {
	case e.columnsErr != nil:
		return dst, e.columnsErr
	case len(e.output.Columns) > 0 && len(fields) != len(e.output.Columns):
		return dst, diag.Errorf("emit got %s, but output.columns names %d (%s)",
			formatValueCount(len(fields)), len(e.output.Columns), strings.Join(e.output.Columns, ", ")).
			WithHint("pass one value for each column, and nil for a missing one")
	case len(fields) == 0:
		return dst, diag.Errorf("emit got no values").WithHint("pass one value for each column")
	}
	var out []byte
	var err error
	switch e.format {
	case TSV, Terminal:
		out, err = e.appendTSV(dst, fields)
	case CSV:
		out, err = e.appendCSV(dst, fields)
	case JSONLines:
		out, err = e.appendJSON(dst, fields)
	case Parquet:
		out, err = e.appendTagged(dst, fields)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func formatValueCount(n int) string {
	if n == 1 {
		return "1 value"
	}
	return fmt.Sprintf("%d values", n)
}

// wrapColumnError prefixes err with the name or position of column i.
func (e *Encoder) wrapColumnError(i int, err error) error {
	if i < len(e.output.Columns) {
		return fmt.Errorf("emit: column %q: %w", e.output.Columns[i], err)
	}
	return fmt.Errorf("emit: value %d: %w", i+1, err)
}

func (e *Encoder) appendJSON(dst []byte, fields []lua.Field) (_ []byte, err error) {
	brackets := "{}"
	if e.keys == nil {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range fields {
		if e.keys != nil {
			dst = append(dst, e.keys[i]...)
		}
		if dst, err = lua.AppendJSON(dst, fields[i]); err != nil {
			return nil, e.wrapColumnError(i, err)
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], brackets[1], '\n'), nil
}

// Write writes the export to w. Each chunk contains complete rows, and is not used after the next is requested. For
// Parquet, Write iterates over chunks twice, first to infer column types, and sizes row groups for a limit of memory
// bytes.
func Write(w io.Writer, format Format, output stdlib.Output, memory int64, chunks iter.Seq2[[]byte, error]) error {
	columns := output.Columns
	if err := checkNames(format, columns); err != nil {
		return err
	}
	if format == Parquet {
		return writeParquet(w, &output, memory, chunks)
	}
	if len(columns) > 0 && format != JSONLines {
		// Column names are not input data, so formulas in them are kept.
		headerEncoder := NewEncoder(format, stdlib.Output{Columns: columns, Formulas: "keep"})
		header, err := headerEncoder.Append(nil, toTextFields(columns))
		if err != nil {
			return err
		}
		if _, err := w.Write(header); err != nil {
			return err
		}
	}
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
