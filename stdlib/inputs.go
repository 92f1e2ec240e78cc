package stdlib

import (
	"maps"
	"regexp"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A NamedInput is an entry of a script's `inputs` table.
type NamedInput struct {
	Settings Input
	// ReferencedColumns lists the columns that map can read from this input. Nil means all.
	ReferencedColumns []string
}

var inputNamePattern = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

const inputsExample = `inputs = { calls = {}, ports = { separator = ";" } }`

// readNamedInputs sets vm.Inputs from the global `inputs`. vm.Input must have been read.
func (vm *VM) readNamedInputs(c *lua.Call) {
	inputs := setting{c, vm.formatScriptName(), "inputs", c.Globals().GetString("inputs")}
	if lua.IsNil(inputs.value) {
		return
	}
	vm.Inputs = map[string]NamedInput{}
	c.ForEach(inputs.readTable(inputsExample), func(key, value lua.Value) {
		name, _ := lua.AsString(key)
		if _, isTable := lua.AsTable(value); !isTable || !inputNamePattern.MatchString(name) {
			const format = "%s: inputs[%s] is not a table of settings under a name of letters, digits, _ and -"
			c.Abort(diag.Errorf(format, inputs.script, describeValue(key)).
				WithHint("write %s, or `input = { ... }` for a single input", inputsExample).
				WithHint("if the table does not describe the job's inputs, declare it `local`"))
		}
		var settings Input
		inputs.newChild("."+name, value).readFields(settings.buildReaders())
		vm.Input.Sequential = vm.Input.Sequential || settings.Sequential
		vm.Inputs[name] = NamedInput{Settings: settings}
	})
	if len(vm.Inputs) == 0 {
		inputs.abortInvalid("a table with at least one name", inputsExample)
	}
	if declaresUnnamedInput(c) {
		vm.Inputs[""] = NamedInput{Settings: vm.Input}
	}
	c.DeclareInputs(slices.Sorted(maps.Keys(vm.Inputs)))
}

// declaresUnnamedInput reports whether the global `input` is set, and is not only the job-wide key `sequential`.
func declaresUnnamedInput(c *lua.Call) bool {
	input, isTable := lua.AsTable(c.Globals().GetString("input"))
	if !isTable {
		return false
	}
	keyCount := 0
	c.ForEach(input, func(_, _ lua.Value) { keyCount++ })
	return keyCount != 1 || lua.IsNil(input.GetString("sequential"))
}

// analyzeInputs records how map reads the columns of each input.
func (vm *VM) analyzeInputs() {
	if vm.Inputs == nil {
		vm.Input.ByPosition = vm.lua.ReadsOnlyByPosition()
	}
	for name, input := range vm.Inputs {
		vm.SelectInput(name)
		input.Settings.Sequential = vm.Input.Sequential
		input.Settings.ByPosition = vm.lua.ReadsOnlyByPosition()
		input.ReferencedColumns = vm.lua.ReferencedColumns()
		vm.Inputs[name] = input
	}
	vm.SelectInput("")
}

// SelectInput sets the input from which Map and CheckHeader get their rows. It has no effect if vm.Inputs lacks name.
func (vm *VM) SelectInput(name string) { vm.lua.SelectInput(name) }
