package lua

import "errors"

// maxSpeculativeSteps is far below maxRowSteps: speculation saves little time on a row with more steps.
const maxSpeculativeSteps = 10_000_000

var errLargeSpeculativeRow = errors.New("the row is too large for speculative execution")

// MapRowSpeculatively is MapRow for a VM whose output is discarded. The row has a lower step limit, and fails instead
// of waiting for largeRowLock, which another VM of the same goroutine may hold.
func (vm *VM) MapRowSpeculatively(row *Row) *Error {
	vm.isSpeculative = true
	vm.beginRow(row)
	vm.stepLimit = maxSpeculativeSteps
	vm.remainingSteps = maxSpeculativeSteps
	return vm.mapRow(row)
}
