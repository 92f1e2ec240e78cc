package stdlib

import "testing"

const requireBinaryModules = `local bit, decimal = require "bit", require "decimal"; `

func checkBinaryExamples(t *testing.T, examples []Example) {
	t.Helper()
	for _, example := range examples {
		checkExample(t, requireBinaryModules, example)
	}
}

func TestPackMatchesLua53(t *testing.T) {
	checkBinaryExamples(t, []Example{
		{Lua: `bytes.hex(string.pack("<i3>i3=h", -2, -2, 1))`, Expected: "fefffffffffe0100"},
		{Lua: `bytes.hex(string.pack(">!4 b Xi2 b i8", 1, 2, 3))`, Expected: "010002000000000000000003"},
		{Lua: `bytes.hex(string.pack("!b s2 x c3 z", 1, "a", "b", "c"))`, Expected: "0100010061006200006300"},
		{Lua: `bytes.hex(string.pack(">f<d", 1.5, -2))`, Expected: "3fc0000000000000000000c0"},
		{Lua: `bytes.hex(string.pack(">i9", -1))`, Expected: "ffffffffffffffffff"},
		{Lua: `string.unpack("f", string.pack("f", 0.1))`, Expected: "0.10000000149011612, 5"},
		{Lua: `string.unpack("!4 i4", "abcd\1\0\0\0", 2)`, Expected: "1, 9"},
		{Lua: `(">H"):unpack("abc\1\2", -2)`, Expected: "258, 6"},
		{Lua: `string.packsize("!bXi16 c5 i"), string.packsize("")`, Expected: "20, 0"},
		{Lua: `string.pack("b", 128)`, Err: "does not fit in a signed integer of 8 bits"},
		{Lua: `string.pack("i", 1.5)`, Err: "not an integer"},
		{Lua: `string.pack("ii", 1)`, Err: "number expected, got no value"},
		{Lua: `string.pack("i17", 1)`, Err: "out of limits [1,16]"},
		{Lua: `string.pack("!4 i3", 1)`, Err: "not a power of 2"},
		{Lua: `string.pack("Xz")`, Err: "invalid next option"},
		{Lua: `string.pack("c", "")`, Err: "size for format option 'c'"},
		{Lua: `string.pack("c1", "ab")`, Err: "longer than the given size"},
		{Lua: `string.pack("s1", ("a"):rep(256))`, Err: "length 256 does not fit in 8 bits"},
		{Lua: `string.pack("z", "a\0")`, Err: "contains zeros"},
		{Lua: `string.pack("y")`, Err: "invalid format option"},
		{Lua: `string.packsize("s")`, Err: "variable-length format"},
		{Lua: `string.unpack("z", "abc")`, Err: "unfinished string"},
		{Lua: `string.unpack("s16", ("\255"):rep(20))`, Err: "too short"},
		{Lua: `string.unpack("b", "a", 3)`, Err: "initial position 3"},
	})
}

func TestPackIsExactAndStrict(t *testing.T) {
	checkBinaryExamples(t, []Example{
		{Lua: `string.unpack("J", ("\255"):rep(8))`, Expected: "18446744073709551615, 9"},
		{Lua: `string.unpack("j", string.pack("j", "-9223372036854775808"))`, Expected: "-9223372036854775808, 9"},
		{
			Lua:      `string.unpack("i9", string.pack("i9", "-2361183241434822606848"))`,
			Expected: "-2361183241434822606848, 10",
		},
		{Lua: `string.pack("i9", "-2361183241434822606849")`, Err: "does not fit"},
		{Lua: `string.pack("j", "9223372036854775808")`, Err: "does not fit"},
		{Lua: `string.pack("J", -1)`, Err: "does not fit"},
		{Lua: `string.pack("I16", "-18446744073709551616")`, Err: "does not fit"},
		{Lua: `string.pack("I16", "1e999999999")`, Err: "does not fit"},
		{Lua: `string.pack("j", 2^53 + 2)`, Err: "may have been rounded"},
		{Lua: `string.pack("f", 16777217)`, Err: "would be rounded"},
		{Lua: `string.pack("bx", 1, 2)`, Err: "too many arguments"},
		{Lua: `string.unpack("b", "a", 1, 1)`, Err: "too many arguments"},
		{Lua: `string.pack("c2000000000", "")`, Err: "memory"},
	})
}

