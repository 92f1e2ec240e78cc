package scaffold

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/lua"
)

// maxSyntheticElements limits the length of a list in a generated test.
const maxSyntheticElements = 2

// fieldNamePattern matches the keys of a nested object that are likely its schema. Others, such as IDs, may be data.
var fieldNamePattern = regexp.MustCompile(`^[$@_\pL][_\pL -]*\d?$`)

// synthesizeRow returns a row with the columns and types of row, but none of its values. The values depend on
// rowNumber. keyExpression is the script's row key, whose nested keys are preserved.
func synthesizeRow(row *lua.Row, rowNumber int, keyExpression string) lua.Row {
	nested := listColumns(row)
	generator := valueGenerator{rowNumber, keyExpression}
	for i, value := range nested.Values {
		nested.Values[i] = generator.synthesizeValue(nested.Keys[i].Text, value)
	}
	if row.Header == nil {
		return lua.Row{Record: syntheticRecord{nested}}
	}
	return lua.Row{Header: row.Header, Fields: nested.Values}
}

type valueGenerator struct {
	rowNumber     int
	keyExpression string
}

// synthesizeValue returns a value of the same type as value, derived from the column's name.
func (g valueGenerator) synthesizeValue(name string, value lua.Field) lua.Field {
	switch value.Kind {
	case lua.String:
		return lua.Field{Kind: lua.String, Text: fmt.Sprintf("%s-%d", strings.TrimSpace(name), g.rowNumber)}
	case lua.Number:
		return lua.Field{Kind: lua.Number, Number: float64(g.rowNumber)}
	case lua.Bool:
		return lua.Field{Kind: lua.Bool, Number: float64(g.rowNumber % 2)}
	case lua.List:
		list := &lua.Nested{}
		for _, element := range value.Nested.Values[:min(len(value.Nested.Values), maxSyntheticElements)] {
			list.Values = append(list.Values, g.synthesizeValue(name, element))
		}
		return lua.Field{Kind: lua.List, Nested: list}
	case lua.Map:
		object := &lua.Nested{Keys: []lua.Field{}}
		for i, key := range value.Nested.Keys {
			if !g.isSchemaKey(key) {
				key = lua.Field{Kind: lua.String, Text: fmt.Sprintf("key-%03d", i+1)}
			}
			object.Keys = append(object.Keys, key)
			object.Values = append(object.Values, g.synthesizeValue(key.Text, value.Nested.Values[i]))
		}
		return lua.Field{Kind: lua.Map, Nested: object}
	}
	return value
}

func (g valueGenerator) isSchemaKey(key lua.Field) bool {
	return key.Kind == lua.String &&
		(fieldNamePattern.MatchString(key.Text) || strings.Contains(g.keyExpression, luatext.FormatIndex("", key.Text)))
}

// A syntheticRecord is a lua.Record over the entries of a map.
type syntheticRecord struct{ entries *lua.Nested }

func (r syntheticRecord) Len() int { return len(r.entries.Keys) }

func (r syntheticRecord) At(i int) (string, lua.Field) {
	return r.entries.Keys[i].Text, r.entries.Values[i]
}

func (r syntheticRecord) Field(name string) (lua.Field, error) {
	for i, key := range r.entries.Keys {
		if key.Text == name {
			return r.entries.Values[i], nil
		}
	}
	return lua.Field{}, nil
}
