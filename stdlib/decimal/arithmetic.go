package decimal

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
)

// The operands of the functions in this file must have passed CheckSize. Scales follow java.math.BigDecimal.

// A RoundingMode is a constant of java.math.RoundingMode.
type RoundingMode uint8

// The values of RoundingMode.
const (
	HalfUp RoundingMode = iota
	HalfEven
	HalfDown
	Up
	Down
	Ceiling
	Floor
)

// Errors returned by decimal division.
var (
	ErrDivisionByZero = errors.New("division by zero")
	ErrNonTerminating = errors.New("the quotient has no finite decimal expansion")
)

// CheckSize returns an error if d, written with no exponent, has more than MaxDigits digits.
func (d Decimal) CheckSize() error {
	if d.CountPlainDigits() > MaxDigits {
		return errTooManyDigits
	}
	return nil
}

// CountPlainDigits returns the number of digits of d when it is written with no exponent and no zero before the point.
func (d Decimal) CountPlainDigits() int {
	return max(len(d.Digits), int(d.Scale), len(d.Digits)-int(d.Scale))
}

// ToUnscaled returns the signed integer value of Digits.
func (d Decimal) ToUnscaled() *big.Int {
	n := new(big.Int)
	if smallValue, err := strconv.ParseUint(d.Digits, 10, 64); err == nil {
		n.SetUint64(smallValue)
	} else if d.Digits != "" {
		n.SetString(d.Digits, 10)
	}
	if d.Negative {
		n.Neg(n)
	}
	return n
}

func fromUnscaled(n *big.Int, scale int32) Decimal {
	return Decimal{Negative: n.Sign() < 0, Digits: strings.TrimLeft(n.String(), "-0"), Scale: scale}
}

// shiftLeft multiplies n by 10^exponent in place, if exponent is positive.
func shiftLeft(n *big.Int, exponent int32) *big.Int {
	if exponent <= 0 {
		return n
	}
	return n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil))
}

// alignScales returns the unscaled values of a and b at the larger of their scales.
func alignScales(a, b Decimal) (x, y *big.Int, scale int32) {
	scale = max(a.Scale, b.Scale)
	return shiftLeft(a.ToUnscaled(), scale-a.Scale), shiftLeft(b.ToUnscaled(), scale-b.Scale), scale
}

// Add returns a + b, at the larger of their scales.
func Add(a, b Decimal) Decimal {
	x, y, scale := alignScales(a, b)
	return fromUnscaled(x.Add(x, y), scale)
}

// Subtract returns a - b, at the larger of their scales.
func Subtract(a, b Decimal) Decimal {
	b.Negative = !b.Negative
	return Add(a, b)
}

// Multiply returns a * b, at the sum of their scales.
func Multiply(a, b Decimal) Decimal {
	x := a.ToUnscaled()
	return fromUnscaled(x.Mul(x, b.ToUnscaled()), a.Scale+b.Scale)
}

// Compare returns -1, 0 or 1 as a is less than, equal to or greater than b.
func Compare(a, b Decimal) int {
	x, y, _ := alignScales(a, b)
	return x.Cmp(y)
}

// DivideExactly returns a / b, at the smallest scale that holds it and is not below a.Scale - b.Scale.
func DivideExactly(a, b Decimal) (Decimal, error) {
	if b.Digits == "" {
		return Decimal{}, ErrDivisionByZero
	}
	divisor := b.ToUnscaled()
	extraDigits := divisor.BitLen() // bounds the number of factors 2 and 5 in divisor
	quotient := shiftLeft(a.ToUnscaled(), int32(extraDigits))
	if _, remainder := quotient.QuoRem(quotient, divisor, new(big.Int)); remainder.Sign() != 0 {
		return Decimal{}, ErrNonTerminating
	}
	result := fromUnscaled(quotient, a.Scale-b.Scale)
	if result.Digits != "" {
		length := max(len(strings.TrimRight(result.Digits, "0")), len(result.Digits)-extraDigits)
		result.Scale += int32(extraDigits - (len(result.Digits) - length))
		result.Digits = result.Digits[:length]
	}
	return result, nil
}

// Divide returns a / b, rounded to scale, whose magnitude must be at most MaxDigits.
func Divide(a, b Decimal, scale int32, mode RoundingMode) (Decimal, error) {
	if b.Digits == "" {
		return Decimal{}, ErrDivisionByZero
	}
	return divideAndRound(a, b, scale, mode), nil
}

// Round returns d at scale, whose magnitude must be at most MaxDigits.
func Round(d Decimal, scale int32, mode RoundingMode) Decimal {
	return divideAndRound(d, Decimal{Digits: "1"}, scale, mode)
}

func divideAndRound(a, b Decimal, scale int32, mode RoundingMode) Decimal {
	exponent := scale - a.Scale + b.Scale
	quotient, divisor := shiftLeft(a.ToUnscaled(), exponent), shiftLeft(b.ToUnscaled(), -exponent)
	sign := quotient.Sign() * divisor.Sign()
	_, remainder := quotient.QuoRem(quotient, divisor, new(big.Int))
	if remainder.Sign() != 0 {
		comparedToHalf := remainder.Lsh(remainder, 1).CmpAbs(divisor)
		if mode.roundsAwayFromZero(sign, comparedToHalf, quotient.Bit(0) == 1) {
			quotient.Add(quotient, big.NewInt(int64(sign)))
		}
	}
	return fromUnscaled(quotient, scale)
}

// roundsAwayFromZero reports whether a truncated quotient with a remainder other than zero is incremented.
func (mode RoundingMode) roundsAwayFromZero(sign, comparedToHalf int, isOdd bool) bool {
	switch mode {
	case HalfUp:
		return comparedToHalf >= 0
	case HalfEven:
		return comparedToHalf > 0 || comparedToHalf == 0 && isOdd
	case HalfDown:
		return comparedToHalf > 0
	case Ceiling:
		return sign > 0
	case Floor:
		return sign < 0
	default:
		return mode == Up
	}
}
