package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/lua"
)

// byteStreamSplit is BYTE_STREAM_SPLIT in parquet.thrift.
const byteStreamSplit parquet.Encoding = 9

// physicalValue is the set of Parquet's physical types.
type physicalValue interface {
	bool | int32 | int64 | parquet.Int96 | float32 | float64 | extent
}

// An extent is the range of a byte array in its vector's data. Unlike a slice, it has no pointer for the GC to scan.
type extent struct{ start, end uint32 }

// A vector is a sequence of decoded non-null values of a column.
type vector interface {
	// fill converts the values from..to into dst[0], dst[stride], ...
	fill(dst []lua.Field, stride, from, to int, text *arena)
	// sumByteLengths returns the total length of the vector's byte arrays.
	sumByteLengths() int
	// countValuesWithin returns how many values, starting at from, have byte arrays of up to limit bytes in all.
	// The result is at least 1, even if the first value exceeds limit.
	countValuesWithin(from, limit int) int
	// appendRange appends the values from..to in the form that decoder.restoreVector reads.
	appendRange(dst []byte, from, to int) []byte
}

// A sizeCheck fails if byte arrays of size bytes, which a decoder builds outside their page, don't fit in memory.
type sizeCheck func(size int64) error

// A decoder decodes the pages of one chunk into vectors.
type decoder interface {
	startPage(currentPage *page) error
	// decodeValues decodes valueCount values of the page, into reusable if that is not nil.
	decodeValues(reusable vector, valueCount int, checkSize sizeCheck) (vector, error)
	// restoreVector reads valueCount values that vector.appendRange wrote, into reusable if that is not nil.
	restoreVector(reusable vector, valueCount int, record []byte) vector
}

type typedVector[T physicalValue] struct {
	values  []T
	data    []byte // immutable buffer that the extents index
	convert converter[T]
}

func (v *typedVector[T]) fill(dst []lua.Field, stride, from, to int, text *arena) {
	v.convert(dst, stride, v.values[from:to], v.data, text)
}

func (v *typedVector[T]) sumByteLengths() (total int) {
	extents, _ := any(v.values).([]extent)
	for _, valueExtent := range extents {
		total += int(valueExtent.end - valueExtent.start)
	}
	return total
}

type typedDecoder[T physicalValue] struct {
	node       *schema.PrimitiveNode
	convert    converter[T]
	dictionary typedVector[T]
	scratch    []uint32

	// Exactly one of the next three fields decodes the current page.
	indices     rleDecoder
	arrow       file.ColumnChunkReader
	plain       []byte // PLAIN-encoded byte arrays
	plainOffset int
}

func (d *typedDecoder[T]) startPage(currentPage *page) (err error) {
	d.indices = rleDecoder{}
	d.arrow = nil
	d.plain = nil
	d.plainOffset = 0
	encodings, physicalType := parquet.Encodings, d.node.PhysicalType()
	switch {
	case currentPage.isDictionary:
		if currentPage.encoding != encodings.Plain && currentPage.encoding != encodings.PlainDict ||
			currentPage.valueCount/8 > len(currentPage.values) {
			return newCorruptionError("invalid dictionary page (%d values in %d bytes)",
				currentPage.valueCount, len(currentPage.values))
		}
		if err := d.startPage(
			&page{valueCount: currentPage.valueCount, encoding: encodings.Plain, values: currentPage.values},
		); err != nil {
			return err
		}
		var entries typedVector[T]
		_, err = d.decodeValues(&entries, currentPage.valueCount, nil)
		d.dictionary = entries
	case len(currentPage.values) == 0: // only nulls
	case currentPage.encoding == encodings.RLEDict || currentPage.encoding == encodings.PlainDict:
		d.indices = (rleDecoder{bitWidth: uint(currentPage.values[0]), data: currentPage.values[1:]})
		if d.indices.bitWidth > 32 {
			return newCorruptionError("a dictionary index has %d bits", d.indices.bitWidth)
		}
	case currentPage.encoding == encodings.RLE && physicalType == parquet.Types.Boolean:
		d.dictionary.values = any([]bool{false, true}).([]T)
		d.indices.bitWidth = 1
		d.indices.data, _, err = cutLengthPrefixed(currentPage.values)
	case currentPage.encoding == byteStreamSplit &&
		physicalType != parquet.Types.Boolean && physicalType != parquet.Types.ByteArray:
		width := physicalType.ByteSize()
		if physicalType == parquet.Types.FixedLenByteArray {
			width = d.node.TypeLength()
		}
		plain, err := joinStreams(currentPage.values, width)
		if err != nil {
			return err
		}
		return d.startPage(&page{valueCount: currentPage.valueCount, encoding: encodings.Plain, values: plain})
	case currentPage.encoding == encodings.Plain &&
		(physicalType == parquet.Types.ByteArray || physicalType == parquet.Types.FixedLenByteArray):
		d.plain = currentPage.values
	default:
		d.arrow, err = newArrowReader(d.node, currentPage.encoding, currentPage.values, currentPage.valueCount)
	}
	return err
}

