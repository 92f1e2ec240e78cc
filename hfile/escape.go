package hfile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isPrintableASCII(b byte) bool { return b >= ' ' && b <= '~' && b != '\\' }

func appendHexEscape(dst []byte, b byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'x', digits[b>>4], digits[b&15])
}

// AppendEscaped appends b to dst in the HBase shell's format: printable ASCII other than the backslash is unchanged,
// and every other byte becomes \xHH.
func AppendEscaped(dst, b []byte) []byte {
	start := 0
	for i, c := range b {
		if !isPrintableASCII(c) {
			dst = appendHexEscape(append(dst, b[start:i]...), c)
			start = i + 1
		}
	}
	return append(dst, b[start:]...)
}

// Escape returns b as AppendEscaped writes it.
func Escape(b []byte) string { return string(AppendEscaped(nil, b)) }

// AppendEscapedUTF8 is like AppendEscaped, but preserves printable UTF-8. Control and format characters, which could
// control a terminal or make distinct keys look identical, are still escaped.
func AppendEscapedUTF8(dst, b []byte) []byte {
	for len(b) > 0 {
		r, n := utf8.DecodeRune(b)
		if n > 1 && unicode.IsGraphic(r) {
			dst = append(dst, b[:n]...)
		} else {
			dst = AppendEscaped(dst, b[:n])
		}
		b = b[n:]
	}
	return dst
}

// Unescape is the inverse of AppendEscaped and AppendEscapedUTF8. Hex digits are case-insensitive. A backslash that
// does not start \xHH is an error.
func Unescape(text string) ([]byte, error) {
	b := make([]byte, 0, len(text))
	for {
		literalPrefix, rest, found := strings.Cut(text, `\`)
		b = append(b, literalPrefix...)
		if !found {
			return b, nil
		}
		escape := rest[:min(3, len(rest))]
		value, err := strconv.ParseUint(strings.TrimPrefix(escape, "x"), 16, 8)
		if err != nil || len(escape) < 3 || escape[0] != 'x' {
			return nil, hintedError{fmt.Errorf(`\%s is not an escape`, Escape([]byte(escape))),
				`write a byte as \x and two hex digits, and a backslash as \x5C`}
		}
		b = append(b, byte(value))
		text = rest[3:]
	}
}
