package cellcodec

import (
	"fmt"
	"time"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/calendar"
)

// SecondsPerDay is the length of a day with no leap second.
const SecondsPerDay = 24 * 60 * 60

// FromTime returns the ISO 8601 text of t, which must be in UTC. A local time has no "Z".
func FromTime(t time.Time, isLocal bool) lua.Field {
	second := (t.Unix()%SecondsPerDay + SecondsPerDay) % SecondsPerDay
	text := calendar.AppendDate(make([]byte, 0, 40), (t.Unix()-second)/SecondsPerDay)
	nanos := second*calendar.NanosPerSecond + int64(t.Nanosecond())
	text = calendar.AppendTimeOfDay(append(text, 'T'), nanos, calendar.NanosPerSecond)
	if !isLocal {
		text = append(text, 'Z')
	}
	return FromBytes(string(text))
}

// ToTime converts text, or a number of milliseconds since 1970, to a time in UTC. Text with no zone is in UTC, and the
// text of a local time must have none.
func ToTime(value lua.Field, isLocal bool) (time.Time, error) {
	if value.Kind == lua.Number {
		ms, err := ToInt(value, 64)
		t := time.UnixMilli(ms).UTC()
		if err == nil && (t.Year() < 0 || t.Year() > 9999) {
			err = diag.Errorf("%d is outside the years 0 to 9999", ms).WithHint("pass milliseconds, or ISO 8601 text")
		}
		return t, err
	}
	if value.Kind != lua.String {
		return time.Time{}, NewTypeError("time", value)
	}
	t, hasZone, err := calendar.ParseNanos(value.Text)
	if err != nil {
		return t, diag.Errorf("%s is not a valid time", Describe(value)).
			WithHint("pass ISO 8601 text, or the result of time.parse")
	}
	if hasZone && isLocal {
		return t, fmt.Errorf("%s has a zone, which the type cannot store", Describe(value))
	}
	return t, nil
}
