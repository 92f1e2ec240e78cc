package hivetype

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/decimal"
)

// Convert returns value in the canonical form of t, or an error if t can't hold it exactly. A null is returned
// unchanged.
//
// An integer is a number, or its text past 2^53. A decimal is text at its scale. A date is "2024-03-10", a timestamp
// "2024-03-10 02:30:00.5" and an instant "2024-03-10T02:30:00.5Z". A struct is a Map with all its fields, in order.
func (t *Type) Convert(value lua.Field) (lua.Field, error) {
	if value.Kind == lua.Nil || value.Kind == lua.Null {
		return value, nil
	}
	var converted lua.Field
	var err error
	switch isTable := value.Kind == lua.List || value.Kind == lua.Map; {
	case t.Kind == String || t.Kind == Binary:
		converted, err = t.convertText(value)
	case isTable && t.Kind >= Array:
		return t.convertTable(value)
	case isTable:
		err = errors.New("the type is scalar")
	case t.Kind >= Array:
		err = errors.New("it is not a table")
	case t.Kind == Boolean:
		converted, err = convertBoolean(value)
	case t.Kind <= BigInt:
		converted, err = t.convertInteger(value)
	case t.Kind <= Double:
		converted, err = t.convertFloat(value)
	case t.Kind == Decimal:
		converted, err = t.convertDecimal(value)
	default:
		converted, err = t.convertTime(value)
	}
	if err != nil {
		return value, fmt.Errorf("%s does not fit %s: %w", describeValue(value), t, err)
	}
	return converted, nil
}

func describeValue(value lua.Field) string {
	switch value.Kind {
	case lua.List, lua.Map:
		return "a table"
	case lua.String:
		return fmt.Sprintf("%.60q", value.Text)
	}
	return formatScalar(value)
}

func formatScalar(value lua.Field) string {
	switch value.Kind {
	case lua.Bool:
		return strconv.FormatBool(value.Number != 0)
	case lua.Number:
		return string(lua.AppendExactNumber(nil, value.Number))
	}
	return value.Text
}

func newText(text string) lua.Field { return lua.Field{Kind: lua.String, Text: text} }
func newNumber(n float64) lua.Field { return lua.Field{Kind: lua.Number, Number: n} }

// newNumeral returns text that JSON shows as a number.
func newNumeral(text string) lua.Field {
	return lua.Field{Kind: lua.String, IsNumeral: true, Text: text}
}

var (
	errNotNumber = errors.New("it is not a number")
	errRange     = errors.New("it is out of range")
	errRounding  = errors.New("it would be rounded")
)

func (t *Type) convertText(value lua.Field) (lua.Field, error) {
	text := formatScalar(value)
	if value.Kind == lua.List || value.Kind == lua.Map {
		encoded, err := lua.AppendJSON(nil, value)
		if err != nil {
			return value, err
		}
		text = string(encoded)
	}
	switch {
	case t.Kind == String && !utf8.ValidString(text):
		return value, errors.New("it is not UTF-8")
	case t.MaxLength > 0 && utf8.RuneCountInString(text) > t.MaxLength:
		return value, fmt.Errorf("it has %d characters", utf8.RuneCountInString(text))
	}
	return newText(text), nil
}

func convertBoolean(value lua.Field) (lua.Field, error) {
	switch text := formatScalar(value); {
	case strings.EqualFold(text, "true"):
		return lua.Field{Kind: lua.Bool, Number: 1}, nil
	case strings.EqualFold(text, "false"):
		return lua.Field{Kind: lua.Bool}, nil
	}
	return value, errors.New("it is neither true nor false")
}

// parseDecimal reads text, or the shortest digits of a number.
func parseDecimal(value lua.Field) (decimal.Decimal, error) {
	parsed, ok := decimal.Parse(formatScalar(value))
	switch {
	case !ok:
		return parsed, errNotNumber
	case value.Kind == lua.Number && math.Abs(value.Number) > lua.MaxExact:
		return parsed, errors.New("a number past 2^53 may have been rounded, so it must be passed as text")
	}
	return parsed, nil
}

func (t *Type) convertInteger(value lua.Field) (lua.Field, error) {
	n := int64(value.Number)
	if value.Kind != lua.Number || !lua.IsSafeInteger(value.Number) {
		parsed, err := parseDecimal(value)
		if err != nil {
			return value, err
		}
		if n, err = parsed.Int64(); err != nil {
			return value, fmt.Errorf("it %w", err)
		}
	}
	switch unusedBits := 64 - t.GetBitWidth(); {
	case n<<unusedBits>>unusedBits != n:
		return value, errRange
	case n > lua.MaxExact || n < -lua.MaxExact:
		return newNumeral(strconv.FormatInt(n, 10)), nil
	}
	return newNumber(float64(n)), nil
}

