package lua

import (
	glua "github.com/yuin/gopher-lua"
)

// A script's metatables are hidden from gopher-lua. Every value has an internal metatable instead, whose handlers
// dispatch to the script's metamethod or raise the standard Lua error.
//
// Workaround "text-in-arithmetic": the VM parses "0123" as octal, but it tries these handlers first.

const arithmeticAction = "perform arithmetic on"

var operators = map[string]struct {
	event string
	apply func(a, b float64) float64
}{
	"+":   {"__add", func(a, b float64) float64 { return a + b }},
	"-":   {"__sub", func(a, b float64) float64 { return a - b }},
	"*":   {"__mul", func(a, b float64) float64 { return a * b }},
	"/":   {"__div", func(a, b float64) float64 { return a / b }},
	"%":   {"__mod", Mod},
	"^":   {"__pow", Pow},
	"neg": {"__unm", func(a, _ float64) float64 { return -a }},
}

func (vm *VM) installEvents() {
	newHandler := func(f func(a, b Value) Value) Value {
		return &glua.LFunction{IsG: true, GFunction: func(state *glua.LState) int {
			vm.Step(stepsPerCall)
			state.Push(f(state.Get(1), state.Get(state.GetTop())))
			return 1
		}}
	}
	commonHandlers := map[string]Value{
		"__index": newHandler(vm.Index),
		"__call":  vm.NewFunction("", handleCallEvent),
	}
	for _, operator := range operators {
		commonHandlers[operator.event] = newHandler(
			func(a, b Value) Value { return vm.evaluateArithmetic(operator.event, operator.apply, a, b) },
		)
	}
	lengthHandlers := map[string]Value{"__len": newHandler(func(v, _ Value) Value { return vm.getLength(v) })}
	comparisonHandlers := map[string]Value{
		"__eq": newHandler(func(a, b Value) Value { return BoolValue(vm.Equal(a, b)) }),
		"__lt": newHandler(func(a, b Value) Value { return BoolValue(vm.LessThan(a, b)) }),
		"__le": newHandler(func(a, b Value) Value { return BoolValue(vm.isLessOrEqual(a, b)) }),
	}
	newMetatable := func(extraHandlers map[string]Value) *glua.LTable {
		table := vm.state.CreateTable(0, len(commonHandlers)+len(extraHandlers))
		for _, handlers := range []map[string]Value{commonHandlers, extraHandlers} {
			for event, handler := range handlers {
				table.RawSetString(event, handler)
			}
		}
		return table
	}
	vm.plainEvents = newMetatable(nil)
	vm.metaEvents = newMetatable(comparisonHandlers)
	vm.viewEvents = newMetatable(lengthHandlers)
	vm.stringEvents = newMetatable(nil)
	vm.state.SetMetatable(glua.LString(""), vm.stringEvents)
	for _, v := range []Value{NilValue, True, glua.LNumber(0), vm.trampoline, NullValue} {
		vm.state.SetMetatable(v, vm.viewEvents)
	}
	vm.stringMeta = vm.NewTable(0, 1)
	vm.indexEvent = commonHandlers["__index"]
	vm.undefinedGlobalHints = map[globalReference]string{}
}

// SetStringMethods sets the table in which s:name() looks up name. methods must come from NewModule.
func (vm *VM) SetStringMethods(methods *Table) {
	vm.SetString(vm.stringMeta, "__index", methods.Value())
	vm.stringEvents.RawSetString("__index", methods.Value())
}

func (vm *VM) isStringMethod(name string) bool {
	methods, ok := AsTable(vm.stringMeta.GetString("__index"))
	return ok && !IsNil(methods.GetString(name))
}

// Metatable returns the metatable of v, or nil.
func (vm *VM) Metatable(v Value) *Table {
	if _, ok := v.(glua.LString); ok && !vm.frozen {
		vm.stringEvents.RawSetString("__index", vm.indexEvent) // the script can now modify it
	}
	return vm.getMetatable(v)
}

func (vm *VM) getMetatable(v Value) *Table {
	if table, ok := AsTable(v); ok {
		return table.meta
	}
	if _, ok := v.(glua.LString); ok {
		return vm.stringMeta
	}
	return nil
}

// getMetamethod returns v's handler for event, or nil (not NilValue) if there is none.
func (vm *VM) getMetamethod(v Value, event string) Value {
	if meta := vm.getMetatable(v); meta != nil {
		if entryIndex := meta.findStringEntry(event); entryIndex >= 0 {
			return meta.entries[entryIndex].value
		}
	}
	return nil
}

func (vm *VM) getBinaryMetamethod(a, b Value, event string) Value {
	if handler := vm.getMetamethod(a, event); handler != nil {
		return handler
	}
	return vm.getMetamethod(b, event)
}

const maxIndexChain = 100

// Index evaluates v[key].
func (vm *VM) Index(v, key Value) Value {
	for chainDepth := range maxIndexChain {
		table, isTable := AsTable(v)
		if isTable {
			if row, ok := table.view.(*rowView); ok {
				return row.evaluateIndex(key)
			}
			if value := table.Get(key); table.meta == nil || !IsNil(value) {
				return value
			}
		}
		handler := vm.getMetamethod(v, "__index")
		switch {
		case handler == nil && isTable:
			return NilValue
		case handler == nil:
			vm.raiseIndexError(v, chainDepth)
		case IsFunction(handler):
			return vm.Call1(handler, v, key)
		}
		v = handler
	}
	vm.Errorf("loop in gettable")
	return nil
}

