package stdlib

import (
	"math/big"
	"strconv"

	"github.com/hferry/hferry/lua"
)

// stepsPerBigInteger is the cost of converting an integer of up to 128 bits with math/big.
const stepsPerBigInteger = 40

// pushInt64 pushes n as a number, or as exact text past 2^53.
func pushInt64(c *lua.Call, n int64) {
	if -lua.MaxExact <= n && n <= lua.MaxExact {
		c.Push(c.NewExactNumber(float64(n)))
	} else {
		c.Push(c.NewNumeral(c.Intern(strconv.AppendInt(c.Buffer(), n, 10))))
	}
}

// pushUint64 is pushInt64 for an unsigned n.
func pushUint64(c *lua.Call, n uint64) {
	if n <= lua.MaxExact {
		c.Push(c.NewExactNumber(float64(n)))
	} else {
		c.Push(c.NewNumeral(c.Intern(strconv.AppendUint(c.Buffer(), n, 10))))
	}
}

// appendBigEndian appends the lowest size bytes of n. A signed n is sign-extended.
func appendBigEndian[T int64 | uint64](dst []byte, n T, size int) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

// decodeBigEndian decodes an unsigned big-endian integer of at most 8 bytes.
func decodeBigEndian(encoded []byte) (n uint64) {
	for _, b := range encoded {
		n = n<<8 | uint64(b)
	}
	return n
}

// appendIntegerArg appends argument i as a big-endian integer of size bytes. It raises an error if that does not fit.
func appendIntegerArg(c *lua.Call, dst []byte, i, size int, isSigned bool) []byte {
	valueBits, signedness := 8*size, "an unsigned"
	if isSigned {
		valueBits, signedness = 8*size-1, "a signed"
	}
	if n, ok := parseInt64Arg(c, i); ok {
		if n>>valueBits == 0 || isSigned && n>>valueBits == -1 {
			return appendBigEndian(dst, n, size)
		}
	} else if n := parseBigIntegerArg(c, i); n != nil {
		isNegative := n.Sign() < 0
		if isNegative {
			n.Not(n)
		}
		if n.BitLen() <= valueBits && (isSigned || !isNegative) {
			if isNegative {
				n.Add(n.Not(n), computePowerOfTwo(8*size))
			}
			return append(dst, n.FillBytes(make([]byte, size))...)
		}
	}
	c.ArgErrorf(i, "%s does not fit in %s integer of %d bits", formatArg(c, i), signedness, 8*size)
	return nil
}

// parseInt64Arg returns argument i if it is an int64 that needs no math/big.
func parseInt64Arg(c *lua.Call, i int) (int64, bool) {
	if n, ok := lua.AsNumber(c.Arg(i)); ok && lua.IsSafeInteger(n) && c.IsExact(c.Arg(i)) {
		return int64(n), true
	}
	n, err := readDecimalArg(c, i).Int64()
	return n, err == nil
}

// parseBigIntegerArg returns argument i, or nil if it has more digits than any 128-bit integer.
func parseBigIntegerArg(c *lua.Call, i int) *big.Int {
	const maxDigits = 39
	c.Step(stepsPerBigInteger)
	operand := readDecimalArg(c, i)
	if len(operand.Digits)-int(operand.Scale) > maxDigits {
		return nil
	}
	operand, err := operand.Rescale(0)
	if err != nil {
		c.ArgErrorf(i, "%s %w", formatArg(c, i), err)
	}
	return operand.ToUnscaled()
}

func computePowerOfTwo(exponent int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(exponent)) }

// pushBigEndianInteger pushes an integer of 1 to 16 bytes as a number, or as exact text past 2^53.
func pushBigEndianInteger(c *lua.Call, encoded []byte, isSigned bool) {
	unusedBits := 64 - 8*len(encoded)
	switch {
	case unusedBits >= 0 && isSigned:
		pushInt64(c, int64(decodeBigEndian(encoded))<<unusedBits>>unusedBits)
	case unusedBits >= 0:
		pushUint64(c, decodeBigEndian(encoded))
	default:
		c.Step(stepsPerBigInteger)
		n := new(big.Int).SetBytes(encoded)
		if isSigned && encoded[0] >= 0x80 {
			n.Sub(n, computePowerOfTwo(8*len(encoded)))
		}
		if n.IsInt64() {
			pushInt64(c, n.Int64())
		} else {
			c.Push(c.NewNumeral(c.Intern(n.Append(c.Buffer(), 10))))
		}
	}
}
