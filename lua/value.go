// Package lua runs Lua 5.1 on gopher-lua's parser, compiler and VM, adding bug workarounds, resource limits and an
// optimiser.
//
// A Chunk is source that has been parsed and resolved once; any number of VMs may share it. A VM belongs to one
// goroutine. It translates a Chunk's syntax tree before gopher-lua compiles it: translate.go, expression.go and
// loops.go avoid compiler bugs, hook.go routes stores and allocations through checks, and optimise.go recompiles each
// function after Freeze has made the state constant. Each comment that starts "Workaround" names a gopher-lua bug, and
// has a case in TestGopherLuaWorkarounds.
//
// Go functions take a *Call. Errorf, Throw and Abort raise errors by panicking, so these functions may run only under
// Run or MapRow. A Value created while a row is mapped is valid until that row ends, unless it is passed to VM.Persist.
// Go strings stay valid, but may pin a large buffer: clone those that are retained.
package lua

import (
	"fmt"
	"math"
	"unsafe"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// A Value is a Lua value. Go's == on Values implements Lua's rawequal.
type Value = glua.LValue

// Immutable singleton values, shared by all VMs.
var (
	NilValue  Value = glua.LNil
	True      Value = glua.LTrue
	False     Value = glua.LFalse
	NullValue Value = null{} // json.null
)

// null is not a glua.LUserData, which would hold one metatable for all VMs.
type null struct{}

func (null) String() string        { return "null" }
func (null) Type() glua.LValueType { return glua.LTUserData }

// BoolValue returns True or False.
func BoolValue(b bool) Value { return glua.LBool(b) }

// IsNil reports whether v is Lua's nil.
func IsNil(v Value) bool {
	_, ok := v.(*glua.LNilType)
	return ok
}

// Truthy reports whether v is neither nil nor false.
func Truthy(v Value) bool {
	if b, ok := v.(glua.LBool); ok {
		return bool(b)
	}
	return !IsNil(v)
}

// AsString returns v if it is a string, with no coercion.
func AsString(v Value) (string, bool) {
	s, ok := v.(glua.LString)
	return string(s), ok
}

// AsNumber returns v if it is a number, with no coercion.
func AsNumber(v Value) (float64, bool) {
	n, ok := v.(glua.LNumber)
	return float64(n), ok
}

// AsBool returns v if it is true or false.
func AsBool(v Value) (value, ok bool) {
	b, ok := v.(glua.LBool)
	return bool(b), ok
}

// IsFunction reports whether v is a function.
func IsFunction(v Value) bool {
	_, ok := v.(*glua.LFunction)
	return ok
}

// TypeName returns the result of Lua's type(v).
func TypeName(v Value) string { return v.Type().String() }

// ToText returns a string, or a number formatted by FormatNumber. Use VM.CoerceToText for output data.
func ToText(v Value) (string, bool) {
	switch v := v.(type) {
	case glua.LString:
		return string(v), true
	case glua.LNumber:
		return FormatNumber(float64(v)), true
	}
	return "", false
}

// ToNumber coerces v to a number as arithmetic does. An integer string above 2^53 in magnitude raises an error.
func (vm *VM) ToNumber(v Value) (float64, bool) {
	switch v := v.(type) {
	case glua.LNumber:
		return float64(v), true
	case glua.LString:
		vm.Step(len(v) / bytesPerStep)
		n, ok := ParseNumber(string(v))
		if ok && (n >= MaxExact || n <= -MaxExact) && isInexactInteger(string(v)) {
			vm.Throw(
				diag.Errorf("the integer %s is past 2^53, so a Lua number would round it", Quote(string(v))).
					WithHint("keep it as a string: decimal.add, sub, mul, div and compare are exact, and put and " +
						"bytes.long accept it"),
			)
		}
		return n, ok && (!math.IsInf(n, 0) || vm.options.Lua51Numbers) // "1e999" is out of range
	}
	return 0, false
}

// ToString implements Lua's tostring. Tables and functions show an ID, not an address, so output is deterministic.
func (vm *VM) ToString(v Value) Value {
	if handler := vm.getMetamethod(v, "__tostring"); handler != nil {
		return vm.Call1(handler, v)
	}
	switch typed := v.(type) {
	case glua.LString:
		return vm.Text(string(typed)) // a numeral becomes an ordinary string
	case glua.LNumber:
		var digits [32]byte
		return vm.Text(vm.Intern(vm.AppendNumber(digits[:0], v)))
	case *glua.LTable, *glua.LFunction:
		return vm.Text(fmt.Sprintf("%s: 0x%08x", TypeName(v), vm.getObjectID(v)))
	}
	return vm.Text(v.String())
}

// getObjectID returns a sequential ID for v. If the VM is frozen, IDs assigned during a row are discarded after it.
func (vm *VM) getObjectID(v Value) int {
	if n := vm.objectIDs[v] + vm.rowObjectIDs[v]; n > 0 {
		return n
	}
	objectIDs := &vm.objectIDs
	if vm.frozen {
		objectIDs = &vm.rowObjectIDs
	}
	if *objectIDs == nil {
		*objectIDs = map[Value]int{}
	}
	vm.chargeMemory(entryBytes)
	n := len(vm.objectIDs) + len(vm.rowObjectIDs) + 1
	(*objectIDs)[v] = n
	return n
}

// Converting a string or a float to an interface allocates. While the state is frozen nothing outlives its row, so
// the interface can point into the row itself, or into a slab that the next row reuses.
type interfaceHeader struct {
	itab, data unsafe.Pointer
}

var stringItab, numberItab = getItab(glua.LString("")), getItab(glua.LNumber(0))

func getItab(v Value) unsafe.Pointer { return (*interfaceHeader)(unsafe.Pointer(&v)).itab }

func boxString(s *string) Value {
	return *(*Value)(unsafe.Pointer(&interfaceHeader{stringItab, unsafe.Pointer(s)}))
}

func boxNumber(n *float64) Value {
	return *(*Value)(unsafe.Pointer(&interfaceHeader{numberItab, unsafe.Pointer(n)}))
}

// Text returns s as a Value without memory accounting; use it for constants and substrings.
func (vm *VM) Text(s string) Value {
	if n := len(vm.stringSlab); n < cap(vm.stringSlab) {
		vm.stringSlab = append(vm.stringSlab, s)
		return boxString(&vm.stringSlab[n])
	}
	return glua.LString(s)
}

// Num returns f as a Value.
func (vm *VM) Num(f float64) Value {
	const pageLength = 32 // a retained number pins its page
	if len(vm.numbers) == cap(vm.numbers) {
		vm.numbers = make([]float64, 0, pageLength)
	}
	n := len(vm.numbers)
	vm.numbers = vm.numbers[:n+1]
	vm.numbers[n] = f
	return boxNumber(&vm.numbers[n])
}

const textBlockBytes = 16 << 10

// Intern copies b into a string, and counts len(b) against the memory limit. While the VM is frozen, short strings
// share one allocation.
func (vm *VM) Intern(b []byte) string {
	vm.chargeMemory(len(b) + valueBytes)
	if !vm.frozen || len(b) == 0 || len(b) > textBlockBytes/8 || vm.isInLongGroup() {
		return string(b)
	}
	if len(b) > cap(vm.textBlock)-len(vm.textBlock) {
		vm.textBlock = make([]byte, 0, textBlockBytes)
	}
	start := len(vm.textBlock)
	vm.textBlock = append(vm.textBlock, b...)
	return unsafe.String(&vm.textBlock[start], len(b))
}

// castToString converts b to a string without copying. b must have no other references.
func castToString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
