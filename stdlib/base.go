package stdlib

import (
	"math"
	"strconv"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	registerModule(&Module{
		Doc:   "Lua's base functions.",
		Funcs: append(append(declareValueFuncs(), declareErrorFuncs()...), declareAccessFuncs()...),
		Constants: []Constant{
			{
				Name:  "_G",
				Doc:   "The table of globals.",
				Type:  Table,
				Value: func(vm *lua.VM) lua.Value { return vm.Globals().Value() },
			},
			{
				Name:  "_VERSION",
				Doc:   `"Lua 5.1".`,
				Type:  String,
				Value: func(vm *lua.VM) lua.Value { return vm.Text("Lua 5.1") },
			},
		},
	})
}

var (
	valueParam    = Param{Name: "v", Type: Any}
	variadicParam = Param{Name: "...", Type: Any}
	tableParam    = Param{Name: "t", Type: Table}
	functionParam = Param{Name: "f", Type: Function}
)

func declareValueFuncs() []Func {
	return []Func{
		{
			Name:   "type",
			Doc:    `Returns the name of a value's type. A row is a "table", and json.null is "userdata".`,
			Params: []Param{valueParam}, Returns: []Param{{Name: "name", Type: String}},
			Examples: []Example{{Lua: `type(1), type("1"), type(nil)`, Expected: "number, string, nil"}},
			Call:     func(c *lua.Call) { c.PushString(lua.TypeName(c.Any(1))) },
		},
		{
			Name: "tostring",
			Doc: "Returns a value as text. A number gets the shortest text that round-trips. A computed number from " +
				"2^53 to 2^64 is an error, since it may be a rounded integer.",
			Params:  []Param{valueParam},
			Returns: []Param{{Name: "text", Type: String}},
			Examples: []Example{
				{Lua: `tostring(1e15), tostring(1/3)`, Expected: "1000000000000000, 0.3333333333333333"},
				{Lua: `tostring(2^53 + 1)`, Err: "may be a rounded integer"},
			},
			Call: func(c *lua.Call) { c.Push(c.ToString(c.Any(1))) },
		},
		{
			Name: "tonumber",
			Doc: "Parses text as a number, or returns nil. An integer past 2^53 is an error, since it would be " +
				"rounded.",
			Params:  []Param{valueParam, {Name: "base", Type: Integer, Optional: true}},
			Returns: []Param{{Name: "n", Type: "number|nil"}},
			Examples: []Example{
				{
					Lua:      `tonumber(" 012 "), tonumber("ff", 16), tonumber("1,5"), tonumber("NaN")`,
					Expected: "12, 255, nil, nil",
				},
				{Lua: `tonumber("9007199254740993")`, Err: "is past 2^53"},
			},
			Call: convertToNumber,
		},
		{
			Name:    "select",
			Doc:     `Returns the arguments from the nth on, or with "#", their count.`,
			Params:  []Param{{Name: "n", Type: `integer|"#"`}, variadicParam},
			Returns: []Param{variadicParam},
			Examples: []Example{
				{Lua: `select(2, "a", "b", "c")`, Expected: "b, c"},
				{Lua: `select("#", nil, nil)`, Expected: "2"},
			},
			Call: selectArguments,
		},
		{
			Name: "unpack",
			Doc:  "Returns the items of a list, from i to j.",
			Params: []Param{
				tableParam,
				{Name: "i", Type: Integer, Optional: true},
				{Name: "j", Type: Integer, Optional: true},
			},
			Returns:  []Param{variadicParam},
			Examples: []Example{{Lua: `unpack({ "a", "b" })`, Expected: "a, b"}},
			Call:     unpackList,
		},
		{
			Name: "print",
			Doc: "Writes its arguments with tabs between them: to the job's log, or under `hferry eval`, to standard " +
				"output.",
			Params:   []Param{variadicParam},
			Examples: []Example{{Lua: `print("n", 1)`, Expected: "log n\t1", Job: true}},
			Call:     printValues,
		},
		{
			Name: "collectgarbage",
			Doc:  "Does nothing and returns 0, since memory is managed for all workers together.",
			Params: []Param{
				{Name: "option", Type: String, Optional: true},
			},
			Returns:  []Param{{Name: "zero", Type: Number}},
			Examples: []Example{{Lua: `collectgarbage()`, Expected: "0"}},
			Call:     func(c *lua.Call) { c.PushInt(0) },
		},
	}
}

func printValues(c *lua.Call) {
	writeLine := getJobVM(c).script.config.Print
	if writeLine == nil {
		writeLine = getJobVM(c).host.Log
	}
	writeLine(joinArgs(c, "\t"))
}

func joinArgs(c *lua.Call, separator string) string {
	const stepsPerLine = 100
	c.Step(stepsPerLine)
	texts := make([]string, c.NArgs())
	for i := range texts {
		value := c.Arg(i + 1)
		if _, isNumber := lua.AsNumber(value); !isNumber {
			value = c.ToString(value)
		}
		text, ok := c.FormatForMessage(value)
		if !ok {
			c.Errorf("'tostring' must return a string to 'print'")
		}
		c.Alloc(len(text))
		texts[i] = text
	}
	return strings.Join(texts, separator)
}

