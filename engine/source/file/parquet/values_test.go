package parquet

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

func newInt96(julianDay int32, nanos int64) (v parquet.Int96) {
	binary.LittleEndian.PutUint64(v[:], uint64(nanos))
	binary.LittleEndian.PutUint32(v[8:], uint32(julianDay))
	return v
}

func TestValuesAreExact(t *testing.T) {
	type fixed = parquet.FixedLenByteArray
	none := schema.NoLogicalType{}
	for _, c := range []struct {
		logical  schema.LogicalType
		kind     parquet.Type
		length   int
		values   chunkWriter
		expected string
	}{
		{none, types.Boolean, -1, newFlatChunk(true, false), "true, false"},
		{none, types.Int64, -1, newFlatChunk[int64](1<<53, 1<<53+1, math.MinInt64),
			"9.007199254740992e+15, '9007199254740993', '-9223372036854775808'"},
		{schema.NewIntLogicalType(32, false), types.Int32, -1, newFlatChunk[int32](-1), "4.294967295e+09"},
		{schema.NewIntLogicalType(64, false), types.Int64, -1, newFlatChunk[int64](7, -1), "7, '18446744073709551615'"},
		{schema.NewDecimalLogicalType(9, 3), types.Int32, -1, newFlatChunk[int32](0, -5, 1500, 999),
			"'0.000', '-0.005', '1.500', '0.999'"},
		{schema.NewDecimalLogicalType(18, 0), types.Int64, -1, newFlatChunk[int64](-12), "'-12'"},
		{schema.NewDecimalLogicalType(30, 2), types.ByteArray, -1,
			newFlatChunk(parquet.ByteArray("\xff"), parquet.ByteArray("\x00\x80\x00\x00\x00\x00\x00\x00\x00"),
				parquet.ByteArray("\xff\x00\x00\x00\x00\x00\x00\x00\x00"),
				parquet.ByteArray(strings.Repeat("\xff", 11)+"\x38")),
			"'-0.01', '92233720368547758.08', '-184467440737095516.16', '-2.00'"},
		{none, types.Float, -1, newFlatChunk[float32](0.1, 3e10, 16777216, float32(math.Inf(-1))),
			"0.1, 3e+10, 1.6777216e+07, -Inf"},
		{none, types.Double, -1, newFlatChunk(0.30000000000000004, math.NaN()), "0.30000000000000004, NaN"},
		{schema.Float16LogicalType{}, types.FixedLenByteArray, 2,
			newFlatChunk(fixed("\x66\x2e"), fixed("\xff\xfb"), fixed("\x01\x00"), fixed("\x00\x80"), fixed("\x00\x7e")),
			"0.1, -65504, 6e-08, -0, NaN"},
		{schema.DateLogicalType{}, types.Int32, -1, newFlatChunk[int32](-1, 19792, -719529, 2932897),
			"'1969-12-31', '2024-03-10', '-0001-12-31', '+10000-01-01'"},
		{schema.NewTimeLogicalType(false, schema.TimeUnitMillis),
			types.Int32, -1, newFlatChunk[int32](0, 86399010, -500), "'00:00:00', '23:59:59.01', '-00:00:00.5'"},
		{schema.NewTimestampLogicalType(true, schema.TimeUnitNanos), types.Int64, -1, newFlatChunk[int64](-1, 0),
			"'1969-12-31T23:59:59.999999999Z', '1970-01-01T00:00:00Z'"},
		{schema.NewTimestampLogicalType(false, schema.TimeUnitMicros),
			types.Int64, -1, newFlatChunk[int64](1710037800123450), "'2024-03-10T02:30:00.12345'"},
		{none, types.Int96, -1, newFlatChunk(newInt96(2440588, 1), newInt96(5373484, 3*3600e9)),
			"'1970-01-01T00:00:00.000000001', '9999-12-31T03:00:00'"},
		{schema.UUIDLogicalType{}, types.FixedLenByteArray, 16, newFlatChunk(fixed("0123456789:;<=>?")),
			"'30313233-3435-3637-3839-3a3b3c3d3e3f'"},
		{schema.IntervalLogicalType{},
			types.FixedLenByteArray, 12, newFlatChunk(fixed("\x0e\x00\x00\x00\x02\x00\x00\x00\xbc\x0b\x00\x00")),
			"'P14M2DT3.004S'"},
		{schema.StringLogicalType{},
			types.ByteArray, -1, newFlatChunk(parquet.ByteArray(""), parquet.ByteArray("\xff\x00")), "'', '\xff\x00'"},
	} {
		t.Run(c.logical.String()+c.kind.String(), func(t *testing.T) {
			node := newPrimitiveNode("v", required, c.logical, c.kind, c.length)
			assertRows(t, buildFile(t, []schema.Node{node}, [][]chunkWriter{{c.values}}), source.Options{}, c.expected)
		})
	}
}

