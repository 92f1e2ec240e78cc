package stdlib

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// libraryPrelude prints each call's results on a line. Error messages are not compared, since hferry's differ.
// Numbers go through %g, because hferry's tostring differs from that of Lua 5.1.
const libraryPrelude = `
local digits = "%.17g"
local function shown(v)
  if type(v) == "number" then return v ~= v and "nan" or v == 0 and "0" or digits:format(v) end
  if type(v) == "string" then return "<" .. v:gsub("[^ -~]", function(c) return "\\" .. c:byte() end) .. ">" end
  if type(v) ~= "table" then return tostring(v) end
  local keys, parts = {}, {}
  for k in pairs(v) do keys[#keys + 1] = k end
  table.sort(keys)
  for i, k in ipairs(keys) do parts[i] = k .. "=" .. shown(v[k]) end
  return "{" .. table.concat(parts, " ") .. "}"
end
local function show(line, ok, ...)
  local parts = {}
  for i = 1, ok and select("#", ...) or 0 do parts[i] = shown((select(i, ...))) end
  print(line, ok, table.concat(parts, " "))
end
local function all(iterator)
  local found = {}
  for a, b in iterator do found[#found + 1] = { a, b } end
  return found
end
`

// generateLibraryProgram returns a program that calls Lua's libraries with edge-case arguments.
func generateLibraryProgram(random *rand.Rand) string {
	g := libraryGenerator{random}
	generators := []func() string{
		g.generateMatchCall,
		g.generateMatchCall,
		g.generateMatchCall,
		g.generateGsubCall,
		g.generateGsubCall,
		g.generateFormatCall,
		g.generateFormatCall,
		g.generateSubstringCall,
		g.generateToNumberCall,
		g.generateTableCalls,
		g.generateSortCall,
		g.generateMathCall,
		g.generateDateCall,
	}
	var program strings.Builder
	program.WriteString(libraryPrelude)
	for line := range 30 {
		fmt.Fprintf(
			&program,
			"digits = \"%%.17g\"; show(%d, pcall(function() %s end))\n",
			line,
			generators[random.IntN(len(generators))](),
		)
	}
	return program.String()
}

type libraryGenerator struct{ *rand.Rand }

func (g libraryGenerator) pickOne(choices ...string) string { return choices[g.IntN(len(choices))] }

// pickWord returns a random item of the space-separated list.
func (g libraryGenerator) pickWord(list string) string { return g.pickOne(strings.Fields(list)...) }

func (g libraryGenerator) joinRandomCount(maximum int, generatePart func() string, separator string) string {
	parts := make([]string, g.IntN(maximum+1))
	for i := range parts {
		parts[i] = generatePart()
	}
	return strings.Join(parts, separator)
}

func (g libraryGenerator) pickOrOmit(text string) string { return g.pickOne(text, "") }

func (g libraryGenerator) generateText() string {
	return `"` + g.joinRandomCount(10, func() string {
		return g.pickOne(
			"a",
			"a",
			"b",
			"ab",
			"B",
			"1",
			"23",
			" ",
			"(",
			")",
			".",
			"-",
			"]",
			"^",
			"%",
			`\n`,
			`\233`,
			`\"`,
		)
	}, "") + `"`
}

func (g libraryGenerator) generateSubject() string {
	if g.IntN(8) == 0 {
		return g.pickOne(`"a\000b"`, "1231", "-1.5", `""`)
	}
	return g.generateText()
}

func (g libraryGenerator) generatePosition() string {
	return g.pickWord(`1 2 3 4 0 -1 -2 -5 7 100 -100 1.7 -1.7 "2" nil`)
}

func (g libraryGenerator) generateClass() string {
	if g.IntN(4) == 0 {
		return "[" + g.pickOrOmit("^") + g.joinRandomCount(3, func() string {
			return g.pickWord(`a b a-c 0-9 %a %d %S - ] ^ %] . ( ` +
				`+-% z-a \200-\240`)
		}, "") + "b]"
	}
	return g.pickWord(`a a b b 1 . . %a %d %s %w %W %p %l %u %x %c %z %D %. %( %% %- %y \233`)
}