func TestBitMatchesLuaJIT(t *testing.T) {
	checkBinaryExamples(t, []Example{
		{Lua: `bit.tobit(2^40 + 1234), bit.tobit(2^31), bit.tobit("0xff")`, Expected: "1234, -2147483648, 255"},
		{Lua: `bit.lshift(1, 40), bit.lshift(1, -1), bit.rshift(-1, 0)`, Expected: "256, -2147483648, -1"},
		{Lua: `bit.band(-1, 0xf0f0, 0xff), bit.bxor(0xa5a5f0f0, 0xaa55ff00)`, Expected: "240, 267390960"},
		{Lua: `bit.tohex(0x87654321, 4), bit.tohex(-1, -8), bit.tohex(1, 0)`, Expected: "4321, FFFFFFFF, "},
		{Lua: `bit.band(2^60, 1)`, Err: "not an integer between"},
		{Lua: `bit.band("9007199254740993", 1)`, Err: "past 2^53"},
		{Lua: `bit.bnot(1, 2)`, Err: "too many arguments"},
	})
}

func TestVarintBoundaries(t *testing.T) {
	checkBinaryExamples(t, []Example{
		{Lua: `bytes.hex(bytes.varint(-1))`, Expected: "ffffffffffffffffff01"},
		{Lua: `bytes.to_uvarint(bytes.uvarint("18446744073709551615"))`, Expected: "18446744073709551615"},
		{Lua: `bytes.to_zigzag(bytes.zigzag("-9223372036854775808"))`, Expected: "-9223372036854775808"},
		{Lua: `bytes.vint(-112), bytes.vint(-113), bytes.vint(256)`, Expected: `\x90, \x87p, \x8E\x01\x00`},
		{Lua: `bytes.uvarint(-1)`, Err: "does not fit"},
		{Lua: `bytes.to_varint("\128")`, Err: "truncated"},
		{Lua: `bytes.to_varint(("\255"):rep(9) .. "\2")`, Err: "exceeds 64 bits"},
		{Lua: `bytes.to_vint("\142\1")`, Err: "truncated"},
		{Lua: `bytes.to_vint("\136" .. ("\255"):rep(8))`, Err: "exceeds 64 bits"},
		{Lua: `bytes.to_vint("")`, Err: "truncated"},
		{Lua: `bytes.to_vint("\1\1")`, Err: "has 2 bytes, but its vint has 1"},
	})
}

func TestDecimalArithmeticLimits(t *testing.T) {
	checkBinaryExamples(t, []Example{
		{Lua: `decimal.add(0.1, 0.2), decimal.sub("1.0", 1), decimal.round("-0.004", 2)`, Expected: "0.3, 0.0, 0.00"},
		{Lua: `decimal.div(100, "0.1"), decimal.div("0.00", 5), decimal.mul("1e3", 2)`, Expected: "1000, 0.00, 2000"},
		{Lua: `#decimal.add(("9"):rep(9999), 1)`, Expected: "10000"},
		{Lua: `decimal.add(("9"):rep(10000), 1)`, Err: "result has more than 10000 digits"},
		{Lua: `decimal.add("1e999999999", 1)`, Err: "more than 10000 digits"},
		{Lua: `decimal.compare("1e-999999999", 1)`, Err: "more than 10000 digits"},
		{Lua: `decimal.round(1, 1e9)`, Err: "not between"},
		{Lua: `decimal.div(1, "0.0")`, Err: "division by zero"},
		{Lua: `decimal.div(1, 0, 2)`, Err: "division by zero"},
		{Lua: `decimal.div(1, 2, nil, "up")`, Err: "needs a scale"},
		{Lua: `decimal.round(1, 0, "nearest")`, Err: "unknown rounding mode"},
		{Lua: `decimal.add("1,5", 1)`, Err: "not a decimal number"},
		{Lua: `decimal.add(1, 2, 3)`, Err: "too many arguments"},
	})
}
