package extsort

import (
	"bytes"
	"slices"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// A resolver applies a script's deletes, in input order, to the cells of a row and family.
//
// In HBase a delete marker hides a put with an equal timestamp, in either order. So a marker that must not hide a later
// put is lowered, that is, written with its timestamp minus 1:
//
//   - A delete with no timestamp sorts before the cells that it covers. It cancels the earlier puts, and its marker is
//     written at the job timestamp minus 1.
//   - A delete with a timestamp is lowered if a put with that timestamp follows it. The put itself replaces the version
//     that the table stores in its column. For a family, each other column that is stored at that timestamp gets a
//     marker for that one version.
//
// Copied markers are never lowered, and copied puts lower none.
type resolver struct {
	timestamp int64
	sink      Sink
	stored    StoredCells // nil if the target table does not exist
	counts    Counts
	versions  versionCounter

	row, family []byte
	// The last deletes with no timestamp, of the family and of the column deletedQualifier.
	familyDelete, columnDelete deletion
	deletedQualifier           []byte

	// familyDeletes has the timestamps of the script's family deletes; see scanFamilyDeletes.
	familyDeletes map[int64]familyVersion
	lookahead     combiner
	clones        []cursor
	clonePointers []*cursor

	pendingMarkers []marker // in descending order, so that the next to be written is last
	arena          []byte   // the bytes of pendingMarkers
}

type deletion struct {
	sequence sequence
	exists   bool
}

// isAfter reports whether d exists and comes after otherSequence in the input.
func (d deletion) isAfter(otherSequence sequence) bool {
	return d.exists && otherSequence.isBefore(d.sequence)
}

// A familyVersion is the state of a row and family at one timestamp.
type familyVersion struct {
	lastPut sequence // the sequence of the script's last put; zero if none
	lowered deletion // the last family delete that was lowered
}

// A marker is a delete marker that has not been written yet.
type marker struct {
	hfile.Cell
	sequence sequence
	// isLowerable is set if a later put with the same qualifier and timestamp must stay visible.
	isLowerable bool
	// isSynthetic is set if the marker was generated for a stored cell, and not by a call of the script.
	isSynthetic bool
}

// resolveFamily writes the cells that group has for one row and family, and moves the cursors past them.
func (r *resolver) resolveFamily(merger *combiner, group []*cursor) error {
	first := group[0].record
	r.row = append(r.row[:0], first.key()...)
	r.family = append(r.family[:0], first.family()...)
	r.familyDelete.exists, r.columnDelete.exists = false, false
	r.versions.startFamily()
	if err := r.scanFamilyDeletes(group); err != nil {
		return err
	}
	if err := merger.forEachCell(group, r.timestamp, r.resolveCell); err != nil {
		return err
	}
	return r.flushMarkers(nil)
}

func (r *resolver) resolveCell(c *cell) error {
	if len(r.pendingMarkers) > 0 {
		// The markers with the qualifier and timestamp of c stay pending, since a put may still lower them.
		bound := hfile.Cell{Qualifier: c.Qualifier, Timestamp: c.Timestamp, Type: hfile.DeleteFamily + 1}
		if err := r.flushMarkers(&bound); err != nil {
			return err
		}
	}
	if c.Type == hfile.Put {
		return r.resolvePut(c)
	}
	deleteMarker := marker{Cell: c.Cell, sequence: c.sequence}
	switch {
	case c.Timestamp == inInputOrder && c.Type == hfile.DeleteFamily:
		r.familyDelete = deletion{c.sequence, true}
		deleteMarker.Timestamp = r.timestamp - 1
	case c.Timestamp == inInputOrder:
		r.columnDelete = deletion{c.sequence, true}
		r.deletedQualifier = append(r.deletedQualifier[:0], c.Qualifier...)
		deleteMarker.Timestamp = r.timestamp - 1
	case !c.isScriptFamilyDelete():
		deleteMarker.isLowerable = c.flags&copied == 0
	case c.sequence.isBefore(r.familyDeletes[c.Timestamp].lastPut):
		return r.lowerFamilyMarker(deleteMarker)
	}
	r.enqueueMarker(deleteMarker)
	return nil
}

func (r *resolver) resolvePut(c *cell) error {
	inDeletedColumn := r.columnDelete.exists && bytes.Equal(r.deletedQualifier, c.Qualifier)
	if c.Timestamp <= r.timestamp &&
		(r.familyDelete.isAfter(c.sequence) || inDeletedColumn && r.columnDelete.isAfter(c.sequence)) {
		r.counts.Overwritten++
		return nil
	}
	if len(r.familyDeletes) > 0 {
		lowered := r.familyDeletes[c.Timestamp].lowered
		if lowered.isAfter(c.sequence) || lowered.exists && c.flags&copied != 0 {
			r.counts.Overwritten++
			return nil
		}
	}
	if c.Timestamp < r.timestamp && (r.familyDelete.exists || inDeletedColumn) {
		return diag.Errorf("row %s: a delete with no ts would hide the later put of %s:%s at ts %d",
			hfile.Escape(c.Row), hfile.Escape(c.Family), hfile.Escape(c.Qualifier), c.Timestamp).
			WithHint("pass the put's ts to the delete, or omit ts from the put")
	}
	if len(r.pendingMarkers) > 0 {
		if c.flags&copied == 0 {
			r.lowerColumnMarkers(c)
		}
		if err := r.flushMarkers(&c.Cell); err != nil {
			return err
		}
	}
	r.versions.addPut(c.Family, c.Qualifier)
	r.counts.Written++
	return r.sink.Append(&c.Cell)
}

// enqueueMarker inserts a copy of deleteMarker into pendingMarkers, or merges it with an equal marker.
func (r *resolver) enqueueMarker(deleteMarker marker) {
	if len(r.pendingMarkers) == 0 {
		r.arena = r.arena[:0]
	}
	index := len(r.pendingMarkers)
	for index > 0 && compareColumns(&r.pendingMarkers[index-1].Cell, &deleteMarker.Cell) < 0 {
		index--
	}
	if index > 0 && compareColumns(&r.pendingMarkers[index-1].Cell, &deleteMarker.Cell) == 0 {
		r.mergeMarkers(&r.pendingMarkers[index-1], deleteMarker)
		return
	}
	deleteMarker.Row, deleteMarker.Family = r.row, r.family
	deleteMarker.Qualifier = r.cloneBytes(deleteMarker.Qualifier)
	deleteMarker.Value = r.cloneBytes(deleteMarker.Value)
	deleteMarker.Tags = r.cloneBytes(deleteMarker.Tags)
	r.pendingMarkers = slices.Insert(r.pendingMarkers, index, deleteMarker)
}

// mergeMarkers updates retained so that it also covers the cells that duplicate covers.
func (r *resolver) mergeMarkers(retained *marker, duplicate marker) {
	if !retained.isSynthetic && !duplicate.isSynthetic {
		r.counts.Overwritten++
	}
	if retained.sequence.isBefore(duplicate.sequence) {
		retained.sequence = duplicate.sequence
	}
	retained.isLowerable = retained.isLowerable && duplicate.isLowerable
	retained.isSynthetic = retained.isSynthetic && duplicate.isSynthetic
	retained.Value, retained.Tags = r.cloneBytes(duplicate.Value), r.cloneBytes(duplicate.Tags)
}

func (r *resolver) cloneBytes(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	r.arena = append(r.arena, b...)
	return r.arena[len(r.arena)-len(b):]
}

// flushMarkers writes the pending markers that sort before bound, or all of them if bound is nil.
func (r *resolver) flushMarkers(bound *hfile.Cell) error {
	for len(r.pendingMarkers) > 0 {
		deleteMarker := &r.pendingMarkers[len(r.pendingMarkers)-1]
		if bound != nil && compareColumns(&deleteMarker.Cell, bound) > 0 {
			break
		}
		r.counts.Written++
		if deleteMarker.isSynthetic {
			r.counts.AddedMarkers++
		}
		r.pendingMarkers = r.pendingMarkers[:len(r.pendingMarkers)-1]
		if err := r.sink.Append(&deleteMarker.Cell); err != nil {
			return err
		}
	}
	return nil
}
