package export

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
	"github.com/hferry/hferry/stdlib/hivetype"
)

// Rows are buffered for the Parquet writer in a tagged encoding, since inferring a column's type requires all its
// values:
//
//	row   = uvarint width | value...
//	value = u8 tag | uvarint length | body     (a null has only the tag)
//
// Tags are bit flags, so that those of a column can be combined with OR.
type tag uint8

const (
	tagNull   tag = 0
	tagBool   tag = 1 << iota // the body is "true" or "false"
	tagNumber                 // the body is a little-endian double
	tagText                   // UTF-8
	tagJSON                   // a table in an undeclared column
	tagBytes
	tagLongInteger // the text of an integer past 2^53 that was a number in the input
	tagNested      // the body is the values of an array or a struct, or each key and value of a map
)

func (e *Encoder) appendTagged(dst []byte, fields []lua.Field) (_ []byte, err error) {
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for i := range fields {
		if dst, err = e.appendTaggedValue(dst, &fields[i], e.output.GetType(i)); err != nil {
			return nil, e.wrapColumnError(i, err)
		}
	}
	return dst, nil
}

// appendTaggedValue appends field, which must be in the canonical form of declaredType unless that is nil.
func (e *Encoder) appendTaggedValue(dst []byte, field *lua.Field, declaredType *hivetype.Type) ([]byte, error) {
	kind := chooseTag(field)
	switch {
	case kind == tagNull:
		return append(dst, byte(kind)), nil
	case kind == tagNumber:
		return binary.LittleEndian.AppendUint64(append(dst, byte(kind), 8), math.Float64bits(field.Number)), nil
	case kind == tagJSON && declaredType != nil:
		return e.appendTaggedNested(append(dst, byte(tagNested)), field.Nested, declaredType)
	}
	text, err := e.formatValue(field)
	return append(binary.AppendUvarint(append(dst, byte(kind)), uint64(len(text))), text...), err
}

func (e *Encoder) appendTaggedNested(
	dst []byte,
	nested *lua.Nested,
	declaredType *hivetype.Type,
) (_ []byte, err error) {
	start := len(dst)
	for i := range nested.Values {
		valueType := declaredType.Children[0]
		switch declaredType.Kind {
		case hivetype.Map:
			valueType = declaredType.Children[1]
			if dst, err = e.appendTaggedValue(dst, &nested.Keys[i], declaredType.Children[0]); err != nil {
				return nil, err
			}
		case hivetype.Struct:
			valueType = declaredType.Children[i]
		}
		if dst, err = e.appendTaggedValue(dst, &nested.Values[i], valueType); err != nil {
			return nil, err
		}
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, binary.AppendUvarint(length[:0], uint64(len(dst)-start))...), nil
}

func chooseTag(field *lua.Field) tag {
	switch field.Kind {
	case lua.Nil, lua.Null:
		return tagNull
	case lua.Bool:
		return tagBool
	case lua.List, lua.Map:
		return tagJSON
	case lua.Number:
		return tagNumber
	}
	switch {
	case field.IsNumeral && isLongInteger(field.Text):
		return tagLongInteger
	case utf8.ValidString(field.Text):
		return tagText
	}
	return tagBytes
}

func isLongInteger(text string) bool {
	if len(text) < len("9007199254740993") || strings.ContainsAny(text, ".eE") {
		return false
	}
	n, _ := strconv.ParseInt(text, 10, 64) // the nearest int64, if text is out of range
	return n > lua.MaxExact || n < -lua.MaxExact
}

type taggedValue struct {
	tag  tag
	body []byte
}

func (v taggedValue) decodeNumber() float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(v.body))
}

var errCorruptChunk = diag.Errorf("the export's temporary data is corrupt").
	WithHint("run the job again")

// forEachTaggedRow visits the rows of all the chunks. A row is valid only during the visit.
func forEachTaggedRow(chunks iter.Seq2[[]byte, error], visit func([]taggedValue) error) error {
	var row []taggedValue
	for chunk, err := range chunks {
		for err == nil && len(chunk) > 0 {
			if row, chunk, err = cutTaggedRow(row[:0], chunk); err == nil {
				err = visit(row)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func cutTaggedRow(row []taggedValue, chunk []byte) ([]taggedValue, []byte, error) {
	width, n := binary.Uvarint(chunk)
	if n <= 0 {
		return nil, nil, errCorruptChunk
	}
	for chunk = chunk[n:]; width > 0; width-- {
		value, rest, err := cutTaggedValue(chunk)
		if err != nil {
			return nil, nil, err
		}
		row, chunk = append(row, value), rest
	}
	return row, chunk, nil
}

func cutTaggedValue(data []byte) (value taggedValue, rest []byte, err error) {
	if len(data) == 0 {
		return value, nil, errCorruptChunk
	}
	value.tag, data = tag(data[0]), data[1:]
	if value.tag == tagNull {
		return value, data, nil
	}
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return value, nil, errCorruptChunk
	}
	value.body = data[n : n+int(length)]
	return value, data[n+int(length):], nil
}

// DecodeRows calls visit with each row of chunks, in a new slice. The chunks must be encoded for Parquet with output.
func DecodeRows(output stdlib.Output, chunks iter.Seq2[[]byte, error], visit func([]lua.Field)) error {
	return forEachTaggedRow(chunks, func(row []taggedValue) (err error) {
		fields := make([]lua.Field, len(row))
		for i := range row {
			if fields[i], err = decodeTaggedValue(row[i], output.GetType(i)); err != nil {
				return err
			}
		}
		visit(fields)
		return nil
	})
}

func decodeTaggedValue(value taggedValue, declaredType *hivetype.Type) (lua.Field, error) {
	switch value.tag {
	case tagNull:
		return lua.Field{}, nil
	case tagNumber:
		return lua.Field{Kind: lua.Number, Number: value.decodeNumber()}, nil
	case tagBool, tagJSON:
		return lua.ParseJSON(string(value.body), false)
	case tagNested:
		return decodeTaggedNested(value.body, declaredType)
	}
	return lua.Field{Kind: lua.String, Text: string(value.body)}, nil
}

func decodeTaggedNested(body []byte, declaredType *hivetype.Type) (lua.Field, error) {
	nested := &lua.Nested{Keys: toTextFields(declaredType.FieldNames)}
	for i := 0; len(body) > 0; i++ {
		childValue, rest, err := cutTaggedValue(body)
		if err != nil {
			return lua.Field{}, err
		}
		field, err := decodeTaggedValue(childValue, declaredType.Children[i%len(declaredType.Children)])
		if err != nil {
			return lua.Field{}, err
		}
		if declaredType.Kind == hivetype.Map && i%2 == 0 {
			nested.Keys = append(nested.Keys, field)
		} else {
			nested.Values = append(nested.Values, field)
		}
		body = rest
	}
	if declaredType.Kind == hivetype.Array {
		return lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: nested.Values}}, nil
	}
	return lua.Field{Kind: lua.Map, Nested: nested}, nil
}
