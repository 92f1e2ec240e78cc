package calendar

import (
	"fmt"
	"time"
)

// NanosPerSecond is the number of nanoseconds in a second.
const NanosPerSecond = 1_000_000_000

// AppendDate writes a date in ISO 8601. A year outside 0 to 9999 has a sign.
func AppendDate(dst []byte, daysSince1970 int64) []byte {
	year, month, dayOfMonth := time.Unix(daysSince1970*secondsPerDay, 0).UTC().Date()
	dst = appendYear(dst, year)
	return appendTwoDigits(append(appendTwoDigits(append(dst, '-'), int(month)), '-'), dayOfMonth)
}

func appendYear(dst []byte, year int) []byte {
	if year < 0 || year > 9999 {
		return fmt.Appendf(dst, "%+05d", year)
	}
	return appendTwoDigits(appendTwoDigits(dst, year/100), year%100)
}

// AppendTimeOfDay writes ticks since midnight in ISO 8601. A value outside one day keeps its sign and all its hours.
func AppendTimeOfDay(dst []byte, ticks, ticksPerSecond int64) []byte {
	seconds, fraction := ticks/ticksPerSecond, ticks%ticksPerSecond
	if ticks < 0 {
		dst, seconds, fraction = append(dst, '-'), -seconds, -fraction
	}
	if hours := seconds / 3600; hours < 100 {
		dst = appendTwoDigits(dst, int(hours))
	} else {
		dst = fmt.Append(dst, hours)
	}
	dst = appendTwoDigits(append(dst, ':'), int(seconds/60%60))
	dst = appendTwoDigits(append(dst, ':'), int(seconds%60))
	return appendFraction(dst, uint32(fraction*(NanosPerSecond/ticksPerSecond)))
}

// AppendDuration writes an interval of Parquet or a duration of Avro in ISO 8601.
func AppendDuration(dst []byte, months, days, millis uint32) []byte {
	dst = fmt.Appendf(dst, "P%dM%dDT%d", months, days, millis/1000)
	return append(appendFraction(dst, millis%1000*1000_000), 'S')
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendFraction appends nanos as a decimal fraction of a second, without trailing zeros.
func appendFraction(dst []byte, nanos uint32) []byte {
	if nanos > 0 {
		dst = append(dst, '.')
	}
	for ; nanos > 0; nanos = nanos % 1e8 * 10 {
		dst = append(dst, byte('0'+nanos/1e8))
	}
	return dst
}
