package lua

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxJSONDepth is the maximum nesting depth when parsing or encoding JSON.
const MaxJSONDepth = 1000

// ParseJSON parses text as one RFC 8259 value, losslessly:
//
//   - An integer above 2^53, or any number that does not round-trip through a double, is a String with IsNumeral set.
//   - An object preserves its key order. A duplicate key is an error, since one value would be lost.
//   - An unpaired surrogate escape is an error. Invalid UTF-8 is preserved.
//   - A null is Nil, or Null if keepNull is set, and keeps its position in its array or object.
//
// The result shares memory with text.
func ParseJSON(text string, keepNull bool) (Field, error) {
	parser := JSONParser{KeepNull: keepNull}
	return parser.Parse(text)
}

// A JSONParser is a reusable ParseJSON that is faster on many values with the same keys. It belongs to one goroutine.
type JSONParser struct {
	KeepNull bool

	text            string
	offset          int
	remainingValues int       // the number of values allowed by the memory limit
	keys, values    []Field   // stacks for the unclosed arrays and objects
	lastKeys        [][]Field // for each depth, the keys of the last object, which the next one is likely to share
	fields          slab[Field]
	nested          slab[Nested]
}

// A slab allocates slices from geometrically growing arrays, and never reuses them.
type slab[T Field | Nested] struct {
	free []T
	size int
}

func (s *slab[T]) allocate(n int) []T {
	if n > len(s.free) {
		s.size = min(2*s.size+n, 512)
		s.free = make([]T, max(n, s.size))
	}
	allocated := s.free[:n:n]
	s.free = s.free[n:]
	return allocated
}

// jsonValueBytes bounds what the parser holds for each value: a Field on its stack, the stack's spare capacity, the
// Field's copy, and a Nested or a key.
const jsonValueBytes = 192

// Parse parses text as one value, which stays valid after later calls. It returns a *MemoryError if the number of
// nested values exceeds the memory limit.
func (p *JSONParser) Parse(text string) (Field, error) {
	p.text = text
	p.offset = 0
	p.keys = p.keys[:0]
	p.values = p.values[:0]
	p.remainingValues = GetMemoryLimit() / jsonValueBytes
	if err := p.parseValue(0); err != nil {
		return Field{}, err
	}
	p.peekByte()
	if p.offset < len(text) {
		return Field{}, p.newExpectedError("end of input")
	}
	return p.values[0], nil
}

func (p *JSONParser) newSyntaxError(format string, args ...any) error {
	return fmt.Errorf("invalid JSON at byte %d: %s", p.offset+1, fmt.Sprintf(format, args...))
}

func (p *JSONParser) newExpectedError(expectedToken string) error {
	if p.offset >= len(p.text) {
		return p.newSyntaxError("expected %s, but found end of input", expectedToken)
	}
	return p.newSyntaxError("expected %s, but found %.12q", expectedToken, p.text[p.offset:])
}

