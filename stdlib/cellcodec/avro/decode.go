package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/avro/atype"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

type decoder struct {
	rest   string
	null   lua.Field
	budget *cellcodec.Budget
}

// Decode implements cellcodec.Codec.
func (s *Schema) Decode(data string, options cellcodec.DecodeOptions, budget *cellcodec.Budget) (lua.Field, error) {
	d := decoder{rest: data, budget: budget}
	if options.KeepNull {
		d.null.Kind = lua.Null
	}
	value, err := d.readValue(s, 0)
	if err == nil && d.rest != "" {
		err = fmt.Errorf("the value ends after %d of %d bytes", len(data)-len(d.rest), len(data))
	}
	return value, err
}

func (d *decoder) readLong() (int64, error) {
	n, size := binary.Varint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		return 0, errors.New("an integer is truncated or exceeds 64 bits")
	}
	d.rest = d.rest[size:]
	return n, nil
}

func (d *decoder) readFixed(size int64) (string, error) {
	if size < 0 || size > int64(len(d.rest)) {
		return "", fmt.Errorf("%d bytes expected, but %d remain", size, len(d.rest))
	}
	data := d.rest[:size]
	d.rest = d.rest[size:]
	return data, nil
}

func (d *decoder) readSized() (string, error) {
	size, err := d.readLong()
	if err != nil {
		return "", err
	}
	return d.readFixed(size)
}

func (d *decoder) readString() (lua.Field, error) {
	text, err := d.readSized()
	if err != nil {
		return lua.Field{}, err
	}
	return cellcodec.FromUTF8(text)
}

// readIndex reads the index of one of the symbols or branches of s.
func (d *decoder) readIndex(s *Schema) (int, error) {
	index, err := d.readLong()
	if err == nil && (index < 0 || index >= int64(len(s.names))) {
		err = fmt.Errorf("index %d is out of range for %s, which has %d choices", index, s.name, len(s.names))
	}
	return int(index), err
}

// readValue reads a value inside depth containers. The caller has counted the lua.Field against the Budget.
func (d *decoder) readValue(s *Schema, depth int) (lua.Field, error) {
	if depth > cellcodec.MaxDepth {
		return lua.Field{}, cellcodec.ErrTooDeep
	}
	switch s.kind {
	case atype.Record:
		return d.readRecord(s, depth+1)
	case atype.Array:
		return d.readArray(s, depth+1)
	case atype.Map:
		return d.readMap(s, depth+1)
	case atype.Union:
		return d.readUnion(s, depth)
	}
	value, err := d.readScalar(s)
	if err != nil || s.logical == nil {
		return value, err
	}
	if err := chargeForConversion(d.budget, s.logical, value); err != nil {
		return value, err
	}
	return s.logical.fromUnderlying(value)
}

// chargeForConversion counts the temporary memory of a logical type conversion of value against the Budget.
func chargeForConversion(budget *cellcodec.Budget, logical *logicalType, value lua.Field) error {
	const fixedBytes, bytesPerInput = 64, 8
	return budget.Allocate(1, fixedBytes+bytesPerInput*(len(value.Text)+logical.textBytes))
}

func (d *decoder) readScalar(s *Schema) (lua.Field, error) {
	switch s.kind {
	case atype.Null:
		return d.null, nil
	case atype.Int, atype.Long:
		n, err := d.readLong()
		if s.kind == atype.Int && n != int64(int32(n)) {
			err = fmt.Errorf("the int %d does not fit in 32 bits", n)
		}
		return cellcodec.FromInt(n), err
	case atype.String:
		return d.readString()
	case atype.Bytes:
		data, err := d.readSized()
		return cellcodec.FromBytes(data), err
	case atype.Fixed:
		data, err := d.readFixed(int64(s.size))
		return cellcodec.FromBytes(data), err
	case atype.Enum:
		index, err := d.readIndex(s)
		if err != nil {
			return lua.Field{}, err
		}
		return cellcodec.FromBytes(s.names[index]), nil
	case atype.Boolean:
		data, err := d.readFixed(1)
		if err == nil && data[0] > 1 {
			err = fmt.Errorf("invalid boolean %d", data[0])
		}
		return cellcodec.FromBool(data == "\x01"), err
	case atype.Float:
		data, err := d.readFixed(4)
		if err != nil {
			return lua.Field{}, err
		}
		bits := binary.LittleEndian.Uint32([]byte(data))
		return cellcodec.FromFloat(lua.WidenFloat32(math.Float32frombits(bits))), nil
	default:
		data, err := d.readFixed(8)
		if err != nil {
			return lua.Field{}, err
		}
		return cellcodec.FromFloat(math.Float64frombits(binary.LittleEndian.Uint64([]byte(data)))), nil
	}
}

