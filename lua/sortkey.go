package lua

import (
	"encoding/binary"
	"math"
	"math/big"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// A sort key is a list of numbers and strings, encoded so that bytes.Compare orders the lists, and so that no key is a
// prefix of another. Each element starts with one of these tags, and sortKeyEnd follows the last. No key starts with 0.
const (
	sortKeyEnd = iota + 1
	sortKeyNumber
	sortKeyString
)

// A number is its nearest double, and then the sign of the remainder. A remainder other than 0 follows as a number.
const (
	remainderNegative = iota
	remainderZero
	remainderPositive
)

// SortableStringEnd terminates the output of AppendSortableString, and occurs nowhere else in it.
const SortableStringEnd = "\x00\x01"

// AppendSortableString appends text in a prefix-free encoding that preserves order: 0xFF follows each zero byte.
func AppendSortableString(dst []byte, text string) []byte {
	for index := strings.IndexByte(text, 0); index >= 0; index = strings.IndexByte(text, 0) {
		dst = append(append(dst, text[:index+1]...), 0xFF)
		text = text[index+1:]
	}
	return append(append(dst, text...), SortableStringEnd...)
}

// AppendSortKey appends the sort key of v, which is nil, a number, a string, or a list of numbers and strings. nil
// sorts first, and numbers before strings. A numeral sorts as the number that it denotes.
func (vm *VM) AppendSortKey(dst []byte, v Value) []byte {
	list, isTable := AsTable(v)
	switch {
	case IsNil(v):
	case !isTable:
		dst = vm.appendSortKeyElement(dst, v)
	case list.view != nil || list.length == 0 || len(list.entries) > list.tombstoneCount:
		vm.Throw(diag.Errorf("order is a table, but not a list with at least one element").
			WithHint("write order = { first, second }, and check that no element is nil"))
	case list.hasTrailingNil:
		vm.Throw(diag.Errorf("the last element of order is nil").
			WithHint("check the name of its value, or give a default with `or`"))
	default:
		for i := 1; i <= list.length; i++ {
			dst = vm.appendSortKeyElement(dst, list.GetInt(i))
		}
	}
	return append(dst, sortKeyEnd)
}

func (vm *VM) appendSortKeyElement(dst []byte, v Value) []byte {
	if text, isString := AsString(v); isString {
		vm.Step(len(text) / bytesPerStep)
		if len(dst) > vm.byteLimit {
			vm.chargeMemory(len(dst))
		}
		if vm.isNumeral(v) {
			return appendSortableNumeral(append(dst, sortKeyNumber), text)
		}
		return AppendSortableString(append(dst, sortKeyString), text)
	}
	n, isNumber := AsNumber(v)
	switch {
	case !isNumber:
		vm.Throw(diag.Errorf("cannot order by a %s value", TypeName(v)).
			WithHint("order takes a number, a string, or a list of them"))
	case math.IsNaN(n):
		vm.Errorf("cannot order by NaN")
	}
	vm.CheckNotRounded(v)
	return append(appendSortableFloat(append(dst, sortKeyNumber), n), remainderZero)
}

func appendSortableFloat(dst []byte, n float64) []byte {
	const signBit = 1 << 63
	if n < 0 {
		return binary.BigEndian.AppendUint64(dst, ^math.Float64bits(n))
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(n)|signBit) // -0 equals 0
}

// appendSortableNumeral encodes the first 120 or more significant digits of text.
func appendSortableNumeral(dst []byte, text string) []byte {
	const maxTermCount, precision = 8, 512
	remainder, _, err := big.ParseFloat(text, 10, precision, big.ToNearestEven)
	if err != nil { // the exponent is out of range, so the number is 0 or infinite as a double
		n, _ := ParseNumber(text)
		return append(appendSortableFloat(dst, n), remainderZero)
	}
	for termCount := 1; ; termCount++ {
		term, accuracy := remainder.Float64()
		dst = appendSortableFloat(dst, term)
		switch {
		case accuracy == big.Exact || termCount == maxTermCount || math.IsInf(term, 0):
			return append(dst, remainderZero)
		case accuracy == big.Above:
			dst = append(dst, remainderNegative)
		default:
			dst = append(dst, remainderPositive)
		}
		remainder.Sub(remainder, big.NewFloat(term))
	}
}
