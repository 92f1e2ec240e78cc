package stdlib

import (
	"fmt"
	"math/bits"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	registerModule(&Module{
		Name: "bit",
		Doc: "Bitwise operations on 32 bits, as in LuaJIT. Each operand is taken modulo 2^32, each shift count " +
			"modulo 32, and each result is signed; `x % 2^32` is the unsigned value. A fraction or a number past " +
			"2^53, for which LuaJIT defines no result, is an error. To split a 64-bit value, use `string.unpack`.",
		Funcs: []Func{
			declareUnaryBitFunc(
				"tobit",
				"Converts x to a signed 32-bit integer.",
				func(x uint32) uint32 { return x },
				Example{
					Lua:      `bit.tobit(0xffffffff)`,
					Expected: "-1",
				},
				Example{Lua: `bit.tobit(1.5)`, Err: "not an integer"},
			),
			declareUnaryBitFunc("bnot", "Inverts every bit.", func(x uint32) uint32 { return ^x },
				Example{Lua: `bit.bnot(0)`, Expected: "-1"}),
			declareUnaryBitFunc("bswap", "Reverses the order of the four bytes.", bits.ReverseBytes32,
				Example{Lua: `bit.tohex(bit.bswap(0x12345678))`, Expected: "78563412"}),
			declareVariadicBitFunc("band", "AND", func(x, y uint32) uint32 { return x & y },
				Example{Lua: `bit.band(0x1234, 0xff)`, Expected: "52"}),
			declareVariadicBitFunc("bor", "OR", func(x, y uint32) uint32 { return x | y },
				Example{Lua: `bit.bor(1, 2, 8)`, Expected: "11"}),
			declareVariadicBitFunc("bxor", "exclusive OR", func(x, y uint32) uint32 { return x ^ y },
				Example{Lua: `bit.bxor(5, 3)`, Expected: "6"}),
			declareShiftFunc("lshift", "Shifts x left by n bits.", func(x uint32, n int) uint32 { return x << n },
				Example{Lua: `bit.lshift(1, 31)`, Expected: "-2147483648"}),
			declareShiftFunc(
				"rshift",
				"Shifts x right by n bits, filling with zeros.",
				func(x uint32, n int) uint32 { return x >> n },
				Example{Lua: `bit.rshift(-256, 8)`, Expected: "16777215"},
			),
			declareShiftFunc("arshift", "Shifts x right by n bits, filling with its sign bit.",
				func(x uint32, n int) uint32 { return uint32(int32(x) >> n) },
				Example{Lua: `bit.arshift(-256, 8)`, Expected: "-1"}),
			declareShiftFunc("rol", "Rotates x left by n bits.", bits.RotateLeft32,
				Example{Lua: `bit.tohex(bit.rol(0x12345678, 12))`, Expected: "45678123"}),
			declareShiftFunc("ror", "Rotates x right by n bits.",
				func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) },
				Example{Lua: `bit.tohex(bit.ror(0x12345678, 12))`, Expected: "67812345"}),
			{
				Name: "bit.tohex",
				Doc: "Formats the lowest n hex digits of x: by default and at most 8. A negative n gives " +
					"upper case.",
				Params:   parseParams("x integer", "n? integer"),
				Returns:  parseParams("hex string"),
				Examples: []Example{{Lua: `bit.tohex(255), bit.tohex(-2, -4)`, Expected: "000000ff, FFFE"}},
				Call:     formatBitsAsHex,
			},
		},
	})
}

// readBitOperand returns argument i modulo 2^32.
func readBitOperand(c *lua.Call, i int) uint32 {
	n := c.Number(i)
	if !lua.IsSafeInteger(n) {
		c.ThrowArg(i, diag.Errorf("%s is not an integer between -2^53 and 2^53", lua.FormatNumber(n)).
			WithHint("apply math.floor to a quotient; split a 64-bit value with string.pack and string.unpack"))
	}
	c.CheckNotRounded(c.Arg(i))
	return uint32(int64(n))
}

func pushBitResult(c *lua.Call, result uint32) { c.PushInt(int(int32(result))) }

func declareUnaryBitFunc(name, doc string, apply func(x uint32) uint32, examples ...Example) Func {
	return Func{
		Name:     "bit." + name,
		Doc:      doc,
		Params:   parseParams("x integer"),
		Returns:  parseParams("y integer"),
		Examples: examples,
		Call:     func(c *lua.Call) { pushBitResult(c, apply(readBitOperand(c, 1))) },
	}
}

func declareVariadicBitFunc(name, operator string, apply func(x, y uint32) uint32, examples ...Example) Func {
	return Func{
		Name: "bit." + name, Doc: "Returns the bitwise " + operator + " of all its arguments.",
		Params: parseParams("x integer", "... integer"), Returns: parseParams("y integer"), Examples: examples,
		Call: func(c *lua.Call) {
			c.Step(c.NArgs())
			result := readBitOperand(c, 1)
			for i := 2; i <= c.NArgs(); i++ {
				result = apply(result, readBitOperand(c, i))
			}
			pushBitResult(c, result)
		},
	}
}

func declareShiftFunc(name, doc string, apply func(x uint32, n int) uint32, examples ...Example) Func {
	return Func{
		Name: "bit." + name, Doc: doc, Params: parseParams("x integer", "n integer"), Returns: parseParams("y integer"),
		Examples: examples,
		Call:     func(c *lua.Call) { pushBitResult(c, apply(readBitOperand(c, 1), int(readBitOperand(c, 2)%32))) },
	}
}

func formatBitsAsHex(c *lua.Call) {
	const maxDigits = 8
	x := readBitOperand(c, 1)
	format, digitCount := "%08x", int64(maxDigits)
	if c.Has(2) {
		digitCount = readBoundedArg(c, 2, -maxDigits, maxDigits)
	}
	if digitCount < 0 {
		format, digitCount = "%08X", -digitCount
	}
	c.PushString(c.Intern(fmt.Appendf(c.Buffer(), format, x)[maxDigits-digitCount:]))
}
