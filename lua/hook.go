package lua

import (
	"github.com/yuin/gopher-lua/ast"

	glua "github.com/yuin/gopher-lua"
)

// A term is a translated expression. Exactly one of its first four fields is set.
type term struct {
	value  Value    // a constant
	column *column  // a read of the current row
	hook   *hook    // a call to Go
	code   ast.Expr // any other expression, evaluated by the VM

	isMultiValued bool // yields any number of values
	isPure        bool // code has no side effects, and its value is unaffected by those of the enclosing expression
}

func (x term) hasNoSideEffects() bool { return x.isPure || x.value != nil || x.column != nil }

// A hook is an operation implemented in Go: a store, a concatenation or a builtin call. Constants, columns and nested
// hooks are bound at compile time; the VM passes the other operands as arguments.
type hook struct {
	location   *location
	args       []ast.Expr
	isPure     bool // every element of args is pure
	isVariadic bool // the last element of args is multi-valued

	// Both functions read args from the stack of state, above base.
	evaluateFirst func(state *glua.LState, base int) Value
	evaluateAll   func(state *glua.LState, base int) *Call // if multi-valued; the caller ends the Call
}

// An operand is the source of one input value of a hook.
type operand struct {
	value         Value
	column        *column
	hook          *hook
	offset        int // stack offset of the value, or of the nested hook's first argument
	isMultiValued bool
}

const maxHookArgs = 32

// newHook creates a hook with terms as its operands. A nested hook runs after the VM has evaluated all arguments, so it
// is bound only if the terms after it are pure.
func (t *translator) newHook(node ast.PositionHolder, terms []term) (*hook, []operand) {
	goHook := &hook{location: &location{node, t.function}, isPure: true}
	isBound := make([]bool, len(terms))
	isPureAfter := true
	argumentCount := 0
	for i := len(terms) - 1; i >= 0; i-- {
		switch nestedHook := terms[i].hook; {
		case nestedHook != nil:
			isBound[i] = isPureAfter && !nestedHook.isVariadic &&
				(len(nestedHook.args) == 0 || argumentCount+len(nestedHook.args) <= maxHookArgs)
			isPureAfter = isBound[i] && nestedHook.isPure
			argumentCount += len(nestedHook.args)
		case terms[i].code != nil:
			isPureAfter = isPureAfter && terms[i].isPure
			argumentCount++
		}
	}
	goHook.isPure = isPureAfter
	operands := make([]operand, len(terms))
	for i, x := range terms {
		operands[i] = operand{column: x.column, offset: len(goHook.args), isMultiValued: x.isMultiValued}
		switch {
		case x.value != nil:
			operands[i].value = t.recordValueUse(x.value)
		case isBound[i]:
			operands[i].hook = x.hook
			goHook.args = append(goHook.args, x.hook.args...)
		case x.column == nil:
			goHook.args = append(goHook.args, t.emitTerm(x))
			goHook.isVariadic = x.isMultiValued
		}
	}
	return goHook, operands
}

func (vm *VM) evaluateOperand(o *operand, state *glua.LState, base int) Value {
	switch {
	case o.value != nil:
		return o.value
	case o.column != nil:
		return vm.readColumn(o.column)
	case o.hook != nil:
		return o.hook.evaluateFirst(state, base+o.offset)
	}
	return state.Get(base + o.offset + 1)
}

// beginHookCall starts a Call whose arguments are the operands.
func (vm *VM) beginHookCall(name string, goHook *hook, operands []operand, state *glua.LState, base int) *Call {
	c := vm.beginCall(name)
	for i := range operands {
		switch o := &operands[i]; {
		case o.value != nil:
			c.args = append(c.args, o.value)
		case o.column != nil && o.column.isText(vm.row):
			c.args = append(c.args, boxString(&vm.row.Fields[o.column.index].Text))
		case !o.isMultiValued:
			c.args = append(c.args, vm.evaluateOperand(o, state, base))
		case o.hook != nil:
			c.args = append(c.args, o.hook.evaluateAll(state, base+o.offset).results...)
			vm.callDepth--
		default:
			for stackIndex, top := base+o.offset+1, state.GetTop(); stackIndex <= top; stackIndex++ {
				c.args = append(c.args, state.Get(stackIndex))
			}
		}
	}
	vm.hookLocation = goHook.location
	return c
}

// newUnaryHook, newBinaryHook and newVariadicHook create single-valued hooks.

func (t *translator) newUnaryHook(node ast.PositionHolder, x term, f func(Value) Value) term {
	vm := t.vm
	goHook, operands := t.newHook(node, []term{x})
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		a := vm.evaluateOperand(&operands[0], state, base)
		vm.hookLocation = goHook.location
		return f(a)
	}
	return term{hook: goHook}
}

