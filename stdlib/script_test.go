package stdlib

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A scenario is a script, and its transcript. "..." in the transcript is a wildcard.
type scenario struct {
	source, expected string
}

func checkTranscript(t *testing.T, source, actual, expected string) {
	t.Helper()
	segments := strings.Split(expected, "...")
	rest, ok := strings.CutPrefix(actual, segments[0])
	for _, segment := range segments[1:] {
		if ok {
			_, rest, ok = strings.Cut(rest, segment)
		}
	}
	if !ok || rest != "" && !strings.HasSuffix(expected, "...") {
		t.Errorf("transcript of the script:\n%s\nactual:\n%s\nexpected:\n%s", source, actual, expected)
	}
}

func checkScripts(t *testing.T, rows []*lua.Row, scenarios []scenario) {
	t.Helper()
	for _, testCase := range scenarios {
		checkTranscript(t, testCase.source, runJob(t, Config{Source: testCase.source}, rows...), testCase.expected)
	}
}

// checkMapFunctionBodies is checkScripts for bodies of map.
func checkMapFunctionBodies(t *testing.T, rows []*lua.Row, scenarios []scenario) {
	t.Helper()
	for i := range scenarios {
		scenarios[i].source = wrapInMap(scenarios[i].source)
	}
	checkScripts(t, rows, scenarios)
}

func TestJobExamples(t *testing.T) {
	for _, module := range Modules() {
		for _, function := range module.Funcs {
			for _, example := range function.Examples {
				if function.Name == "group" { // a script that calls group must define reduce
					example.Lua += " end function reduce()"
				}
				if example.Job && example.Err != "" {
					checkMapFunctionBodies(t, nil, []scenario{{example.Lua, "bad ..." + example.Err + "..."}})
				} else if example.Job {
					checkMapFunctionBodies(t, nil, []scenario{{example.Lua, example.Expected}})
				}
			}
		}
	}
}

func TestMutations(t *testing.T) {
	checkMapFunctionBodies(t, nil, []scenario{
		{
			`put(7, "f:", 1e21) put("k", "f:a:b", true) put("k", "f:n", nil) put("k", "f", nil)`,
			"Put 7 f:=1e+21\nPut k f:a:b=true",
		},
		{`put("k", "f", { b = 1234567.5, a = "", [3] = false }, { ts = "9007199254740993", ttl = 2, table = "n:t" })`,
			"Put k f:3=false @9007199254740993 ttl 2000 in n:t\nPut k f:a= ...\nPut k f:b=1234567.5 ..."},
		{
			`put("k", "f", { a = require("json").null, b = 1 }, { ttl = 1.001 }) put("k", "f:c", 2)`,
			"Put k f:b=1 ttl 1001\nDeleteColumn k f:a=\nPut k f:c=2",
		},
		{`put(row.id, row.name, row)`, "Put 1 Ann:id=1\nPut 1 Ann:name=Ann"},
		{`delete("k") delete("k", "f") delete("k", "f:q") delete("k", { ts = 0 }) delete("k", "f", { version = 3 })`,
			"DeleteFamily k :=\nDeleteFamily k f:=\nDeleteColumn k f:q=\nDeleteFamily k := @0\nDeleteFamilyVersion " +
				"k f:= @3"},
		{`put(nil, "f:q", 1)`, "bad ...the row key must be a string or a number, not nil..."},
		{`put(2^60, "f:q", 1)`, "bad ...which is not exact..."},
		{`put(("k"):rep(32768), "f:q", 1)`, "bad ...32768 bytes..."},
		{`put("k", "f", "v")`, `bad ...column "f" has no qualifier...`},
		{`put("k", "f", { z = {}, a = print })`, `bad ...the value for "f:z" is a table...`},
		{`put("k", "f:q", { a = 1 })`, `bad ...the value for "f:q" is a table...`},
		{`put("k", "f", { [true] = 1 })`, "bad ...a qualifier must be..."},
		{`put("k", "f:q", ("a"):gsub("a", "b"))`, "bad ...put it in parentheses"},
		{`put("k", "f:q", 1, { ts = -1 })`, "bad ...not -1..."},
		{`put("k", "f:q", 1, { ts = 1.5 })`, "bad ...not 1.5..."},
		{`put("k", "f:q", 1, { ts = "9223372036854775807" })`, "bad ...LATEST_TIMESTAMP..."},
		{`put("k", "f:q", 1, { ttl = 0 })`, "bad ...ttl must be..."},
		{`put("k", "f:q", 1, { tss = 1 })`, `fatal ...unknown option "tss"...did you mean ts?`},
		{`put("k", "a/b:q", 1)`, "fatal ...invalid column family name..."},
		{`delete("k", "f:q", { version = tonumber(row.name) })`, "bad ...would delete every version..."},
		{`delete("k", { ts = nil, table = "t" })`, "bad ...would delete every version..."},
		{`delete("k", { ts = 1, version = nil })`, "DeleteFamily k := @1"},
		{`delete("k", { table = nil })`, "bad ...the option table is nil..."},
		{`put("k", "f:a", "v", { ts = _G.missing })`, "bad ...the option ts is nil..."},
		{`put("k", "f", { a = "v" }, { ts = 1, table = nil })`, "bad ...the option table is nil..."},
		{`put("k", "f:a", "v", { ttl = nil })`, "Put k f:a=v"},
		{`delete("k", "")`, "fatal ...the name is empty..."},
		{`delete("k", { "f:a" })`, "bad ...not a list..."},
		{`delete("k", { ts = 1, version = 1 })`, "fatal ...are mutually exclusive..."},
		{`copy("k", row)`, "fatal ...from a file..."},
		{`local t = {} t[1] = t emit(t)`, "bad ...contains a cycle..."},
		{`count("n", 0/0)`, "bad ...increment must be finite..."},
		{`pcall(reject, "odd\n\27") log("reached")`, `bad in.csv:2: job.lua:1: rejected: odd\x0A\x1B` + "\n..."},
	})
}

