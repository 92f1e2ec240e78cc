package stdlib

import (
	"fmt"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
)

func TestFieldIsTheNewestPutInRowsOfAnyWidth(t *testing.T) {
	for columnCount := range maxLinearSearchCells {
		row := &CellRow{}
		addCell := func(family string, column int, cellType hfile.Type, value string) {
			row.Cells = append(
				row.Cells,
				hfile.Cell{
					Family:    []byte(family),
					Qualifier: fmt.Appendf(nil, "%02d", column),
					Type:      cellType,
					Value:     []byte(value),
				},
			)
		}
		expected := map[string]lua.Field{"a:": {}, "a:99": {}, "ab:00": {}, "c:00": {}}
		for _, family := range []string{"a", "b"} {
			for column := range columnCount {
				name := fmt.Sprintf("%s:%02d", family, column)
				addCell(family, column, hfile.DeleteColumn, "")
				expected[name] = (lua.Field{})
				if column%3 > 0 {
					addCell(family, column, hfile.Put, "new "+name)
					addCell(family, column, hfile.Put, "old")
					expected[name] = lua.Field{Kind: lua.String, Text: "new " + name}
				}
			}
		}
		for name, field := range expected {
			if actual, err := row.Field(name); err != nil || actual != field {
				t.Errorf(
					"Field(%q) of %d cells returned %v, error %v; expected %v",
					name,
					len(row.Cells),
					actual,
					err,
					field,
				)
			}
		}
	}
}
