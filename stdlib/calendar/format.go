package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hferry/hferry/lua/diag"
)

// MaxExpansionFactor bounds the bytes that formatting writes for each byte of a format.
const MaxExpansionFactor = 16

// AppendISO writes ISO 8601, with milliseconds unless they are zero, and Z for UTC.
func AppendISO(dst []byte, t time.Time) []byte {
	dst, _ = AppendFormat(appendYear(dst, t.Year()), "-%m-%dT%H:%M:%S", t)
	if t.Nanosecond() != 0 {
		dst, _ = AppendFormat(dst, ".%L", t)
	}
	if _, offset := t.Zone(); offset != 0 {
		return appendOffset(dst, offset, ":")
	}
	return append(dst, 'Z')
}

// AppendFormat writes t as strftime does, but with four digits in every year. It adds %L for milliseconds, %f for
// microseconds, %:z for an offset with a colon and %-d for a number with no padding, and returns an error for an
// unknown conversion.
func AppendFormat(dst []byte, format string, t time.Time) ([]byte, error) {
	if !strings.Contains(format, "%") {
		return dst, diag.Errorf("it has no conversion specifier").
			WithHint(`write it as strftime does, such as "%%Y-%%m-%%d %%H:%%M:%%S"`)
	}
	fields := newTimeFields(t, 4)
	return fields.appendFormat(dst, format, true)
}

// AppendStrftime writes t as os.date does with the GNU C library: an unknown conversion is copied verbatim.
func AppendStrftime(dst []byte, format string, t time.Time) []byte {
	fields := newTimeFields(t, 1)
	dst, _ = fields.appendFormat(dst, format, false)
	return dst
}

// A timeFields is a time with its calendar fields precomputed.
type timeFields struct {
	time.Time
	year, day, hour, minute, second int
	month                           time.Month
	yearWidth                       int
}

func newTimeFields(t time.Time, yearWidth int) timeFields {
	fields := timeFields{Time: t, yearWidth: yearWidth}
	fields.year, fields.month, fields.day = t.Date()
	fields.hour, fields.minute, fields.second = t.Clock()
	return fields
}

func (fields *timeFields) appendFormat(dst []byte, format string, isExtended bool) ([]byte, error) {
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			dst = append(dst, format[i])
			continue
		}
		start := i
		var flag, verb byte
		if isExtended && i+1 < len(format) && (format[i+1] == '-' || format[i+1] == ':') {
			i++
			flag = format[i]
		}
		if i+1 < len(format) {
			i++
			verb = format[i]
		}
		if n, width, padding := fields.getNumericField(verb, isExtended); width > 0 && flag != ':' {
			if flag == '-' {
				width = 0
			}
			dst = appendPadded(dst, n, width, padding)
		} else if appended, ok := fields.appendText(dst, flag, verb); ok {
			dst = appended
		} else if isExtended {
			return dst, fmt.Errorf("it has the unknown conversion %q", format[start:i+1])
		} else {
			dst = append(dst, format[start:i+1]...)
		}
	}
	return dst, nil
}

// getNumericField returns the value of a numeric conversion, or a width of 0.
func (fields *timeFields) getNumericField(verb byte, isExtended bool) (n, width int, padding byte) {
	switch verb {
	case 'Y':
		return fields.year, fields.yearWidth, '0'
	case 'C':
		return fields.year / 100, (fields.yearWidth + 1) / 2, '0'
	case 'y':
		return (fields.year%100 + 100) % 100, 2, '0'
	case 'm':
		return int(fields.month), 2, '0'
	case 'd':
		return fields.day, 2, '0'
	case 'e':
		return fields.day, 2, ' '
	case 'j':
		return fields.YearDay(), 3, '0'
	case 'H':
		return fields.hour, 2, '0'
	case 'k':
		return fields.hour, 2, ' '
	case 'I':
		return (fields.hour+11)%12 + 1, 2, '0'
	case 'l':
		return (fields.hour+11)%12 + 1, 2, ' '
	case 'M':
		return fields.minute, 2, '0'
	case 'S':
		return fields.second, 2, '0'
	case 's':
		return int(fields.Unix()), 1, '0'
	case 'L':
		if isExtended {
			return fields.Nanosecond() / 1e6, 3, '0'
		}
	case 'f':
		if isExtended {
			return fields.Nanosecond() / 1e3, 6, '0'
		}
	case 'u', 'w', 'U', 'W', 'V', 'G', 'g':
		n, width = fields.getWeekField(verb)
		return n, width, '0'
	}
	return 0, 0, 0
}

func (fields *timeFields) getWeekField(verb byte) (n, width int) {
	daysSinceSunday := int(fields.Weekday())
	daysSinceMonday := (daysSinceSunday + 6) % 7
	year, week := fields.ISOWeek()
	switch verb {
	case 'u':
		return daysSinceMonday + 1, 1
	case 'w':
		return daysSinceSunday, 1
	case 'U':
		return (fields.YearDay() + 6 - daysSinceSunday) / 7, 2
	case 'W':
		return (fields.YearDay() + 6 - daysSinceMonday) / 7, 2
	case 'G':
		return year, fields.yearWidth
	case 'g':
		return (year%100 + 100) % 100, 2
	}
	return week, 2
}

func (fields *timeFields) appendText(dst []byte, flag, verb byte) ([]byte, bool) {
	if flag != 0 && (flag != ':' || verb != 'z') {
		return dst, false
	}
	switch verb {
	case '%':
		return append(dst, '%'), true
	case 'a':
		return append(dst, fields.Weekday().String()[:3]...), true
	case 'A':
		return append(dst, fields.Weekday().String()...), true
	case 'b', 'h':
		return append(dst, fields.month.String()[:3]...), true
	case 'B':
		return append(dst, fields.month.String()...), true
	case 'p':
		return fields.AppendFormat(dst, "PM"), true
	case 'P':
		return fields.AppendFormat(dst, "pm"), true
	case 'z':
		_, offset := fields.Zone()
		if flag == ':' {
			return appendOffset(dst, offset, ":"), true
		}
		return appendOffset(dst, offset, ""), true
	case 'Z':
		return fields.AppendFormat(dst, "MST"), true
	}
	expansion, ok := compositeConversions[verb]
	dst, _ = fields.appendFormat(dst, expansion, false)
	return dst, ok
}

func appendOffset(dst []byte, offset int, colon string) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendPadded(append(dst, sign), offset/3600, 2, '0')
	dst = appendPadded(append(dst, colon...), offset/60%60, 2, '0')
	if offset%60 != 0 {
		dst = appendPadded(append(dst, colon...), offset%60, 2, '0')
	}
	return dst
}

func appendPadded(dst []byte, n, width int, padding byte) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, padding)
	}
	return append(dst, digits...)
}
