package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/packformat"
)

var packFormats = newCompiler(64, packformat.Compile)

func declarePackFuncs() []Func {
	return []Func{packFormats.declareFunc(1, packValues, Func{
		Name: "string.pack",
		Doc: "Encodes values as Lua 5.3 does on x86-64. An integer is a number or exact text. A value that does not " +
			"fit is an error, as are a negative value for an unsigned option and a value with no option.\n\n" +
			"- `>` is big-endian, as in Java; `<` and `=` are little-endian, the default; `!N` aligns to N bytes.\n" +
			"- `b`, `h`, `i`, `l`, `j` are signed integers of 1, 2, 4, 8 and 8 bytes, and `iN` of N, up to 16. " +
			"Upper case and `T` are unsigned.\n" +
			"- `f` is a float, and `d` and `n` are doubles, rounded as by `bytes.float` and `bytes.double`.\n" +
			"- `sN` is a string after its length in N bytes, `z` one before a zero byte, and `cN` one padded to N " +
			"bytes.\n" +
			"- `x` is a zero byte, and `Xop` aligns as the option `op` would.",
		Params:  parseParams("format string", "... string|number"),
		Returns: parseParams("bytes string"),
		Examples: []Example{
			{Lua: `string.pack(">I3s1", 258, "ab")`, Expected: `\x00\x01\x02\x02ab`},
			{Lua: `string.pack(">I8", "18446744073709551614")`, Expected: `\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFE`},
			{Lua: `string.pack("B", 256)`, Err: "256 does not fit in an unsigned integer of 8 bits"},
		},
	}), packFormats.declareFunc(1, unpackValues, Func{
		Name: "string.unpack",
		Doc: "Decodes what `string.pack` encodes, from position (by default 1). It returns the values, and then the " +
			"position of the first unread byte. An integer past 2^53 is exact text.",
		Params:  parseParams("format string", "bytes string", "position? integer"),
		Returns: parseParams("... string|number"),
		Examples: []Example{
			{Lua: `string.unpack(">hz", "\255\254ab\0")`, Expected: "-2, ab, 6"},
			{Lua: `string.unpack(">i8", "\0\32\0\0\0\0\0\1")`, Expected: "9007199254740993, 9"},
			{Lua: `string.unpack("i4", "abc")`, Err: "data string too short"},
		},
	}).addArityCheck(), packFormats.declareFunc(1, computePackedSize, Func{
		Name:     "string.packsize",
		Doc:      "Returns the size of what `string.pack` encodes for a format with no `s` or `z`.",
		Params:   parseParams("format string"),
		Returns:  parseParams("size integer"),
		Examples: []Example{{Lua: `string.packsize(">I3I4"), string.packsize("!bd")`, Expected: "7, 16"}},
	}).addArityCheck()}
}

const stepsPerPackedItem = 4

func packValues(c *lua.Call, items []packformat.Item) {
	c.Step(stepsPerPackedItem * len(items))
	packed, argumentIndex := c.Buffer(), 1
	for _, item := range items {
		if item.Kind != packformat.Padding {
			argumentIndex++
		}
		packed = appendZeros(c, packed, item.CountPadding(len(packed)))
		packed = appendPackedItem(c, packed, item, argumentIndex)
	}
	for extraIndex := argumentIndex + 1; extraIndex <= c.NArgs(); extraIndex++ {
		if c.Has(extraIndex) {
			c.ThrowArg(extraIndex, diag.Errorf("too many arguments: the format encodes %d", argumentIndex-1).
				WithHint("add an option to the format, or remove the argument"))
		}
	}
	c.PushBuffer(packed)
}

func appendZeros(c *lua.Call, dst []byte, byteCount int) []byte {
	return append(growBuffer(c, dst, byteCount), make([]byte, byteCount)...)
}

// appendPackedItem appends argument i as item.
func appendPackedItem(c *lua.Call, dst []byte, item packformat.Item, i int) []byte {
	start := len(dst)
	switch item.Kind {
	case packformat.Signed, packformat.Unsigned:
		dst = appendIntegerArg(c, growBuffer(c, dst, item.Size), i, item.Size, item.Kind == packformat.Signed)
	case packformat.Float:
		dst = appendBigEndian(growBuffer(c, dst, item.Size), readFloatBits(c, i, item.Size), item.Size)
	case packformat.Padding:
		return appendZeros(c, dst, item.Size)
	default:
		return appendPackedString(c, dst, item, i)
	}
	if !item.IsBigEndian {
		slices.Reverse(dst[start:])
	}
	return dst
}