// setIndex executes v[key] = value.
func (vm *VM) setIndex(v, key, value Value) {
	for chainDepth := range maxIndexChain {
		table, isTable := AsTable(v)
		handler := vm.getMetamethod(v, "__newindex")
		switch {
		case isTable && (handler == nil || !IsNil(table.Get(key))):
			vm.Set(table, key, value)
			return
		case handler == nil:
			vm.raiseIndexError(v, chainDepth)
		case IsFunction(handler):
			vm.Call1(handler, v, key, value)
			return
		}
		v = handler
	}
	vm.Errorf("loop in settable")
}

func (vm *VM) raiseIndexError(v Value, chainDepth int) {
	if chainDepth > 0 {
		vm.raiseOperandError("index", v, variableName{})
	}
	vm.raiseOperandError("index", v, vm.getLocation().getOperandName(0))
}

func handleCallEvent(c *Call) {
	c.results = c.CallAll(c.results, c.getCallHandler(c.Arg(1)), c.args...)
}

func (vm *VM) getCallHandler(v Value) Value {
	handler := vm.getMetamethod(v, "__call")
	if !IsFunction(handler) {
		vm.raiseOperandError("call", v, vm.getLocation().getCalleeName())
	}
	return handler
}

func (vm *VM) evaluateArithmetic(event string, apply func(a, b float64) float64, a, b Value) Value {
	left, isLeftNumber := vm.ToNumber(a)
	right, isRightNumber := vm.ToNumber(b)
	if isLeftNumber && isRightNumber {
		return vm.Num(apply(left, right))
	}
	if handler := vm.getBinaryMetamethod(a, b, event); handler != nil {
		return vm.Call1(handler, a, b)
	}
	if isLeftNumber {
		vm.raiseOperandError(arithmeticAction, b, vm.getLocation().getOperandName(1))
	}
	vm.raiseOperandError(arithmeticAction, a, vm.getLocation().getOperandName(0))
	return nil
}

func (vm *VM) getLength(v Value) Value {
	table, ok := AsTable(v)
	if !ok {
		vm.raiseOperandError("get length of", v, vm.getLocation().getOperandName(0))
	}
	return vm.Num(float64(table.Len()))
}

// concatArguments joins the Call's arguments with `..`.
//
// Workaround "concat": the VM formats numbers with Go's syntax.
func (c *Call) concatArguments() Value {
	values := c.args
	for len(values) > 1 {
		lastIndex := len(values) - 1
		firstIndex := len(values)
		size := 0
		for ; firstIndex > 0; firstIndex-- {
			if s, ok := values[firstIndex-1].(glua.LString); ok {
				size += len(s)
			} else if _, ok := values[firstIndex-1].(glua.LNumber); !ok {
				break
			}
		}
		if firstIndex < lastIndex {
			values = append(values[:firstIndex], c.joinValues(values[firstIndex:], size))
			continue
		}
		handler := c.getBinaryMetamethod(values[lastIndex-1], values[lastIndex], "__concat")
		if handler == nil {
			operandIndex := lastIndex - 1
			if _, ok := ToText(values[operandIndex]); ok {
				operandIndex = lastIndex
			}
			c.raiseOperandError("concatenate", values[operandIndex], c.getLocation().getOperandName(operandIndex))
		}
		values = append(values[:lastIndex-1], c.Call1(handler, values[lastIndex-1], values[lastIndex]))
	}
	return values[0]
}

func (c *Call) joinValues(values []Value, textBytes int) Value {
	const longStringBytes, numberBytes = 1024, 24
	b := c.Buffer()
	if textBytes > longStringBytes {
		c.chargeMemory(textBytes)
		b = make([]byte, 0, textBytes+numberBytes*len(values))
	}
	for _, v := range values {
		if s, ok := v.(glua.LString); ok {
			b = append(b, s...)
		} else {
			b = c.AppendNumber(b, v)
		}
	}
	if textBytes > longStringBytes {
		return c.Text(castToString(b))
	}
	c.buffer = b
	return c.Text(c.Intern(b))
}

// Equal evaluates a == b.
func (vm *VM) Equal(a, b Value) bool {
	if a == b {
		return true
	}
	if _, ok := AsTable(a); !ok {
		return false
	}
	result, _ := vm.compareWithMetamethod("__eq", a, b)
	return result
}

// LessThan evaluates a < b.
func (vm *VM) LessThan(a, b Value) bool {
	switch left := a.(type) {
	case glua.LNumber:
		if right, ok := b.(glua.LNumber); ok {
			return left < right
		}
	case glua.LString:
		if right, ok := b.(glua.LString); ok {
			return left < right
		}
	}
	result, ok := vm.compareWithMetamethod("__lt", a, b)
	if !ok {
		vm.raiseCompareError(a, b)
	}
	return result
}

func (vm *VM) isLessOrEqual(a, b Value) bool {
	if result, ok := vm.compareWithMetamethod("__le", a, b); ok {
		return result
	}
	return !vm.LessThan(b, a)
}

func (vm *VM) compareWithMetamethod(event string, a, b Value) (result, ok bool) {
	handler := vm.getMetamethod(a, event)
	if handler == nil || a.Type() != b.Type() || handler != vm.getMetamethod(b, event) {
		return false, false
	}
	return Truthy(vm.Call1(handler, a, b)), true
}

func (vm *VM) raiseCompareError(a, b Value) {
	panic(vm.newCompareError("attempt to compare " + TypeName(a) + " with " + TypeName(b)))
}
