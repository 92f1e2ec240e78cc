// Package extsort is an external merge sort. It sorts a job's mutations in HBase's order, and resolves overwrites and
// deletes in input order. It also sorts grouped values; see GroupTable.
//
// Each worker adds mutations to its own Buffer, which spills sorted Runs. Merge reads any key range of all Runs, and
// produces the table's cells. The result depends only on each mutation's sequence number, and not on which Buffer
// received it or when that spilled.
//
// The unit of sorting is a record: consecutive puts, or consecutive deletes, of one row and family.
//
//	record   = u32 size | u8 flags | u8 family length | u16 key length | sequence | key | family | cells, sorted
//	cell     = u8 type and flags | uvarint qualifier length | uvarint value length |
//	           [i64 timestamp] | [sequence] | [uvarint tags length | tags] | qualifier | value
//	sequence = u64 batch | u32 record within the batch
//
// A cell with no timestamp has the job timestamp, and one with no sequence has its record's. A dictionary-encoded cell
// omits its qualifier, and stores its index in Run.Qualifiers instead of its length.
package extsort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/hferry/hferry/hfile"
)

const (
	sequenceOffset = 8
	sequenceSize   = 12
	headerSize     = sequenceOffset + sequenceSize
	// recordSizeLimit is the size at which a record ends, so that a merge never buffers a whole wide row.
	recordSizeLimit = 64 << 10
)

// Flags of a record.
const (
	plainPuts        = 1 << iota // all cells are distinct puts
	continued                    // the run's next record has more cells of this row and family
	tagged                       // some cell has tags
	hasFamilyDeletes             // some cell is a family marker from a delete with ts or version
)

// Flags of a cell. They share a byte with its hfile.Type, which is even.
const (
	copied             = 0x01
	typeMask           = 0x0e
	hasTimestamp       = 0x10
	hasSequence        = 0x20
	hasTags            = 0x40
	dictionaryEncoded  = 0x80
	optionalFieldsMask = hasTimestamp | hasSequence | hasTags
)

// inInputOrder is the timestamp of a delete with no ts. It sorts before the cells that the delete may cancel.
const inInputOrder = math.MaxInt64

var littleEndian = binary.LittleEndian

// A sequence is a position in the input order.
type sequence struct {
	batch  uint64
	record uint32
}

func (a sequence) isBefore(b sequence) bool {
	return a.batch < b.batch || a.batch == b.batch && a.record < b.record
}

func readSequence(b []byte) sequence {
	return sequence{littleEndian.Uint64(b), littleEndian.Uint32(b[8:])}
}

func appendSequence(dst []byte, position sequence) []byte {
	return littleEndian.AppendUint32(littleEndian.AppendUint64(dst, position.batch), position.record)
}

// A record is a slice that starts with an encoded record.
type record []byte

func (r record) size() int          { return int(littleEndian.Uint32(r)) }
func (r record) flags() byte        { return r[4] }
func (r record) keyEnd() int        { return headerSize + int(littleEndian.Uint16(r[6:])) }
func (r record) key() []byte        { return r[headerSize:r.keyEnd()] }
func (r record) family() []byte     { return r[r.keyEnd():][:r[5]] }
func (r record) cells() []byte      { return r[r.keyEnd()+int(r[5]) : r.size()] }
func (r record) sequence() sequence { return readSequence(r[sequenceOffset:]) }

// finalizeHeader writes the size and flags into the header. The record must span all of r.
func (r record) finalizeHeader(flags byte) {
	littleEndian.PutUint32(r, uint32(len(r)))
	r[4] = flags
}

func (r record) setKeyLength(length int) { littleEndian.PutUint16(r[6:], uint16(length)) }

func compareRecords(a, b record) int {
	if c := bytes.Compare(a.key(), b.key()); c != 0 {
		return c
	}
	return bytes.Compare(a.family(), b.family())
}

type byteString interface{ ~string | ~[]byte }

func appendHeader[T byteString](dst []byte, key, family T, position sequence) []byte {
	dst = littleEndian.AppendUint64(dst, uint64(len(family))<<40|uint64(len(key))<<48)
	return append(append(appendSequence(dst, position), key...), family...)
}

// A cellHeader is the fields of a cell other than its qualifier and value.
type cellHeader struct {
	flags     byte // includes the hfile.Type
	timestamp int64
	sequence  sequence
	tags      []byte
}

// appendCellHeader appends the bytes that precede a cell's qualifier.
func appendCellHeader(dst []byte, header *cellHeader, qualifierLength, valueLength int) []byte {
	dst = binary.AppendUvarint(
		binary.AppendUvarint(append(dst, header.flags), uint64(qualifierLength)),
		uint64(valueLength),
	)
	if header.flags&hasTimestamp != 0 {
		dst = littleEndian.AppendUint64(dst, uint64(header.timestamp))
	}
	if header.flags&hasSequence != 0 {
		dst = appendSequence(dst, header.sequence)
	}
	if header.flags&hasTags != 0 {
		dst = append(binary.AppendUvarint(dst, uint64(len(header.tags))), header.tags...)
	}
	return dst
}

