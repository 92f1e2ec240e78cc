package pattern

import (
	"errors"
	"math/bits"
)

type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *byteSet) overlaps(t *byteSet) bool { return s[0]&t[0]|s[1]&t[1]|s[2]&t[2]|s[3]&t[3] != 0 }

// getSingleByte returns the only byte of s; ok is false unless s has exactly one.
func (s *byteSet) getSingleByte() (c byte, ok bool) {
	memberCount := 0
	for i, word := range s {
		if word != 0 {
			memberCount += bits.OnesCount64(word)
			c = byte(i*64 + bits.TrailingZeros64(word))
		}
	}
	return c, memberCount == 1
}

func unionSets(s, t byteSet) byteSet {
	return byteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func complementSet(s byteSet) byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func newSingletonSet(c byte) (s byteSet) {
	s[c>>6] = 1 << (c & 63)
	return s
}

// newRangeSet returns the bytes between each pair of bounds.
func newRangeSet(bounds string) (s byteSet) {
	for ; bounds != ""; bounds = bounds[2:] {
		for c := int(bounds[0]); c <= int(bounds[1]); c++ {
			s[c>>6] |= 1 << (c & 63)
		}
	}
	return s
}

// classes maps a class letter to its bytes in the C locale.
var classes = map[byte]byteSet{
	'a': newRangeSet("azAZ"), 'c': newRangeSet("\x00\x1f\x7f\x7f"), 'd': newRangeSet("09"), 'l': newRangeSet("az"),
	'p': newRangeSet("!/:@[`{~"), 's': newRangeSet("\t\r  "), 'u': newRangeSet("AZ"), 'w': newRangeSet("azAZ09"),
	'x': newRangeSet("afAF09"), 'z': newSingletonSet(0),
}

// resolveEscape returns the byte set of the escape %c.
func resolveEscape(c byte) byteSet {
	if class, ok := classes[c]; ok {
		return class
	}
	if class, ok := classes[c+'a'-'A']; ok {
		return complementSet(class)
	}
	return newSingletonSet(c)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// parseSet reads the character class that starts source.
func parseSet(source string) (set byteSet, rest string, err error) {
	switch source[0] {
	case '.':
		return complementSet(byteSet{}), source[1:], nil
	case '%':
		if len(source) == 1 {
			return set, "", errors.New("malformed pattern (ends with '%')")
		}
		return resolveEscape(source[1]), source[2:], nil
	case '[':
		return parseBrackets(source)
	}
	return newSingletonSet(source[0]), source[1:], nil
}

func parseBrackets(source string) (set byteSet, rest string, err error) {
	first := 1
	if len(source) > 1 && source[1] == '^' {
		first = 2
	}
	end := first
	for end < len(source) && (end == first || source[end] != ']') {
		if source[end] == '%' {
			end++
		}
		end++
	}
	if end >= len(source) {
		return set, "", errors.New("malformed pattern (missing ']')")
	}
	for i := first; i < end; i++ {
		switch {
		case source[i] == '%':
			i++
			set = unionSets(set, resolveEscape(source[i]))
		case source[i+1] == '-' && i+2 < end:
			set = unionSets(set, newRangeSet(string([]byte{source[i], source[i+2]})))
			i += 2
		default:
			set = unionSets(set, newSingletonSet(source[i]))
		}
	}
	if first == 2 {
		set = complementSet(set)
	}
	return set, source[end+1:], nil
}
