package stdlib

import (
	"fmt"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A Tester is the Host of a test file.
type Tester interface {
	// RunScript runs script with the options of testing.run, and returns its result.
	RunScript(script string, options lua.Field) (lua.Field, error)
	// Report records the result of one test. failure is empty if it passed.
	Report(name, failure string)
}

func init() {
	registerModule(&Module{
		Name: "testing",
		Doc: "Unit tests for scripts and libraries, without a cluster. Put the tests of orders.lua in " +
			"orders_test.lua, and run `hferry test`." + `

    local testing = require "testing"

    testing.test("an order becomes a cell", function()
      local result = testing.run("orders.lua", { rows = { { id = "o1", total = "9.50" } } })
      testing.equal(result.cells, { o1 = { ["info:total"] = "9.50" } })
    end)`,
		Funcs: []Func{testFunc, runFunc, equalFunc, failsFunc},
	})
}

const testOnlyMessage = "works only in a test file"

var testFunc = Func{
	Name:     "testing.test",
	Doc:      "Runs one test, which fails if fn raises an error or calls reject. The tests after it still run.",
	Params:   []Param{{Name: "name", Type: String}, {Name: "fn", Type: Function}},
	Examples: []Example{{Lua: `testing.test("sums", function() testing.equal(1 + 1, 2) end)`, Err: testOnlyMessage}},
	Call: func(c *lua.Call) {
		name, body := c.String(1), c.Func(2)
		tester, failure := getTester(c), ""
		if err := c.Try(body); err != nil {
			failure = describeFailure(err)
		}
		tester.Report(name, failure)
	},
}

var runFunc = Func{
	Name: "testing.run",
	Doc: "Runs a script, or an @job, as a real job would. Paths are relative to the test file.\n\n" +
		"The input is one of `rows` (a list of tables), `text` (a file's text), `files` (a list of paths) and " +
		"`scan` (`{ key = { [\"f:q\"] = value } }`, where a value may be a list of `{ value, ts = ms }`). " +
		"For named inputs, `inputs = { calls = { rows = ... }, ports = { text = ... } }` has one for each name. " +
		"`params`, `tables` and `lookups` are stubs for param, get and lookup. The other options are `name`, " +
		"`columns`, " +
		"`families`, `now` and `allow_rejects`.\n\n" +
		"The result has `cells`, `deletes` and `versions`, each by row key, and `tables`, `emitted`, `counters` and " +
		"`rejects`.",
	Params:  []Param{{Name: "script", Type: String}, {Name: "options", Type: Table}},
	Returns: []Param{{Name: "result", Type: Table}},
	Examples: []Example{
		{Lua: `testing.run("orders.lua", { text = "id,total\no1,9.50\n" }).cells.o1`, Err: testOnlyMessage},
	},
	Call: func(c *lua.Call) {
		script, options := c.String(1), c.ToField(c.Table(2).Value())
		result, err := getTester(c).RunScript(script, options)
		if err != nil {
			c.Errorf("running %s failed\n%s", script, diag.Render(err))
		}
		c.Push(c.FromField(result))
	},
}

var equalFunc = Func{
	Name: "testing.equal",
	Doc: "Raises an error that lists the differences, unless the values are the same. Tables are compared by their " +
		"contents.",
	Params: []Param{{Name: "actual", Type: Any}, {Name: "expected", Type: Any}},
	Examples: []Example{
		{Lua: `pcall(testing.equal, { a = { 1, 2 } }, { a = { 1, 2 } })`, Expected: "true"},
		{Lua: `testing.equal({ n = "1" }, { n = 1 })`, Err: "the values differ"},
	},
	Call: func(c *lua.Call) {
		var diff differences
		diff.compareFields("", c.ToField(c.Any(1)), c.ToField(c.Any(2)))
		if diff.totalCount > 0 {
			c.Errorf("the values differ\n%s", diff)
		}
	},
}

var failsFunc = Func{
	Name: "testing.fails",
	Doc: "Raises an error unless fn raises one that contains text, which is not a pattern. A call of reject counts " +
		"as an error.",
	Params: []Param{{Name: "fn", Type: Function}, {Name: "text", Type: String}},
	Examples: []Example{
		{Lua: `pcall(testing.fails, function() error("no stock") end, "stock")`, Expected: "true"},
		{Lua: `testing.fails(function() end, "stock")`, Err: "none was raised"},
	},
	Call: func(c *lua.Call) {
		body, expected := c.Func(1), c.String(2)
		err := c.Try(body)
		if err == nil {
			c.Errorf("expected an error containing %s, but none was raised", lua.Quote(expected))
		} else if !strings.Contains(stripSourceLines(err.Text), expected) {
			c.Errorf("the error does not contain %s\n%s", lua.Quote(expected), err.Text)
		}
	},
}

func getTester(c *lua.Call) Tester {
	tester, ok := getJobVM(c).host.(Tester)
	if !ok {
		c.Throw(diag.Errorf("this %s", testOnlyMessage).WithHint("name the file NAME_test.lua, and run `hferry test`"))
	}
	return tester
}

// describeFailure formats err: its location and source line first, and then the remaining lines of its message.
func describeFailure(err *lua.Error) string {
	firstLine, details, hasDetails := strings.Cut(err.Text, "\n")
	err.Text = firstLine
	if !hasDetails {
		return diag.Render(err)
	}
	return fmt.Sprintf("%s\n  %s", err, strings.ReplaceAll(details, "\n", "\n  "))
}

// stripSourceLines removes the source lines quoted in report, since they can contain the text of errors that were not
// raised.
func stripSourceLines(report string) string {
	var stripped strings.Builder
	for line := range strings.Lines(report) {
		if !strings.HasPrefix(strings.TrimLeft(line, " 0123456789"), "| ") {
			stripped.WriteString(line)
		}
	}
	return stripped.String()
}