func TestScannedRows(t *testing.T) {
	taggedCell := newCell("f:b", 9, hfile.Put, "new")
	taggedCell.Tags = hfile.AppendTTLTag(nil, 50)
	rows := []*lua.Row{{Source: "hbase:t", Record: &CellRow{Key: []byte("k"), Cells: []hfile.Cell{
		newCell("f:", 2, hfile.DeleteFamily, ""), taggedCell, newCell("f:b", 8, hfile.Put, "old"),
	}}}}
	checkMapFunctionBodies(t, rows, []scenario{
		{`copy("x", row, { table = "u" })`, "DeleteFamily x f:= @2 in u\nPut x f:b=new @9 ttl 50 in u\nPut x " +
			"f:b=old @8 in u"},
		{
			`log(row.key, row["f:b"], row["f:z"], source()) for k, v in pairs(row) do log(k, v) end`,
			"log k new nil hbase:t nil\nlog key k\nlog f:b new",
		},
		{`log(row.b)`, `fatal hbase:t, row "k": job.lua:1: a scanned row has no field "b"...fix: write row.key...`},
	})
}

func TestRows(t *testing.T) {
	checkMapFunctionBodies(t, buildCSVRows("ID, Unit Price ,a,A", "1,2,3,4"), []scenario{
		{
			`log(row.id, row["unit price"], row.a, row.A, row[2], #row, type(row), rawget(row, "x"))`,
			"log 1 2 3 4 2 4 table nil",
		},
		{`for k, v in pairs(row) do if k == "A" then break end log(k, v) end`, "log ID 1\nlog Unit Price 2\nlog a 3"},
		{`if row.id == "2" then log(row.absent) end log(next(row, "a"))`, "log A 4"},
		{`pcall(function() return row["unit prise"] end)`,
			`fatal in.csv:2: job.lua:1: the input has no column "unit prise"...did you mean "Unit Price"?`},
		{`log(row[" a"])`, "fatal ...more than one column...row[3] or row[4]..."},
		{`log(row[5])`, "fatal ...no column 5..."},
		{`row.id = 1`, "fatal ...a row is read-only..."},
	})
	checkMapFunctionBodies(
		t,
		buildCSVRows("a,a", "1,2"),
		[]scenario{{`for k in pairs(row) do end`, "fatal ...more than one column..."}},
	)

	mixedRows := slices.Concat(buildCSVRows("a,b", "1,2", "3,4"), buildCSVRows("b,c,a", "5,6,7"))
	mixedRows[1].Fields[0] = lua.Field{}
	checkMapFunctionBodies(t, mixedRows, []scenario{
		{`local s = "" for k, v in pairs(row) do s = s .. k .. v end log(s, row.b)`, "log a1b2 2\nlog b4 4\nlog " +
			"b5c6a7 5"},
	})

	list := lua.Field{
		Kind:   lua.List,
		Nested: &lua.Nested{Values: []lua.Field{{Kind: lua.Number, Number: 2}, {Kind: lua.Number, Number: 1}}},
	}
	nestedRow := &lua.Row{Header: &lua.Header{Names: []string{"tags"}}, Fields: []lua.Field{list}}
	checkMapFunctionBodies(
		t,
		[]*lua.Row{nestedRow, nestedRow},
		[]scenario{{`emit(row.tags[1]) table.sort(row.tags) emit(row.tags)`, "emit 2\nemit [1,2]\nemit 2\nemit [1,2]"}},
	)
}

