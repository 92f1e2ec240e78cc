package lua

import (
	"cmp"
	"encoding/binary"
	"strconv"
)

// A rowOrigin links a row that map passed to group to its input, so that the reads in reduce update the InputUsage.
type rowOrigin struct {
	input *inputState
	row   Row // has only Source and Header.AssumedNameCount
}

// An originKey is the serialized part of a rowOrigin. It is registered as a shape of three names.
type originKey struct {
	inputName, source string
	assumedNameCount  int
}

// appendOrigin appends tagOrigin and its payload if reads of view could change the result of InputUsage.Check.
func (e *Encoder) appendOrigin(dst []byte, view *rowView) []byte {
	if !view.isInput {
		return dst
	}
	input := e.vm.inputState
	var key originKey
	_, isSparse := view.row.Record.(SparseRecord)
	switch {
	case isSparse && !input.keyUsage.Iterated:
	case view.row.Record == nil && view.row.Header.AssumedNameCount > 0 && !input.headerUsage.ReadByName:
		key.source = view.row.Source
		key.assumedNameCount = view.row.Header.AssumedNameCount
	default:
		return dst
	}
	input.hasGroupedRows = true
	key.inputName, _ = AsString(input.inputName)
	if e.lastOriginID == 0 || key != e.lastOrigin {
		e.lastOrigin = key
		e.lastOriginID = e.AddShape([]string{key.inputName, key.source, strconv.Itoa(key.assumedNameCount)})
	}
	return binary.LittleEndian.AppendUint64(append(dst, tagOrigin), uint64(e.lastOriginID))
}

// readRowWithOrigin decodes the payload of tagOrigin.
func (d *Decoder) readRowWithOrigin() Value {
	shape := d.shapes[ShapeID(d.readUint64())]
	if shape.origin == nil {
		names := shape.header.Names
		assumedNameCount, _ := strconv.Atoi(names[2]) // written by appendOrigin
		shape.origin = &rowOrigin{
			input: cmp.Or(d.vm.inputs[names[0]], d.vm.inputState),
			row:   Row{Source: names[1], Header: &Header{AssumedNameCount: assumedNameCount}},
		}
	}
	value := d.readValue()
	table, _ := AsTable(value)
	table.view.(*rowView).origin = shape.origin
	return value
}

// getKeyUsage returns the KeyUsage that records the reads of r, or nil if r is not a SparseRecord of an input.
func (r *rowView) getKeyUsage() *KeyUsage {
	switch {
	case r.isInput && r.vm.rowIsSparse:
		return &r.vm.keyUsage
	case r.origin != nil && r.row.Record != nil:
		return &r.origin.input.keyUsage
	}
	return nil
}

// recordNameRead records that the column at index of r, which has a Header, was read by its name.
func (r *rowView) recordNameRead(index int) {
	if r.isInput {
		r.vm.headerUsage.recordNameRead(r.row, index)
	} else if r.origin != nil {
		r.origin.input.headerUsage.recordNameRead(&r.origin.row, index)
	}
}

// recordPositionRead records that a column of r, which has a Header, was read by its position.
func (r *rowView) recordPositionRead() {
	if r.isInput {
		r.vm.headerUsage.recordPositionRead(r.row)
	} else if r.origin != nil {
		r.origin.input.headerUsage.recordPositionRead(&r.origin.row)
	}
}
