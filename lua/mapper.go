package lua

import (
	"cmp"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// mapper holds the VM state for calling the map function on rows.
type mapper struct {
	function               Value
	row                    *Row
	rowNumber              uint64
	currentRow             rowView // reused for every row while the VM is frozen
	remainingProtectedRows int     // rows to run in callProtected, where an error does not invalidate vm.state

	*inputState // state of the input chosen by SelectInput
	inputs      map[string]*inputState

	headers     map[*Header]*columnNames
	lastNames   *columnNames
	rowIsSparse bool

	originalFunctions map[*glua.LFunction]glua.LFunction // copies saved before Optimise recompiled them
}

// A column is a read of the current row by a constant name or number.
type column struct {
	key             Value
	location        *location
	isUnconditional bool // read for every row
	index           int
	isRecorded      bool // key is in the KeyUsage
}

func (c *column) isText(row *Row) bool {
	return row.Record == nil && row.Fields[c.index].Kind == String && !row.Fields[c.index].IsNumeral
}

type preload struct {
	index   int
	upvalue *glua.Upvalue
}

// SetMapper sets f as the function that MapRow calls.
func (vm *VM) SetMapper(f Value) {
	vm.function = f
	vm.currentRow = rowView{vm: vm, reused: true, isInput: true}
	vm.currentRow.table = vm.NewView(&vm.currentRow)
}

// Row returns the row that is being mapped, or nil at the top level.
func (vm *VM) Row() *Row { return vm.row }

// RowNumber returns the number of rows passed to MapRow. It is 0 at the top level.
func (vm *VM) RowNumber() uint64 { return vm.rowNumber }

// MapRow calls the function set by SetMapper with row.
func (vm *VM) MapRow(row *Row) *Error {
	vm.beginRow(row)
	err := vm.mapRow(row)
	vm.endRow()
	return err
}

// beginRow resets the limits. If the state is frozen, it also recycles the values of the previous row.
func (vm *VM) beginRow(row *Row) {
	vm.resetBudget(maxRowSteps, min(maxRowBytes, GetMemoryLimit()))
	vm.availableBytes = vm.getLargeRowBytes()
	vm.row = row
	vm.rowNumber++
	vm.rowIsSparse = false
	if !vm.frozen {
		return
	}
	vm.exactValues.resetRow()
	vm.stringSlab = vm.stringSlab[:0]
	vm.numbers = vm.numberSlab
	vm.usedTableCount = 0
	vm.currentRow.row = row
	vm.currentRow.cursorName = "\x00"
	if len(vm.currentRow.nestedTables)+len(vm.rowObjectIDs) > 0 {
		clear(vm.currentRow.nestedTables)
		clear(vm.rowObjectIDs)
	}
}

func (vm *VM) endRow() {
	if vm.holdsLargeRowLock {
		vm.dropRowReferences()
		<-largeRowLock
		vm.holdsLargeRowLock = false
	}
}

func (vm *VM) mapRow(row *Row) *Error {
	if row.Record != nil {
		vm.recordPresentKeys(row.Record)
	}
	if !vm.frozen {
		return vm.mapSequentialRow(row)
	}
	f := vm.function
	if vm.optimisedMapper != nil && (row.Record != nil || vm.resolveColumns(row.Header)) {
		f = vm.optimisedMapper
		if vm.specialisedMapper != nil && row.Record == nil && vm.preloadColumns(row.Fields) {
			f = vm.specialisedMapper
		}
	}
	if vm.remainingProtectedRows > 0 {
		vm.remainingProtectedRows--
		_, err := vm.callProtected(nil, f, vm.appendInputName(vm.currentRow.table.Value()))
		return vm.recordRowError(err)
	}
	if IsNil(vm.inputName) {
		vm.callUnprotected(f, vm.currentRow.table.Value())
	} else {
		vm.callUnprotected(f, vm.currentRow.table.Value(), vm.inputName)
	}
	if vm.caughtError == nil {
		return nil
	}
	err := vm.caughtError
	vm.states[0] = vm.newState(maxFrames)
	vm.state = vm.states[0]
	vm.protectLevel = 0
	vm.callDepth = 0
	vm.hookLocation = nil
	vm.caughtError = nil
	return vm.recordRowError(err)
}

func (vm *VM) mapSequentialRow(row *Row) *Error {
	argument := vm.NewRow(cloneRow(row))
	table, _ := AsTable(argument)
	table.view.(*rowView).isInput = true
	_, err := vm.callProtected(nil, vm.function, vm.appendInputName(argument))
	if err != nil && err.Severity == Fatal {
		return err
	}
	return cmp.Or(vm.checkRetainedState(row), err)
}

// preloadColumns copies fields into the preload upvalues, and reports whether specialisedMapper can map the row.
func (vm *VM) preloadColumns(fields []Field) bool {
	for i := 0; vm.loopsOverRow && i < len(fields); i++ {
		if fields[i].Kind == Nil {
			return false
		}
	}
	for _, preloadedColumn := range vm.preloads {
		if fields[preloadedColumn.index].Nested != nil { // nested tables are built lazily
			return false
		}
		preloadedColumn.upvalue.SetValue(vm.currentRow.getField(preloadedColumn.index))
	}
	return true
}

func (vm *VM) recordRowError(err *Error) *Error {
	const protectedRowCount = 100_000
	if err != nil {
		vm.remainingProtectedRows = protectedRowCount
	}
	return err
}

// callUnprotected calls f without the two frames that callProtected adds. After an error, vm.state must be replaced.
func (vm *VM) callUnprotected(f Value, args ...Value) {
	defer vm.recoverError()
	vm.protectLevel = 1
	vm.state.Push(f)
	for _, arg := range args {
		vm.state.Push(arg)
	}
	vm.state.Call(len(args), 0)
	vm.protectLevel = 0
}

// cloneRow copies row, so that values retained by a script do not pin the input buffer.
func cloneRow(row *Row) Row {
	clone := *row
	clone.Fields = slices.Clone(row.Fields)
	size := 0
	for _, f := range clone.Fields {
		size += len(f.Text)
	}
	var text strings.Builder
	text.Grow(size)
	for i := range clone.Fields {
		start := text.Len()
		text.WriteString(clone.Fields[i].Text)
		clone.Fields[i].Text = text.String()[start:]
	}
	return clone
}

// resolveColumns looks up vm.columns in header, and reports whether all exist. If not, the row must be mapped by the
// unoptimised function, which raises the error.
func (vm *VM) resolveColumns(header *Header) bool {
	if header != vm.header {
		vm.header = header
		vm.resolved = true
		vm.specialiseMapper(header)
		for _, c := range vm.columns {
			c.index = vm.findColumnIndex(c, header)
			vm.resolved = vm.resolved && c.index >= 0
		}
		vm.recordCompiledReads()
	}
	return vm.resolved
}

func (vm *VM) findColumnIndex(c *column, header *Header) int {
	if name, ok := AsString(c.key); ok {
		return vm.getColumnNames(header).findIndex(name)
	}
	if i, ok := asListIndex(c.key); ok && i <= len(header.Names) {
		return i - 1
	}
	return columnNotFound
}

func (vm *VM) readColumn(c *column) Value {
	if vm.row.Record == nil {
		return vm.currentRow.getField(c.index)
	}
	vm.hookLocation = c.location
	if vm.rowIsSparse && !c.isRecorded {
		vm.currentRow.recordRead(c.key, true)
		c.isRecorded = true
	}
	return vm.currentRow.readColumn(c.key)
}

// ReferencedColumns returns the names that the mapper can read from its row, or nil if it may read any.
func (vm *VM) ReferencedColumns() []string {
	if vm.optimisedMapper == nil || vm.rowEscapes {
		return nil
	}
	names := []string{}
	for _, c := range vm.columns {
		name, ok := AsString(c.key)
		if !ok {
			return nil
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckHeader returns an error if the mapper unconditionally reads a column that is not in header.
func (vm *VM) CheckHeader(header *Header) error {
	for _, c := range vm.columns {
		if name, ok := AsString(c.key); ok && c.isUnconditional && vm.findColumnIndex(c, header) < 0 {
			return newFatalError(vm.getColumnNames(header).newLookupError(name), c.location.position())
		}
	}
	return nil
}
