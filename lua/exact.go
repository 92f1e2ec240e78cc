package lua

import (
	"maps"
	"math"
	"unsafe"
	"weak"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// An exactValueSet tracks the values that are exact numbers from the input. There are two kinds:
//
//   - a numeral: a string holding a number that a double cannot represent, which JSON encodes without quotes;
//   - a double of magnitude 2^53 or more, which could otherwise be an integer that arithmetic has rounded.
//
// Values are identified by the address in the interface's data word. Assignments, calls and table stores copy that
// word, and every operation that computes a value allocates a new one, so only unmodified values are in the set.
type exactValueSet struct {
	rowPending []*byte            // marked in this row, and not yet in rowIndex
	rowIndex   map[*byte]struct{} // built on the first lookup, since most rows need none
	retained   map[uintptr]weak.Pointer[byte]
	pruneSize  int // the size of retained at which collected values are removed
}

func getBoxAddress(v Value) *byte { return (*byte)((*interfaceHeader)(unsafe.Pointer(&v)).data) }

// markExact marks v, which must be newly boxed, and returns it.
func (vm *VM) markExact(v Value) Value {
	if !vm.frozen {
		return vm.exactValues.retainValue(v)
	}
	if vm.isInLongGroup() {
		return vm.exactValues.retainValue(reallocateBox(v))
	}
	vm.exactValues.rowPending = append(vm.exactValues.rowPending, getBoxAddress(v))
	return v
}

// reallocateBox returns the string or number v in a box that is not part of a slab.
func reallocateBox(v Value) Value {
	if text, isString := AsString(v); isString {
		return boxString(&text)
	}
	n, _ := AsNumber(v)
	return boxNumber(&n)
}

// retainValue marks v for as long as it is reachable, and returns it.
func (m *exactValueSet) retainValue(v Value) Value {
	const minPruneSize = 1024
	if m.retained == nil {
		m.retained = map[uintptr]weak.Pointer[byte]{}
	}
	if len(m.retained) >= m.pruneSize {
		maps.DeleteFunc(m.retained, func(_ uintptr, box weak.Pointer[byte]) bool { return box.Value() == nil })
		m.pruneSize = max(2*len(m.retained), minPruneSize)
	}
	box := getBoxAddress(v)
	m.retained[uintptr(unsafe.Pointer(box))] = weak.Make(box)
	return v
}

func (m *exactValueSet) resetRow() {
	m.rowPending = m.rowPending[:0]
	if len(m.rowIndex) > 0 {
		m.rowIndex = nil
	}
}

func (m *exactValueSet) contains(v Value) bool {
	if m.rowIndex == nil && len(m.rowPending) > 0 {
		m.rowIndex = map[*byte]struct{}{}
	}
	for _, box := range m.rowPending {
		m.rowIndex[box] = struct{}{}
	}
	m.rowPending = m.rowPending[:0]
	box := getBoxAddress(v)
	if _, ok := m.rowIndex[box]; ok {
		return true
	}
	return len(m.retained) > 0 && m.retained[uintptr(unsafe.Pointer(box))].Value() == box
}

// NewNumeral returns a string value that JSON encodes as a number. text must be a valid JSON number.
func (vm *VM) NewNumeral(text string) Value { return vm.markExact(vm.Text(text)) }

func (vm *VM) isNumeral(v Value) bool {
	s, _ := v.(glua.LString)
	return s != "" && (s[0] == '-' || s[0]-'0' <= 9) && vm.exactValues.contains(v)
}

// NewExactNumber returns n marked as exact: parsed rather than computed, and therefore not rounded.
func (vm *VM) NewExactNumber(n float64) Value {
	if math.Abs(n) >= MaxExact {
		return vm.markExact(vm.Num(n))
	}
	return vm.Num(n)
}

// IsExact reports whether the number v is below 2^53 in magnitude, or is from NewExactNumber.
func (vm *VM) IsExact(v Value) bool {
	n, _ := AsNumber(v)
	return math.Abs(n) < MaxExact || vm.exactValues.contains(v)
}

// mayBeRounded reports whether v is a computed number in the range in which doubles round 64-bit integers.
func (vm *VM) mayBeRounded(v Value) bool {
	n, _ := AsNumber(v)
	return math.Abs(n) >= MaxExact && math.Abs(n) <= 1<<64 && !vm.options.Lua51Numbers && !vm.exactValues.contains(v)
}

// CheckNotRounded raises an error if v may be a rounded integer. Call it before converting v to text.
func (vm *VM) CheckNotRounded(v Value) {
	if vm.mayBeRounded(v) {
		text, _ := ToText(v)
		vm.Throw(
			diag.Errorf("the number %s is between 2^53 and 2^64 in magnitude, so it may be a rounded integer", text).
				WithHint("compute a large integer exactly, as in decimal.add(decimal.mul(ms, 1000000), nanos); for a " +
					"floating-point value, use bytes.double or string.format's %%.17g"),
		)
	}
}

// AppendNumber appends the number v as `..` writes it. It raises an error if v may be a rounded integer.
func (vm *VM) AppendNumber(dst []byte, v Value) []byte {
	vm.CheckNotRounded(v)
	return vm.appendUncheckedNumber(dst, float64(v.(glua.LNumber)))
}

func (vm *VM) appendUncheckedNumber(dst []byte, n float64) []byte {
	if vm.options.Lua51Numbers {
		return appendLua51Number(dst, n)
	}
	return AppendExactNumber(dst, n)
}

// CoerceToText returns a string, or a number as AppendNumber writes it.
func (vm *VM) CoerceToText(v Value) (string, bool) {
	vm.CheckNotRounded(v)
	return vm.FormatForMessage(v)
}

// FormatForMessage is CoerceToText without the rounding check, for logs and errors.
func (vm *VM) FormatForMessage(v Value) (string, bool) {
	if n, ok := AsNumber(v); ok {
		var digits [32]byte
		return string(vm.appendUncheckedNumber(digits[:0], n)), true
	}
	return AsString(v)
}