func (g libraryGenerator) generatePatternItem() string {
	switch g.IntN(20) {
	case 0, 1, 2, 3:
		return "(" + g.joinRandomCount(2, g.generatePatternItem, "") + ")"
	case 4:
		return g.pickWord(`%b() %baa %f[%w] %f[%W] %f[%z] %1 %2 ()`)
	case 5:
		return g.pickOne("", g.pickWord(`( ) [ ] % ^ $ * - ? %b %f %0 [^`))
	}
	return g.generateClass() + g.pickOne("", "", "*", "+", "-", "?")
}

func (g libraryGenerator) generatePattern() string {
	return `"` + g.pickOne("", "", "", "^") + g.joinRandomCount(4, g.generatePatternItem, "") +
		g.pickOne("", "", "", "$") + `"`
}

func (g libraryGenerator) generateMatchCall() string {
	s, luaPattern := g.generateSubject(), g.generatePattern()
	return "return " + g.pickOne(
		"string.match("+s+", "+luaPattern+g.pickOrOmit(", "+g.generatePosition())+")",
		"("+g.generateText()+"):match("+luaPattern+")",
		"string.find("+s+", "+luaPattern+g.pickOrOmit(", "+g.generatePosition()+g.pickOrOmit(", true"))+")",
		"all(string.gmatch("+s+", "+luaPattern+"))")
}

func (g libraryGenerator) generateGsubCall() string {
	replacement := g.pickOne(`"x"`, `""`, `"<%0>"`, `"%1%1"`, `"%2"`, `"%%%."`, "7", "nil",
		`{ a = "A", b = false, [1] = 5, B = {} }`,
		`function(a, b) return b end`, `function(...) return select("#", ...) end`, `string.upper`,
		`function(a) return (tostring(a):gsub(".", "%0%0")) end`,
		`setmetatable({}, { __index = function(_, k) return k .. "!" end })`)
	return "return string.gsub(" + g.generateSubject() + ", " + g.generatePattern() + ", " + replacement +
		g.pickOrOmit(", "+g.generatePosition()) + ")"
}

func (g libraryGenerator) generateNumber() string {
	switch g.IntN(4) {
	case 0:
		return fmt.Sprintf("%.*e", g.IntN(17), g.NormFloat64()*[]float64{1e-7, 1e-3, 1, 1, 1e3, 1e9}[g.IntN(6)])
	case 1:
		return fmt.Sprint(g.IntN(2000) - 1000)
	}
	return g.pickWord(`0 1 -1 0.5 -0.5 1.5 2.5 0.125 10 100 1e-4 1e-5 99999.95 9999995 1e15 1e100 -1e-300 math.huge ` +
		`-math.huge "12" "0x10" "1e2"`)
}

func (g libraryGenerator) generateFormatCall() string {
	format, arguments := "", ""
	for range g.IntN(3) + 1 {
		verb := g.pickWord("d d i u o x X e E f f g g G s s q c")
		format += g.pickOne("", "|", "%%") + "%" +
			g.joinRandomCount(2, func() string { return g.pickOne("-", "+", " ", "#", "0") }, "") +
			g.pickOne("", "", "1", "6", "12", "25") + g.pickOne("", "", ".", ".0", ".1", ".3", ".10", ".20") + verb
		switch verb {
		case "d", "i", "u", "o", "x", "X":
			arguments += ", " + g.pickWord(`0 1 -1 8 255 -4096 123456789 2^53 -2^40 "42" "-007" "1e3" "0x1f" "12.0"`)
		case "s", "q":
			arguments += ", " + g.pickOne(g.generateText(), g.generateText(), "12", "0.5")
		case "c":
			arguments += ", " + g.pickWord("65 200 321 97.5")
		default:
			arguments += ", " + g.generateNumber()
		}
	}
	if g.IntN(10) == 0 {
		format += g.pickWord("% %y %100d %.100f %------d %s %d %5%")
		arguments += g.pickOne("", ", {}", ", true")
	}
	return `return string.format("` + format + `"` + arguments + ")"
}

func (g libraryGenerator) generateSubstringCall() string {
	s, bounds := g.generateSubject(), g.generatePosition()+g.pickOrOmit(", "+g.generatePosition())
	return "return string." + g.pickOne(
		"sub("+s+", "+bounds+")",
		"byte("+s+", "+bounds+")",
		"rep("+s+", "+g.generatePosition()+")",
		g.pickWord("upper lower reverse len")+"("+s+")",
		"char("+g.joinRandomCount(3, g.generatePosition, ", ")+")",
	)
}

