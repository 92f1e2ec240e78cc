package hfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// An encoded data block starts with the u16 id of its encoding. Below, n is a base-128 integer, and "rest" is the row
// length, row and qualifier, minus the "common" prefix shared with the previous key.
//
//	ROW_INDEX_V1  plain cells | u32 rows | u32 offset of each row | u32 size of the cells
//	PREFIX        u32 plain size | cells of: n unshared key length | n value length | n common | unshared key | value
//	DIFF          u32 plain size | u8 length | family | cells of: flags | [n key length] | [n value length] | n common
//	              | rest | 1 to 8 little-endian bytes of the timestamp or its difference | [type] | value
//	FAST_DIFF     u32 plain size | cells of: flags | [n key length] | [n value length] | n common
//	              | rest, with the family in the first cell | unshared bytes of the timestamp | [type] | [value]
//
// In PREFIX, DIFF and FAST_DIFF, a cell ends with [n length | tags] | [vint sequence id].
const (
	diffSameKeyLength   = 1 << 0
	diffSameValueLength = 1 << 1
	diffSameType        = 1 << 2
	diffRelative        = 1 << 3
	diffWidthShift      = 4 // 3 bits: the timestamp's byte count minus 1
	diffNegative        = 1 << 7

	fastSharedMask      = 7 // number of timestamp bytes shared with the previous cell
	fastSameKeyLength   = 1 << 3
	fastSameValueLength = 1 << 4
	fastSameType        = 1 << 5
	fastSameValue       = 1 << 6
)

// A blockEncoder builds one data block at a time.
type blockEncoder struct {
	encoding Encoding
	tags     bool

	payload    []byte
	plainSize  int // unencoded size of the cells; 0 in an empty block
	rowOffsets []byte

	// The last cell. Its slices outlive the block, because they are copied when it is closed.
	keyPrefix []byte // the key up to the qualifier
	qualifier []byte
	timestamp int64
	cellType  Type
	value     []byte // a subslice of payload
	keyLength int

	qualifierCopy []byte
}

// computePlainSize returns the unencoded size of c.
func (e *blockEncoder) computePlainSize(c *Cell) int {
	size := 8 + computeKeyLength(c) + len(c.Value)
	if e.tags {
		size += 2 + len(c.Tags)
	}
	return size
}

// row returns the last cell's row.
func (e *blockEncoder) row() []byte { return e.keyPrefix[2 : 2+int(be.Uint16(e.keyPrefix))] }

func (e *blockEncoder) addCell(c *Cell, isNewRow bool, plainSize int) {
	isFirstCell := e.plainSize == 0
	if isFirstCell {
		e.startBlock(c)
	}
	e.plainSize += plainSize
	switch e.encoding {
	case RowIndexV1:
		if isFirstCell || isNewRow {
			e.rowOffsets = be.AppendUint32(e.rowOffsets, uint32(len(e.payload)-2))
		}
		fallthrough
	case NoEncoding:
		if isNewRow {
			e.keyPrefix = appendKeyPrefix(e.keyPrefix[:0], c.Row, c.Family)
		}
		e.addPlain(c, []Column{{c.Qualifier, c.Value}}, plainSize)
	default:
		e.addDelta(c, isFirstCell, isNewRow)
	}
	e.timestamp = c.Timestamp
	e.cellType = c.Type
}

func (e *blockEncoder) startBlock(c *Cell) {
	e.payload = e.payload[:0]
	e.rowOffsets = e.rowOffsets[:0]
	if e.encoding == NoEncoding {
		return
	}
	e.payload = be.AppendUint16(e.payload, encodingIDs[e.encoding])
	if e.encoding != RowIndexV1 {
		e.payload = be.AppendUint32(e.payload, 0)
	}
	if e.encoding == Diff {
		e.payload = append(append(e.payload, byte(len(c.Family))), c.Family...)
	}
}

// extendRow appends one copy of the last cell, c, per Column, replacing its qualifier and value.
func (e *blockEncoder) extendRow(c *Cell, columns []Column, plainSize int) {
	e.plainSize += plainSize
	if e.encoding == NoEncoding || e.encoding == RowIndexV1 {
		e.addPlain(c, columns, plainSize)
		return
	}
	nextCell := *c
	for _, column := range columns {
		nextCell.Qualifier = column.Qualifier
		nextCell.Value = column.Value
		e.addDelta(&nextCell, false, false)
	}
}