func TestSparkTimestampThatOverflowed(t *testing.T) {
	const microsPerDay = secondsPerDay * 1000_000
	micros := int64(9089380393200000000)
	micros += julianDayOf1970 * microsPerDay
	actual := string(
		timeFormatter{
			ticksPerSecond: nanosPerSecond,
		}.appendInt96(
			nil,
			newInt96(int32(micros/microsPerDay), micros%microsPerDay*1000),
		),
	)
	if actual != "+290000-12-30T23:00:00" {
		t.Errorf("appendInt96 returned %q, expected +290000-12-30T23:00:00", actual)
	}
}

func TestNestedShapes(t *testing.T) {
	kinds := schema.ConvertedTypes
	newListNode := func(item schema.Node) schema.Node { return newGroupNode("v", optional, kinds.List, item) }
	// The rows are a list of two items, an empty list and a null.
	twoLevels := newChunk([]int32{1, 2}, []int16{2, 2, 1, 0}, []int16{0, 1, 0, 0})
	withNull := newChunk([]int32{5}, []int16{3, 2, 1, 0}, []int16{0, 1, 0, 0})
	newXNode := func() schema.Node { return newInt32Node("x", required) }
	for name, c := range map[string]struct {
		node     schema.Node
		leaves   []chunkWriter
		expected string
	}{
		"standard list": {newListNode(newGroupNode("list", repeated, kinds.None, newInt32Node("element", optional))),
			[]chunkWriter{withNull}, "[5 nil], [], nil"},
		"Hive's bag": {newListNode(newGroupNode("bag", repeated, kinds.None, newXNode())), []chunkWriter{twoLevels},
			"[1 2], [], nil"},
		"repeated value": {newListNode(newInt32Node("x", repeated)), []chunkWriter{twoLevels}, "[1 2], [], nil"},
		"Avro's array": {newListNode(newGroupNode("array", repeated, kinds.None, newXNode())), []chunkWriter{twoLevels},
			"[{x=1} {x=2}], [], nil"},
		"Thrift's tuple": {newListNode(newGroupNode("v_tuple", repeated, kinds.None, newXNode())),
			[]chunkWriter{twoLevels},
			"[{x=1} {x=2}], [], nil"},
		"repeated struct": {newListNode(newGroupNode("e", repeated, kinds.None, newXNode(),
			newInt32Node("y", optional))),
			[]chunkWriter{twoLevels, withNull}, "[{x=1 y=5} {x=2 y=nil}], [], nil"},
		"list of legacy lists": {newListNode(newGroupNode("e", repeated, kinds.List, newInt32Node("e", repeated))),
			[]chunkWriter{newChunk([]int32{1, 2, 3}, []int16{3, 3, 2, 3}, []int16{0, 2, 1, 1})}, "[[1 2] [] [3]]"},
		"no annotation": {newInt32Node("v", repeated),
			[]chunkWriter{newChunk([]int32{1, 2}, []int16{1, 1, 0}, []int16{0, 1, 0})}, "[1 2], []"},
		"map": {newGroupNode("v", optional, kinds.Map, newGroupNode("map", repeated, kinds.MapKeyValue, newXNode(),
			newInt32Node("y", optional))),
			[]chunkWriter{twoLevels, withNull}, "{1=5 2=nil}, {}, nil"},
		"legacy map": {newGroupNode("v", optional, kinds.MapKeyValue,
			newGroupNode("map", repeated, kinds.None, newXNode(),
				newInt32Node("y", optional))),
			[]chunkWriter{twoLevels, withNull}, "{1=5 2=nil}, {}, nil"},
		"set": {newGroupNode("v", optional, kinds.Map, newGroupNode("key_value", repeated, kinds.None, newXNode())),
			[]chunkWriter{twoLevels}, "[1 2], [], nil"},
		"struct": {newGroupNode("v", optional, kinds.None, newInt32Node("y", optional)),
			[]chunkWriter{newChunk([]int32{1}, []int16{2, 1, 0}, nil)}, "{y=1}, {y=nil}, nil"},
	} {
		t.Run(name, func(t *testing.T) {
			file := buildFile(t, []schema.Node{c.node}, [][]chunkWriter{c.leaves})
			var opts source.Options
			assertRows(t, file, opts, c.expected)
			opts.KeepNull = true
			assertRows(t, file, opts, strings.ReplaceAll(c.expected, "nil", "null"))
		})
	}

	inconsistent := buildFile(
		t,
		[]schema.Node{newListNode(newGroupNode("e", repeated, kinds.None, newXNode(), newInt32Node("y", required)))},
		[][]chunkWriter{{twoLevels, newChunk([]int32{1, 2, 3}, []int16{2, 2, 2, 1, 0}, []int16{0, 1, 1, 0, 0})}},
	)
	_, err := readAll(inconsistent, source.Options{})
	if err == nil || !strings.Contains(diag.Render(err), "levels do not match") {
		t.Errorf("readAll with inconsistent list lengths returned %v, expected errLevels", err)
	}
}
