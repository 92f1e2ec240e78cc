// Package printf parses the formats of Lua 5.1's string.format, and writes values as C's printf does.
//
// Unlike C, it keeps the zero bytes of a format, a string or a %c, because binary row keys contain them.
package printf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxNumberSize bounds the bytes that a Directive writes for a float64 or an int64.
const MaxNumberSize = 512

// A Format is a list of directives and the literal text after the last one.
type Format struct {
	Directives []Directive
	Tail       string
}

// A Directive is one conversion and the text before it.
type Directive struct {
	Prefix string
	Verb   byte

	hasMinusFlag, hasPlusFlag, hasSpaceFlag, hasHashFlag, hasZeroFlag bool

	width     int
	precision int // -1 if not given
}

// Parse splits a string.format format into its directives and literal text.
func Parse(format string) (*Format, error) {
	var f Format
	var text strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		text.WriteString(before)
		if !found {
			f.Tail = text.String()
			return &f, nil
		}
		if strings.HasPrefix(rest, "%") {
			text.WriteByte('%')
			format = rest[1:]
			continue
		}
		d := Directive{Prefix: text.String(), precision: -1}
		var err error
		if format, err = d.parseSpecifier(rest); err != nil {
			return nil, err
		}
		f.Directives = append(f.Directives, d)
		text.Reset()
	}
}

