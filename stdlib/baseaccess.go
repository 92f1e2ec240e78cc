package stdlib

import "github.com/hferry/hferry/lua"

// iterators holds the functions that pairs and ipairs return.
type iterators struct {
	next, nextItem lua.Value
}

var iteratorSlot = lua.NewSlot[iterators]()

func getIterators(c *lua.Call) *iterators {
	cachedIterators := iteratorSlot.Get(c.VM)
	if cachedIterators.next == nil {
		vm := c.VM
		cachedIterators.next = vm.NewIterator("next", vm.Next)
		cachedIterators.nextItem = vm.NewIterator("ipairs", func(t *lua.Table, key lua.Value) (k, v lua.Value) {
			i, _ := vm.ToNumber(key)
			v = t.GetInt(int(i) + 1)
			if lua.IsNil(v) {
				return v, v
			}
			return vm.Num(float64(int(i) + 1)), v
		})
	}
	return cachedIterators
}

func declareAccessFuncs() []Func {
	key := Param{Name: "key", Type: Any}
	iteratorResults := []Param{{Name: "iterator", Type: Function}, tableParam, key}
	return []Func{
		{
			Name:   "next",
			Doc:    "Returns the key and value that follow a key, in the order of pairs.",
			Params: []Param{tableParam, {Name: "key", Type: Any, Optional: true}}, Returns: []Param{key, valueParam},
			Examples: []Example{{Lua: `next({ a = 1, b = 2 }, "a")`, Expected: "b, 2"}},
			Call:     pushNextEntry,
		},
		{
			Name: "pairs",
			Doc: "Iterates over a table: its array part first, and then the other keys in insertion order. A row " +
				"yields its non-nil columns in order.",
			Params:  []Param{tableParam},
			Returns: iteratorResults,
			Examples: []Example{
				{Lua: `for k, v in pairs({ z = 1, a = 2 }) do log(k, v) end`, Expected: "log z 1\nlog a 2", Job: true},
			},
			Call: func(c *lua.Call) {
				c.Push(getIterators(c).next)
				c.Push(c.Table(1).Value())
				c.PushNil()
			},
			iterationKind: lua.Map,
		},
		{
			Name:    "ipairs",
			Doc:     "Iterates over t[1], t[2] and so on, up to the first nil.",
			Params:  []Param{tableParam},
			Returns: iteratorResults,
			Examples: []Example{
				{Lua: `for i, v in ipairs({ "a", nil, "c" }) do log(i, v) end`, Expected: "log 1 a", Job: true},
			},
			Call: func(c *lua.Call) {
				c.Push(getIterators(c).nextItem)
				c.Push(c.Table(1).Value())
				c.PushInt(0)
			},
			iterationKind: lua.List,
		},
		{
			Name: "rawget",
			Doc: "Returns t[key], ignoring any metatable. On a row, a column that the input lacks is nil instead of " +
				"an error.",
			Params: []Param{tableParam, key}, Returns: []Param{valueParam},
			Examples: []Example{{Lua: `rawget(setmetatable({}, { __index = { a = 1 } }), "a")`, Expected: "nil"}},
			Call:     func(c *lua.Call) { c.Push(c.Table(1).Get(c.Any(2))) },
		},
		{
			Name:   "rawset",
			Doc:    "Sets t[key], ignoring any metatable.",
			Params: []Param{tableParam, key, valueParam}, Returns: []Param{tableParam},
			Examples: []Example{{Lua: `rawset({}, "a", 1).a`, Expected: "1"}},
			Call: func(c *lua.Call) {
				c.Set(c.Table(1), c.Any(2), c.Any(3))
				c.Push(c.Arg(1))
			},
		},
		{
			Name: "rawequal",
			Doc:  "Compares two values, ignoring any metatable.",
			Params: []Param{
				{Name: "a", Type: Any},
				{Name: "b", Type: Any},
			},
			Returns:  []Param{{Name: "equal", Type: Boolean}},
			Examples: []Example{{Lua: `rawequal({}, {})`, Expected: "false"}},
			Call:     func(c *lua.Call) { c.PushBool(c.Any(1) == c.Any(2)) },
		},
		{
			Name:   "getmetatable",
			Doc:    "Returns a value's metatable, or that table's __metatable field if it has one.",
			Params: []Param{valueParam}, Returns: []Param{{Name: "metatable", Type: "table|nil"}},
			Examples: []Example{{Lua: `getmetatable("").__index == string`, Expected: "true"}},
			Call:     getMetatable,
		},
		{
			Name:   "setmetatable",
			Doc:    "Sets the metatable of t, or removes it if metatable is nil.",
			Params: []Param{tableParam, {Name: "metatable", Type: "table|nil"}}, Returns: []Param{tableParam},
			Examples: []Example{{Lua: `setmetatable({}, { __index = { a = 1 } }).a`, Expected: "1"}},
			Call:     setMetatable,
		},
	}
}

func pushNextEntry(c *lua.Call) {
	k, v := c.Next(c.Table(1), c.Arg(2))
	c.Push(k)
	if !lua.IsNil(k) {
		c.Push(v)
	}
}

func getMetatable(c *lua.Call) {
	switch metatable := c.Metatable(c.Any(1)); {
	case metatable == nil:
		c.PushNil()
	case lua.IsNil(metatable.GetString("__metatable")):
		c.Push(metatable.Value())
	default:
		c.Push(metatable.GetString("__metatable"))
	}
}

func setMetatable(c *lua.Call) {
	t := c.Table(1)
	metatable, ok := lua.AsTable(c.Arg(2))
	if !ok && (c.Has(2) || c.NArgs() < 2) {
		c.ArgErrorf(2, "nil or table expected")
	}
	if oldMetatable := t.Metatable(); oldMetatable != nil && !lua.IsNil(oldMetatable.GetString("__metatable")) {
		c.Errorf("cannot change a protected metatable")
	}
	c.SetMetatable(t, metatable)
	c.Push(c.Arg(1))
}
