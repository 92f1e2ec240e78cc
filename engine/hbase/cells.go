package hbase

import (
	"encoding/binary"

	"github.com/hferry/hferry/hfile"
)

// A cell block is a sequence of KeyValues:
//
//	u32 length | u32 key length | u32 value length |
//	u16 n | row | u8 n | family | qualifier | u64 timestamp | u8 type | value | [u16 n | tags]
const cellOverhead = 4 + 4 + 4 + 2 + 1 + 8 + 1

// CellSize returns the encoded size of c, which counts against hbase.server.keyvalue.maxsize.
func CellSize(c *hfile.Cell) int {
	return cellOverhead + len(c.Row) + len(c.Family) + len(c.Qualifier) + len(c.Value)
}

// AppendCell appends c to a cell block, omitting its tags.
func AppendCell(block []byte, c *hfile.Cell) []byte {
	size := CellSize(c)
	block = binary.BigEndian.AppendUint32(block, uint32(size-4))
	block = binary.BigEndian.AppendUint32(block, uint32(size-12-len(c.Value)))
	block = binary.BigEndian.AppendUint32(block, uint32(len(c.Value)))
	block = append(binary.BigEndian.AppendUint16(block, uint16(len(c.Row))), c.Row...)
	block = append(append(append(block, byte(len(c.Family))), c.Family...), c.Qualifier...)
	block = append(binary.BigEndian.AppendUint64(block, uint64(c.Timestamp)), byte(c.Type))
	return append(block, c.Value...)
}

// checkCell returns the size and row key of the first cell in block, or 0 if its length fields are inconsistent.
func checkCell(block []byte) (size int, row []byte) {
	if len(block) < cellOverhead {
		return 0, nil
	}
	size = 4 + int(binary.BigEndian.Uint32(block))
	keyLength, valueLength := int(binary.BigEndian.Uint32(block[4:])), int(binary.BigEndian.Uint32(block[8:]))
	rowEnd := 14 + int(binary.BigEndian.Uint16(block[12:]))
	if size > len(block) || 12+keyLength+valueLength > size || rowEnd >= 12+keyLength ||
		rowEnd+1+int(block[rowEnd])+9 > 12+keyLength {
		return 0, nil
	}
	tags := block[12+keyLength+valueLength : size]
	if len(tags) > 0 && (len(tags) < 2 || int(binary.BigEndian.Uint16(tags)) != len(tags)-2) {
		return 0, nil
	}
	return size, block[14:rowEnd:rowEnd]
}

// readCell decodes the first cell of a block that has been checked, and returns the rest. The cell points into the
// block.
func readCell(block []byte, c *hfile.Cell) []byte {
	keyEnd := 12 + int(binary.BigEndian.Uint32(block[4:]))
	valueEnd := keyEnd + int(binary.BigEndian.Uint32(block[8:]))
	rowEnd := 14 + int(binary.BigEndian.Uint16(block[12:]))
	familyEnd := rowEnd + 1 + int(block[rowEnd])
	c.Row = block[14:rowEnd:rowEnd]
	c.Family = block[rowEnd+1 : familyEnd : familyEnd]
	c.Qualifier = block[familyEnd : keyEnd-9 : keyEnd-9]
	c.Timestamp = int64(binary.BigEndian.Uint64(block[keyEnd-9:]))
	c.Type = hfile.Type(block[keyEnd-1])
	c.Value = block[keyEnd:valueEnd:valueEnd]
	end := 4 + int(binary.BigEndian.Uint32(block))
	if end > valueEnd+2 {
		c.Tags = block[valueEnd+2 : end : end]
	}
	return block[end:]
}

// decodeCells validates and decodes all cells of block.
func decodeCells(server string, block []byte) ([]hfile.Cell, error) {
	cellCount := 0
	for rest := block; len(rest) > 0; cellCount++ {
		size, _ := checkCell(rest)
		if size == 0 {
			return nil, &connectionError{server: server, cause: errMalformedReply}
		}
		rest = rest[size:]
	}
	return Page{block: block, cellCount: cellCount}.DecodeCells(), nil
}

// A Page is one or more complete, encoded rows of a scan.
type Page struct {
	block               []byte
	rowCount, cellCount int
}

// RowCount returns the number of rows.
func (p Page) RowCount() int { return p.rowCount }

// ByteCount returns the encoded size of the cells.
func (p Page) ByteCount() int { return len(p.block) }

// DecodeCells returns the cells in HBase's order. Their bytes are immutable.
func (p Page) DecodeCells() []hfile.Cell {
	if p.cellCount == 0 {
		return nil
	}
	cells := make([]hfile.Cell, p.cellCount)
	block := p.block
	for i := range cells {
		block = readCell(block, &cells[i])
	}
	return cells
}

// CutRow splits sorted cells into those of the first row and the rest.
func CutRow(cells []hfile.Cell) (row, rest []hfile.Cell) {
	cellCount := 1
	for cellCount < len(cells) && string(cells[cellCount].Row) == string(cells[0].Row) {
		cellCount++
	}
	return cells[:cellCount:cellCount], cells[cellCount:]
}
