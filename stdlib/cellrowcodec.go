package stdlib

import (
	"encoding/binary"

	"github.com/hferry/hferry/hfile"
)

// AppendEncoding implements lua.EncodableRecord. A field is a uvarint length and that many bytes.
//
//	row  = key field | u8 LocalLabels | uvarint count | cell...
//	cell = u8 type | i64 timestamp | family, qualifier, value and tags fields
func (r *CellRow) AppendEncoding(dst []byte) []byte {
	var localLabels byte
	if r.LocalLabels {
		localLabels = 1
	}
	dst = append(appendByteField(dst, r.Key), localLabels)
	dst = binary.AppendUvarint(dst, uint64(len(r.Cells)))
	for i := range r.Cells {
		cell := &r.Cells[i]
		dst = binary.LittleEndian.AppendUint64(append(dst, byte(cell.Type)), uint64(cell.Timestamp))
		dst = appendByteField(appendByteField(dst, cell.Family), cell.Qualifier)
		dst = appendByteField(appendByteField(dst, cell.Value), cell.Tags)
	}
	return dst
}

// DecodeCellRow parses the output of AppendEncoding at the start of data. The row points into data.
func DecodeCellRow(data []byte) (row *CellRow, rest []byte) {
	row = &CellRow{}
	row.Key, data = cutByteField(data)
	row.LocalLabels = data[0] == 1
	cellCount, size := binary.Uvarint(data[1:])
	data = data[1+size:]
	row.Cells = make([]hfile.Cell, cellCount)
	for i := range row.Cells {
		cell := &row.Cells[i]
		cell.Row = row.Key
		cell.Type = hfile.Type(data[0])
		cell.Timestamp = int64(binary.LittleEndian.Uint64(data[1:]))
		cell.Family, data = cutByteField(data[9:])
		cell.Qualifier, data = cutByteField(data)
		cell.Value, data = cutByteField(data)
		cell.Tags, data = cutByteField(data)
	}
	return row, data
}

func appendByteField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func cutByteField(data []byte) (field, rest []byte) {
	length, size := binary.Uvarint(data)
	end := size + int(length)
	return data[size:end:end], data[end:]
}
