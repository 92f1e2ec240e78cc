package lua

import (
	"fmt"
	"math"
	"sync/atomic"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// memoryLimit is process-wide, like the garbage collector's limit and largeRowLock. 0 means no limit.
var memoryLimit atomic.Int64

// SetMemoryLimit sets the share of --memory that one large row, or the state of a sequential script, may use.
func SetMemoryLimit(bytes int64) { memoryLimit.Store(bytes) }

// GetMemoryLimit returns the limit set by SetMemoryLimit, or math.MaxInt if there is none.
func GetMemoryLimit() int {
	if limit := memoryLimit.Load(); limit > 0 {
		return int(limit)
	}
	return math.MaxInt
}

// A MemoryError reports that Subject exceeds the memory limit. Because that depends on --memory, it aborts the job and
// never counts as a bad row.
type MemoryError struct {
	Subject string
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("%s does not fit in %d MiB, its share of --memory", e.Subject, GetMemoryLimit()>>20)
}

// ListHints implements diag.Hinter.
func (*MemoryError) ListHints() []string { return []string{"raise --memory"} }

// checkRetainedState returns an error if a sequential script holds more than the memory limit between rows. The state
// is measured only if the allocated bytes could exceed the limit.
func (vm *VM) checkRetainedState(row *Row) *Error {
	limit := GetMemoryLimit()
	vm.allocatedSinceMeasure += vm.allocatedBytes + estimateRowBytes(row)
	if vm.allocatedSinceMeasure <= max(limit-vm.retainedBytes, limit/8) {
		return nil
	}
	vm.sliceSteps = math.MaxInt // the measurement does not count against the row's step limit
	vm.retainedBytes = vm.measureReachableBytes()
	vm.allocatedSinceMeasure = 0
	if vm.retainedBytes <= limit {
		return nil
	}
	cause := diag.Wrap(&MemoryError{"the state of the sequential script"}).WithHint("retain less data between rows")
	return newFatalError(cause, position{})
}

// dropRowReferences empties the pools and stacks that still refer to a large row's values, which every worker would
// otherwise keep reachable.
func (vm *VM) dropRowReferences() {
	clear(vm.stringSlab[:cap(vm.stringSlab)])
	vm.tablePool = nil
	vm.usedTableCount = 0
	vm.calls = nil
	vm.currentRow.nestedTables = nil
	vm.exactValues.rowPending = nil
	vm.exactValues.rowIndex = nil
	vm.state = vm.newState(maxFrames)
	vm.states = []*glua.LState{vm.state}
}

const fieldBytes = 48

// estimateRowBytes returns the memory that a script uses by retaining row.
func estimateRowBytes(row *Row) int {
	size := tableBytes + estimateFieldsBytes(row.Fields)
	if row.Record != nil {
		for i := range row.Record.Len() {
			_, field := row.Record.At(i)
			size += estimateFieldsBytes([]Field{field})
		}
	}
	return size
}

func estimateFieldsBytes(fields []Field) int {
	size := fieldBytes * len(fields)
	for i := range fields {
		size += len(fields[i].Text)
		if nested := fields[i].Nested; nested != nil {
			size += fieldBytes + estimateFieldsBytes(nested.Values)
		}
	}
	return size
}
