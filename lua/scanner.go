package lua

import (
	"fmt"
	"strconv"
	"strings"
)

// A scanner rewrites source into a form that gopher-lua's lexer handles correctly, preserving line numbers.
//
// Workaround "escapes": the lexer drops the backslash of an unknown escape, including \x, and wraps "\300" modulo 256.
// Workaround "lexer": the lexer rejects goto as a name, a comment that starts "--[=" and a form feed, and accepts "1e".
type scanner struct {
	chunk        *Chunk
	source       string
	offset, line int
	out          []byte
	gotoName     string // the substitute for the identifier goto
}

func (s *scanner) raiseSyntaxError(line int, text, hint string) {
	panic(s.chunk.newSyntaxError(line, text, hint))
}

func (s *scanner) peekByte(lookahead int) byte {
	if s.offset+lookahead >= len(s.source) {
		return 0
	}
	return s.source[s.offset+lookahead]
}

func isDigit(c byte) bool          { return c >= '0' && c <= '9' }
func isNewline(c byte) bool        { return c == '\n' || c == '\r' }
func isIdentifierByte(c byte) bool { return isDigit(c) || c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }

func (s *scanner) normalizeSource() string {
	if s.peekByte(0) == '#' {
		s.skipLine()
	}
	for s.offset < len(s.source) {
		switch c := s.peekByte(0); {
		case c == '-' && s.peekByte(1) == '-':
			s.offset += 2
			s.out = append(s.out, ' ')
			if !s.scanLongBracket(false) {
				s.skipLine()
			}
		case c == '[' && s.scanLongBracket(true):
		case c == '"' || c == '\'':
			s.scanString(c)
		case c == '.' && s.peekByte(1) == '.':
			s.out = append(s.out, ".."...)
			s.offset += 2
		case isDigit(c) || c == '.' && isDigit(s.peekByte(1)):
			s.scanNumber()
		case isIdentifierByte(c):
			identifier := s.takeWhile(isIdentifierByte)
			if identifier == "goto" {
				identifier = s.gotoName
			}
			s.out = append(s.out, identifier...)
		case c == '\f' || c == '\v':
			s.out = append(s.out, ' ')
			s.offset++
		default:
			s.consumeByte(true)
		}
	}
	return string(s.out)
}

func (s *scanner) takeWhile(predicate func(byte) bool) string {
	start := s.offset
	for s.offset < len(s.source) && predicate(s.source[s.offset]) {
		s.offset++
	}
	return s.source[start:s.offset]
}

func (s *scanner) skipLine() { s.takeWhile(func(c byte) bool { return !isNewline(c) }) }

// consumeByte consumes one byte or line terminator, and copies it if copiesToOutput is set. Line terminators are always
// copied.
func (s *scanner) consumeByte(copiesToOutput bool) {
	c := s.peekByte(0)
	s.offset++
	if isNewline(c) {
		if next := s.peekByte(0); isNewline(next) && next != c {
			s.offset++
		}
		s.line++
		c = '\n'
		copiesToOutput = true
	}
	if copiesToOutput {
		s.out = append(s.out, c)
	}
}

// scanLongBracket consumes a long string or comment at s.offset, and reports whether there was one.
func (s *scanner) scanLongBracket(copiesToOutput bool) bool {
	level := 0
	for s.peekByte(1+level) == '=' {
		level++
	}
	if s.peekByte(0) != '[' || s.peekByte(1+level) != '[' {
		return false
	}
	closingBracket := "]" + strings.Repeat("=", level) + "]"
	length := strings.Index(s.source[s.offset:], closingBracket)
	if length < 0 {
		s.raiseSyntaxError(s.line, "unfinished long string or comment", "terminate it with "+closingBracket)
	}
	for end := s.offset + length + len(closingBracket); s.offset < end; {
		s.consumeByte(copiesToOutput)
	}
	return true
}

func (s *scanner) scanString(quote byte) {
	s.consumeByte(true)
	for s.peekByte(0) != quote {
		switch c := s.peekByte(0); {
		case s.offset >= len(s.source) || isNewline(c):
			s.raiseSyntaxError(s.line, "unfinished string", "close the string on the same line, or write it as [[...]]")
		case c == '\\' && s.offset+1 < len(s.source):
			s.consumeByte(true)
			s.scanEscape()
		default:
			s.consumeByte(true)
		}
	}
	s.consumeByte(true)
}

func (s *scanner) scanEscape() {
	switch c := s.peekByte(0); {
	case strings.IndexByte("abfnrtv\\\"'\n\r", c) >= 0:
		s.consumeByte(true)
	case c == 'x':
		n, err := strconv.ParseUint(string([]byte{s.peekByte(1), s.peekByte(2)}), 16, 8)
		if err != nil {
			s.raiseSyntaxError(s.line, `\x needs two hexadecimal digits`, `write a byte as \x00, and a backslash as \\`)
		}
		s.out = fmt.Appendf(s.out, "%03d", n)
		s.offset += 3
	case isDigit(c):
		digits := s.source[s.offset:min(s.offset+3, len(s.source))]
		if n, err := strconv.Atoi(digits); err == nil && n > 255 {
			s.raiseSyntaxError(s.line, `escape sequence '\`+digits+`' is too large`,
				`a decimal escape must be at most \255`)
		}
	default:
		s.raiseSyntaxError(s.line, fmt.Sprintf(`unknown escape sequence '\%s'`, s.source[s.offset:s.offset+1]),
			`write a backslash as \\, or the string as [[...]]; Lua patterns escape with %`)
	}
}

// scanNumber consumes a number literal, with the same token boundaries as Lua.
func (s *scanner) scanNumber() {
	start := s.offset
	s.takeWhile(func(c byte) bool { return isDigit(c) || c == '.' })
	if s.peekByte(0)|0x20 == 'e' && (s.peekByte(1) == '+' || s.peekByte(1) == '-') {
		s.offset += 2
	}
	s.takeWhile(isIdentifierByte)
	text := s.source[start:s.offset]
	n, ok := ParseNumber(text)
	if !ok {
		s.raiseSyntaxError(s.line, fmt.Sprintf("malformed number near '%s'", escapeAndTruncate(text, 40)),
			"insert a space between a number and `..` or a name")
	}
	if strings.ContainsAny(text, "pP") {
		text = strings.Replace(strconv.FormatFloat(n, 'e', -1, 64), "+Inf", "1e999", 1)
	}
	s.out = append(s.out, text+" "...)
}
