package stdlib

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

const requireAll = `local bytes, hash, json, lookup, re = require "bytes", require "hash", require "json", require ` +
	`"lookup", require "re"; local rowkey, text, time = require "rowkey", require "text", require "time"; `

// A countriesHost records a script's output, and provides one lookup file.
type countriesHost struct {
	Host
	printedLines []string
}

type countries [][2]string

var countriesHeader = &lua.Header{Names: []string{"code", "name"}}

func (h *countriesHost) Log(line string) { h.printedLines = append(h.printedLines, line) }

func (h *countriesHost) Lookup(path string, _ LookupOptions) (Lookup, error) {
	if path != "countries.csv" {
		return nil, fs.ErrNotExist
	}
	return countries{{"FR", "France"}, {"44", "Britain"}, {"DE", "Germany"}}, nil
}

func (h *countriesHost) Lines(string) ([]string, error) {
	return []string{"code,name", "FR,France"}, nil
}

func (c countries) Len() int { return len(c) }

func (c countries) At(i int) (string, lua.Row) {
	return c[i][0], lua.Row{
		Header: countriesHeader,
		Fields: []lua.Field{{Kind: lua.String, Text: c[i][0]}, {Kind: lua.String, Text: c[i][1]}},
	}
}

func (c countries) Find(key string) (lua.Row, bool) {
	i := slices.IndexFunc(c, func(entry [2]string) bool { return entry[0] == key })
	_, row := c.At(max(i, 0))
	return row, i >= 0
}

func startWithModules(t testing.TB, source string) (*VM, *countriesHost, error) {
	t.Helper()
	script, err := Compile(Config{Name: "job.lua", Source: requireAll + source, Now: 1709647620999})
	if err != nil {
		t.Fatal(err)
	}
	host := &countriesHost{}
	vm, err := script.Start(t.Context(), host)
	return vm, host, err
}

// mapSeeds maps an empty row for each seed, and returns what was printed.
func mapSeeds(t *testing.T, source string, seeds ...uint64) ([]string, error) {
	t.Helper()
	vm, host, err := startWithModules(t, source)
	for _, seed := range seeds {
		if err == nil {
			err = vm.Map(&lua.Row{Header: &lua.Header{}, Source: "in.csv", Line: 1, Seed: seed})
		}
	}
	return host.printedLines, err
}

// checkExample evaluates an example at the top level, and in map, where its constants are compiled in advance.
func checkExample(t *testing.T, prefix string, example Example) {
	t.Helper()
	statement := "print(" + example.Lua + "\n)"
	for _, source := range []string{statement + " function map() end", "function map() " + statement + " end"} {
		printedLines, err := mapSeeds(t, prefix+source, 1)
		actual := hfile.Escape([]byte(strings.ReplaceAll(strings.Join(printedLines, "\n"), "\t", ", ")))
		if (err != nil) != (example.Err != "") ||
			err != nil && !strings.Contains(getFirstErrorLine(err), example.Err) ||
			actual != example.Expected {
			t.Errorf(
				"script %s\nprinted %q, error %v\nexpected %q, error %q",
				source,
				actual,
				err,
				example.Expected,
				example.Err,
			)
		}
	}
}

// getFirstErrorLine returns the first line of err, without the quoted source line, which could contain the expected
// text.
func getFirstErrorLine(err error) string {
	firstLine, _, _ := strings.Cut(diag.Render(err), "\n")
	return firstLine
}

