package hivetype

import (
	"fmt"

	"github.com/hferry/hferry/lua"
)

// convertTable converts a List or a Map to an Array, a Map or a Struct. Lua does not distinguish a list from a map that
// is empty or has the keys 1 to n, so t decides.
func (t *Type) convertTable(value lua.Field) (lua.Field, error) {
	if t.Kind == Array {
		return t.convertArray(value)
	}
	entries := value.Nested
	if value.Kind == lua.List {
		entries = &lua.Nested{}
		for i, item := range value.Nested.Values {
			if item.Kind != lua.Nil {
				entries.Keys = append(entries.Keys, newNumber(float64(i+1)))
				entries.Values = append(entries.Values, item)
			}
		}
	}
	convert := t.convertMap
	if t.Kind == Struct {
		convert = t.convertStruct
	}
	converted, err := convert(entries)
	if err != nil {
		return value, err
	}
	return lua.Field{Kind: lua.Map, Nested: converted}, nil
}

func (t *Type) convertArray(value lua.Field) (_ lua.Field, err error) {
	if len(value.Nested.Keys) > 0 {
		return value, fmt.Errorf("a table with the key %s does not fit %s: it is not a list",
			describeValue(value.Nested.Keys[0]), t)
	}
	items := make([]lua.Field, len(value.Nested.Values))
	for i, item := range value.Nested.Values {
		if items[i], err = t.Children[0].Convert(item); err != nil {
			return value, fmt.Errorf("item %d of %s: %w", i+1, t, err)
		}
	}
	return lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: items}}, nil
}

func (t *Type) convertMap(entries *lua.Nested) (_ *lua.Nested, err error) {
	entryCount := len(entries.Keys)
	converted := &lua.Nested{Keys: make([]lua.Field, entryCount), Values: make([]lua.Field, entryCount)}
	seenKeys := make(map[lua.Field]bool, entryCount)
	for i, key := range entries.Keys {
		if converted.Keys[i], err = t.Children[0].Convert(key); err != nil {
			return nil, fmt.Errorf("a key of %s: %w", t, err)
		}
		if key.Kind == lua.Null || seenKeys[converted.Keys[i]] {
			return nil, fmt.Errorf(
				"the key %s does not fit %s: it is null, or equals another key",
				describeValue(key),
				t,
			)
		}
		seenKeys[converted.Keys[i]] = true
		if converted.Values[i], err = t.Children[1].Convert(entries.Values[i]); err != nil {
			return nil, fmt.Errorf("key %s of %s: %w", describeValue(key), t, err)
		}
	}
	return converted, nil
}

func (t *Type) convertStruct(entries *lua.Nested) (_ *lua.Nested, err error) {
	entryCount := len(t.FieldNames)
	converted := &lua.Nested{Keys: make([]lua.Field, entryCount), Values: make([]lua.Field, entryCount)}
	for i, name := range t.FieldNames {
		converted.Keys[i] = newText(name)
	}
	for i, key := range entries.Keys {
		if entries.Values[i].Kind == lua.Nil {
			continue
		}
		index := t.findField(key.Text)
		if index < 0 || converted.Values[index].Kind != lua.Nil {
			return nil, fmt.Errorf(
				"the key %s does not fit %s: it is not a field, or repeats one",
				describeValue(key),
				t,
			)
		}
		if converted.Values[index], err = t.Children[index].Convert(entries.Values[i]); err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", describeValue(key), t, err)
		}
	}
	return converted, nil
}
