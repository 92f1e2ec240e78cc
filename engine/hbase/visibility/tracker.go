// Package visibility implements HBase's rules for which stored cells a scan returns.
//
// DeleteTracker applies delete markers. Matcher adds version limits, TTLs and the time range. Neither implements
// NEW_VERSION_BEHAVIOR, which depends on sequence ids, and neither is safe for concurrent use.
package visibility

import (
	"bytes"
	"slices"

	"github.com/hferry/hferry/hfile"
)

// maxReusedVersions is the largest version marker map that is cleared for reuse; clearing costs its capacity.
const maxReusedVersions = 64

// IsFamilyMarker reports whether c is a delete marker that applies to every column of its family.
func IsFamilyMarker(c *hfile.Cell) bool {
	return c.Type == hfile.DeleteFamily || c.Type == hfile.DeleteFamilyVersion
}

func isVersionMarker(c *hfile.Cell) bool {
	return c.Type == hfile.Delete || c.Type == hfile.DeleteFamilyVersion
}

// Covers reports whether marker applies to the column and timestamp of put, which must be in the same row.
// It ignores visibility labels.
func Covers(marker, put *hfile.Cell) bool {
	if put.Timestamp > marker.Timestamp || put.Timestamp < marker.Timestamp && isVersionMarker(marker) {
		return false
	}
	return bytes.Equal(marker.Family, put.Family) &&
		(IsFamilyMarker(marker) || bytes.Equal(marker.Qualifier, put.Qualifier))
}

// A DeleteTracker holds the delete markers of one row and family. As in HBase's VisibilityScanDeleteTracker, a marker
// deletes only cells with the same visibility expression. The zero value has no markers.
type DeleteTracker struct {
	family, column markerSet
}

// StartFamily discards all markers.
func (t *DeleteTracker) StartFamily() {
	t.family.reset()
	t.column.reset()
}

// StartColumn discards the markers of the previous column, and keeps those of the family.
func (t *DeleteTracker) StartColumn() { t.column.reset() }

// Add records a marker of the current family or column. It does not retain marker.
func (t *DeleteTracker) Add(marker *hfile.Cell) {
	if IsFamilyMarker(marker) {
		t.family.add(marker)
	} else {
		t.column.add(marker)
	}
}

// IsDeleted reports whether a recorded marker deletes put, which must be in the current column.
func (t *DeleteTracker) IsDeleted(put *hfile.Cell) bool {
	if !t.family.hasMarkers && !t.column.hasMarkers {
		return false
	}
	key := markerKey{encodeExpression(put), put.Timestamp}
	return t.family.deletesKey(key) || t.column.deletesKey(key)
}

type markerKey struct {
	expression string
	timestamp  int64
}

type markerSet struct {
	hasMarkers  bool
	upperBounds []markerKey // the newest DeleteFamily or DeleteColumn marker of each expression
	versions    map[markerKey]bool
}

func (s *markerSet) reset() {
	if !s.hasMarkers {
		return
	}
	s.hasMarkers, s.upperBounds = false, s.upperBounds[:0]
	if len(s.versions) > maxReusedVersions {
		s.versions = nil
	}
	clear(s.versions)
}

func (s *markerSet) add(marker *hfile.Cell) {
	s.hasMarkers = true
	key := markerKey{encodeExpression(marker), marker.Timestamp}
	if isVersionMarker(marker) {
		if s.versions == nil {
			s.versions = map[markerKey]bool{}
		}
		s.versions[key] = true
	} else if bound := s.findUpperBound(key.expression); bound != nil {
		bound.timestamp = max(bound.timestamp, key.timestamp)
	} else {
		s.upperBounds = append(s.upperBounds, key)
	}
}

func (s *markerSet) findUpperBound(expression string) *markerKey {
	for i := range s.upperBounds {
		if s.upperBounds[i].expression == expression {
			return &s.upperBounds[i]
		}
	}
	return nil
}

func (s *markerSet) deletesKey(key markerKey) bool {
	bound := s.findUpperBound(key.expression)
	return bound != nil && key.timestamp <= bound.timestamp || len(s.versions) > 0 && s.versions[key]
}

// encodeExpression returns a canonical form of the visibility expression of c, or "" if it has none.
// Each tag is one operand of an OR, so their order is not significant.
func encodeExpression(c *hfile.Cell) string {
	if len(c.Tags) == 0 {
		return ""
	}
	operands := c.VisibilityTags()
	slices.SortFunc(operands, bytes.Compare)
	var encoded []byte
	for _, operand := range operands {
		encoded = append(append(encoded, byte(len(operand)>>8), byte(len(operand))), operand...)
	}
	return string(encoded)
}
