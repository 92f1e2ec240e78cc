package lua

import (
	"context"
	"time"

	"github.com/hferry/hferry/lua/diag"
)

// Resource limits. A step is one VM instruction, or equivalent work in Go.
const (
	maxRowSteps       = 200_000_000
	maxRowBytes       = 512 << 20
	largeRowBytes     = 64 << 20 // see largeRowLock
	maxRowOutputBytes = 2 << 30
	maxTopLevelSteps  = 600_000_000
	maxTopLevelBytes  = 1 << 30

	maxFrames         = 16_000
	maxCallDepth      = maxFrames // nested Go function calls
	maxRegisters      = 4 << 20
	maxProtectLevels  = 200 // nested pcalls, as in Lua
	reducedStackLevel = 8   // from this pcall depth on, stacks are smaller, to bound their total memory
)

// Step costs of operations, and estimated object sizes in bytes.
const (
	stepsPerCall         = 3
	stepsPerSlice        = 1 << 16 // interval between context cancellation checks
	bytesPerStep         = 32
	valueBytes           = 16
	entryBytes           = 96
	tableBytes           = 176
	functionBytes        = 128
	compiledBytesPerByte = 200
)

const (
	stackOverflow     = "stack overflow"
	stackOverflowHint = "check for infinite recursion, or rewrite the recursion as a loop"
)

type budget struct {
	sliceSteps        int // steps remaining until the next cancellation check
	remainingSteps    int
	availableBytes    int // bytes that may be allocated before reachable memory must be measured
	allocatedBytes    int
	outputBytes       int
	stepLimit         int
	byteLimit         int
	holdsLargeRowLock bool // the current row holds largeRowLock
	isSpeculative     bool // see MapRowSpeculatively
	ctx               context.Context

	// A table that FromField is still building is not visible to measureReachableBytes.
	isBuilding           bool
	allocatedBeforeBuild int
	// The last measured size of a sequential script's state, and the bytes allocated since that measurement.
	retainedBytes, allocatedSinceMeasure int
}

func (b *budget) resetBudget(steps, bytes int) {
	b.sliceSteps = stepsPerSlice
	b.remainingSteps = steps - stepsPerSlice
	b.stepLimit = steps
	b.availableBytes = bytes
	b.byteLimit = bytes
	b.allocatedBytes = 0
	b.outputBytes = 0
}

// getLargeRowBytes returns the memory that a row may use without holding largeRowLock.
func (b *budget) getLargeRowBytes() int { return min(largeRowBytes, b.byteLimit/8) }

// Step counts stepCount against the step limit. It aborts the job if that is exceeded or vm.ctx is canceled.
func (vm *VM) Step(stepCount int) {
	vm.sliceSteps -= stepCount
	if vm.sliceSteps < 0 {
		vm.startNextSlice()
	}
}

func (vm *VM) startNextSlice() {
	if vm.ctx.Err() != nil {
		vm.Fatalf("%w", context.Cause(vm.ctx))
	}
	vm.remainingSteps += vm.sliceSteps - stepsPerSlice
	vm.sliceSteps = stepsPerSlice
	if vm.remainingSteps < 0 {
		vm.Abort(diag.Errorf("%s took more than %d million steps", vm.describePhase(), vm.stepLimit/1_000_000).
			WithHint("check for an infinite loop or a backtracking pattern"))
	}
}

func (vm *VM) describePhase() string {
	if vm.IsAfterRows() {
		return "the call"
	}
	if vm.row != nil {
		return "the row"
	}
	return "the top level"
}

// A stepCounter is a context that is never canceled. It counts instructions: gopher-lua calls Done before each one.
type stepCounter struct {
	vm *VM
}

func (c stepCounter) Done() <-chan struct{} {
	c.vm.Step(1)
	return nil
}

func (stepCounter) Err() error                  { return nil }
func (stepCounter) Deadline() (time.Time, bool) { return time.Time{}, false }
func (stepCounter) Value(any) any               { return nil }

// chargeMemory deducts bytes from the memory budget. Call it before allocating.
func (vm *VM) chargeMemory(bytes int) {
	if bytes > vm.availableBytes || bytes < 0 {
		vm.recomputeMemoryUsage(bytes)
	}
	vm.availableBytes -= bytes
	vm.allocatedBytes += bytes
	vm.Step(bytes / bytesPerStep)
}

// recomputeMemoryUsage resets availableBytes from the reachable memory, or aborts the job if requestedBytes does not
// fit in the limit.
func (vm *VM) recomputeMemoryUsage(requestedBytes int) {
	requiredBytes := vm.byteLimit
	if requestedBytes >= 0 && requestedBytes <= vm.byteLimit {
		requiredBytes = max(vm.measureReachableBytes()-vm.retainedBytes, 0) + requestedBytes
	}
	if vm.row != nil && !vm.holdsLargeRowLock {
		if requiredBytes < vm.getLargeRowBytes()/2 {
			vm.availableBytes = vm.getLargeRowBytes() - requiredBytes + requestedBytes
			return
		}
		vm.acquireLargeRowLock()
	}
	freeBytes := vm.byteLimit - requiredBytes
	if freeBytes < vm.byteLimit/8 && vm.byteLimit == GetMemoryLimit() {
		vm.Fatalf("%w, or check for unbounded growth of a string or a table", &MemoryError{vm.describePhase()})
	}
	if freeBytes < vm.byteLimit/8 {
		vm.Abort(diag.Errorf("%s needs more than %d MiB of memory", vm.describePhase(), vm.byteLimit>>20).
			WithHint("check for unbounded growth of a string or a table"))
	}
	vm.availableBytes = freeBytes + requestedBytes
}

// largeRowLock admits one memory-intensive row at a time. Without it, an infinite loop would allocate up to the limit
// in every worker simultaneously.
var largeRowLock = make(chan struct{}, 1)

func (vm *VM) acquireLargeRowLock() {
	if vm.isSpeculative {
		vm.Abort(errLargeSpeculativeRow)
	}
	select {
	case largeRowLock <- struct{}{}:
		vm.holdsLargeRowLock = true
	case <-vm.ctx.Done():
		vm.Fatalf("%w", context.Cause(vm.ctx))
	}
}

// ChargeOutput counts bytes against the per-row output limit; the job buffers output until the row ends.
func (vm *VM) ChargeOutput(bytes int) {
	vm.outputBytes += bytes
	if vm.outputBytes > vm.getLargeRowBytes() && vm.row != nil && !vm.holdsLargeRowLock {
		vm.acquireLargeRowLock()
	}
	if vm.outputBytes > GetMemoryLimit() {
		vm.Fatalf("%w, or check for an infinite loop", &MemoryError{"the output of " + vm.describePhase()})
	}
	if vm.outputBytes > maxRowOutputBytes {
		vm.Abort(diag.Errorf("%s wrote more than %d MiB", vm.describePhase(), maxRowOutputBytes>>20).
			WithHint("check for an infinite loop"))
	}
}
