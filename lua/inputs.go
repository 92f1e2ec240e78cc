package lua

import (
	"cmp"

	glua "github.com/yuin/gopher-lua"
)

// An inputState holds the compiled mapper and the column usage of one input. The mapper is compiled for each input
// with the name as a constant, which removes the branches for other inputs and the columns that only those read.
type inputState struct {
	inputName Value // the mapper's second argument; NilValue for the unnamed input

	optimisedMapper *glua.LFunction // the mapper, compiled for currentRow
	columns         []*column       // the reads in optimisedMapper, and then those in specialisedMapper
	rowEscapes      bool            // optimisedMapper uses its row other than through columns
	header          *Header         // the Header against which columns are resolved
	resolved        bool

	headerUsage    HeaderUsage
	keyUsage       KeyUsage
	previousKeys   []Field // keys of the previous SparseRecord
	hasGroupedRows bool    // see InputUsage

	specialisedMapper *glua.LFunction // the mapper, compiled for specialisedHeader
	specialisedHeader *Header
	preloads          []preload
	loopsOverRow      bool // if set, specialisedMapper assumes that no field is nil
	commonColumnCount int  // the number of columns that belong to optimisedMapper
	compilationCount  int
}

// DeclareInputs replaces the unnamed input with names, in which "" is the unnamed one. It must precede Optimise.
func (vm *VM) DeclareInputs(names []string) {
	vm.inputs = map[string]*inputState{}
	for _, name := range names {
		vm.inputState = &inputState{inputName: NilValue}
		if name != "" {
			vm.inputName = glua.LString(name)
		}
		vm.inputs[name] = vm.inputState
	}
}

// SelectInput sets the input to which MapRow, CheckHeader, ReferencedColumns and ReadsOnlyByPosition apply. It ignores
// a name that was not declared.
func (vm *VM) SelectInput(name string) {
	if state := vm.inputs[name]; state != nil {
		vm.inputState = state
	}
}

// An InputUsage records how the script has read the rows of one input.
type InputUsage struct {
	Header HeaderUsage
	Keys   KeyUsage
	// HasGroupedRows is set if Header and Keys are incomplete until reduce has read the rows that map passed to group.
	HasGroupedRows bool
}

// Merge merges the usage recorded in other into u.
func (u *InputUsage) Merge(other InputUsage) {
	u.Header.Merge(other.Header)
	u.Keys.Merge(other.Keys)
	u.HasGroupedRows = u.HasGroupedRows || other.HasGroupedRows
}

// Check returns the error of HeaderUsage.Check or KeyUsage.Check.
func (u InputUsage) Check() error { return cmp.Or(u.Header.Check(), u.Keys.Check()) }

// ListInputUsage returns the usage in the rows that the VM has mapped, by input name.
func (vm *VM) ListInputUsage() map[string]InputUsage {
	usage := map[string]InputUsage{}
	for name, state := range vm.inputs {
		usage[name] = InputUsage{Header: state.headerUsage, Keys: state.keyUsage, HasGroupedRows: state.hasGroupedRows}
	}
	return usage
}

// listMapperArguments returns the constant arguments for which the mapper is compiled.
func (vm *VM) listMapperArguments() []term {
	return []term{{value: vm.currentRow.table.Value()}, {value: vm.inputName}}
}

// appendInputName appends the mapper's second argument to args, if it has one.
func (vm *VM) appendInputName(args ...Value) []Value {
	if IsNil(vm.inputName) {
		return args
	}
	return append(args, vm.inputName)
}
