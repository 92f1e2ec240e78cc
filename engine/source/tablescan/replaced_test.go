package tablescan_test

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// The reader of each split gets only the planned Split, as a YARN task does.
func TestSourceReplacedFailsTheScan(t *testing.T) {
	f := startFixture(t, shortLeaseOptions)
	createTable := func() { f.lab.Run(t, "create", "replaced", "f", "--splits=row0000005") }
	createTable()
	f.fillTable("replaced", 10, 1, func(int) int { return 1 })
	err := f.forEachRow("hbase:replaced", stdlib.Input{}, func(row *stdlib.CellRow) error {
		if string(row.Key) == "row0000000" {
			createTable()
		}
		return nil
	})
	if err == nil || !strings.Contains(diag.Render(err), `table "replaced" was truncated, recreated`) {
		t.Errorf("forEachRow returned %v, expected an error about the recreated table", err)
	}
}
