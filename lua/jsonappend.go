package lua

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/hferry/hferry/lua/diag"
)

// AppendJSON appends value to dst as single-line JSON, preserving key order and using the shortest number text that
// round-trips through ParseJSON. Nil and Null encode as null, and number and boolean keys as strings. It returns an
// error for NaN, infinities, invalid UTF-8 and duplicate keys.
func AppendJSON(dst []byte, value Field) ([]byte, error) { return appendJSON(dst, &value, 0) }

func appendJSON(dst []byte, value *Field, depth int) ([]byte, error) {
	switch value.Kind {
	case String:
		if value.IsNumeral {
			return append(dst, value.Text...), nil
		}
		return appendJSONString(dst, value.Text)
	case Number:
		return appendJSONNumber(dst, value.Number)
	case Bool:
		return strconv.AppendBool(dst, value.Number != 0), nil
	case List, Map:
		return appendJSONNested(dst, value, depth)
	}
	return append(dst, "null"...), nil
}

func appendJSONNested(dst []byte, value *Field, depth int) (_ []byte, err error) {
	if depth == MaxJSONDepth {
		return dst, fmt.Errorf("values are nested more than %d levels deep", MaxJSONDepth)
	}
	brackets := "[]"
	var keys []Field
	if value.Kind == Map {
		brackets = "{}"
		if keys, err = stringifyJSONKeys(value.Nested.Keys); err != nil {
			return dst, err
		}
	}
	dst = append(dst, brackets[0])
	for i := range value.Nested.Values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if value.Kind == Map {
			if dst, err = appendJSONString(dst, keys[i].Text); err != nil {
				return dst, err
			}
			dst = append(dst, ':')
		}
		if dst, err = appendJSON(dst, &value.Nested.Values[i], depth+1); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

// stringifyJSONKeys converts keys to strings, and returns an error if two are equal.
func stringifyJSONKeys(keys []Field) ([]Field, error) {
	isCopied := false
	for i, key := range keys {
		if key.Kind == String {
			continue
		}
		if key.Kind != Number && key.Kind != Bool {
			return nil, errors.New("a JSON object key must be a string, a number or a boolean")
		}
		text, err := AppendJSON(nil, key)
		if err != nil {
			return nil, err
		}
		if !isCopied {
			keys = append([]Field(nil), keys...)
			isCopied = true
		}
		keys[i] = Field{Kind: String, Text: string(text)}
	}
	if key, ok := findDuplicateKey(keys); ok {
		return nil, fmt.Errorf("duplicate JSON object key %.60q", key)
	}
	return keys, nil
}

func appendJSONNumber(dst []byte, number float64) ([]byte, error) {
	magnitude := math.Abs(number)
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		return dst, fmt.Errorf("cannot encode %v as a JSON number", number)
	case magnitude > 1<<53 || magnitude != 0 && magnitude < 1e-4:
		return strconv.AppendFloat(dst, number, 'e', -1, 64), nil
	}
	return strconv.AppendFloat(dst, number, 'f', -1, 64), nil
}

// appendJSONString appends text as a JSON string. It does not use jsontext.AppendQuote, which writes \u0008 and \u000c
// as \b and \f and would therefore change the stored cell values.
func appendJSONString(dst []byte, text string) ([]byte, error) {
	if !utf8.ValidString(text) {
		return dst, diag.Errorf("cannot encode %.40q as JSON: the string is not UTF-8", text).
			WithHint("encode it with bytes.base64 or bytes.hex, or set the input's charset")
	}
	dst = append(dst, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if !needsJSONEscape[c] {
			continue
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"'), nil
}