func TestSequentialJobsKeepStateAndRows(t *testing.T) {
	host := &recordingHost{}
	vm, err := startScript(t, Config{Source: `input = { sequential = true } local last, n = nil, 0
		function map(row) n = n + 1 log(n, last and last.id) last = row end`}, host)
	row := buildCSVRows("id", "")[0]
	for _, id := range []string{"a", "b", "c"} {
		row.Fields[0].Text = id
		if err == nil {
			err = vm.Map(row)
		}
	}
	if actual := host.formatOutput(); err != nil || actual != "1 nil\n2 a\n3 b\n" {
		t.Errorf("Map of rows a, b and c logged %q, error %v; expected %q", actual, err, "1 nil\n2 a\n3 b\n")
	}
}

func TestReferencedColumnsAndCheckHeader(t *testing.T) {
	for source, expected := range map[string][]string{
		wrapInMap(`local r = row if r.b then put(row.a, "f:q", row.b) end`): {"a", "b"},
		`local function f(r, k) return r[k] end local cs = { "x" } ` + wrapInMap(`for _, c in ipairs(cs) do `+
			`f(row, c) end`): {"x"},
		wrapInMap(`count("rows")`):                                                 {},
		wrapInMap(`log(row[1])`):                                                   nil,
		wrapInMap(`log(row[row.a])`):                                               nil,
		wrapInMap(`put(row.a, "f", row)`):                                          nil,
		wrapInMap(`for k in pairs(row) do end`):                                    nil,
		wrapInMap(`row = row log(row.a)`):                                          nil,
		`function map(...) log((...).a) end`:                                       nil,
		`local function f(...) log((...).b) end ` + wrapInMap(`f(row) log(row.a)`): nil,
	} {
		vm, err := startScript(t, Config{Source: source}, &recordingHost{})
		if err != nil {
			t.Fatal(err)
		}
		if actual := vm.ReferencedColumns(); !slices.Equal(actual, expected) || (actual == nil) != (expected == nil) {
			t.Errorf("ReferencedColumns of %s returned %#v; expected %#v", source, actual, expected)
		}
	}
	vm, _ := startScript(t, Config{Source: wrapInMap(`if row.nmae then log(row.rare) end`)}, &recordingHost{})
	checkTranscript(
		t,
		"CheckHeader",
		diag.Render(vm.CheckHeader(&lua.Header{Names: []string{"name"}})),
		`job.lua:1: ...did you mean "name"?`,
	)
	if err := vm.CheckHeader(&lua.Header{Names: []string{"NMAE"}}); err != nil {
		t.Errorf("CheckHeader returned error %v for a conditionally read column; expected nil", err)
	}
}