func TestExamples(t *testing.T) {
	for _, module := range Modules() {
		prefix := ""
		if module.Name != "" && !module.Global {
			prefix = "local " + module.Name + " = require '" + module.Name + "'; "
		}
		for _, function := range module.Funcs {
			if function.Doc == "" || len(function.Examples) == 0 {
				t.Errorf("function %s has an empty Doc or no Examples", function.Name)
			}
			for _, example := range function.Examples {
				if !example.Job {
					checkExample(t, prefix, example)
				}
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	docs := map[string]string{}
	for _, module := range Modules() {
		for _, constant := range module.Constants {
			docs[constant.Name] = constant.Doc
		}
	}
	readersByTable := map[string]settingReaders{
		"input":  new(Input).buildReaders(),
		"output": new(Output).buildReaders(),
	}
	for name, readers := range readersByTable {
		for key := range readers {
			if !strings.Contains(docs[name], "`"+key+"`") {
				t.Errorf("Doc of %s does not mention the key %s", name, key)
			}
		}
	}
}

func TestModuleEdgeCases(t *testing.T) {
	for _, example := range []Example{
		{Lua: `("%s|%c|%3s\0"):format("a\0b", 0, "\0")`, Expected: `a\x00b|\x00|  \x00\x00`},
		{Lua: `("a\0b"):match("^(.-)\0(.*)$")`, Expected: "a, b"},
		{Lua: `("a\0b"):gsub("\0", "-")`, Expected: "a-b, 1"},
		{Lua: `("5"):gsub("5", "5%")`, Err: "invalid use of '%'"},
		{
			Lua:      `("%d %+d %x"):format("-123456789012345678901234567890", "-0", "18446744073709551615")`,
			Expected: "-123456789012345678901234567890 +0 ffffffffffffffff",
		},
		{Lua: `("%d"):format("1.0000000000000000001")`, Err: "not an integer"},
		{Lua: `("%d"):format("1e999999999")`, Err: "more than 10000 digits"},
		{Lua: `("%d"):format(2^63)`, Err: "does not fit"},
		{Lua: `("%d"):format(0/0)`, Err: "not an integer"},
		{Lua: `("%.0f"):format("9007199254740993")`, Err: "past 2^53"},
		{Lua: `(""):rep(1e15)`, Expected: ""},
		{Lua: `os.time(), os.date("%F %T")`, Expected: "1709647620, 2024-03-05 14:07:00"},
		{Lua: `bytes.long(2^53 + 2)`, Err: "may have been rounded"},
		{Lua: `bytes.long("9223372036854775808")`, Err: "does not fit in 64 bits"},
		{Lua: `bytes.long("")`, Err: "not a decimal number"},
		{Lua: `bytes.long("1,000")`, Err: "not a decimal number"},
		{Lua: `bytes.long(nil)`, Err: "number expected, got nil"},
		{Lua: `bytes.int(" 010 "), bytes.short("1.0e2")`, Expected: `\x00\x00\x00\x0A, \x00d`},
		{Lua: `bytes.short(-32769)`, Err: "does not fit in 16 bits"},
		{Lua: `type(bytes.to_long(bytes.long("9007199254740992"))), ` +
			`type(bytes.to_long(bytes.long("9007199254740993")))`, Expected: "number, string"},
		{Lua: `bytes.to_long(12345678)`, Err: "string expected"},
		{Lua: `bytes.double("1e999")`, Err: "does not fit"},
		{Lua: `bytes.double("1e-999")`, Err: "does not fit"},
		{Lua: `bytes.float(1e-50)`, Err: "does not fit"},
		{Lua: `bytes.float("16777217")`, Err: "would be rounded"},
		{Lua: `bytes.double("1_0")`, Err: "not a decimal number"},
		{
			Lua:      `bytes.hex(bytes.double(0/0)), bytes.to_float(bytes.float(2^31))`,
			Expected: "7ff8000000000000, 2147483648",
		},
		{Lua: `bytes.float(bytes.to_float("\x15\xAE\x43\xFD"))`, Expected: `\x15\xAEC\xFD`},
		{
			Lua:      `bytes.to_decimal(bytes.decimal("1e999999999")), bytes.to_decimal(bytes.decimal(0.1))`,
			Expected: "1E+999999999, 0.1",
		},
		{Lua: `bytes.decimal("1", 999999999)`, Err: "more than 10000 digits"},
		{Lua: `bytes.decimal(("9"):rep(10001))`, Err: "more than 10000 digits"},
		{Lua: `bytes.from_base64("aGVs\r\nbG8=\n")`, Expected: "hello"},
		{
			Lua: `rowkey.pad(0, 2), rowkey.pad("0", 2), rowkey.pad("00012", 3), ` +
				`rowkey.pad("18446744073709551616", 21)`,
			Expected: "00, 00, 012, 018446744073709551616",
		},
		{
			Lua:      `text.trim(0.1 + 0.2), rowkey.salt(1 / 3, 1), hash.md5(1 / 3) == hash.md5("0.3333333333333333")`,
			Expected: `0.30000000000000004, \x000.3333333333333333, true`,
		},
		{Lua: `rowkey.pad(1.5, 3)`, Err: "not an integer"},
		{Lua: `rowkey.salt("a", 257)`, Err: "not between 1 and 256"},
		{Lua: `rowkey.salt("", 4)`, Err: "empty"},
		{Lua: `rowkey.reverse_time(-1) > rowkey.reverse_time(0)`, Expected: "true"},
		{Lua: `time.parse("2024-03-05", nil, "EST")`, Err: "unknown time zone"},
		{Lua: `time.parse("2024-03-05", nil, nil, { trunc = true })`, Err: "unknown option"},
		{Lua: `time.parse("2024-03-05", "yyyy-MM-dd")`, Err: "has no year"},
		{
			Lua:      `time.format(-1), time.format("0", "%-d %b %Y %Z", "Europe/Paris")`,
			Expected: "1969-12-31T23:59:59.999Z, 1 Jan 1970 CET",
		},
		{Lua: `time.format(1709647620000000)`, Err: "outside the years"},
		{Lua: `time.format(0.5)`, Err: "not an integer"},
		{Lua: `#text.split("", ","), #text.split(",", ","), text.split("a::b", "::")[2]`, Expected: "1, 2, b"},
		{Lua: `text.trim("\xC2\xA0a\xA0 "), text.trim("\xC3\xA0")`, Expected: `a\xA0, \xC3\xA0`},
		{Lua: `text.sub("日本語", -2, 9) == "本語", text.sub("é", 2) == "", text.lower("ΟΔΟΣ") == ` +
			`"οδος", #text.upper(("ΐ"):rep(500))`, Expected: "true, true, true, 3000"},
		{
			Lua:      `json.encode(json.decode('{"b":[1,null,{}],"a":[],"c":[null]}'))`,
			Expected: `{"b":[1,null,{}],"a":[],"c":[null]}`,
		},
		{
			Lua:      `json.decode("0.1234567890123456789012"), json.encode(2^53 - 1), json.encode(0.1 + 0.2)`,
			Expected: "0.1234567890123456789012, 9007199254740991, 0.30000000000000004",
		},
		{Lua: `json.decode(("["):rep(1e5))`, Err: "nested more than"},
		{Lua: `re.match("b", "(a)?(b)")`, Expected: "nil, b"},
		{Lua: `re.replace("k=v", [[(?P<key>\w)=]], "$$${key}$0"), re.replace("ab", "", "-"), ` +
			`#re.find_all(("a"):rep(9000), "a")`, Expected: "$kk=v, -a-b-, 9000"},
		{Lua: `re.match("a", ("a{1000}"):rep(200))`, Err: "more than 100000 instructions"},
		{Lua: `lookup.load("countries.csv", "code")[44].name, lookup.load("countries.csv", "code").XX, ` +
			`#lookup.lines("countries.csv")`, Expected: "Britain, nil, 2"},
	} {
		checkExample(t, "", example)
	}
}

func TestGmatchIteratorsAreIndependent(t *testing.T) {
	printedLines, err := mapSeeds(t, `
		local function letters(s) return s:gmatch("%a") end
		function map()
			local a, b = letters("abc"), letters("xyz")
			print(a() .. b() .. a() .. b())
		end`, 1, 2, 3)
	if actual, expected := strings.Join(printedLines, " "), "axby axby axby"; actual != expected || err != nil {
		t.Errorf("script printed %q, error %v; expected %q", actual, err, expected)
	}
}

func TestMeteredRegexpMatchesStandardLibrary(t *testing.T) {
	subject := strings.Repeat("ab é\xff\nbaa ", 200)
	for _, source := range []string{``, `a*`, `\b\w`, `^a`, `(?m)^(b)|(?P<n>a$)`, `\B`, `(?i)É.`, `\Qa b`, `$`} {
		printedLines, err := mapSeeds(t, fmt.Sprintf(`function map() print(re.replace(bytes.from_hex("%x"), [[%s]], `+
			`"<$0>")) end`, subject, source), 1)
		if expected := regexp.MustCompile(source).
			ReplaceAllString(subject, "<$0>"); err != nil ||
			printedLines[0] != expected {
			t.Errorf("re.replace with %q returned %.60q, error %v; expected %.60q", source, printedLines, err, expected)
		}
	}
}

func TestLookupsIterateInOrder(t *testing.T) {
	printedLines, err := mapSeeds(t, `
		local countries, lines = lookup.load("countries.csv", "code"), lookup.lines("countries.csv")
		function map()
			for code in pairs(countries) do
				local names = code
				for _, other in pairs(countries) do names = names .. other.name:sub(1, 1) end
				print(names)
			end
			for i, line in ipairs(lines) do print(i .. line) end
			for i in pairs(lines) do print(i) end
		end`, 1)
	const expected = "FRFBG 44FBG DEFBG 1code,name 2FR,France 1 2"
	if actual := strings.Join(printedLines, " "); actual != expected || err != nil {
		t.Errorf("script printed %q, error %v; expected %q", actual, err, expected)
	}
}

func TestMissingLookupIsFatal(t *testing.T) {
	_, err := mapSeeds(t, `function map() pcall(lookup.load, "missing.csv", "code") end`, 1)
	if !errors.Is(err, fs.ErrNotExist) || errors.As(err, new(*BadRow)) {
		t.Errorf("lookup.load returned error %v; expected a fatal fs.ErrNotExist", err)
	}
}

func TestLibrariesRespectFrozenState(t *testing.T) {
	for _, call := range []string{
		`table.insert(shared, 1)`, `table.insert(shared, 1, 1)`, `table.remove(shared)`, `table.sort(shared)`,
		`nextWord()`,
		`table.sort(lookup.lines("countries.csv"))`, `lookup.load("countries.csv", "code").FR = 1`,
	} {
		_, err := mapSeeds(
			t,
			"local shared, nextWord = { 3, 1, 2 }, ('a b'):gmatch('%a')\nfunction map() "+call+" end",
			1,
		)
		if err == nil || !strings.Contains(diag.Render(err), "job.lua:2") ||
			!strings.Contains(diag.Render(err), "fix:") {
			t.Errorf("%s returned error %v; expected an error at job.lua:2", call, err)
		}
	}
}

func TestLibrariesEnforceResourceLimits(t *testing.T) {
	const largeValuesSource = `local big = ("x"):rep(1e6); local many = {}; for i = 1, 1e4 do many[i] = big end; `
	for _, call := range []string{
		`("x"):rep(1e12)`, `big:rep(2^53)`, `table.concat(many)`, `big:gsub("", big)`, `json.encode(many)`,
		`text.split(big:rep(40), "x")`,
		`big:match(("x?"):rep(1e7))`, `("a"):rep(100):match(("a*"):rep(30) .. "b")`, `table.insert({}, -2^50, 1)`,
		`(function() while true do loadstring("return 1") end end)()`,
		`re.match(big:rep(10), ("[a-z]?"):rep(2000) .. "y")`, `re.find_all(big, "x*y|x|" .. ("z"):rep(900))`,
	} {
		_, err := mapSeeds(t, "function map() "+largeValuesSource+"\npcall(function() return "+call+" end) end", 1)
		if err == nil || !strings.Contains(diag.Render(err), "job.lua:2") {
			t.Errorf("%s returned error %v; expected an error at job.lua:2", call, err)
		}
	}
}

func TestRandomDependsOnlyOnSeedAndRowPosition(t *testing.T) {
	generateNumbers := func(topLevelSource string, seeds ...uint64) []string {
		printedLines, err := mapSeeds(
			t,
			topLevelSource+` function map() print(math.random(), math.random(1e9)) end`,
			seeds...)
		if err != nil {
			t.Fatal(err)
		}
		return printedLines
	}
	allRowsOutput := generateNumbers("", 1, 2, 3)
	singleRowOutput := generateNumbers("math.random()", 3)
	if allRowsOutput[2] != singleRowOutput[0] || allRowsOutput[0] == allRowsOutput[1] {
		t.Errorf("math.random returned %q for rows 1 to 3, and %q for row 3 alone; "+
			"expected rows 1 and 2 to differ, and equal values for row 3", allRowsOutput, singleRowOutput)
	}
	if seededOutput := generateNumbers("math.randomseed(7)", 1); seededOutput[0] == allRowsOutput[0] {
		t.Errorf("math.random returned %q with and without math.randomseed(7); expected different values",
			seededOutput)
	}
}

// Consecutive rows have consecutive seeds, and their first random numbers must still be independent.
func TestRandomIsUniformAcrossRows(t *testing.T) {
	seeds := make([]uint64, 4000)
	for i := range seeds {
		seeds[i] = uint64(i)
	}
	printedLines, err := mapSeeds(t, `function map() print(math.random(2)) end`, seeds...)
	if err != nil {
		t.Fatal(err)
	}
	pairCounts := map[string]int{}
	for pair := range slices.Chunk(printedLines, 2) {
		pairCounts[pair[0]+pair[1]]++
	}
	for _, pair := range []string{"11", "12", "21", "22"} {
		if n := pairCounts[pair]; n < 420 || n > 580 {
			t.Errorf("math.random(2) returned the pair %s %d times in 2000; expected 420 to 580", pair, n)
		}
	}
}

func TestLibrariesAgreeWithLua51(t *testing.T) { compareWithLua51(t, 100, generateLibraryProgram) }

// BenchmarkFunctions times the first example of each module's functions as the body of map. "nothing" is the cost of a
// row.
func BenchmarkFunctions(b *testing.B) {
	runBenchmark := func(name, expression string) {
		b.Run(name, func(b *testing.B) {
			vm, _, err := startWithModules(b, "function map(row) local result = "+expression+" end")
			row := &lua.Row{Header: &lua.Header{}}
			if err != nil {
				b.Fatal(err)
			}
			measureCPUTime(b, func(int) {
				if err := vm.Map(row); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
	runBenchmark("nothing", "nil")
	for _, module := range Modules() {
		for _, function := range module.Funcs {
			if module.Name != "" && module.Name != "testing" {
				runBenchmark(function.Name, function.Examples[0].Lua)
			}
		}
	}
}
