package lua

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// MaxExact is 2^53, up to which a double represents every integer exactly.
const MaxExact = 1 << 53

const whitespace = " \t\n\v\f\r"

// IsSafeInteger reports whether n is an integer in [-2^53, 2^53].
func IsSafeInteger(n float64) bool { return n >= -MaxExact && n <= MaxExact && n == float64(int64(n)) }

// appendLua51Number appends n formatted as %.14g, except that an integer up to 2^53 keeps all its digits.
func appendLua51Number(dst []byte, n float64) []byte {
	switch {
	case n == 0 && math.Signbit(n):
		return append(dst, "-0"...)
	case IsSafeInteger(n):
		return strconv.AppendInt(dst, int64(n), 10)
	case math.IsNaN(n):
		return append(dst, "nan"...)
	case math.IsInf(n, 1):
		return append(dst, "inf"...)
	case math.IsInf(n, -1):
		return append(dst, "-inf"...)
	}
	return strconv.AppendFloat(dst, n, 'g', 14, 64)
}

// FormatNumber is AppendExactNumber as a string.
func FormatNumber(n float64) string {
	var digits [32]byte
	return string(AppendExactNumber(digits[:0], n))
}

// AppendExactNumber appends the shortest text that round-trips to n. put, emit, tostring and `..` use this format.
func AppendExactNumber(dst []byte, n float64) []byte {
	switch magnitude := math.Abs(n); {
	case IsSafeInteger(n) || math.IsNaN(n) || math.IsInf(n, 0):
		return appendLua51Number(dst, n)
	case magnitude < 1e-4 || magnitude > MaxExact:
		return strconv.AppendFloat(dst, n, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64)
}

// ParseNumber parses text as Lua 5.1 does, rounding if necessary, except that "nan" and "inf" are invalid. Use
// VM.ToNumber for script values.
func ParseNumber(text string) (float64, bool) {
	if n, ok := parseShortInteger(text); ok {
		return n, true
	}
	text = strings.Trim(text, whitespace)
	unsignedText := trimSign(text)
	if unsignedText == "" || unsignedText[0] > '9' || strings.Contains(text, "_") {
		return 0, false
	}
	if isHex(unsignedText) && !strings.ContainsAny(unsignedText, "pP") {
		text += "p0"
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

func parseShortInteger(text string) (float64, bool) {
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return float64(n), true
}

func trimSign(text string) string {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func isHex(text string) bool { return len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' }

// isInexactInteger reports whether the valid number text is an integer literal above 2^53 in magnitude.
func isInexactInteger(text string) bool {
	text = trimSign(strings.Trim(text, whitespace))
	base := 10
	digits := "0123456789"
	if isHex(text) {
		text = text[2:]
		base = 16
		digits = "0123456789abcdefABCDEF"
	}
	if strings.Trim(text, digits) != "" {
		return false
	}
	n, err := strconv.ParseUint(text, base, 64)
	return err != nil || n > MaxExact
}

// IsExactText reports whether n, which was parsed from text, has all the digits of text.
func IsExactText(text string, n float64) bool {
	digits := getSignificantDigits(trimSign(strings.Trim(text, whitespace)))
	return digits == getSignificantDigits(strconv.FormatFloat(n, 'e', -1, 64))
}

// WidenFloat32 returns the double with the shortest digits of f: 0.1, not 0.10000000149011612. It narrows to f again.
func WidenFloat32(f float32) float64 {
	exact := float64(f)
	if exact == math.Trunc(exact) && math.Abs(exact) <= 1<<24 {
		return exact
	}
	var digits [32]byte
	shortest, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], exact, 'e', -1, 32)), 64)
	if float32(shortest) != f { // double rounding produced an adjacent float32
		return exact
	}
	return shortest
}

// Mod is Lua's % operator.
func Mod(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// Pow is Lua's ^ operator. Go's math.Pow rounds at each of its multiplications, so that 10^23 is not 1e23.
func Pow(x, y float64) float64 {
	approximation := math.Pow(x, y)
	if y != math.Trunc(y) || math.Abs(y) <= 1 || math.Abs(y) > 1100 || y == 2 || x == 2 ||
		approximation == 0 || math.IsInf(approximation, 0) || math.IsNaN(approximation) ||
		y > 0 && IsSafeInteger(x) && math.Abs(approximation) < MaxExact {
		return approximation
	}
	const precision = 192
	result := big.NewFloat(1).SetPrec(precision)
	base := big.NewFloat(x).SetPrec(precision)
	for n := int(math.Abs(y)); n > 0; n >>= 1 {
		if n&1 == 1 {
			result.Mul(result, base)
		}
		base.Mul(base, base)
	}
	if y < 0 {
		result.Quo(big.NewFloat(1), result)
	}
	exact, _ := result.Float64()
	return exact
}
