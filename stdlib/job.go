package stdlib

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	name := Param{Name: "name", Type: String}
	registerModule(
		&Module{
			Doc:         "Job functions: export, reject, lookup by row key, counters, logging and parameters.",
			ChecksArity: true,
			Funcs: []Func{
				{
					Name:   "emit",
					Doc:    "Writes one row of --export. If output.columns is set, it takes one value for each.",
					Params: []Param{variadicParam},
					Examples: []Example{
						{Lua: `emit("a", 1.5, nil, { true })`, Expected: `emit "a" 1.5 null [true]`, Job: true},
					},
					Call: emitRow,
				},
				{
					Name: "reject",
					Doc: "Aborts map and marks the input row as a bad row. Its mutations are discarded. pcall does " +
						"not catch it.",
					Params:   []Param{{Name: "reason", Type: String, Optional: true}},
					Examples: []Example{{Lua: `reject("no price")`, Err: "no price", Job: true}},
					Call:     rejectRow,
				},
				{
					Name: "get",
					Doc: `Returns a row of an HBase table, with row.key and row["family:qualifier"], or nil. It ` +
						`never sees this job's writes.`,
					Params:  []Param{{Name: "table", Type: String}, {Name: "key", Type: "string|number"}},
					Returns: []Param{{Name: "row", Type: "table|nil"}},
					Examples: []Example{
						{Lua: `log(get("t", "old")["f:a"], get("t", "none"))`, Expected: "log 1 nil", Job: true},
					},
					Call: getRow,
				},
				{
					Name: "cells",
					Doc: "Iterates over all cells of a scanned row, in HBase sort order: family, qualifier, value, " +
						"timestamp and type, which is Put, Delete, DeleteColumn, DeleteFamily or " +
						"DeleteFamilyVersion. A timestamp past 2^53 is text.",
					Params:  []Param{{Name: "row", Type: Table}},
					Returns: []Param{{Name: "iterator", Type: Function}},
					Examples: []Example{
						{
							Lua:      `for f, q, v, ts, type in cells(get("t", "old")) do log(f, q, v, ts, type) end`,
							Expected: "log f a 1 7 Put",
							Job:      true,
						},
					},
					Call: iterateCells,
				},
				{
					Name: "count", Doc: "Adds n, or 1, to a counter for the summary.",
					Params:   []Param{name, {Name: "n", Type: Number, Optional: true}},
					Examples: []Example{{Lua: `count("refunds", 2)`, Expected: "count refunds 2", Job: true}},
					Call:     addToCounter,
				},
				{
					Name: "log", Doc: "Writes a line on standard error, with spaces between the arguments.",
					Params:   []Param{variadicParam},
					Examples: []Example{{Lua: `log("odd price", 0)`, Expected: "log odd price 0", Job: true}},
					Call:     func(c *lua.Call) { getJobVM(c).host.Log(joinArgs(c, " ")) },
				},
				{
					Name: "source", Doc: "Returns this row's file and line, or for a scanned row, its table and nil. " +
						"In `reduce` and `finish`, both are nil.",
					Returns:  []Param{{Name: "file", Type: String}, {Name: "line", Type: "integer|nil"}},
					Examples: []Example{{Lua: `log(source())`, Expected: "log in.csv 2", Job: true}},
					Call:     pushRowSource,
				},
				{
					Name: "param",
					Doc: "Returns the text of a --param, or else the default, which may be nil. Without a default, " +
						"the parameter is required.",
					Params: []Param{
						name,
						{Name: "default", Type: Any, Optional: true},
					},
					Returns: []Param{{Name: "value", Type: Any}},
					Examples: []Example{
						{Lua: `param("day", "today")`, Expected: "today"},
						{Lua: `param("day")`, Err: `needs the parameter "day"`},
					},
					Call: readParam,
				},
				{
					Name: "cache",
					Doc: "Memoizes f in a bounded cache. The cached results are frozen. Its arguments must be " +
						"strings, numbers, booleans or nil, and since a cache hit skips the call, f must not call " +
						"put, emit or count.",
					Params:   []Param{functionParam},
					Returns:  []Param{{Name: "cached", Type: Function}},
					Examples: []Example{{Lua: `cache(function(n) return n * 2 end)(21)`, Expected: "42"}},
					Call:     newCache,
				},
				assertSameFunc,
			},
		},
	)
}

// checkRowContext aborts the job if the function name is called at the top level or in a memoized call.
func (vm *VM) checkRowContext(c *lua.Call, name string) {
	if c.Row() == nil {
		c.Abort(diag.Errorf("%s was called at the top level, which has no row", name).
			WithHint("call it from map"))
	}
	vm.checkNotMemoized(c, name)
}

