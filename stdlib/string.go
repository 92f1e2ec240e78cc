package stdlib

import (
	"slices"

	"github.com/hferry/hferry/lua"
)

func init() {
	registerModule(&Module{
		Name:   "string",
		Global: true,
		Doc: "Lua 5.1's string library, without `string.dump` and with Lua 5.3's `string.pack`. It works on bytes; " +
			"`text` has the UTF-8 forms. Each function is also a method, as in `s:upper()`.\n\n" +
			"A zero byte is an ordinary byte in a pattern, a format and an argument of `%s` or `%c`, whereas Lua " +
			"5.1 truncates the text there.",
		Funcs: slices.Concat(
			declareStringFuncs(),
			declarePatternFuncs(),
			[]Func{declareFormatFunc()},
			declarePackFuncs(),
		),
	})
}

func declareStringFuncs() []Func {
	return []Func{
		{
			Name:     "string.byte",
			Doc:      "Returns the values of the bytes from i (by default 1) to j (by default i).",
			Params:   parseParams("s string", "i? integer", "j? integer"),
			Returns:  parseParams("... integer"),
			Examples: []Example{{Lua: `string.byte("AB", 1, -1)`, Expected: "65, 66"}},
			Call:     pushByteValues,
		},
		{
			Name:    "string.char",
			Doc:     "Returns the string with the given byte values.",
			Params:  parseParams("... integer"),
			Returns: parseParams("s string"),
			Examples: []Example{
				{Lua: `string.char(65, 0)`, Expected: `A\x00`},
				{Lua: `string.char(256)`, Err: "invalid value"},
			},
			Call: buildStringFromBytes,
		},
		{
			Name:     "string.len",
			Doc:      "Counts the bytes of s, as `#s` does.",
			Params:   parseParams("s string"),
			Returns:  parseParams("n integer"),
			Examples: []Example{{Lua: `string.len("café")`, Expected: "5"}},
			Call:     func(c *lua.Call) { c.PushInt(len(c.String(1))) },
		},
		{
			Name:     "string.lower",
			Doc:      "Converts ASCII letters to lower case. Other bytes are unchanged.",
			Params:   parseParams("s string"),
			Returns:  parseParams("s string"),
			Examples: []Example{{Lua: `string.lower("Ann@Example.COM")`, Expected: "ann@example.com"}},
			Call:     func(c *lua.Call) { pushCaseConverted(c, readChargedStringArg(c, 1), 'A') },
		},
		{
			Name:     "string.upper",
			Doc:      "Converts ASCII letters to upper case. Other bytes are unchanged.",
			Params:   parseParams("s string"),
			Returns:  parseParams("s string"),
			Examples: []Example{{Lua: `string.upper("gb-12")`, Expected: "GB-12"}},
			Call:     func(c *lua.Call) { pushCaseConverted(c, readChargedStringArg(c, 1), 'a') },
		},
		{
			Name:     "string.rep",
			Doc:      "Joins n copies of s.",
			Params:   parseParams("s string", "n integer"),
			Returns:  parseParams("s string"),
			Examples: []Example{{Lua: `string.rep("ab", 3)`, Expected: "ababab"}},
			Call:     repeatString,
		},
		{
			Name:     "string.reverse",
			Doc:      "Reverses the bytes of s.",
			Params:   parseParams("s string"),
			Returns:  parseParams("s string"),
			Examples: []Example{{Lua: `string.reverse("abc")`, Expected: "cba"}},
			Call:     func(c *lua.Call) { pushReversed(c, c.String(1)) },
		},
		{
			Name:    "string.sub",
			Doc:     "Returns the bytes from i to j (by default the last). A negative position counts from the end.",
			Params:  parseParams("s string", "i integer", "j? integer"),
			Returns: parseParams("s string"),
			Examples: []Example{
				{Lua: `string.sub("2024-03-05", 1, 4)`, Expected: "2024"},
				{Lua: `string.sub("2024-03-05", -2)`, Expected: "05"},
			},
			Call: func(c *lua.Call) {
				s := c.String(1)
				start, end := computeSliceBounds(c.Int(2), c.OptInt(3, -1), len(s))
				c.PushString(s[start:end])
			},
		},
	}
}

// normalizePosition converts a negative position, which counts from the end, to a one-based position.
func normalizePosition(position, length int) int {
	if position < 0 {
		return max(position+length+1, 0)
	}
	return position
}

// computeSliceBounds converts Lua's inclusive, one-based first and last to Go slice bounds.
func computeSliceBounds(first, last, length int) (start, end int) {
	end = min(normalizePosition(last, length), length)
	return min(max(normalizePosition(first, length)-1, 0), end), end
}

// maxByteResults is Lua 5.1's limit on the stack size of a C function.
const maxByteResults = 8000

func pushByteValues(c *lua.Call) {
	s := c.String(1)
	first := normalizePosition(c.OptInt(2, 1), len(s))
	start, end := computeSliceBounds(first, c.OptInt(3, first), len(s))
	if end-start > maxByteResults {
		c.Errorf("stack overflow (string slice too long)")
	}
	c.Step(end - start)
	for i := start; i < end; i++ {
		c.PushInt(int(s[i]))
	}
}

func buildStringFromBytes(c *lua.Call) {
	b := allocateBuffer(c, c.NArgs())
	for i := 1; i <= c.NArgs(); i++ {
		n := c.Int(i)
		if n < 0 || n > 255 {
			c.ArgErrorf(i, "invalid value")
		}
		b = append(b, byte(n))
	}
	c.PushBuffer(b)
}

// pushCaseConverted toggles the case of the 26 letters from firstLetter ('A' or 'a') in s, and pushes the result.
func pushCaseConverted(c *lua.Call, s string, firstLetter byte) {
	i := 0
	for i < len(s) && s[i]-firstLetter >= 26 {
		i++
	}
	if i == len(s) {
		c.PushString(s)
		return
	}
	b := appendCharged(c, c.Buffer(), s)
	for ; i < len(b); i++ {
		if b[i]-firstLetter < 26 {
			b[i] ^= 'a' - 'A'
		}
	}
	c.PushBuffer(b)
}

func repeatString(c *lua.Call) {
	s, n := c.String(1), c.Int(2)
	if n <= 0 || s == "" {
		c.PushString("")
		return
	}
	size := int(min(float64(len(s))*float64(n), lua.MaxExact))
	b := append(allocateBuffer(c, size), s...)
	for len(b) < size {
		b = append(b, b[:min(len(b), size-len(b))]...)
	}
	c.PushBuffer(b)
}

func pushReversed(c *lua.Call, s string) {
	b := appendCharged(c, c.Buffer(), s)
	slices.Reverse(b)
	c.PushBuffer(b)
}