func appendPackedString(c *lua.Call, dst []byte, item packformat.Item, i int) []byte {
	text := readTextArg(c, i)
	switch item.Kind {
	case packformat.FixedString:
		if len(text) > item.Size {
			c.ArgErrorf(i, "string of %d bytes is longer than the given size %d", len(text), item.Size)
		}
		return appendZeros(c, appendCharged(c, dst, text), item.Size-len(text))
	case packformat.TerminatedString:
		if strings.IndexByte(text, 0) >= 0 {
			c.ThrowArg(i, diag.Errorf("string contains zeros").
				WithHint("use a length prefix, such as s2, instead of z"))
		}
		return appendZeros(c, appendCharged(c, dst, text), 1)
	}
	if len(text)>>(8*item.Size) != 0 {
		c.ArgErrorf(i, "string length %d does not fit in %d bits", len(text), 8*item.Size)
	}
	dst = appendBigEndian(growBuffer(c, dst, item.Size), uint64(len(text)), item.Size)
	if !item.IsBigEndian {
		slices.Reverse(dst[len(dst)-item.Size:])
	}
	return appendCharged(c, dst, text)
}

// readStartOffset returns the offset in data of the optional position in argument i. A negative position counts from
// the end.
func readStartOffset(c *lua.Call, i int, data string) int {
	if !c.Has(i) {
		return 0
	}
	position, size := readInt64Arg(c, i), int64(len(data))
	if position < -size || position == 0 || position > size+1 {
		c.ArgErrorf(i, "initial position %d is out of a string of %d bytes", position, size)
	}
	if position < 0 {
		return int(size + position)
	}
	return int(position - 1)
}

// An unpacker reads the second argument of string.unpack.
type unpacker struct {
	call   *lua.Call
	data   string
	offset int
}

func unpackValues(c *lua.Call, items []packformat.Item) {
	c.Step(stepsPerPackedItem * len(items))
	data, ok := lua.AsString(c.Arg(2))
	if !ok {
		c.TypeError(2, "string")
	}
	u := unpacker{call: c, data: data, offset: readStartOffset(c, 3, data)}
	for _, item := range items {
		u.readBytes(item.CountPadding(u.offset))
		u.pushItem(item)
	}
	c.PushInt(u.offset + 1)
}

func (u *unpacker) readBytes(byteCount int) string {
	if remaining := len(u.data) - u.offset; byteCount > remaining {
		u.call.ArgErrorf(2, "data string too short: %d bytes expected at position %d, but %d remain",
			byteCount, u.offset+1, remaining)
	}
	u.offset += byteCount
	return u.data[u.offset-byteCount : u.offset]
}

// readNumber reads the bytes of item into buffer, most significant first.
func (u *unpacker) readNumber(buffer []byte, item packformat.Item) []byte {
	buffer = append(buffer, u.readBytes(item.Size)...)
	if !item.IsBigEndian {
		slices.Reverse(buffer)
	}
	return buffer
}

func (u *unpacker) pushItem(item packformat.Item) {
	c := u.call
	buffer := make([]byte, 0, packformat.MaxIntegerSize)
	switch item.Kind {
	case packformat.Signed, packformat.Unsigned:
		pushBigEndianInteger(c, u.readNumber(buffer, item), item.Kind == packformat.Signed)
	case packformat.Float:
		bits := decodeBigEndian(u.readNumber(buffer, item))
		if item.Size == 4 {
			c.Push(c.NewExactNumber(float64(math.Float32frombits(uint32(bits)))))
		} else {
			c.Push(c.NewExactNumber(math.Float64frombits(bits)))
		}
	case packformat.FixedString:
		c.PushString(u.readBytes(item.Size))
	case packformat.PrefixedString:
		length := 0
		for _, b := range u.readNumber(buffer, item) {
			length = min(length<<8|int(b), lua.MaxExact) // saturates, and readBytes then fails
		}
		c.PushString(u.readBytes(length))
	case packformat.TerminatedString:
		text, _, isTerminated := strings.Cut(u.data[u.offset:], "\x00")
		c.Step(len(text) / scannedBytesPerStep)
		if !isTerminated {
			c.ArgErrorf(2, "unfinished string for format 'z' at position %d", u.offset+1)
		}
		u.offset += len(text) + 1
		c.PushString(text)
	case packformat.Padding:
		u.readBytes(item.Size)
	}
}

func computePackedSize(c *lua.Call, items []packformat.Item) {
	c.Step(len(items))
	size := 0
	for _, item := range items {
		if item.Kind == packformat.PrefixedString || item.Kind == packformat.TerminatedString {
			c.Errorf("variable-length format: the options s and z have no fixed size")
		}
		size += item.CountPadding(size) + item.Size
	}
	c.PushInt(size)
}
