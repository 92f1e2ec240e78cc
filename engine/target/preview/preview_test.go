package preview_test

import (
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/jobtest"
)

func TestPreviewPrintsSortedCellsThenRowsAndFailsOnBadRow(t *testing.T) {
	const source = `function map(row) put(row.id, "f:v", row.v) emit(row.id) if row.v == "x" then reject("x") end end`
	job, stdout := jobtest.New(t, source, "id,v\nb,1\nc,x\na,2\nd,3\n")
	result, err := job.Run(t.Context(), target.Options{PreviewRows: 3})
	if expected := "a\tf:v\t2\nb\tf:v\t1\nb\na\n"; stdout.String() != expected {
		t.Errorf("Run printed %q, expected %q", stdout, expected)
	}
	if err == nil || err.Error() != "bad rows: 1 of 3" || result.CellsWritten != 2 {
		t.Errorf("Run returned error %v, report %+v; expected 1 bad row of 3 and 2 cells", err, result)
	}
}
