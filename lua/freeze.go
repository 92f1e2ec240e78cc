package lua

import (
	"math"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

const sharedStateHint = "use count() or group() for totals, cache() for memoization, " +
	"or set `sequential = true` in `input` to map the rows in order on one worker"

// frozenSentinel marks a function as frozen. It is appended to the upvalues, at an index that the VM never reads.
var frozenSentinel = &glua.Upvalue{}

func isFrozen(f *glua.LFunction) bool {
	return len(f.Upvalues) > 0 && f.Upvalues[len(f.Upvalues)-1] == frozenSentinel
}

// Freeze makes every value reachable from the globals or from roots permanently read-only.
func (vm *VM) Freeze(roots ...Value) {
	for _, root := range append(roots, vm.globals.Value(), vm.stringMeta.Value()) {
		vm.freezeValue(root)
	}
	vm.frozen = true
	vm.stringSlab = make([]string, 0, 1024)
	vm.numberSlab = make([]float64, 0, 1024)
}

// Persist returns v in a form that may outlive the current row. If the VM is frozen, it also freezes v.
func (vm *VM) Persist(v Value) Value {
	if !vm.frozen {
		return v
	}
	return vm.freezeValue(v)
}

func (vm *VM) freezeValue(root Value) Value {
	var pending []Value
	visit := func(v Value) Value {
		original := v
		switch v := v.(type) {
		case glua.LString:
			if vm.frozen && vm.isNumeral(original) {
				return vm.exactValues.retainValue(glua.LString(strings.Clone(string(v))))
			}
			if vm.frozen {
				return glua.LString(strings.Clone(string(v)))
			}
		case glua.LNumber:
			n := float64(v) // copy out of the slab
			if math.Abs(n) >= MaxExact && vm.IsExact(original) {
				return vm.exactValues.retainValue(boxNumber(&n))
			}
			return boxNumber(&n)
		case *glua.LTable:
			if table, _ := AsTable(v); !table.frozen {
				table.frozen = true
				pending = append(pending, v)
			}
		case *glua.LFunction:
			if !isFrozen(v) {
				vm.freezeFunction(v)
				pending = append(pending, v)
			}
		}
		return v
	}
	root = visit(root)
	for pendingIndex := 0; pendingIndex < len(pending); pendingIndex++ {
		replaceChildren(pending[pendingIndex], visit)
	}
	return root
}

func (vm *VM) freezeFunction(f *glua.LFunction) {
	if !f.IsG {
		for i, name := range f.Proto.DbgUpvalues {
			if strings.HasSuffix(name, guardSuffix) {
				f.Upvalues[i].SetValue(True)
			}
		}
		if !vm.frozen {
			vm.closures = append(vm.closures, f)
		}
	}
	f.Upvalues = append(f.Upvalues, frozenSentinel)
}

// replaceChildren applies replace to each value that parent, a table or a function, references.
func replaceChildren(parent Value, replace func(Value) Value) {
	if f, ok := parent.(*glua.LFunction); ok {
		if !f.IsG {
			replace(f.Env)
		}
		for _, upvalue := range f.Upvalues {
			if upvalue != nil && upvalue != frozenSentinel {
				upvalue.SetValue(replace(upvalue.Value()))
			}
		}
		return
	}
	table, _ := AsTable(parent)
	for i := 1; i <= table.length; i++ {
		table.native.RawSetInt(i, replace(table.native.RawGetInt(i)))
	}
	for i := range table.entries {
		entry := &table.entries[i]
		entry.key = replace(entry.key)
		entry.value = replace(entry.value)
		if key, ok := entry.key.(glua.LString); ok && table.mirrored && entry.value != nil {
			table.native.RawSetString(string(key), entry.value)
		}
	}
	for i, key := range table.explicitNilKeys {
		table.explicitNilKeys[i] = replace(key)
	}
	if table.meta != nil {
		replace(table.meta.Value())
	}
	if row, ok := table.view.(*rowView); ok {
		for _, nested := range row.nestedTables {
			replace(nested)
		}
	}
}

// Retain records that function, a result of NewFunction, references v, so that freezing it also freezes v.
func (vm *VM) Retain(function, v Value) {
	upvalue := &glua.Upvalue{}
	upvalue.SetValue(v)
	f := function.(*glua.LFunction)
	f.Upvalues = append(f.Upvalues, upvalue)
}

// IsFrozen reports whether function is frozen.
func IsFrozen(function Value) bool { return isFrozen(function.(*glua.LFunction)) }

// CheckMutable aborts the job if function is frozen.
func (vm *VM) CheckMutable(function Value) {
	if IsFrozen(function) {
		vm.raiseFrozenError("a function or an iterator created outside map")
	}
}

func (vm *VM) checkWritable(table *Table) {
	if table.frozen || table.view != nil {
		vm.raiseReadOnlyError(table)
	}
}

func (vm *VM) raiseReadOnlyError(table *Table) {
	if _, ok := table.view.(*rowView); ok {
		vm.Abort(diag.Errorf("a row is read-only").
			WithHint("assign the new value to a local, or copy the row: `local t = {} for k, v in pairs(row) do t[k] " +
				"= v end`"))
	}
	if table.view != nil {
		vm.Abort(diag.Errorf("this table is read-only").WithHint("copy its entries into a new table"))
	}
	subject := "a table"
	if name := vm.getLocation().describeAssignedTable(); name != "" {
		subject = "the table in " + name
	}
	vm.raiseFrozenError(subject)
}

func (vm *VM) raiseFrozenError(subject string) {
	vm.Abort(diag.Errorf("map may not change %s: state that outlives a row is frozen, or the result would depend on "+
		"scheduling", subject).
		WithHint("create it inside map, %s", sharedStateHint))
}
