package stored

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// CheckReplay returns an error if the cells of runs, which replay the rejects of a job at jobTimestamp, collide
// with the cells or delete markers that the job left in t. Input order would decide between them, but it is unknown.
//
// A put that the table already has, with the same value, is no collision, so a replay can be repeated.
func (t *Table) CheckReplay(ctx context.Context, runs []*extsort.Run, jobTimestamp int64) error {
	cursor := t.OpenCursor(ctx, runs, extsort.Range{}, true)
	defer cursor.Close()
	checker := &replayChecker{table: t, cursor: cursor, jobTimestamp: jobTimestamp}
	if _, err := t.Merge(ctx, runs, extsort.Range{}, jobTimestamp, checker); err != nil {
		return err
	}
	return checker.finishFamily()
}

// A replayChecker is an extsort.Sink that compares each row and family with a raw scan.
type replayChecker struct {
	table        *Table
	cursor       *Cursor
	jobTimestamp int64

	row, family   []byte
	cells         []*hfile.Cell // the stored cells of the current row and family
	familyMarkers []*hfile.Cell // the family delete markers in cells
	putTimestamps map[int64]bool
	rewritten     map[*hfile.Cell]bool // the cells that the replay puts again, with the same value
	markers       []hfile.Cell         // the delete markers that the replay writes
}

func (k *replayChecker) Append(cell *hfile.Cell) error {
	if !bytes.Equal(cell.Row, k.row) || !bytes.Equal(cell.Family, k.family) {
		if err := k.finishFamily(); err != nil {
			return err
		}
		if err := k.startFamily(cell); err != nil {
			return err
		}
	}
	if cell.Type == hfile.Put {
		return k.checkPut(cell)
	}
	marker := hfile.Cell{
		Family:    k.family,
		Qualifier: bytes.Clone(cell.Qualifier),
		Timestamp: cell.Timestamp,
		Type:      cell.Type,
	}
	k.markers = append(k.markers, marker)
	return nil
}

func (k *replayChecker) startFamily(first *hfile.Cell) (err error) {
	k.row, k.family = bytes.Clone(first.Row), bytes.Clone(first.Family)
	k.familyMarkers, k.markers = k.familyMarkers[:0], k.markers[:0]
	k.putTimestamps, k.rewritten = map[int64]bool{}, map[*hfile.Cell]bool{}
	k.cells, err = k.cursor.ReadFamily(k.row, k.family)
	for _, cell := range k.cells {
		if visibility.IsFamilyMarker(cell) {
			k.familyMarkers = append(k.familyMarkers, cell)
		} else if cell.Type == hfile.Put {
			k.putTimestamps[cell.Timestamp] = true
		}
	}
	return err
}

// findColumn returns the stored cells with the qualifier and a timestamp from minTimestamp to maxTimestamp.
func (k *replayChecker) findColumn(qualifier []byte, minTimestamp, maxTimestamp int64) []*hfile.Cell {
	searchTimestamp := func(timestamp int64) int {
		return sort.Search(len(k.cells), func(i int) bool {
			return cmp.Or(
				bytes.Compare(k.cells[i].Qualifier, qualifier),
				cmp.Compare(timestamp, k.cells[i].Timestamp),
			) >= 0
		})
	}
	return k.cells[searchTimestamp(maxTimestamp):searchTimestamp(minTimestamp-1)]
}

func (k *replayChecker) checkPut(put *hfile.Cell) error {
	isRewrite := false
	sameVersion := k.findColumn(put.Qualifier, put.Timestamp, put.Timestamp)
	if i := slices.IndexFunc(sameVersion, func(cell *hfile.Cell) bool { return cell.Type == hfile.Put }); i >= 0 {
		if !bytes.Equal(sameVersion[i].Value, put.Value) {
			return k.newCollisionError("put", sameVersion[i])
		}
		isRewrite = true
		for _, cell := range sameVersion { // a raw scan also returns the puts that this one has replaced
			k.rewritten[cell] = true
		}
	}
	candidates := slices.Concat(k.familyMarkers, k.findColumn(put.Qualifier, put.Timestamp-1, put.Timestamp),
		k.findColumn(put.Qualifier, k.jobTimestamp-1, k.jobTimestamp-1))
	for _, marker := range candidates {
		if marker.Type == hfile.Put {
			continue
		}
		hidesPut := visibility.Covers(marker, put) &&
			(marker.Timestamp == put.Timestamp || marker.Timestamp == k.jobTimestamp-1)
		// The job wrote a marker 1 ms early if its delete had no ts, or was followed by a put with the same ts.
		wasLowered := isRangeMarker(marker) && marker.Timestamp == put.Timestamp-1 &&
			(put.Timestamp == k.jobTimestamp || k.putTimestamps[put.Timestamp])
		if hidesPut || wasLowered && !isRewrite {
			return k.newCollisionError("put", marker)
		}
	}
	return nil
}

// finishFamily checks the replay's markers, once it is known which stored puts the replay writes again.
func (k *replayChecker) finishFamily() error {
	for _, marker := range k.markers {
		timestamp := marker.Timestamp
		if timestamp == k.jobTimestamp-1 && isRangeMarker(&marker) { // a delete with no ts
			timestamp = k.jobTimestamp
		}
		targets := k.cells
		if !visibility.IsFamilyMarker(&marker) {
			targets = k.findColumn(marker.Qualifier, timestamp, timestamp)
		}
		for _, cell := range targets {
			if cell.Type == hfile.Put && cell.Timestamp == timestamp && !k.rewritten[cell] {
				return k.newCollisionError("delete", cell)
			}
		}
	}
	return nil
}

func isRangeMarker(cell *hfile.Cell) bool {
	return cell.Type == hfile.DeleteColumn || cell.Type == hfile.DeleteFamily
}

func (k *replayChecker) newCollisionError(call string, stored *hfile.Cell) error {
	kind := "cell"
	if stored.Type != hfile.Put {
		kind = "delete marker"
	}
	return diag.Errorf(`table %q, row "%s": a replayed %s collides with the %s of %s:%s at ts %d, and which of them `+
		`came later in the first job's input is unknown`, k.table.Name, hfile.Escape(k.row), call, kind,
		hfile.Escape(stored.Family), hfile.Escape(stored.Qualifier), stored.Timestamp).
		WithHint("to keep what the table has, remove that row's entry from the rejects file").
		WithHint("to let the replayed rows win over the first job, but not over later loads, add --timestamp %d",
			k.jobTimestamp+1).
		WithHint("correct the original input and run the whole job again")
}
