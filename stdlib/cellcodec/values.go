package cellcodec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/decimal"
)

// IsNull reports whether value is nil or json.null.
func IsNull(value lua.Field) bool { return value.Kind == lua.Nil || value.Kind == lua.Null }

// FromBytes returns data as a Lua string.
func FromBytes(data string) lua.Field { return lua.Field{Kind: lua.String, Text: data} }

// FromUTF8 is FromBytes for text, which must be UTF-8.
func FromUTF8(text string) (lua.Field, error) { return FromBytes(text), checkUTF8(text) }

// FromNumeral returns the exact text of a number.
func FromNumeral(text string) lua.Field {
	return lua.Field{Kind: lua.String, IsNumeral: true, Text: text}
}

// FromFloat returns n as a Lua number.
func FromFloat(n float64) lua.Field { return lua.Field{Kind: lua.Number, Number: n} }

// FromInt returns a number, or exact text past 2^53.
func FromInt(n int64) lua.Field {
	if -lua.MaxExact <= n && n <= lua.MaxExact {
		return FromFloat(float64(n))
	}
	return FromNumeral(strconv.FormatInt(n, 10))
}

// FromUint returns a number, or exact text past 2^53.
func FromUint(n uint64) lua.Field {
	if n <= lua.MaxExact {
		return FromFloat(float64(n))
	}
	return FromNumeral(strconv.FormatUint(n, 10))
}

// FromBool returns b as a Lua boolean.
func FromBool(b bool) lua.Field {
	if b {
		return lua.Field{Kind: lua.Bool, Number: 1}
	}
	return lua.Field{Kind: lua.Bool}
}

// ToBool converts a boolean, or "true" or "false" in any letter case.
func ToBool(value lua.Field) (bool, error) {
	if value.Kind == lua.Bool {
		return value.Number != 0, nil
	}
	isTrue := strings.EqualFold(value.Text, "true")
	if !isTrue && !strings.EqualFold(value.Text, "false") {
		return false, NewTypeError("boolean", value)
	}
	return isTrue, nil
}

// ToBytes returns the bytes of value, or an error if it is not a string.
func ToBytes(value lua.Field) (string, error) {
	if value.Kind != lua.String {
		return "", NewTypeError("string", value)
	}
	return value.Text, nil
}

// ToUTF8 converts UTF-8 text, or a number as put writes it.
func ToUTF8(value lua.Field) (string, error) {
	if value.Kind == lua.Number && !math.IsNaN(value.Number) && !math.IsInf(value.Number, 0) {
		return string(lua.AppendExactNumber(nil, value.Number)), nil
	}
	if value.Kind != lua.String {
		return "", NewTypeError("string", value)
	}
	return value.Text, checkUTF8(value.Text)
}

func checkUTF8(text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("the string %s is not UTF-8", lua.Quote(text))
	}
	return nil
}

// ToDecimal converts a number or decimal text.
func ToDecimal(value lua.Field) (decimal.Decimal, error) {
	text := value.Text
	if value.Kind == lua.Number {
		text = string(lua.AppendExactNumber(nil, value.Number))
	}
	d, ok := decimal.Parse(text)
	if !ok {
		return d, NewTypeError("number", value)
	}
	return d, nil
}

// formatInteger returns the digits of value, with a sign if it is negative.
func formatInteger(value lua.Field) (string, error) {
	if value.Kind == lua.Number && math.Abs(value.Number) > lua.MaxExact {
		return "", diag.Errorf("%s is past 2^53, so it may have been rounded", Describe(value)).
			WithHint("keep such an integer as text")
	}
	d, err := ToDecimal(value)
	if err != nil {
		return "", err
	}
	if d, err = d.Rescale(0); err != nil {
		return "", fmt.Errorf("%s %w", Describe(value), err)
	}
	return d.String(), nil
}

// ToInt converts an integer or its text to a signed integer of bitSize bits.
func ToInt(value lua.Field, bitSize int) (int64, error) {
	n, unusedBits := int64(value.Number), 64-bitSize
	if value.Kind == lua.Number && lua.IsSafeInteger(value.Number) && n<<unusedBits>>unusedBits == n {
		return n, nil
	}
	text, err := formatInteger(value)
	if err != nil {
		return 0, err
	}
	if n, err = strconv.ParseInt(text, 10, bitSize); err != nil {
		return 0, fmt.Errorf("%s does not fit in a signed integer of %d bits", Describe(value), bitSize)
	}
	return n, nil
}

// ToUint is ToInt for an unsigned integer.
func ToUint(value lua.Field, bitSize int) (uint64, error) {
	text, err := formatInteger(value)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(text, 10, bitSize)
	if err != nil {
		return 0, fmt.Errorf("%s does not fit in an unsigned integer of %d bits", Describe(value), bitSize)
	}
	return n, nil
}

// nonFiniteFloats has Java's spellings, and its bits for NaN.
var nonFiniteFloats = map[string]float64{
	"NaN": math.Float64frombits(0x7ff8 << 48), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1),
}

// ToFloat converts a number or its text to the nearest float of bitSize bits, if that has all the digits of value.
func ToFloat(value lua.Field, bitSize int) (float64, error) {
	if n, ok := nonFiniteFloats[value.Text]; ok {
		return n, nil
	}
	if value.Kind == lua.Number && math.IsNaN(value.Number) {
		return nonFiniteFloats["NaN"], nil
	}
	if value.Kind == lua.Number && (bitSize == 64 || float64(float32(value.Number)) == value.Number) {
		return value.Number, nil
	}
	d, err := ToDecimal(value)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseFloat(d.String(), bitSize)
	if d.Digits == "" && d.Negative {
		return math.Copysign(0, -1), nil
	}
	if err != nil || !hasDigits(n, bitSize, strings.TrimRight(d.Digits, "0")) {
		return 0, diag.Errorf("%s would be rounded in a float of %d bits", Describe(value), bitSize).
			WithHint("use a wider type").
			WithHint("round it: tonumber(x) for a double, bytes.to_float(bytes.float(x)) for a float")
	}
	return n, nil
}

// hasDigits reports whether n prints with the given significant digits, at their precision or at the shortest one.
func hasDigits(n float64, bitSize int, digits string) bool {
	for _, precision := range [...]int{-1, len(digits) - 1} {
		if printed, _ := decimal.Parse(strconv.FormatFloat(n, 'e', precision, bitSize)); printed.Digits == digits {
			return true
		}
	}
	return false
}

// ToList returns the items of a list or of an empty table.
func ToList(value lua.Field) ([]lua.Field, error) {
	if value.Nested == nil || len(value.Nested.Keys) > 0 {
		return nil, NewTypeError("list", value)
	}
	return value.Nested.Values, nil
}

// ToEntries returns the keys and values of a table. Those of a list are its indexes and its items other than nil.
func ToEntries(value lua.Field) (entries lua.Nested, err error) {
	switch value.Kind {
	case lua.Map:
		return *value.Nested, nil
	case lua.List:
		for i, item := range value.Nested.Values {
			if item.Kind != lua.Nil {
				entries.Keys, entries.Values = append(entries.Keys, FromInt(int64(i+1))), append(entries.Values, item)
			}
		}
		return entries, nil
	default:
		return entries, NewTypeError("table", value)
	}
}
