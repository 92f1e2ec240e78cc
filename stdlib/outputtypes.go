package stdlib

import (
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/hivetype"
)

// GetType returns the declared type of the column with this index, or nil.
func (out *Output) GetType(index int) *hivetype.Type {
	if index >= len(out.Types) {
		return nil
	}
	return out.Types[index]
}

// readSettings reads the `output` table. It reads output.types last, because that refers to output.columns.
func (out *Output) readSettings(output setting) {
	var types *setting
	readers := out.buildReaders()
	readers["types"] = func(s setting) { types = &s }
	output.readFields(readers)
	if types != nil {
		out.readTypes(*types)
	}
}

func (out *Output) readTypes(s setting) {
	const example = `{ id = "bigint", price = "decimal(12,2)", tags = "array<string>" }`
	out.Types = make([]*hivetype.Type, len(out.Columns))
	s.c.ForEach(s.readTable(example), func(key, value lua.Value) {
		name, isName := lua.AsString(key)
		switch {
		case !isName:
			s.abortInvalid("a table of types by column name", example)
		case len(out.Columns) == 0:
			s.c.Abort(diag.Errorf("%s: output.types needs output.columns", s.script).
				WithHint("list the names of emit's values in output.columns"))
		case !slices.Contains(out.Columns, name):
			s.c.Abort(
				diag.Errorf("%s: output.types names %s, which is not in output.columns", s.script, lua.Quote(name)).
					WithHint("%s", buildKeyHint(name, out.Columns)),
			)
		}
		entry := s.newChild("."+lua.EscapeUnprintable(name), value)
		columnType, err := hivetype.Parse(entry.readString())
		if err != nil {
			s.c.Abort(diag.Errorf("%s: %s: %w", s.script, entry.path, err).
				WithHint("use Hive's type names, as in %s", example))
		}
		for i, column := range out.Columns {
			if column == name {
				out.Types[i] = columnType
			}
		}
	})
}

// convertFields converts fields to the canonical forms of out.Types. A value that does not fit causes a bad row.
func (out *Output) convertFields(c *lua.Call, fields []lua.Field) {
	for i, columnType := range out.Types {
		if columnType == nil {
			continue
		}
		var err error
		if fields[i], err = columnType.Convert(fields[i]); err != nil {
			c.Throw(diag.Errorf("emit: column %s: %w", lua.Quote(out.Columns[i]), err).
				WithHint("convert or round the value in the script, or change output.types"))
		}
	}
}
