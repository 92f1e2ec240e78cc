package filter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tsuna/gohbase/filter"

	"github.com/hferry/hferry/hfile"
)

// The filters that select among the cells of a row.
type (
	familyNode     struct{ comparison }
	qualifierNode  struct{ comparison }
	valueNode      struct{ comparison }
	columnPrefixes [][]byte // sorted, and none starts with another
	timestamps     []int64  // sorted
	keyOnly        struct{ lengthAsValue bool }
	firstKeyOnly   struct{}
	pagination     struct{ limit, offset int32 }
	columnRange    struct {
		min, max                   []byte // empty for no bound
		minInclusive, maxInclusive bool
	}
)

func (n familyNode) toServerFilter() filter.Filter {
	return filter.NewFamilyFilter(n.toCompareFilter())
}
func (n familyNode) newCellFilter() cellFilter {
	return statelessFilter{
		evaluate: func(c *hfile.Cell) returnCode { return includeIf(n.matches(c.Family), skipFamily) },
	}
}

func (n qualifierNode) toServerFilter() filter.Filter {
	return filter.NewQualifierFilter(n.toCompareFilter())
}
func (n qualifierNode) newCellFilter() cellFilter {
	return statelessFilter{
		evaluate: func(c *hfile.Cell) returnCode { return includeIf(n.matches(c.Qualifier), skipCell) },
	}
}

func (n valueNode) toServerFilter() filter.Filter { return filter.NewValueFilter(n.toCompareFilter()) }
func (n valueNode) newCellFilter() cellFilter {
	return statelessFilter{evaluate: func(c *hfile.Cell) returnCode { return includeIf(n.matches(c.Value), skipCell) }}
}

func (n columnPrefixes) toServerFilter() filter.Filter {
	return filter.NewMultipleColumnPrefixFilter(n)
}
func (n columnPrefixes) newCellFilter() cellFilter {
	return statelessFilter{evaluate: func(c *hfile.Cell) returnCode {
		i, found := slices.BinarySearchFunc(n, c.Qualifier, bytes.Compare)
		switch {
		case found || i > 0 && bytes.HasPrefix(c.Qualifier, n[i-1]):
			return includeCell
		case i == len(n):
			return skipFamily
		}
		return returnCode{next: seekToHint, hint: n[i]}
	}}
}

func (n columnRange) toServerFilter() filter.Filter {
	normalizeBound := func(qualifier []byte) []byte {
		if len(qualifier) == 0 {
			return nil
		}
		return qualifier
	}
	return filter.NewColumnRangeFilter(normalizeBound(n.min), normalizeBound(n.max), n.minInclusive, n.maxInclusive)
}

func (n columnRange) newCellFilter() cellFilter {
	return statelessFilter{evaluate: func(c *hfile.Cell) returnCode {
		switch minOrder := bytes.Compare(c.Qualifier, n.min); {
		case minOrder < 0:
			return returnCode{next: seekToHint, hint: n.min}
		case minOrder == 0 && !n.minInclusive && len(n.min) > 0:
			return skipColumn
		}
		maxOrder := bytes.Compare(c.Qualifier, n.max)
		return includeIf(len(n.max) == 0 || maxOrder < 0 || maxOrder == 0 && n.maxInclusive, skipFamily)
	}}
}

func (n timestamps) toServerFilter() filter.Filter { return filter.NewTimestampsFilter(n) }
func (n timestamps) newCellFilter() cellFilter {
	return statelessFilter{evaluate: func(c *hfile.Cell) returnCode {
		if c.Timestamp < n[0] {
			return skipColumn
		}
		_, found := slices.BinarySearch(n, c.Timestamp)
		return includeIf(found, skipCell)
	}}
}

func (n keyOnly) toServerFilter() filter.Filter { return filter.NewKeyOnlyFilter(n.lengthAsValue) }
func (n keyOnly) newCellFilter() cellFilter     { return keyOnlyFilter{keyOnly: n} }

type keyOnlyFilter struct {
	baseFilter
	keyOnly
}

func (keyOnlyFilter) filterCell(*hfile.Cell) returnCode { return includeCell }

func (f keyOnlyFilter) transformCell(c *hfile.Cell) {
	length := len(c.Value)
	c.Value, c.Tags = nil, nil
	if f.lengthAsValue {
		c.Value = binary.BigEndian.AppendUint32(nil, uint32(length))
	}
}

func (firstKeyOnly) toServerFilter() filter.Filter { return filter.NewFirstKeyOnlyFilter() }
func (firstKeyOnly) newCellFilter() cellFilter {
	return &countingFilter{evaluate: func(cellIndex int64) returnCode { return includeIf(cellIndex == 0, skipFamily) }}
}

func (n pagination) toServerFilter() filter.Filter {
	return filter.NewColumnPaginationFilter(n.limit, n.offset, nil)
}

func (n pagination) newCellFilter() cellFilter {
	return &countingFilter{evaluate: func(cellIndex int64) returnCode {
		if cellIndex >= int64(n.offset+n.limit) {
			return skipFamily
		}
		return returnCode{include: cellIndex >= int64(n.offset), next: seekNextColumn}
	}}
}

// A countingFilter evaluates a cell by its index among the cells of the row that the filter has received.
type countingFilter struct {
	baseFilter
	cellIndex int64
	evaluate  func(cellIndex int64) returnCode
}

func (f *countingFilter) startRow([]byte) { f.cellIndex = 0 }

func (f *countingFilter) filterCell(*hfile.Cell) returnCode {
	f.cellIndex++
	return f.evaluate(f.cellIndex - 1)
}
