package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"
)

// readArrow fills values from an Arrow column reader of the same physical type.
func readArrow[T any](reader file.ColumnChunkReader, values []T) error {
	_, n, err := reader.(interface {
		ReadBatch(int64, []T, []int16, []int16) (int64, int, error)
	}).ReadBatch(int64(len(values)), values, nil, nil)
	if err != nil || n != len(values) {
		return errShortPage
	}
	return nil
}

// newArrowReader returns an Arrow reader of up to valueCount values in data, as the only page of a required column.
// Each page gets a new reader, because a decoder that ignores an error would continue with the previous page.
func newArrowReader(
	node *schema.PrimitiveNode,
	encoding parquet.Encoding,
	data []byte,
	valueCount int,
) (file.ColumnChunkReader, error) {
	var err error
	types, physicalType := parquet.Types, node.PhysicalType()
	switch {
	case encoding == parquet.Encodings.Plain:
	case encoding == parquet.Encodings.DeltaBinaryPacked &&
		(physicalType == types.Int32 || physicalType == types.Int64),
		encoding == parquet.Encodings.DeltaLengthByteArray && physicalType == types.ByteArray:
		valueCount, _, err = checkDeltas(data, valueCount)
	case encoding == parquet.Encodings.DeltaByteArray &&
		(physicalType == types.ByteArray || physicalType == types.FixedLenByteArray):
		var suffixes []byte
		if valueCount, suffixes, err = checkDeltas(data, valueCount); err == nil {
			valueCount, _, err = checkDeltas(suffixes, valueCount)
		}
		// Arrow has this decoder for ByteArray only, and the encoding is the same.
		node = schema.NewByteArrayNode(node.Name(), parquet.Repetitions.Required, -1)
	default:
		err = newUnsupportedError(fmt.Sprintf("the encoding %s (%d) for %s", encoding, encoding, physicalType))
	}
	if err != nil {
		return nil, err
	}
	rle := parquet.Encodings.RLE
	dataPage := file.NewDataPageV1(memory.NewBufferBytes(data), int32(valueCount), encoding, rle, rle, int32(len(data)))
	return file.NewColumnReader(
		schema.NewColumn(node, 0, 0),
		&singlePageReader{page: dataPage},
		memory.DefaultAllocator,
		nil,
	), nil
}

// singlePageReader has the methods of a file.PageReader that a column reader calls.
type singlePageReader struct {
	file.PageReader
	page       file.Page
	isConsumed bool
}

func (p *singlePageReader) Next() bool {
	hasNext := !p.isConsumed
	p.isConsumed = true
	return hasNext
}

func (p *singlePageReader) Page() file.Page { return p.page }
func (p *singlePageReader) Err() error      { return nil }

// checkDeltas validates the DELTA_BINARY_PACKED blocks in data, which Arrow does not, and returns their value count and
// the bytes after them.
func checkDeltas(data []byte, limit int) (valueCount int, remainder []byte, err error) {
	const maxBlockSize = 1 << 20
	isValid := true
	readUvarint := func() uint64 {
		value, n := binary.Uvarint(data)
		data, isValid = data[max(n, 0):], isValid && n > 0
		return value
	}
	blockSize, miniblockCount, totalCount, _ := readUvarint(), readUvarint(), readUvarint(), readUvarint()
	isValid = isValid && totalCount <= uint64(limit) && blockSize > 0 && blockSize <= maxBlockSize &&
		miniblockCount > 0 &&
		blockSize%miniblockCount == 0 &&
		blockSize/miniblockCount%8 == 0
	for remaining := int(totalCount) - 1; isValid && remaining > 0; {
		readUvarint()
		if uint64(len(data)) < miniblockCount {
			return 0, nil, errShortPage
		}
		size, miniblockLength := int(miniblockCount), int(blockSize/miniblockCount)
		for _, width := range data[:miniblockCount] {
			if remaining > 0 {
				size = size + int(width)*miniblockLength/8
				remaining -= miniblockLength
				isValid = isValid && width <= 64
			}
		}
		data, isValid = data[min(size, len(data)):], isValid && size <= len(data)
	}
	if !isValid {
		return 0, nil, newCorruptionError("invalid DELTA_BINARY_PACKED block")
	}
	return int(totalCount), data, nil
}
