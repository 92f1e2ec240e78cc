package filter

import (
	"bytes"
	"slices"

	"github.com/tsuna/gohbase/filter"

	"github.com/hferry/hferry/hfile"
)

type (
	andNode  []node
	orNode   []node
	skipNode struct{ inner node }
)

func (n andNode) toServerFilter() filter.Filter { return newServerList(filter.MustPassAll, n) }
func (n orNode) toServerFilter() filter.Filter  { return newServerList(filter.MustPassOne, n) }
func (n skipNode) toServerFilter() filter.Filter {
	return filter.NewSkipFilter(n.inner.toServerFilter())
}

func newServerList(operator filter.ListOperator, operands []node) filter.Filter {
	list := filter.NewList(operator)
	for _, operand := range operands {
		list.AddFilters(operand.toServerFilter())
	}
	return list
}

func (n andNode) newCellFilter() cellFilter {
	operandFilter := &andFilter{filterList: newFilterList(n)}
	for _, operand := range n {
		_, isColumnPrefixes := operand.(columnPrefixes)
		_, isColumnRange := operand.(columnRange)
		operandFilter.providesHint = append(operandFilter.providesHint, isColumnPrefixes || isColumnRange)
	}
	return operandFilter
}

func (n orNode) newCellFilter() cellFilter {
	return &orFilter{newFilterList(n), make([]lastResult, len(n))}
}
func (n skipNode) newCellFilter() cellFilter { return &skipFilter{inner: n.inner.newCellFilter()} }

type filterList []cellFilter

func newFilterList(operands []node) (filters filterList) {
	for _, operand := range operands {
		filters = append(filters, operand.newCellFilter())
	}
	return filters
}

func (filters filterList) startRow(key []byte) {
	for _, operandFilter := range filters {
		operandFilter.startRow(key)
	}
}

func (filters filterList) filterRowCells(cells []hfile.Cell) []hfile.Cell {
	for _, operandFilter := range filters {
		cells = operandFilter.filterRowCells(cells)
	}
	return cells
}

// andFilter is FilterListWithAND.
type andFilter struct {
	filterList
	providesHint []bool
}

func (a *andFilter) filterCell(c *hfile.Cell) returnCode {
	merged := includeCell
	for i, operandFilter := range a.filterList {
		// After a cell is excluded, only the filters that can return a seek hint are evaluated.
		if !merged.include && !a.providesHint[i] {
			continue
		}
		switch code := operandFilter.filterCell(c); {
		case code.next == seekToHint && (merged.next != seekToHint || bytes.Compare(code.hint, merged.hint) > 0):
			merged = code
		case merged.include:
			merged = returnCode{include: code.include, next: max(merged.next, code.next)}
		}
	}
	return merged
}

func (a *andFilter) transformCell(c *hfile.Cell) {
	for _, operandFilter := range a.filterList {
		operandFilter.transformCell(c)
	}
}

func (a *andFilter) dropsRow() bool { return slices.ContainsFunc(a.filterList, cellFilter.dropsRow) }

// orFilter is FilterListWithOR, in which an operand does not receive the cells that its return code skipped.
type orFilter struct {
	filterList
	last []lastResult
}

type lastResult struct {
	returnCode
	cell hfile.Cell
}

func (a *orFilter) startRow(key []byte) {
	a.filterList.startRow(key)
	clear(a.last)
}

func (a *orFilter) filterCell(c *hfile.Cell) (merged returnCode) {
	for i, operandFilter := range a.filterList {
		last := &a.last[i]
		if last.skipsCell(&last.cell, c) {
			last.include = false
		} else {
			*last = lastResult{operandFilter.filterCell(c), *c}
		}
		switch code := last.returnCode; {
		case i == 0:
			merged = code
		case code.next == seekToHint && merged.next == seekToHint:
			if bytes.Compare(code.hint, merged.hint) < 0 {
				merged = code
			}
		case code.next == seekToHint || merged.next == seekToHint:
			merged = returnCode{include: code.include || merged.include}
		default:
			merged = returnCode{include: code.include || merged.include, next: min(merged.next, code.next)}
		}
	}
	return merged
}

func (a *orFilter) transformCell(c *hfile.Cell) {
	for i, operandFilter := range a.filterList {
		if a.last[i].include {
			operandFilter.transformCell(c)
		}
	}
}

func (a *orFilter) dropsRow() bool {
	return !slices.ContainsFunc(a.filterList, func(operandFilter cellFilter) bool { return !operandFilter.dropsRow() })
}

// skipFilter is SkipFilter, which drops a row unless the return code of each cell is includeCell.
type skipFilter struct {
	baseFilter
	inner   cellFilter
	dropped bool
}

func (s *skipFilter) startRow(key []byte) {
	s.inner.startRow(key)
	s.dropped = false
}

func (s *skipFilter) filterCell(c *hfile.Cell) returnCode {
	code := s.inner.filterCell(c)
	s.dropped = s.dropped || !code.include || code.next != seekNextCell
	code.hint = nil
	return code
}

func (s *skipFilter) transformCell(c *hfile.Cell) { s.inner.transformCell(c) }
func (s *skipFilter) dropsRow() bool              { return s.dropped }
