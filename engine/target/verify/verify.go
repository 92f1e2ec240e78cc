// Package verify compares a job's cells with a table, by merging the two sorted streams.
//
// The table must contain each put, and no cell that the job deletes. Other cells are not compared.
package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/target/stored"
	"github.com/hferry/hferry/hfile"
)

// MaxSamples is the maximum number of differences that a Checker describes.
const MaxSamples = 20

// A Checker is an extsort.Sink for one key range.
type Checker struct {
	// Table reads every visible version in the range.
	Table      *stored.Cursor
	Descriptor *hbase.Table
	// Now is the timestamp at which the cells were mapped, and Clock the wall-clock time at the start of the job.
	Now, Clock int64
	// ReadClock returns the current wall-clock time.
	ReadClock func() int64
	// Exact means that Now is also the timestamp of the load. Otherwise a put at Now is compared with the column's
	// newest version.
	Exact bool

	// Matches counts the puts that the table has, and the delete markers that cover no visible cell.
	Matches     int64
	Differences int64
	Samples     []string

	column        []hfile.Cell // the job's cells for one column
	familyMarkers []hfile.Cell
	// hasDeletedFamilyCell is set if the table has a visible cell that familyMarkers delete.
	hasDeletedFamilyCell bool
	arena                []byte // backing storage for the cells in column
	stored               []*hfile.Cell
	current              hfile.Cell // the row and family of column and stored
}

// Append implements extsort.Sink.
func (k *Checker) Append(cell *hfile.Cell) error {
	sameFamily := bytes.Equal(cell.Row, k.current.Row) && bytes.Equal(cell.Family, k.current.Family)
	if !sameFamily {
		if err := k.Finish(); err != nil {
			return err
		}
		k.current.Row = append(k.current.Row[:0], cell.Row...)
		k.current.Family = append(k.current.Family[:0], cell.Family...)
		if err := k.Table.SeekRow(k.current.Row); err != nil {
			return err
		}
	} else if !bytes.Equal(cell.Qualifier, k.column[0].Qualifier) {
		if err := k.checkColumn(); err != nil {
			return err
		}
	}
	if cell.Type == hfile.DeleteFamily || cell.Type == hfile.DeleteFamilyVersion {
		k.familyMarkers = append(
			k.familyMarkers,
			hfile.Cell{Family: k.current.Family, Timestamp: cell.Timestamp, Type: cell.Type},
		)
	}
	k.column = append(
		k.column,
		hfile.Cell{
			Row:       k.current.Row,
			Family:    k.current.Family,
			Qualifier: k.copyToArena(cell.Qualifier),
			Timestamp: cell.Timestamp,
			Type:      cell.Type,
			Value:     k.copyToArena(cell.Value),
			Tags:      k.copyToArena(cell.Tags),
		},
	)
	return nil
}

func (k *Checker) copyToArena(data []byte) []byte {
	k.arena = append(k.arena, data...)
	return k.arena[len(k.arena)-len(data):]
}

// Finish checks the remaining cells of the current row and family.
func (k *Checker) Finish() error {
	if len(k.column) == 0 {
		return nil
	}
	if err := k.checkColumn(); err != nil {
		return err
	}
	err := k.Table.ReadWhile(k.isInFamily, k.checkUnmodifiedColumn)
	if !k.hasDeletedFamilyCell {
		k.Matches += int64(len(k.familyMarkers))
	}
	k.familyMarkers, k.hasDeletedFamilyCell = k.familyMarkers[:0], false
	return err
}

func (k *Checker) isInFamily(cell *hfile.Cell) bool {
	return bytes.Equal(cell.Row, k.current.Row) && bytes.Equal(cell.Family, k.current.Family)
}

// checkUnmodifiedColumn checks a stored cell in a column for which the job has no cell.
func (k *Checker) checkUnmodifiedColumn(cell *hfile.Cell) {
	if k.isInFamily(cell) {
		k.checkDeleted(cell, k.familyMarkers)
	}
}

// checkDeleted reports whether any of markers deletes the stored cell, and records that as a difference.
func (k *Checker) checkDeleted(cell *hfile.Cell, markers []hfile.Cell) bool {
	switch {
	case isDeleted(cell, markers):
		k.recordDifference(cell, "deleted by the job, but the table has %s", quotedValue(cell.Value))
	case k.isAboveDeleteMarker(cell, markers):
		k.recordDifference(
			cell,
			"deleted by the job, but the table has %s at ts %d, above the delete marker",
			quotedValue(cell.Value),
			cell.Timestamp,
		)
	default:
		return false
	}
	k.hasDeletedFamilyCell = k.hasDeletedFamilyCell || isDeleted(cell, k.familyMarkers) ||
		k.isAboveDeleteMarker(cell, k.familyMarkers)
	return true
}

// isAboveDeleteMarker reports whether cell is above the marker of a delete with no ts, and was not written after the
// load. Only an Exact comparison can detect such later writes, by a timestamp between the load's and the current time.
func (k *Checker) isAboveDeleteMarker(cell *hfile.Cell, markers []hfile.Cell) bool {
	hasNoTimestamp := func(marker hfile.Cell) bool {
		return marker.Timestamp == k.Now-1 && (marker.Type == hfile.DeleteColumn || marker.Type == hfile.DeleteFamily)
	}
	return slices.ContainsFunc(markers, hasNoTimestamp) && (!k.Exact || cell.Timestamp == k.Now || k.isInFuture(cell))
}

