package stdlib

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/decimal"
)

// scannedBytesPerStep is the number of bytes that a linear scan covers in one VM step.
const scannedBytesPerStep = 16

// readChargedStringArg returns string argument i, and counts a linear scan of it against the step limit.
func readChargedStringArg(c *lua.Call, i int) string {
	s := c.String(i)
	c.Step(len(s) / scannedBytesPerStep)
	return s
}

// readTextArg is readChargedStringArg, except that it formats a number as put does, even under eval.
func readTextArg(c *lua.Call, i int) string {
	if n, ok := lua.AsNumber(c.Arg(i)); ok {
		c.CheckNotRounded(c.Arg(i))
		var digits [32]byte
		return c.Intern(lua.AppendExactNumber(digits[:0], n))
	}
	return readChargedStringArg(c, i)
}

// readUTF8Arg is readTextArg for text that must be UTF-8.
func readUTF8Arg(c *lua.Call, i int) string {
	s := readTextArg(c, i)
	if !utf8.ValidString(s) {
		c.ThrowArg(i, diag.Errorf("%s is not UTF-8", lua.Quote(s)).
			WithHint(`specify the file's charset, as in input = { charset = "windows-1252" }`))
	}
	return s
}

// formatArg formats string or number argument i for an error message.
func formatArg(c *lua.Call, i int) string {
	if n, ok := lua.AsNumber(c.Arg(i)); ok {
		return lua.FormatNumber(n)
	}
	return lua.Quote(c.String(i))
}

// readExactNumberArg returns argument i, which must be a finite number that cannot have been rounded.
func readExactNumberArg(c *lua.Call, i int) float64 {
	n, ok := lua.AsNumber(c.Arg(i))
	switch {
	case !ok:
		c.TypeError(i, "number")
	case math.IsNaN(n) || math.IsInf(n, 0):
		c.ArgErrorf(i, "%s is not a finite number", formatArg(c, i))
	case !c.IsExact(c.Arg(i)):
		c.ThrowArg(i, diag.Errorf("%s is 2^53 or more in magnitude, so it may have been rounded", formatArg(c, i)).
			WithHint("keep such an integer as text, and compute with decimal.add or decimal.mul"))
	}
	return n
}

// readDecimalArg returns the exact value of a number or of decimal text.
func readDecimalArg(c *lua.Call, i int) decimal.Decimal {
	text, ok := lua.AsString(c.Arg(i))
	if !ok {
		text = string(lua.AppendExactNumber(nil, readExactNumberArg(c, i)))
	}
	c.Step(len(text) / scannedBytesPerStep)
	parsed, ok := decimal.Parse(text)
	if !ok {
		c.ArgErrorf(i, "%s is not a decimal number", lua.Quote(text))
	}
	return parsed
}

// readInt64Arg returns argument i, an integer or its decimal text, without rounding.
func readInt64Arg(c *lua.Call, i int) int64 {
	if n, ok := lua.AsNumber(c.Arg(i)); ok && lua.IsSafeInteger(n) && c.IsExact(c.Arg(i)) {
		return int64(n)
	}
	n, err := readDecimalArg(c, i).Int64()
	if err != nil {
		c.ArgErrorf(i, "%s %w", formatArg(c, i), err)
	}
	return n
}

// readBoundedArg is readInt64Arg for an argument that must be in [minimum, maximum].
func readBoundedArg(c *lua.Call, i int, minimum, maximum int64) int64 {
	n := readInt64Arg(c, i)
	if n < minimum || n > maximum {
		c.ArgErrorf(i, "%d is not between %d and %d", n, minimum, maximum)
	}
	return n
}

// forEachOption calls visit for each entry of the optional table in argument i. It raises an error for a key that is
// not in names.
func forEachOption(c *lua.Call, i int, names []string, visit func(name string, value lua.Value)) {
	if !c.Has(i) {
		return
	}
	c.ForEach(c.Table(i), func(key, value lua.Value) {
		name, _ := lua.ToText(key)
		if !slices.Contains(names, name) {
			c.ThrowArg(i, diag.Errorf("unknown option %s", lua.Quote(name)).
				WithHint("use %s", strings.Join(names, " or ")))
		}
		visit(name, value)
	})
}

// allocateBuffer returns the call's buffer with capacity for size bytes, and counts size against the memory limit.
func allocateBuffer(c *lua.Call, size int) []byte { return growBuffer(c, c.Buffer(), size) }

// growBuffer ensures that b has capacity for extraCount more bytes. It checks the memory limit before it allocates.
func growBuffer(c *lua.Call, b []byte, extraCount int) []byte {
	if extraCount > cap(b)-len(b) {
		return reallocateBuffer(c, b, extraCount)
	}
	return b
}

func reallocateBuffer(c *lua.Call, b []byte, extraCount int) []byte {
	size := max(len(b)+extraCount, 2*cap(b), 64)
	c.Alloc(size - cap(b))
	return append(make([]byte, 0, size), b...)
}

// appendCharged is append with a memory limit check, for a result that may be far larger than the arguments.
func appendCharged(c *lua.Call, b []byte, s string) []byte {
	return append(growBuffer(c, b, len(s)), s...)
}

// parseParams parses parameter or result declarations: "name type", or "name? type" if it is optional.
func parseParams(specs ...string) []Param {
	params := make([]Param, len(specs))
	for i, spec := range specs {
		name, typeName, _ := strings.Cut(spec, " ")
		params[i].Name, params[i].Optional = strings.CutSuffix(name, "?")
		params[i].Type = Type(typeName)
	}
	return params
}