func TestFrozenState(t *testing.T) {
	const topLevelSource = `local n, t, mt = 0, { list = {} }, {} local o = setmetatable({}, mt)
		local function bump() n = n + 1 end local lib = require "lib"
		local get = cache(function() return {} end) local early = cache(function() return {} end) early()
		`
	libraries := []fs.FS{newLibraryFS(map[string]string{"lib.lua": "local seen = {} return { see = function(k) " +
		"seen[k] = true end }", "late.lua": "return {}"})}
	for _, statement := range []string{
		`n = 1`, `bump()`, `total = 1`, `_G.x = 1`, `t.x = 1`, `t.list[1] = 1`, `table.insert(t.list, 1)`,
		`rawset(t, 1, 1)`, `setmetatable(t, {})`,
		`getmetatable(o).__index = t`, `getmetatable("").__index = t`, `string.x = 1`, `lib.see(1)`, `get().x = 1`,
		`early().x = 1`, `require("late").x = 1`,
		`pcall(bump)`, `(function() n = 2 end)()`, `setfenv(bump, {})`, `loadstring("x = 1")()`,
		`local u = setmetatable({}, { __newindex = t }) u.x = 1`,
	} {
		source := topLevelSource + wrapInMap(statement)
		checkTranscript(t, statement, runJob(t, Config{Source: source, Libraries: libraries}),
			"fatal in.csv:2: ...map may not change ...sequential = true...")
		if actual := runJob(t, Config{Source: source, Libraries: libraries, Sequential: true}); actual != "" {
			t.Errorf("%s in a sequential job recorded %q; expected no output", statement, actual)
		}
	}
}

func TestCache(t *testing.T) {
	checkScripts(t, buildCSVRows("id", "a", "b", "a"), []scenario{
		{`local f = cache(function(k) log("miss") return { [k .. "!"] = #k + 0.5, k }, k end) ` +
			wrapInMap(`local t, k = f(row.id) local other = { row.id .. "?" } log(t[1], t[k .. "!"], k)`),
			"log miss\nlog a 1.5 a\nlog miss\nlog b 1.5 b\nlog a 1.5 a"},
		{`local f = cache(function() count("x") end) ` + wrapInMap(`f()`), "fatal ...called by a cached function..."},
		{`local f = cache(type) ` + wrapInMap(`f(row)`), "fatal ...not a valid cache key..."},
	})
}

func TestErrors(t *testing.T) {
	checkScripts(t, nil, []scenario{
		{
			"local function f(r)\n\treturn 'a' .. r.name ..\n price\nend\nfunction map(row)\n log(f(row))\nend",
			`bad in.csv:2: job.lua:2: attempt to concatenate global 'price' (a nil value)
    2 |   return 'a' .. r.name ..
  traceback:
    job.lua:2: in function 'f'
    job.lua:6: in function 'map'
  fix: did you mean print?`,
		},
		{"x = 1 +", "fatal job.lua:1: syntax error near '<eof>'..."},
		{"\nif a != b then end", "fatal job.lua:2: syntax error near '!'...~=..."},
		{"x += 1", "fatal ...write x = x + 1"},
		{"while x do\n if y then continue end\nend", "fatal job.lua:2: ...Lua has no continue..."},
		{"x = \u201ca\u201d", "fatal ...curly quote..."},
		{"local function g() error('no') end\nlocal function f() return g() end\n" + wrapInMap("f()"),
			"bad ...traceback:\n    job.lua:1: in function 'g'\n    job.lua:3: in function 'map'"},
		{"x = 1", "fatal job.lua: the script defines no function map..."},
		{`put("k", "f:q", 1)`, "fatal job.lua:1: put was called at the top level..."},
	})
	checkMapFunctionBodies(t, nil, []scenario{
		{`local x = nil x.y = 1`, "bad ...attempt to index local 'x' (a nil value)..."},
		{`log(bytes.long(1))`, "bad ...global 'bytes'...local bytes = require \"bytes\"..."},
		{`for k in row do end`, "bad ...with pairs(t)..."},
		{`local total = 1 log(totl + 1)`, "bad ...did you mean total?"},
		{`do local total = 1 end log(total + 1)`, "bad ...'total' is not in scope here..."},
		{`require("time").parse("03/04/2024")`, "bad ...day or the month first\n    1 | ...\n  fix: pass its " +
			"format..."},
		{`require("json").encode("\xFF")`, "bad ...not UTF-8)\n    1 | ...\n  fix: encode it..."},
		{`putt()`, "bad ...attempt to call global 'putt' (a nil value)...did you mean put?"},
		{`row.name:trim()`, "bad ...attempt to call method 'trim' (a nil value)...did you mean text.trim?"},
		{`local s = row.name:match("x") s:lower()`, "bad ...attempt to index local 's' (a nil value)..."},
		{`log(1 + row.name)`, `bad ...arithmetic on field 'name' (a string value)..."Ann" is not a number...`},
		{`log(row.id > 0)`, "bad ...attempt to compare number with string...tonumber..."},
		{`local n = tonumber(row.name) log(n > 0)`, "bad ...compare number with nil...local 'n' is nil..."},
		{`local n log(row.name:rep(n))`,
			"bad ...bad argument #1 to 'rep' (number expected, got nil)...local 'n' is nil..."},
		{`log("9007199254740993" + 0)`, "bad ...past 2^53..."},
		{`error({})`, "bad ...(error object is a table value)..."},
		{`error("no\n  fix: yes", 0)`, "bad in.csv:2: job.lua:1: no\n...\n  fix: yes"},
		{`local function f() return 1 + f() end log(pcall(f)) f()`, "log false job.lua:1: stack overflow\nbad " +
			"...stack overflow...(repeatedly)..."},
		{`local function f(n) return n == 0 and 0 or 1 + f(n - 1) end local function g(n) if n > 0 then return g(n ` +
			`- 1) end end g(1e5) log(f(10000))`, "log 10000"},
		{`local function f() return pcall(f) end log((select(-1, f())))`, "log ...stack overflow"},
		{
			`local t = setmetatable({}, { __index = function(t, k) return t[k] end }) log(t.x)`,
			"bad ...stack overflow...",
		},
	})
}

