package filter

import (
	"math"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/hfile"
)

// CopiesMarkers reports whether the job copies a raw input. Its rows are then those of a scan that is not raw, with
// delete markers added by AddMarkers: a filter that ran on raw cells would select deleted cells without their markers.
func (s *Selection) CopiesMarkers() bool { return s.copiesMarkers }

// CopiesHistory reports whether the job copies markers with no filter, time range or version limit. It then also
// copies the cells that those markers delete, which KEEP_DELETED_CELLS exposes to scans of earlier time ranges.
func (s *Selection) CopiesHistory() bool {
	return s.copiesMarkers && s.rule == nil && s.minTime == 0 && s.maxTime == math.MaxInt64 &&
		s.firstPass.versions == AllVersions
}

// MarkerScan returns a raw scan whose result includes every delete marker that AddMarkers can select.
func (s *Selection) MarkerScan() hbase.Scan {
	scan := s.Scan()
	scan.Raw, scan.Versions, scan.Filter, scan.OmitValues = true, AllVersions, nil, true
	for i := range scan.Columns {
		scan.Columns[i].Qualifiers = nil
	}
	return scan
}

// AddMarkers merges the selected cells of a row with those of hidden that a copy includes. hidden has the row's delete
// markers in the time range and, if CopiesHistory, its deleted Puts. A marker is omitted if it is outside the selected
// keys and columns, or if it would delete a selected cell. selected must be sorted, and is not modified.
func (s *Selection) AddMarkers(selected, hidden []hfile.Cell) []hfile.Cell {
	if len(hidden) == 0 {
		return selected
	}
	merged := make([]hfile.Cell, 0, len(selected)+len(hidden))
	appendMarker := func(marker *hfile.Cell) {
		if matchesMarker(s.rule, marker) && !coversAny(marker, selected) {
			merged = append(merged, *marker)
		}
	}
	for i := range hidden {
		c := &hidden[i]
		qualifiers := s.selectedColumns[string(c.Family)]
		switch {
		case !s.selectedColumns.containsCell(c):
		case c.Type == hfile.Put:
			merged = append(merged, *c)
		case visibility.IsFamilyMarker(c) && qualifiers != nil:
			for qualifier := range qualifiers {
				appendMarker(new(narrowToColumn(*c, qualifier)))
			}
		default:
			appendMarker(c)
		}
	}
	slices.SortStableFunc(merged, compareCells)
	merged = slices.CompactFunc(merged, func(a, b hfile.Cell) bool { return compareCells(a, b) == 0 })
	return mergeSorted(removeUncoveredPuts(merged), selected)
}

func compareCells(a, b hfile.Cell) int { return hfile.Compare(&a, &b) }

// narrowToColumn converts a family marker to the equivalent marker for one column, so that it cannot delete columns
// of the target that the copy did not select.
func narrowToColumn(marker hfile.Cell, qualifier string) hfile.Cell {
	marker.Qualifier = []byte(qualifier)
	if marker.Type == hfile.DeleteFamily {
		marker.Type = hfile.DeleteColumn
	} else {
		marker.Type = hfile.Delete
	}
	return marker
}

// matchesMarker reports whether rule can pass a cell that marker deletes, based only on the marker's key.
func matchesMarker(rule node, marker *hfile.Cell) bool {
	switch n := rule.(type) {
	case andNode:
		return !slices.ContainsFunc(n, func(operand node) bool { return !matchesMarker(operand, marker) })
	case orNode:
		return slices.ContainsFunc(n, func(operand node) bool { return matchesMarker(operand, marker) })
	case skipNode:
		return matchesMarker(n.inner, marker)
	case rowKeyNode:
		return n.matches(marker.Row)
	case familyNode:
		return n.matches(marker.Family)
	case qualifierNode, columnPrefixes, columnRange:
		return visibility.IsFamilyMarker(marker) || n.newCellFilter().filterCell(marker).include
	case columnValue:
		return n.containsCell(marker) || visibility.IsFamilyMarker(marker) && string(marker.Family) == n.family
	case singleColumn:
		return !n.exclude || visibility.IsFamilyMarker(marker) || !n.containsCell(marker)
	}
	return true
}

// checkMarkerFilter returns an error if matchesMarker cannot evaluate a regular expression of the filter.
func (s *Selection) checkMarkerFilter() (err error) {
	walkNodes(s.rule, func(n node) {
		switch n.(type) {
		case rowKeyNode, familyNode, qualifierNode:
			if err == nil {
				err = n.(interface{ checkClientSupport() error }).checkClientSupport()
			}
		}
	})
	return err
}

// coversAny reports whether marker covers one of the sorted puts. Such a Put is visible in the source under
// NEW_VERSION_BEHAVIOR, with another visibility label, or if the marker was written between two scans.
func coversAny(marker *hfile.Cell, puts []hfile.Cell) bool {
	start, _ := slices.BinarySearchFunc(puts, *marker, compareCells)
	if !visibility.IsFamilyMarker(marker) {
		return start < len(puts) && visibility.Covers(marker, &puts[start])
	}
	for i := start; i < len(puts) && string(puts[i].Family) == string(marker.Family); i++ {
		if visibility.Covers(marker, &puts[i]) {
			return true
		}
	}
	return false
}

// removeUncoveredPuts removes the Puts that no marker among the sorted cells deletes.
func removeUncoveredPuts(cells []hfile.Cell) []hfile.Cell {
	var tracker visibility.DeleteTracker
	var family, qualifier []byte
	retained := cells[:0]
	for _, c := range cells {
		if string(c.Family) != string(family) {
			tracker.StartFamily()
		} else if string(c.Qualifier) != string(qualifier) {
			tracker.StartColumn()
		}
		family, qualifier = c.Family, c.Qualifier
		if c.Type != hfile.Put {
			tracker.Add(&c)
		}
		if c.Type != hfile.Put || tracker.IsDeleted(&c) {
			retained = append(retained, c)
		}
	}
	return retained
}

// mergeSorted merges b into a, from the end so that it needs no second buffer.
func mergeSorted(a, b []hfile.Cell) []hfile.Cell {
	i := len(a) - 1
	a = append(a, b...)
	for j := len(b) - 1; j >= 0; {
		if i >= 0 && hfile.Compare(&a[i], &b[j]) > 0 {
			a[i+j+1] = a[i]
			i--
		} else {
			a[i+j+1] = b[j]
			j--
		}
	}
	return a
}
