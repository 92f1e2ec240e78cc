package stdlib

import (
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/pattern"
)

var (
	patternCompiler = newCompiler(pattern.SizePerByte, func(source string) (*pattern.Pattern, error) {
		return pattern.Compile(source), nil
	})
	unanchoredPatternCompiler = newCompiler(pattern.SizePerByte, func(source string) (*pattern.Pattern, error) {
		return pattern.CompileUnanchored(source), nil
	})
	matchers = lua.NewSlot[pattern.Matcher]()
)

func declarePatternFuncs() []Func {
	return []Func{patternCompiler.declareFunc(2, findPattern, Func{
		Name: "string.find",
		Doc: "Returns the first and last positions of the first match at or after init, and then its captures; or " +
			"nil. With plain set, pattern is ordinary text.",
		Params:  parseParams("s string", "pattern string", "init? integer", "plain? boolean"),
		Returns: parseParams("first integer|nil", "last integer|nil", "... string"),
		Examples: []Example{
			{Lua: `string.find("order 17", "%d+")`, Expected: "7, 8"},
			{Lua: `string.find("a.b", ".", 1, true)`, Expected: "2, 2"},
		},
		Call: func(c *lua.Call) {
			if !findPlain(c) {
				findPattern(c, patternCompiler.compileArg(c, 2))
			}
		},
	}), patternCompiler.declareFunc(2, matchPattern, Func{
		Name: "string.match",
		Doc: "Returns the captures of the first match at or after init, or the whole match if there are none; or " +
			"nil.\n\n" +
			"In a pattern, `.` is any byte, `%a` a letter, `%d` a digit, `%s` white space, `%w` a letter or digit, " +
			"`%p` punctuation and `[a-f_]` a set; `%D` and `[^a-f]` are their complements. After one of these, `*` " +
			"is any number, `+` at least one, `-` as few as possible and `?` at most one. `^` and `$` anchor, " +
			"parentheses capture, and `%` escapes any of `^$()%.[]*+-?`. For alternation and counted repetition, " +
			"see `re`.",
		Params:  parseParams("s string", "pattern string", "init? integer"),
		Returns: parseParams("... string|nil"),
		Examples: []Example{
			{Lua: `string.match("19.95", "^(%d+)%.(%d%d)$")`, Expected: "19, 95"},
			{Lua: `string.match("none", "%d")`, Expected: "nil"},
		},
	}), unanchoredPatternCompiler.declareFunc(2, pushMatchIterator, Func{
		Name:     "string.gmatch",
		Doc:      "Returns an iterator over the matches, for `for tag in s:gmatch(\"[^|]+\") do`.",
		Params:   parseParams("s string", "pattern string"),
		Returns:  parseParams("next fun(): string, ..."),
		Examples: []Example{{Lua: `string.gmatch("a=1, b=2", "(%w)=(%w)")()`, Expected: "a, 1"}},
		Specialise: func(site *lua.Site) lua.Function {
			return unanchoredPatternCompiler.specialiseCall(site, 2, new(gmatchSite).call)
		},
	}), unanchoredPatternCompiler.declareFunc(2, pushMatchIterator, Func{
		Name:     "string.gfind",
		Doc:      "A deprecated alias of `string.gmatch`.",
		Params:   parseParams("s string", "pattern string"),
		Returns:  parseParams("next fun(): string, ..."),
		Examples: []Example{{Lua: `string.gfind("a b", "%a")()`, Expected: "a"}},
	}), patternCompiler.declareFunc(2, substitutePattern, Func{
		Name: "string.gsub",
		Doc: "Replaces each match, or the first n, and returns the result and the number of matches. In a string, " +
			"`%1` is a capture and `%0` the match. A table is indexed with the first capture, and a function is " +
			"called with all of them; if the result is nil or false, the match is unchanged. As the last argument " +
			"of a call, put it in parentheses to drop the count.",
		Params:  parseParams("s string", "pattern string", "replacement string|table|function", "n? integer"),
		Returns: parseParams("s string", "matches integer"),
		Examples: []Example{
			{Lua: `string.gsub("555-01 23", "%D", "")`, Expected: "5550123, 2"},
			{Lua: `string.gsub("$a $b", "%$(%w)", { a = 1 })`, Expected: "1 $b, 2"},
		},
	})}
}

