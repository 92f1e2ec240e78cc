package lua

import (
	"fmt"
	"math"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// A Function is a Go function callable from Lua. It reads its arguments from c and pushes its results.
type Function func(c *Call)

// A Builtin is a Function with metadata for the optimiser.
type Builtin struct {
	Name string
	Call Function
	// Specialise, if set, returns a faster Function for one call site, or nil. That Function receives the same
	// arguments and must behave exactly like Call, errors included. It belongs to one VM.
	Specialise func(site *Site) Function
	// TableArg, if not 0, is the number of an argument that the builtin neither retains nor modifies. See Site.Keys.
	TableArg int
	// IterationKind is List for ipairs and Map for pairs, so that a loop over a constant table can be unrolled.
	IterationKind Kind
}

// A Site holds the compile-time information about a call site.
type Site struct {
	// Keys, if not nil, lists the distinct string keys of the constructor passed as Builtin.TableArg. Specialise must
	// then return a Function, because the table is never built: the argument is nil, and Call.TableValues returns the
	// values in the order of Keys.
	Keys []string

	constants []Value
}

// Constant returns argument i (1-based) if it is a compile-time constant.
func (s *Site) Constant(i int) (Value, bool) {
	if i > len(s.constants) || s.constants[i-1] == nil {
		return nil, false
	}
	return s.constants[i-1], true
}

// String returns argument i if it is a compile-time constant string.
func (s *Site) String(i int) (string, bool) {
	v, _ := s.Constant(i)
	return AsString(v)
}

// A Call is one invocation of a Function. Arguments are numbered from 1. The typed accessors coerce an argument as Lua
// does, and raise Lua's "bad argument" error if coercion fails.
type Call struct {
	*VM
	name        string
	args        []Value
	tableValues []Value
	results     []Value
	buffer      []byte
	heldBytes   int // counted by Alloc; not visible to measureReachableBytes
}

// NArgs returns the number of arguments.
func (c *Call) NArgs() int { return len(c.args) }

// Args returns the arguments starting at number i. The slice is valid during the call.
func (c *Call) Args(i int) []Value { return c.args[min(i-1, len(c.args)):] }

// TableValues returns the values that correspond to Site.Keys.
func (c *Call) TableValues() []Value { return c.tableValues }

// Arg returns argument i, or NilValue if it is absent.
func (c *Call) Arg(i int) Value {
	if i > len(c.args) {
		return NilValue
	}
	return c.args[i-1]
}

// Has reports whether argument i is present and not nil.
func (c *Call) Has(i int) bool { return !IsNil(c.Arg(i)) }

// Any returns argument i, which is required but may be nil.
func (c *Call) Any(i int) Value {
	if i > len(c.args) {
		c.ArgErrorf(i, "value expected")
	}
	return c.args[i-1]
}

// String returns argument i as a string.
func (c *Call) String(i int) string {
	if s, ok := c.Arg(i).(glua.LString); ok {
		return string(s)
	}
	s, ok := c.CoerceToText(c.Arg(i))
	if !ok {
		c.TypeError(i, "string")
	}
	return s
}

// Number returns argument i as a number.
func (c *Call) Number(i int) float64 {
	n, ok := c.ToNumber(c.Arg(i))
	if !ok {
		c.TypeError(i, "number")
	}
	return n
}

// Int returns argument i truncated to an integer, as Lua's libraries do, and clamped to [-2^53, 2^53].
func (c *Call) Int(i int) int {
	n := c.Number(i)
	if math.IsNaN(n) {
		return -MaxExact
	}
	return int(max(-MaxExact, min(n, MaxExact)))
}

// Table returns argument i, which must be a table.
func (c *Call) Table(i int) *Table {
	t, ok := AsTable(c.Arg(i))
	if !ok {
		c.TypeError(i, "table")
	}
	return t
}

// Func returns argument i, which must be a function.
func (c *Call) Func(i int) Value {
	if !IsFunction(c.Arg(i)) {
		c.TypeError(i, "function")
	}
	return c.Arg(i)
}

// OptString is like String, but returns fallback if argument i is nil.
func (c *Call) OptString(i int, fallback string) string {
	if !c.Has(i) {
		return fallback
	}
	return c.String(i)
}

// OptInt is like Int, but returns fallback if argument i is nil.
func (c *Call) OptInt(i, fallback int) int {
	if !c.Has(i) {
		return fallback
	}
	return c.Int(i)
}

// TypeError raises the error for argument i not having the expected type.
func (c *Call) TypeError(i int, expected string) {
	actual := "no value"
	if i <= len(c.args) {
		actual = TypeName(c.Arg(i))
	}
	if s, ok := AsString(c.Arg(i)); ok && expected == "number" {
		c.ThrowArg(i, diag.Errorf("number expected, got string").
			WithHint("%s is not a number; test it with tonumber first", Quote(s)))
	}
	c.ArgErrorf(i, "%s expected, got %s", expected, actual)
}

// ArgErrorf is ThrowArg for a formatted message.
func (c *Call) ArgErrorf(i int, format string, args ...any) {
	c.ThrowArg(i, fmt.Errorf(format, args...))
}

// ThrowArg raises "bad argument #i to 'name' (cause)", with the hints of cause.
func (c *Call) ThrowArg(i int, cause error) {
	text := cause.Error()
	hint := strings.Join(diag.ListHints(cause), "; or ")
	name := c.name[strings.LastIndexByte(c.name, '.')+1:]
	argumentNumber, operandName := c.describeArgument(i)
	if hint == "" && operandName != "" && i <= len(c.args) && !c.Has(i) {
		hint = fmt.Sprintf("%s is nil; test for nil first, or give a default with `or`", operandName)
	}
	if argumentNumber == 0 {
		c.raiseError(fmt.Sprintf("calling '%s' on bad self (%s)", name, text), hint)
	}
	c.raiseError(fmt.Sprintf("bad argument #%d to '%s' (%s)", argumentNumber, name, text), hint)
}

// Alloc counts bytes against the memory limit. Call it before allocating: Go cannot recover from memory exhaustion.
func (c *Call) Alloc(bytes int) {
	c.chargeMemory(bytes)
	c.heldBytes += bytes
}

// Buffer returns an empty scratch buffer. It is private to c, so it stays valid across calls into Lua. Call Alloc for a
// result that may be much larger than the arguments.
func (c *Call) Buffer() []byte { return c.buffer[:0] }

const maxBufferBytes = 1 << 20

// PushBuffer appends a copy of b to the results, and recycles b, which must be derived from Buffer.
func (c *Call) PushBuffer(b []byte) {
	c.PushString(c.Intern(b))
	c.RecycleBuffer(b)
}

// RecycleBuffer retains b for the next call of Buffer.
func (c *Call) RecycleBuffer(b []byte) {
	if cap(b) > cap(c.buffer) && cap(b) <= maxBufferBytes {
		c.buffer = b
	}
}

// Push appends v to the results.
func (c *Call) Push(v Value) { c.results = append(c.results, v) }

// TakeResults removes and returns the pushed results. The slice is valid until the next Push.
func (c *Call) TakeResults() []Value {
	results := c.results
	c.results = results[:0]
	return results
}

// PushString appends s to the results without memory accounting; use it for constants and substrings of arguments.
func (c *Call) PushString(s string) { c.Push(c.Text(s)) }

// PushNumber appends n to the results.
func (c *Call) PushNumber(n float64) { c.Push(c.Num(n)) }

// PushInt appends n to the results.
func (c *Call) PushInt(n int) { c.Push(c.Num(float64(n))) }

// PushBool appends b to the results.
func (c *Call) PushBool(b bool) { c.Push(BoolValue(b)) }

// PushNil appends nil to the results.
func (c *Call) PushNil() { c.Push(NilValue) }

// beginCall returns a pooled Call with no arguments.
func (vm *VM) beginCall(name string) *Call {
	if vm.callDepth == len(vm.calls) {
		if vm.callDepth >= maxCallDepth {
			vm.raiseError(stackOverflow, stackOverflowHint)
		}
		vm.calls = append(vm.calls, &Call{VM: vm})
	}
	c := vm.calls[vm.callDepth]
	vm.callDepth++
	vm.Step(stepsPerCall)
	c.name = name
	c.args = c.args[:0]
	c.results = c.results[:0]
	c.heldBytes = 0
	return c
}

// endCall pushes c's results onto state, releases c and returns the result count.
func (c *Call) endCall(state *glua.LState) int {
	for _, v := range c.results {
		state.Push(v)
	}
	c.callDepth--
	return len(c.results)
}

// NewFunction wraps f as a Lua function value. A stateful f, such as an iterator, must call CheckMutable on its own
// value before it modifies its state.
func (vm *VM) NewFunction(name string, f Function) Value {
	vm.chargeMemory(functionBytes)
	return &glua.LFunction{IsG: true, GFunction: func(state *glua.LState) int {
		c := vm.beginCall(name)
		for i, n := 1, state.GetTop(); i <= n; i++ {
			c.args = append(c.args, state.Get(i))
		}
		f(c)
		return c.endCall(state)
	}}
}

// NewIterator wraps next as a table iterator, avoiding the overhead of a Call. next returns a nil key at the end.
func (vm *VM) NewIterator(name string, next func(t *Table, key Value) (nextKey, v Value)) Value {
	return &glua.LFunction{IsG: true, GFunction: func(state *glua.LState) int {
		t, ok := AsTable(state.Get(1))
		if !ok {
			vm.Errorf("bad argument #1 to '%s' (table expected, got %s)", name, TypeName(state.Get(1)))
		}
		vm.sliceSteps -= stepsPerCall
		nextKey, v := next(t, state.Get(2))
		state.Push(nextKey)
		if IsNil(nextKey) {
			return 1
		}
		state.Push(v)
		return 2
	}}
}

// NewBuiltin wraps b as a function value and registers it with the optimiser.
func (vm *VM) NewBuiltin(b Builtin) Value {
	f := vm.NewFunction(b.Name, b.Call)
	vm.builtins[f] = &b
	return f
}

// Call1 calls f with args and returns its first result. Errors propagate.
func (vm *VM) Call1(f Value, args ...Value) Value {
	state := vm.state
	vm.invoke(f, args, 1)
	result := state.Get(-1)
	state.Pop(1)
	return result
}

// CallAll calls f with args and appends all its results to dst. Errors propagate.
func (vm *VM) CallAll(dst []Value, f Value, args ...Value) []Value {
	state := vm.state
	base := state.GetTop()
	vm.invoke(f, args, glua.MultRet)
	for i, top := base+1, state.GetTop(); i <= top; i++ {
		dst = append(dst, state.Get(i))
	}
	state.SetTop(base)
	return dst
}

func (vm *VM) invoke(f Value, args []Value, results int) {
	vm.state.Push(f)
	for _, arg := range args {
		vm.state.Push(arg)
	}
	savedLocation := vm.hookLocation
	vm.hookLocation = nil
	vm.state.Call(len(args), results)
	vm.hookLocation = savedLocation
}

// A Slot is per-VM storage for a T, initially the zero value. Slots must be created at package level.
type Slot[T any] struct {
	index int
}

var slotCount int

// NewSlot allocates a Slot.
func NewSlot[T any]() Slot[T] {
	slotCount++
	return Slot[T]{slotCount - 1}
}

// Get returns vm's instance of T.
func (s Slot[T]) Get(vm *VM) *T {
	value, ok := vm.slots[s.index].(*T)
	if !ok {
		value = new(T)
		vm.slots[s.index] = value
	}
	return value
}
