package stdlib

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/decimal"
)

func init() {
	registerModule(&Module{
		Name: "bytes",
		Doc: "Binary values as HBase's `Bytes.toBytes` writes them and `Bytes.toLong` and related methods read them, " +
			"and text encodings of bytes. The encoders take a number or decimal text, and raise an error if it is " +
			"out of range. The decoders raise an error for a value of the wrong length.",
		Funcs: slices.Concat(
			declareIntegerFuncs(
				"long",
				8,
				Example{Lua: `bytes.long("9007199254740993")`, Expected: `\x00 \x00\x00\x00\x00\x00\x01`},
				Example{Lua: `bytes.to_long(bytes.long("-9007199254740993"))`, Expected: "-9007199254740993"},
			),
			declareIntegerFuncs("int", 4, Example{Lua: `bytes.int(2^31)`, Err: "2147483648 does not fit in 32 bits"},
				Example{Lua: `bytes.to_int("258")`, Err: "has 3 bytes, not 4"}),
			declareIntegerFuncs("short", 2, Example{Lua: `bytes.short(1.5)`, Err: "1.5 is not an integer"},
				Example{Lua: `bytes.to_short("\xFF\xFF")`, Expected: "-1"}),
			declareIntegerFuncs(
				"byte",
				1,
				Example{Lua: `bytes.byte(-128)`, Expected: `\x80`},
				Example{Lua: `bytes.to_byte("\x80")`, Expected: "-128"},
			),
			declareScalarFuncs(),
			declareVarintFuncs(),
			declareByteTextFuncs(),
		),
	})
}

// declareIntegerFuncs declares the encoder and the decoder of one of Java's integer types.
func declareIntegerFuncs(name string, size int, encoding, decoding Example) []Func {
	unusedBits := 64 - 8*size
	encodedTwo := strings.Repeat(`\x00`, size-1) + `\x02`
	encode := Func{
		Name:     "bytes." + name,
		Doc:      fmt.Sprintf("Encodes a Java %s: %d bits, big-endian, in two's complement.", name, 8*size),
		Params:   parseParams("n integer|string"),
		Returns:  parseParams("bytes string"),
		Examples: []Example{{Lua: "bytes." + name + "(2)", Expected: encodedTwo}, encoding},
		Call: func(c *lua.Call) {
			n := readInt64Arg(c, 1)
			if n<<unusedBits>>unusedBits != n {
				c.ThrowArg(1, diag.Errorf("%d does not fit in %d bits", n, 8*size).
					WithHint("use a wider type, such as bytes.long"))
			}
			c.PushBuffer(binary.BigEndian.AppendUint64(c.Buffer(), uint64(n<<unusedBits))[:size])
		},
	}
	decode := Func{
		Name:     "bytes.to_" + name,
		Doc:      "Decodes a Java " + name + ".",
		Params:   parseParams("bytes string"),
		Returns:  parseParams("n integer"),
		Examples: []Example{{Lua: "bytes.to_" + name + `("` + encodedTwo + `")`, Expected: "2"}, decoding},
		Call: func(c *lua.Call) {
			pushInt64(c, int64(readBitsArg(c, size))<<unusedBits>>unusedBits)
		},
	}
	if size == 8 {
		decode.Doc += " Past 2^53, where a number would be rounded, the result is text."
		decode.Returns = parseParams("n integer|string")
	}
	return []Func{encode, decode}
}

