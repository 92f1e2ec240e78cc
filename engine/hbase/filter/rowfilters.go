package filter

import (
	"slices"

	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/hfile"
)

// The filters that test a row's key, or one of its columns.
type (
	rowKeyNode   struct{ comparison }
	singleColumn struct {
		column
		comparison
		dropIfMissing, latestOnly, exclude bool
	}
	columnValue struct {
		column
		comparison
	}
	dependentColumnNode struct {
		column
		dropDependentColumn bool
		comparison          *comparison
	}
)

type column struct{ family, qualifier string }

func (n column) String() string { return n.family + ":" + n.qualifier }

func (n column) testedColumn() column { return n }

func (n column) containsCell(c *hfile.Cell) bool {
	return string(c.Qualifier) == n.qualifier && string(c.Family) == n.family
}

func (n rowKeyNode) toServerFilter() filter.Filter { return filter.NewRowFilter(n.toCompareFilter()) }
func (n rowKeyNode) newCellFilter() cellFilter     { return &rowKeyFilter{condition: n.comparison} }

type rowKeyFilter struct {
	baseFilter
	condition comparison
	passes    bool
}

func (f *rowKeyFilter) startRow(key []byte)               { f.passes = f.condition.matches(key) }
func (f *rowKeyFilter) filterCell(*hfile.Cell) returnCode { return includeIf(f.passes, skipFamily) }
func (f *rowKeyFilter) dropsRow() bool                    { return !f.passes }

func (n singleColumn) toBaseFilter() *filter.SingleColumnValueFilter {
	return filter.NewSingleColumnValueFilter(
		[]byte(n.family),
		[]byte(n.qualifier),
		n.operator,
		n.toServerComparator(),
		n.dropIfMissing,
		n.latestOnly,
	)
}

func (n singleColumn) toServerFilter() filter.Filter {
	if n.exclude {
		return filter.NewSingleColumnValueExcludeFilter(n.toBaseFilter())
	}
	return n.toBaseFilter()
}

func (n singleColumn) newCellFilter() cellFilter { return &singleColumnFilter{singleColumn: n} }

type singleColumnFilter struct {
	baseFilter
	singleColumn
	found, matched bool
}

func (f *singleColumnFilter) startRow([]byte) { f.found, f.matched = false, false }

func (f *singleColumnFilter) filterCell(c *hfile.Cell) returnCode {
	if !f.matched && (!f.found || !f.latestOnly) && f.containsCell(c) {
		f.found, f.matched = true, f.matches(c.Value)
	}
	return includeIf(f.matched || !f.found || !f.latestOnly, skipFamily)
}

func (f *singleColumnFilter) filterRowCells(cells []hfile.Cell) []hfile.Cell {
	if !f.exclude {
		return cells
	}
	return slices.DeleteFunc(cells, func(c hfile.Cell) bool { return f.containsCell(&c) })
}

func (f *singleColumnFilter) dropsRow() bool { return !f.matched && (f.found || f.dropIfMissing) }

func (n columnValue) toServerFilter() filter.Filter { return n }

// ConstructPBFilter encodes ColumnValueFilter, which gohbase lacks. Its message is the first four fields of
// SingleColumnValueFilter's.
func (n columnValue) ConstructPBFilter() (*pb.Filter, error) {
	message := (*pb.SingleColumnValueFilter)(singleColumn{column: n.column, comparison: n.comparison}.toBaseFilter())
	message.FilterIfMissing, message.LatestVersionOnly = nil, nil
	encoded, err := proto.Marshal(message)
	return &pb.Filter{Name: new("org.apache.hadoop.hbase.filter.ColumnValueFilter"), SerializedFilter: encoded}, err
}

func (n columnValue) newCellFilter() cellFilter { return &columnValueFilter{columnValue: n} }

type columnValueFilter struct {
	baseFilter
	columnValue
	found bool
}

func (f *columnValueFilter) startRow([]byte) { f.found = false }

func (f *columnValueFilter) filterCell(c *hfile.Cell) returnCode {
	switch {
	case f.containsCell(c):
		f.found = true
		return includeIf(f.matches(c.Value), skipCell)
	case f.found:
		return skipFamily
	}
	return skipColumn
}

func (n dependentColumnNode) toServerFilter() filter.Filter {
	condition := &filter.CompareFilter{CompareOp: pb.CompareType_NO_OP.Enum()}
	if n.comparison != nil {
		condition = n.comparison.toCompareFilter()
	}
	return filter.NewDependentColumnFilter(condition, []byte(n.family), []byte(n.qualifier), n.dropDependentColumn)
}

func (n dependentColumnNode) checkClientSupport() error {
	if n.comparison == nil {
		return nil
	}
	return n.comparison.checkClientSupport()
}

func (n dependentColumnNode) newCellFilter() cellFilter {
	return &dependentColumnFilter{dependentColumnNode: n, timestamps: map[int64]bool{}}
}

type dependentColumnFilter struct {
	baseFilter
	dependentColumnNode
	timestamps map[int64]bool
}

func (f *dependentColumnFilter) startRow([]byte) { clear(f.timestamps) }

func (f *dependentColumnFilter) filterCell(c *hfile.Cell) returnCode {
	if !f.containsCell(c) {
		return includeCell
	}
	if f.comparison != nil && !f.comparison.matches(c.Value) {
		return skipCell
	}
	f.timestamps[c.Timestamp] = true
	return includeIf(!f.dropDependentColumn, skipCell)
}

func (f *dependentColumnFilter) filterRowCells(cells []hfile.Cell) []hfile.Cell {
	return slices.DeleteFunc(cells, func(c hfile.Cell) bool { return !f.timestamps[c.Timestamp] })
}
