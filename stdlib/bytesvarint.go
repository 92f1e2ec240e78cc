package stdlib

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A varintCodec is a variable-length encoding of 64-bit integers.
type varintCodec struct {
	name, doc  string
	isUnsigned bool // the int64 of encode and decode holds the bits of a uint64
	encode     func(dst []byte, n int64) []byte
	// decode returns a size of 0 or less if encoded is truncated or overflows.
	decode                       func(encoded []byte) (n int64, size int)
	exampleValue, exampleEncoded string
}

func declareVarintFuncs() []Func {
	appendVarint := func(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }
	decodeVarint := func(encoded []byte) (int64, int) {
		n, size := binary.Uvarint(encoded)
		return int64(n), size
	}
	return slices.Concat(varintCodec{
		name: "varint", doc: "a protobuf `int32` or `int64`: 7 bits in each byte, and 10 bytes if it is negative",
		encode: appendVarint, decode: decodeVarint, exampleValue: "300", exampleEncoded: `\xAC\x02`,
	}.declareFuncs(), varintCodec{
		name: "uvarint", doc: "a protobuf `uint32` or `uint64`, from 0 to 2^64 - 1", isUnsigned: true,
		encode: appendVarint, decode: decodeVarint, exampleValue: "128", exampleEncoded: `\x80\x01`,
	}.declareFuncs(), varintCodec{
		name: "zigzag", doc: "a zigzag varint: a protobuf `sint32` or `sint64`, or an Avro `int` or `long`",
		encode: binary.AppendVarint, decode: binary.Varint, exampleValue: "-2", exampleEncoded: `\x03`,
	}.declareFuncs(), varintCodec{
		name: "vint", doc: "a Hadoop VInt or VLong, the format of `WritableUtils.writeVLong` and `Bytes.vintToBytes`",
		encode: appendHadoopVLong, decode: decodeHadoopVLong, exampleValue: "200", exampleEncoded: `\x8F\xC8`,
	}.declareFuncs())
}

func (codec varintCodec) declareFuncs() []Func {
	encoder, decoder := "bytes."+codec.name, "bytes.to_"+codec.name
	return []Func{{
		Name:     encoder,
		Doc:      "Encodes " + codec.doc + ".",
		Params:   parseParams("n integer|string"),
		Returns:  parseParams("bytes string"),
		Examples: []Example{{Lua: encoder + "(" + codec.exampleValue + ")", Expected: codec.exampleEncoded}},
		Call: func(c *lua.Call) {
			n := decodeBigEndian(appendIntegerArg(c, make([]byte, 0, 8), 1, 8, !codec.isUnsigned))
			c.PushBuffer(codec.encode(c.Buffer(), int64(n)))
		},
	}, {
		Name: decoder,
		Doc: "Decodes a value of `" + encoder + "`, as text past 2^53. Given a position, it reads one value from " +
			"there, and also returns the next position.",
		Params:  parseParams("bytes string", "position? integer"),
		Returns: parseParams("n integer|string", "next_position? integer"),
		Examples: []Example{
			{Lua: decoder + `("` + codec.exampleEncoded + `")`, Expected: codec.exampleValue},
			{Lua: decoder + `("ab\0cd", 3)`, Expected: "0, 4"},
		},
		Call: codec.pushDecoded,
	}}
}

func (codec varintCodec) pushDecoded(c *lua.Call) {
	data, ok := lua.AsString(c.Arg(1))
	if !ok {
		c.TypeError(1, "string")
	}
	offset := readStartOffset(c, 2, data)
	n, size := codec.decode(viewAsBytes(data[offset:]))
	if size <= 0 {
		c.ArgErrorf(1, "the %s at position %d of %s is truncated or exceeds 64 bits",
			codec.name, offset+1, lua.Quote(data))
	}
	if !c.Has(2) && size < len(data) {
		c.ThrowArg(1, diag.Errorf("%s has %d bytes, but its %s has %d", lua.Quote(data), len(data), codec.name, size).
			WithHint("to read a prefix, pass the position 1"))
	}
	if codec.isUnsigned {
		pushUint64(c, uint64(n))
	} else {
		pushInt64(c, n)
	}
	if c.Has(2) {
		c.PushInt(offset + size + 1)
	}
}

// A VLong from -112 to 127 is one byte. Any other starts with its base minus the size of its magnitude, which follows
// in big-endian order. The magnitude of a negative value is its one's complement.
const (
	positiveVLongBase = -112
	negativeVLongBase = -120
)

func appendHadoopVLong(dst []byte, n int64) []byte {
	if positiveVLongBase <= n && n <= 127 {
		return append(dst, byte(n))
	}
	base := positiveVLongBase
	if n < 0 {
		base, n = negativeVLongBase, ^n
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	return appendBigEndian(append(dst, byte(base-size)), n, size)
}

func decodeHadoopVLong(encoded []byte) (n int64, size int) {
	if len(encoded) == 0 {
		return 0, 0
	}
	firstByte := int(int8(encoded[0]))
	if firstByte >= positiveVLongBase {
		return int64(firstByte), 1
	}
	base, signMask := positiveVLongBase, int64(0)
	if firstByte < negativeVLongBase {
		base, signMask = negativeVLongBase, -1
	}
	size = 1 + base - firstByte
	if size > len(encoded) {
		return 0, 0
	}
	magnitude := int64(decodeBigEndian(encoded[1:size]))
	if magnitude < 0 {
		return 0, 0
	}
	return magnitude ^ signMask, size
}
