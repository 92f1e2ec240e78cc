package filter

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/hferry/hferry/hfile"
)

// HBase's value filters test every version, so an old value can select a column whose current value does not match.
// This file evaluates them against the newest version, which no server-side filter does for every qualifier.

// testsCellValue reports whether n compares the value of each cell that it receives.
func testsCellValue(n node) bool {
	switch n := n.(type) {
	case valueNode, columnValue:
		return true
	case dependentColumnNode:
		return n.comparison != nil
	}
	return false
}

// selectsOldVersions reports whether n can depend on versions other than the newest, even with a limit of one.
func selectsOldVersions(n node) bool {
	switch n := n.(type) {
	case timestamps, dependentColumnNode:
		return true
	case singleColumn:
		return !n.latestOnly
	}
	return false
}

// planNewestValue returns the passes for a rule whose value filters test only the newest version of each column.
func planNewestValue(rule node, versions int) (first, second pass) {
	var rowFilters, cellFilters []node
	for _, conjunct := range listConjuncts(rule) {
		if containsNode(conjunct, isCellFilter) {
			cellFilters = append(cellFilters, conjunct)
		} else {
			rowFilters = append(rowFilters, conjunct)
		}
	}
	first = pass{rule: newConjunction(rowFilters), versions: versions}
	if containsNode(rule, selectsOldVersions) {
		first.versions = AllVersions
	}
	return first, pass{rule: newConjunction(cellFilters), versions: versions, newestValue: true}
}

// newestCells holds the newest version of each column of the current row.
type newestCells struct{ cells []hfile.Cell }

func compareColumns(a, b hfile.Cell) int {
	return cmp.Or(bytes.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier))
}

// recordRow is an Evaluator step that returns cells unchanged.
func (n *newestCells) recordRow(cells []hfile.Cell) []hfile.Cell {
	n.cells = append(n.cells[:0], cells...)
	n.cells = slices.CompactFunc(n.cells, func(a, b hfile.Cell) bool { return compareColumns(a, b) == 0 })
	return cells
}

// bindRule returns a copy of rule in which each value filter reads its values from n.
func (n *newestCells) bindRule(rule node) node {
	children := slices.Clone(listChildren(rule))
	for i := range children {
		children[i] = n.bindRule(children[i])
	}
	switch rule.(type) {
	case andNode:
		return andNode(children)
	case orNode:
		return orNode(children)
	case skipNode:
		return skipNode{children[0]}
	}
	if testsCellValue(rule) {
		return newestValueNode{rule, n}
	}
	return rule
}

type newestValueNode struct {
	node
	newest *newestCells
}

func (n newestValueNode) newCellFilter() cellFilter {
	return &newestValueFilter{cellFilter: n.node.newCellFilter(), newest: n.newest}
}

type newestValueFilter struct {
	cellFilter
	newest     *newestCells
	substitute hfile.Cell
}

func (f *newestValueFilter) filterCell(c *hfile.Cell) returnCode {
	index, _ := slices.BinarySearchFunc(f.newest.cells, *c, compareColumns)
	f.substitute = *c
	f.substitute.Value = f.newest.cells[index].Value
	return f.cellFilter.filterCell(&f.substitute)
}
