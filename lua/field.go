package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// decodedMap is the Table.decodedLength of a table converted from a Map with numeric keys.
const decodedMap = -1

// FromField converts field to a Value. A List or a Map becomes a new table.
func (vm *VM) FromField(field Field) Value {
	if field.Nested == nil {
		return vm.convertField(field)
	}
	vm.isBuilding = true
	vm.allocatedBeforeBuild = vm.allocatedBytes
	defer func() { vm.isBuilding = false }()
	return vm.convertField(field)
}

func (vm *VM) convertField(field Field) Value {
	switch field.Kind {
	case String:
		if field.IsNumeral {
			return vm.NewNumeral(field.Text)
		}
		return vm.Text(field.Text)
	case Number:
		return vm.NewExactNumber(field.Number)
	case Bool:
		return BoolValue(field.Number != 0)
	case Null:
		return NullValue
	case List:
		table := vm.NewTable(len(field.Nested.Values), 0)
		for _, item := range field.Nested.Values {
			vm.appendToList(table, vm.convertNestedField(item))
		}
		table.decodedLength = int32(table.length + 1)
		table.trimTrailingNils()
		return table.Value()
	case Map:
		table := vm.NewTable(0, len(field.Nested.Keys))
		for i, key := range field.Nested.Keys {
			if field.Nested.Values[i].Kind == Nil {
				vm.setNullMember(table, vm.convertNestedField(key))
			} else {
				vm.Set(table, vm.convertNestedField(key), vm.convertNestedField(field.Nested.Values[i]))
			}
			if key.Kind == Number {
				table.decodedLength = decodedMap
			}
		}
		return table.Value()
	}
	return NilValue
}

func (vm *VM) convertNestedField(field Field) Value {
	if !vm.frozen {
		vm.chargeMemory(len(field.Text))
		field.Text = strings.Clone(field.Text) // a retained value must not pin the input buffer
	}
	return vm.convertField(field)
}

// ToField converts v to a Field. A table with the keys 1 to n becomes a List, with nil for holes, and any other table a
// Map. A table converted from a Map with numeric keys stays a Map, and an empty table is a Map unless it was converted
// from a List. A function or a cycle raises an error.
func (vm *VM) ToField(v Value) Field {
	return vm.toField(v, 0, &fieldConversion{})
}

// ToOutputField is ToField for a value that the job writes. It raises an error if a number may be a rounded integer.
func (vm *VM) ToOutputField(v Value) Field {
	return vm.toField(v, 0, &fieldConversion{checksRounding: true})
}

// ToLosslessField is ToOutputField, except that a table converted from a Map, and a row with a Record, keep the null
// members that the script has not assigned.
func (vm *VM) ToLosslessField(v Value) Field {
	return vm.toField(v, 0, &fieldConversion{checksRounding: true, keepsNulls: true})
}

type fieldConversion struct {
	heldBytes      int
	checksRounding bool
	keepsNulls     bool
}

func (vm *VM) toField(v Value, depth int, conversion *fieldConversion) Field {
	const maxDepth, stepsPerTable = 1000, 60
	original := v
	heldBytes := &conversion.heldBytes
	switch v := v.(type) {
	case glua.LString:
		*heldBytes += len(v)
		return Field{Kind: String, IsNumeral: vm.isNumeral(original), Text: string(v)}
	case glua.LNumber:
		if conversion.checksRounding {
			vm.CheckNotRounded(original)
		}
		return Field{Kind: Number, Number: float64(v)}
	case glua.LBool:
		if v {
			return Field{Kind: Bool, Number: 1}
		}
		return Field{Kind: Bool}
	case null:
		return Field{Kind: Null}
	case *glua.LFunction:
		vm.Throw(diag.Errorf("cannot serialize a function value").WithHint("call the function, or omit the value"))
	}
	table, ok := AsTable(v)
	if !ok {
		return Field{}
	}
	if depth == maxDepth {
		vm.Errorf("table contains a cycle, or is nested more than %d levels deep", maxDepth)
	}
	vm.Step(stepsPerTable)
	nested := &Nested{}
	appendField := func(fields *[]Field, v Value) {
		*heldBytes += fieldBytes
		if *heldBytes > vm.byteLimit { // shared subtables can expand exponentially
			vm.chargeMemory(*heldBytes)
		}
		vm.Step(stepsPerCall)
		*fields = append(*fields, vm.toField(v, depth+1, conversion))
	}
	if length, ok := vm.getListLength(table); ok {
		for i := 1; i <= length; i++ {
			appendField(&nested.Values, table.GetInt(i))
		}
		return Field{Kind: List, Nested: nested}
	}
	nested.Keys = []Field{}
	addMember := func(key, value Value) {
		appendField(&nested.Keys, key)
		appendField(&nested.Values, value)
	}
	if conversion.keepsNulls {
		vm.forEachMember(table, addMember)
	} else {
		vm.ForEach(table, addMember)
	}
	return Field{Kind: Map, Nested: nested}
}

// forEachMember is ForEach, and also visits each null member, with NilValue.
func (vm *VM) forEachMember(table *Table, visit func(key, value Value)) {
	if view, isRow := table.view.(*rowView); isRow && view.row.Record != nil {
		view.recordIteration()
		for i := range view.Len() {
			name, field := view.row.Record.At(i)
			visit(vm.Text(name), view.convertField(field))
		}
		return
	}
	if len(table.isNullMember) == 0 || table.length > 0 {
		vm.ForEach(table, visit)
		return
	}
	vm.Step(len(table.entries))
	for i, entry := range table.entries {
		if entry.value != nil {
			visit(entry.key, entry.value)
		} else if table.hasNullMemberAt(i) {
			visit(entry.key, NilValue)
		}
	}
}

func (vm *VM) getListLength(table *Table) (int, bool) {
	if table.view != nil {
		first, _ := table.view.Next(NilValue)
		i, ok := asListIndex(first)
		return table.Len(), ok && i == 1
	}
	if table.decodedLength == decodedMap {
		return 0, false
	}
	isList := len(table.entries) == table.tombstoneCount && (table.length > 0 || table.decodedLength > 0)
	return max(table.length, int(table.decodedLength)-1), isList
}
