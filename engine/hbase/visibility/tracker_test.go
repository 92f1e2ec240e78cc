package visibility

import (
	"testing"

	"github.com/hferry/hferry/hfile"
)

func makeCell(cellType hfile.Type, timestamp int64, ordinals ...byte) *hfile.Cell {
	c := &hfile.Cell{Type: cellType, Timestamp: timestamp}
	for _, ordinal := range ordinals {
		c.Tags = append(c.Tags, 0, 2, 2, ordinal)
	}
	return c
}

func TestDeleteTracker(t *testing.T) {
	for _, test := range []struct {
		marker, put            *hfile.Cell
		sameColumn, nextColumn bool // expected results of IsDeleted
	}{
		{makeCell(hfile.DeleteFamily, 5), makeCell(hfile.Put, 4), true, true},
		{makeCell(hfile.DeleteFamily, 5), makeCell(hfile.Put, 6), false, false},
		{makeCell(hfile.DeleteFamilyVersion, 5), makeCell(hfile.Put, 5), true, true},
		{makeCell(hfile.DeleteFamilyVersion, 5), makeCell(hfile.Put, 4), false, false},
		{makeCell(hfile.DeleteColumn, 5), makeCell(hfile.Put, 5), true, false},
		{makeCell(hfile.Delete, 5), makeCell(hfile.Put, 5), true, false},
		{makeCell(hfile.Delete, 5), makeCell(hfile.Put, 4), false, false},
		{makeCell(hfile.DeleteFamily, 5, 1), makeCell(hfile.Put, 4), false, false},
		{makeCell(hfile.DeleteFamily, 5), makeCell(hfile.Put, 4, 1), false, false},
		{makeCell(hfile.Delete, 5, 1), makeCell(hfile.Put, 5, 2), false, false},
		{makeCell(hfile.DeleteColumn, 5, 1, 2), makeCell(hfile.Put, 4, 2, 1), true, false},
	} {
		var tracker DeleteTracker
		tracker.Add(test.marker)
		actual := [3]bool{tracker.IsDeleted(test.put)}
		tracker.StartColumn()
		actual[1] = tracker.IsDeleted(test.put)
		tracker.StartFamily()
		actual[2] = tracker.IsDeleted(test.put)
		if expected := [3]bool{test.sameColumn, test.nextColumn}; actual != expected {
			t.Errorf("marker %+v, put %+v: IsDeleted returned %v, expected %v", test.marker, test.put, actual, expected)
		}
	}
}
