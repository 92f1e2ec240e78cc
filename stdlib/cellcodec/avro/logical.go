package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"uuid"

	library "github.com/twmb/avro"
	"github.com/twmb/avro/atype"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/calendar"
	"github.com/hferry/hferry/stdlib/cellcodec"
	"github.com/hferry/hferry/stdlib/decimal"
)

// A logicalType converts between a script's value and a value of the underlying Avro type.
type logicalType struct {
	toUnderlying, fromUnderlying func(lua.Field) (lua.Field, error)
	// isNumeric is set for decimals, and textBytes bounds the text that their scale alone can produce.
	isNumeric bool
	textBytes int
}

var ticksPerSecondByUnit = map[string]int64{"millis": 1e3, "micros": 1e6, "nanos": 1e9}

// findLogicalType returns nil if node has no valid logical type, in which case Avro prescribes the underlying type.
func findLogicalType(node *library.SchemaNode) *logicalType {
	if !node.OkLogicalType() {
		return nil
	}
	name := node.LogicalType
	ticksPerSecond := ticksPerSecondByUnit[name[strings.LastIndexByte(name, '-')+1:]]
	switch {
	case name == atype.Decimal:
		return newDecimalType(node)
	case name == atype.BigDecimal:
		return &logicalType{toUnderlying: encodeBigDecimal, fromUnderlying: decodeBigDecimal, isNumeric: true}
	case name == atype.Date:
		return &logicalType{toUnderlying: encodeDate, fromUnderlying: decodeDate}
	case name == atype.Duration:
		return &logicalType{toUnderlying: encodeDuration, fromUnderlying: decodeDuration}
	case name == atype.UUID:
		return newUUIDType(node.Type == atype.Fixed)
	case strings.HasPrefix(name, "time-"):
		return newTimeOfDayType(ticksPerSecond)
	case strings.Contains(name, "timestamp-"):
		return newTimestampType(ticksPerSecond, strings.HasPrefix(name, "local-"))
	}
	return nil
}

// scaleBytes is the size of the scale with which decimal.Decimal.AppendBytes starts.
const scaleBytes = 4

func decodeUnscaled(unscaled string, scale int32) (lua.Field, error) {
	if unscaled == "" {
		return lua.Field{}, errors.New("the unscaled value of a decimal is empty")
	}
	d, err := decimal.FromBytes(string(binary.BigEndian.AppendUint32(nil, uint32(scale))) + unscaled)
	if err != nil {
		return lua.Field{}, fmt.Errorf("a decimal %w", err)
	}
	return cellcodec.FromNumeral(d.String()), nil
}

func newDecimalType(node *library.SchemaNode) *logicalType {
	precision, scale, isFixed, size := node.Precision, int32(node.Scale), node.Type == atype.Fixed, node.Size
	encode := func(value lua.Field) (lua.Field, error) {
		d, err := cellcodec.ToDecimal(value)
		if err != nil {
			return value, err
		}
		var encoded []byte
		if d, err = d.Rescale(scale); err == nil {
			encoded, err = d.AppendBytes(nil)
		}
		if err != nil || len(d.Digits) > precision {
			return value, diag.Errorf("%s does not fit decimal(%d,%d)", cellcodec.Describe(value), precision, scale).
				WithHint("widen the type, or round the value with decimal.round")
		}
		unscaled := string(encoded[scaleBytes:])
		if isFixed && len(unscaled) < size {
			signExtension := []byte{byte(int8(unscaled[0]) >> 7)}
			unscaled = strings.Repeat(string(signExtension), size-len(unscaled)) + unscaled
		}
		return cellcodec.FromBytes(unscaled), nil
	}
	decode := func(unscaled lua.Field) (lua.Field, error) { return decodeUnscaled(unscaled.Text, scale) }
	return &logicalType{toUnderlying: encode, fromUnderlying: decode, isNumeric: true, textBytes: int(scale)}
}

// encodeBigDecimal writes the unscaled value as Avro bytes, and then the scale as an Avro int.
func encodeBigDecimal(value lua.Field) (lua.Field, error) {
	d, err := cellcodec.ToDecimal(value)
	if err != nil {
		return value, err
	}
	encoded, err := d.AppendBytes(nil)
	if err != nil {
		return value, fmt.Errorf("%s %w", cellcodec.Describe(value), err)
	}
	encoded = binary.AppendVarint(appendSized(nil, string(encoded[scaleBytes:])), int64(d.Scale))
	return cellcodec.FromBytes(string(encoded)), nil
}

func decodeBigDecimal(underlying lua.Field) (lua.Field, error) {
	d := decoder{rest: underlying.Text}
	unscaled, err := d.readSized()
	if err != nil {
		return underlying, err
	}
	scale, err := d.readLong()
	if err != nil || d.rest != "" || scale != int64(int32(scale)) {
		return underlying, fmt.Errorf("invalid scale in big-decimal %s", lua.Quote(underlying.Text))
	}
	return decodeUnscaled(unscaled, int32(scale))
}

