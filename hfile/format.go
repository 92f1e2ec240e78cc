// Package hfile reads and writes HFiles, the sorted files in which HBase keeps a column family.
//
// A Writer takes cells in HBase's order and belongs to one goroutine. Append copies the cell, so the caller may reuse
// its buffers. The file is valid only after Close returns nil. A Reader is safe for concurrent use, and each of its
// Scanners belongs to one goroutine. Errors for a corrupt file match ErrDamaged, and errors for an unsupported feature
// match errors.ErrUnsupported.
//
// # Layout
//
// Integers are big-endian. A vint is Hadoop's: one byte for -112 to 127, else a length byte and the value.
//
//	file     = data blocks, with leaf index blocks and Bloom chunks among them
//	           | intermediate index blocks
//	           | root index | meta index | file info | [Bloom meta] | [delete-family Bloom meta]
//	           | trailer
//	block    = magic(8) | u32 stored size + checksums | u32 raw size | i64 previous block of this kind
//	           | u8 checksum type | u32 bytes per checksum | u32 33 + stored size
//	           | payload, compressed | a u32 checksum for each run of header and payload
//	cell     = u32 key length | u32 value length | key | value | [u16 length | tags] | [vint sequence id]
//	key      = u16 length | row | u8 length | family | qualifier | i64 timestamp | u8 type
//	root     = repeats of i64 offset | u32 block size | vint length | key
//	           | [i64 leaf offset | u32 leaf size | u32 position of the middle data block]
//	leaf     = u32 n | n+1 u32 offsets of the entries | repeats of i64 offset | u32 block size | key
//	info     = "PBUF" | delimited protobuf of names and values, which indicate whether cells have the optional parts
//	trailer  = magic(8) | delimited protobuf | zeros | u8 minor version | u24 major version
//
// Intermediate index blocks are laid out as leaves are. The block encodings are described in encode.go.
package hfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	magicData         = "DATABLK*"
	magicEncodedData  = "DATABLKE"
	magicLeaf         = "IDXLEAF2"
	magicIntermediate = "IDXINTE2"
	magicRoot         = "IDXROOT2"
	magicBloomChunk   = "BLMFBLK2"
	magicMeta         = "METABLKc"
	magicFileInfo     = "FILEINF2"
	magicBloomMeta    = "BLMFMET2"
	magicDeleteMeta   = "DFBLMET2"
	magicTrailer      = "TRABLK\"$"
	magicProtobuf     = "PBUF"

	headerSize = 33
	// maxBlockSize bounds what a reader allocates for one block, and so the size of a cell.
	maxBlockSize = 1 << 30

	// comparatorName is the only class name that every HBase version since 1.x accepts.
	comparatorName = "org.apache.hadoop.hbase.KeyValue$KVComparator"

	timestampAndTypeSize = 9                        // i64 timestamp and u8 type
	keyOverhead          = 3 + timestampAndTypeSize // plus u16 row length and u8 family length

	// latestTimestamp and firstType form a key that sorts before every cell of its column.
	latestTimestamp      = math.MaxInt64
	firstType       Type = 255
)

// ErrDamaged is matched by every error that reports a corrupt or invalid HFile.
var ErrDamaged = errors.New("damaged HFile")

func newCorruptionError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// unsupportedError reports an HBase feature that this package does not implement.
type unsupportedError string

func (e unsupportedError) Error() string        { return string(e) }
func (e unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

// A hintedError adds a suggested fix to an error, without changing its Error text.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error       { return e.error }
func (e hintedError) ListHints() []string { return []string{e.hint} }

var be = binary.BigEndian

func computeKeyLength(c *Cell) int {
	return keyOverhead + len(c.Row) + len(c.Family) + len(c.Qualifier)
}

// appendKeyPrefix appends the length-prefixed row and family to dst.
func appendKeyPrefix(dst, row, family []byte) []byte {
	dst = append(be.AppendUint16(dst, uint16(len(row))), row...)
	return append(append(dst, byte(len(family))), family...)
}

func appendKey(dst []byte, c *Cell) []byte {
	dst = append(appendKeyPrefix(dst, c.Row, c.Family), c.Qualifier...)
	return append(be.AppendUint64(dst, uint64(c.Timestamp)), byte(c.Type))
}

// parseKey sets c's key fields to subslices of key, and reports whether key is well formed.
func parseKey(c *Cell, key []byte) bool {
	if len(key) < keyOverhead {
		return false
	}
	timestampOffset := len(key) - timestampAndTypeSize
	rowEnd := 2 + int(be.Uint16(key))
	if rowEnd >= timestampOffset {
		return false
	}
	familyEnd := rowEnd + 1 + int(key[rowEnd])
	if familyEnd > timestampOffset {
		return false
	}
	c.Row = key[2:rowEnd:rowEnd]
	c.Family = key[rowEnd+1 : familyEnd : familyEnd]
	c.Qualifier = key[familyEnd:timestampOffset:timestampOffset]
	c.Timestamp = int64(be.Uint64(key[timestampOffset:]))
	c.Type = Type(key[timestampOffset+8])
	return true
}

// KeyString formats c's key as row/family:qualifier/timestamp/type, truncating long components.
func (c *Cell) KeyString() string {
	abbreviate := func(b []byte) string {
		const maxLength = 100
		if len(b) > maxLength {
			return Escape(b[:maxLength]) + "..."
		}
		return Escape(b)
	}
	return fmt.Sprintf("%s/%s:%s/%d/%s",
		abbreviate(c.Row), abbreviate(c.Family), abbreviate(c.Qualifier), c.Timestamp, c.Type)
}
