package text

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/hferry/hferry/lua"
)

// splitFast splits a single-line record into fields. It returns false for a line that needs the scanner.
func (s *syntax) splitFast(line string, hasQuote bool, fields []lua.Field) bool {
	if len(s.separator) != 1 {
		return false
	}
	if hasQuote {
		return len(s.quote) == 1 && s.splitQuoted(line, fields)
	}
	if !splitUnquoted(line, s.separator[0], s.restIndex >= 0, fields) {
		return false
	}
	if s.nullText != nil {
		for i := range fields {
			if fields[i].Text == *s.nullText {
				fields[i] = s.null
			}
		}
	}
	return true
}

// splitUnquoted scans eight bytes at a time, since most fields are too short to amortize a call to IndexByte.
func splitUnquoted(line string, separator byte, hasRestField bool, fields []lua.Field) bool {
	const lowestBits, lowBits = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
	data := unsafe.Slice(unsafe.StringData(line), len(line))
	if len(data) < 8 {
		return false
	}
	pattern, lastIndex := lowestBits*uint64(separator), len(fields)-1
	fieldIndex, start := 0, 0
words:
	for offset := 0; offset < len(data); offset += 8 {
		// The last 8-byte load overlaps the previous one, and the shift discards the bytes already scanned.
		from := min(offset, len(data)-8)
		word := binary.LittleEndian.Uint64(data[from:]) ^ pattern
		matches := ^((word&lowBits + lowBits) | word | lowBits) >> (8 * (offset - from) & 63)
		for ; matches != 0; matches &= matches - 1 {
			if fieldIndex == lastIndex {
				if !hasRestField {
					return false
				}
				break words
			}
			end := offset + bits.TrailingZeros64(matches)/8
			field := &fields[fieldIndex]
			field.Kind = lua.String
			field.Text = line[start:end]
			fieldIndex, start = fieldIndex+1, end+1
		}
	}
	fields[lastIndex].Kind, fields[lastIndex].Text = lua.String, line[start:]
	return fieldIndex == lastIndex
}

// splitQuoted splits a line whose quoted fields contain no quote or newline.
func (s *syntax) splitQuoted(line string, fields []lua.Field) bool {
	separator, quote := s.separator[0], s.quote[0]
	for i := range fields {
		var end int
		field := &fields[i]
		if line != "" && line[0] == quote {
			end = strings.IndexByte(line[1:], quote) + 2
			if end < 2 {
				return false
			}
			field.Kind = lua.String
			field.Text = line[1 : end-1]
		} else {
			end = strings.IndexByte(line, separator)
			if end < 0 {
				end = len(line)
			}
			field.Kind, field.Text = lua.String, line[:end]
			if s.nullText != nil && field.Text == *s.nullText {
				*field = s.null
			}
		}
		if end == len(line) || line[end] != separator {
			return end == len(line) && i == len(fields)-1
		}
		line = line[end+1:]
	}
	return false
}

// mayEndQuoted reports whether a record's first line could leave a quote open. Only an odd run of quotes opens or
// closes a field, so the last such run decides, and it can open one only where a field starts.
func (s *syntax) mayEndQuoted(line string) bool {
	if len(s.quote) != 1 {
		return true
	}
	for {
		end := strings.LastIndexByte(line, s.quote[0]) + 1
		if end == 0 {
			return false
		}
		for line = line[:end]; line != "" && line[len(line)-1] == s.quote[0]; {
			line = line[:len(line)-1]
		}
		if (end-len(line))%2 == 1 {
			return line == "" || strings.HasSuffix(line, s.separator)
		}
	}
}