func (g libraryGenerator) generateToNumberCall() string {
	text := g.joinRandomCount(4, func() string {
		return g.pickOne("1", "0", "9", "12", ".", "-", "+", "e", "E", "0x", "f", "z", " ", `\t`, "_", ",")
	}, "")
	// Lua 5.1 wraps a negative number in any base but 10 around to 2^64.
	if g.IntN(3) == 0 && !strings.Contains(text, "-") {
		return `return tonumber("` + text + `", ` + g.pickWord("2 8 10 16 36 1 37") + ")"
	}
	return `return tonumber("` + text + `")`
}

func (g libraryGenerator) generateTableCalls() string {
	generateItem := func() string { return g.pickWord(`1 2 3.5 "a" "b" ""`) }
	// A position past the end would leave a hole, and then # may be any border.
	generateStatement := func() string {
		return g.pickOne(
			"table.insert(t, "+generateItem()+")",
			"table.insert(t, math.min(#t + 1, "+g.pickWord("1 2 3 9")+"), "+generateItem()+")",
			"out[#out + 1] = { table.remove(t"+g.pickOrOmit(", "+g.generatePosition())+") }",
			"t[#t] = nil",
		)
	}
	result := g.pickOne(
		"table.concat(t"+g.pickOrOmit(`, ", "`+
			g.pickOrOmit(", "+g.generatePosition()+g.pickOrOmit(", "+g.generatePosition())))+")",
		"unpack(t, "+g.pickWord("1 2 0 nil")+", "+g.pickWord("1 3 -1 nil")+")",
		"table.maxn(t), table.getn(t)",
		"table.insert(t)",
		"table.insert(t, "+g.pickWord("0 -1 9")+`, "x")`,
		`table.foreachi(t, function(i, v) if v == "a" then return i end end)`,
	)
	return "local t, out = { " + g.joinRandomCount(
		5,
		generateItem,
		", ",
	) + " }, {}; " + g.joinRandomCount(
		5,
		generateStatement,
		" ",
	) +
		" return t, out, " + result
}

func (g libraryGenerator) generateSortCall() string {
	items := g.joinRandomCount(20, func() string { return fmt.Sprint(g.IntN(40)) }, ", ")
	if g.IntN(4) == 0 {
		items = g.joinRandomCount(8, g.generateText, ", ")
	}
	comparator := g.pickOne("", ", function(a, b) return a > b end", ", function(a, b) return a % 4 < b % 4 end",
		", function(a, b) return a <= b end", ", function(a, b) return true end",
		", function(a, b) n = n + 1; return n % 3 == 0 end")
	return "local t, n = { " + items + " }, 0; table.sort(t" + comparator + "); return t, n"
}

func (g libraryGenerator) generateMathCall() string {
	x, y := g.generateNumber(), g.generateNumber()
	return g.pickOne(
		"return math."+g.pickWord("abs ceil floor sqrt modf frexp deg rad")+"("+x+")",
		"return math."+g.pickWord("fmod mod min max")+"("+x+", "+y+")",
		"return math.ldexp("+x+", "+g.generatePosition()+"), math.log10(1e"+fmt.Sprint(g.IntN(600)-300)+")",
		`digits = "%.8g"; return math.`+g.pickWord("exp log log10 sin cos tan asin acos atan sinh cosh tanh")+"("+x+")",
		`digits = "%.8g"; return math.`+g.pickWord("pow atan2")+"("+x+", "+y+")")
}

func (g libraryGenerator) generateDateCall() string {
	if g.IntN(3) == 0 {
		return fmt.Sprintf("return os.time({ year = %d, month = %d, day = %s, hour = %s, sec = %d })",
			1900+g.IntN(300), g.IntN(30)-5, g.generatePosition(), g.generatePosition(), g.IntN(200))
	}
	const verbs = "aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyYzZ%Q"
	format := g.pickOne(
		"*t",
		g.joinRandomCount(6, func() string { return "%" + string(verbs[g.IntN(len(verbs))]) }, " "),
	)
	return fmt.Sprintf(`return os.date("!%s", %d)`, format, g.Int64N(1e10)-3e9)
}
