package stdlib

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestProgramsAgreeWithLua51(t *testing.T) { compareWithLua51(t, 150, generateLanguageProgram) }

func TestMappersAgreeWithLua51(t *testing.T) { compareWithLua51(t, 100, generateMapperProgram) }

func TestTableSequencesAgreeWithLua51(t *testing.T) { compareWithLua51(t, 50, generateTableProgram) }

// A program must not depend on the order of pairs, # on a table with holes, addresses, the sign of zero and of
// NaN, and the line that an error names.
const programPrelude = `local function show(v, depth)
  if type(v) == "number" then return v ~= v and "nan" or v == 0 and "0" or string.format("%.10g", v) end
  if type(v) == "string" then return "'" .. v:gsub("job.lua:%d+: ", ""):gsub("%-nan", "nan"):sub(1, 200) .. "'" end
  if type(v) ~= "table" then return type(v) == "function" and "function" or tostring(v) end
  if (depth or 0) > 1 then return "table" end
  local parts = {}
  for key, value in pairs(v) do parts[#parts + 1] = show(key, 2) .. "=" .. show(value, (depth or 0) + 1) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end
local function out(...)
  local parts = { select("#", ...) }
  for i = 1, select("#", ...) do parts[i + 1] = show((select(i, ...))) end
  print(table.concat(parts, " "))
end
local function try(...) if ... then out(...) else print("failed") end end
local function id(...) return ... end
local function trace(v) out(v) return v end
local function num(v) return type(v) == "number" and v == v and v ~= 0 and v < 1e6 and v > -1e6 and v or 1 end
local meta = {
  __add = function(a, b) return 11 end, __concat = function(a, b) return "cat" end, __unm = function() return 12 end,
  __mod = function() return 13 end, __call = function(self, ...) return select("#", ...), ... end,
  __index = function(t, key) return key == "k" and "default" or nil end,
  __eq = function() return true end, __lt = function(a, b) return rawget(a, 1) == 1 end,
}
local object = setmetatable({ 1, len = function(self, ...) return "own", ... end }, meta)
`

// A programWriter generates a random program that terminates, and whose output Lua 5.1 defines.
type programWriter struct {
	*rand.Rand
	variables       []string // variable names in scope
	functions       []string // function names that can be called without recursion
	frozenFunctions []string // functions of the top level, which take the row
	nameCount       int
	inLoop          bool
	hasVarargs      bool
	hasRow          bool // row and what mapperPrelude declares are in scope
}

func generateLanguageProgram(random *rand.Rand) string {
	return programPrelude + (&programWriter{Rand: random}).generateProgram()
}

const mapperPrelude = `local NAMES, SET, TEXT = { "name", "id" }, { name = 1, [2] = false }, "note"
local Base = { kind = "base", read = function(self, r, name) return self.kind, r[name] end }
local reader = setmetatable({}, { __index = setmetatable({ own = 1 }, { __index = Base }) })
local function get(r, name) return r[name] end
local function label(name, value, ...) if value == "" then return end return name .. "=" .. type(value), value, ... end
local function gather(r, names) local t = {} for _, name in ipairs(names) do t[name] = r[name] end return t end
`

// generateMapperProgram returns a program that exercises the optimiser: a row, frozen tables, and frozen functions that
// take both.
func generateMapperProgram(random *rand.Rand) string {
	w := &programWriter{Rand: random, hasRow: true}
	topLevelSource := programPrelude + mapperPrelude
	for _, name := range []string{"f1", "f2"} {
		topLevelSource += "local function " + name + "(row, p, q) local t, list, kept, a = { k = {} }, {}, {}\n" +
			w.generateInScope([]string{"a", "p", "q"}, false, false,
				func() string { return w.generateStatements(2, 2) + " return " + w.generateValues(2) }) + " end\n"
		w.frozenFunctions = append(w.frozenFunctions, name)
	}
	return topLevelSource + startOfMap + w.generateProgram()
}

func (w *programWriter) generateRowValue(depth int) string {
	if len(w.frozenFunctions) > 0 && depth > 0 && w.IntN(4) == 0 {
		return w.pickOne(w.frozenFunctions...) + "(row, " + w.generateValues(0) + ")"
	}
	return w.pickOne(
		"row.id",
		"row.name",
		"row.note",
		"row[TEXT]",
		"row[NAMES[2]]",
		"get(row, 'id')",
		"row.id * 2",
		"row.name:upper()",
		"(row.note ~= '' and row.note or nil)",
		"row.id .. TEXT",
		"SET[row.name]",
		"SET.name",
		"SET[2]",
		"#NAMES",
		"NAMES",
		"reader.own",
		"reader.none",
		"reader:read(row, 'name')",
		"label('n', row.note)",
		"label(TEXT, row.id, "+w.pickVariable()+")",
		"gather(row, NAMES)",
		"TEXT",
		"(row.name:match('x') or 0)",
	)
}