func (k *Checker) isInFuture(cell *hfile.Cell) bool {
	return cell.Timestamp > k.Now && cell.Timestamp > k.ReadClock()+hbase.MaxSkew.Milliseconds()
}

func (k *Checker) checkColumn() error {
	columnEnd := hfile.Cell{
		Row:       k.current.Row,
		Family:    k.current.Family,
		Qualifier: k.column[0].Qualifier,
		Timestamp: -1,
	}
	k.stored = k.stored[:0]
	err := k.Table.ReadWhile(
		func(cell *hfile.Cell) bool { return hfile.Compare(cell, &columnEnd) < 0 },
		func(cell *hfile.Cell) {
			if k.isInFamily(cell) && bytes.Equal(cell.Qualifier, columnEnd.Qualifier) {
				k.stored = append(k.stored, cell)
			} else {
				k.checkUnmodifiedColumn(cell)
			}
		},
	)
	if err != nil {
		return err
	}
	markers := slices.Clip(k.familyMarkers)
	for _, cell := range k.column {
		if cell.Type == hfile.Delete || cell.Type == hfile.DeleteColumn {
			markers = append(markers, cell)
		}
	}
	k.checkPuts(markers)
	visible := false
	for _, cell := range k.stored {
		if cell != nil && k.checkDeleted(cell, markers) {
			visible = true
		}
	}
	if !visible {
		k.Matches += int64(len(markers) - len(k.familyMarkers))
	}
	k.column, k.arena = k.column[:0], k.arena[:0]
	return nil
}

// checkPuts searches the stored versions for each put, and sets the matched entries of k.stored to nil.
func (k *Checker) checkPuts(markers []hfile.Cell) {
	family := k.Descriptor.Family(string(k.current.Family))
	var newest *hfile.Cell // the put whose timestamp is not known
	versionCount, i := 0, 0
	for j := range k.column {
		put := &k.column[j]
		if put.Type != hfile.Put || isDeleted(put, markers) || k.isExpired(put, family) {
			continue
		}
		versionCount++
		if versionCount > family.Versions {
			break
		}
		if put.Timestamp == k.Now && !k.Exact {
			newest = put
			continue
		}
		for i < len(k.stored) && (k.stored[i] == nil || k.stored[i].Timestamp > put.Timestamp) {
			i++
		}
		if visible := k.stored[:i]; put.Timestamp == k.Now && len(visible) > 0 && visible[0] != nil &&
			k.isInFuture(visible[0]) {
			k.recordDifference(put, "the job has %s, but the table serves %s at ts %d, which is in the future",
				quotedValue(put.Value), quotedValue(visible[0].Value), visible[0].Timestamp)
			visible[0] = nil
			if i < len(k.stored) && k.stored[i].Timestamp == put.Timestamp {
				k.stored[i] = nil
			}
		} else if i < len(k.stored) &&
			k.stored[i].Timestamp == put.Timestamp {
			k.checkValue(put, i)
		} else {
			k.recordDifference(
				put,
				"the job has %s at ts %d, but the table has no such version",
				quotedValue(put.Value),
				put.Timestamp,
			)
		}
	}
	if newest == nil {
		return
	}
	if i := slices.IndexFunc(k.stored, func(cell *hfile.Cell) bool { return cell != nil }); i >= 0 {
		k.checkValue(newest, i)
	} else {
		k.recordDifference(newest, "the job has %s, but the table has nothing", quotedValue(newest.Value))
	}
}

func (k *Checker) checkValue(put *hfile.Cell, index int) {
	if cell := k.stored[index]; !bytes.Equal(cell.Value, put.Value) {
		k.recordDifference(put, "the job has %s, but the table has %s", quotedValue(put.Value), quotedValue(cell.Value))
	} else {
		k.Matches++
	}
	k.stored[index] = nil
}

func (k *Checker) isExpired(put *hfile.Cell, family *hbase.Family) bool {
	ttl, hasCellTTL := put.TTL()
	age := k.Clock - put.Timestamp
	return hasCellTTL && age > ttl || family.TTL > 0 && age > int64(family.TTL)*1000
}

func isDeleted(cell *hfile.Cell, markers []hfile.Cell) bool {
	return slices.ContainsFunc(markers, func(marker hfile.Cell) bool { return visibility.Covers(&marker, cell) })
}

func (k *Checker) recordDifference(cell *hfile.Cell, format string, args ...any) {
	k.Differences++
	if len(k.Samples) < MaxSamples {
		column := hfile.Escape(cell.Family) + ":" + hfile.Escape(cell.Qualifier)
		k.Samples = append(k.Samples, hfile.Escape(cell.Row)+"\t"+column+"\t"+fmt.Sprintf(format, args...))
	}
}

// A quotedValue is formatted lazily, in quotes and truncated.
type quotedValue []byte

func (v quotedValue) String() string {
	const limit = 100
	if len(v) > limit {
		return fmt.Sprintf(`"%s"... (%d bytes)`, hfile.Escape(v[:limit]), len(v))
	}
	return `"` + hfile.Escape(v) + `"`
}
