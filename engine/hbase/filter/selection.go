// Package filter selects the cells of a table that a job reads: by key ranges, columns, time range, versions, and a
// filter in the HBase shell's language.
//
// Select validates the options once. For a live table, a Selection provides a Scan, and an Evaluator for the parts that
// a server cannot evaluate correctly. For stored cells, an Evaluator applies all of it, with the same result.
//
// Each row is evaluated independently, so the result never depends on region boundaries or on a reopened scanner.
// Filters with state across rows are unsupported.
package filter

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tsuna/gohbase/filter"
	"github.com/twmb/murmur3"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// AllVersions is the version limit that selects all versions.
const AllVersions = math.MaxInt32

// A Selection is a validated set of scan options. It is safe for concurrent use.
type Selection struct {
	// Ranges is the intersection of start, stop, prefix, prefixes and the key ranges that the filter can match.
	Ranges hbase.Ranges

	rule                            node // the whole filter, or nil
	raw                             bool
	copiesMarkers                   bool
	minTime, maxTime                int64
	selectedColumns, fetchedColumns columnSet // fetchedColumns adds those that the filter tests
	families                        []string
	// firstPass may run on a server. secondPass, if any, receives all versions of the cells that firstPass selects.
	firstPass, secondPass pass
}

// A pass applies rule, which may be nil, and then the version limit of each column.
type pass struct {
	rule     node
	versions int // 0 if there is no such pass
	// newestValue makes value filters test the newest version of each column. Only the client can run such a pass.
	newestValue bool
}

// Select validates options, and returns their Selection.
func Select(options source.Options) (*Selection, error) {
	s := &Selection{maxTime: math.MaxInt64}
	s.raw = options.Raw && !options.CopiesCells
	s.copiesMarkers = options.Raw && options.CopiesCells
	var rule node
	var err error
	if strings.TrimSpace(options.Filter) != "" {
		if rule, err = parseFilter(options.Filter, options.WritesCells); err != nil {
			return nil, err
		}
	}
	if s.Ranges, err = computeKeyRanges(options, rule); err != nil {
		return nil, err
	}
	if timeRange := options.TimeRange; timeRange != nil {
		if timeRange.Min < 0 || timeRange.Max < timeRange.Min {
			return nil, diag.Errorf("invalid time range from %d to %d", timeRange.Min, timeRange.Max).
				WithHint("give milliseconds since 1970, the earlier first")
		}
		s.minTime, s.maxTime = timeRange.Min, timeRange.Max
		if timeRange.Min == timeRange.Max {
			s.Ranges = nil
		}
	}
	if err := s.selectColumns(options.Columns, rule); err != nil {
		return nil, err
	}
	versions := min(options.Versions, AllVersions)
	switch {
	case versions < 0:
		return nil, diag.Errorf("invalid version count %d", versions).
			WithHint("give 1 or more")
	case versions == 0 && (s.raw || options.CopiesCells):
		versions = AllVersions
	case versions == 0:
		versions = 1
	}
	s.rule = rule
	if options.WritesCells && options.Versions == 0 && !s.raw && containsNode(rule, testsCellValue) {
		s.firstPass, s.secondPass = planNewestValue(rule, versions)
	} else {
		s.firstPass, s.secondPass = planPasses(rule, versions)
	}
	if s.copiesMarkers {
		return s, s.checkMarkerFilter()
	}
	return s, nil
}

// planPasses separates SingleColumnValueFilters from the filters that select cells. On a server, those filters or a
// version limit would hide the tested column, so that every row would pass or be dropped.
func planPasses(rule node, versions int) (first, second pass) {
	var rowFilters, cellFilters []node
	testsValue, testsOldValue, hidesColumns := false, false, false
	for _, operand := range listConjuncts(rule) {
		if operand == nil {
			continue
		}
		if containsNode(operand, isCellFilter) {
			_, isKeyOnly := operand.(keyOnly)
			cellFilters = append(cellFilters, operand)
			hidesColumns = hidesColumns || !isKeyOnly
			continue
		}
		rowFilters = append(rowFilters, operand)
		walkNodes(operand, func(n node) {
			columnNode, ok := n.(singleColumn)
			testsValue = testsValue || ok
			testsOldValue = testsOldValue || ok && !columnNode.latestOnly
		})
	}
	if testsValue && hidesColumns || testsOldValue {
		first = pass{rule: newConjunction(rowFilters), versions: AllVersions}
		return first, pass{rule: newConjunction(cellFilters), versions: versions}
	}
	return pass{rule: rule, versions: versions}, pass{}
}

