package calendar

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ParseNanos is Parse at nanosecond precision, and also reads the signed years of AppendDate. The result is in UTC.
// hasZone reports whether text has a zone or an offset.
func ParseNanos(text string) (t time.Time, hasZone bool, err error) {
	const maxFractionDigits = 9
	text, extraYears := normalizeYear(text)
	s := scanner{rest: strings.TrimSpace(text)}
	if err := s.scanDateTime(); err != nil {
		return t, false, err
	}
	fraction := strings.TrimRight(s.fractionDigits, "0")
	if len(fraction) > maxFractionDigits {
		return t, false, errors.New("the fraction of a second exceeds nanosecond precision")
	}
	nanos, _ := strconv.ParseInt(fraction+strings.Repeat("0", maxFractionDigits-len(fraction)), 10, 64) // all digits
	epochMillis, err := s.toEpochMillis(Options{Truncate: true})
	t = time.UnixMilli(epochMillis).UTC().Add(time.Duration(nanos)%time.Millisecond).AddDate(extraYears, 0, 0)
	return t, s.hasOffset || s.zoneName != "", err
}

// normalizeYear replaces a signed year by a four-digit one with the same calendar, and returns their difference.
func normalizeYear(text string) (normalized string, extraYears int) {
	const yearsPerCycle = 400
	s := scanner{rest: text}
	var year int
	if !s.acceptByte('+') && !s.acceptByte('-') || !s.scanNumber(&year, 4, 9) || !strings.HasPrefix(s.rest, "-") {
		return text, 0
	}
	if text[0] == '-' {
		year = -year
	}
	equivalentYear := 2400 + year%yearsPerCycle
	return strconv.Itoa(equivalentYear) + s.rest, year - equivalentYear
}
