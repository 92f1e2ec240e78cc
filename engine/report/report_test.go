package report

import (
	"testing"

	"github.com/hferry/hferry/engine/extsort"
)

func TestSecondMergeReplacesCountsOfFirst(t *testing.T) {
	r := New()
	r.Puts, r.Overwritten = 10, 1
	r.SetMergeCounts(extsort.Counts{Written: 8, Overwritten: 2, AddedMarkers: 1})
	if err := r.VerifyCellCounts(); err != nil {
		t.Fatal(err)
	}
	r.SetMergeCounts(extsort.Counts{Written: 4})
	if r.CellsWritten != 4 || r.Overwritten != 1 || r.Deletes != 0 {
		t.Errorf("report after the second merge is %+v, expected 4 written, 1 overwritten and 0 deletes", r)
	}
	if err := r.VerifyCellCounts(); err == nil {
		t.Error("VerifyCellCounts returned nil, expected an error for 5 missing cells")
	}
}