func (d *Directive) parseSpecifier(spec string) (rest string, err error) {
	rest = strings.TrimLeft(spec, "-+ #0")
	flags := spec[:len(spec)-len(rest)]
	if len(flags) > 5 {
		return "", errors.New("invalid format (repeated flags)")
	}
	d.hasMinusFlag, d.hasPlusFlag, d.hasSpaceFlag = strings.Contains(
		flags,
		"-",
	), strings.Contains(
		flags,
		"+",
	), strings.Contains(
		flags,
		" ",
	)
	d.hasHashFlag, d.hasZeroFlag = strings.Contains(flags, "#"), strings.Contains(flags, "0")
	d.width, rest = parseTwoDigits(rest)
	if strings.HasPrefix(rest, ".") {
		d.precision, rest = parseTwoDigits(rest[1:])
	}
	switch {
	case rest == "":
		return "", errors.New("invalid option '%' to 'format'")
	case isDigit(rest[0]):
		return "", errors.New("invalid format (width or precision too long)")
	case strings.IndexByte("cdiouxXeEfgGqs", rest[0]) < 0:
		return "", fmt.Errorf("invalid option '%%%s' to 'format'", rest[:1])
	}
	d.Verb = rest[0]
	return rest[1:], nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func parseTwoDigits(s string) (n int, rest string) {
	for i := 0; i < 2 && s != "" && isDigit(s[0]); i++ {
		n, s = n*10+int(s[0]-'0'), s[1:]
	}
	return n, s
}

// AppendString writes %s or %c.
func (d *Directive) AppendString(dst []byte, s string) []byte {
	if d.Verb == 's' && d.precision >= 0 && len(s) > d.precision {
		s = s[:d.precision]
	}
	if d.hasMinusFlag {
		return appendRepeated(append(dst, s...), ' ', d.width-len(s))
	}
	return append(appendRepeated(dst, ' ', d.width-len(s)), s...)
}

// AppendQuoted writes %q: at most four bytes for each of s, and two quotes.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; c {
		case '"', '\\', '\n':
			dst = append(dst, '\\', c)
		case '\r':
			dst = append(dst, `\r`...)
		case 0:
			dst = append(dst, `\000`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// AppendInt writes %d or %i.
func (d *Directive) AppendInt(dst []byte, n int64) []byte {
	magnitude := uint64(n)
	if n < 0 {
		magnitude = -magnitude
	}
	var buf [20]byte
	return d.AppendDigits(dst, n < 0, strconv.AppendUint(buf[:0], magnitude, 10))
}

// AppendDigits writes %d or %i for an integer of any size. The digits have no leading zeros.
func (d *Directive) AppendDigits(dst []byte, negative bool, digits []byte) []byte {
	return d.appendInteger(dst, d.getSignPrefix(negative), digits)
}

// AppendUnsigned writes %o, %u, %x or %X.
func (d *Directive) AppendUnsigned(dst []byte, n uint64) []byte {
	base, prefix := 10, ""
	switch d.Verb {
	case 'o':
		base = 8
	case 'x':
		base, prefix = 16, "0x"
	case 'X':
		base, prefix = 16, "0X"
	}
	if !d.hasHashFlag || n == 0 {
		prefix = ""
	}
	var buf [22]byte
	digits := strconv.AppendUint(buf[:0], n, base)
	if d.Verb == 'X' {
		convertToUpper(digits)
	}
	return d.appendInteger(dst, prefix, digits)
}

func (d *Directive) appendInteger(dst []byte, prefix string, digits []byte) []byte {
	if d.precision == 0 && digits[0] == '0' {
		digits = nil
	}
	zeroCount := max(d.precision-len(digits), 0)
	if d.Verb == 'o' && d.hasHashFlag && zeroCount == 0 && string(digits) != "0" {
		zeroCount = 1
	}
	return d.appendPadded(dst, prefix, zeroCount, digits, d.hasZeroFlag && d.precision < 0)
}

// AppendFloat writes %e, %E, %f, %g or %G.
func (d *Directive) AppendFloat(dst []byte, f float64) []byte {
	var buf [64]byte
	body, isFinite := buf[:0], false
	switch {
	case math.IsNaN(f):
		body = append(body, "nan"...)
	case math.IsInf(f, 0):
		body = append(body, "inf"...)
	default:
		body, isFinite = d.appendMagnitude(body, math.Abs(f)), true
	}
	if d.Verb == 'E' || d.Verb == 'G' {
		convertToUpper(body)
	}
	return d.appendPadded(dst, d.getSignPrefix(math.Signbit(f)), 0, body, d.hasZeroFlag && isFinite)
}

// appendMagnitude appends the digits of f to body, which must be empty.
func (d *Directive) appendMagnitude(body []byte, f float64) []byte {
	style, precision := d.Verb|0x20, d.precision
	if precision < 0 {
		precision = 6
	}
	isGeneralFormat := style == 'g'
	if isGeneralFormat {
		style, precision = 'e', max(precision-1, 0)
		scientific := strconv.AppendFloat(body, f, 'e', precision, 64)
		exponent, _ := strconv.Atoi(string(scientific[bytes.IndexByte(scientific, 'e')+1:]))
		if -4 <= exponent && exponent <= precision {
			style, precision = 'f', precision-exponent
		}
	}
	body = strconv.AppendFloat(body, f, style, precision, 64)
	end := len(body)
	if style == 'e' {
		end = bytes.IndexByte(body, 'e')
	}
	switch {
	case d.hasHashFlag && precision == 0:
		body = append(body, 0)
		copy(body[end+1:], body[end:])
		body[end] = '.'
	case isGeneralFormat && !d.hasHashFlag && precision > 0:
		body = append(bytes.TrimSuffix(bytes.TrimRight(body[:end], "0"), []byte(".")), body[end:]...)
	}
	return body
}

func (d *Directive) getSignPrefix(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.hasPlusFlag:
		return "+"
	case d.hasSpaceFlag:
		return " "
	}
	return ""
}

// appendPadded appends prefix, zeroCount zeros and body to dst, padded to the width.
func (d *Directive) appendPadded(dst []byte, prefix string, zeroCount int, body []byte, withZeros bool) []byte {
	paddingCount := max(d.width-len(prefix)-zeroCount-len(body), 0)
	switch {
	case d.hasMinusFlag:
	case withZeros:
		zeroCount, paddingCount = zeroCount+paddingCount, 0
	default:
		dst, paddingCount = appendRepeated(dst, ' ', paddingCount), 0
	}
	dst = appendRepeated(append(dst, prefix...), '0', zeroCount)
	return appendRepeated(append(dst, body...), ' ', paddingCount)
}

func appendRepeated(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

func convertToUpper(b []byte) {
	for i, c := range b {
		if 'a' <= c && c <= 'z' {
			b[i] = c - 'a' + 'A'
		}
	}
}
