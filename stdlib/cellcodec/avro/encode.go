package avro

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/avro/atype"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// An encoder is passed by value, so its fields describe the position in the value.
type encoder struct {
	budget      *cellcodec.Budget
	depth       int
	isInDefault bool // logical types are in their underlying form, and a union takes the first branch that fits
}

// Encode implements cellcodec.Codec.
func (s *Schema) Encode(dst []byte, value lua.Field, budget *cellcodec.Budget) ([]byte, error) {
	return encoder{budget: budget}.appendValue(dst, s, value)
}

func appendSized(dst []byte, data string) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// chargeForValue counts a scalar's output bytes and a fixed traversal cost against the Budget.
func (e encoder) chargeForValue(value lua.Field) error {
	const visitBytes = 32
	return e.budget.Allocate(1, visitBytes+2*len(value.Text))
}

func (e encoder) appendValue(dst []byte, s *Schema, value lua.Field) (_ []byte, err error) {
	if e.depth > cellcodec.MaxDepth {
		return nil, cellcodec.ErrTooDeep
	}
	if s.kind == atype.Union {
		return e.appendUnion(dst, s, value)
	}
	if s.logical != nil && !e.isInDefault {
		if err := chargeForConversion(e.budget, s.logical, value); err != nil {
			return nil, err
		}
		if value, err = s.logical.toUnderlying(value); err != nil {
			return nil, err
		}
	}
	if err := e.chargeForValue(value); err != nil {
		return nil, err
	}
	e.depth++
	switch s.kind {
	case atype.Record:
		return e.appendRecord(dst, s, value)
	case atype.Array:
		return e.appendArray(dst, s, value)
	case atype.Map:
		return e.appendMap(dst, s, value)
	}
	return appendScalar(dst, s, value)
}

func appendScalar(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	switch s.kind {
	case atype.Boolean:
		isTrue, err := cellcodec.ToBool(value)
		if isTrue {
			return append(dst, 1), err
		}
		return append(dst, 0), err
	case atype.Int:
		n, err := cellcodec.ToInt(value, 32)
		return binary.AppendVarint(dst, n), err
	case atype.Long:
		n, err := cellcodec.ToInt(value, 64)
		return binary.AppendVarint(dst, n), err
	case atype.Float:
		n, err := cellcodec.ToFloat(value, 32)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(n))), err
	case atype.Double:
		n, err := cellcodec.ToFloat(value, 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(n)), err
	case atype.String:
		text, err := cellcodec.ToUTF8(value)
		return appendSized(dst, text), err
	case atype.Bytes:
		data, err := cellcodec.ToBytes(value)
		return appendSized(dst, data), err
	case atype.Fixed:
		if value.Kind != lua.String || len(value.Text) != s.size {
			return nil, cellcodec.NewTypeError(fmt.Sprintf("string of %d bytes", s.size), value)
		}
		return append(dst, value.Text...), nil
	case atype.Enum:
		index, ok := s.indexes[value.Text]
		if !ok {
			return nil, cellcodec.NewUnknownNameError(s.name, "symbol", value, s.names)
		}
		return binary.AppendVarint(dst, int64(index)), nil
	}
	if !cellcodec.IsNull(value) {
		return nil, cellcodec.NewTypeError("nil", value)
	}
	return dst, nil
}

func (e encoder) appendRecord(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	entries, err := cellcodec.ToEntries(value)
	if err != nil {
		return nil, err
	}
	if err := e.budget.Allocate(int64(len(s.names)), cellcodec.ValueBytes/2); err != nil {
		return nil, err
	}
	values := make([]lua.Field, len(s.names))
	for i, key := range entries.Keys {
		index, ok := s.indexes[key.Text]
		if !ok {
			return nil, cellcodec.NewUnknownNameError(s.name, "field", key, s.names)
		}
		values[index] = entries.Values[i]
	}
	for i, member := range s.members {
		fieldEncoder, fieldValue := e, values[i]
		// A nullable field takes no default, or decoding and encoding a record would replace its nulls.
		if fieldValue.Kind == lua.Nil && (!member.isNullable || e.isInDefault && !hasKey(entries, s.names[i])) {
			fieldEncoder.isInDefault, fieldValue = s.defaults[i].Kind != lua.Nil, s.defaults[i]
		}
		if dst, err = fieldEncoder.appendValue(dst, member, fieldValue); err != nil {
			return nil, cellcodec.WrapFieldError(err, s.names[i])
		}
	}
	return dst, nil
}

func hasKey(entries lua.Nested, name string) bool {
	return slices.Contains(entries.Keys, cellcodec.FromBytes(name))
}

// appendBlockCount starts the only block of an array or a map. An empty one has no block.
func appendBlockCount(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return binary.AppendVarint(dst, int64(count))
}

func (e encoder) appendArray(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	items, err := cellcodec.ToList(value)
	if err != nil {
		return nil, err
	}
	dst = appendBlockCount(dst, len(items))
	for i, item := range items {
		if dst, err = e.appendValue(dst, s.element, item); err != nil {
			return nil, cellcodec.WrapItemError(err, i)
		}
	}
	return append(dst, 0), nil
}

// appendMap writes the entries in the order of their keys.
func (e encoder) appendMap(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	entries, err := cellcodec.ToEntries(value)
	if err != nil {
		return nil, err
	}
	indexByKey := map[string]int{}
	for i, key := range entries.Keys {
		if err := e.chargeForValue(key); err != nil {
			return nil, err
		}
		text, err := cellcodec.ToUTF8(key)
		if err != nil {
			return nil, cellcodec.WrapEntryError(err, key)
		}
		if _, isDuplicate := indexByKey[text]; isDuplicate {
			return nil, cellcodec.NewDuplicateKeyError(key)
		}
		indexByKey[text] = i
	}
	dst = appendBlockCount(dst, len(indexByKey))
	for _, key := range slices.Sorted(maps.Keys(indexByKey)) {
		i := indexByKey[key]
		if dst, err = e.appendValue(appendSized(dst, key), s.element, entries.Values[i]); err != nil {
			return nil, cellcodec.WrapEntryError(err, entries.Keys[i])
		}
	}
	return append(dst, 0), nil
}
