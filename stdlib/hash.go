package stdlib

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"math"
	"unicode/utf16"

	"github.com/twmb/murmur3"

	"github.com/hferry/hferry/lua"
)

func init() {
	registerModule(&Module{
		Name: "hash",
		Doc: "Hashes of a string's bytes. For a digest's raw bytes, pass it to `bytes.from_hex`. Lua's `h % n` is " +
			"never negative, like Java's `Math.floorMod`; Java's `h % n` is `math.fmod(h, n)`.",
		Funcs: []Func{
			{
				Name:     "hash.md5",
				Doc:      "Returns the MD5 digest as 32 hexadecimal digits, in lower case.",
				Params:   parseParams("s string"),
				Returns:  parseParams("digest string"),
				Examples: []Example{{Lua: `hash.md5("abc")`, Expected: "900150983cd24fb0d6963f7d28e17f72"}},
				Call: func(c *lua.Call) {
					digest := md5.Sum(readHashInput(c))
					c.PushBuffer(hex.AppendEncode(c.Buffer(), digest[:]))
				},
			},
			{
				Name:     "hash.sha1",
				Doc:      "Returns the SHA-1 digest as 40 hexadecimal digits, in lower case.",
				Params:   parseParams("s string"),
				Returns:  parseParams("digest string"),
				Examples: []Example{{Lua: `hash.sha1("abc")`, Expected: "a9993e364706816aba3e25717850c26c9cd0d89d"}},
				Call: func(c *lua.Call) {
					digest := sha1.Sum(readHashInput(c))
					c.PushBuffer(hex.AppendEncode(c.Buffer(), digest[:]))
				},
			},
			{
				Name:    "hash.sha256",
				Doc:     "Returns the SHA-256 digest as 64 hexadecimal digits, in lower case.",
				Params:  parseParams("s string"),
				Returns: parseParams("digest string"),
				Examples: []Example{
					{
						Lua:      `hash.sha256("abc")`,
						Expected: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
					},
				},
				Call: func(c *lua.Call) {
					digest := sha256.Sum256(readHashInput(c))
					c.PushBuffer(hex.AppendEncode(c.Buffer(), digest[:]))
				},
			},
			{
				Name:     "hash.crc32",
				Doc:      "Returns the CRC-32 of zlib and `java.util.zip.CRC32`, from 0 to 2^32 - 1.",
				Params:   parseParams("s string"),
				Returns:  parseParams("h integer"),
				Examples: []Example{{Lua: `hash.crc32("123456789")`, Expected: "3421780262"}},
				Call:     func(c *lua.Call) { c.PushNumber(float64(crc32.ChecksumIEEE(readHashInput(c)))) },
			},
			{
				Name: "hash.murmur3",
				Doc: "Returns MurmurHash3 in its x86 32-bit variant, with a seed of 0 unless one is given. The " +
					"result is signed, as Java's int from HBase's `MurmurHash3` is; `h % 2^32` is the unsigned form.",
				Params:  parseParams("s string", "seed? integer"),
				Returns: parseParams("h integer"),
				Examples: []Example{
					{Lua: `hash.murmur3("foo")`, Expected: "-156908512"},
					{Lua: `hash.murmur3("foo", 42)`, Expected: "-1322301282"},
				},
				Call: func(c *lua.Call) {
					var seed uint32
					if c.Has(2) {
						seed = uint32(readBoundedArg(c, 2, math.MinInt32, math.MaxUint32))
					}
					c.PushInt(int(int32(murmur3.SeedSum32(seed, readHashInput(c)))))
				},
			},
			{
				Name:     "hash.java_string",
				Doc:      "Returns Java's `String.hashCode` of UTF-8 text, which is signed.",
				Params:   parseParams("s string"),
				Returns:  parseParams("h integer"),
				Examples: []Example{{Lua: `hash.java_string("hello")`, Expected: "99162322"}},
				Call:     hashJavaString,
			},
		},
	})
}

func readHashInput(c *lua.Call) []byte {
	s := readTextArg(c, 1)
	c.Step(len(s) / 4)
	return viewAsBytes(s)
}

func hashJavaString(c *lua.Call) {
	var hashCode int32
	for _, r := range readUTF8Arg(c, 1) {
		if r > 0xffff {
			var highSurrogate rune
			highSurrogate, r = utf16.EncodeRune(r)
			hashCode = 31*hashCode + highSurrogate
		}
		hashCode = 31*hashCode + r
	}
	c.PushInt(int(hashCode))
}