// addPlain appends one copy of c per Column, in the unencoded cell format.
func (e *blockEncoder) addPlain(c *Cell, columns []Column, size int) {
	offset := len(e.payload)
	keyPrefix := e.keyPrefix
	keyBase := computeKeyLength(c) - len(c.Qualifier)
	qualifierOffset := 0
	out := slices.Grow(e.payload, size+fixedCopySize)[:offset+size+fixedCopySize]
	for i := range columns {
		column := &columns[i]
		be.PutUint64(out[offset:], uint64(keyBase+len(column.Qualifier))<<32|uint64(len(column.Value)))
		qualifierOffset = copyAt(out, offset+8, keyPrefix)
		offset = copyAt(out, qualifierOffset, column.Qualifier)
		be.PutUint64(out[offset:], uint64(c.Timestamp))
		out[offset+8] = byte(c.Type)
		offset = copyAt(out, offset+9, column.Value)
		if e.tags {
			be.PutUint16(out[offset:], uint16(len(c.Tags)))
			offset = copyAt(out, offset+2, c.Tags)
		}
	}
	e.payload = out[:offset]
	e.qualifier = out[qualifierOffset:][:len(columns[len(columns)-1].Qualifier)]
}

const fixedCopySize = 16

// copyAt copies src to dst[offset:], and returns the end offset. It may overwrite up to fixedCopySize bytes after that:
// a fixed-size move avoids a memmove call and its branches.
func copyAt(dst []byte, offset int, src []byte) int {
	if len(src) <= fixedCopySize && cap(src) >= fixedCopySize {
		*(*[fixedCopySize]byte)(dst[offset:]) = [fixedCopySize]byte(src[:fixedCopySize])
	} else {
		copy(dst[offset:], src)
	}
	return offset + len(src)
}

func countCommonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// countCommonKeyBytes counts the leading bytes, up to the end of the qualifier, that c's key shares with the last one.
func (e *blockEncoder) countCommonKeyBytes(c *Cell, isNewRow bool) int {
	switch lastRow := e.row(); {
	case !isNewRow:
		return len(e.keyPrefix) + countCommonPrefix(e.qualifier, c.Qualifier)
	case len(lastRow) == len(c.Row):
		return 2 + countCommonPrefix(lastRow, c.Row)
	case len(lastRow)>>8 == len(c.Row)>>8:
		return 1
	}
	return 0
}

func (e *blockEncoder) addDelta(c *Cell, isFirstCell, isNewRow bool) {
	commonPrefixLength := 0
	if !isFirstCell {
		commonPrefixLength = e.countCommonKeyBytes(c, isNewRow)
	}
	if isNewRow {
		e.keyPrefix = appendKeyPrefix(e.keyPrefix[:0], c.Row, c.Family)
	}
	var out []byte
	isSameValue := false
	switch e.encoding {
	case Prefix:
		out = appendLength(appendLength(e.payload, computeKeyLength(c)-commonPrefixLength), len(c.Value))
		out = append(
			be.AppendUint64(e.appendKeySuffix(out, c, commonPrefixLength, true), uint64(c.Timestamp)),
			byte(c.Type),
		)
	case Diff:
		out = e.appendDiffKey(c, commonPrefixLength, isFirstCell)
	case FastDiff:
		isSameValue = !isFirstCell && bytes.Equal(c.Value, e.value)
		out = e.appendFastDiffKey(c, commonPrefixLength, isFirstCell, isSameValue)
	}
	if !isSameValue {
		out = append(out, c.Value...)
		e.value = out[len(out)-len(c.Value):]
	}
	if e.tags {
		out = append(appendLength(out, len(c.Tags)), c.Tags...)
	}
	e.payload = out
	e.keyLength = computeKeyLength(c)
	e.copyQualifier(c.Qualifier)
}

func (e *blockEncoder) copyQualifier(qualifier []byte) {
	e.qualifierCopy = append(e.qualifierCopy[:0], qualifier...)
	e.qualifier = e.qualifierCopy
}

