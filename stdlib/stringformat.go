package stdlib

import (
	"math"
	"strconv"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/decimal"
	"github.com/hferry/hferry/stdlib/printf"
)

var printfCompiler = newCompiler(64, printf.Parse)

func declareFormatFunc() Func {
	return printfCompiler.declareFunc(1, formatString, Func{
		Name: "string.format",
		Doc: "Formats values as C's printf does, with `%d %i %u %o %x %X %c %e %E %f %g %G %s` and `%%`; `%q` quotes " +
			"a string for Lua. Unlike Lua 5.1's, `%d` writes integer text of any size exactly, and raises an error " +
			"for a fraction.",
		Params:  parseParams("format string", "... any"),
		Returns: parseParams("s string"),
		Examples: []Example{
			{Lua: `string.format("%s|%08d|%.2f", "a", 42, 1.5)`, Expected: "a|00000042|1.50"},
			{Lua: `string.format("%020d", "9007199254740993")`, Expected: "00009007199254740993"},
			{Lua: `string.format("%d", 1.5)`, Err: "1.5 is not an integer"},
		},
	})
}

func formatString(c *lua.Call, format *printf.Format) {
	b := c.Buffer()
	c.Step(4 * len(format.Directives))
	for n := range format.Directives {
		directive, i := &format.Directives[n], n+2
		b = append(growBuffer(c, b, len(directive.Prefix)+printf.MaxNumberSize), directive.Prefix...)
		switch directive.Verb {
		case 's':
			s := c.String(i)
			b = directive.AppendString(growBuffer(c, b, len(s)), s)
		case 'd', 'i':
			b = appendSigned(c, b, directive, i)
		case 'o', 'u', 'x', 'X':
			b = directive.AppendUnsigned(b, readUnsignedArg(c, i))
		case 'c':
			b = directive.AppendString(b, string([]byte{byte(c.Int(i))}))
		case 'q':
			s := c.String(i)
			b = printf.AppendQuoted(growBuffer(c, b, 4*len(s)+2), s)
		case 'f':
			c.CheckNotRounded(c.Arg(i))
			b = directive.AppendFloat(b, c.Number(i))
		default:
			b = directive.AppendFloat(b, c.Number(i))
		}
	}
	c.PushBuffer(appendCharged(c, b, format.Tail))
}

func appendSigned(c *lua.Call, b []byte, directive *printf.Directive, i int) []byte {
	if text, ok := lua.AsString(c.Arg(i)); ok {
		c.Step(len(text) / scannedBytesPerStep)
		if exact, ok := decimal.Parse(text); ok {
			exact, err := exact.Rescale(0)
			if err != nil {
				c.ArgErrorf(i, "%s %w", formatArg(c, i), err)
			}
			if exact.Digits == "" {
				return directive.AppendInt(b, 0)
			}
			return directive.AppendDigits(
				growBuffer(c, b, len(exact.Digits)+1),
				exact.Negative,
				viewAsBytes(exact.Digits),
			)
		}
	}
	n := c.Number(i)
	if n != math.Trunc(n) {
		c.ThrowArg(i, diag.Errorf("%s is not an integer", formatArg(c, i)).
			WithHint("round it with math.floor, or format it with %%.0f"))
	}
	if n < math.MinInt64 || n >= math.MaxInt64 {
		c.ThrowArg(i, diag.Errorf("%s does not fit in 64 bits", formatArg(c, i)).
			WithHint("keep such an integer as text"))
	}
	c.CheckNotRounded(c.Arg(i))
	return directive.AppendInt(b, int64(n))
}

// readUnsignedArg converts argument i as C does: it truncates a fraction, and converts a negative number to two's
// complement.
func readUnsignedArg(c *lua.Call, i int) uint64 {
	if text, ok := lua.AsString(c.Arg(i)); ok {
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return uint64(n)
		}
	}
	n := c.Number(i)
	if !(n >= math.MinInt64 && n < math.MaxUint64) {
		c.ArgErrorf(i, "%s does not fit in 64 bits", formatArg(c, i))
	}
	c.CheckNotRounded(c.Arg(i))
	if n < 0 {
		return uint64(int64(n))
	}
	return uint64(n)
}