func (t *translator) newBinaryHook(node ast.PositionHolder, x, y term, f func(a, b Value) Value) term {
	vm := t.vm
	goHook, operands := t.newHook(node, []term{x, y})
	first, second := &operands[0], &operands[1]
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		a, b := vm.evaluateOperand(first, state, base), vm.evaluateOperand(second, state, base)
		vm.hookLocation = goHook.location
		vm.sliceSteps--
		return f(a, b)
	}
	return term{hook: goHook}
}

func (t *translator) newVariadicHook(node ast.PositionHolder, terms []term, f func(*Call) Value) term {
	vm := t.vm
	goHook, operands := t.newHook(node, terms)
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		result := f(vm.beginHookCall("", goHook, operands, state, base))
		vm.callDepth--
		return result
	}
	return term{hook: goHook}
}

// newFieldHook creates the hook for object.name, with an inline cache of the entry index.
func (t *translator) newFieldHook(node ast.PositionHolder, object term, name string) term {
	vm := t.vm
	key := Value(glua.LString(name))
	cachedIndex := 0
	goHook, operands := t.newHook(node, []term{object})
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		v := vm.evaluateOperand(&operands[0], state, base)
		if table, ok := AsTable(v); ok {
			if cachedIndex < 0 || cachedIndex >= len(table.entries) || !table.entries[cachedIndex].hasKey(name) {
				cachedIndex = table.findStringEntry(name)
			}
			if cachedIndex >= 0 && table.entries[cachedIndex].value != nil {
				return table.entries[cachedIndex].value
			}
		}
		vm.hookLocation = goHook.location
		return vm.Index(v, key)
	}
	return term{hook: goHook}
}

// newStoreHook creates the hook for object[key] = value, with an inline cache of the entry index.
func (t *translator) newStoreHook(node ast.PositionHolder, object, key, value term) ast.Stmt {
	vm := t.vm
	cachedIndex := 0
	name, isName := AsString(key.value)
	goHook, operands := t.newHook(node, []term{object, key, value})
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		o := vm.evaluateOperand(&operands[0], state, base)
		storeKey := vm.evaluateOperand(&operands[1], state, base)
		v := vm.evaluateOperand(&operands[2], state, base)
		vm.hookLocation = goHook.location
		vm.sliceSteps -= stepsPerCall
		switch table, ok := AsTable(o); {
		case ok && isName && table.replaceEntryValue(cachedIndex, name, v):
		case ok && table.meta == nil:
			cachedIndex = vm.setEntry(table, storeKey, v)
		default:
			vm.setIndex(o, storeKey, v)
			if ok && isName {
				cachedIndex = table.findStringEntry(name)
			}
		}
		return NilValue
	}
	return t.emitCallStatement(term{hook: goHook})
}

// newBuiltinHook creates the hook that calls f with terms as its arguments.
func (t *translator) newBuiltinHook(node ast.PositionHolder, name string, f Function, terms []term) term {
	vm := t.vm
	goHook, operands := t.newHook(node, terms)
	goHook.evaluateAll = func(state *glua.LState, base int) *Call {
		c := vm.beginHookCall(name, goHook, operands, state, base)
		f(c)
		return c
	}
	goHook.evaluateFirst = func(state *glua.LState, base int) Value {
		c := vm.beginHookCall(name, goHook, operands, state, base)
		f(c)
		vm.callDepth--
		if len(c.results) == 0 {
			return NilValue
		}
		return c.results[0]
	}
	return term{hook: goHook, isMultiValued: true}
}

// emitTerm converts x to an expression for the gopher-lua compiler.
func (t *translator) emitTerm(x term) ast.Expr {
	vm := t.vm
	goHook := x.hook
	var goFunction glua.LGFunction
	switch {
	case x.code != nil:
		return x.code
	case x.value != nil:
		return t.emitConstant(t.recordValueUse(x.value))
	case x.column != nil:
		if name, ok := t.allocatePreload(x.column); ok {
			return setLocation(t, x.column.location.node, newIdentifier(name))
		}
		goHook = &hook{location: x.column.location}
		goFunction = func(state *glua.LState) int {
			state.Push(vm.readColumn(x.column))
			vm.hookLocation = nil
			return 1
		}
	case x.isMultiValued:
		goFunction = func(state *glua.LState) int {
			c := goHook.evaluateAll(state, 0)
			vm.hookLocation = nil
			return c.endCall(state)
		}
	default:
		goFunction = func(state *glua.LState) int {
			state.Push(goHook.evaluateFirst(state, 0))
			vm.hookLocation = nil
			return 1
		}
	}
	callee := t.emitConstant(&glua.LFunction{IsG: true, GFunction: goFunction})
	return setLocation(
		t,
		goHook.location.node,
		&ast.FuncCallExpr{Func: callee, Args: goHook.args, AdjustRet: !x.isMultiValued},
	)
}

// emitCallStatement converts call to a statement.
func (t *translator) emitCallStatement(call term) ast.Stmt {
	return &ast.FuncCallStmt{Expr: t.emitTerm(call)}
}
