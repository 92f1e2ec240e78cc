package lua

import (
	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// maxShortGroupLength is the number of values after which a call of Reduce stops using shared buffers and per-row
// lists. Those would grow with the group, and one retained value would pin the entire shared buffer.
const maxShortGroupLength = 256

// reducerState holds the VM state for Reduce and Finish, which run after the last row.
type reducerState struct {
	pseudoRow  Row          // the result of VM.Row during Reduce or Finish
	nextValue  func() Value // nil unless Reduce is running
	valueCount int          // the number of values that the running Reduce has read
	iterator   Value
}

func (r *reducerState) isInLongGroup() bool { return r.valueCount > maxShortGroupLength }

// IsAfterRows reports whether Reduce or Finish is running.
func (vm *VM) IsAfterRows() bool { return vm.row == &vm.pseudoRow }

// CountParameters returns the number of named parameters of the function f.
func CountParameters(f Value) int {
	function := f.(*glua.LFunction)
	if function.IsG {
		return 0
	}
	return int(function.Proto.NumParameters)
}

// Reduce calls f with key and an iterator over the results of nextValue, which returns NilValue at the end. The step
// and output limits apply to each value. seed is the Row.Seed. After an error, the VM must not be used again.
func (vm *VM) Reduce(f Value, key []byte, seed uint64, nextValue func() Value) *Error {
	vm.beginCallAfterRows(seed)
	vm.nextValue = nextValue
	if vm.iterator == nil || !vm.frozen { // a frozen script cannot retain vm.iterator, so it is reused
		vm.iterator = vm.newValueIterator()
	}
	err := vm.runCallAfterRows(f, vm.Text(vm.Intern(key)), vm.iterator)
	vm.nextValue = nil
	vm.valueCount = 0
	return err
}

// Finish calls f with no arguments, under the limits of a row. After an error, the VM must not be used again.
func (vm *VM) Finish(f Value) *Error {
	vm.beginCallAfterRows(0)
	return vm.runCallAfterRows(f)
}

func (vm *VM) beginCallAfterRows(seed uint64) {
	vm.pseudoRow.Seed = seed
	vm.beginRow(&vm.pseudoRow)
}

func (vm *VM) runCallAfterRows(f Value, args ...Value) *Error {
	vm.callUnprotected(f, args...)
	err := vm.caughtError
	if err == nil && !vm.frozen {
		err = vm.checkRetainedState(vm.row)
	}
	vm.endRow()
	return err
}

func (vm *VM) newValueIterator() Value {
	iterator := &glua.LFunction{IsG: true}
	iterator.GFunction = func(state *glua.LState) int {
		if vm.iterator != Value(iterator) || vm.nextValue == nil {
			vm.Abort(diag.Errorf("the values iterator was called after its reduce call had returned").
				WithHint("copy the values into a table before reduce returns"))
		}
		value := vm.nextValue()
		if !IsNil(value) {
			vm.valueCount++
			vm.remainingSteps = maxRowSteps - stepsPerSlice
			vm.outputBytes = 0
		}
		state.Push(value)
		return 1
	}
	return iterator
}
