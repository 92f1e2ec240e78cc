package parquet

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/stdlib/calendar"
)

const (
	secondsPerDay   = 24 * 60 * 60
	nanosPerSecond  = 1_000_000_000
	julianDayOf1970 = 2440588
)

// A timeFormatter formats tick counts of one time unit as ISO 8601.
type timeFormatter struct {
	ticksPerSecond int64
	zone           string
	rebase         rebaser // nil if timestamps need no calendar or time zone conversion
}

func newTimeFormatter(unit schema.TimeUnitType, isUTC bool) timeFormatter {
	c := timeFormatter{ticksPerSecond: nanosPerSecond}
	switch unit {
	case schema.TimeUnitMillis:
		c.ticksPerSecond = 1000
	case schema.TimeUnitMicros:
		c.ticksPerSecond = 1000_000
	}
	if isUTC {
		c.zone = "Z"
	}
	return c
}

func (c timeFormatter) appendTimestamp(dst []byte, ticks int64) []byte {
	return c.appendAfterDay(dst, 0, ticks)
}

// appendAfterDay appends the timestamp that is ticks after the start of day, in days since 1970.
func (c timeFormatter) appendAfterDay(dst []byte, day, ticks int64) []byte {
	ticksPerDay := c.ticksPerSecond * secondsPerDay
	extraDays, ticks := divideFloor(ticks, ticksPerDay)
	day += extraDays
	if c.rebase != nil {
		var second int64
		day, second = divideFloor(c.rebase(day*secondsPerDay+ticks/c.ticksPerSecond), secondsPerDay)
		ticks = second*c.ticksPerSecond + ticks%c.ticksPerSecond
	}
	return c.appendTime(append(calendar.AppendDate(dst, day), 'T'), ticks)
}

// appendTime appends a time of day. Some writers use the type for durations, so the sign and hours over 23 are
// preserved.
func (c timeFormatter) appendTime(dst []byte, ticks int64) []byte {
	return append(calendar.AppendTimeOfDay(dst, ticks, c.ticksPerSecond), c.zone...)
}

func appendHybridDate(dst []byte, day int32) []byte {
	return calendar.AppendDate(dst, rebaseDay(int64(day)))
}

// appendInt96 appends Impala's timestamp, i64 nanoseconds | i32 Julian day, which has no time zone.
func (c timeFormatter) appendInt96(dst []byte, value parquet.Int96) []byte {
	nanos, julianDay := int64(binary.LittleEndian.Uint64(value[:])), int64(int32(binary.LittleEndian.Uint32(value[8:])))
	if julianDay < 0 {
		// Spark's microsecond count overflows for extreme years, and the same overflow here restores it.
		micros := (julianDay-julianDayOf1970)*secondsPerDay*1000_000 + nanos/1000
		return timeFormatter{ticksPerSecond: 1000_000, rebase: c.rebase}.appendTimestamp(dst, micros)
	}
	return c.appendAfterDay(dst, julianDay-julianDayOf1970, nanos)
}

// appendInterval writes u32 months | u32 days | u32 milliseconds as an ISO 8601 duration.
func appendInterval(dst []byte, value []byte) []byte {
	months := binary.LittleEndian.Uint32(value)
	days := binary.LittleEndian.Uint32(value[4:])
	millis := binary.LittleEndian.Uint32(value[8:])
	return calendar.AppendDuration(dst, months, days, millis)
}
