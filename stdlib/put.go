package stdlib

import (
	"bytes"
	"slices"
	"strings"
	"unsafe"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	key := Param{Name: "key", Type: "string|number"}
	opts := Param{Name: "opts", Type: Table, Optional: true}
	registerModule(&Module{Doc: "Mutations: functions that write Puts and Deletes to a table.", Funcs: []Func{
		{
			Name: "put",
			Doc: `Writes one cell, given "family:qualifier" and a value, or several, given "family" and a table of ` +
				`qualifiers. A nil value writes no cell, "" writes an empty one, and json.null deletes the column. A ` +
				"number is written as the shortest text that round-trips. opts: ts (milliseconds), ttl (seconds), " +
				"table. An explicit nil for ts or table is an error. For one cell with a ts, tags_from = ROW keeps " +
				"the expiry time and the visibility label of that column in a scanned row.",
			Params: []Param{
				key,
				{Name: "column", Type: String},
				{Name: "value", Type: "string|number|boolean|table|nil"},
				opts,
			},
			Examples: []Example{
				{Lua: `put("k", "f:n", 0.1 + 0.2)`, Expected: "Put k f:n=0.30000000000000004", Job: true},
				{Lua: `put("k", "f", { a = "x", b = nil }, { ts = 5 })`, Expected: "Put k f:a=x @5", Job: true},
				{Lua: `put("", "f:a", "x")`, Err: "the row key is empty", Job: true},
			},
			Call:       func(c *lua.Call) { getJobVM(c).putCells(c, readColumnArg(c)) },
			Specialise: specialisePut,
			TableArg:   3,
		},
		{
			Name: "delete",
			Doc: `Writes delete markers (tombstones) for all versions of a row, a "family" or a "family:qualifier". ` +
				"An explicit nil for the column or an option is an error. opts: ts (only versions up to and " +
				"including it), version (only that one), table.",
			Params: []Param{key, {Name: "column", Type: "string|table", Optional: true}, opts},
			Examples: []Example{
				{Lua: `delete("k", "f:a", { version = 5 })`, Expected: "Delete k f:a= @5", Job: true},
				{Lua: `delete("k", nil)`, Err: "the column is nil", Job: true},
			},
			Call: deleteCells,
		},
		{
			Name: "copy", Doc: "Writes every cell of a scanned row under a key, with its timestamp, type and tags. " +
				"opts: table.",
			Params:   []Param{key, {Name: "row", Type: Table}, opts},
			Examples: []Example{{Lua: `copy("new", get("t", "old"))`, Expected: "Put new f:a=1 @7", Job: true}},
			Call:     copyCells,
		},
	}})
}

// beginMutation resets and returns the VM's reusable Mutation, with the row key from argument 1.
func (vm *VM) beginMutation(c *lua.Call, name string, cellType hfile.Type) *Mutation {
	vm.checkRowContext(c, name)
	mutation := &vm.mutation
	mutation.Key = readRowKeyArg(c, 1)
	mutation.Type = cellType
	mutation.Timestamp, mutation.HasTimestamp = 0, false
	mutation.Copied = false
	if mutation.Table != "" || mutation.Tags != nil {
		mutation.Table, mutation.Tags = "", nil
	}
	return mutation
}

func (vm *VM) sendMutation(c *lua.Call, columns []Column) {
	if len(columns) == 0 {
		return
	}
	size := len(vm.mutation.Key)
	for i := range columns {
		size += cellOverhead + len(columns[i].Qualifier) + len(columns[i].Value)
	}
	c.ChargeOutput(size)
	vm.mutation.Columns = columns
	if err := vm.host.Mutate(&vm.mutation); err != nil {
		throwHostError(c, err)
	}
	if size > maxRetainedMutationBytes {
		clear(columns)
	}
}

// maxRetainedMutationBytes is the maximum size of the strings that the VM's reusable columns may retain after a call.
const maxRetainedMutationBytes = 1 << 20

const cellOverhead = 32

func (vm *VM) putCells(c *lua.Call, column columnName) {
	mutation := vm.beginMutation(c, "put", hfile.Put)
	mutation.Family = column.family
	if c.NArgs() > 3 && column.hasQualifier {
		vm.readOptions(c, 4, putCellOptions)
		vm.applyTagsFrom(c, 4, column)
	} else if c.NArgs() > 3 {
		vm.readOptions(c, 4, putOptions)
	}
	vm.columns, vm.nulls = vm.columns[:0], vm.nulls[:0]
	switch cells, isTable := lua.AsTable(c.Arg(3)); {
	case column.hasQualifier:
		vm.addCell(c, column.qualifier, c.Arg(3))
	case isTable:
		c.ForEach(cells, func(key, value lua.Value) {
			qualifier, ok := lua.AsString(key)
			if !ok {
				qualifier = formatNumericKey(c, 3, key, "a qualifier")
			}
			vm.addCell(c, qualifier, value)
		})
	case c.Has(3) || c.NArgs() < 3:
		throwMissingQualifier(c, column.family)
	}
	vm.flushPut(c)
}

func throwMissingQualifier(c *lua.Call, family string) {
	c.Throw(diag.Errorf("column %s has no qualifier", lua.Quote(family)).
		WithHint(`write put(key, "family:qualifier", value) or put(key, "family", { qualifier = value })`))
}

