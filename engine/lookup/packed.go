package lookup

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/hferry/hferry/lua"
)

// Fields are packed, since a lua.Field is several times the size of the text in a typical one, and holds pointers that
// the collector would scan in every cycle.
//
//	field = u8 kind | Number and Bool: f64 | String: uvarint length, bytes | List: fields | Map: fields, fields
//	fields = uvarint count | field...

// numeralFlag is set in the kind byte of a field that IsNumeral.
const numeralFlag = 0x80

func packFields(dst []byte, fields []lua.Field) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for _, field := range fields {
		tag := byte(field.Kind)
		if field.IsNumeral {
			tag |= numeralFlag
		}
		dst = append(dst, tag)
		switch field.Kind {
		case lua.String:
			dst = packText(dst, field.Text)
		case lua.Number, lua.Bool:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(field.Number))
		case lua.Map:
			dst = packFields(packFields(dst, field.Nested.Keys), field.Nested.Values)
		case lua.List:
			dst = packFields(dst, field.Nested.Values)
		}
	}
	return dst
}

func packText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// An unpacker reads packed bytes, which never change, so its strings are not copies.
type unpacker []byte

func (u *unpacker) readUvarint() int {
	length, size := binary.Uvarint(*u)
	*u = (*u)[size:]
	return int(length)
}

func (u *unpacker) readText() string {
	length := u.readUvarint()
	text := unsafe.String(unsafe.SliceData(*u), length)
	*u = (*u)[length:]
	return text
}

func (u *unpacker) readFields() []lua.Field {
	fields := make([]lua.Field, u.readUvarint())
	for i := range fields {
		field := &fields[i]
		tag := (*u)[0]
		*u = (*u)[1:]
		field.Kind = lua.Kind(tag &^ numeralFlag)
		field.IsNumeral = tag&numeralFlag != 0
		switch field.Kind {
		case lua.String:
			field.Text = u.readText()
		case lua.Number, lua.Bool:
			field.Number = math.Float64frombits(binary.LittleEndian.Uint64(*u))
			*u = (*u)[8:]
		case lua.Map:
			field.Nested = &lua.Nested{Keys: u.readFields(), Values: u.readFields()}
		case lua.List:
			field.Nested = &lua.Nested{Values: u.readFields()}
		}
	}
	return fields
}

// An unpackedRecord is an unpacked lua.Record.
type unpackedRecord struct {
	names, values []lua.Field
}

func (r *unpackedRecord) Field(name string) (lua.Field, error) {
	i, err := lua.FindKey(r.names, name)
	if i < 0 {
		return lua.Field{}, err
	}
	return r.values[i], nil
}

func (r *unpackedRecord) Len() int { return len(r.names) }

func (r *unpackedRecord) At(i int) (string, lua.Field) { return r.names[i].Text, r.values[i] }
