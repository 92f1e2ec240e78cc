package stdlib

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unsafe"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
)

func declareByteTextFuncs() []Func {
	return []Func{
		{
			Name:     "bytes.hex",
			Doc:      "Encodes each byte as two lowercase hexadecimal digits.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("text string"),
			Examples: []Example{{Lua: `bytes.hex("\x00\xFFa")`, Expected: "00ff61"}},
			Call:     newTextEncoder(2, hex.AppendEncode),
		},
		{
			Name:    "bytes.from_hex",
			Doc:     "Decodes pairs of hexadecimal digits, in either case.",
			Params:  parseParams("text string"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.from_hex("00FF61")`, Expected: `\x00\xFFa`},
				{Lua: `bytes.from_hex("abc")`, Err: "is not a valid hexadecimal string"},
			},
			Call: func(c *lua.Call) {
				s := readTextArg(c, 1)
				b, err := hex.AppendDecode(allocateBuffer(c, len(s)/2), viewAsBytes(s))
				if err != nil {
					c.ArgErrorf(1, "%s is not a valid hexadecimal string", lua.Quote(s))
				}
				c.PushBuffer(b)
			},
		},
		{
			Name:     "bytes.base64",
			Doc:      "Encodes bytes as standard Base64, with padding and no line breaks.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("text string"),
			Examples: []Example{{Lua: `bytes.base64("hi")`, Expected: "aGk="}},
			Call:     newTextEncoder(2, base64.StdEncoding.AppendEncode),
		},
		{
			Name:    "bytes.from_base64",
			Doc:     "Decodes Base64, standard or URL-safe, with or without padding and line breaks.",
			Params:  parseParams("text string"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `bytes.from_base64("aGk=")`, Expected: "hi"},
				{Lua: `bytes.from_base64("-_8")`, Expected: `\xFB\xFF`},
				{Lua: `bytes.from_base64("a b")`, Err: "is not Base64"},
			},
			Call: func(c *lua.Call) {
				s, encoding := readTextArg(c, 1), base64.RawStdEncoding
				if strings.ContainsAny(s, "-_") {
					encoding = base64.RawURLEncoding
				}
				b, err := encoding.AppendDecode(allocateBuffer(c, len(s)), viewAsBytes(strings.TrimRight(s, "=\r\n")))
				if err != nil {
					c.ArgErrorf(1, "%s is not Base64", lua.Quote(s))
				}
				c.PushBuffer(b)
			},
		},
		{
			Name: "bytes.escape",
			Doc: "Escapes bytes as the HBase shell and `Bytes.toStringBinary` do: printable ASCII is unchanged, and " +
				"any other byte or a backslash becomes `\\xHH`.",
			Params:   parseParams("bytes string"),
			Returns:  parseParams("text string"),
			Examples: []Example{{Lua: `bytes.escape("a\0") == [[a\x00]]`, Expected: "true"}},
			Call:     newTextEncoder(4, hfile.AppendEscaped),
		},
		{
			Name:     "bytes.unescape",
			Doc:      "Decodes the output of `bytes.escape`, as `Bytes.toBytesBinary` does.",
			Params:   parseParams("text string"),
			Returns:  parseParams("bytes string"),
			Examples: []Example{{Lua: `bytes.unescape([[a\x00]]) == "a\0"`, Expected: "true"}},
			Call: func(c *lua.Call) {
				s := readTextArg(c, 1)
				c.Alloc(len(s))
				b, err := hfile.Unescape(s)
				if err != nil {
					c.ArgErrorf(1, "%w", err)
				}
				c.PushString(c.Intern(b))
			},
		},
	}
}

// newTextEncoder returns a Function that applies encode, which writes at most expansionFactor bytes for each input
// byte.
func newTextEncoder(expansionFactor int, encode func(dst, src []byte) []byte) lua.Function {
	return func(c *lua.Call) {
		s := readTextArg(c, 1)
		c.PushBuffer(encode(allocateBuffer(c, expansionFactor*len(s)), viewAsBytes(s)))
	}
}

// viewAsBytes returns the bytes of s without copying. The caller must not modify or retain them.
func viewAsBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
