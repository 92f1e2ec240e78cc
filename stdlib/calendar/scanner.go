package calendar

import (
	"strings"
	"time"
)

// A scanner parses the fields of a time from text into a parsedTime. A method that fails consumes nothing.
type scanner struct {
	rest string
	parsedTime
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// countLeadingDigits returns the number of digits at the start of s.rest.
func (s *scanner) countLeadingDigits() int {
	n := 0
	for n < len(s.rest) && isDigit(s.rest[n]) {
		n++
	}
	return n
}

// peekWord returns the letters at the start of s.rest, without consuming them.
func (s *scanner) peekWord() string {
	n := 0
	for n < len(s.rest) && isLetter(s.rest[n]) {
		n++
	}
	return s.rest[:n]
}

func (s *scanner) scanNumber(destination *int, minDigits, maxDigits int) bool {
	n, value := 0, 0
	for ; n < maxDigits && n < len(s.rest) && isDigit(s.rest[n]); n++ {
		value = value*10 + int(s.rest[n]-'0')
	}
	if n < minDigits {
		return false
	}
	*destination, s.rest = value, s.rest[n:]
	return true
}

// acceptByte consumes c, or if that is a letter, either of its cases.
func (s *scanner) acceptByte(c byte) bool {
	if s.rest == "" || s.rest[0] != c && (!isLetter(c) || s.rest[0]^0x20 != c) {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) acceptFold(text string) bool {
	if len(s.rest) < len(text) || !strings.EqualFold(s.rest[:len(text)], text) {
		return false
	}
	s.rest = s.rest[len(text):]
	return true
}

// skipSpaces consumes white space, including the no-break spaces that spreadsheets and Java write before AM and PM.
func (s *scanner) skipSpaces() bool {
	initialLength := len(s.rest)
	for s.rest != "" {
		if c := s.rest[0]; c == ' ' || '\t' <= c && c <= '\r' {
			s.rest = s.rest[1:]
		} else if c < 0x80 || !s.acceptFold("\u00a0") && !s.acceptFold("\u202f") {
			break
		}
	}
	return len(s.rest) < initialLength
}

// scanName consumes an English name, or at least its first three letters.
func (s *scanner) scanName(fullName string) bool {
	n := 0
	for n < len(fullName) && n < len(s.rest) && s.rest[n]|0x20 == fullName[n]|0x20 {
		n++
	}
	if n >= 3 {
		s.rest = s.rest[n:]
	}
	return n >= 3
}

func (s *scanner) scanMonthName() bool {
	for month := time.January; month <= time.December; month++ {
		if s.scanName(month.String()) {
			s.month = int(month)
			return true
		}
	}
	return false
}

func (s *scanner) scanWeekdayName() bool {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if s.scanName(weekday.String()) {
			s.weekday, s.hasWeekday = weekday, true
			return true
		}
	}
	return false
}

func (s *scanner) scanMeridiem() bool {
	switch {
	case s.acceptFold("am") || s.acceptFold("a.m."):
		s.meridiem = am
	case s.acceptFold("pm") || s.acceptFold("p.m."):
		s.meridiem = pm
	default:
		return false
	}
	return true
}

// scanFraction consumes the digits after a decimal point.
func (s *scanner) scanFraction() bool {
	digits := s.rest[:s.countLeadingDigits()]
	for i, scale := 0, 100; i < len(digits); i, scale = i+1, scale/10 {
		s.millis += int(digits[i]-'0') * scale
		s.hasSubMillis = s.hasSubMillis || scale == 0 && digits[i] != '0'
	}
	s.fractionDigits, s.rest = digits, s.rest[len(digits):]
	return digits != ""
}

// scanOffset consumes +2, +02, +0200, +02:00 or +02:00:00.
func (s *scanner) scanOffset() bool {
	lookahead := scanner{rest: s.rest}
	sign := 1
	if lookahead.acceptByte('-') || lookahead.acceptFold("\u2212") {
		sign = -1
	} else if !lookahead.acceptByte('+') {
		return false
	}
	var hours, minutes, seconds int
	ok := false
	switch lookahead.countLeadingDigits() {
	case 1, 2:
		ok = lookahead.scanNumber(&hours, 1, 2) &&
			(!lookahead.acceptByte(':') || lookahead.scanNumber(&minutes, 2, 2) &&
				(!lookahead.acceptByte(':') || lookahead.scanNumber(&seconds, 2, 2)))
	case 4, 6:
		ok = lookahead.scanNumber(&hours, 2, 2) && lookahead.scanNumber(&minutes, 2, 2)
		lookahead.scanNumber(&seconds, 2, 2)
	}
	if !ok || hours > 18 || minutes > 59 || seconds > 59 {
		return false
	}
	s.rest, s.offsetSeconds, s.hasOffset = lookahead.rest, sign*(hours*3600+minutes*60+seconds), true
	return true
}

// scanZone consumes an offset, Z, UTC, GMT+2, an abbreviation or a name such as Europe/Paris.
func (s *scanner) scanZone() bool {
	if s.scanOffset() {
		return true
	}
	word := s.peekWord()
	switch after := s.rest[len(word):]; {
	case isUTC(word):
		s.rest = after
		if !s.scanOffset() {
			s.hasOffset = true
		}
		return true
	case word != "" && strings.HasPrefix(after, "/"):
		word = s.rest[:strings.IndexAny(s.rest+" ", " ]),")]
	case len(word) < 3 || len(word) > 5 || word != strings.ToUpper(word):
		return false
	}
	s.zoneName, s.rest = word, s.rest[len(word):]
	return true
}
