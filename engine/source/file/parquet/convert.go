package parquet

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"sync"
	"unsafe"
	"uuid"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/calendar"
)

// A converter converts values to Lua fields in dst[0], dst[stride], ...
type converter[T physicalValue] func(dst []lua.Field, stride int, values []T, data []byte, text *arena)

// An arena allocates the text of converted values. Committed bytes are immutable.
type arena struct {
	free        []byte
	bigInt      big.Int
	prefetchSum byte // keeps the compiler from dropping the reads of convertStrings
}

// getBuffer returns an empty slice to append one value's text to.
func (a *arena) getBuffer() []byte {
	const minFreeBytes, arenaBytes = 96, 16 << 10
	if cap(a.free) < minFreeBytes {
		a.free = make([]byte, 0, arenaBytes)
	}
	return a.free
}

// commitText returns text, which was appended to the result of getBuffer, as a field.
func (a *arena) commitText(text []byte) lua.Field {
	a.free = text[len(text):]
	return newTextField(text)
}

// commitNumeral is commitText for the exact text of a number.
func (a *arena) commitNumeral(text []byte) lua.Field {
	field := a.commitText(text)
	field.IsNumeral = true
	return field
}

func newTextField(text []byte) lua.Field {
	return lua.Field{Kind: lua.String, Text: unsafe.String(unsafe.SliceData(text), len(text))}
}

// chooseDecoder returns the constructor of the decoders of a leaf.
func chooseDecoder(node *schema.PrimitiveNode, times timeEncoding) (func() decoder, error) {
	logical := node.LogicalType()
	switch node.PhysicalType() {
	case parquet.Types.Boolean:
		return bindDecoder(node, convertBools), nil
	case parquet.Types.Int32:
		if _, isDate := logical.(schema.DateLogicalType); isDate && times.hybridDates {
			return bindDecoder(node, newTextConverter(appendHybridDate)), nil
		}
		return bindDecoder(node, newIntegerConverter[int32](logical, math.MaxUint32)), nil
	case parquet.Types.Int64:
		// Spark rebases neither a TIMESTAMP_NTZ nor nanoseconds.
		logicalType, isTimestamp := logical.(*schema.TimestampLogicalType)
		if isTimestamp && times.hybridTimestamps && logicalType.IsAdjustedToUTC() &&
			logicalType.TimeUnit() != schema.TimeUnitNanos {
			formatter := newTimeFormatter(logicalType.TimeUnit(), true)
			var err error
			formatter.rebase, err = times.newRebaser()
			return bindDecoder(node, newTextConverter(formatter.appendTimestamp)), err
		}
		return bindDecoder(node, newIntegerConverter[int64](logical, math.MaxUint64)), nil
	case parquet.Types.Int96:
		formatter := timeFormatter{ticksPerSecond: nanosPerSecond}
		var err error
		if times.hybridInt96 {
			formatter.rebase, err = times.newRebaser()
		}
		return bindDecoder(node, newTextConverter(formatter.appendInt96)), err
	case parquet.Types.Float:
		return bindDecoder(node, newNumberConverter(lua.WidenFloat32)), nil
	case parquet.Types.Double:
		return bindDecoder(node, newNumberConverter(func(value float64) float64 { return value })), nil
	}
	return bindDecoder(node, newBytesConverter(logical)), nil
}

func bindDecoder[T physicalValue](node *schema.PrimitiveNode, convert converter[T]) func() decoder {
	return func() decoder { return &typedDecoder[T]{node: node, convert: convert} }
}

func newTextConverter[T physicalValue](appendText func([]byte, T) []byte) converter[T] {
	return func(dst []lua.Field, stride int, values []T, _ []byte, text *arena) {
		for i, value := range values {
			dst[i*stride] = text.commitText(appendText(text.getBuffer(), value))
		}
	}
}

func newNumberConverter[T physicalValue](toNumber func(T) float64) converter[T] {
	return func(dst []lua.Field, stride int, values []T, _ []byte, _ *arena) {
		for i, value := range values {
			dst[i*stride] = lua.Field{Kind: lua.Number, Number: toNumber(value)}
		}
	}
}

func convertBools(dst []lua.Field, stride int, values []bool, _ []byte, _ *arena) {
	for i, value := range values {
		dst[i*stride] = lua.Field{Kind: lua.Bool}
		if value {
			dst[i*stride].Number = 1
		}
	}
}

func newIntegerConverter[T int32 | int64](logical schema.LogicalType, mask uint64) converter[T] {
	switch logicalType := logical.(type) {
	case *schema.DecimalLogicalType:
		scale := int(logicalType.Scale())
		return func(dst []lua.Field, stride int, values []T, _ []byte, text *arena) {
			for i, value := range values {
				dst[i*stride] = text.commitNumeral(
					insertDecimalPoint(strconv.AppendInt(text.getBuffer(), int64(value), 10), scale),
				)
			}
		}
	case schema.DateLogicalType:
		return newTextConverter(func(dst []byte, value T) []byte { return calendar.AppendDate(dst, int64(value)) })
	case *schema.TimeLogicalType:
		formatter := newTimeFormatter(logicalType.TimeUnit(), logicalType.IsAdjustedToUTC())
		return newTextConverter(func(dst []byte, value T) []byte { return formatter.appendTime(dst, int64(value)) })
	case *schema.TimestampLogicalType:
		formatter := newTimeFormatter(logicalType.TimeUnit(), logicalType.IsAdjustedToUTC())
		return newTextConverter(
			func(dst []byte, value T) []byte { return formatter.appendTimestamp(dst, int64(value)) },
		)
	case *schema.IntLogicalType:
		if !logicalType.IsSigned() {
			return newUnsignedConverter[T](mask)
		}
	}
	return convertSigned[T]
}