// GetBitWidth returns the size of an integer or floating-point type.
func (t *Type) GetBitWidth() int {
	switch t.Kind {
	case TinyInt:
		return 8
	case SmallInt:
		return 16
	case Int, Float:
		return 32
	}
	return 64
}

// convertFloat accepts a value if it round-trips through the nearest float at its own number of significant digits.
func (t *Type) convertFloat(value lua.Field) (lua.Field, error) {
	if n := value.Number; value.Kind == lua.Number && (t.Kind == Double || float64(float32(n)) == n || math.IsNaN(n)) {
		return value, nil
	}
	text := strings.TrimSpace(formatScalar(value))
	n, err := strconv.ParseFloat(text, t.GetBitWidth())
	parsed, isDecimal := decimal.Parse(text)
	switch {
	case text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity":
		return newNumber(n), nil
	case !isDecimal:
		return value, errNotNumber
	case err != nil:
		return value, errRange
	}
	digits := strings.TrimRight(parsed.Digits, "0")
	hasSameDigits := func(precision int) bool {
		printed, _ := decimal.Parse(strconv.FormatFloat(n, 'e', precision, t.GetBitWidth()))
		return strings.TrimRight(printed.Digits, "0") == digits
	}
	if !hasSameDigits(-1) && !hasSameDigits(len(digits)-1) {
		return value, errRounding
	}
	n, _ = strconv.ParseFloat(text, 64) // so that a text format shows 0.1, not 0.10000000149011612
	return newNumber(n), nil
}

func (t *Type) convertDecimal(value lua.Field) (lua.Field, error) {
	parsed, err := parseDecimal(value)
	if err != nil {
		return value, err
	}
	if parsed.Digits != "" && len(parsed.Digits)-int(parsed.Scale) > t.Precision-t.Scale {
		return value, errRange
	}
	if parsed, err = parsed.Rescale(int32(t.Scale)); err != nil {
		return value, errRounding
	}
	text := strings.Repeat("0", max(t.Scale+1-len(parsed.Digits), 0)) + parsed.Digits
	if point := len(text) - t.Scale; t.Scale > 0 {
		text = text[:point] + "." + text[point:]
	}
	if parsed.Negative && parsed.Digits != "" {
		text = "-" + text
	}
	return newNumeral(text), nil
}

// GetTimeLayout returns the layout, for package time, of the canonical form of a Date, Timestamp or Instant.
func (t *Type) GetTimeLayout() string {
	switch t.Kind {
	case Date:
		return time.DateOnly
	case Timestamp:
		return "2006-01-02 15:04:05.999999"
	}
	return time.RFC3339Nano
}

func (t *Type) convertTime(value lua.Field) (lua.Field, error) {
	instant, hasOffset, err := parseTime(value)
	instant = instant.UTC()
	switch {
	case err != nil:
		return value, err
	case instant.Year() < 0 || instant.Year() > 9999:
		return value, errRange
	case t.Kind == Date && !instant.Equal(instant.Truncate(24*time.Hour)):
		return value, errors.New("it has a time of day")
	case t.Kind == Instant && !hasOffset:
		return value, errors.New("it has no offset from UTC")
	}
	return newText(instant.Format(t.GetTimeLayout())), nil
}

// parseTime reads milliseconds since 1970, or ISO 8601 with T or a space, to the microsecond.
func parseTime(value lua.Field) (instant time.Time, hasOffset bool, err error) {
	const secondsEnd, microsecondDigits = len(time.DateTime), 6
	if value.Kind == lua.Number && lua.IsSafeInteger(value.Number) {
		return time.UnixMilli(int64(value.Number)), true, nil
	}
	text, layout := value.Text, time.DateOnly
	if len(text) >= secondsEnd {
		layout = time.DateTime
		if text[len(time.DateOnly)] == 'T' {
			layout = "2006-01-02T15:04:05"
		}
		offset := strings.TrimLeft(text[secondsEnd:], ".,0123456789")
		fraction := text[secondsEnd : len(text)-len(offset)]
		if len(strings.TrimRight(fraction, "0")) > 1+microsecondDigits {
			return instant, false, errors.New("it is finer than a microsecond")
		}
		hasOffset = offset != ""
		if hasOffset {
			layout += cmp.Or(offsetLayouts[len(offset)], "Z07:00")
		}
	}
	if instant, err = time.Parse(layout, text); err != nil {
		err = errors.New("it is neither milliseconds since 1970 nor a valid date or time such as 2024-12-31 23:59:00")
	}
	return instant, hasOffset, err
}

// offsetLayouts maps the length of a UTC offset to its time layout.
var offsetLayouts = map[int]string{3: "Z07", 5: "Z0700"}
