package local_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/jobtest"
)

func TestFileCountFollowsWorkersAndCellsDoNot(t *testing.T) {
	const rowCount, distinctKeyCount = 30_000, 25_000
	var csvText strings.Builder
	csvText.WriteString("id,v\n")
	for i := range rowCount {
		fmt.Fprintf(&csvText, "k%d,%d\n", i%distinctKeyCount, i)
	}
	for _, workerCount := range []int{1, 2} {
		job, _ := jobtest.New(t, `function map(row) put(row.id, "f:v", ("x"):rep(1000)) end`, csvText.String())
		job.Workers = workerCount
		result, err := job.Run(t.Context(), target.Options{Out: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		if result.Files != workerCount || result.CellsWritten != distinctKeyCount {
			t.Errorf("Run returned %+v, expected %d files and %d cells", result, workerCount, distinctKeyCount)
		}
	}
}
