package export

import (
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
	"github.com/hferry/hferry/stdlib/hivetype"
)

// sampleRowCount is the number of rows sampled to decide on dictionary encoding, which is slow to build.
const sampleRowCount = 1024

// A columnSummary describes all the values of one column.
type columnSummary struct {
	tags          tag
	maxValueBytes int
	hashes        []uint64 // hashes of the first sampleRowCount values
}

func (s *columnSummary) isLowCardinality() bool {
	slices.Sort(s.hashes)
	return len(slices.Compact(s.hashes)) < len(s.hashes)*3/4
}

// summarizeColumns scans all rows. Their column counts must be equal, and match columnCount unless it is 0.
func summarizeColumns(columnCount int, memory int64, chunks iter.Seq2[[]byte, error]) ([]columnSummary, error) {
	summaries := make([]columnSummary, columnCount)
	seed, rowCount := maphash.MakeSeed(), 0
	err := forEachTaggedRow(chunks, func(row []taggedValue) error {
		rowCount++
		if len(summaries) == 0 {
			summaries = make([]columnSummary, len(row))
		}
		if len(row) != len(summaries) {
			return diag.Errorf("emit got %s for the first row and %d for a later one, but all Parquet rows need the "+
				"same column count",
				formatValueCount(len(summaries)), len(row)).
				WithHint("set output.columns, and pass nil for a missing value")
		}
		var rowBytes int64
		for i, value := range row {
			summaries[i].tags |= value.tag
			summaries[i].maxValueBytes = max(summaries[i].maxValueBytes, len(value.body))
			rowBytes += int64(len(value.body))
			if rowCount <= sampleRowCount {
				summaries[i].hashes = append(summaries[i].hashes, maphash.Bytes(seed, value.body))
			}
		}
		if requiredBytes := rowBytes * writerCopies; requiredBytes > memory {
			return diag.Errorf("row %d of the export needs about %d MiB to be written as Parquet, and --memory "+
				"allows %d MiB",
				rowCount, requiredBytes>>20+1, memory>>20).
				WithHint("raise --memory")
		}
		return nil
	})
	if len(summaries) == 0 {
		summaries = make([]columnSummary, 1) // readers require at least one column
	}
	return summaries, err
}

var tagNames = map[tag]string{
	tagBool: "booleans", tagNumber: "numbers", tagText: "text", tagJSON: "tables", tagBytes: "bytes that are not UTF-8",
	tagLongInteger: "integers past 2^53",
}

// inferKind returns the type of an undeclared column. It returns an error if other rows of the script could imply
// another type.
func inferKind(name string, summary *columnSummary, output *stdlib.Output) (hivetype.Kind, error) {
	var typeNames []string
	for remaining := summary.tags; remaining != 0; remaining &= remaining - 1 {
		typeNames = append(typeNames, tagNames[1<<bits.TrailingZeros8(uint8(remaining))])
	}
	cause, example := "mixes "+strings.Join(typeNames, " and "), "string"
	switch tags := summary.tags; {
	case tags == tagBool:
		return hivetype.Boolean, nil
	case tags == tagNumber:
		return hivetype.Double, nil
	case tags == tagText || tags == tagJSON:
		return hivetype.String, nil
	case len(summary.hashes) == 0:
		cause = "has no rows"
	case tags == tagNull:
		cause = "is nil in every row"
	case tags&tagBytes != 0:
		cause = "has " + tagNames[tagBytes]
		example = "binary"
	case tags&tagLongInteger != 0: // DOUBLE rounds integers past 2^53, and smaller integers are not text
		cause = "has " + tagNames[tagLongInteger]
		example = "bigint"
	}
	setting := "set"
	if len(output.Columns) == 0 {
		setting = "name the columns in output.columns, and set"
	}
	return 0, diag.Errorf("column %q of the export %s, so its Parquet type is not known", name, cause).
		WithHint("%s output.types = { %s }, or another Hive type",
			setting, luatext.FormatEntry(name, luatext.Quote(example)))
}

// A schemaBuilder builds the Parquet schema of an export, and a leaf for each of its primitive nodes.
type schemaBuilder struct {
	leaves []*leaf
}

