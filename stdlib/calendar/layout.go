package calendar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// A Layout is a compiled strptime format.
type Layout struct {
	directives []directive
}

type directive struct {
	verb               byte // 0 for the literal, ' ' for white space
	literal            byte
	isAdjacentToNumber bool // the directive has no separator, so its width is fixed
}

// compositeConversions maps a conversion to the format that it abbreviates.
var compositeConversions = map[byte]string{
	'c': "%a %b %e %H:%M:%S %Y", 'D': "%m/%d/%y", 'F': "%Y-%m-%d", 'r': "%I:%M:%S %p", 'R': "%H:%M",
	'T': "%H:%M:%S", 'x': "%m/%d/%y", 'X': "%H:%M:%S", 'n': "\n", 't': "\t",
}

// fieldNames maps a conversion to the name of its field, for error messages.
var fieldNames = map[byte]string{
	'Y': "year", 'y': "year", 'm': "month", 'b': "month's name", 'B': "month's name", 'h': "month's name",
	'd': "day", 'e': "day", 'j': "day of the year", 'a': "weekday", 'A': "weekday",
	'H': "hour", 'k': "hour", 'I': "hour", 'l': "hour", 'p': "AM or PM", 'P': "AM or PM",
	'M': "minute", 'S': "second", 'f': "fraction of a second", 'L': "milliseconds", 's': "seconds since 1970",
	'z': "offset", 'Z': "zone",
}

// CompileLayout compiles a strptime format. It returns an error if format does not determine a date, or has a field
// twice.
func CompileLayout(format string) (*Layout, error) {
	var l Layout
	if err := l.appendDirectives(strings.TrimSpace(format)); err != nil {
		return nil, err
	}
	for i := 1; i < len(l.directives); i++ {
		if a, b := &l.directives[i-1], &l.directives[i]; a.isNumber() && b.isNumber() {
			a.isAdjacentToNumber, b.isAdjacentToNumber = true, true
		}
	}
	return &l, l.validate()
}

func (current directive) isNumber() bool {
	return strings.IndexByte("YymdejHkIlMSfL", current.verb) >= 0
}

func (l *Layout) appendDirectives(format string) error {
	for s := (scanner{rest: format}); s.rest != ""; {
		if s.skipSpaces() {
			if len(l.directives) > 0 && l.directives[len(l.directives)-1].verb != ' ' {
				l.directives = append(l.directives, directive{verb: ' '})
			}
			continue
		}
		if !s.acceptByte('%') || strings.HasPrefix(s.rest, "%") {
			l.directives, s.rest = append(l.directives, directive{literal: s.rest[0]}), s.rest[1:]
			continue
		}
		_ = s.acceptByte('-') || s.acceptByte(':')
		if s.rest == "" {
			return errors.New("it ends with an incomplete conversion specifier")
		}
		verb := s.rest[0]
		s.rest = s.rest[1:]
		if expansion, ok := compositeConversions[verb]; ok {
			_ = l.appendDirectives(expansion) // every expansion is a valid format
		} else if fieldNames[verb] != "" {
			l.directives = append(l.directives, directive{verb: verb})
		} else {
			return fmt.Errorf("it has the unknown conversion %q", []byte{'%', verb})
		}
	}
	return nil
}

// countDirectives returns the number of directives whose verb is in verbs.
func (l *Layout) countDirectives(verbs string) (n int) {
	for _, current := range l.directives {
		if strings.IndexByte(verbs, current.verb) >= 0 {
			n++
		}
	}
	return n
}

func (l *Layout) validate() error {
	const hint = "write it as strptime does, such as \"%Y-%m-%d %H:%M:%S\": %m is the month, and %M the minute"
	for _, verbs := range []string{"Yys", "mbBhjs", "dejs", "HkIls", "Ms", "Ss", "fL", "pPs", "aAs", "z", "Z"} {
		if l.countDirectives(verbs) > 1 {
			return diag.Wrap(errors.New("it has the "+fieldNames[verbs[0]]+" twice")).WithHint("%s", hint)
		}
	}
	dependencies := [][2]string{
		{"de", "mbBh"},
		{"HkIl", "dej"},
		{"M", "HkIl"},
		{"S", "M"},
		{"fL", "Ss"},
		{"Il", "pP"},
		{"pP", "HkIl"},
	}
	for _, dependency := range dependencies {
		if l.countDirectives(dependency[0]) > 0 && l.countDirectives(dependency[1]) == 0 {
			present, missing := fieldNames[dependency[0][0]], fieldNames[dependency[1][0]]
			return diag.Errorf("it has the %s but no %s", present, missing).WithHint("%s", hint)
		}
	}
	if l.countDirectives("Yys") == 0 {
		return diag.Wrap(errors.New("it has no year")).WithHint("%s", hint)
	}
	return nil
}

