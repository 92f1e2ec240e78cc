package scripttest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	jsonl "github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// literalRows is a source.Source, and its only Batch, for rows that a test wrote as tables.
type literalRows []source.Row

func (g literalRows) Plan(context.Context, []string) ([]source.Split, error) {
	return []source.Split{{}}, nil
}

func (g literalRows) Read(_ context.Context, _ source.Split, yield func(source.Batch) error) error {
	return yield(g)
}

func (g literalRows) Size() int64 { return 0 }

func (g literalRows) ForEachRow(visit func(*source.Row) error) error {
	for i := range g {
		if err := visit(&g[i]); err != nil {
			return err
		}
	}
	return nil
}

// newLiteralRows creates rows with a header, so that a misspelled column fails as with a file. If columns is empty, the
// header is the union of the rows' keys. JSON Lines has no header.
func newLiteralRows(list lua.Field, name string, columns []string, isJSON bool) (literalRows, error) {
	header := &lua.Header{Names: columns}
	var rows literalRows
	for rowIndex, literal := range iterateEntries(list) {
		if !isTable(literal) {
			return nil, diag.Errorf("rows[%s] is not a table", rowIndex).
				WithHint(`write rows = { { id = "1" } }, or give lines as text = "..."`)
		}
		row := lua.Row{Source: name, Line: int64(len(rows) + 1), Seed: uint64(len(rows) + 1)}
		var fields []namedField
		for column, value := range iterateEntries(literal) {
			fields = append(fields, namedField{column, value})
		}
		switch {
		case isJSON:
			row.Record = newRecord(fields)
		case literal.Kind == lua.List:
			row.Header = header
			row.Fields = literal.Nested.Values
			if len(row.Fields) > len(columns) {
				return nil, diag.Errorf("rows[%s] has more values than there are columns: %d values, %d columns",
					rowIndex, len(row.Fields), len(columns)).
					WithHint("name its values, or give columns = { ... }")
			}
		default:
			row.Header = header
			for _, namedValue := range fields {
				isColumn := func(name string) bool { return strings.EqualFold(name, namedValue.name) }
				columnIndex := slices.IndexFunc(header.Names, isColumn)
				if columnIndex < 0 && len(columns) > 0 {
					return nil, fmt.Errorf(
						"rows[%s]: %w",
						rowIndex,
						newUnknownNameError("column", namedValue.name, columns),
					)
				}
				if columnIndex < 0 {
					columnIndex = len(header.Names)
					header.Names = append(header.Names, namedValue.name)
				}
				row.Fields = padFields(row.Fields, columnIndex+1)
				row.Fields[columnIndex] = namedValue.value
			}
		}
		rows = append(rows, source.Row{Row: row})
	}
	for i := range rows {
		if !isJSON {
			rows[i].Fields = padFields(rows[i].Fields, len(header.Names))
		}
	}
	return rows, nil
}

func padFields(fields []lua.Field, fieldCount int) []lua.Field {
	return append(slices.Clip(fields), make([]lua.Field, max(fieldCount-len(fields), 0))...)
}

type namedField struct {
	name  string
	value lua.Field
}

// newRecord creates a row of JSON Lines.
func newRecord(fields []namedField) lua.Record {
	object := &lua.Nested{}
	for _, namedValue := range fields {
		object.Keys = append(object.Keys, newString(namedValue.name))
		object.Values = append(object.Values, namedValue.value)
	}
	return new(jsonl.Records).New(object)
}