func appendLength(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendKeySuffix appends the common prefix length, and the remaining key bytes through the qualifier.
func (e *blockEncoder) appendKeySuffix(dst []byte, c *Cell, commonPrefixLength int, withFamily bool) []byte {
	dst = appendLength(dst, commonPrefixLength)
	if commonPrefixLength >= len(e.keyPrefix) {
		return append(dst, c.Qualifier[commonPrefixLength-len(e.keyPrefix):]...)
	}
	end := 2 + len(c.Row)
	if withFamily {
		end = len(e.keyPrefix)
	}
	return append(append(dst, e.keyPrefix[commonPrefixLength:end]...), c.Qualifier...)
}

// computeEqualityFlags returns the flags for which c's key length, value length or type equals the last cell's.
func (e *blockEncoder) computeEqualityFlags(c *Cell, keyLengthFlag, valueLengthFlag, typeFlag byte) (flags byte) {
	if computeKeyLength(c) == e.keyLength {
		flags |= keyLengthFlag
	}
	if len(c.Value) == len(e.value) {
		flags |= valueLengthFlag
	}
	if c.Type == e.cellType {
		flags |= typeFlag
	}
	return flags
}

func appendFlagsAndLengths(dst []byte, c *Cell, flags, keyLengthFlag, valueLengthFlag byte) []byte {
	dst = append(dst, flags)
	if flags&keyLengthFlag == 0 {
		dst = appendLength(dst, computeKeyLength(c))
	}
	if flags&valueLengthFlag == 0 {
		dst = appendLength(dst, len(c.Value))
	}
	return dst
}

func (e *blockEncoder) appendDiffKey(c *Cell, commonPrefixLength int, isFirstCell bool) []byte {
	flags := byte(0)
	storedTimestamp := uint64(c.Timestamp)
	if !isFirstCell {
		flags = e.computeEqualityFlags(c, diffSameKeyLength, diffSameValueLength, diffSameType)
		timestampDelta := uint64(max(e.timestamp-c.Timestamp, c.Timestamp-e.timestamp))
		if countSignificantBytes(timestampDelta) < countSignificantBytes(storedTimestamp) {
			flags |= diffRelative
			storedTimestamp = timestampDelta
			if c.Timestamp > e.timestamp {
				flags |= diffNegative
			}
		}
	}
	width := countSignificantBytes(storedTimestamp)
	flags |= byte(width-1) << diffWidthShift
	out := appendFlagsAndLengths(e.payload, c, flags, diffSameKeyLength, diffSameValueLength)
	out = e.appendKeySuffix(out, c, commonPrefixLength, false)
	out = binary.LittleEndian.AppendUint64(out, storedTimestamp)[:len(out)+width]
	if flags&diffSameType == 0 {
		out = append(out, byte(c.Type))
	}
	return out
}

func (e *blockEncoder) appendFastDiffKey(c *Cell, commonPrefixLength int, isFirstCell, isSameValue bool) []byte {
	flags := byte(0)
	sharedByteCount := 0
	if !isFirstCell {
		sharedByteCount = bits.LeadingZeros64(uint64(c.Timestamp^e.timestamp)|1) / 8
		flags = byte(sharedByteCount) | e.computeEqualityFlags(c, fastSameKeyLength, fastSameValueLength, fastSameType)
	}
	if isSameValue {
		flags |= fastSameValue
	}
	out := appendFlagsAndLengths(e.payload, c, flags, fastSameKeyLength, fastSameValueLength)
	out = e.appendKeySuffix(out, c, commonPrefixLength, isFirstCell)
	out = be.AppendUint64(out, uint64(c.Timestamp)<<(8*sharedByteCount))[:len(out)+8-sharedByteCount]
	if flags&fastSameType == 0 {
		out = append(out, byte(c.Type))
	}
	return out
}

// finishBlock closes the block, and returns its payload, which is valid until the next add.
func (e *blockEncoder) finishBlock() []byte {
	switch e.encoding {
	case NoEncoding:
	case RowIndexV1:
		cellBytes := len(e.payload) - 2
		e.payload = append(be.AppendUint32(e.payload, uint32(len(e.rowOffsets)/4)), e.rowOffsets...)
		e.payload = be.AppendUint32(e.payload, uint32(cellBytes))
	default:
		be.PutUint32(e.payload[2:], uint32(e.plainSize))
	}
	e.plainSize = 0
	e.copyQualifier(e.qualifier)
	return e.payload
}

func (e Encoding) magic() string {
	if e == NoEncoding {
		return magicData
	}
	return magicEncodedData
}
