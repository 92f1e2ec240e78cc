package calendar

import (
	"fmt"
	"time"

	"github.com/hferry/hferry/lua/diag"
)

// Options resolve ambiguities in the text of a time.
type Options struct {
	Zone     *time.Location // for text with no zone or offset of its own; nil is UTC
	DST      DSTPolicy
	Truncate bool // drop digits past the millisecond; otherwise any but zeros are an error
}

type meridiem uint8

const (
	am meridiem = iota + 1
	pm
)

// A parsedTime holds the fields of a time, before validation.
type parsedTime struct {
	year, month, day     int
	hour, minute, second int
	millis               int
	hasSubMillis         bool   // the fraction has non-zero sub-millisecond digits
	fractionDigits       string // all the digits after the seconds
	meridiem             meridiem

	hasYearDay, hasWeekday, hasOffset bool

	yearDay       int
	weekday       time.Weekday
	epoch         int64 // seconds from 1970
	epochSign     int64 // 0 if there is no epoch
	offsetSeconds int
	zoneName      string // an abbreviation, or a name with a slash
}

// toEpochMillis validates r, and returns it as milliseconds since 1970.
func (r *parsedTime) toEpochMillis(opts Options) (int64, error) {
	if r.hasSubMillis && !opts.Truncate {
		return 0, diag.Errorf("it is finer than a millisecond").
			WithHint("to drop the extra digits, pass { truncate = true } after the zone, as in time.parse(text, " +
				"nil, nil, { truncate = true })")
	}
	if r.epochSign != 0 {
		return r.epochSign * (r.epoch*1000 + int64(r.millis)), nil
	}
	dateSeconds, err := r.toDateSeconds()
	if err != nil {
		return 0, err
	}
	secondOfDay, err := r.toSecondOfDay()
	if err != nil {
		return 0, err
	}
	seconds, err := r.applyZone(dateSeconds+int64(secondOfDay), opts)
	return seconds*1000 + int64(r.millis), err
}

// toDateSeconds returns midnight of the date in seconds since 1970, without a zone offset.
func (r *parsedTime) toDateSeconds() (int64, error) {
	if r.month < 1 || r.month > 12 {
		return 0, fmt.Errorf("invalid month %d", r.month)
	}
	month := time.Month(r.month)
	t := time.Date(r.year, month, r.day, 0, 0, 0, 0, time.UTC)
	if r.day < 1 || r.day > 28 && t.Day() != r.day {
		return 0, fmt.Errorf("%s %d has no day %d", month, r.year, r.day)
	}
	if r.hasYearDay {
		t = t.AddDate(0, 0, r.yearDay-1)
		if t.Year() != r.year {
			return 0, fmt.Errorf("%d has no day %d", r.year, r.yearDay)
		}
	}
	if r.hasWeekday && t.Weekday() != r.weekday {
		return 0, fmt.Errorf("%s is a %s, not a %s", t.Format(time.DateOnly), t.Weekday(), r.weekday)
	}
	return t.Unix(), nil
}

// toSecondOfDay returns the seconds since midnight.
func (r *parsedTime) toSecondOfDay() (int, error) {
	hour := r.hour
	switch {
	case hour > 23:
		return 0, fmt.Errorf("invalid hour %d", hour)
	case r.meridiem == am && hour > 12, r.meridiem == pm && hour == 0:
		return 0, fmt.Errorf("hour %d contradicts its AM or PM", hour)
	case r.minute > 59:
		return 0, fmt.Errorf("invalid minute %d", r.minute)
	case r.second > 59:
		return 0, fmt.Errorf("invalid second %d: Unix time has no leap seconds", r.second)
	case r.meridiem == am && hour == 12:
		hour = 0
	case r.meridiem == pm && hour < 12:
		hour += 12
	}
	return hour*3600 + r.minute*60 + r.second, nil
}

func (r *parsedTime) applyZone(localSeconds int64, opts Options) (int64, error) {
	if r.hasOffset {
		return localSeconds - int64(r.offsetSeconds), nil
	}
	zone := opts.Zone
	if zone == nil {
		zone = time.UTC
	}
	if !isZoneName(r.zoneName) {
		return toUTC(localSeconds, zone, r.zoneName, opts.DST)
	}
	zone, err := LoadZone(r.zoneName)
	if err != nil {
		return 0, err
	}
	return toUTC(localSeconds, zone, "", opts.DST)
}