// A patternMatch is the latest match in a string. Its captures are valid until the VM's next match.
type patternMatch struct {
	matcher    *pattern.Matcher
	pattern    *pattern.Pattern
	subject    string
	start, end int
}

func newMatch(c *lua.Call, compiled *pattern.Pattern) patternMatch {
	m := patternMatch{matcher: matchers.Get(c.VM), pattern: compiled, subject: c.String(1)}
	if vm := c.VM; m.matcher.Charge == nil {
		m.matcher.Charge = func(steps int) { vm.Step(steps / 2) }
	}
	return m
}

func (m *patternMatch) find(c *lua.Call, from int) bool {
	var err error
	if m.start, m.end, err = m.matcher.Find(m.pattern, m.subject, from); err != nil {
		c.Throw(diag.Errorf("%w", err).WithHint("to match one of ^$()%%.[]*+-? itself, put %% before it"))
	}
	return m.start >= 0
}

// getCapture returns the capture with zero-based index n. In a pattern with no captures, index 0 is the whole match.
func (m *patternMatch) getCapture(c *lua.Call, n int) lua.Value {
	if n >= len(m.pattern.Captures) {
		if n > 0 {
			c.Errorf("invalid capture index")
		}
		return c.Text(m.subject[m.start:m.end])
	}
	start, end := m.matcher.Capture(n)
	switch m.pattern.Captures[n] {
	case pattern.Position:
		return c.Num(float64(start + 1))
	case pattern.Unfinished:
		c.Errorf("unfinished capture")
	}
	return c.Text(m.subject[start:end])
}

func (m *patternMatch) pushCaptures(c *lua.Call, minCount int) {
	for n := range max(len(m.pattern.Captures), minCount) {
		c.Push(m.getCapture(c, n))
	}
}

// readInitArg returns the zero-based offset in s of the init argument of string.find and string.match.
func readInitArg(c *lua.Call, s string) int {
	return min(max(normalizePosition(c.OptInt(3, 1), len(s))-1, 0), len(s))
}

// findPlain implements string.find as a substring search if the pattern is plain text, and reports whether it did.
func findPlain(c *lua.Call) bool {
	s, text := c.String(1), readChargedStringArg(c, 2)
	if !lua.Truthy(c.Arg(4)) && !pattern.IsPlain(text) {
		return false
	}
	from := readInitArg(c, s)
	matchOffset := strings.Index(s[from:], text)
	if matchOffset < 0 {
		c.Step((len(s) - from) / scannedBytesPerStep)
		c.PushNil()
		return true
	}
	c.Step(matchOffset / scannedBytesPerStep)
	c.PushInt(from + matchOffset + 1)
	c.PushInt(from + matchOffset + len(text))
	return true
}

func findPattern(c *lua.Call, compiled *pattern.Pattern) {
	if findPlain(c) {
		return
	}
	m := newMatch(c, compiled)
	if !m.find(c, readInitArg(c, m.subject)) {
		c.PushNil()
		return
	}
	c.PushInt(m.start + 1)
	c.PushInt(m.end)
	m.pushCaptures(c, 0)
}

func matchPattern(c *lua.Call, compiled *pattern.Pattern) {
	if m := newMatch(c, compiled); m.find(c, readInitArg(c, m.subject)) {
		m.pushCaptures(c, 1)
	} else {
		c.PushNil()
	}
}

// A matchIterator is the state of one gmatch.
type matchIterator struct {
	patternMatch
	from     int
	function lua.Value
}

func newMatchIterator(c *lua.Call, compiled *pattern.Pattern) *matchIterator {
	it := &matchIterator{patternMatch: newMatch(c, compiled)}
	it.function = c.NewFunction("gmatch", it.next)
	return it
}