func (w *programWriter) generateRowLoop(name string, body func(names ...string) string) string {
	keyVariable, table := w.generateName(), "{ "+w.pickOne(
		"'id', TEXT",
		"1, false",
		"NAMES",
		"3, nil",
		w.pickVariable(),
	)+" }"
	generateLoop := func(subject string) string {
		return "for " + keyVariable + ", " + name + " in " + subject + " do" + body(keyVariable, name) + "end"
	}
	if w.IntN(3) > 0 {
		return generateLoop(w.pickOne("pairs(row)", "ipairs(NAMES)", "ipairs("+table+")", "pairs({ k = TEXT })"))
	}
	return "local own = " + table + " out(own[1], own.k) " +
		w.pickOne("", "", "own[2] = 5 ", "rawset(own, 1, 0) ", "id(own).k = 1 ") + generateLoop("ipairs(own)")
}

func (w *programWriter) generateProgram() string {
	w.variables = []string{"a", "b", "c"}
	return "local a, b, c, t, list, kept = 1, 'x', nil, { 1, 2, k = {} }, {}, {}\n" +
		w.generateBlock(3, 4+w.IntN(5)) + "\nout(a, b, c, t, list)\nfor i = 1, math.min(#kept, 20) do " +
		"try(pcall(kept[i])) end"
}

func (w *programWriter) pickOne(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *programWriter) pickVariable() string { return w.pickOne(w.variables...) }

func (w *programWriter) generateName() string {
	if w.IntN(5) == 0 {
		return w.pickVariable() // shadows an existing variable
	}
	w.nameCount++
	return fmt.Sprint("v", w.nameCount)
}

func (w *programWriter) generateList(maximum int, generateItem func() string) string {
	items := make([]string, 1+w.IntN(maximum))
	for i := range items {
		items[i] = generateItem()
	}
	return strings.Join(items, ", ")
}

func (w *programWriter) generateValues(depth int) string {
	return w.generateList(3, func() string { return w.generateValue(depth) })
}

func (w *programWriter) generateNumeric(depth int) string {
	if depth <= 0 || w.IntN(3) == 0 {
		return w.pickOne(
			"1",
			"2",
			"3",
			"0.5",
			"010",
			"7",
			"num("+w.pickVariable()+")",
			"num("+w.pickVariable()+")",
			"(#list + 1)",
		)
	}
	if w.IntN(6) == 0 {
		return "(-" + w.pickOne("'4'", "num("+w.generateValue(depth-1)+")") + ")"
	}
	return fmt.Sprintf(
		"num(%s %s %s)",
		w.generateNumeric(depth-1),
		w.pickOne("+", "-", "*", "/", "%"),
		w.pickOne("'08'", w.generateNumeric(depth-1)),
	)
}

func (w *programWriter) generateKey() string {
	return w.pickOne(
		"1",
		"2",
		"3",
		"'k'",
		"'j'",
		"true",
		"0",
		"1.5",
		"20240131",
		w.generateNumeric(1),
		"("+w.pickVariable()+" or 'none') == 1",
	)
}

// generateValue never fails, and assigns no variable, since Lua's evaluation order is unspecified.
func (w *programWriter) generateValue(depth int) string {
	if w.hasRow && w.IntN(4) == 0 {
		return w.generateRowValue(depth)
	}
	if depth <= 0 {
		return w.pickOne(
			"nil",
			"true",
			"false",
			"1",
			"'s'",
			w.pickVariable(),
			w.pickVariable(),
			w.pickVariable(),
			"t.k",
			"t[1]",
		)
	}
	generateOperand := func() string { return w.generateValue(depth - 1 - w.IntN(2)) }
	switch w.IntN(16) {
	case 0, 1, 2:
		return generateOperand() + w.pickOne(" and ", " or ") + generateOperand()
	case 3:
		return "(" + generateOperand() + w.pickOne(" and ", " or ") + generateOperand() + ")"
	case 4:
		return "not " + w.pickOne(w.pickVariable(), "("+generateOperand()+")")
	case 5:
		return "(" + generateOperand() + ")" + w.pickOne(" == ", " ~= ") + "(" + generateOperand() + ")"
	case 6:
		return w.generateNumeric(depth) + w.pickOne(" < ", " <= ", " > ", " >= ") + w.generateNumeric(1)
	case 7:
		return w.generateNumeric(depth)
	case 8:
		return w.pickOne("id(", "id(", "trace(", "object(", "select(-1, 1, ") + w.generateValues(depth-1) + ")"
	case 9:
		return "(" + w.pickOne("id(", "object:len(") + w.generateValues(depth-1) + "))"
	case 10:
		return w.generateConstructor(depth - 1)
	case 11:
		return "t[" + w.generateKey() + "]"
	case 12:
		return w.pickOne("'p'", "2", "object") + " .. " + w.pickOne("type(("+generateOperand()+"))", "('ab'):upper()") +
			" .. " + w.generateNumeric(1)
	case 13:
		if w.hasVarargs {
			return w.pickOne("...", "(...)", "select('#', ...)")
		}
	case 14:
		return w.pickOne(
			"object + 1",
			"2 % object",
			"-object",
			"object.k",
			"object.j",
			"object < object",
			"object >= object",
			"object == setmetatable({}, meta)",
			"#object",
			"tostring(2 ^ 10):len()",
		)
	}
	return w.generateValue(0)
}

