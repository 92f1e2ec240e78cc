package stdlib

import (
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/hferry/hferry/lua"
)

func init() {
	registerModule(&Module{
		Name: "text",
		Doc: "Plain-text functions, without patterns. `lower`, `upper`, `len` and `sub` work on the characters (code " +
			"points) of UTF-8, and raise an error for invalid UTF-8.",
		Funcs: []Func{
			{
				Name: "text.split",
				Doc: "Splits s at each separator, which is plain text, and keeps empty parts. With a limit, the last " +
					"part holds the rest.",
				Params:  parseParams("s string", "separator string", "limit? integer"),
				Returns: parseParams("parts string[]"),
				Examples: []Example{
					{Lua: `unpack(text.split("a.b..c", "."))`, Expected: "a, b, , c"},
					{Lua: `unpack(text.split("k=v=w", "=", 2))`, Expected: "k, v=w"},
				},
				Call: splitText,
			},
			{
				Name:     "text.trim",
				Doc:      "Removes white space from both ends, including Unicode's, such as the no-break space.",
				Params:   parseParams("s string"),
				Returns:  parseParams("s string"),
				Examples: []Example{{Lua: `text.trim("  a b\t")`, Expected: "a b"}},
				Call:     func(c *lua.Call) { c.PushString(strings.TrimSpace(readTextArg(c, 1))) },
			},
			{
				Name:     "text.starts_with",
				Doc:      "Reports whether s starts with prefix.",
				Params:   parseParams("s string", "prefix string"),
				Returns:  parseParams("matches boolean"),
				Examples: []Example{{Lua: `text.starts_with("tmp-1", "tmp-")`, Expected: "true"}},
				Call:     func(c *lua.Call) { c.PushBool(strings.HasPrefix(readTextArg(c, 1), readTextArg(c, 2))) },
			},
			{
				Name:     "text.ends_with",
				Doc:      "Reports whether s ends with suffix.",
				Params:   parseParams("s string", "suffix string"),
				Returns:  parseParams("matches boolean"),
				Examples: []Example{{Lua: `text.ends_with("a.csv", ".tsv")`, Expected: "false"}},
				Call:     func(c *lua.Call) { c.PushBool(strings.HasSuffix(readTextArg(c, 1), readTextArg(c, 2))) },
			},
			{
				Name:     "text.lower",
				Doc:      "Returns s in lower case, by Unicode's rules for no particular language.",
				Params:   parseParams("s string"),
				Returns:  parseParams("s string"),
				Examples: []Example{{Lua: `text.lower("ÉCOLE") == "école"`, Expected: "true"}},
				Call:     newCaseConverter('A', cases.Lower),
			},
			{
				Name:     "text.upper",
				Doc:      "Returns s in upper case, by Unicode's rules for no particular language.",
				Params:   parseParams("s string"),
				Returns:  parseParams("s string"),
				Examples: []Example{{Lua: `text.upper("straße")`, Expected: "STRASSE"}},
				Call:     newCaseConverter('a', cases.Upper),
			},
			{
				Name:    "text.len",
				Doc:     "Counts the characters of s.",
				Params:  parseParams("s string"),
				Returns: parseParams("n integer"),
				Examples: []Example{
					{Lua: `text.len("café")`, Expected: "4"},
					{Lua: `text.len("caf\xE9")`, Err: "is not UTF-8"},
				},
				Call: func(c *lua.Call) { c.PushInt(utf8.RuneCountInString(readUTF8Arg(c, 1))) },
			},
			{
				Name: "text.sub",
				Doc: "Returns the characters from i to j (by default the last). A negative position counts from the " +
					"end.",
				Params:   parseParams("s string", "i integer", "j? integer"),
				Returns:  parseParams("s string"),
				Examples: []Example{{Lua: `text.sub("école", 2, -2)`, Expected: "col"}},
				Call:     sliceText,
			},
		},
	})
}

func splitText(c *lua.Call) {
	s, separator := readTextArg(c, 1), c.String(2)
	limit := int64(math.MaxInt32)
	if separator == "" {
		c.ArgErrorf(2, "the separator is empty")
	}
	if c.Has(3) {
		limit = readBoundedArg(c, 3, 1, limit)
	}
	splitCount := min(strings.Count(s, separator), int(limit)-1)
	c.Step(2 * splitCount)
	fields := c.NewTable(splitCount+1, 0)
	for range splitCount {
		var field string
		field, s, _ = strings.Cut(s, separator)
		c.Append(fields, c.Text(field))
	}
	c.Append(fields, c.Text(s))
	c.Push(fields.Value())
}

// newCaseConverter returns text.lower or text.upper. firstLetter is the start of the ASCII range to convert.
func newCaseConverter(firstLetter byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) lua.Function {
	casers := lua.NewSlot[*cases.Caser]()
	return func(c *lua.Call) {
		s := readUTF8Arg(c, 1)
		if utf8.RuneCountInString(s) == len(s) {
			pushCaseConverted(c, s, firstLetter)
			return
		}
		caser := casers.Get(c.VM)
		if *caser == nil {
			*caser = new(newCaser(language.Und))
		}
		const expansionFactor = 3 // one character may become three
		c.Step(2 * len(s))
		b := allocateBuffer(c, expansionFactor*len(s))
		(*caser).Reset()
		n, _, err := (*caser).Transform(b[:cap(b)], viewAsBytes(s), true)
		if err != nil {
			c.ArgErrorf(1, "%w", err)
		}
		c.PushBuffer(b[:n])
	}
}

func sliceText(c *lua.Call) {
	s := readUTF8Arg(c, 1)
	length := utf8.RuneCountInString(s)
	start, end := computeSliceBounds(c.Int(2), c.OptInt(3, -1), length)
	if length < len(s) {
		characterCount := end - start
		start = findCharacterOffset(s, start)
		end = start + findCharacterOffset(s[start:], characterCount)
	}
	c.PushString(s[start:end])
}

// findCharacterOffset returns the byte offset of the character with zero-based index n in s, or len(s).
func findCharacterOffset(s string, n int) int {
	for offset := range s {
		if n == 0 {
			return offset
		}
		n--
	}
	return len(s)
}