func convertSigned[T int32 | int64](dst []lua.Field, stride int, values []T, _ []byte, text *arena) {
	for i, value := range values {
		if n := int64(value); n >= -lua.MaxExact && n <= lua.MaxExact {
			dst[i*stride] = lua.Field{Kind: lua.Number, Number: float64(n)}
		} else {
			dst[i*stride] = text.commitNumeral(strconv.AppendInt(text.getBuffer(), n, 10))
		}
	}
}

func newUnsignedConverter[T int32 | int64](mask uint64) converter[T] {
	return func(dst []lua.Field, stride int, values []T, _ []byte, text *arena) {
		for i, value := range values {
			if n := uint64(value) & mask; n <= lua.MaxExact {
				dst[i*stride] = lua.Field{Kind: lua.Number, Number: float64(n)}
			} else {
				dst[i*stride] = text.commitNumeral(strconv.AppendUint(text.getBuffer(), n, 10))
			}
		}
	}
}

func newBytesConverter(logical schema.LogicalType) converter[extent] {
	var convert func(value []byte, text *arena) lua.Field
	switch logicalType := logical.(type) {
	case *schema.DecimalLogicalType:
		scale := int(logicalType.Scale())
		convert = func(value []byte, text *arena) lua.Field {
			return text.commitNumeral(
				insertDecimalPoint(appendTwosComplement(text.getBuffer(), value, &text.bigInt), scale),
			)
		}
	case schema.UUIDLogicalType:
		convert = func(value []byte, text *arena) lua.Field {
			return text.commitText(appendUUID(text.getBuffer(), value))
		}
	case schema.IntervalLogicalType:
		convert = func(value []byte, text *arena) lua.Field {
			return text.commitText(appendInterval(text.getBuffer(), value))
		}
	case schema.Float16LogicalType:
		convert = func(value []byte, _ *arena) lua.Field {
			return lua.Field{Kind: lua.Number, Number: getFloat16Table()[binary.LittleEndian.Uint16(value)]}
		}
	default:
		return convertStrings
	}
	return func(dst []lua.Field, stride int, values []extent, data []byte, text *arena) {
		for i, value := range values {
			dst[i*stride] = convert(data[value.start:value.end], text)
		}
	}
}

func convertStrings(dst []lua.Field, stride int, values []extent, data []byte, text *arena) {
	pageText := newTextField(data).Text
	var prefetchSum byte
	for i, value := range values {
		// Prefetch, so that the cache misses of a large dictionary overlap instead of occurring serially in put.
		if value.start < value.end {
			prefetchSum += pageText[value.start]
		}
		// A field is reused only for the same column, so its other members are already zero.
		field := &dst[i*stride]
		field.Kind = lua.String
		field.Text = pageText[value.start:value.end]
	}
	text.prefetchSum = prefetchSum
}

// appendTwosComplement writes a big-endian integer of any length in decimal.
func appendTwosComplement(dst, value []byte, scratch *big.Int) []byte {
	for len(value) > 8 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:] // sign extension
	}
	isNegative := len(value) > 0 && int8(value[0]) < 0
	if len(value) > 8 {
		scratch.SetBytes(value)
		if isNegative {
			scratch.Sub(scratch, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		return scratch.Append(dst, 10)
	}
	var n int64
	if isNegative {
		n = -1
	}
	for _, b := range value {
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(dst, n, 10)
}

// insertDecimalPoint divides the text of an integer by 10^scale.
func insertDecimalPoint(text []byte, scale int) []byte {
	if scale <= 0 {
		return text
	}
	start := 0
	if text[0] == '-' {
		start = 1
	}
	if zeroCount := scale + 1 - (len(text) - start); zeroCount > 0 {
		text = append(text, make([]byte, zeroCount)...)
		copy(text[start+zeroCount:], text[start:])
		for i := range zeroCount {
			text[start+i] = '0'
		}
	}
	return slices.Insert(text, len(text)-scale, '.')
}

func appendUUID(dst []byte, value []byte) []byte {
	dst, _ = uuid.UUID(value).AppendText(dst) // never fails
	return dst
}

// getFloat16Table returns, for every half-precision float, the double with the same shortest decimal form.
var getFloat16Table = sync.OnceValue(func() *[1 << 16]float64 {
	const sign, infinity = 0x8000, 0x7C00
	decodeExact := func(bits int) float64 {
		if bits < 1<<10 {
			return math.Ldexp(float64(bits), -24)
		}
		return math.Ldexp(float64(bits&(1<<10-1)|1<<10), bits>>10-25)
	}
	var table [1 << 16]float64
	for bits := range sign {
		value := decodeExact(bits)
		switch {
		case bits == infinity:
			value = math.Inf(1)
		case bits > infinity:
			value = math.NaN()
		case value != math.Trunc(value):
			low, high := (decodeExact(bits-1)+value)/2, (value+decodeExact(bits+1))/2
			shortest := 0.0
			for digits := 0; shortest <= low || shortest >= high; digits++ {
				shortest, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', digits, 64), 64)
			}
			value = shortest
		}
		table[bits], table[sign|bits] = value, -value
	}
	return &table
})