func TestErrorsInLibrariesShowTheScriptsLine(t *testing.T) {
	libraries := []fs.FS{newLibraryFS(map[string]string{"lib.lua": `return { check = function() error("blank", 0) ` +
		"end, add = function(x) return x + 1 end }"})}
	for _, testCase := range []scenario{
		{`lib.check()`, "bad in.csv:2: job.lua:2: blank\n    2 | function map(row) lib.check()\n  traceback:\n    " +
			"lib.lua:1: ..."},
		{`lib.add()`, "bad in.csv:2: lib.lua:1: ...job.lua:2: in function 'map'\n    2 | function map(row) " +
			"lib.add()\n  fix: ..."},
	} {
		checkTranscript(
			t,
			testCase.source,
			runJob(t, Config{Source: "local lib = require 'lib'\n" + wrapInMap(testCase.source), Libraries: libraries}),
			testCase.expected,
		)
	}
}

func TestLintErrorsAreReportedAtStartup(t *testing.T) {
	const unsetGlobalError, roundedError = "fatal job.lua:1: the global 'totl' is never set...",
		"fatal job.lua:1: the integer ... would round it..."
	job := wrapInMap(`put("k", "f:q", 1)`)
	checkScripts(t, nil, []scenario{
		{wrapInMap(`local total = 1 put("k", "f:q", totl)`), unsetGlobalError + "did you mean total?"},
		{wrapInMap(`put("k", "f", { q = totl })`), unsetGlobalError},
		{wrapInMap(`local cells = {} cells.q = totl emit(cells)`), unsetGlobalError},
		{`input = { sequential = true } ` + wrapInMap(`emit(last) last = 1`), "emit null"},
		{`_G["to" .. "tal"] = 1 ` + wrapInMap(`emit(total, type(jit), unset or 2)`), `emit 1 "nil" 2`},
		{wrapInMap(`put(("%d"):format(9223372036854775807 - 5), "f:q", 1)`), roundedError},
		{`local MAX = 0x7FFFFFFFFFFFFFFF ` + job, roundedError},
		{wrapInMap(`emit(9007199254740992 - 1, 10000000000000000000 == 1e19)`), "emit 9007199254740991 true"},
		{wrapInMap(`log(9007199254740993)`), "log 9007199254740992"},
		{`local input = { null = "" } ` + job,
			"fatal job.lua:1: the table 'input' is never read...`input = { ... }`, without `local`..."},
		{`Outputs = { table = "t" } ` + job, "fatal job.lua:1: ...`output = { ... }`..."},
		{`local inputs = { 1 } local spare = {} ` + wrapInMap(`emit(inputs[1])`), "emit 1"},
	})
}

