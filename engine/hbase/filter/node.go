package filter

import (
	"slices"

	"github.com/tsuna/gohbase/filter"

	"github.com/hferry/hferry/hfile"
)

// A node is a parsed filter. It is immutable.
type node interface {
	// toServerFilter returns the filter for a region server, and newCellFilter its client-side equivalent.
	toServerFilter() filter.Filter
	newCellFilter() cellFilter
}

// A cellFilter mirrors HBase's Filter. The cells that it receives, and so the result, depend on its own return codes
// and those of its siblings, so the return codes must equal HBase's.
type cellFilter interface {
	startRow(key []byte)
	filterCell(c *hfile.Cell) returnCode
	// transformCell modifies the cell that was just included.
	transformCell(c *hfile.Cell)
	// filterRowCells removes cells from those included. dropsRow is called after it.
	filterRowCells(cells []hfile.Cell) []hfile.Cell
	dropsRow() bool
}

// A returnCode specifies whether to include a cell, and which cell to evaluate next.
type returnCode struct {
	include bool
	next    seekMode
	hint    []byte // with seekToHint, the qualifier to seek to; if nil, the next cell
}

type seekMode uint8

const (
	seekNextCell seekMode = iota
	seekNextColumn
	seekNextFamily // HBase calls this NEXT_ROW, but it scans each family separately
	seekToHint
)

var (
	includeCell = returnCode{include: true}
	skipCell    = returnCode{}
	skipColumn  = returnCode{next: seekNextColumn}
	skipFamily  = returnCode{next: seekNextFamily}
)

func includeIf(shouldInclude bool, fallback returnCode) returnCode {
	if shouldInclude {
		return includeCell
	}
	return fallback
}

// skipsCell reports whether code, returned for previousCell, skips the later cell c.
func (code returnCode) skipsCell(previousCell, c *hfile.Cell) bool {
	if code.next == seekNextCell || string(c.Family) != string(previousCell.Family) {
		return false
	}
	switch code.next {
	case seekNextColumn:
		return string(c.Qualifier) == string(previousCell.Qualifier)
	case seekToHint:
		return string(c.Qualifier) < string(code.hint)
	}
	return true
}

// baseFilter implements the optional methods of cellFilter as no-ops.
type baseFilter struct{}

func (baseFilter) startRow([]byte)                                {}
func (baseFilter) transformCell(*hfile.Cell)                      {}
func (baseFilter) filterRowCells(cells []hfile.Cell) []hfile.Cell { return cells }
func (baseFilter) dropsRow() bool                                 { return false }

// A statelessFilter evaluates each cell independently.
type statelessFilter struct {
	baseFilter
	evaluate func(*hfile.Cell) returnCode
}

func (s statelessFilter) filterCell(c *hfile.Cell) returnCode { return s.evaluate(c) }

func listChildren(n node) []node {
	switch n := n.(type) {
	case andNode:
		return n
	case orNode:
		return n
	case skipNode:
		return []node{n.inner}
	}
	return nil
}

// containsNode reports whether n or one of its descendants satisfies predicate.
func containsNode(n node, predicate func(node) bool) bool {
	containsMatch := func(child node) bool { return containsNode(child, predicate) }
	return n != nil && (predicate(n) || slices.ContainsFunc(listChildren(n), containsMatch))
}

func walkNodes(n node, visit func(node)) {
	containsNode(n, func(n node) bool { visit(n); return false })
}

// isRowFilter reports whether n depends on more than the current cell.
func isRowFilter(n node) bool {
	switch n.(type) {
	case rowKeyNode, singleColumn, dependentColumnNode:
		return true
	}
	return false
}

func listConjuncts(n node) []node {
	if conjuncts, ok := n.(andNode); ok {
		return conjuncts
	}
	return []node{n}
}

// newConjunction returns nil if conjuncts is empty.
func newConjunction(conjuncts []node) node {
	switch len(conjuncts) {
	case 0:
		return nil
	case 1:
		return conjuncts[0]
	}
	return andNode(conjuncts)
}