func isCellFilter(n node) bool {
	switch n.(type) {
	case rowKeyNode, singleColumn, andNode, orNode:
		return false
	}
	return true
}

func computeKeyRanges(options source.Options, rule node) (hbase.Ranges, error) {
	for _, key := range append([][]byte{options.Start, options.Stop, options.Prefix}, options.Prefixes...) {
		if len(key) > hfile.MaxRowLength {
			return nil, diag.Errorf(`the key "%s..." has %d bytes, above the limit of %d`,
				hfile.Escape(key[:20]), len(key), hfile.MaxRowLength).
				WithHint("give at most %d, as no row key is longer", hfile.MaxRowLength)
		}
	}
	if len(options.Stop) > 0 && bytes.Compare(options.Start, options.Stop) > 0 {
		return nil, diag.Errorf(`the start "%s" is after the stop "%s"`,
			hfile.Escape(options.Start), hfile.Escape(options.Stop)).
			WithHint(`swap them; keys are ordered by their bytes, so "10" is before "9"`)
	}
	ranges := inferKeyRanges(rule)
	if options.Prefixes != nil {
		prefixRanges := make([]hbase.KeyRange, len(options.Prefixes))
		for i, prefix := range options.Prefixes {
			if len(prefix) == 0 && options.WritesCells {
				return nil, diag.Errorf("prefix %d of input.prefixes is empty, so this job would read every row", i+1).
					WithHint("omit blank entries; to read the whole table, set no prefixes")
			}
			prefixRanges[i] = hbase.PrefixRange(prefix)
		}
		ranges = intersectRanges(ranges, hbase.Union(prefixRanges...))
	}
	ranges = ranges.ClipTo(hbase.KeyRange{Start: options.Start, Stop: options.Stop})
	return ranges.ClipTo(hbase.PrefixRange(options.Prefix)), nil
}

func intersectRanges(a, b hbase.Ranges) (intersection hbase.Ranges) {
	for _, bounds := range a {
		intersection = append(intersection, b.ClipTo(bounds)...)
	}
	return intersection
}

// inferKeyRanges returns ranges that contain all keys that rule can match, so that a PrefixFilter needs no full scan.
func inferKeyRanges(rule node) hbase.Ranges {
	switch n := rule.(type) {
	case andNode:
		ranges := hbase.AllRows()
		for _, operand := range n {
			ranges = intersectRanges(ranges, inferKeyRanges(operand))
		}
		return ranges
	case orNode:
		var ranges hbase.Ranges
		for _, operand := range n {
			ranges = append(ranges, inferKeyRanges(operand)...)
		}
		return hbase.Union(ranges...)
	case rowKeyNode:
		if n.comparator != binaryComparator && n.comparator != binaryPrefixComparator ||
			len(n.operand) > hfile.MaxRowLength {
			break
		}
		equalRange := hbase.KeyRange{Start: n.operand, Stop: hbase.KeyAfter(n.operand)}
		if n.comparator == binaryPrefixComparator {
			equalRange = hbase.PrefixRange(n.operand)
		}
		switch n.operator {
		case filter.Equal:
			return hbase.Ranges{equalRange}
		case filter.Less, filter.LessOrEqual:
			return hbase.Ranges{{Stop: equalRange.Stop}}
		case filter.Greater, filter.GreaterOrEqual:
			return hbase.Ranges{{Start: equalRange.Start}}
		}
	}
	return hbase.AllRows()
}

// A columnSet has a set of qualifiers for each family. A nil set is the whole family, and a nil columnSet is all
// families.
type columnSet map[string]map[string]bool

func (cs columnSet) addColumn(c column) {
	qualifiers, exists := cs[c.family]
	if !exists {
		cs[c.family] = map[string]bool{c.qualifier: true}
	} else if qualifiers != nil {
		qualifiers[c.qualifier] = true
	}
}