func (w *programWriter) generateConstructor(depth int) string {
	padding := strings.Repeat(w.pickOne("0, ", w.pickVariable()+", "), []int{0, 0, 0, 0, 0, 31, 49, 50}[w.IntN(8)])
	return "{ " + padding + w.generateList(4, func() string {
		return w.pickOne("", "", "k = ", "j = ", "["+w.generateKey()+"] = ") + w.generateValue(depth)
	}) + " }"
}

func (w *programWriter) generateBlock(depth, length int) string {
	variables, functions := w.variables, w.functions
	defer func() { w.variables, w.functions = variables, functions }()
	return w.generateStatements(depth, length)
}

func (w *programWriter) generateStatements(depth, length int) string {
	lines := make([]string, length)
	for i := range lines {
		lines[i] = w.generateStatement(depth) + ";"
	}
	return strings.Join(lines, "\n")
}

// generateInScope calls write with the additional variables names in scope.
func (w *programWriter) generateInScope(names []string, inLoop, hasVarargs bool, write func() string) string {
	outerScope := *w
	w.variables = append(w.variables[:len(w.variables):len(w.variables)], names...)
	w.inLoop, w.hasVarargs = inLoop, hasVarargs
	text := write()
	w.variables, w.functions = outerScope.variables, outerScope.functions
	w.inLoop, w.hasVarargs = outerScope.inLoop, outerScope.hasVarargs
	return text
}

func (w *programWriter) generateFunction(depth int) string {
	names := []string{w.generateName(), w.generateName()}[:w.IntN(3)]
	hasVarargs, parameters := w.IntN(2) == 0, strings.Join(names, ", ")
	if hasVarargs {
		parameters = strings.TrimPrefix(parameters+", ...", ", ")
	}
	return "(" + parameters + ")\n" + w.generateInScope(names, false, hasVarargs, func() string {
		return w.generateStatements(depth-1, 1+w.IntN(3)) + "\n" +
			w.pickOne("", "return "+w.generateValues(2), "return id("+w.generateValues(1)+")")
	}) + "\nend"
}

func (w *programWriter) generateStatement(depth int) string {
	if depth > 0 && w.IntN(2) == 0 {
		return w.generateCompound(depth)
	}
	switch w.IntN(12) {
	case 0, 1:
		return w.pickVariable() + " = " + w.generateValue(3)
	case 2, 3:
		return w.generateList(3,
			func() string {
				return w.pickOne(w.pickVariable(), w.pickVariable(), "t["+w.generateKey()+"]",
					"t.j")
			}) + " = " + w.generateValues(2)
	case 4:
		values, names := w.generateValues(2), []string{w.generateName(), w.generateName()}[:1+w.IntN(2)]
		w.variables = append(w.variables[:len(w.variables):len(w.variables)], names...)
		return "local " + strings.Join(names, ", ") + w.pickOne("", " = "+values, " = "+values)
	case 5:
		return w.pickOne(
			"list[#list + 1] = "+w.generateNumeric(1),
			"list[#list] = nil",
			"table.insert(list, 1, 'first')",
			"out((table.remove(list)))",
		)
	case 6:
		variable := w.pickVariable()
		return fmt.Sprintf(
			"kept[#kept + 1] = function() %s = num(%[1]s) + 1 return %[1]s, %s end",
			variable,
			w.pickVariable(),
		)
	case 7:
		if len(w.functions) > 0 {
			return w.pickOne("out(", w.pickVariable()+", "+w.pickVariable()+" = id(") + w.pickOne(w.functions...) +
				"(" + w.generateValues(1) + "))"
		}
	case 8:
		if w.inLoop {
			return w.pickOne(
				"do break end",
				"if "+w.generateValue(2)+" then break end",
				"if "+w.generateValue(1)+" then break end",
			)
		}
	case 9:
		variable, otherVariable := w.pickVariable(), w.pickVariable()
		return "out(pcall(function() return " +
			w.pickOne(
				variable+" + num("+otherVariable+")",
				variable+".k.j",
				"#("+variable+" and 1)",
				"'<' .. "+variable,
				"-"+variable,
				variable+" < 1",
				"("+variable+" == 1)()",
				"t.none()",
				"error("+variable+" == nil)",
				"error('bad', 1)",
				"undefined.x",
			) + " end) == true)"
	}
	return "out(" + w.generateValues(3) + ")"
}