func convertToNumber(c *lua.Call) {
	parse := func() (float64, bool) { return c.ToNumber(c.Any(1)) }
	if base := c.OptInt(2, 10); base != 10 {
		parse = func() (float64, bool) { return parseInBase(c, c.String(1), base) }
	}
	n, ok := parse()
	text, isText := lua.AsString(c.Arg(1))
	switch {
	case !ok:
		c.PushNil()
	case math.Abs(n) >= lua.MaxExact && (isText && lua.IsExactText(text, n) || !isText && c.IsExact(c.Arg(1))):
		c.Push(c.NewExactNumber(n))
	default:
		c.PushNumber(n)
	}
}

func parseInBase(c *lua.Call, text string, base int) (float64, bool) {
	if base < 2 || base > 36 {
		c.ArgErrorf(2, "base out of range")
	}
	c.Step(len(text))
	digits, sign := strings.ToLower(strings.Trim(text, " \t\n\v\f\r")), int64(1)
	if rest, ok := strings.CutPrefix(digits, "-"); ok {
		digits, sign = rest, -1
	} else {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	if digits == "" || strings.Trim(digits, "0123456789abcdefghijklmnopqrstuvwxyz"[:base]) != "" {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil || n > lua.MaxExact {
		c.Throw(diag.Errorf("the integer %s is past 2^53, so a Lua number would round it", lua.Quote(text)).
			WithHint("keep it as text, or parse fewer digits"))
	}
	return float64(sign * int64(n)), true
}

func selectArguments(c *lua.Call) {
	if s, ok := lua.AsString(c.Arg(1)); ok && strings.HasPrefix(s, "#") {
		c.PushInt(c.NArgs() - 1)
		return
	}
	n := c.Int(1)
	if n < 0 {
		n += c.NArgs()
	}
	if n < 1 {
		c.ArgErrorf(1, "index out of range")
	}
	c.Step(c.NArgs())
	for _, v := range c.Args(n + 1) {
		c.Push(v)
	}
}

func unpackList(c *lua.Call) {
	const maxResults = 1 << 20
	t := c.Table(1)
	first, last := c.OptInt(2, 1), c.OptInt(3, t.Len())
	if last-first >= maxResults {
		c.Errorf("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		c.Step(1)
		c.Push(t.GetInt(i))
	}
}

func declareErrorFuncs() []Func {
	resultParams := []Param{{Name: "ok", Type: Boolean}, variadicParam}
	return []Func{{
		Name: "error",
		Doc: "Raises an error, which in map causes a bad row. A string message is prefixed with the caller's line, " +
			"or at level 2 with that of its caller; level 0 adds no prefix.",
		Params:   []Param{{Name: "message", Type: Any}, {Name: "level", Type: Integer, Optional: true}},
		Examples: []Example{{Lua: `pcall(error, "no price")`, Expected: "false, no price"}},
		Call:     func(c *lua.Call) { c.Raise(c.Arg(1), c.OptInt(2, 1)) },
	}, {
		Name:   "assert",
		Doc:    "Raises an error if v is nil or false, and otherwise returns all its arguments.",
		Params: []Param{valueParam, {Name: "message", Type: String, Optional: true}}, Returns: []Param{variadicParam},
		Examples: []Example{{Lua: `assert(tonumber("x"), "no price")`, Err: "no price"}},
		Call: func(c *lua.Call) {
			if !lua.Truthy(c.Any(1)) {
				c.Errorf("%s", c.OptString(2, "assertion failed!"))
			}
			for _, v := range c.Args(1) {
				c.Push(v)
			}
		},
	}, {
		Name: "pcall",
		Doc: "Calls f, and returns true and its results, or false and its error. It does not catch reject, an " +
			"exceeded resource limit, or a fatal job error.",
		Params: []Param{functionParam, variadicParam}, Returns: resultParams,
		Examples: []Example{{Lua: `pcall(tonumber, "7")`, Expected: "true, 7"}},
		Call: func(c *lua.Call) {
			if errorValue, ok := c.Protect(c.Any(1), c.Args(2)...); !ok {
				c.PushBool(false)
				c.Push(errorValue)
			}
		},
	}, {
		Name:   "xpcall",
		Doc:    "Calls f with no arguments as pcall does, and passes any error through handler.",
		Params: []Param{functionParam, {Name: "handler", Type: Function}}, Returns: resultParams,
		Examples: []Example{{Lua: `xpcall(error, type)`, Expected: "false, nil"}},
		Call:     callWithErrorHandler,
	}}
}

func callWithErrorHandler(c *lua.Call) {
	handler := c.Any(2)
	errorValue, ok := c.Protect(c.Arg(1))
	if ok {
		return
	}
	_, ok = c.Protect(handler, errorValue)
	handlerResult := c.Text("error in error handling")
	if results := c.TakeResults(); ok {
		handlerResult = append(results, lua.NilValue)[1]
	}
	c.PushBool(false)
	c.Push(handlerResult)
}
