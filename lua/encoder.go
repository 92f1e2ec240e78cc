package lua

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// The encoding of a value is a tag and the payload that is listed here. It is temporary data, not a stored format.
// A count or a length is a uvarint, and text is a length and that many bytes.
const (
	tagNil = iota
	tagFalse
	tagTrue
	tagNull
	tagInteger      // zigzag varint
	tagFloat        // 8 bytes
	tagExactFloat   // 8 bytes; see NewExactNumber
	tagString       // text
	tagNumeral      // text
	tagTable        // varint Table.decodedLength | count | list items | (key | value)... | tagNil
	tagConstructor  // shape ID | a value for each name
	tagList         // count | items; a List inside a row
	tagMap          // count | (key | value)...; a Map inside a row
	tagHeaderRow    // shape ID | a Field for each name
	tagRecordRow    // count | (text | Field)...
	tagEncodableRow // the output of EncodableRecord.AppendEncoding
	tagOrigin       // shape ID | a row; see rowOrigin
	tagNullMember   // the value of a null member in a tagTable; see Table.isNullMember
)

const maxEncodingDepth = 1000

// A ShapeID identifies a list of names. It is a hash, so all VMs of a job agree on it without communicating.
type ShapeID uint64

// Shapes holds the headers and constructor keys that encoded values refer to.
type Shapes map[ShapeID][]string

// An EncodableRecord is a Record that has more data than its Fields. See Decoder.DecodeRecord.
type EncodableRecord interface {
	Record
	AppendEncoding(dst []byte) []byte
}

// An Encoder serializes the values of one VM, so that a Decoder can rebuild them in another. Metatables are dropped.
// Its methods raise an error for a function or a cycle.
type Encoder struct {
	vm        *VM
	shapes    Shapes
	headerIDs map[*Header]ShapeID

	lastOrigin   originKey
	lastOriginID ShapeID
}

// NewEncoder returns an Encoder for the values of vm.
func NewEncoder(vm *VM) *Encoder {
	return &Encoder{vm: vm, shapes: Shapes{}, headerIDs: map[*Header]ShapeID{}}
}

// Shapes returns the shapes that a Decoder needs for the values encoded so far.
func (e *Encoder) Shapes() Shapes { return e.shapes }

// AddShape registers names, and returns their ID.
func (e *Encoder) AddShape(names []string) ShapeID {
	var text []byte
	for _, name := range names {
		text = appendText(text, name)
	}
	digest := sha256.Sum256(text)
	id := ShapeID(binary.LittleEndian.Uint64(digest[:]))
	e.shapes[id] = slices.Clone(names)
	return id
}

// AppendValue appends the encoding of v to dst.
func (e *Encoder) AppendValue(dst []byte, v Value) []byte { return e.appendValue(dst, v, 0) }