// peekByte skips white space and returns the next byte, or 0 at the end.
func (p *JSONParser) peekByte() byte {
	for ; p.offset < len(p.text); p.offset++ {
		if c := p.text[p.offset]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

// parseValue pushes the next value on p.values.
func (p *JSONParser) parseValue(depth int) error {
	p.remainingValues--
	if p.remainingValues < 0 {
		return &MemoryError{fmt.Sprintf("JSON with more than %d values", GetMemoryLimit()/jsonValueBytes)}
	}
	switch c := p.peekByte(); {
	case c == '"':
		text, err := p.parseString()
		p.values = append(p.values, Field{Kind: String, Text: text})
		return err
	case c == '-' || '0' <= c && c <= '9':
		return p.parseNumber()
	case (c == '{' || c == '[') && depth == MaxJSONDepth:
		return p.newSyntaxError("values are nested more than %d levels deep", MaxJSONDepth)
	case c == '{':
		return p.parseObject(depth)
	case c == '[':
		return p.parseArray(depth)
	case c == 't':
		return p.parseLiteral("true", Field{Kind: Bool, Number: 1})
	case c == 'f':
		return p.parseLiteral("false", Field{Kind: Bool})
	case p.KeepNull:
		return p.parseLiteral("null", Field{Kind: Null})
	}
	return p.parseLiteral("null", Field{})
}

func (p *JSONParser) parseLiteral(literal string, value Field) error {
	if !strings.HasPrefix(p.text[p.offset:], literal) {
		return p.newExpectedError("a value")
	}
	p.offset += len(literal)
	p.values = append(p.values, value)
	return nil
}

func (p *JSONParser) parseArray(depth int) error {
	base := len(p.values)
	for p.offset++; p.peekByte() != ']'; {
		if len(p.values) > base {
			if p.peekByte() != ',' {
				return p.newExpectedError("a comma or ]")
			}
			p.offset++
		}
		if err := p.parseValue(depth + 1); err != nil {
			return err
		}
	}
	p.closeContainer(List, nil, base)
	return nil
}

func (p *JSONParser) parseObject(depth int) error {
	for len(p.lastKeys) <= depth {
		p.lastKeys = append(p.lastKeys, nil)
	}
	base := len(p.values)
	keyBase := len(p.keys)
	// The leading keys are previousKeys[:sharedKeyCount], and the remaining keys are on p.keys.
	previousKeys := p.lastKeys[depth]
	sharedKeyCount := 0
	for p.offset++; p.peekByte() != '}'; {
		if len(p.values) > base {
			if p.peekByte() != ',' {
				return p.newExpectedError("a comma or }")
			}
			p.offset++
		}
		if p.peekByte() != '"' {
			return p.newExpectedError("a key in double quotes")
		}
		key, err := p.parseString()
		if err != nil {
			return err
		}
		if len(p.keys) == keyBase && sharedKeyCount < len(previousKeys) && previousKeys[sharedKeyCount].Text == key {
			sharedKeyCount++
		} else {
			p.keys = append(p.keys, Field{Kind: String, Text: key})
		}
		if p.peekByte() != ':' {
			return p.newExpectedError("a colon")
		}
		p.offset++
		if err := p.parseValue(depth + 1); err != nil {
			return err
		}
	}
	keys := previousKeys[:sharedKeyCount:sharedKeyCount]
	if len(p.keys) > keyBase || keys == nil {
		keys = append(append(p.fields.allocate(len(p.values) - base)[:0], keys...), p.keys[keyBase:]...)
		if keys == nil {
			keys = []Field{} // nil keys denote a List
		}
		if key, ok := findDuplicateKey(keys); ok {
			return p.newSyntaxError("duplicate object key %.60q", key)
		}
		p.keys = p.keys[:keyBase]
		p.lastKeys[depth] = keys
	}
	p.closeContainer(Map, keys, base)
	return nil
}

// closeContainer consumes a closing bracket, and replaces p.values[base:] with a List or Map that contains them.
func (p *JSONParser) closeContainer(kind Kind, keys []Field, base int) {
	p.offset++
	nested := &p.nested.allocate(1)[0]
	nested.Keys = keys
	nested.Values = p.fields.allocate(len(p.values) - base)
	copy(nested.Values, p.values[base:])
	p.values = append(p.values[:base], Field{Kind: kind, Nested: nested})
}

func findDuplicateKey(keys []Field) (string, bool) {
	if len(keys) <= 24 {
		for i := range keys {
			for j := range i {
				if keys[i].Text == keys[j].Text {
					return keys[i].Text, true
				}
			}
		}
		return "", false
	}
	seenKeys := make(map[string]bool, len(keys))
	for _, key := range keys {
		if seenKeys[key.Text] {
			return key.Text, true
		}
		seenKeys[key.Text] = true
	}
	return "", false
}

// needsJSONEscape is true for the bytes that must be escaped in a JSON string.
var needsJSONEscape = func() (needsEscape [256]bool) {
	for c := range needsEscape {
		needsEscape[c] = c < ' ' || c == '"' || c == '\\'
	}
	return needsEscape
}()

func (p *JSONParser) parseString() (string, error) {
	var unescaped []byte
	text := p.text
	for p.offset++; ; {
		start, end := p.offset, p.offset
		for end < len(text) && !needsJSONEscape[text[end]] {
			end++
		}
		p.offset = end
		switch {
		case end == len(text):
			return "", p.newExpectedError("a closing quote")
		case text[end] == '"' && unescaped == nil:
			p.offset++
			return text[start:end], nil
		case text[end] == '"':
			p.offset++
			return string(append(unescaped, text[start:end]...)), nil
		case text[end] != '\\':
			return "", p.newSyntaxError("unescaped control character %q in a string", text[end])
		}
		r, err := p.parseEscape()
		if err != nil {
			return "", err
		}
		unescaped = utf8.AppendRune(append(unescaped, text[start:end]...), r)
	}
}

func (p *JSONParser) parseEscape() (rune, error) {
	remaining := p.text[p.offset:]
	if len(remaining) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, remaining[1]); i >= 0 {
			p.offset += 2
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	r := parseCodeUnit(remaining)
	if r < 0 {
		return 0, p.newExpectedError(`an escape such as \\, \n or \u00e9`)
	}
	if utf16.IsSurrogate(r) {
		r = utf16.DecodeRune(r, parseCodeUnit(remaining[6:]))
		if r == utf8.RuneError {
			return 0, p.newSyntaxError("unpaired surrogate %s", remaining[:6])
		}
		p.offset += 6
	}
	p.offset += 6
	return r, nil
}

// parseCodeUnit reads a leading \uXXXX, or returns -1.
func parseCodeUnit(text string) rune {
	if len(text) < 6 || text[:2] != `\u` {
		return -1
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// parseDigits consumes decimal digits, and returns their count and their value modulo 2^64.
func (p *JSONParser) parseDigits() (n int, value uint64) {
	for remaining := p.text[p.offset:]; n < len(remaining) && remaining[n]-'0' <= 9; n++ {
		value = value*10 + uint64(remaining[n]-'0')
	}
	p.offset += n
	return n, value
}

func (p *JSONParser) consumeEitherByte(a, b byte) bool {
	if p.offset < len(p.text) && (p.text[p.offset] == a || p.text[p.offset] == b) {
		p.offset++
		return true
	}
	return false
}

func (p *JSONParser) parseNumber() error {
	start := p.offset
	isNegative := p.consumeEitherByte('-', '-')
	n, integerPart := p.parseDigits()
	if n > 1 && p.text[p.offset-n] == '0' {
		p.offset = start
		return p.newSyntaxError("a number has a leading zero")
	}
	integerEnd := p.offset
	if n > 0 && p.consumeEitherByte('.', '.') {
		n, _ = p.parseDigits()
	}
	mantissaEnd := p.offset
	if n > 0 && p.consumeEitherByte('e', 'E') {
		p.consumeEitherByte('+', '-')
		n, _ = p.parseDigits()
	}
	if n == 0 {
		return p.newExpectedError("a digit")
	}
	text := p.text[start:p.offset]
	field := Field{Kind: String, IsNumeral: true, Text: text}
	if p.offset == integerEnd {
		if n <= 16 && integerPart <= 1<<53 {
			field = Field{Kind: Number, Number: float64(integerPart)}
			if isNegative {
				field.Number = -field.Number
			}
		}
	} else if number, err := strconv.ParseFloat(text, 64); err == nil {
		// Any 15 digits round-trip through a double, unless an exponent puts them out of range.
		isShort := p.offset == mantissaEnd && len(text) <= 16
		if isShort || IsExactText(text, number) {
			field = Field{Kind: Number, Number: number}
		}
	}
	p.values = append(p.values, field)
	return nil
}

func getSignificantDigits(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Replace(strings.Trim(number, "-0."), ".", "", 1)
}