func encodeDate(value lua.Field) (lua.Field, error) {
	t, err := cellcodec.ToTime(value, true)
	if err == nil && (t.Unix()%cellcodec.SecondsPerDay != 0 || t.Nanosecond() != 0) {
		err = diag.Errorf("%s has a time of day, which a date cannot store", cellcodec.Describe(value)).
			WithHint(`pass text such as "2024-03-05", or the milliseconds of a midnight in UTC`)
	}
	return cellcodec.FromInt(t.Unix() / cellcodec.SecondsPerDay), err
}

func decodeDate(days lua.Field) (lua.Field, error) {
	return cellcodec.FromBytes(string(calendar.AppendDate(nil, int64(days.Number)))), nil
}

// convertToTicks returns the ticks from 1970 to t, which was converted from value.
func convertToTicks(value lua.Field, t time.Time, ticksPerSecond int64) (lua.Field, error) {
	seconds, nanos, nanosPerTick := t.Unix(), int64(t.Nanosecond()), calendar.NanosPerSecond/ticksPerSecond
	if nanos%nanosPerTick != 0 {
		return value, fmt.Errorf("%s is finer than the type's unit of %v",
			cellcodec.Describe(value), time.Duration(nanosPerTick))
	}
	ticks := seconds*ticksPerSecond + nanos/nanosPerTick
	if !convertFromTicks(ticks, ticksPerSecond).Equal(t) { // ticks overflowed int64
		return value, fmt.Errorf("%s is outside the range of the timestamp type", cellcodec.Describe(value))
	}
	return cellcodec.FromInt(ticks), nil
}

func convertFromTicks(ticks, ticksPerSecond int64) time.Time {
	return time.Unix(ticks/ticksPerSecond, ticks%ticksPerSecond*(calendar.NanosPerSecond/ticksPerSecond)).UTC()
}

func newTimestampType(ticksPerSecond int64, isLocal bool) *logicalType {
	encode := func(value lua.Field) (lua.Field, error) {
		t, err := cellcodec.ToTime(value, isLocal)
		if err != nil {
			return value, err
		}
		return convertToTicks(value, t, ticksPerSecond)
	}
	decode := func(underlying lua.Field) (lua.Field, error) {
		ticks, err := cellcodec.ToInt(underlying, 64)
		return cellcodec.FromTime(convertFromTicks(ticks, ticksPerSecond), isLocal), err
	}
	return &logicalType{toUnderlying: encode, fromUnderlying: decode}
}

func newTimeOfDayType(ticksPerSecond int64) *logicalType {
	encode := func(value lua.Field) (lua.Field, error) {
		t, hasZone, err := calendar.ParseNanos("1970-01-01T" + value.Text)
		if err != nil || hasZone || !strings.Contains(value.Text, ":") {
			return value, cellcodec.NewTypeError(`time of day such as "14:07:00"`, value)
		}
		return convertToTicks(value, t, ticksPerSecond)
	}
	decode := func(underlying lua.Field) (lua.Field, error) {
		ticks, err := cellcodec.ToInt(underlying, 64)
		return cellcodec.FromBytes(string(calendar.AppendTimeOfDay(nil, ticks, ticksPerSecond))), err
	}
	return &logicalType{toUnderlying: encode, fromUnderlying: decode}
}

func newUUIDType(isFixed bool) *logicalType {
	encode := func(value lua.Field) (lua.Field, error) {
		const textLength = 36 // the only UUID text form that Java parses
		id, err := uuid.Parse(value.Text)
		if err != nil || len(value.Text) != textLength {
			return value, cellcodec.NewTypeError("UUID", value)
		}
		if isFixed {
			return cellcodec.FromBytes(string(id[:])), nil
		}
		return value, nil
	}
	decode := func(underlying lua.Field) (lua.Field, error) {
		if isFixed {
			return cellcodec.FromBytes(uuid.UUID([]byte(underlying.Text)).String()), nil
		}
		return underlying, nil
	}
	return &logicalType{toUnderlying: encode, fromUnderlying: decode}
}

var durationPattern = regexp.MustCompile(`^P(\d+)M(\d+)DT(\d+)(?:\.(\d{1,3}))?S$`)

// encodeDuration writes months, days and milliseconds, each as a little-endian uint32.
func encodeDuration(value lua.Field) (lua.Field, error) {
	groups := durationPattern.FindStringSubmatch(value.Text)
	if groups == nil {
		return value, cellcodec.NewTypeError(`duration such as "P1M2DT3.5S"`, value)
	}
	var encoded []byte
	for _, digits := range []string{groups[1], groups[2], groups[3] + (groups[4] + "000")[:3]} {
		n, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return value, fmt.Errorf("%s has more than %d months, days or milliseconds",
				cellcodec.Describe(value), uint32(math.MaxUint32))
		}
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(n))
	}
	return cellcodec.FromBytes(string(encoded)), nil
}

func decodeDuration(underlying lua.Field) (lua.Field, error) {
	d := library.DurationFromBytes([]byte(underlying.Text))
	return cellcodec.FromBytes(string(calendar.AppendDuration(nil, d.Months, d.Days, d.Milliseconds))), nil
}