// buildColumns returns the root of the schema and its columns. Unnamed columns are column1, column2, ...
func (b *schemaBuilder) buildColumns(output *stdlib.Output,
	summaries []columnSummary) (*schema.GroupNode, []*column, error) {
	nodes, columns := make(schema.FieldList, len(summaries)), make([]*column, len(summaries))
	for i := range summaries {
		name := "column" + strconv.Itoa(i+1)
		if len(output.Columns) > 0 {
			name = output.Columns[i]
		}
		columnType := output.GetType(i)
		if columnType == nil {
			kind, err := inferKind(name, &summaries[i], output)
			if err != nil {
				return nil, nil, err
			}
			columnType = &hivetype.Type{Kind: kind}
		}
		firstLeaf := len(b.leaves)
		nodes[i], columns[i] = b.buildColumn(name, columnType, parquet.Repetitions.Optional, 0)
		isLowCardinality := summaries[i].isLowCardinality()
		for _, columnLeaf := range b.leaves[firstLeaf:] {
			columnLeaf.hasLargeValues = summaries[i].maxValueBytes > maxWriteBytes
			columnLeaf.isLowCardinality = isLowCardinality && !columnLeaf.hasLargeValues && columnType.Children == nil
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
	return root, columns, err
}

// buildColumn encodes a list or a map in Parquet's standard three levels. maxRep is the parent's repetition level.
func (b *schemaBuilder) buildColumn(name string, valueType *hivetype.Type, repetition parquet.Repetition,
	maxRep int16) (schema.Node, *column) {
	c := &column{kind: valueType.Kind, isOptional: repetition == parquet.Repetitions.Optional, itemRep: maxRep + 1}
	var children schema.FieldList
	addChild := func(name string, index int, repetition parquet.Repetition, maxRep int16) {
		node, child := b.buildColumn(name, valueType.Children[index], repetition, maxRep)
		children = append(children, node)
		c.children = append(c.children, child)
	}
	wrapChildren := func(itemName string, logical schema.LogicalType) schema.Node {
		item := schema.MustGroup(schema.NewGroupNode(itemName, parquet.Repetitions.Repeated, children, -1))
		return schema.MustGroup(schema.NewGroupNodeLogical(name, repetition, schema.FieldList{item}, logical, -1))
	}
	switch valueType.Kind {
	case hivetype.Array:
		addChild("element", 0, parquet.Repetitions.Optional, c.itemRep)
		return wrapChildren("list", schema.NewListLogicalType()), c
	case hivetype.Map:
		addChild("key", 0, parquet.Repetitions.Required, c.itemRep)
		addChild("value", 1, parquet.Repetitions.Optional, c.itemRep)
		return wrapChildren("key_value", schema.MapLogicalType{}), c
	case hivetype.Struct:
		for i, fieldName := range valueType.FieldNames {
			addChild(fieldName, i, parquet.Repetitions.Optional, maxRep)
		}
		return schema.MustGroup(schema.NewGroupNode(name, repetition, children, -1)), c
	}
	physical, logical, length := choosePrimitive(valueType)
	node := schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, length, -1))
	c.leaf = &leaf{valueType: valueType, node: node, isRepeated: maxRep > 0}
	b.leaves = append(b.leaves, c.leaf)
	return node, c
}

// choosePrimitive returns the Parquet types of a scalar. The length is -1 unless the physical type is fixed-length.
func choosePrimitive(valueType *hivetype.Type) (physical parquet.Type, logical schema.LogicalType, length int) {
	types, noLogicalType := parquet.Types, schema.NoLogicalType{}
	switch valueType.Kind {
	case hivetype.Boolean:
		return types.Boolean, noLogicalType, -1
	case hivetype.TinyInt, hivetype.SmallInt:
		return types.Int32, schema.NewIntLogicalType(int8(valueType.GetBitWidth()), true), -1
	case hivetype.Int:
		return types.Int32, noLogicalType, -1
	case hivetype.BigInt:
		return types.Int64, noLogicalType, -1
	case hivetype.Float:
		return types.Float, noLogicalType, -1
	case hivetype.Double:
		return types.Double, noLogicalType, -1
	case hivetype.Decimal: // Hive writes this layout, so all Hive releases read it
		length = int(math.Ceil((float64(valueType.Precision)*math.Log2(10) + 1) / 8))
		return types.FixedLenByteArray, schema.NewDecimalLogicalType(
			int32(valueType.Precision),
			int32(valueType.Scale),
		), length
	case hivetype.Date:
		return types.Int32, schema.DateLogicalType{}, -1
	case hivetype.Timestamp, hivetype.Instant: // forced, because older readers support only the converted type
		return types.Int64, schema.NewTimestampLogicalTypeForce(
			valueType.Kind == hivetype.Instant,
			schema.TimeUnitMicros,
		), -1
	case hivetype.Binary:
		return types.ByteArray, noLogicalType, -1
	}
	return types.ByteArray, schema.StringLogicalType{}, -1
}
