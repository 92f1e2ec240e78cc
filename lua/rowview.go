package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// A rowView exposes a Row as a Lua table.
type rowView struct {
	vm           *VM
	table        *Table
	row          *Row
	isInput      bool              // the row is the argument of map
	origin       *rowOrigin        // set if the row is an argument of map that reduce has received
	reused       bool              // no value outlives the row, so values may alias it
	nestedTables map[*Nested]Value // caches converted Lists and Maps, to preserve table identity

	cursor     int // index of the last column returned by Next
	cursorName string
}

// NewRow returns a read-only table for row, whose Fields must not be modified afterwards.
func (vm *VM) NewRow(row Row) Value {
	allocation := &struct { // allocates the rowView and the Row together
		view rowView
		row  Row
	}{row: row}
	allocation.view = rowView{vm: vm, row: &allocation.row, table: vm.NewView(&allocation.view)}
	return allocation.view.table.Value()
}

// AsRow returns the Row that v wraps, if any.
func AsRow(v Value) (*Row, bool) {
	if t, ok := AsTable(v); ok {
		if view, ok := t.view.(*rowView); ok {
			return view.row, true
		}
	}
	return nil, false
}

func (r *rowView) Len() int {
	if r.row.Record != nil {
		return r.row.Record.Len()
	}
	return len(r.row.Fields)
}

func (r *rowView) getField(i int) Value {
	field := &r.row.Fields[i]
	if field.Kind == String && r.reused && !field.IsNumeral {
		return boxString(&field.Text)
	}
	return r.convertField(*field)
}

func (r *rowView) convertField(field Field) Value {
	if field.Nested == nil {
		if r.row.Record != nil && !r.reused {
			field.Text = strings.Clone(field.Text) // a retained value must not pin the input buffer
		}
		return r.vm.FromField(field)
	}
	v, ok := r.nestedTables[field.Nested]
	if !ok {
		v = r.vm.FromField(field)
		if r.table.frozen {
			v = r.vm.Persist(v)
		}
		if r.nestedTables == nil {
			r.nestedTables = map[*Nested]Value{}
		}
		r.nestedTables[field.Nested] = v
	}
	return v
}

// Get implements rawget: a missing column is nil.
func (r *rowView) Get(key Value) Value {
	r.recordRead(key, false)
	v, _ := r.lookUpColumn(key)
	return v
}

// evaluateIndex evaluates row[key]. A key that is invalid for every row aborts the job instead of rejecting each row.
func (r *rowView) evaluateIndex(key Value) Value {
	r.recordRead(key, true)
	return r.readColumn(key)
}

func (r *rowView) readColumn(key Value) Value {
	v, ok := r.lookUpColumn(key)
	if ok {
		return v
	}
	switch key := key.(type) {
	case glua.LString:
		if r.row.Record != nil {
			_, err := r.row.Record.Field(string(key))
			r.vm.Fatalf("%w", err)
		}
		r.vm.Fatalf("%w", r.vm.getColumnNames(r.row.Header).newLookupError(string(key)))
	case glua.LNumber:
		r.vm.Abort(diag.Errorf("the row has no column %s", FormatNumber(float64(key))).
			WithHint("its columns are numbered from 1 to %d", r.Len()))
	}
	r.vm.Throw(diag.Errorf("attempt to index a row with a %s value", TypeName(key)).
		WithHint("index the row with a column name or number"))
	return nil
}

func (r *rowView) lookUpColumn(key Value) (Value, bool) {
	record := r.row.Record
	if name, ok := key.(glua.LString); ok {
		if record != nil {
			field, err := record.Field(string(name))
			return r.convertField(field), err == nil
		}
		if i := r.vm.getColumnNames(r.row.Header).findIndex(string(name)); i >= 0 {
			r.recordNameRead(i)
			return r.getField(i), true
		}
		return NilValue, false
	}
	i, ok := asListIndex(key)
	switch {
	case !ok || i > r.Len():
		return NilValue, ok && record != nil
	case record != nil:
		_, field := record.At(i - 1)
		return r.convertField(field), true
	}
	r.recordPositionRead()
	return r.getField(i - 1), true
}

// Next iterates over the non-nil columns in order.
func (r *rowView) Next(key Value) (k, v Value) {
	r.recordIteration()
	var names []string
	if r.row.Record == nil {
		r.recordNameRead(0)
		names = r.vm.getColumnNames(r.row.Header).getDistinctNames()
		if names == nil && r.Len() > 0 {
			r.vm.Fatalf("%w", r.vm.getColumnNames(r.row.Header).newDuplicateError())
		}
	}
	i := 0
	columnCount := r.Len()
	if !IsNil(key) {
		name, _ := AsString(key)
		if r.cursor >= columnCount || r.cursorName != name {
			r.seekColumn(name, names)
		}
		i = r.cursor + 1
	}
	for ; i < columnCount; i++ {
		if names != nil {
			r.cursorName = names[i]
			v = r.getField(i)
		} else {
			name, field := r.row.Record.At(i)
			r.cursorName = name
			v = r.convertField(field)
		}
		r.cursor = i
		if !IsNil(v) {
			return r.vm.Text(r.cursorName), v
		}
	}
	return NilValue, NilValue
}

func (r *rowView) seekColumn(name string, names []string) {
	for i := range r.Len() {
		r.vm.Step(1)
		var columnName string
		if names != nil {
			columnName = names[i]
		} else {
			columnName, _ = r.row.Record.At(i)
		}
		if columnName == name {
			r.cursor = i
			r.cursorName = name
			return
		}
	}
	r.vm.Errorf("invalid key to 'next'")
}
