package stdlib

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A Grouper is a Host that collects values for VM.Reduce.
type Grouper interface {
	// Group takes an encoded value. order is the output of lua.VM.AppendSortKey.
	Group(key string, order, value []byte) error
}

// grouping is the part of a VM that serves group, reduce and finish.
type grouping struct {
	reduceFunction, finishFunction lua.Value // nil if the job does not call it
	isReducing                     bool

	grouper     Grouper
	encoder     *lua.Encoder
	groupBuffer []byte
	nextValue   func() lua.Value
}

func init() {
	getNilValue := func(*lua.VM) lua.Value { return lua.NilValue }
	registerModule(&Module{Doc: "Jobs across rows.", ChecksArity: true, Funcs: []Func{{
		Name: "group",
		Doc: "Adds a value to those that `reduce` gets for a key. The value is any data but nil: a scalar, a table " +
			"or a row. opts: order (a number, a string or a list of them), by which the values of a key are sorted.",
		Params:     parseParams("key string|number", "value any", "opts? table"),
		Examples:   []Example{{Lua: `group("shop", { amount = 5 }, { order = 1 })`, Expected: "group shop", Job: true}},
		Call:       func(c *lua.Call) { getJobVM(c).groupValue(c, nil) },
		Specialise: specialiseGroup,
		TableArg:   2,
	}}, Constants: []Constant{{
		Name: "reduce", Type: "fun(key: string, values: function)", Value: getNilValue,
		Doc: "The function that is called once for each key that was passed to `group`, after the last row.\n\n" +
			"```lua\nfunction reduce(shop, amounts)\n  local total = 0\n" +
			"  for amount in amounts do total = total + amount end\n  put(shop, \"f:total\", total)\nend\n```\n\n" +
			"`values` is an iterator, sorted by `order` and then by input order. `reduce` may call all that `map` " +
			"may, except `group` and `reject`. An error in it fails the job.",
	}, {
		Name: "finish", Type: "fun()", Value: getNilValue,
		Doc: "The function that a sequential script may define to run once after the last row, and before `reduce`.",
	}}})
}

// specialiseGroup encodes a constructor's values without building its table.
func specialiseGroup(site *lua.Site) lua.Function {
	keys := site.Keys
	if keys == nil {
		return nil
	}
	var shape *lua.ShapeID
	return func(c *lua.Call) {
		vm := getJobVM(c)
		if shape == nil {
			shape = new(vm.encoder.AddShape(keys))
		}
		vm.groupValue(c, shape)
	}
}

// groupValue implements group. If shape is not nil, the value is the constructor in c.TableValues.
func (vm *VM) groupValue(c *lua.Call, shape *lua.ShapeID) {
	vm.checkRowContext(c, "group")
	switch {
	case vm.isReducing:
		c.Abort(diag.Errorf("group was called in reduce").
			WithHint("emit the rows, and group them again in a second job"))
	case vm.reduceFunction == nil:
		c.Abort(errNoReduce)
	case vm.grouper == nil:
		c.Abort(diag.Errorf("group was called outside a job").WithHint("run the script with `hferry run`"))
	}
	key, isString := lua.AsString(c.Arg(1))
	if !isString {
		key = formatNumericKey(c, 1, c.Arg(1), "the group key")
	}
	buffer := c.AppendSortKey(vm.groupBuffer[:0], readOrderOption(c))
	orderLength := len(buffer)
	switch {
	case shape != nil:
		buffer = vm.encoder.AppendConstructor(buffer, *shape, c.TableValues())
	case c.Has(2):
		buffer = vm.encoder.AppendValue(buffer, c.Arg(2))
	default:
		c.ThrowArg(2, diag.Errorf("the value is nil, which would end the loop in reduce").
			WithHint("test for nil first; if only the key matters, pass true"))
	}
	c.ChargeOutput(cellOverhead + len(key) + len(buffer))
	if cap(buffer) <= maxRetainedMutationBytes {
		vm.groupBuffer = buffer
	}
	if err := vm.grouper.Group(key, buffer[:orderLength], buffer[orderLength:]); err != nil {
		throwHostError(c, err)
	}
}

// throwHostError raises an ArgumentError as a Lua error, and aborts the job for any other error.
func throwHostError(c *lua.Call, err error) {
	if argumentErr, ok := errors.AsType[ArgumentError](err); ok {
		c.Errorf("%w", argumentErr)
	}
	c.Fatalf("%w", err)
}

// readOrderOption returns the order in the third argument of group, or nil.
func readOrderOption(c *lua.Call) lua.Value {
	order := lua.NilValue
	if !c.Has(3) {
		return order
	}
	options := c.Table(3)
	c.ForEach(options, func(key, value lua.Value) {
		if name, _ := lua.ToText(key); name != "order" {
			c.Abort(diag.Errorf("group has no option %s", lua.Quote(name)).WithHint("write { order = ... }"))
		}
		order = value
	})
	if lua.IsNil(order) && options.HasExplicitNil("order") {
		c.Throw(diag.Errorf("the option order is nil").
			WithHint("check the name of its value, or give a default with `or`"))
	}
	return order
}