func TestLargeAllocationsAreSerialized(t *testing.T) {
	host := &logOrderHost{}
	var workers sync.WaitGroup
	for range 3 {
		vm, err := startScript(t, Config{Source: wrapInMap(`local s = ("x"):rep(4e7) log("in") for i = 1, 1e6 do end ` +
			`log("out")`)}, host)
		if err != nil {
			t.Fatal(err)
		}
		workers.Go(func() {
			if err := vm.Map(buildPlainRows()[0]); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	if host.order != "inoutinoutinout" {
		t.Errorf("concurrent Map calls logged in the order %s; expected inoutinoutinout", host.order)
	}
}

type logOrderHost struct {
	Host
	mutex sync.Mutex
	order string
}

func (o *logOrderHost) Log(line string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.order += line
}

func TestSettings(t *testing.T) {
	vm, err := startScript(
		t,
		Config{
			FormatNames: []string{"csv"},
			Source: `input = { format = "CSV", quote = false, null = "", prefixes = {}, time_range = { 1, math.huge } }
		output = { table = "t", families = { "a", b = { ttl = 5 } } } function map() end`,
		},
		&recordingHost{},
	)
	if err != nil {
		t.Fatal(err)
	}
	if in, out := vm.Input, vm.Output; in.Format != "csv" || *in.Quote != "" || *in.Null != "" || in.Prefixes == nil ||
		*in.TimeRange != (TimeRange{1, 1<<63 - 1}) || out.Table != "t" ||
		len(out.Families) != 2 || out.Families["b"].TTL != 5 {
		t.Errorf("Start read input %+v and output %+v; expected format csv, empty Quote and Null, non-nil Prefixes, "+
			"TimeRange from 1, table t, 2 families and TTL 5 for family b", in, out)
	}
	const mapSource = " function map() end"
	checkScripts(t, nil, []scenario{
		{`input = { seperator = ";" }` + mapSource, `fatal job.lua: input has no key "seperator"...did you mean ` +
			`separator?`},
		{`input = { rest = "true" }` + mapSource, "fatal job.lua: input.rest must be true or false..."},
		{`input = { columns = { "a", nil, "c" } }` + mapSource, "fatal ...no keys or gaps..."},
		{`output = { families = { f = { compresion = "gz" } } }` + mapSource,
			"fatal ...output.families.f has no key...compression?"},
		{`output = { columns = { "a" } } ` + wrapInMap("emit(1, 2)"), "bad ...emit got 2 values..."},
	})
}

func TestParams(t *testing.T) {
	for _, testCase := range []scenario{
		{`log(param("day"), param("x", nil)) function map() end`, "log 1 nil"},
		{wrapInMap(`log(param("day"))`), "log 1"},
		{wrapInMap(`log("first") log(param("days"))`),
			`fatal job.lua:1: ...needs the parameter "days"...the command line has "day"`},
		{`param("days", 1) function map() end`,
			`fatal job.lua: ...does not use the parameter "day"...--param days=...`},
	} {
		checkTranscript(
			t,
			testCase.source,
			runJob(t, Config{Source: testCase.source, Params: map[string]string{"day": "1"}}),
			testCase.expected,
		)
	}
}

func TestRequire(t *testing.T) {
	libraries := []fs.FS{
		newLibraryFS(
			map[string]string{
				"a.lua":    `log("loading", ...) return { n = 1 }`,
				"loop.lua": `require "loop"`,
				"bad.lua":  "\nx =",
			},
		),
		newLibraryFS(map[string]string{"a.lua": "return 2", "dir/b.lua": ""}),
	}
	for _, testCase := range []scenario{
		{`log(require("a").n, require "a" == require "a", require "dir.b")`, "log loading a\nlog 1 true true"},
		{`require "loop"`, "fatal loop.lua:1: module 'loop' requires itself..."},
		{`pcall(require, "bad")`, "fatal bad.lua:2: syntax error..."},
		{`require "../a"`, "fatal ...not found..."},
		{`require "looop"`, `fatal ...did you mean require "loop"?`},
	} {
		checkTranscript(
			t,
			testCase.source,
			runJob(t, Config{Source: testCase.source + " function map() end", Libraries: libraries}),
			testCase.expected,
		)
	}
}

func TestHostErrorsAndCancellationAreFatal(t *testing.T) {
	injectedErr := errors.New("disk full")
	vm, _ := startScript(
		t,
		Config{Source: wrapInMap(`pcall(put, "k", "f:q", 1)`)},
		&recordingHost{injectedErr: injectedErr},
	)
	err := vm.Map(buildPlainRows()[0])
	if !errors.Is(err, injectedErr) ||
		!strings.HasPrefix(diag.Render(err), "in.csv:2: job.lua:1: disk full") {
		t.Errorf("Map returned error %v; expected %v at job.lua:1", err, injectedErr)
	}
	script, _ := Compile(Config{Source: `while true do pcall(function() while true do end end) end`})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := script.Start(ctx, &recordingHost{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Start returned error %v; expected context.Canceled", err)
	}
}

func TestLimits(t *testing.T) {
	for _, testCase := range []scenario{
		{`pcall(function() while true do end end)`,
			"fatal in.csv:2: job.lua:1: the row took more than 200 million steps..."},
		{`pcall(function() local s = "x" while true do s = s .. s end end)`,
			"fatal in.csv:2: job.lua:1: the row needs more than 512 MiB..."},
		{`local s = ("x"):rep(4e6) for i = 1, 150 do s = s:sub(2) .. "y" end log(#s)`, "log 4000000"},
	} {
		checkTranscript(
			t,
			testCase.source,
			recordTranscript(t, Config{Source: wrapInMap(testCase.source)}, buildPlainRows()[:1]),
			testCase.expected,
		)
	}
	host := &countingHost{}
	vm, _ := startScript(
		t,
		Config{Source: wrapInMap(`local t = {} for i = 1, 1e6 do t["q" .. i] = i end put("k", "f", t)`)},
		host,
	)
	if err := vm.Map(buildPlainRows()[0]); err != nil || host.cellCount != 1e6 {
		t.Errorf("Map wrote %d cells, error %v; expected 1000000 cells", host.cellCount, err)
	}
}

func TestOptimiserPreservesSemantics(t *testing.T) {
	checkScripts(t, buildCSVRows("id", "1", "2"), []scenario{
		{`setmetatable(_G, { __index = function(_, k) return k end }) ` + wrapInMap(`log(age)`), "log age\nlog age"},
		{`local o = { find = function(self, x) return x, 2 end } ` + wrapInMap(`local p = row.id == "1" and o `+
			`or "abc" `+
			`log(p:find("c"))`), "log c 2\nlog 3 3"},
		{
			`getmetatable("").__index = function(s, k) return function() return k end end ` + wrapInMap(
				`log(row.id:upper())`,
			),
			"log upper\nlog upper",
		},
		{
			`function map(row, n) if n then return row.id end log(map({ id = "x" }, 1), map(row, 1)) end`,
			"log x 1\nlog x 2",
		},
		{
			`local ks = { "a", "b", "c" } ` + wrapInMap(
				`local fs = {} for i, k in ipairs(ks) do local n = i * row.id
			fs[i] = function() n = n + 1 return k .. n end
			if i == 2 then break end end log(#fs, fs[1](), fs[2]())`,
			),
			"log 2 a2 b3\nlog 2 a3 b5",
		},
		{
			wrapInMap(
				`local t = { n = 1 } local function f() t.n = 5 return 1 end log(t.n + f(), t.n .. f(), tostring(t))`,
			),
			"log 2 51 table: 0x00000001\nlog 2 51 table: 0x00000001",
		},
		{
			wrapInMap(`local t = { a = 1, b = 2 } for k, v in pairs(t) do t[k] = nil t[k] = v + row.id end ` +
				`log(t.a, t.b)`),
			"log 2 3\nlog 3 4",
		},
		{wrapInMap(`log(setfenv(function() return x end, { x = row.id })())`), "log 1\nlog 2"},
	})
}