func (w *programWriter) generateCompound(depth int) string {
	generateBody := func() string { return "\n" + w.generateBlock(depth-1, w.IntN(4)) + "\n" }
	generateLoop := func(names ...string) string { return w.generateInScope(names, true, w.hasVarargs, generateBody) }
	w.nameCount++
	name := fmt.Sprint("n", w.nameCount)
	if w.hasRow && w.IntN(3) == 0 {
		return w.generateRowLoop(name, generateLoop)
	}
	switch w.IntN(11) {
	case 0:
		return "if " + w.generateValue(3) + " then" + generateBody() +
			w.pickOne(
				"",
				"else"+generateBody(),
				"elseif "+w.generateValue(2)+" then"+generateBody()+"else"+generateBody(),
			) + "end"
	case 1:
		variable := w.generateName()
		return "for " + variable + " = " +
			w.pickOne("1, 3", "3, 1, -1", "'1', '2'", "1, 0", "1, 2, 0.5", "1, ("+w.generateValue(1)+
				") and 2 or 1") + " do" + generateLoop(variable) + "end"
	case 2:
		keyVariable, variable := w.generateName(), name
		return "for " + keyVariable + ", " + variable + " in " +
			w.pickOne("ipairs({ 1, "+w.generateValues(1)+" })", "next, { 5 }", "id(ipairs)({ 4, 5 })",
				"pairs({ k = 1 })") + " do" + generateLoop(keyVariable, variable) + "end"
	case 3:
		return fmt.Sprintf("local %s = 0 while %s do %[1]s = %[1]s + 1 if %[1]s > 3 then break end", name,
			w.pickOne("true", w.generateValue(2))) + generateLoop() + "end"
	case 4:
		counter := fmt.Sprintf("local %s do local n = 0 function %[1]s() n = n + 1 return n > 2 end end ", name)
		return counter + w.generateInScope(nil, true, w.hasVarargs, func() string {
			return "repeat\n" + w.generateStatements(depth-1, 1+w.IntN(3)) + "\nuntil " + name + "() or " +
				w.generateValue(1)
		})
	case 5, 6:
		text := w.pickOne("local function "+name, "local "+name+" = function") + w.generateFunction(depth)
		w.functions = append(w.functions[:len(w.functions):len(w.functions)], name)
		return text + "\nout(" + name + "(" + w.generateValues(1) + "))"
	case 7:
		return "try(pcall(function" + w.generateFunction(depth) + ", " + w.generateValues(1) + "))"
	case 8:
		protectedCall := w.pickOne("pcall", "xpcall")
		body := w.generateInScope(nil, false, false, func() string {
			return w.generateStatements(depth-1, 2) + "\nerror(" + w.pickOne("'stop'", "{ 1 }", "'stop', 0") + ")"
		})
		return "out(" + protectedCall + "(function()" + body + " end, id))"
	}
	return "do" + generateBody() + "end"
}

// generateTableProgram stores, removes and traverses at random, and checks that # gives a border.
func generateTableProgram(random *rand.Rand) string {
	w := &programWriter{Rand: random}
	key := func() string {
		return w.pickOne(
			fmt.Sprint(random.IntN(6)),
			fmt.Sprint(random.IntN(30)),
			fmt.Sprintf("'k%d'", random.IntN(20)),
			"2.5",
			"1e9",
			"false",
		)
	}
	lines := []string{programPrelude, "local t = " + w.pickOne("{}", "{ 1, 2, 3 }", "{ 1, nil, 3, [5] = 5 }")}
	for i := range 60 {
		lines = append(lines, w.pickOne(
			fmt.Sprintf(
				"t[%s] = %d",
				key(),
				i,
			),
			fmt.Sprintf("t[%s] = %d", key(), i),
			fmt.Sprintf("rawset(t, %s, %d)", key(), i),
			"t["+key()+"] = nil",
			"out(t["+key()+"], t)",
			fmt.Sprintf(
				"for i = %d, %d, %s do t[i] = %s end",
				random.IntN(30),
				random.IntN(30),
				w.pickOne("1", "-1"),
				w.pickOne("i", "i", "nil"),
			),
			fmt.Sprintf(
				"for k, v in pairs(t) do if v %% %d == 0 then t[k] = nil else t[k] = v + 1 end end",
				1+random.IntN(9),
			),
			"do local n = 0 for _ in ipairs(t) do n = n + 1 end out(n, #t == 0 or t[#t] ~= nil, t[#t + 1]) end",
		))
	}
	return strings.Join(append(lines, "out(t)"), "\n")
}