// containsCell reports whether c is in a column of the set. A family delete marker is in each column of its family.
func (cs columnSet) containsCell(c *hfile.Cell) bool {
	qualifiers, exists := cs[string(c.Family)]
	return cs == nil ||
		exists && (qualifiers == nil || qualifiers[string(c.Qualifier)] || visibility.IsFamilyMarker(c))
}

func (s *Selection) selectColumns(names []string, rule node) error {
	if len(names) > 0 {
		s.selectedColumns, s.fetchedColumns = columnSet{}, columnSet{}
	}
	for _, name := range names {
		family, qualifier, _ := strings.Cut(name, ":")
		switch {
		case family == "":
			return diag.Errorf("the column %q has no family", name).
				WithHint("write FAMILY or FAMILY:QUALIFIER")
		case qualifier == "":
			s.selectedColumns[family], s.fetchedColumns[family] = nil, nil
		default:
			s.selectedColumns.addColumn(column{family, qualifier})
			s.fetchedColumns.addColumn(column{family, qualifier})
		}
		s.families = append(s.families, family)
	}
	var err error
	walkNodes(rule, func(n node) {
		columnNode, ok := n.(interface{ testedColumn() column })
		if !ok {
			return
		}
		testedColumn := columnNode.testedColumn()
		if testedColumn.family == "" || strings.Contains(testedColumn.family, ":") {
			err = diag.Errorf("filter: a family's name is empty, or has a colon").
				WithHint("give the family and the qualifier separately, as in SingleColumnValueFilter('info', " +
					"'name', ...)")
		}
		s.families = append(s.families, testedColumn.family)
		if s.fetchedColumns != nil {
			s.fetchedColumns.addColumn(testedColumn)
			if _, isResult := n.(columnValue); isResult {
				s.selectedColumns.addColumn(testedColumn)
			}
		}
	})
	slices.Sort(s.families)
	s.families = slices.Compact(s.families)
	return err
}

// Families lists the families that the columns and the filter name. The caller must check that they exist.
func (s *Selection) Families() []string { return s.families }

// ReadsFamily reports whether any cell of family is needed.
func (s *Selection) ReadsFamily(family string) bool {
	_, exists := s.fetchedColumns[family]
	return exists || s.fetchedColumns == nil
}

// Scan returns the scan for region servers. Its rows must then pass through NewPostScanEvaluator's Evaluator.
func (s *Selection) Scan() hbase.Scan {
	scan := hbase.Scan{Ranges: s.Ranges, Raw: s.raw, Versions: s.firstPass.versions, MinTime: s.minTime}
	if s.maxTime < math.MaxInt64 {
		scan.MaxTime = s.maxTime
	}
	for _, family := range slices.Sorted(maps.Keys(s.fetchedColumns)) {
		selectedColumn := hbase.Column{Family: family}
		if !s.raw {
			selectedColumn.Qualifiers = slices.Sorted(maps.Keys(s.fetchedColumns[family]))
		}
		scan.Columns = append(scan.Columns, selectedColumn)
	}
	// In a raw scan, a server accepts no qualifiers, and its filters count markers as versions.
	if s.raw && s.firstPass.rule != nil {
		scan.Versions = AllVersions
	} else if s.firstPass.rule != nil {
		scan.Filter = s.firstPass.rule.toServerFilter()
	}
	return scan
}

// TestsNewestValue reports whether value filters test only the newest version, and so run in the client.
func (s *Selection) TestsNewestValue() bool { return s.secondPass.newestValue }

// MatchOptions returns the options of a visibility.Matcher that precedes the Evaluator. TTLs are evaluated at now.
func (s *Selection) MatchOptions(now int64) visibility.Options {
	options := visibility.Options{Now: now, MinTime: s.minTime, MaxTime: s.maxTime, Versions: AllVersions, Raw: s.raw}
	if s.matcherCountsVersions() {
		options.Versions = s.firstPass.versions
	}
	return options
}

// Versions are counted after the filter, so a Matcher can count them only if there is no filter.
func (s *Selection) matcherCountsVersions() bool { return !s.raw && s.rule == nil }

// ComputeSeed returns a scanned row's lua.Row.Seed. It depends only on key, so it is equal for a table and its
// snapshot.
func ComputeSeed(key []byte) uint64 { return murmur3.Sum64(key) }
