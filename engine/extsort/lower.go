package extsort

import (
	"errors"
	"slices"

	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/hfile"
)

// This file lowers the delete markers that would hide a later put with the same timestamp; see resolver.

// StoredCells reads the target table. Merge calls it with ascending rows and families, and may repeat one.
type StoredCells interface {
	// ListQualifiers returns the qualifiers, in ascending order, for which the row and family store a version at
	// timestamp.
	ListQualifiers(row, family []byte, timestamp int64) ([][]byte, error)
}

// isScriptFamilyDelete reports whether c is a family marker from a delete with ts or version.
func (c *cell) isScriptFamilyDelete() bool {
	return visibility.IsFamilyMarker(&c.Cell) && c.flags&copied == 0 && c.Timestamp != inInputOrder
}

var errNoFamilyDeletes = errors.New("no family delete has a timestamp")

// scanFamilyDeletes fills familyDeletes. A family marker sorts before the puts that decide its timestamp, so the cells
// are read ahead. That uses clones of the cursors, so that a wide row is never held in memory.
func (r *resolver) scanFamilyDeletes(group []*cursor) error {
	if len(r.familyDeletes) > 0 {
		clear(r.familyDeletes)
	}
	if !slices.ContainsFunc(group, func(c *cursor) bool { return c.record.flags()&(hasFamilyDeletes|continued) != 0 }) {
		return nil
	}
	if r.familyDeletes == nil {
		r.familyDeletes = map[int64]familyVersion{}
	}
	r.clones = slices.Grow(r.clones[:0], len(group))[:len(group)]
	r.clonePointers = r.clonePointers[:0]
	for i, original := range group {
		r.clones[i] = original.cloneForFamily()
		r.clonePointers = append(r.clonePointers, &r.clones[i])
	}
	err := r.lookahead.forEachCell(r.clonePointers, r.timestamp, func(c *cell) error {
		version, isDeleted := r.familyDeletes[c.Timestamp]
		switch {
		case c.isScriptFamilyDelete():
			r.familyDeletes[c.Timestamp] = version
		case len(c.Qualifier) > 0 && len(r.familyDeletes) == 0:
			return errNoFamilyDeletes
		case isDeleted && c.Type == hfile.Put && c.flags&copied == 0 && version.lastPut.isBefore(c.sequence):
			version.lastPut = c.sequence
			r.familyDeletes[c.Timestamp] = version
		}
		return nil
	})
	if errors.Is(err, errNoFamilyDeletes) {
		return nil
	}
	return err
}

// lowerFamilyMarker lowers deleteMarker, and adds a marker for each column that the table stores at its timestamp.
func (r *resolver) lowerFamilyMarker(deleteMarker marker) error {
	version := r.familyDeletes[deleteMarker.Timestamp]
	if !version.lowered.isAfter(deleteMarker.sequence) {
		version.lowered = deletion{deleteMarker.sequence, true}
		r.familyDeletes[deleteMarker.Timestamp] = version
	}
	r.enqueueLowered(deleteMarker)
	if r.stored == nil {
		return nil
	}
	qualifiers, err := r.stored.ListQualifiers(r.row, r.family, deleteMarker.Timestamp)
	if err != nil {
		return err
	}
	// Enqueuing in descending order takes constant time for each marker, so the pending ones are enqueued among them.
	markers := slices.Clone(r.pendingMarkers)
	for _, qualifier := range qualifiers {
		versionMarker := hfile.Cell{Qualifier: qualifier, Timestamp: deleteMarker.Timestamp, Type: hfile.Delete}
		markers = append(
			markers,
			marker{Cell: versionMarker, sequence: deleteMarker.sequence, isLowerable: true, isSynthetic: true},
		)
	}
	slices.SortStableFunc(markers, func(a, b marker) int { return compareColumns(&b.Cell, &a.Cell) })
	r.pendingMarkers = r.pendingMarkers[:0]
	r.arena = nil
	for _, next := range markers {
		r.enqueueMarker(next)
	}
	return nil
}

// lowerColumnMarkers lowers the pending markers that would hide put although they precede it in the input.
func (r *resolver) lowerColumnMarkers(put *cell) {
	for i := len(r.pendingMarkers) - 1; i >= 0 && compareColumns(&r.pendingMarkers[i].Cell, &put.Cell) < 0; i-- {
		deleteMarker := r.pendingMarkers[i]
		if !deleteMarker.isLowerable || put.sequence.isBefore(deleteMarker.sequence) {
			continue
		}
		r.pendingMarkers = slices.Delete(r.pendingMarkers, i, i+1)
		deleteMarker.Qualifier = put.Qualifier
		r.enqueueLowered(deleteMarker)
		i = len(r.pendingMarkers) // enqueuing has shifted the indexes of pendingMarkers
	}
}

// enqueueLowered enqueues deleteMarker at its timestamp minus 1, or drops it if it would then cover no version.
func (r *resolver) enqueueLowered(deleteMarker marker) {
	if deleteMarker.Timestamp > 0 &&
		(deleteMarker.Type == hfile.DeleteColumn || deleteMarker.Type == hfile.DeleteFamily) {
		deleteMarker.Timestamp--
		deleteMarker.isLowerable = false
		r.enqueueMarker(deleteMarker)
	} else if !deleteMarker.isSynthetic {
		r.counts.Overwritten++
	}
}