// AppendConstructor appends the encoding of a table that has the names of shape as keys, and the given values.
func (e *Encoder) AppendConstructor(dst []byte, shape ShapeID, values []Value) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, tagConstructor), uint64(shape))
	for _, v := range values {
		dst = e.appendValue(dst, v, 1)
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendEncodedString(dst []byte, text string, isNumeral bool) []byte {
	if isNumeral {
		return appendText(append(dst, tagNumeral), text)
	}
	return appendText(append(dst, tagString), text)
}

func appendEncodedNumber(dst []byte, n float64, isExact bool) []byte {
	if integer := int64(n); math.Abs(n) < MaxExact && math.Float64bits(float64(integer)) == math.Float64bits(n) {
		return binary.AppendVarint(append(dst, tagInteger), integer)
	}
	tag := byte(tagFloat)
	if isExact {
		tag = tagExactFloat
	}
	return binary.LittleEndian.AppendUint64(append(dst, tag), math.Float64bits(n))
}

func appendEncodedBool(dst []byte, value bool) []byte {
	if value {
		return append(dst, tagTrue)
	}
	return append(dst, tagFalse)
}

func (e *Encoder) appendValue(dst []byte, v Value, depth int) []byte {
	if len(dst) > e.vm.byteLimit { // one table may be reachable by exponentially many paths
		e.vm.chargeMemory(len(dst))
	}
	switch typed := v.(type) {
	case glua.LString:
		return appendEncodedString(dst, string(typed), e.vm.isNumeral(v))
	case glua.LNumber:
		return appendEncodedNumber(dst, float64(typed), e.vm.IsExact(v))
	case glua.LBool:
		return appendEncodedBool(dst, bool(typed))
	case null:
		return append(dst, tagNull)
	case *glua.LFunction:
		e.vm.Throw(diag.Errorf("a function cannot be serialized").WithHint("pass its result, or omit it"))
	}
	table, isTable := AsTable(v)
	if !isTable {
		return append(dst, tagNil)
	}
	if depth == maxEncodingDepth {
		e.vm.Errorf("a table contains a cycle, or is nested more than %d levels deep", maxEncodingDepth)
	}
	if view, isRow := table.view.(*rowView); isRow {
		return e.appendRow(e.appendOrigin(dst, view), view, depth)
	}
	return e.appendTable(dst, table, depth)
}

func (e *Encoder) appendTable(dst []byte, table *Table, depth int) []byte {
	e.vm.Step(stepsPerCall + table.length + len(table.entries))
	dst = binary.AppendVarint(append(dst, tagTable), int64(table.decodedLength))
	dst = binary.AppendUvarint(dst, uint64(table.length))
	for i := 1; i <= table.length; i++ {
		dst = e.appendValue(dst, table.GetInt(i), depth+1)
	}
	for i, entry := range table.entries {
		if entry.value != nil {
			dst = e.appendValue(e.appendValue(dst, entry.key, depth+1), entry.value, depth+1)
		} else if table.hasNullMemberAt(i) {
			dst = append(e.appendValue(dst, entry.key, depth+1), tagNullMember)
		}
	}
	for _, key := range table.explicitNilKeys {
		if IsNil(table.Get(key)) {
			dst = append(e.appendValue(dst, key, depth+1), tagNil)
		}
	}
	if table.view != nil {
		dst = e.appendViewEntries(dst, table, depth)
	}
	return append(dst, tagNil)
}

func (e *Encoder) appendViewEntries(dst []byte, table *Table, depth int) []byte {
	e.vm.ForEach(table, func(key, value Value) {
		dst = e.appendValue(e.appendValue(dst, key, depth+1), value, depth+1)
	})
	return dst
}

func (e *Encoder) appendRow(dst []byte, view *rowView, depth int) []byte {
	row := view.row
	if record, ok := row.Record.(EncodableRecord); ok {
		return record.AppendEncoding(append(dst, tagEncodableRow))
	}
	columnCount := view.Len()
	e.vm.Step(columnCount)
	if row.Record == nil {
		dst = binary.LittleEndian.AppendUint64(append(dst, tagHeaderRow), uint64(e.getHeaderID(row.Header)))
		for i := range row.Fields {
			dst = e.appendColumn(dst, view, &row.Fields[i], depth)
		}
		return dst
	}
	dst = binary.AppendUvarint(append(dst, tagRecordRow), uint64(columnCount))
	for i := range columnCount {
		name, field := row.Record.At(i)
		dst = e.appendColumn(appendText(dst, name), view, &field, depth)
	}
	return dst
}

func (e *Encoder) getHeaderID(header *Header) ShapeID {
	const maxCachedHeaders = 64
	id, ok := e.headerIDs[header]
	if !ok {
		if len(e.headerIDs) == maxCachedHeaders {
			clear(e.headerIDs)
		}
		id = e.AddShape(header.Names)
		e.headerIDs[header] = id
	}
	return id
}

// appendColumn encodes field, with any changes that the script has made to its table.
func (e *Encoder) appendColumn(dst []byte, view *rowView, field *Field, depth int) []byte {
	if field.Nested != nil {
		if table, isBuilt := view.nestedTables[field.Nested]; isBuilt {
			current := e.vm.toField(table, depth+1, &fieldConversion{checksRounding: true, keepsNulls: true})
			return appendEncodedField(dst, &current)
		}
	}
	return appendEncodedField(dst, field)
}

func appendEncodedField(dst []byte, field *Field) []byte {
	switch field.Kind {
	case String:
		return appendEncodedString(dst, field.Text, field.IsNumeral)
	case Number:
		return appendEncodedNumber(dst, field.Number, true)
	case Bool:
		return appendEncodedBool(dst, field.Number != 0)
	case Null:
		return append(dst, tagNull)
	case List:
		dst = append(dst, tagList)
	case Map:
		dst = append(dst, tagMap)
	default:
		return append(dst, tagNil)
	}
	dst = binary.AppendUvarint(dst, uint64(len(field.Nested.Values)))
	for i := range field.Nested.Values {
		if field.Kind == Map {
			dst = appendEncodedField(dst, &field.Nested.Keys[i])
		}
		dst = appendEncodedField(dst, &field.Nested.Values[i])
	}
	return dst
}