func declareScalarFuncs() []Func {
	return []Func{
		{
			Name: "bytes.double",
			Doc: "Encodes a Java double, in 8 bytes. Text with a point or an exponent becomes the nearest double; " +
				"integer text that would be rounded is an error. `NaN`, `Infinity` and `-Infinity` are also accepted.",
			Params:  parseParams("n number|string"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.hex(bytes.double("1.5"))`, Expected: "3ff8000000000000"},
				{Lua: `bytes.double("9007199254740993")`, Err: "would be rounded"},
			},
			Call: func(c *lua.Call) {
				c.PushBuffer(appendBigEndian(c.Buffer(), readFloatBits(c, 1, 8), 8))
			},
		},
		{
			Name:     "bytes.to_double",
			Doc:      "Decodes a Java double.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("n number"),
			Examples: []Example{{Lua: `bytes.to_double(bytes.double(0.1))`, Expected: "0.1"}},
			Call:     func(c *lua.Call) { c.Push(c.NewExactNumber(math.Float64frombits(readBitsArg(c, 8)))) },
		},
		{
			Name: "bytes.float",
			Doc: "Encodes a Java float, in 4 bytes, which keep about 7 digits. A fraction becomes the nearest float. " +
				"An integer that a float can neither represent nor round-trip is an error, as is overflow to " +
				"infinity or underflow to zero.",
			Params:  parseParams("n number|string"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.hex(bytes.float(1.5))`, Expected: "3fc00000"},
				{Lua: `bytes.float(16777217)`, Err: "would be rounded"},
				{Lua: `bytes.float(1e39)`, Err: "does not fit"},
			},
			Call: func(c *lua.Call) {
				c.PushBuffer(appendBigEndian(c.Buffer(), readFloatBits(c, 1, 4), 4))
			},
		},
		{
			Name: "bytes.to_float",
			Doc: "Decodes a Java float. A fraction is returned with the fewest digits that encode to the same bytes, " +
				"as Java prints it.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("n number"),
			Examples: []Example{{Lua: `bytes.to_float(bytes.float(0.1))`, Expected: "0.1"}},
			Call:     decodeFloat,
		},
		{
			Name: "bytes.bool",
			Doc: "Encodes a Java boolean, in one byte. It takes a boolean, `true` or `false` as text in any case, 1 " +
				"or 0.",
			Params:  parseParams("b boolean|string|integer"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.bool(true)`, Expected: `\xFF`},
				{Lua: `bytes.bool("FALSE")`, Expected: `\x00`},
				{Lua: `bytes.bool("maybe")`, Err: "neither true nor false"},
			},
			Call: encodeBool,
		},
		{
			Name:     "bytes.to_bool",
			Doc:      "Decodes a Java boolean: any non-zero byte is true.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("b boolean"),
			Examples: []Example{{Lua: `bytes.to_bool("\x00")`, Expected: "false"}},
			Call:     func(c *lua.Call) { c.PushBool(readBitsArg(c, 1) != 0) },
		},
		{
			Name: "bytes.decimal",
			Doc: "Encodes a Java BigDecimal of up to 10,000 digits: its scale in 4 bytes, and then its digits as an " +
				"integer. The scale, which is the number of decimal places, is the text's own unless one is given. " +
				"Nothing is rounded.",
			Params:  parseParams("n number|string", "scale? integer"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.hex(bytes.decimal("19.90"))`, Expected: "0000000207c6"},
				{Lua: `bytes.hex(bytes.decimal(19.9, 2))`, Expected: "0000000207c6"},
				{Lua: `bytes.decimal("0.125", 2)`, Err: "does not fit a scale of 2 without rounding"},
			},
			Call: encodeDecimal,
		},
		{
			Name: "bytes.to_decimal",
			Doc: "Decodes a Java BigDecimal as exact text, at its scale. The text has an exponent only if the scale " +
				"is negative or the value is below 1e-100.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("n string"),
			Examples: []Example{{Lua: `bytes.to_decimal(bytes.decimal("-19.90"))`, Expected: "-19.90"}},
			Call: func(c *lua.Call) {
				encoded := c.String(1)
				parsed, err := decimal.FromBytes(encoded)
				if err != nil {
					c.ArgErrorf(1, "%s %w", lua.Quote(encoded), err)
				}
				c.Step(4 * len(encoded))
				c.PushBuffer(append(c.Buffer(), parsed.String()...))
			},
		},
	}
}

// readBitsArg reads argument 1 as a big-endian integer of exactly size bytes.
func readBitsArg(c *lua.Call, size int) (bits uint64) {
	s, ok := lua.AsString(c.Arg(1))
	if !ok {
		c.TypeError(1, "string")
	}
	if len(s) != size {
		c.ThrowArg(1, diag.Errorf("%s has %d bytes, not %d", lua.Quote(s), len(s), size).
			WithHint("check how the value was written: as another type, or as text"))
	}
	for i := range size {
		bits = bits<<8 | uint64(s[i])
	}
	return bits
}

