// Package decimal reads decimal text exactly, and encodes it as HBase's Bytes does a java.math.BigDecimal.
// An exponent is never expanded, so the work done depends only on the length of the text.
package decimal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// MaxDigits is the maximum digit count of a BigDecimal, since radix conversion takes superlinear time.
const MaxDigits = 10_000

// Conversion errors. Each message follows the offending value.
var (
	ErrFraction      = errors.New("is not an integer")
	ErrRange         = errors.New("does not fit in 64 bits")
	errTooManyDigits = fmt.Errorf("has more than %d digits", MaxDigits)
)

// A Decimal is Digits times ten to the power of -Scale.
type Decimal struct {
	Negative bool
	Digits   string // with no leading zeros, and so empty for zero
	Scale    int32
}

// Parse reads text such as "-12.50" or "1e3", with any white space around it.
func Parse(text string) (d Decimal, ok bool) {
	text = strings.TrimSpace(text)
	if text != "" && (text[0] == '-' || text[0] == '+') {
		d.Negative, text = text[0] == '-', text[1:]
	}
	integerPart, text := cutDigits(text)
	fraction := ""
	if strings.HasPrefix(text, ".") {
		fraction, text = cutDigits(text[1:])
	}
	scale := int64(len(fraction))
	if text != "" {
		exponent, err := strconv.ParseInt(text[1:], 10, 40)
		if text[0]|0x20 != 'e' || err != nil {
			return d, false
		}
		scale -= exponent
	}
	d.Digits, d.Scale = strings.TrimLeft(integerPart+fraction, "0"), int32(scale)
	return d, (integerPart != "" || fraction != "") && int64(d.Scale) == scale
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

// Rescale returns the same value at another scale, unless that would drop a digit other than 0.
func (d Decimal) Rescale(scale int32) (Decimal, error) {
	switch scaleDelta := int(scale) - int(d.Scale); {
	case d.Digits == "" || scaleDelta == 0:
	case scaleDelta > MaxDigits-len(d.Digits) && scaleDelta > 0:
		return d, errTooManyDigits
	case scaleDelta > 0:
		d.Digits += strings.Repeat("0", scaleDelta)
	case -scaleDelta <= len(d.Digits)-len(strings.TrimRight(d.Digits, "0")):
		d.Digits = d.Digits[:len(d.Digits)+scaleDelta]
	case scale == 0:
		return d, ErrFraction
	default:
		return d, fmt.Errorf("does not fit a scale of %d without rounding", scale)
	}
	d.Scale = scale
	return d, nil
}

// Int64 returns the value if it is an integer in the int64 range.
func (d Decimal) Int64() (int64, error) {
	if d.Digits == "" {
		return 0, nil
	}
	if len(d.Digits)-int(d.Scale) > 19 {
		return 0, ErrRange
	}
	d, err := d.Rescale(0)
	if err != nil {
		return 0, err
	}
	magnitude, _ := strconv.ParseUint(d.Digits, 10, 64) // cannot fail: 19 digits fit in a uint64
	switch {
	case d.Negative && magnitude <= 1<<63:
		return -int64(magnitude), nil
	case magnitude <= math.MaxInt64:
		return int64(magnitude), nil
	}
	return 0, ErrRange
}

// AppendBytes writes the scale in four bytes, and then the digits as the shortest two's complement integer.
func (d Decimal) AppendBytes(dst []byte) ([]byte, error) {
	if len(d.Digits) > MaxDigits {
		return dst, errTooManyDigits
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(d.Scale))
	if d.Digits == "" {
		return append(dst, 0), nil
	}
	n := d.ToUnscaled()
	if d.Negative {
		n.Not(n)
	}
	start := len(dst)
	dst = append(dst, make([]byte, n.BitLen()/8+1)...)
	n.FillBytes(dst[start:])
	if d.Negative {
		invertBits(dst[start:])
	}
	return dst, nil
}

func invertBits(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// FromBytes decodes the output of AppendBytes.
func FromBytes(encoded string) (Decimal, error) {
	if len(encoded) < 5 {
		return Decimal{}, fmt.Errorf("has %d bytes, but a decimal has at least 5", len(encoded))
	}
	if len(encoded) > MaxDigits/2 {
		return Decimal{}, errTooManyDigits
	}
	b := []byte(encoded)
	d := Decimal{Scale: int32(binary.BigEndian.Uint32(b)), Negative: b[4] >= 0x80}
	var n big.Int
	if d.Negative {
		invertBits(b[4:])
		n.Add(n.SetBytes(b[4:]), big.NewInt(1))
	} else {
		n.SetBytes(b[4:])
	}
	d.Digits = strings.TrimLeft(n.String(), "0")
	if len(d.Digits) > MaxDigits {
		return Decimal{}, errTooManyDigits
	}
	return d, nil
}

// maxPlainZeros is the maximum number of leading zeros that String writes after the point before it uses an exponent.
const maxPlainZeros = 100

// String returns text that Parse reads back with the same scale. It has an exponent only if the scale is negative or
// the value is below 1e-100.
func (d Decimal) String() string {
	sign, digits := "", d.Digits
	if digits == "" {
		digits = "0"
	} else if d.Negative {
		sign = "-"
	}
	switch point := len(digits) - int(d.Scale); {
	case d.Scale == 0:
		return sign + digits
	case d.Scale < 0 || point < -maxPlainZeros:
		return fmt.Sprintf("%s%sE%+d", sign, strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), point-1)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}