func (vm *VM) addCell(c *lua.Call, qualifier string, value lua.Value) {
	text, ok := lua.AsString(value)
	if !ok {
		switch value {
		case lua.NilValue:
			return
		case lua.NullValue:
			vm.nulls = append(vm.nulls, Column{Qualifier: qualifier})
			return
		}
		if text, ok = formatScalar(c, value); !ok {
			throwInvalidValue(c, vm.mutation.Family, qualifier, value)
		}
	}
	vm.columns = append(vm.columns, Column{qualifier, text})
}

func throwInvalidValue(c *lua.Call, family, qualifier string, value lua.Value) {
	c.Throw(diag.Errorf("the value for %s is a %s", lua.Quote(family+":"+qualifier), lua.TypeName(value)).
		WithHint("a cell holds text, a number or a boolean; use json.encode for a table"))
}

func (vm *VM) flushPut(c *lua.Call) {
	vm.sendMutation(c, vm.columns)
	if len(vm.nulls) > 0 {
		vm.mutation.Type, vm.mutation.Tags = hfile.DeleteColumn, nil
		vm.sendMutation(c, vm.nulls)
	}
}

// specialisePut parses a constant column once, and sorts a constructor's qualifiers once.
func specialisePut(site *lua.Site) lua.Function {
	text, isConstant := site.String(2)
	constantColumn, invalidReason := parseColumn(text)
	isConstant = isConstant && invalidReason == ""
	if site.Keys == nil {
		if !isConstant {
			return nil
		}
		return func(c *lua.Call) { getJobVM(c).putCells(c, constantColumn) }
	}
	qualifiers := site.Keys
	sortedIndexes := make([]int, len(qualifiers))
	for i := range sortedIndexes {
		sortedIndexes[i] = i
	}
	slices.SortFunc(sortedIndexes, func(a, b int) int { return strings.Compare(qualifiers[a], qualifiers[b]) })
	return func(c *lua.Call) {
		vm := getJobVM(c)
		column := constantColumn
		values := c.TableValues()
		if !isConstant {
			column = readColumnArg(c)
		}
		mutation := vm.beginMutation(c, "put", hfile.Put)
		mutation.Family = column.family
		if c.NArgs() > 3 {
			vm.readOptions(c, 4, putOptions)
		}
		if column.hasQualifier {
			throwInvalidValue(c, column.family, column.qualifier, c.NewTable(0, 0).Value())
		}
		vm.columns, vm.nulls = vm.columns[:0], vm.nulls[:0]
		for _, i := range sortedIndexes {
			if text, ok := lua.AsString(values[i]); ok {
				vm.columns = append(vm.columns, Column{qualifiers[i], text})
				continue
			}
			if !isScalar(values[i]) {
				// Report the first invalid value in source order, as putCells does.
				i = slices.IndexFunc(values, func(v lua.Value) bool { return !isScalar(v) })
			}
			vm.addCell(c, qualifiers[i], values[i])
		}
		vm.flushPut(c)
	}
}

func isScalar(v lua.Value) bool {
	_, isTable := lua.AsTable(v)
	return !isTable && !lua.IsFunction(v)
}

func deleteCells(c *lua.Call) {
	vm := getJobVM(c)
	var column columnName
	optionsIndex := 2
	if _, isOptions := lua.AsTable(c.Arg(2)); c.NArgs() > 1 && !isOptions {
		if !c.Has(2) {
			c.Throw(diag.Errorf("the column is nil").
				WithHint("to delete the whole row, write delete(key) or delete(key, opts)"))
		}
		column, optionsIndex = readColumnArg(c), 3
	}
	if column.hasQualifier {
		vm.beginMutation(c, "delete", hfile.DeleteColumn)
	} else {
		vm.beginMutation(c, "delete", hfile.DeleteFamily)
	}
	if t, ok := lua.AsTable(c.Arg(2)); ok && t.Len() > 0 {
		c.Throw(diag.Errorf("delete takes one column, not a list").WithHint("call delete once for each column"))
	}
	vm.mutation.Family = column.family
	vm.readOptions(c, optionsIndex, deleteOptions)
	vm.columns = append(vm.columns[:0], Column{Qualifier: column.qualifier})
	vm.sendMutation(c, vm.columns)
}

func copyCells(c *lua.Call) {
	vm := getJobVM(c)
	mutation := vm.beginMutation(c, "copy", hfile.Put)
	mutation.Copied = true
	row := readCellRowArg(c, 2)
	cells := row.Cells
	vm.readOptions(c, 3, copyOptions)
	for len(cells) > 0 {
		firstCell := &cells[0]
		checkLabelsAreLocal(c, row, firstCell)
		vm.columns = vm.columns[:0]
		for ; len(cells) > 0 && isSameMutation(firstCell, &cells[0]); cells = cells[1:] {
			vm.columns = append(vm.columns, Column{viewAsString(cells[0].Qualifier), viewAsString(cells[0].Value)})
		}
		mutation.Family = viewAsString(firstCell.Family)
		mutation.Type = firstCell.Type
		mutation.Timestamp, mutation.HasTimestamp = firstCell.Timestamp, true
		mutation.Tags = firstCell.Tags
		vm.sendMutation(c, vm.columns)
	}
}

func isSameMutation(a, b *hfile.Cell) bool {
	return a.Timestamp == b.Timestamp && a.Type == b.Type && bytes.Equal(a.Family, b.Family) &&
		bytes.Equal(a.Tags, b.Tags)
}

// viewAsString returns b as a string without copying. b must be immutable, as the bytes of a CellRow are.
func viewAsString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
