package lookup

import (
	"fmt"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A keyExtractor computes the keys of rows.
type keyExtractor struct {
	columns []keyColumn
	buffer  []byte
}

func newKeyExtractor(names []string) *keyExtractor {
	extractor := &keyExtractor{}
	for _, name := range names {
		extractor.columns = append(extractor.columns, keyColumn{name: name})
	}
	return extractor
}

// extractKey returns false if a key column of row is nil or null.
func (k *keyExtractor) extractKey(row *lua.Row) (key string, hasKey bool, err error) {
	if len(k.columns) == 1 {
		return k.columns[0].readText(row)
	}
	k.buffer = k.buffer[:0]
	hasKey = true
	for i := range k.columns {
		text, hasValue, err := k.columns[i].readText(row)
		if err != nil {
			return "", false, err
		}
		hasKey = hasKey && hasValue
		k.buffer = stdlib.AppendKeyPart(k.buffer, text)
	}
	return string(k.buffer), hasKey, nil
}

// A keyColumn caches the index of a column in the most recent header.
type keyColumn struct {
	name   string
	header *lua.Header
	index  int
}

func (k *keyColumn) readText(row *lua.Row) (text string, hasValue bool, err error) {
	var field lua.Field
	if row.Record != nil {
		field, err = row.Record.Field(k.name)
	} else if row.Header != k.header {
		k.header = row.Header
		k.index, err = row.Header.Find(k.name)
	}
	if err != nil {
		return "", false, fmt.Errorf("%s: %w", row.Source, err)
	}
	if row.Record == nil {
		field = row.Fields[k.index]
	}
	switch field.Kind {
	case lua.Nil, lua.Null:
		return "", false, nil
	case lua.String:
		return field.Text, true, nil
	case lua.Number:
		return string(lua.AppendExactNumber(nil, field.Number)), true, nil
	}
	return "", false, diag.Errorf("%s:%d: the key in %q is neither text nor a number", row.Source, row.Line, k.name).
		WithHint("look up by another column")
}

// quoteKey formats the values of a key, or the names of its columns, for a message.
func quoteKey(values []string) string {
	if len(values) == 1 {
		return fmt.Sprintf("%q", values[0])
	}
	return fmt.Sprintf("%q", values)
}