var errNoReduce = diag.Errorf("the script calls group, but defines no function reduce").
	WithHint("write `function reduce(key, values) ... end`, without `local`")

// unbindShadowedGroup leaves the global `group` nil in a script that uses it as its own variable.
func (vm *VM) unbindShadowedGroup() {
	if vm.script.mainChunk.AssignsGlobal("group") {
		vm.lua.SetString(vm.lua.Globals(), "group", lua.NilValue)
	}
}

func callsGroup(chunk *lua.Chunk) bool {
	return chunk.ReferencesGlobal("group") && !chunk.AssignsGlobal("group")
}

// prepareGrouping finds the reduce and finish functions that the job calls. A finish with parameters is a helper.
func (vm *VM) prepareGrouping(c *lua.Call) {
	vm.encoder = lua.NewEncoder(vm.lua)
	vm.grouper, _ = vm.host.(Grouper)
	reduce := c.Globals().GetString("reduce")
	if lua.IsFunction(reduce) && slices.ContainsFunc(vm.chunks, callsGroup) {
		vm.reduceFunction = reduce
	}
	finish := c.Globals().GetString("finish")
	if vm.Input.Sequential && lua.IsFunction(finish) && lua.CountParameters(finish) == 0 {
		vm.finishFunction = finish
	}
}

// checkUncalledHooks returns an error for a group with no reduce, and for a reduce or finish that nothing calls.
func (vm *VM) checkUncalledHooks() error {
	if !vm.hasMap {
		return nil
	}
	if callsGroup(vm.script.mainChunk) && !vm.HasReduce() {
		return diag.Wrap(errNoReduce).WithLocation("%s", vm.formatScriptName())
	}
	for _, definition := range vm.script.mainChunk.Diagnostics() {
		isReferenced := func(chunk *lua.Chunk) bool { return chunk.ReferencesGlobal(definition.Text) }
		isGlobal := definition.Kind == lua.GlobalFunction && !slices.ContainsFunc(vm.chunks[1:], isReferenced)
		var hint string
		switch {
		case !isGlobal && definition.Kind != lua.LocalFunction:
		case definition.Text == "reduce" && (!isGlobal || !vm.HasReduce()):
			hint = "call group(key, value) in map and define reduce without `local`, or remove it"
		case definition.Text == "finish" && (!isGlobal || !vm.HasFinish()):
			hint = "set input = { sequential = true } and write `function finish()`, without `local`; or use " +
				"group and reduce"
		}
		if hint != "" {
			return definition.Wrap(diag.Errorf("nothing calls the function '%s'", definition.Text).WithHint("%s", hint))
		}
	}
	return nil
}

// HasReduce reports whether the script groups values and reduces them.
func (vm *VM) HasReduce() bool { return vm.reduceFunction != nil }

// HasFinish reports whether Finish must be called after the last row.
func (vm *VM) HasFinish() bool { return vm.finishFunction != nil }

// ListShapes returns the shapes that the values given to the Grouper refer to.
func (vm *VM) ListShapes() lua.Shapes { return vm.encoder.Shapes() }

// Finish calls finish. Any error ends the job.
func (vm *VM) Finish() error {
	if err := vm.lua.Finish(vm.finishFunction); err != nil {
		return fmt.Errorf("finish: %w", err)
	}
	return nil
}

// StartReducing prepares for Reduce. readValue returns the next encoded value of the current key, or nil after the
// last. shapes must include those of all the VMs that encoded the values.
func (vm *VM) StartReducing(shapes lua.Shapes, readValue func() ([]byte, error)) {
	decoder := lua.NewDecoder(vm.lua, shapes)
	decoder.DecodeRecord = func(data []byte) (lua.Record, []byte) { return DecodeCellRow(data) }
	vm.isReducing = true
	vm.nextValue = func() lua.Value {
		data, err := readValue()
		if err != nil {
			vm.lua.Fatalf("%w", err)
		}
		if data == nil {
			return lua.NilValue
		}
		return decoder.DecodeValue(data)
	}
}

// Reduce calls reduce for key. Any error ends the job.
func (vm *VM) Reduce(key []byte) error {
	seed := uint64(crc32.ChecksumIEEE(key))<<32 | uint64(crc32.Checksum(key, castagnoliTable))
	if err := vm.lua.Reduce(vm.reduceFunction, key, seed, vm.nextValue); err != nil {
		return err
	}
	return nil
}

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

func rejectRow(c *lua.Call) {
	if c.IsAfterRows() {
		c.Abort(diag.Errorf("reject was called in reduce or finish, which has no row to reject").
			WithHint("call it from map, or call error to fail the job"))
	}
	c.Reject(c.OptString(1, "no reason given"))
}