// readFloatBits returns argument i as the bits of a float of size bytes. Any NaN becomes Java's canonical NaN.
func readFloatBits(c *lua.Call, i, size int) uint64 {
	switch n := readFloatArg(c, i, 8*size); {
	case math.IsNaN(n) && size == 4:
		return 0x7fc0 << 16
	case math.IsNaN(n):
		return 0x7ff8 << 48
	case size == 4:
		return uint64(math.Float32bits(float32(n)))
	default:
		return math.Float64bits(n)
	}
}

// readFloatArg returns argument i, rounded to a float of 32 or 64 bits.
func readFloatArg(c *lua.Call, i, bits int) float64 {
	var rounded float64
	var isOutOfRange, isIntegerRounded bool
	if text, ok := lua.AsString(c.Arg(i)); ok {
		text = strings.TrimSpace(text)
		var err error
		rounded, err = strconv.ParseFloat(text, bits)
		if err == nil && (math.IsNaN(rounded) || math.IsInf(rounded, 0)) {
			return rounded
		}
		parsed := readDecimalArg(c, i)
		isOutOfRange = err != nil || rounded == 0 && parsed.Digits != ""
		isIntegerRounded = len(parsed.Digits) > 7 && !strings.ContainsAny(text, ".eE") &&
			strconv.FormatFloat(math.Abs(rounded), 'f', 0, 64) != parsed.Digits
	} else {
		n := c.Number(i)
		rounded = n
		if bits == 32 {
			rounded = float64(float32(n))
		}
		isOutOfRange = rounded != n && (rounded == 0 || math.IsInf(rounded, 0))
		isIntegerRounded = rounded != n && lua.IsSafeInteger(n) && lua.WidenFloat32(float32(n)) != n
	}
	if isOutOfRange {
		c.ThrowArg(i, diag.Errorf("%s does not fit in a float of %d bits", formatArg(c, i), bits).
			WithHint("use a wider type, such as bytes.decimal"))
	}
	if isIntegerRounded {
		c.ThrowArg(i, diag.Errorf("the integer %s would be rounded in a float of %d bits", formatArg(c, i), bits).
			WithHint("use bytes.long or bytes.decimal"))
	}
	return rounded
}

func decodeFloat(c *lua.Call) {
	narrowValue := math.Float32frombits(uint32(readBitsArg(c, 4)))
	n := float64(narrowValue)
	if !lua.IsSafeInteger(n) {
		n = lua.WidenFloat32(narrowValue)
	}
	c.Push(c.NewExactNumber(n))
}

func encodeBool(c *lua.Call) {
	value, ok := lua.AsBool(c.Arg(1))
	if !ok {
		text, ok := lua.ToText(c.Arg(1))
		if !ok {
			c.TypeError(1, "boolean")
		}
		text = strings.TrimSpace(text)
		value = text == "1" || strings.EqualFold(text, "true")
		if !value && text != "0" && !strings.EqualFold(text, "false") {
			c.ThrowArg(1, diag.Errorf("%s is neither true nor false", formatArg(c, 1)).
				WithHint(`compare it explicitly, as in bytes.bool(row.active == "Y")`))
		}
	}
	if value {
		c.PushString("\xff")
	} else {
		c.PushString("\x00")
	}
}

func encodeDecimal(c *lua.Call) {
	parsed := readDecimalArg(c, 1)
	var err error
	if c.Has(2) {
		parsed, err = parsed.Rescale(int32(readBoundedArg(c, 2, math.MinInt32, math.MaxInt32)))
	}
	b := c.Buffer()
	if err == nil {
		b, err = parsed.AppendBytes(b)
	}
	if err != nil {
		c.ArgErrorf(1, "%s %w", formatArg(c, 1), err)
	}
	c.Step(2 * len(parsed.Digits))
	c.PushBuffer(b)
}
