package hbase

import (
	"bytes"
	"slices"
	"sort"

	"github.com/hferry/hferry/hfile"
)

// A KeyRange holds the row keys from Start up to, but not including, Stop. An empty Stop is the table's end.
type KeyRange struct {
	Start, Stop []byte
}

// Ranges are sorted, non-empty, and neither overlapping nor adjacent. An empty Ranges contains no key.
type Ranges []KeyRange

// AllRows returns the Ranges that contain every key.
func AllRows() Ranges { return Ranges{{}} }

// PrefixRange returns the range of the keys that start with prefix.
func PrefixRange(prefix []byte) KeyRange {
	end := len(prefix)
	for end > 0 && prefix[end-1] == 0xFF {
		end--
	}
	if end == 0 {
		return KeyRange{Start: prefix}
	}
	stop := bytes.Clone(prefix[:end])
	stop[end-1]++
	return KeyRange{prefix, stop}
}

// KeyAfter returns the smallest row key greater than key, or nil if there is none.
func KeyAfter(key []byte) []byte {
	if len(key) >= hfile.MaxRowLength {
		return PrefixRange(key[:hfile.MaxRowLength]).Stop
	}
	return append(key[:len(key):len(key)], 0)
}

// endsAfter reports whether r.Stop is greater than key.
func (r KeyRange) endsAfter(key []byte) bool {
	return len(r.Stop) == 0 || bytes.Compare(r.Stop, key) > 0
}

// Union sorts and merges ranges in place.
func Union(ranges ...KeyRange) Ranges {
	slices.SortFunc(ranges, func(a, b KeyRange) int { return bytes.Compare(a.Start, b.Start) })
	mergedRanges := Ranges(ranges[:0])
	for _, r := range ranges {
		if !r.endsAfter(r.Start) {
			continue
		}
		if rangeCount := len(
			mergedRanges,
		); rangeCount == 0 ||
			!mergedRanges[rangeCount-1].endsAfter(r.Start) && !bytes.Equal(mergedRanges[rangeCount-1].Stop, r.Start) {
			mergedRanges = append(mergedRanges, r)
		} else if last := &mergedRanges[rangeCount-1]; len(last.Stop) > 0 &&
			r.endsAfter(last.Stop) {
			last.Stop = r.Stop
		}
	}
	return mergedRanges
}

// TrimBefore omits the ranges that end at or before key. The first remaining range may start before key.
func (rs Ranges) TrimBefore(key []byte) Ranges {
	return rs[sort.Search(len(rs), func(i int) bool { return rs[i].endsAfter(key) }):]
}

// Contains reports whether key is in one of the ranges.
func (rs Ranges) Contains(key []byte) bool {
	rs = rs.TrimBefore(key)
	return len(rs) > 0 && bytes.Compare(rs[0].Start, key) <= 0
}

// ClipTo returns the intersection of rs and bounds as a new slice.
func (rs Ranges) ClipTo(bounds KeyRange) Ranges {
	if !bounds.endsAfter(bounds.Start) {
		return nil
	}
	rs = rs.TrimBefore(bounds.Start)
	rs = slices.Clone(rs[:sort.Search(len(rs), func(i int) bool { return !bounds.endsAfter(rs[i].Start) })])
	if len(rs) == 0 {
		return nil
	}
	if bytes.Compare(rs[0].Start, bounds.Start) < 0 {
		rs[0].Start = bounds.Start
	}
	if last := &rs[len(rs)-1]; len(bounds.Stop) > 0 && last.endsAfter(bounds.Stop) {
		last.Stop = bounds.Stop
	}
	return rs
}
