package calendar

import (
	"errors"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// Parse reads a time with no layout: ISO 8601, any other format with the year first, or one that names the month.
func Parse(text string, opts Options) (int64, error) {
	s := scanner{rest: text}
	s.skipSpaces()
	if s.rest == "" {
		return 0, errors.New("it is empty")
	}
	if err := s.scanDateTime(); err != nil {
		return 0, err
	}
	return s.toEpochMillis(opts)
}

var (
	errUnknownFormat = diag.Errorf("it is not a date in ISO 8601 or with its month's name").
				WithHint(`pass its format, as in time.parse(text, "%%d/%%m/%%Y %%H:%%M")`)
	errAmbiguousOrder = diag.Errorf("it could have the day or the month first").
				WithHint(`pass its format, such as "%%d/%%m/%%Y" or "%%m/%%d/%%Y"`)
	errMissingCentury = diag.Errorf("it has no four-digit year").
				WithHint("pass its format; %%y reads 69 to 99 as 19xx, and 00 to 68 as 20xx")
	errNumericInput = diag.Errorf("it is a number, not a date").
			WithHint(`pass the format "%%s" for seconds since 1970, or one such as "%%Y%%m%%d%%H%%M"`)
)

func (s *scanner) scanDateTime() error {
	if s.rest != "" && isLetter(s.rest[0]) && s.scanWeekdayName() {
		s.scanSeparator()
	}
	var err error
	switch s.countLeadingDigits() {
	case 0:
		err = s.scanMonthFirstDate()
	case 1, 2:
		err = s.scanDayFirstDate()
	case 4:
		err = s.scanYearFirstDate()
	case 8:
		s.scanNumber(&s.year, 4, 4)
		s.scanNumber(&s.month, 2, 2)
		s.scanNumber(&s.day, 2, 2)
		// Reject a year below 1300, which could be the day and month of a year-last date such as 01021012.
		if s.year < 1300 {
			return errAmbiguousOrder
		}
		err = s.scanTimeAfterDate()
	default:
		return errNumericInput
	}
	s.skipSpaces()
	if err == nil && s.rest != "" {
		return errUnknownFormat
	}
	return err
}

// scanSeparator consumes a separator between date fields.
func (s *scanner) scanSeparator() bool {
	initialLength := len(s.rest)
	_ = s.acceptByte('-') || s.acceptByte('/') || s.acceptByte('.')
	s.acceptByte(',')
	s.skipSpaces()
	return len(s.rest) < initialLength
}

func (s *scanner) scanDayOfMonth() bool {
	if s.countLeadingDigits() > 2 || !s.scanNumber(&s.day, 1, 2) {
		return false
	}
	if len(s.peekWord()) == 2 {
		_ = s.acceptFold("st") || s.acceptFold("nd") || s.acceptFold("rd") || s.acceptFold("th")
	}
	return true
}

func (s *scanner) scanFullYear() error {
	switch s.countLeadingDigits() {
	case 4:
		s.scanNumber(&s.year, 4, 4)
		return nil
	case 0, 2:
		return errMissingCentury
	}
	return errUnknownFormat
}

// scanYearFirstDate reads 2024-03-05 and 2024/Mar/5.
func (s *scanner) scanYearFirstDate() error {
	s.scanNumber(&s.year, 4, 4)
	if !s.scanSeparator() || !s.scanNumber(&s.month, 1, 2) && !s.scanMonthName() || !s.scanSeparator() ||
		!s.scanDayOfMonth() {
		return errUnknownFormat
	}
	return s.scanTimeAfterDate()
}

// scanDayFirstDate reads 5 March 2024, 05-MAR-2024 and 05MAR2024.
func (s *scanner) scanDayFirstDate() error {
	s.scanDayOfMonth()
	if s.scanSeparator() && s.countLeadingDigits() > 0 {
		return errAmbiguousOrder
	}
	s.acceptFold("of ")
	if !s.scanMonthName() {
		return errUnknownFormat
	}
	s.scanSeparator()
	if err := s.scanFullYear(); err != nil {
		return err
	}
	return s.scanTimeAfterDate()
}

// scanMonthFirstDate reads March 5, 2024, and the format of C and Java: Mar 5 10:00:00 UTC 2024.
func (s *scanner) scanMonthFirstDate() error {
	if !s.scanMonthName() {
		return errUnknownFormat
	}
	s.scanSeparator()
	if !s.scanDayOfMonth() || !s.scanSeparator() && s.rest != "" {
		return errUnknownFormat
	}
	if n := s.countLeadingDigits(); n <= 2 && strings.HasPrefix(s.rest[n:], ":") {
		if !s.scanTimeOfDay() {
			return errUnknownFormat
		}
		s.skipSpaces()
		return s.scanFullYear()
	}
	if err := s.scanFullYear(); err != nil {
		return err
	}
	return s.scanTimeAfterDate()
}

func (s *scanner) scanTimeAfterDate() error {
	hasSeparator := s.acceptByte('T') || s.acceptByte(',') || s.acceptByte(':') || s.acceptByte('_')
	s.skipSpaces()
	if s.rest == "" && !hasSeparator {
		return nil
	}
	if !hasSeparator && s.countLeadingDigits() == 4 {
		return errUnknownFormat // a second year, or a time
	}
	if s.countLeadingDigits() == 0 {
		// A sign after the date is not parsed as an offset, since it may precede a time: 2024-03-05-10:30.
		if !hasSeparator && isUTC(s.peekWord()) && s.scanZone() {
			return nil
		}
		s.acceptFold("at ")
	}
	if !s.scanTimeOfDay() {
		return errUnknownFormat
	}
	return nil
}

// scanTimeOfDay reads 10:30, 10:30:15.5, 103015 or 10 AM, and any zone after it.
func (s *scanner) scanTimeOfDay() bool {
	var hasMinute, hasSecond bool
	switch n := s.countLeadingDigits(); n {
	case 1, 2:
		s.scanNumber(&s.hour, 1, 2)
		hasMinute = s.acceptByte(':')
		if hasMinute && !s.scanNumber(&s.minute, 1, 2) {
			return false
		}
		hasSecond = s.acceptByte(':')
		if hasSecond && !s.scanNumber(&s.second, 1, 2) {
			return false
		}
	case 4, 6:
		hasMinute = s.scanNumber(&s.hour, 2, 2) && s.scanNumber(&s.minute, 2, 2)
		hasSecond = s.scanNumber(&s.second, 2, 2)
	default:
		return false
	}
	if s.countLeadingDigits() > 0 || hasSecond && (s.acceptByte('.') || s.acceptByte(',')) && !s.scanFraction() {
		return false
	}
	s.skipSpaces()
	if s.rest == "" {
		return hasMinute
	}
	if len(s.peekWord()) <= 2 && s.scanMeridiem() {
		s.skipSpaces()
	} else if !hasMinute {
		return false
	}
	if s.scanZone() && s.hasOffset {
		s.skipZoneComment()
	}
	return true
}

// skipZoneComment skips the zone name that Java, JavaScript and Go print after an offset.
func (s *scanner) skipZoneComment() {
	s.skipSpaces()
	for _, pair := range [...]string{"[]", "()"} {
		if end := strings.IndexByte(s.rest, pair[1]); end > 0 && s.rest[0] == pair[0] {
			s.rest = s.rest[end+1:]
			return
		}
	}
	if word := s.peekWord(); len(word) >= 3 && len(word) <= 5 && word == strings.ToUpper(word) {
		s.rest = s.rest[len(word):]
	}
}
