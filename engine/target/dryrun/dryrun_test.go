package dryrun_test

import (
	"os"
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/jobtest"
)

func TestDryRunReportsRegionsAndStoresNothing(t *testing.T) {
	directory := t.TempDir()
	job, _ := jobtest.New(t, `function map(row) put(row.id, "f:v", row.v) emit(row.id) end`, "id,v\na,1\nb,2\nz,3\n")
	result, err := job.Run(t.Context(), target.Options{
		DryRun: true, Out: directory + "/out", Export: directory + "/rows.tsv", Splits: [][]byte{{'m'}, {'n'}},
	})
	if err != nil {
		t.Fatal(err)
	}
	regions := result.Tables[0].Regions
	if result.CellsWritten != 3 || result.Files != 2 || regions[0].Bytes == 0 || regions[1].Bytes != 0 {
		t.Errorf(
			"Run returned %+v with regions %+v; expected 3 cells, 2 files and only region 1 empty",
			result,
			regions,
		)
	}
	if entries, _ := os.ReadDir(directory); len(entries) > 0 {
		t.Errorf("the dry run created %v in %s, expected no entries", entries, directory)
	}
}
