package export

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/stdlib/hivetype"
)

// A column shreds the values of one schema node into its leaves.
type column struct {
	kind       hivetype.Kind
	isOptional bool
	itemRep    int16     // the repetition level of an item of a list or map after the first
	children   []*column // set for an array, map or struct
	leaf       *leaf     // set for a scalar
}

// addValue adds value, in the canonical form of its type, and returns the estimated bytes added to the leaves. def is
// the definition level of the parent, and rep the repetition level at which value starts.
func (c *column) addValue(value taggedValue, def, rep int16) (size int, err error) {
	if value.tag == tagNull {
		return c.addEmpty(def, rep), nil
	}
	if c.isOptional {
		def++
	}
	if c.leaf != nil {
		c.leaf.addLevels(def, rep)
		return len(value.body) + valueOverhead, c.leaf.addValue(value)
	}
	if len(value.body) == 0 {
		return c.addEmpty(def, rep), nil
	}
	if c.kind != hivetype.Struct {
		def++
	}
	for remainingBody := value.body; len(remainingBody) > 0; rep = c.itemRep {
		for _, child := range c.children {
			var childValue taggedValue
			if childValue, remainingBody, err = cutTaggedValue(remainingBody); err != nil {
				return 0, err
			}
			childSize, err := child.addValue(childValue, def, rep)
			if err != nil {
				return 0, err
			}
			size += childSize
		}
	}
	return size, nil
}

// addEmpty adds a null, or an empty list or map, which is one entry in each leaf.
func (c *column) addEmpty(def, rep int16) (size int) {
	if c.leaf != nil {
		c.leaf.addLevels(def, rep)
		return valueOverhead
	}
	for _, child := range c.children {
		size += child.addEmpty(def, rep)
	}
	return size
}

// A leaf buffers one column chunk, in the slice for its physical type.
type leaf struct {
	valueType        *hivetype.Type
	node             *schema.PrimitiveNode
	isRepeated       bool // the leaf has a list or map ancestor
	hasLargeValues   bool // disables statistics, which would copy the values
	isLowCardinality bool // dictionary encoding would reduce the chunk size

	defs, reps []int16
	bools      []bool
	int32s     []int32
	int64s     []int64
	floats     []float32
	doubles    []float64
	bytes      []byte
	endOffsets []int // end offset of each value in bytes
}

func (l *leaf) addLevels(def, rep int16) {
	l.defs = append(l.defs, def)
	if l.isRepeated {
		l.reps = append(l.reps, rep)
	}
}

func (l *leaf) addValue(value taggedValue) (err error) {
	const secondsPerDay = 24 * 60 * 60
	switch kind := l.valueType.Kind; kind {
	case hivetype.String, hivetype.Binary:
		l.bytes = append(l.bytes, value.body...)
		l.endOffsets = append(l.endOffsets, len(l.bytes))
	case hivetype.Boolean:
		l.bools = append(l.bools, string(value.body) == "true")
	case hivetype.TinyInt, hivetype.SmallInt, hivetype.Int:
		l.int32s = append(l.int32s, int32(value.decodeNumber()))
	case hivetype.BigInt:
		var number int64
		if value.tag == tagNumber {
			number = int64(value.decodeNumber())
		} else {
			number, err = strconv.ParseInt(string(value.body), 10, 64)
		}
		l.int64s = append(l.int64s, number)
	case hivetype.Float:
		l.floats = append(l.floats, float32(value.decodeNumber()))
	case hivetype.Double:
		l.doubles = append(l.doubles, value.decodeNumber())
	case hivetype.Decimal:
		l.addDecimal(string(value.body))
	default:
		var parsed time.Time
		parsed, err = time.Parse(l.valueType.GetTimeLayout(), string(value.body))
		if kind == hivetype.Date {
			l.int32s = append(l.int32s, int32(parsed.Unix()/secondsPerDay))
		} else {
			l.int64s = append(l.int64s, parsed.UnixMicro())
		}
	}
	return err
}

// addDecimal stores the digits of text, which is at the leaf's scale, in big-endian two's complement.
func (l *leaf) addDecimal(text string) {
	digits, isNegative := strings.CutPrefix(text, "-")
	var number decimal128.Num
	for _, digit := range digits {
		if digit != '.' {
			number = number.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(digit - '0')))
		}
	}
	if isNegative {
		number = number.Negate()
	}
	var encoded [16]byte
	binary.BigEndian.PutUint64(encoded[:], uint64(number.HighBits()))
	binary.BigEndian.PutUint64(encoded[8:], number.LowBits())
	l.bytes = append(l.bytes, encoded[len(encoded)-l.node.TypeLength():]...)
	l.endOffsets = append(l.endOffsets, len(l.bytes))
}

// writeChunk writes the buffered values as the next column of group, and resets the leaf.
func (l *leaf) writeChunk(group file.SerialRowGroupWriter) error {
	writer, err := group.NextColumn()
	if err != nil {
		return err
	}
	switch w := writer.(type) {
	case *file.BooleanColumnChunkWriter:
		_, err = w.WriteBatch(l.bools, l.defs, l.reps)
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(l.int32s, l.defs, l.reps)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(l.int64s, l.defs, l.reps)
	case *file.Float32ColumnChunkWriter:
		_, err = w.WriteBatch(l.floats, l.defs, l.reps)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(l.doubles, l.defs, l.reps)
	case *file.ByteArrayColumnChunkWriter:
		err = writeByteArrays(l, w.Descr().MaxDefinitionLevel(), w.WriteBatch)
	case *file.FixedLenByteArrayColumnChunkWriter:
		err = writeByteArrays(l, w.Descr().MaxDefinitionLevel(), w.WriteBatch)
	}
	if err != nil {
		return err
	}
	l.defs = truncateSlice(l.defs)
	l.reps = truncateSlice(l.reps)
	l.bytes = truncateSlice(l.bytes)
	l.endOffsets = truncateSlice(l.endOffsets)
	l.bools = truncateSlice(l.bools)
	l.int32s = truncateSlice(l.int32s)
	l.int64s = truncateSlice(l.int64s)
	l.floats = truncateSlice(l.floats)
	l.doubles = truncateSlice(l.doubles)
	return writer.Close()
}

// writeByteArrays calls writeBatch with complete rows of l, about maxWriteBytes at a time.
func writeByteArrays[T parquet.ByteArray | parquet.FixedLenByteArray](l *leaf, maxDef int16,
	writeBatch func(values []T, defs, reps []int16) (int64, error)) error {
	var values []T
	firstLevel, start, size, endOffsets := 0, 0, 0, l.endOffsets
	for i, def := range l.defs {
		if def == maxDef {
			values = append(values, l.bytes[start:endOffsets[0]])
			size += endOffsets[0] - start + valueOverhead
			start, endOffsets = endOffsets[0], endOffsets[1:]
		}
		if i+1 < len(l.defs) && (size < maxWriteBytes || l.isRepeated && l.reps[i+1] != 0) {
			continue
		}
		var reps []int16
		if l.isRepeated {
			reps = l.reps[firstLevel : i+1]
		}
		if _, err := writeBatch(values, l.defs[firstLevel:i+1], reps); err != nil {
			return err
		}
		values, firstLevel, size = values[:0], i+1, 0
	}
	return nil
}

// truncateSlice empties values, and keeps its capacity only if at least half was used. Otherwise every leaf would
// retain its peak size.
func truncateSlice[T any](values []T) []T {
	if len(values) < cap(values)/2 {
		return nil
	}
	return values[:0]
}
