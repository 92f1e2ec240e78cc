package mapper

import (
	"fmt"
	"testing"

	"github.com/hferry/hferry/hfile"
)

const futureTimestamp = jobTimestamp + 3_600_000

func TestDeleteOfFutureCellFailsInMapAndReduce(t *testing.T) {
	templates := []string{
		`function map(row) local key = row.key %s end`,
		`function map(row) group(row.key, true) end function reduce(key) %s end`,
		`function map(row) group("all", row.key) end function reduce(_, keys) for key in keys do %s end end`,
	}
	for body, expected := range map[string]string{
		`delete(key)`:             `row "b": f:late has the timestamp`,
		`delete(key, "f:late")`:   "in the future",
		`delete(key, "f:early")`:  "",
		`delete(key, "f:hidden")`: "",
		`delete(key .. "2")`:      "",
		fmt.Sprintf(`delete(key) delete(key, "f:late", { version = %d })`, futureTimestamp): "",
	} {
		for _, template := range templates {
			rows := rowList{
				buildScannedRow("a", buildCell("late", 1, hfile.Put)),
				buildScannedRow("b", buildCell("early", 1, hfile.Put),
					buildCell("hidden", futureTimestamp, hfile.DeleteColumn),
					buildCell("hidden", futureTimestamp, hfile.Put), buildCell("late", futureTimestamp, hfile.Put)),
			}
			text := fmt.Sprintf(template, body)
			_, err := runScript(t, text, newTask(t, rows, 1))
			assertError(t, text, err, expected)
		}
	}
}

func TestDeleteFailsIfFutureRowsExceedMemory(t *testing.T) {
	var rows rowList
	for i := range 1000 {
		rows = append(rows, buildScannedRow(fmt.Sprint(i), buildCell("late", futureTimestamp, hfile.Put)))
	}
	for body, expected := range map[string]string{`delete("999")`: "too many rows of hbase:t", `put(1, "f:q", 1)`: ""} {
		_, err := runScript(t, `function map(row) group(1, 1) end function reduce() `+body+` end`, newTask(t, rows, 2))
		assertError(t, body, err, expected)
	}
}