func emitRow(c *lua.Call) {
	vm := getJobVM(c)
	vm.checkRowContext(c, "emit")
	if expected := len(vm.Output.Columns); expected > 0 && c.NArgs() != expected {
		c.Throw(diag.Errorf("emit got %d values, and output.columns names %d", c.NArgs(), expected).
			WithHint("pass nil for a missing value; if the last is a call with several results, put it in parentheses"))
	}
	vm.fields = vm.fields[:0]
	for _, value := range c.Args(1) {
		vm.fields = append(vm.fields, c.ToLosslessField(value))
	}
	vm.Output.convertFields(c, vm.fields)
	c.ChargeOutput(cellOverhead + computeFieldsSize(vm.fields))
	if err := vm.host.Emit(vm.fields); err != nil {
		c.Fatalf("%w", err)
	}
}

func computeFieldsSize(fields []lua.Field) (size int) {
	for i := range fields {
		size += 8 + len(fields[i].Text)
		if fields[i].Nested != nil {
			size += computeFieldsSize(fields[i].Nested.Keys) + computeFieldsSize(fields[i].Nested.Values)
		}
	}
	return size
}

func getRow(c *lua.Call) {
	const stepsPerGet = 2000 // so that an infinite loop of calls reaches the step limit
	table := c.String(1)
	if key, ok := lua.AsString(c.Arg(2)); ok && key == "" {
		c.PushNil()
		return
	}
	c.Step(stepsPerGet)
	vm := getJobVM(c)
	row, err := vm.host.Get(table, readRowKeyArg(c, 2), vm.ReferencesGlobal("copy"))
	switch {
	case err != nil:
		c.Fatalf("%w", err)
	case row == nil:
		c.PushNil()
	default:
		c.Push(c.NewRow(lua.Row{Record: row, Source: table}))
	}
}

func iterateCells(c *lua.Call) {
	remainingCells := readCellRowArg(c, 1).Cells
	var iterator lua.Value
	iterator = c.NewFunction("cells", func(c *lua.Call) {
		c.CheckMutable(iterator)
		if len(remainingCells) == 0 {
			return
		}
		cell := &remainingCells[0]
		remainingCells = remainingCells[1:]
		c.PushString(c.Intern(cell.Family))
		c.PushString(c.Intern(cell.Qualifier))
		c.PushString(c.Intern(cell.Value))
		if cell.Timestamp > lua.MaxExact {
			c.PushString(strconv.FormatInt(cell.Timestamp, 10))
		} else {
			c.PushNumber(float64(cell.Timestamp))
		}
		c.PushString(cell.Type.String())
	})
	c.Push(iterator)
}

func addToCounter(c *lua.Call) {
	vm := getJobVM(c)
	name := c.String(1)
	n := 1.0
	vm.checkNotMemoized(c, "count")
	if c.NArgs() > 1 {
		n = c.Number(2)
	}
	if math.IsNaN(n) || math.IsInf(n, 0) {
		c.ArgErrorf(2, "the counter increment must be finite, got %s", lua.FormatNumber(n))
	}
	c.ChargeOutput(cellOverhead + len(name))
	vm.host.Count(name, n)
}

func pushRowSource(c *lua.Call) {
	getJobVM(c).checkRowContext(c, "source")
	if c.IsAfterRows() {
		c.PushNil()
	} else {
		c.PushString(c.Row().Source)
	}
	if c.Row().Line > 0 {
		c.PushNumber(float64(c.Row().Line))
	} else {
		c.PushNil()
	}
}

func readParam(c *lua.Call) {
	vm, name := getJobVM(c), c.String(1)
	if c.Row() == nil {
		vm.paramsRead[name] = true
	}
	switch value, ok := vm.script.config.Params[name]; {
	case ok:
		c.PushString(value)
	case c.NArgs() > 1:
		c.Push(c.Arg(2))
	default:
		c.Abort(diag.Errorf("%s", formatMissingParam(name)).WithHint("%s", vm.buildParamHint(name)))
	}
}

func formatMissingParam(name string) string {
	return "the script needs the parameter " + lua.Quote(name)
}

func (vm *VM) buildParamHint(name string) string {
	hint := fmt.Sprintf("add --param %s=VALUE", lua.EscapeUnprintable(name))
	closestName := diag.FindClosestName(name, slices.Sorted(maps.Keys(vm.script.config.Params)))
	if closestName != "" && !vm.paramsRead[closestName] {
		hint += "; the command line has " + lua.Quote(closestName)
	}
	return hint
}