func pushMatchIterator(c *lua.Call, compiled *pattern.Pattern) {
	c.Push(newMatchIterator(c, compiled).function)
}

// A gmatchSite reuses the iterator of an earlier row. Since the state is frozen, only a cache can still reference that
// iterator, which is then frozen too.
type gmatchSite struct {
	lastIterator *matchIterator
	row          uint64
}

func (g *gmatchSite) call(c *lua.Call, compiled *pattern.Pattern) {
	if g.lastIterator == nil || g.row == c.RowNumber() || lua.IsFrozen(g.lastIterator.function) {
		g.lastIterator = newMatchIterator(c, compiled)
	} else {
		g.lastIterator.subject, g.lastIterator.from = c.String(1), 0
	}
	g.row = c.RowNumber()
	c.Push(g.lastIterator.function)
}

func (it *matchIterator) next(c *lua.Call) {
	c.CheckMutable(it.function)
	if it.find(c, it.from) {
		it.from = max(it.end, it.start+1)
		it.pushCaptures(c, 1)
	}
}

func substitutePattern(c *lua.Call, compiled *pattern.Pattern) {
	m := newMatch(c, compiled)
	s, replacement := m.subject, c.Arg(3)
	limit := c.OptInt(4, len(s)+1)
	template, isText := c.CoerceToText(replacement)
	if _, isTable := lua.AsTable(replacement); !isText && !isTable && !lua.IsFunction(replacement) {
		c.ArgErrorf(3, "string/function/table expected")
	}
	if compiled.Anchored {
		limit = min(limit, 1)
	}
	b := c.Buffer()
	copiedEnd, matchCount := 0, 0
	for from := 0; matchCount < limit && m.find(c, from); from = max(m.end, m.start+1) {
		c.Step(2)
		b = appendCharged(c, b, s[copiedEnd:m.start])
		if isText {
			b = m.appendTemplate(c, b, template)
		} else {
			b = appendCharged(c, b, m.computeReplacement(c, replacement))
		}
		copiedEnd = m.end
		matchCount++
	}
	if matchCount == 0 {
		c.PushString(s)
	} else {
		c.PushBuffer(appendCharged(c, b, s[copiedEnd:]))
	}
	c.PushInt(matchCount)
}

func (m *patternMatch) appendTemplate(c *lua.Call, b []byte, template string) []byte {
	for template != "" {
		c.Step(1)
		before, rest, found := strings.Cut(template, "%")
		b = appendCharged(c, b, before)
		if !found {
			break
		}
		if rest == "" {
			// Lua 5.1 reads the replacement's NUL terminator here, and so writes a zero byte.
			c.Throw(diag.Errorf("invalid use of '%%' in replacement string").
				WithHint("write %%%% for a percent sign"))
		}
		text := rest[:1]
		if text == "0" {
			text = m.subject[m.start:m.end]
		} else if '1' <= text[0] && text[0] <= '9' {
			text, _ = lua.ToText(m.getCapture(c, int(text[0]-'1')))
		}
		b, template = appendCharged(c, b, text), rest[1:]
	}
	return b
}

func (m *patternMatch) computeReplacement(c *lua.Call, replacement lua.Value) string {
	var value lua.Value
	if lua.IsFunction(replacement) {
		captures := make([]lua.Value, 0, 4)
		for n := range max(len(m.pattern.Captures), 1) {
			captures = append(captures, m.getCapture(c, n))
		}
		value = c.Call1(replacement, captures...)
	} else {
		value = c.Index(replacement, m.getCapture(c, 0))
	}
	return convertReplacement(c, value, m.subject[m.start:m.end])
}

// convertReplacement converts value, the result of a replacement function or table, to text. For nil or false it
// returns match.
func convertReplacement(c *lua.Call, value lua.Value, match string) string {
	if !lua.Truthy(value) {
		return match
	}
	text, ok := c.CoerceToText(value)
	if !ok {
		c.Errorf("invalid replacement value (a %s)", lua.TypeName(value))
	}
	return text
}