// Parse parses text. An omitted month or day defaults to 1, and any other omitted field to 0.
func (l *Layout) Parse(text string, opts Options) (int64, error) {
	s := scanner{rest: text, month: 1, day: 1}
	s.skipSpaces()
	for _, current := range l.directives {
		if !s.scanDirective(current) {
			return 0, s.newMismatchError(current)
		}
	}
	s.skipSpaces()
	if s.rest != "" {
		return 0, fmt.Errorf("unexpected trailing text %.40q", s.rest)
	}
	return s.toEpochMillis(opts)
}

func (s *scanner) newMismatchError(current directive) error {
	expected := "the " + fieldNames[current.verb]
	switch current.verb {
	case 0:
		expected = fmt.Sprintf("%q", []byte{current.literal})
	case ' ':
		expected = "a space"
	case 'Y':
		expected = "a four-digit year"
	}
	if s.rest == "" {
		return fmt.Errorf("expected %s, but found end of input", expected)
	}
	return fmt.Errorf("expected %s, but found %.40q", expected, s.rest)
}

func (s *scanner) scanDirective(current directive) bool {
	minDigits := 1
	if current.isAdjacentToNumber {
		minDigits = 2
	}
	switch current.verb {
	case 0:
		return s.acceptByte(current.literal) || current.literal == 'T' && s.skipSpaces()
	case ' ':
		return s.scanLayoutSpace()
	case 'Y':
		return s.scanNumber(&s.year, 4, 4)
	case 'y':
		ok := s.scanNumber(&s.year, 2, 2)
		s.year = 1969 + (s.year+31)%100
		return ok
	case 'm':
		return s.scanNumber(&s.month, minDigits, 2)
	case 'd':
		return s.scanNumber(&s.day, minDigits, 2)
	case 'e':
		return s.acceptByte(' ') && s.scanNumber(&s.day, 1, 1) || s.scanNumber(&s.day, minDigits, 2)
	case 'j':
		s.hasYearDay = true
		return s.scanNumber(&s.yearDay, 2*minDigits-1, 3)
	case 'H', 'k', 'I', 'l':
		return s.scanNumber(&s.hour, minDigits, 2)
	case 'M':
		return s.scanNumber(&s.minute, minDigits, 2)
	case 'S':
		return s.scanNumber(&s.second, minDigits, 2)
	case 'f':
		return s.scanFraction()
	case 'L':
		return s.scanNumber(&s.millis, 3, 3)
	case 's':
		return s.scanEpochSeconds()
	case 'b', 'B', 'h':
		return s.scanMonthName()
	case 'a', 'A':
		return s.scanWeekdayName()
	case 'p', 'P':
		s.skipSpaces()
		return s.scanMeridiem()
	}
	s.skipSpaces()
	return s.scanZone()
}

// scanLayoutSpace consumes the text for a space in a layout. That may be empty, unless it would split a number.
func (s *scanner) scanLayoutSpace() bool {
	if len(s.rest) > 1 && isDigit(s.rest[1]) && s.acceptByte('T') {
		return true
	}
	return s.skipSpaces() || s.rest != "" && !isDigit(s.rest[0])
}

// scanEpochSeconds reads at most 11 digits (the year 5138), so that milliseconds are not parsed as seconds.
func (s *scanner) scanEpochSeconds() bool {
	t := scanner{rest: strings.TrimPrefix(s.rest, "-")}
	var seconds int
	if t.countLeadingDigits() > 11 || !t.scanNumber(&seconds, 1, 11) {
		return false
	}
	s.epochSign = 1
	if s.acceptByte('-') {
		s.epochSign = -1
	}
	s.rest, s.epoch = t.rest, int64(seconds)
	return true
}
