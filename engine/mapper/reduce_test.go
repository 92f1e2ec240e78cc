package mapper

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
)

func getLog(task *Task) string { return strings.Join(task.Observer.(*logRecorder).lines, "\n") }

// buildJSONRow returns a row whose columns are the members of object.
func buildJSONRow(t *testing.T, object string) source.Row {
	parsed, err := lua.ParseJSON(object, true)
	requireNoError(t, err)
	row := source.Row{Header: &lua.Header{}, Fields: parsed.Nested.Values}
	for _, key := range parsed.Nested.Keys {
		row.Header.Names = append(row.Header.Names, key.Text)
	}
	return row
}

func TestGroupedValuesRoundTrip(t *testing.T) {
	const object = `{"id":12345678901234567890,"float":1e+19,"list":[1,null,{"a":[]}],"none":null,"text":"12"}`
	const template = `local json = require "json"
		input = { sequential = %t }
		function map(row) for _ = 1, 300 do group("k", %s) end end
		function reduce(_, values)
			local first, last = values()
			for value in values do last = value end
			assert(%s == %s)
			log(%s)
		end`
	for _, c := range [][3]string{
		{`row`, `json.encode(V)`, object},
		{`row.id`, `json.encode(V)`, `12345678901234567890`},
		{`tostring(row.id)`, `json.encode(V)`, `"12345678901234567890"`},
		{`{ id = row.id, none = row.none, absent = nil }`, `json.encode(V)`, `{"id":12345678901234567890,"none":null}`},
		{`{ row.list, {}, false }`, `json.encode(V)`, `[[1,null,{"a":[]}],{},false]`},
		{`{ [2.5] = "a", [false] = "b", [9] = "c" }`, `V[2.5] .. V[false] .. V[9]`, `abc`},
		{`row.float`, `tostring(V)`, `1e+19`},
		{`row.float + 0`, `tostring((pcall(tostring, V)))`, `false`},
		{`tonumber("-0")`, `tostring(1 / V < 0)`, `true`},
		{`false`, `tostring(V)`, `false`},
		{`(function() row.list[1] = "new" return row end)()`, `V.LIST[1]`, `new`},
	} {
		for _, isSequential := range []bool{false, true} {
			first, last := strings.ReplaceAll(c[1], "V", "first"), strings.ReplaceAll(c[1], "V", "last")
			task := newTask(t, rowList{buildJSONRow(t, object)}, 1)
			_, err := runScript(t, fmt.Sprintf(template, isSequential, c[0], first, last, last), task)
			if actual := getLog(task); err != nil || actual != c[2] {
				t.Errorf("%s: logged %s with error %v, expected %s", c[0], actual, err, c[2])
			}
		}
	}
}

func TestOrderSortsNumbersExactlyAndBeforeStrings(t *testing.T) {
	const sorted = `[-1e300,-9007199254740993,-9007199254740992,-1.5,0,2,[2,1],[2,"a"],10,9007199254740992,` +
		`9007199254740993,99999999999999999999999999999999999998,99999999999999999999999999999999999999,` +
		`"","10","2","a",["a",1],"a\u0000","ab"]`
	const text = `function map(row) for i = #row.orders, 1, -1 do group(1, i, { order = row.orders[i] }) end end
		function reduce(_, indexes)
			local expected = 1
			for index in indexes do assert(index == expected, "element " .. index) expected = expected + 1 end
			assert(expected == 21)
		end`
	_, err := runScript(t, text, newTask(t, rowList{buildJSONRow(t, `{"orders":`+sorted+`}`)}, 1))
	requireNoError(t, err)
}

func TestGroupValidatesArguments(t *testing.T) {
	for arguments, expected := range map[string]string{
		`nil, 1`:                              "the group key must be a string or a number",
		`("k"):rep(70000), 1`:                 "more than 65000 bytes",
		`1, nil`:                              "the value is nil",
		`1, { f = print }`:                    "a function cannot be serialized",
		`1, cycle`:                            "contains a cycle",
		`1, 1, { order = 0 / 0 }`:             "cannot order by NaN",
		`1, 1, { order = 2 ^ 60 }`:            "may be a rounded integer",
		`1, 1, { order = { 1, nil, 2 } }`:     "cannot order by a nil value",
		`1, 1, { order = { first = 1 } }`:     "not a list",
		`1, 1, { ordre = 1 }`:                 `no option "ordre"`,
		`"", false, { order = { "a", 1.5 } }`: "",
	} {
		text := `local cycle = {} cycle[1] = cycle function map(row) group(` + arguments + `) end function reduce() end`
		_, err := runScript(t, text, newTask(t, buildNumberedRows(1), 1))
		assertError(t, arguments, err, expected)
	}
}

func TestCopyOfGroupedRowEqualsCopyInMap(t *testing.T) {
	labeled := buildCell("a", 9, hfile.Put)
	labeled.Value = []byte("secret")
	labeled.Tags = hfile.AppendTTLTag([]byte{0, 2, 2, 7}, 5000) // after a visibility tag
	row := buildScannedRow("k", buildCell("", 1, hfile.DeleteFamily), labeled, buildCell("a", 8, hfile.Put),
		buildCell("b", 1<<62, hfile.Delete))
	var cells [2][]string
	for i, text := range []string{
		`function map(row) copy(row.key, row) end`,
		`function map(row) group(1, { row, 2 }) end function reduce(_, v) local r = v()[1] copy(r.key, r) end`,
	} {
		result, err := runScript(t, text, newTask(t, rowList{row}, 1))
		requireNoError(t, err)
		cells[i] = listCells(t, result)
	}
	if len(cells[0]) != 4 || !slices.Equal(cells[0], cells[1]) {
		t.Errorf("reduce copied %q, expected %q", cells[1], cells[0])
	}
}

func TestReduceReportsErrorOfLowestKey(t *testing.T) {
	const text = `function map(row) group(1000 + row.n, 1) end
		function reduce(key) if key >= "1700" then error("too high") end end`
	_, err := runScript(t, text, newTask(t, buildNumberedRows(5000), 4))
	assertError(t, "reduce", err, `reduce, key "1700": job.lua:2: too high`)
}

// The loop body is charged about 31,000 steps for the string's bytes, so 8,000 values exceed the limit of one row.
func TestStepLimitAppliesToEachValue(t *testing.T) {
	const template = `local text = ("1"):rep(1e6)
		function map(row) group(1, text:byte()) end
		function reduce(_, values) %s do text:find("2", 1, true) end end`
	for loop, expected := range map[string]string{`for _ in values`: "", `while values() or true`: "million steps"} {
		_, err := runScript(t, fmt.Sprintf(template, loop), newTask(t, buildNumberedRows(8000), 1))
		assertError(t, loop, err, expected)
	}
}