func (d *typedDecoder[T]) decodeValues(reusable vector, valueCount int, checkSize sizeCheck) (_ vector, err error) {
	v, _ := reusable.(*typedVector[T])
	if v == nil {
		v = &typedVector[T]{}
	}
	v.values = slices.Grow(v.values[:0], valueCount)[:valueCount]
	v.convert = d.convert
	switch extents, isBytes := any(v.values).([]extent); {
	case d.plain != nil:
		v.data, err = d.plain, d.scanPlainArrays(extents)
	case d.arrow != nil && isBytes:
		v.data, err = d.readArrowArrays(extents, checkSize)
	case d.arrow != nil:
		err = readArrow(d.arrow, v.values)
	default:
		v.data = d.dictionary.data
		err = d.decodeDictionary(v.values)
	}
	return v, err
}

func (d *typedDecoder[T]) decodeDictionary(values []T) error {
	d.scratch = slices.Grow(d.scratch[:0], len(values))[:len(values)]
	entries := d.dictionary.values
	if err := readRuns(&d.indices, d.scratch, len(entries)); err != nil {
		return err
	}
	for i, index := range d.scratch {
		values[i] = entries[index]
	}
	return nil
}

// scanPlainArrays fills extents from PLAIN byte arrays, each of which has a u32 length prefix unless its type has a
// fixed length.
func (d *typedDecoder[T]) scanPlainArrays(extents []extent) error {
	data, index := d.plain, d.plainOffset
	isFixed, length := d.node.PhysicalType() == parquet.Types.FixedLenByteArray, d.node.TypeLength()
	for i := range extents {
		if !isFixed {
			if index+4 > len(data) {
				return errShortPage
			}
			length = int(binary.LittleEndian.Uint32(data[index : index+4]))
			index += 4
		}
		extents[i] = extent{uint32(index), uint32(index + length)}
		index += length
	}
	d.plainOffset = index
	if index > len(data) {
		return errShortPage
	}
	return nil
}

func (d *typedDecoder[T]) readArrowArrays(extents []extent, checkSize sizeCheck) (data []byte, err error) {
	var arrays [8]parquet.ByteArray // each may repeat a prefix as long as the page
	for extentChunk := range slices.Chunk(extents, len(arrays)) {
		if err := readArrow(d.arrow, arrays[:len(extentChunk)]); err != nil {
			return nil, err
		}
		for i, array := range arrays[:len(extentChunk)] {
			if d.node.PhysicalType() == parquet.Types.FixedLenByteArray && len(array) != d.node.TypeLength() {
				return nil, newCorruptionError(
					"a fixed-length value has %d bytes, expected %d",
					len(array),
					d.node.TypeLength(),
				)
			}
			if len(data)+len(array) > maxPageBytes {
				return nil, errLargePage
			}
			if len(data)+len(array) > cap(data) {
				if err := checkSize(int64(len(data) + len(array))); err != nil {
					return nil, err
				}
			}
			extentChunk[i] = extent{uint32(len(data)), uint32(len(data) + len(array))}
			data = append(data, array...)
		}
	}
	return data, nil
}

// joinStreams transposes BYTE_STREAM_SPLIT data, in which stream i holds byte i of every value, to PLAIN.
func joinStreams(data []byte, width int) ([]byte, error) {
	if len(data)%width != 0 {
		return nil, errShortPage
	}
	plain, valueCount := make([]byte, len(data)), len(data)/width
	for stream := range width {
		for i, b := range data[stream*valueCount:][:valueCount] {
			plain[i*width+stream] = b
		}
	}
	return plain, nil
}
