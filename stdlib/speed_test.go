package stdlib

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua"
)

// A countingHost is a Host that only counts cells.
type countingHost struct {
	Host
	cellCount int
}

func (s *countingHost) Mutate(m *Mutation) error {
	s.cellCount += len(m.Columns)
	return nil
}

func (s *countingHost) Count(string, float64) {}

const plainColumns = `local names = { "user", "item", "behavior", "category", "day", "city" }` + "\n"

// plainScripts all write the same six cells.
var plainScripts = []struct{ name, source string }{
	{"constructor", wrapInMap(`put(row.id, "info", { user = row.user, item = row.item, behavior = row.behavior,
		category = row.category, day = row.day, city = row.city })`)},
	{"each", wrapInMap(`local id = row.id
		put(id, "info:user", row.user) put(id, "info:item", row.item) put(id, "info:behavior", row.behavior)
		put(id, "info:category", row.category) put(id, "info:day", row.day) put(id, "info:city", row.city)`)},
	{"each-in-loop", plainColumns + wrapInMap(`for _, name in ipairs(names) do put(row.id, "info:" .. name, `+
		`row[name]) end`)},
	{"gathered", plainColumns + wrapInMap(`local cells = {}
		for i = 1, #names do cells[names[i]] = row[names[i]] end
		put(row.id, "info", cells)`)},
	{"gathered-by-pairs", wrapInMap(`local cells = {}
		for name, value in pairs(row) do if name ~= "id" then cells[name] = value end end
		put(row.id, "info", cells)`)},
	{"library", plainColumns + `local lib = {}
		function lib.pick(r, keys) local t = {} for _, name in ipairs(keys) do t[name] = r[name] end return t end
		` + wrapInMap(`put(row.id, "info", lib.pick(row, names))`)},
	{"returned", `local function cells(r) return { user = r.user, item = r.item, behavior = r.behavior,
		category = r.category, day = r.day, city = r.city } end
		` + wrapInMap(`put(row.id, "info", cells(row))`)},
	{"assigned", wrapInMap(`local c = {} c.user = row.user c.item = row.item c.behavior = row.behavior
		c.category = row.category c.day = row.day c.city = row.city put(row.id, "info", c)`)},
	{"list-in-loop", wrapInMap(`for _, name in ipairs({ "user", "item", "behavior", "category", "day", "city" }) do
		put(row.id, "info:" .. name, row[name]) end`)},
	{
		"list-in-map",
		wrapInMap(plainColumns + `for _, name in ipairs(names) do put(row.id, "info:" .. name, row[name]) end`),
	},
	{"formatted", plainColumns + wrapInMap(`for _, name in ipairs(names) do put(row.id, ("info:%s"):format(name), `+
		`row[name]) end`)},
	{"by-number", plainColumns + wrapInMap(`for i = 2, #row do put(row[1], "info:" .. names[i - 1], row[i]) end`)},
	{"helper", `local function set(key, name, value) if value ~= "" then put(key, "info:" .. name, value) end end
		` + wrapInMap(`local id = row.id set(id, "user", row.user) set(id, "item", row.item)
		set(id, "behavior", row.behavior)
		set(id, "category", row.category) set(id, "day", row.day) set(id, "city", row.city)`)},
	{"closure", wrapInMap(`local function set(name) put(row.id, "info:" .. name, row[name]) end
		set("user") set("item") set("behavior") set("category") set("day") set("city")`)},
	{"method", plainColumns + `local Writer = {} Writer.__index = Writer
		function Writer:write(r)
		for _, name in ipairs(self.names) do put(r.id, self.family .. ":" .. name, r[name]) end end
		local writer = setmetatable({ family = "info", names = names }, Writer)
		` + wrapInMap(`writer:write(row)`)},
	{"copied", wrapInMap(`local cells = {} for k, v in pairs(row) do cells[k] = v end cells.id = nil put(row.id, ` +
		`"info", cells)`)},
	{"protected", `local function write(r) put(r.id, "info", { user = r.user, item = r.item, behavior = r.behavior,
		category = r.category, day = r.day, city = r.city }) end
		` + wrapInMap(`assert(pcall(write, row))`)},
}

func buildPlainRows() []*lua.Row {
	return buildCSVRows(
		"id,user,item,behavior,category,day,city",
		"1,u1,i1,buy,c1,2024-01-01,Oslo",
		"2,u2,i2,view,c2,2024-01-02,New York",
	)
}

func TestPlainScriptsAgreeAndAllocateNothing(t *testing.T) {
	for _, script := range plainScripts {
		if actual := runJob(
			t,
			Config{Source: script.source},
			buildPlainRows()...); strings.Count(
			actual,
			"Put ",
		) != 12 ||
			!strings.Contains(actual, "Put 2 info:city=New York") {
			t.Errorf("script %s recorded:\n%s\nexpected 12 Puts", script.name, actual)
		}
		vm, err := startScript(t, Config{Source: script.source}, &countingHost{})
		if err != nil {
			t.Fatal(err)
		}
		row, maxAllocations := buildPlainRows()[0], map[string]float64{"closure": 1}[script.name]
		if allocationCount := testing.AllocsPerRun(
			100,
			func() { err = vm.Map(row) },
		); allocationCount > maxAllocations ||
			err != nil {
			t.Errorf("%s: Map made %v allocations per row, error %v; expected at most %v",
				script.name, allocationCount, err, maxAllocations)
		}
	}
}

