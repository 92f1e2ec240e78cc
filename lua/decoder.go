package lua

import (
	"encoding/binary"
	"math"
	"unsafe"

	glua "github.com/yuin/gopher-lua"
)

// A Decoder deserializes, in one VM, the values that Encoders have serialized.
type Decoder struct {
	// DecodeRecord parses the output of EncodableRecord.AppendEncoding at the start of data, which it may retain.
	DecodeRecord func(data []byte) (record Record, rest []byte)

	vm        *VM
	shapes    map[ShapeID]*shape
	lastShape *shape

	unread  []byte
	isOwned bool // unread is an immutable copy, so strings may point into it
}

type shape struct {
	id     ShapeID
	header Header
	keys   []Value
	origin *rowOrigin // nil until the shape is read after tagOrigin
}

// NewDecoder returns a Decoder for values that refer to shapes.
func NewDecoder(vm *VM, shapes Shapes) *Decoder {
	d := &Decoder{vm: vm, shapes: map[ShapeID]*shape{}}
	for id, names := range shapes {
		d.shapes[id] = &shape{id: id, header: Header{Names: names}}
	}
	return d
}

// DecodeValue returns the value that data encodes. It does not retain data.
func (d *Decoder) DecodeValue(data []byte) Value {
	d.unread = data
	d.isOwned = false
	return d.readValue()
}

func (d *Decoder) readBytes(length int) []byte {
	data := d.unread[:length]
	d.unread = d.unread[length:]
	return data
}

func (d *Decoder) readCount() int {
	if d.unread[0] < 0x80 {
		return int(d.readBytes(1)[0])
	}
	elementCount, size := binary.Uvarint(d.unread)
	d.unread = d.unread[size:]
	return int(elementCount)
}

func (d *Decoder) readInteger() int64 {
	integer, size := binary.Varint(d.unread)
	d.unread = d.unread[size:]
	return integer
}

func (d *Decoder) readUint64() uint64 { return binary.LittleEndian.Uint64(d.readBytes(8)) }

func (d *Decoder) readText() string {
	text := d.readBytes(d.readCount())
	if d.isOwned {
		return castToString(text)
	}
	return d.vm.Intern(text)
}

func (d *Decoder) readShape() *shape {
	id := ShapeID(d.readUint64())
	if d.lastShape == nil || d.lastShape.id != id {
		d.lastShape = d.shapes[id]
	}
	return d.lastShape
}

func (d *Decoder) readValue() Value {
	vm := d.vm
	switch tag := d.readBytes(1)[0]; tag {
	case tagInteger:
		return vm.Num(float64(d.readInteger()))
	case tagFloat:
		return vm.Num(math.Float64frombits(d.readUint64()))
	case tagString:
		return vm.Text(d.readText())
	case tagTable:
		return d.readTable()
	case tagConstructor:
		return d.readConstructor()
	case tagHeaderRow, tagRecordRow, tagEncodableRow:
		return vm.NewRow(d.readRow(tag))
	case tagOrigin:
		return d.readRowWithOrigin()
	default:
		return vm.convertField(d.readField(tag))
	}
}

func (d *Decoder) readTable() Value {
	decodedLength := d.readInteger()
	length := d.readCount()
	table := d.vm.NewTable(length, 0)
	table.decodedLength = int32(decodedLength)
	for range length {
		d.vm.appendToList(table, d.readValue())
	}
	for key := d.readValue(); !IsNil(key); key = d.readValue() {
		if d.unread[0] == tagNullMember {
			d.readBytes(1)
			d.vm.setNullMember(table, key)
		} else if value := d.readValue(); IsNil(value) {
			table.explicitNilKeys = append(table.explicitNilKeys, key)
		} else {
			d.vm.Set(table, key, value)
		}
	}
	return table.Value()
}

func (d *Decoder) readConstructor() Value {
	shape := d.readShape()
	for _, name := range shape.header.Names[len(shape.keys):] {
		shape.keys = append(shape.keys, glua.LString(name))
	}
	table := d.vm.NewTable(0, len(shape.keys))
	for _, key := range shape.keys {
		if value := d.readValue(); IsNil(value) {
			table.explicitNilKeys = append(table.explicitNilKeys, key)
		} else {
			table.addEntry(key, value)
		}
	}
	return table.Value()
}

func (d *Decoder) readRow(tag byte) Row {
	if !d.isOwned { // copy the input once; all columns reference the copy
		text := d.vm.Intern(d.unread)
		d.unread = unsafe.Slice(unsafe.StringData(text), len(text))
		d.isOwned = true
	}
	switch tag {
	case tagHeaderRow:
		header := &d.readShape().header
		fields := d.allocateFields(len(header.Names))
		for i := range fields {
			fields[i] = d.readField(d.readBytes(1)[0])
		}
		return Row{Header: header, Fields: fields}
	case tagRecordRow:
		columnCount := d.readCount()
		fields := d.allocateFields(2 * columnCount)
		record := &decodedRecord{Keys: fields[:columnCount], Values: fields[columnCount:]}
		for i := range columnCount {
			record.Keys[i] = Field{Kind: String, Text: d.readText()}
			record.Values[i] = d.readField(d.readBytes(1)[0])
		}
		return Row{Record: record}
	}
	record, rest := d.DecodeRecord(d.unread)
	d.unread = rest
	return Row{Record: record}
}

func (d *Decoder) allocateFields(elementCount int) []Field {
	d.vm.chargeMemory(elementCount * fieldBytes)
	return make([]Field, elementCount)
}

func (d *Decoder) readField(tag byte) Field {
	switch tag {
	case tagString, tagNumeral:
		return Field{Kind: String, IsNumeral: tag == tagNumeral, Text: d.readText()}
	case tagInteger:
		return Field{Kind: Number, Number: float64(d.readInteger())}
	case tagExactFloat:
		return Field{Kind: Number, Number: math.Float64frombits(d.readUint64())}
	case tagFalse:
		return Field{Kind: Bool}
	case tagTrue:
		return Field{Kind: Bool, Number: 1}
	case tagNull:
		return Field{Kind: Null}
	case tagList:
		return Field{Kind: List, Nested: d.readNested(false)}
	case tagMap:
		return Field{Kind: Map, Nested: d.readNested(true)}
	}
	return Field{}
}

func (d *Decoder) readNested(hasKeys bool) *Nested {
	nested := &Nested{Values: d.allocateFields(d.readCount())}
	if hasKeys {
		nested.Keys = d.allocateFields(len(nested.Values))
	}
	for i := range nested.Values {
		if hasKeys {
			nested.Keys[i] = d.readField(d.readBytes(1)[0])
		}
		nested.Values[i] = d.readField(d.readBytes(1)[0])
	}
	return nested
}

// A decodedRecord is the Record of a row that had no Header. Name lookup follows the rules for JSON objects.
type decodedRecord Nested

func (r *decodedRecord) Field(name string) (Field, error) {
	index, err := FindKey(r.Keys, name)
	if index < 0 {
		return Field{}, err
	}
	return r.Values[index], nil
}

func (r *decodedRecord) Len() int                 { return len(r.Keys) }
func (r *decodedRecord) At(i int) (string, Field) { return r.Keys[i].Text, r.Values[i] }
