package rejects

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
)

const (
	tagBytes  = "$base64"
	tagNumber = "$number"
	tagMap    = "$map"
)

func newString(text string) lua.Field { return lua.Field{Kind: lua.String, Text: text} }

func newList(values ...lua.Field) lua.Field {
	return lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: values}}
}

func newObject(keys []string, values ...lua.Field) lua.Field {
	nested := &lua.Nested{Values: values}
	for _, key := range keys {
		nested.Keys = append(nested.Keys, newString(key))
	}
	return lua.Field{Kind: lua.Map, Nested: nested}
}

// getMember returns the value of an object's key. It is Nil if there is no such key, or no object.
func getMember(object lua.Field, key string) lua.Field {
	if object.Kind == lua.Map {
		if i := slices.IndexFunc(object.Nested.Keys, func(k lua.Field) bool { return k.Text == key }); i >= 0 {
			return object.Nested.Values[i]
		}
	}
	return lua.Field{}
}

// appendValue appends the lossless JSON encoding of value to dst.
func appendValue(dst []byte, value lua.Field) []byte {
	switch value.Kind {
	case lua.List:
		dst = append(dst, '[')
		for i, item := range value.Nested.Values {
			dst = appendValue(appendSeparator(dst, i), item)
		}
		return append(dst, ']')
	case lua.Map:
		return appendMap(dst, value.Nested)
	case lua.String:
		if value.IsNumeral { // in quotes, so that neither an editor nor the JSON parser changes its digits
			return fmt.Appendf(dst, `{"%s":"%s"}`, tagNumber, value.Text)
		}
		if !utf8.ValidString(value.Text) {
			dst = append(dst, `{"`+tagBytes+`":"`...)
			return append(base64.StdEncoding.AppendEncode(dst, []byte(value.Text)), `"}`...)
		}
	case lua.Number:
		if math.IsNaN(value.Number) || math.IsInf(value.Number, 0) {
			return fmt.Appendf(dst, `{"%s":"%v"}`, tagNumber, value.Number)
		}
	}
	dst, _ = lua.AppendJSON(dst, value) // the values that it rejects are handled above
	return dst
}

func appendSeparator(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendMap(dst []byte, nested *lua.Nested) []byte {
	if !hasPlainKeys(nested.Keys) {
		dst = append(dst, `{"`+tagMap+`":[`...)
		for i, key := range nested.Keys {
			dst = appendValue(appendSeparator(dst, i), newList(key, nested.Values[i]))
		}
		return append(dst, "]}"...)
	}
	dst = append(dst, '{')
	for i, key := range nested.Keys {
		dst = appendValue(append(appendValue(appendSeparator(dst, i), key), ':'), nested.Values[i])
	}
	return append(dst, '}')
}

func getTypeTag(keys []lua.Field) string {
	if len(keys) == 1 && (keys[0].Text == tagBytes || keys[0].Text == tagNumber || keys[0].Text == tagMap) {
		return keys[0].Text
	}
	return ""
}

// hasPlainKeys reports whether a map with these keys can be written as an ordinary object.
func hasPlainKeys(keys []lua.Field) bool {
	seen := make(map[string]bool, len(keys))
	for _, key := range keys {
		if key.Kind != lua.String || key.IsNumeral || !utf8.ValidString(key.Text) || seen[key.Text] {
			return false
		}
		seen[key.Text] = true
	}
	return getTypeTag(keys) == ""
}

// decodeValue is the inverse of appendValue for parsed JSON. It replaces each JSON null with null.
func decodeValue(value, null lua.Field) (lua.Field, error) {
	if value.Kind == lua.Nil {
		return null, nil
	}
	if value.Nested == nil {
		return value, nil
	}
	keys := value.Nested.Keys
	values := value.Nested.Values
	switch getTypeTag(keys) {
	case tagBytes:
		bytes, err := base64.StdEncoding.DecodeString(values[0].Text)
		if err != nil || values[0].Kind != lua.String {
			return value, fmt.Errorf("%s must be base64 text, got %.40q", tagBytes, appendValue(nil, values[0]))
		}
		return newString(string(bytes)), nil
	case tagNumber:
		if parsed, _ := lua.ParseJSON(values[0].Text, false); parsed.Kind == lua.Number || parsed.IsNumeral {
			return lua.Field{Kind: lua.String, IsNumeral: true, Text: values[0].Text}, nil
		}
		number, err := strconv.ParseFloat(values[0].Text, 64)
		if err != nil {
			return value, fmt.Errorf(`%s must be a number's text, "NaN", "+Inf" or "-Inf", got %.40q`,
				tagNumber, appendValue(nil, values[0]))
		}
		return lua.Field{Kind: lua.Number, Number: number}, nil
	case tagMap:
		return decodePairs(values[0], null)
	}
	decoded := &lua.Nested{Keys: keys, Values: make([]lua.Field, len(values))}
	for i := range values {
		var err error
		if decoded.Values[i], err = decodeValue(values[i], null); err != nil {
			return value, err
		}
	}
	return lua.Field{Kind: value.Kind, Nested: decoded}, nil
}

func decodePairs(pairs, null lua.Field) (lua.Field, error) {
	isInvalidPair := func(pair lua.Field) bool { return pair.Kind != lua.List || len(pair.Nested.Values) != 2 }
	if pairs.Kind != lua.List || slices.ContainsFunc(pairs.Nested.Values, isInvalidPair) {
		return pairs, fmt.Errorf("%s must be a list of [key, value] pairs, got %.40q", tagMap, appendValue(nil, pairs))
	}
	pairs, err := decodeValue(pairs, null)
	if err != nil {
		return pairs, err
	}
	nested := &lua.Nested{Keys: []lua.Field{}}
	for _, pair := range pairs.Nested.Values {
		nested.Keys = append(nested.Keys, pair.Nested.Values[0])
		nested.Values = append(nested.Values, pair.Nested.Values[1])
	}
	return lua.Field{Kind: lua.Map, Nested: nested}, nil
}
