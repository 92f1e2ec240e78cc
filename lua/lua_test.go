package lua

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

// evaluateSource runs source with no library, and returns its results as text.
func evaluateSource(t *testing.T, source string) string {
	chunk, err := Parse("x.lua", source)
	if err != nil {
		return diag.Render(err)
	}
	vm := New(t.Context(), Options{})
	f, err := vm.Load(chunk)
	if err != nil {
		return diag.Render(err)
	}
	var texts []string
	err = vm.Run(func(c *Call) {
		c.SetString(c.Globals(), "try", c.NewFunction("try", func(c *Call) { c.Protect(c.Arg(1)) }))
		for _, v := range c.CallAll(nil, f) {
			text, _ := AsString(c.ToString(v))
			texts = append(texts, text)
		}
	})
	if err != nil {
		return diag.Render(err)
	}
	return strings.Join(texts, " ")
}

// TestGopherLuaWorkarounds has a case for each comment that starts "Workaround". To check whether a newer
// gopher-lua still needs a workaround, remove it and run its case.
func TestGopherLuaWorkarounds(t *testing.T) {
	const id = "local function id(...) return ... end "
	untested := listWorkaroundNames(t)
	for _, c := range []struct{ workaround, source, expected string }{
		{"multiple-assignment", `local a, b = 1, 2 a, b = b, a return a, b`, "2 1"},
		{"assignment-to-local", `local t, v = {}, 1 v = t.a and t.a.b return v`, "nil"},
		{"break-upvalues", `local f while true do do local x = 1 f = function() return x end break end end local a, ` +
			`b, c = 7, 8, 9 return f()`, "1"},
		{"loop-first-jump", `local n, s = 0, "" repeat if false then s = s .. "a" else s = s .. "b" end n = n + 1 ` +
			`until n == 3 return s`, "bbb"},
		{"generic-for", `do local a, b, c = 1, 2, 3 end for x in function(s, c) return c == nil and "nil" or nil ` +
			`end do return x end`, "nil"},
		{"local-function-scope", `local f = 1 local f = function() return f end return f()`, "1"},
		{"constructors", id + `local t = { ` + strings.Repeat("1, ", 50) + `k = id(2, 3) } return #t, t.k`, "50 2"},
		{"number-literals", `return 010, 1e309, 0x10`, "10 inf 16"},
		{"text-in-arithmetic", `return "0123" + 0, -"010"`, "123 -10"},
		{"modulo", id + `return id(1) % 0.1, id(10) ^ 23 == 1e23`, "0 true"},
		{"concat", `local n = 1 / 3 return n .. "|" .. 2 ^ 52`, "0.3333333333333333|4503599627370496"},
		{"for-bounds", `local n = 0 for i = "1", "3" do n = n + i end return n`, "6"},
		{"error-closes-upvalues",
			"local n = 0 local function f() n = n + 1 end try(function() return 1 < nil end) f() return n", "1"},
		{"sparse-keys", `local t = {} t[60000000] = 1 return #t`, "0"},
		{"nameless-errors", `local t = {} t.f()`, "x.lua:1: attempt to call field 'f' (a nil value)"},
		{"escapes", `return "\x41\0651" .. #"\x00"`, "AA11"},
		{"escapes", `return "\d"`, `x.lua:1: unknown escape sequence '\d'`},
		{"escapes", `return "\300"`, `x.lua:1: escape sequence '\300' is too large`},
		{"lexer", "#!shebang\nlocal goto = { goto = 1 } --[= comment\n\freturn goto.goto, [==[\n]]]==]", "1 ]]"},
		{"lexer", `return 1e`, "x.lua:1: malformed number near '1e'"},
		{"parser", `if false then break end`, "x.lua:1: no loop to break"},
		{"parser", `return function() return ... end`, "x.lua:1: cannot use '...' outside a vararg function"},
		{"arg", `local function f(...) return arg.n, arg[2] end return f(5, 6)`, "2 6"},
	} {
		if actual, _, _ := strings.Cut(evaluateSource(t, c.source), "\n"); actual != c.expected {
			t.Errorf("%s: evaluateSource(%q) = %q, expected %q", c.workaround, c.source, actual, c.expected)
		}
		if _, isDocumented := untested[c.workaround]; !isDocumented {
			t.Errorf("no Workaround comment documents %s", c.workaround)
		}
		untested[c.workaround] = false
	}
	for workaround, isUntested := range untested {
		if isUntested {
			t.Errorf("workaround %q has no test case", workaround)
		}
	}
}

func listWorkaroundNames(t *testing.T) map[string]bool {
	names := map[string]bool{}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatalf("ReadFile(%q) returned error %v", path, err)
		}
		for _, match := range regexp.MustCompile(`// Workaround "([a-z-]+)": \w`).FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

// FuzzLoad checks that any source either compiles or returns an error with a location.
func FuzzLoad(f *testing.F) {
	f.Add(`local a, b = "\x41\65", [=[x]=] for k, v in f(...) do if not k then break end a.b[k], b = { 1, k = -v }, ` +
		`a:m(0x1p4) end --[[ c ]]`)
	f.Add("function t.a:b(...) repeat local x = #arg until x % 2 > 1 or nil return function() x = 1e3 .. 'a' end end")
	f.Fuzz(func(t *testing.T, source string) {
		chunk, err := Parse("x.lua", source)
		if err == nil {
			_, err = New(t.Context(), Options{}).Load(chunk)
		}
		if err != nil && !strings.HasPrefix(diag.Render(err), "x.lua:") {
			t.Errorf("loading %q returned error %v, expected the prefix x.lua:", source, err)
		}
	})
}

// FuzzNumbers checks that AppendExactNumber round-trips through ParseNumber.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0.1", "-0x1.8", " 1e22 ", "9007199254740993", "5e-324"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := ParseNumber(text)
		if reparsed, _ := ParseNumber(string(AppendExactNumber(nil, n))); ok && !math.IsNaN(n) && reparsed != n {
			t.Errorf("%q: ParseNumber(AppendExactNumber(n)) = %v, expected n = %v", text, reparsed, n)
		}
	})
}
