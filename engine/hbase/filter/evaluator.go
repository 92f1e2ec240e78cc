package filter

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/hferry/hferry/hfile"
)

// An Evaluator applies a Selection to rows. It is cheap to create, and is not safe for concurrent use. The zero value
// selects all cells.
type Evaluator struct {
	steps []func([]hfile.Cell) []hfile.Cell
}

// NewEvaluator returns the Evaluator for stored cells. Its input is a row of Ranges with every version that is not
// deleted, expired or over the family's limit, or for a raw scan, with every cell and delete marker.
func (s *Selection) NewEvaluator() (*Evaluator, error) { return s.buildEvaluator(false) }

// NewPostMatchEvaluator returns the Evaluator for the cells that a visibility.Matcher with MatchOptions classifies as
// Visible.
func (s *Selection) NewPostMatchEvaluator() (*Evaluator, error) {
	if s.matcherCountsVersions() && s.fetchedColumns == nil {
		return new(Evaluator), nil
	}
	return s.NewEvaluator()
}

// NewPostScanEvaluator returns the Evaluator for the rows that a server returns for Scan.
func (s *Selection) NewPostScanEvaluator() (*Evaluator, error) { return s.buildEvaluator(true) }

func (s *Selection) buildEvaluator(isPostScan bool) (*Evaluator, error) {
	e := new(Evaluator)
	if !isPostScan && (s.minTime > 0 || s.maxTime < math.MaxInt64) {
		e.addPredicate(func(c *hfile.Cell) bool { return c.Timestamp >= s.minTime && c.Timestamp < s.maxTime })
	}
	if s.fetchedColumns != nil && (!isPostScan || s.raw) {
		e.addPredicate(s.fetchedColumns.containsCell)
	}
	var err error
	if !isPostScan || s.raw && s.firstPass.rule != nil {
		err = e.addPass(s.firstPass)
	}
	// Columns that were fetched only for the filter are removed as early as possible, so that no filter counts them.
	hasExtraColumns := !maps.EqualFunc(s.selectedColumns, s.fetchedColumns, maps.Equal)
	needsExtraColumns := containsNode(s.secondPass.rule, isRowFilter)
	if hasExtraColumns && !needsExtraColumns {
		e.addPredicate(s.selectedColumns.containsCell)
	}
	err = cmp.Or(err, e.addPass(s.secondPass))
	if hasExtraColumns && needsExtraColumns {
		e.addPredicate(s.selectedColumns.containsCell)
	}
	return e, err
}

// FilterRow returns the selected cells of a row, which may be none. It overwrites the slice, but not the cells' bytes.
func (e *Evaluator) FilterRow(cells []hfile.Cell) []hfile.Cell {
	for _, step := range e.steps {
		if len(cells) == 0 {
			break
		}
		cells = step(cells)
	}
	return cells
}

func (e *Evaluator) addPredicate(predicate func(*hfile.Cell) bool) {
	e.steps = append(e.steps, func(cells []hfile.Cell) []hfile.Cell {
		firstRejectedIndex := 0
		for firstRejectedIndex < len(cells) && predicate(&cells[firstRejectedIndex]) {
			firstRejectedIndex++
		}
		retained := cells[:firstRejectedIndex]
		for i := firstRejectedIndex + 1; i < len(cells); i++ {
			if predicate(&cells[i]) {
				retained = append(retained, cells[i])
			}
		}
		return retained
	})
}

func (e *Evaluator) addPass(filterPass pass) (err error) {
	if filterPass.versions == 0 || filterPass.rule == nil && filterPass.versions == AllVersions {
		return nil
	}
	walkNodes(filterPass.rule, func(n node) {
		if checker, ok := n.(interface{ checkClientSupport() error }); ok {
			err = cmp.Or(err, checker.checkClientSupport())
		}
	})
	var rowFilter cellFilter = statelessFilter{evaluate: func(*hfile.Cell) returnCode { return includeCell }}
	if filterPass.newestValue {
		newest := new(newestCells)
		e.steps = append(e.steps, newest.recordRow)
		rowFilter = newest.bindRule(filterPass.rule).newCellFilter()
	} else if filterPass.rule != nil {
		rowFilter = filterPass.rule.newCellFilter()
	}
	e.steps = append(
		e.steps,
		func(cells []hfile.Cell) []hfile.Cell { return applyFilter(rowFilter, filterPass.versions, cells) },
	)
	return err
}

// applyFilter follows UserScanQueryMatcher: versions are counted after the filter, so an old version that matches is
// returned if a newer one does not.
func applyFilter(rowFilter cellFilter, versions int, cells []hfile.Cell) []hfile.Cell {
	rowFilter.startRow(cells[0].Row)
	retained := cells[:0]
	versionCount := 0 // included Puts of the last included column
	for i := 0; i < len(cells); {
		c := &cells[i]
		code := rowFilter.filterCell(c)
		if code.include {
			if len(retained) == 0 || !skipColumn.skipsCell(&retained[len(retained)-1], c) {
				versionCount = 0
			}
			if c.Type == hfile.Put {
				versionCount++
			}
			if versionCount > versions {
				code = skipColumn
			}
		}
		for i++; i < len(cells) && code.skipsCell(c, &cells[i]); {
			i++
		}
		if code.include {
			rowFilter.transformCell(c)
			retained = retained[:len(retained)+1]
			if c != &retained[len(retained)-1] {
				retained[len(retained)-1] = *c
			}
		}
	}
	retained = rowFilter.filterRowCells(retained)
	if rowFilter.dropsRow() {
		return nil
	}
	return slices.Clip(retained)
}