func (d *decoder) readUnion(s *Schema, depth int) (lua.Field, error) {
	index, err := d.readIndex(s)
	if err != nil {
		return lua.Field{}, err
	}
	branch := s.members[index]
	value, err := d.readValue(branch, depth)
	if err != nil || !s.isTagged || !branch.hasKeys() {
		return value, err
	}
	tagged := &lua.Nested{Keys: []lua.Field{cellcodec.FromBytes(branch.name)}, Values: []lua.Field{value}}
	return lua.Field{Kind: lua.Map, Nested: tagged}, d.budget.Allocate(3, cellcodec.ValueBytes)
}

func (d *decoder) readRecord(s *Schema, depth int) (lua.Field, error) {
	if err := d.budget.Allocate(int64(2+len(s.names)), cellcodec.ValueBytes); err != nil {
		return lua.Field{}, err
	}
	record := &lua.Nested{Keys: make([]lua.Field, len(s.names)), Values: make([]lua.Field, len(s.names))}
	for i, name := range s.names {
		value, err := d.readValue(s.members[i], depth)
		if err != nil {
			return value, cellcodec.WrapFieldError(err, name)
		}
		record.Keys[i], record.Values[i] = cellcodec.FromBytes(name), value
	}
	return lua.Field{Kind: lua.Map, Nested: record}, nil
}

// readBlocks calls readItem for each item of an array or a map, and counts itemBytes against the Budget.
func (d *decoder) readBlocks(itemBytes int, readItem func() error) error {
	if err := d.budget.Allocate(2, cellcodec.ValueBytes); err != nil {
		return err
	}
	for {
		itemCount, err := d.readLong()
		if err != nil || itemCount == 0 {
			return err
		}
		if itemCount < 0 { // the size of the block follows
			itemCount = -max(itemCount, -math.MaxInt64)
			if _, err := d.readLong(); err != nil {
				return err
			}
		}
		if err := d.budget.CheckAvailable(itemCount, itemBytes); err != nil {
			return err
		}
		for range itemCount { // charged per item, so a corrupt itemCount fails at the end of the data
			if err := d.budget.Allocate(1, itemBytes); err != nil {
				return err
			}
			if err := readItem(); err != nil {
				return err
			}
		}
	}
}

func (d *decoder) readArray(s *Schema, depth int) (lua.Field, error) {
	list := &lua.Nested{}
	err := d.readBlocks(cellcodec.ValueBytes, func() error {
		item, err := d.readValue(s.element, depth)
		if err != nil {
			return cellcodec.WrapItemError(err, len(list.Values))
		}
		list.Values = append(list.Values, item)
		return nil
	})
	return lua.Field{Kind: lua.List, Nested: list}, err
}

func (d *decoder) readMap(s *Schema, depth int) (lua.Field, error) {
	entries, seenKeys := &lua.Nested{}, map[string]bool{}
	err := d.readBlocks(3*cellcodec.ValueBytes, func() error {
		key, err := d.readString()
		if err != nil {
			return err
		}
		if seenKeys[key.Text] {
			return cellcodec.NewDuplicateKeyError(key)
		}
		seenKeys[key.Text] = true
		value, err := d.readValue(s.element, depth)
		if err != nil {
			return cellcodec.WrapEntryError(err, key)
		}
		entries.Keys, entries.Values = append(entries.Keys, key), append(entries.Values, value)
		return nil
	})
	return lua.Field{Kind: lua.Map, Nested: entries}, err
}
