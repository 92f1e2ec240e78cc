package lua

import (
	"unsafe"

	glua "github.com/yuin/gopher-lua"
)

// A sizeEstimator sums the memory of values, excluding frozen ones.
type sizeEstimator struct {
	totalBytes int
	pending    []Value
	visited    map[unsafe.Pointer]bool
}

func (s *sizeEstimator) markVisited(pointer unsafe.Pointer) bool {
	if s.visited == nil {
		s.visited = map[unsafe.Pointer]bool{}
	}
	visited := s.visited[pointer]
	s.visited[pointer] = true
	return !visited
}

func (s *sizeEstimator) addValue(v Value) Value {
	const longStringBytes = 256
	switch v := v.(type) {
	case glua.LString:
		if len(v) < longStringBytes || s.markVisited(unsafe.Pointer(unsafe.StringData(string(v)))) {
			s.totalBytes += len(v) + valueBytes
		}
	case *glua.LTable:
		if table, _ := AsTable(v); !table.frozen && s.markVisited(unsafe.Pointer(v)) {
			s.totalBytes += tableBytes + 2*valueBytes*table.length + entryBytes*len(table.entries)
			if row, ok := table.view.(*rowView); ok && !row.reused {
				s.totalBytes += estimateRowBytes(row.row)
			}
			s.pending = append(s.pending, v)
		}
	case *glua.LFunction:
		if !isFrozen(v) && s.markVisited(unsafe.Pointer(v)) {
			s.totalBytes += functionBytes
			s.pending = append(s.pending, v)
		}
	}
	return v
}

func (s *sizeEstimator) computeTotal(vm *VM) int {
	const stepsPerObject = 20
	for len(s.pending) > 0 {
		v := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		replaceChildren(v, s.addValue)
	}
	vm.Step(len(s.visited) * stepsPerObject)
	return s.totalBytes
}

// SizeOf estimates the memory reachable from v, excluding frozen state.
func (vm *VM) SizeOf(v Value) int {
	var s sizeEstimator
	if !IsFunction(v) || vm.frozen { // an unfrozen function references all the globals
		s.addValue(v)
	}
	return s.computeTotal(vm)
}

// measureReachableBytes estimates the memory reachable from the script. Unlike Go's heap statistics, the result is
// independent of other workers.
func (vm *VM) measureReachableBytes() int {
	const maxMeasuredDepth = 1000
	var s sizeEstimator
	s.addValue(vm.globals.Value())
	s.addValue(vm.function)
	for _, nested := range vm.currentRow.nestedTables {
		s.addValue(nested)
	}
	if vm.isBuilding {
		s.totalBytes += vm.allocatedBytes - vm.allocatedBeforeBuild
	}
	for _, c := range vm.calls[:vm.callDepth] {
		s.totalBytes += c.heldBytes
		for _, v := range c.args {
			s.addValue(v)
		}
	}
	for _, state := range vm.states[:vm.protectLevel] {
		for level := 0; ; level++ {
			frame, ok := state.GetStack(level)
			if !ok {
				break
			}
			if level == maxMeasuredDepth {
				// GetStack takes time linear in level, so assume that all allocated memory is reachable.
				return vm.allocatedBytes
			}
			f, _ := state.GetInfo("f", frame, NilValue)
			s.addValue(f)
			for i := 1; ; i++ {
				name, v := state.GetLocal(frame, i)
				if name == "" {
					break
				}
				s.addValue(v)
			}
		}
	}
	return s.computeTotal(vm)
}