// A cell is a decoded cell of a record.
type cell struct {
	hfile.Cell
	flags    byte
	sequence sequence
	names    [][]byte // the dictionary of qualifiers
}

// appendTo appends the encoding of c to dst, with an inline qualifier and with flags added to its own.
func (c *cell) appendTo(dst []byte, flags byte) []byte {
	dst = appendCellHeader(
		dst,
		&cellHeader{c.flags&^dictionaryEncoded | flags, c.Timestamp, c.sequence, c.Tags},
		len(c.Qualifier),
		len(c.Value),
	)
	return append(append(dst, c.Qualifier...), c.Value...)
}

// decodeCell decodes the first of cells into c, and returns the rest. It does not modify Row, Family, or the sequence
// if the cell has none.
func (c *cell) decodeCell(cells []byte, jobTimestamp int64) []byte {
	flags := cells[0]
	qualifierLength := int(cells[1])
	valueLength := int(cells[2])
	offset := 3
	if qualifierLength|valueLength >= 0x80 {
		qualifierLength, offset = readLength(cells, 1)
		valueLength, offset = readLength(cells, offset)
	}
	c.flags = flags
	c.Type = hfile.Type(flags & typeMask)
	c.Timestamp = jobTimestamp
	c.Tags = nil
	if flags&optionalFieldsMask != 0 {
		offset = c.decodeOptionalFields(cells, offset)
	}
	if flags&dictionaryEncoded != 0 {
		c.Qualifier = c.names[qualifierLength]
	} else {
		c.Qualifier = cells[offset : offset+qualifierLength]
		offset += qualifierLength
	}
	c.Value = cells[offset : offset+valueLength]
	return cells[offset+valueLength:]
}

// decodeWithSameHeader calls decodeCell, and appends to columns the following cells that have the same flags and
// timestamp and one-byte lengths.
func (c *cell) decodeWithSameHeader(
	cells []byte,
	jobTimestamp int64,
	columns []hfile.Column,
) (_ []hfile.Column, rest []byte) {
	cells = c.decodeCell(cells, jobTimestamp)
	if c.flags&hasTags != 0 {
		return columns, cells
	}
	start := 3
	if c.flags&hasTimestamp != 0 {
		start += 8
	}
	if c.flags&hasSequence != 0 {
		start += sequenceSize
	}
	for len(cells) > 2 && cells[0] == c.flags && cells[1]|cells[2] < 0x80 &&
		(c.flags&hasTimestamp == 0 || int64(littleEndian.Uint64(cells[3:])) == c.Timestamp) {
		columns = slices.Grow(columns, 1)[:len(columns)+1]
		column := &columns[len(columns)-1]
		offset := start
		if c.flags&dictionaryEncoded != 0 {
			column.Qualifier = c.names[cells[1]]
		} else {
			column.Qualifier = cells[offset : offset+int(cells[1])]
			offset += int(cells[1])
		}
		column.Value = cells[offset : offset+int(cells[2])]
		cells = cells[offset+int(cells[2]):]
	}
	return columns, cells
}

func (c *cell) decodeOptionalFields(cells []byte, offset int) int {
	if c.flags&hasTimestamp != 0 {
		c.Timestamp, offset = int64(littleEndian.Uint64(cells[offset:])), offset+8
	}
	if c.flags&hasSequence != 0 {
		c.sequence = readSequence(cells[offset:])
		offset += sequenceSize
	}
	if c.flags&hasTags != 0 {
		length, start := readLength(cells, offset)
		c.Tags = cells[start : start+length]
		offset = start + length
	}
	return offset
}

func readLength(b []byte, offset int) (length, next int) {
	n, size := binary.Uvarint(b[offset:])
	return int(n), offset + size
}

// compareColumns is hfile.Compare for cells of one row and family.
func compareColumns(a, b *hfile.Cell) int {
	if c := bytes.Compare(a.Qualifier, b.Qualifier); c != 0 {
		return c
	}
	if a.Timestamp != b.Timestamp {
		return cmp.Compare(b.Timestamp, a.Timestamp)
	}
	return cmp.Compare(b.Type, a.Type)
}

// readKeyPrefix returns the 8 bytes of key at prefixOffset, zero-padded, as a big-endian integer.
func readKeyPrefix(key []byte, prefixOffset int) uint64 {
	if len(key) >= prefixOffset+8 {
		return binary.BigEndian.Uint64(key[prefixOffset:])
	}
	var prefix uint64
	for i := prefixOffset; i < len(key); i++ {
		prefix |= uint64(key[i]) << (56 - 8*(i-prefixOffset))
	}
	return prefix
}

func countCommonPrefix(a, b []byte) int {
	if bytes.HasPrefix(b, a) {
		return len(a)
	}
	n := 0
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
