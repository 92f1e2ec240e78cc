package stdlib

import (
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var writeFunctionNames = []string{"put", "delete", "copy", "emit", "group"}

// lintScript returns an error for mistakes that are valid Lua but would silently drop or alter the job's output.
func (vm *VM) lintScript() error {
	if !vm.hasMap || !slices.ContainsFunc(writeFunctionNames, vm.ReferencesGlobal) {
		return nil
	}
	for _, chunk := range vm.chunks {
		for _, diagnostic := range chunk.Diagnostics() {
			var err error
			switch {
			case diagnostic.Kind == lua.RoundedInteger:
				literal := lua.EscapeUnprintable(diagnostic.Text)
				err = diagnostic.Wrap(
					diag.Errorf("the integer %s is past 2^53, so a Lua number would round it", literal).
						WithHint("write it in quotes, which put, bytes.long and %%d take exactly; for Long.MAX_VALUE " +
							"minus a time, use rowkey.reverse_time"),
				)
			case chunk != vm.script.mainChunk:
			case diagnostic.Kind == lua.PassedGlobal &&
				(diagnostic.Callee == "" || slices.Contains(writeFunctionNames, diagnostic.Callee)) &&
				vm.isAlwaysNil(diagnostic.Text):
				err = diagnostic.Wrap(
					diag.Errorf("the global '%s' is never set, so it would be nil in every row", diagnostic.Text).
						WithHint("%s", vm.lua.GetUndefinedGlobalHint(diagnostic.Text, chunk)),
				)
			case diagnostic.Kind == lua.LocalTable || diagnostic.Kind == lua.GlobalTable:
				err = vm.checkUnusedTable(diagnostic)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (vm *VM) isUnset(global string) bool { return lua.IsNil(vm.lua.Globals().GetString(global)) }

func (vm *VM) isAlwaysNil(global string) bool {
	hasIndirectAccess := vm.lua.Globals().Metatable() != nil ||
		slices.ContainsFunc([]string{"_G", "setfenv", "getfenv", "loadstring", "load"}, vm.ReferencesGlobal)
	return vm.isUnset(global) && !hasIndirectAccess &&
		!slices.ContainsFunc(vm.chunks, func(c *lua.Chunk) bool { return c.AssignsGlobal(global) })
}

// checkUnusedTable returns an error if diagnostic is an unused table that is probably a misspelled or local `input`
// or `output`.
func (vm *VM) checkUnusedTable(diagnostic lua.Diagnostic) error {
	intendedName := diag.FindClosestName(diagnostic.Text, []string{"input", "inputs", "output"})
	if intendedName == "" || !vm.isUnset(intendedName) ||
		diagnostic.Kind == lua.GlobalTable &&
			slices.ContainsFunc(vm.chunks[1:], func(c *lua.Chunk) bool { return c.ReferencesGlobal(diagnostic.Text) }) {
		return nil
	}
	const hint = "if it holds the job's settings, write `%s = { ... }`, without `local`; otherwise remove it"
	return diagnostic.Wrap(diag.Errorf("the table '%s' is never read", diagnostic.Text).WithHint(hint, intendedName))
}