func benchmarkJob(b *testing.B, config Config, rows []*lua.Row, expectsBadRow bool) {
	vm, err := startScript(b, config, &countingHost{})
	if err != nil {
		b.Fatal(err)
	}
	measureCPUTime(b, func(i int) {
		if err := vm.Map(rows[i%len(rows)]); (err != nil) != expectsBadRow {
			b.Fatal(err)
		}
	})
}

// measureCPUTime benchmarks run, and also reports cpu-ns/op, which includes garbage collection and is insensitive to
// system load.
func measureCPUTime(b *testing.B, run func(i int)) {
	getCPUNanos := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	start := getCPUNanos()
	for i := 0; b.Loop(); i++ {
		run(i)
	}
	b.ReportMetric(float64(getCPUNanos()-start)/float64(b.N), "cpu-ns/op")
}

func BenchmarkPlain(b *testing.B) {
	for _, script := range plainScripts {
		b.Run(
			script.name,
			func(b *testing.B) { benchmarkJob(b, Config{Source: script.source}, buildPlainRows(), false) },
		)
	}
	b.Run("sequential", func(b *testing.B) {
		benchmarkJob(b, Config{Source: plainScripts[0].source, Sequential: true}, buildPlainRows(), false)
	})
}

func BenchmarkOrders(b *testing.B) {
	source, err := os.ReadFile("../cmd/bench/jobs/orders.lua")
	if err != nil {
		b.Fatal(err)
	}
	var lines []string
	for i := range 64 {
		lines = append(
			lines,
			fmt.Sprintf(
				"o%d,%d,2024-03-%02d 10:20:30,%d.50,paid, User%[1]d@Example.com ,,gift|rush",
				i,
				1000+i*37,
				1+i%28,
				i*13,
			),
		)
	}
	rows := buildCSVRows("order_id,customer,placed_at,amount,status,email,note,tags", lines...)
	b.Run("limits", func(b *testing.B) { benchmarkJob(b, Config{Source: string(source)}, rows, false) })
	b.Run(
		"no-limits",
		func(b *testing.B) { benchmarkJob(b, Config{Source: string(source), unmetered: true}, rows, false) },
	)
}

func BenchmarkBadRows(b *testing.B) {
	b.Run("reject", func(b *testing.B) {
		benchmarkJob(b, Config{Source: wrapInMap(`reject("bad " .. row.id)`)}, buildPlainRows(), true)
	})
	b.Run(
		"error",
		func(b *testing.B) {
			benchmarkJob(b, Config{Source: wrapInMap(`return row.day + 1`)}, buildPlainRows(), true)
		},
	)
}

// BenchmarkGeneralLua runs each program as a frozen map, as a sequential one, and on unmodified gopher-lua.
func BenchmarkGeneralLua(b *testing.B) {
	for _, program := range []struct{ name, source string }{
		{"loops", `local s = 0 for i = 1, 5000 do if i % 3 == 0 then s = s + i * 2 else s = s - 1 end end`},
		{"calls", `local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(16)`},
		{"lists", `local t, s = {}, 0 for i = 1, 2000 do t[#t + 1] = i end for i = 1, #t do t[i] = t[i] * 2 end for ` +
			`_, v in ipairs(t) do s = s + v end`},
		{"records", `local s = 0 for i = 1, 500 do local p = { x = i, y = 2 } p.x = p.x + p.y for _, v in pairs(p) ` +
			`do s = s + v end end`},
		{"fields", `local p = { x = 1, y = 2, z = 0 } for i = 1, 2000 do p.z = p.x + p.y + p.z end`},
		{"methods", `local C = {} C.__index = C function C:add(n) self.n = self.n + n end local o = setmetatable({ ` +
			`n = 0 }, C) for i = 1, 2000 do o:add(i) end`},
		{"words", `local keys, n = {}, {} for i = 1, 50 do keys[i] = "k" .. i end
			for i = 1, 40 do for j = 1, #keys do local k = keys[j] n[k] = (n[k] or 0) + 1 end end`},
		{"sieve", `local t = {} for i = 2, 2000 do if not t[i] then for j = i + i, 2000, i do t[j] = true end end end`},
		{"grid", `local g, s = {}, 0 for i = 1, 30 do g[i] = {} for j = 1, 30 do g[i][j] = i * j end end
			for i = 1, 30 do for j = 1, 30 do s = s + g[j][i] end end`},
		{"closures", `local s = 0 for i = 1, 1000 do local function add(n) s = s + n end add(i) end`},
		{"sorting", `local t = {} for i = 1, 300 do table.insert(t, i * 7919 % 1009) end table.sort(t, function(a, ` +
			`b) return a > b end)`},
		{"strings", `local t = {} for i = 1, 300 do local s = "item " .. i t[i] = s:upper():sub(2) .. ` +
			`string.format("%d", #s) .. s:match("%d+") end table.concat(t)`},
		{"pcall",
			`local function f(i) if i % 10 == 0 then error("bad") end return i end for i = 1, 1000 do pcall(f, i) end`},
	} {
		source := wrapInMap(program.source)
		b.Run(
			program.name+"/map",
			func(b *testing.B) { benchmarkJob(b, Config{Source: source}, buildPlainRows(), false) },
		)
		b.Run(
			program.name+"/sequential",
			func(b *testing.B) { benchmarkJob(b, Config{Source: source, Sequential: true}, buildPlainRows(), false) },
		)
		b.Run(program.name+"/stock", func(b *testing.B) {
			state := glua.NewState()
			if err := state.DoString(source); err != nil {
				b.Fatal(err)
			}
			measureCPUTime(b, func(int) {
				if err := state.CallByParam(glua.P{Fn: state.GetGlobal("map"), Protect: true}); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}
