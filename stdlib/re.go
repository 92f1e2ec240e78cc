package stdlib

import (
	"strconv"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var regexpCompiler = newCompiler(512, compileExpression)

func init() {
	registerModule(&Module{
		Name: "re",
		Doc: "Regular expressions, in RE2's syntax and on UTF-8. They support alternation, counted repetition and " +
			"flags such as `(?i)`, but not backreferences or lookaround. Write them in `[[...]]`, where a backslash " +
			"needs no escape, or in `[=[...]=]` if they end in `]`. Lua's own patterns are faster.",
		Funcs: []Func{regexpCompiler.declareFunc(2, matchRegexp, Func{
			Name: "re.match",
			Doc: "Returns the groups of the first match, or the whole match if there are none; or nil. An unmatched " +
				"group is nil.",
			Params:  parseParams("s string", "expression string"),
			Returns: parseParams("... string|nil"),
			Examples: []Example{
				{Lua: `re.match("weight: 12 KG", [[(?i)(\d+) ?(kg|lb)]])`, Expected: "12, KG"},
				{Lua: `re.match("abc", [[^\d{3}$]])`, Expected: "nil"},
				{Lua: `re.match("abc", "(")`, Err: "missing closing )"},
			},
		}), regexpCompiler.declareFunc(2, findAllMatches, Func{
			Name: "re.find_all",
			Doc: "Returns a list with an item for each match: the whole match if there are no groups, the group if " +
				"there is one, or a list of them if there are more. An unmatched group is empty.",
			Params:  parseParams("s string", "expression string"),
			Returns: parseParams("matches string[]|string[][]"),
			Examples: []Example{
				{Lua: `unpack(re.find_all("a1 b22", [[\d+]]))`, Expected: "1, 22"},
				{Lua: `unpack(re.find_all("a=1 b=2", [[(\w)=(\d)]])[2])`, Expected: "b, 2"},
			},
		}), regexpCompiler.declareFunc(2, replaceMatches, Func{
			Name: "re.replace",
			Doc: "Replaces every match. In a string, `$1` to `$9` and `${name}` are groups, `$0` is the match and " +
				"`$$` is a dollar sign. A function receives the results of `re.match`; if it returns nil or false, " +
				"the match is unchanged.",
			Params:  parseParams("s string", "expression string", "replacement string|function"),
			Returns: parseParams("s string"),
			Examples: []Example{
				{Lua: `re.replace("Doe, Jo", [[(\w+), (\w+)]], "$2_$1")`, Expected: "Jo_Doe"},
				{Lua: `re.replace("a1 b2", [[\d]], function(d) return d * 2 end)`, Expected: "a2 b4"},
				{Lua: `re.replace("a", "a", "$1")`, Err: `no group "1"`},
			},
		})},
	})
}

// getGroupText returns group n of a match, or an empty string if the group is unmatched.
func getGroupText(s string, bounds []int, n int) string {
	return s[max(bounds[2*n], 0):max(bounds[2*n+1], 0)]
}

// appendGroups appends the results of re.match.
func appendGroups(c *lua.Call, values []lua.Value, s string, bounds []int) []lua.Value {
	for n := min(1, len(bounds)/2-1); n < len(bounds)/2; n++ {
		if bounds[2*n] < 0 {
			values = append(values, lua.NilValue)
		} else {
			values = append(values, c.Text(getGroupText(s, bounds, n)))
		}
	}
	return values
}

func matchRegexp(c *lua.Call, e meteredRegexp) {
	s := readTextArg(c, 1)
	c.Step(len(s) * e.stepsPerByte)
	bounds := e.FindStringSubmatchIndex(s)
	if bounds == nil {
		c.PushNil()
		return
	}
	for _, value := range appendGroups(c, make([]lua.Value, 0, 8), s, bounds) {
		c.Push(value)
	}
}

func findAllMatches(c *lua.Call, e meteredRegexp) {
	s, groupCount := readTextArg(c, 1), e.NumSubexp()
	list := c.NewTable(0, 0)
	for bounds := range e.iterateMatches(c, s) {
		if groupCount <= 1 {
			c.Append(list, c.Text(getGroupText(s, bounds, groupCount)))
			continue
		}
		item := c.NewTable(groupCount, 0)
		for n := 1; n <= groupCount; n++ {
			c.Append(item, c.Text(getGroupText(s, bounds, n)))
		}
		c.Append(list, item.Value())
	}
	c.Push(list.Value())
}

func replaceMatches(c *lua.Call, e meteredRegexp) {
	s, replacement := readTextArg(c, 1), c.Arg(3)
	var template string
	if !lua.IsFunction(replacement) {
		template = c.String(3)
	}
	b, copiedEnd := c.Buffer(), 0
	for bounds := range e.iterateMatches(c, s) {
		b = appendCharged(c, b, s[copiedEnd:bounds[0]])
		if lua.IsFunction(replacement) {
			value := c.Call1(replacement, appendGroups(c, make([]lua.Value, 0, 8), s, bounds)...)
			b = appendCharged(c, b, convertReplacement(c, value, getGroupText(s, bounds, 0)))
		} else {
			b = e.appendTemplate(c, b, template, s, bounds)
		}
		copiedEnd = bounds[1]
	}
	c.PushBuffer(appendCharged(c, b, s[copiedEnd:]))
}

// appendTemplate replaces Regexp.Expand, which parses $1_ as a name and silently ignores an undefined group.
func (e meteredRegexp) appendTemplate(c *lua.Call, b []byte, template, s string, bounds []int) []byte {
	for {
		c.Step(1)
		before, rest, found := strings.Cut(template, "$")
		b = appendCharged(c, b, before)
		if !found {
			return b
		}
		name := rest[:min(1, len(rest))]
		template = rest[len(name):]
		if name == "$" {
			b = appendCharged(c, b, "$")
			continue
		}
		if groupName, after, isClosed := strings.Cut(template, "}"); name == "{" && isClosed {
			name, template = groupName, after
		}
		n, err := strconv.Atoi(name)
		if err != nil {
			n = e.SubexpIndex(name)
		}
		if n < 0 || n > e.NumSubexp() {
			c.ThrowArg(3, diag.Errorf("the expression has no group %s", lua.Quote(name)).
				WithHint("write $1 or ${name} for a group, and $$ for a dollar sign"))
		}
		b = appendCharged(c, b, getGroupText(s, bounds, n))
	}
}
