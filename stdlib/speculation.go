package stdlib

import "github.com/hferry/hferry/lua"

// MapSpeculatively calls map only for its calls to the Host, and reports whether it raised an error that would end a
// job. The VM must be frozen, and must never be used for Map.
func (vm *VM) MapSpeculatively(row *lua.Row) (isFatal bool) {
	clear(vm.invariants) // a mispredicted row must not fail later ones
	err := vm.lua.MapRowSpeculatively(row)
	return err != nil && err.Severity == lua.Fatal
}

// IsMemoizing reports whether the running code's result will be reused for other rows, as inside cache() or require.
func (vm *VM) IsMemoizing() bool { return vm.memoizedCallDepth > 0 }
