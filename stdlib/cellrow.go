package stdlib

import (
	"sort"
	"strings"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A CellRow is a row of a table. As a lua.Record it has "key", and the newest value of each "family:qualifier".
type CellRow struct {
	Key   []byte
	Cells []hfile.Cell // in HBase sort order; the cells and their bytes are immutable
	// LocalLabels is set if the row is from the job's own cluster, where its visibility label ordinals are valid.
	LocalLabels bool

	newestPutIndexes []int // for each column, the index of its first Put; computed lazily
}

// maxLinearSearchCells is the cell count up to which a linear search is faster than a binary search.
const maxLinearSearchCells = 24

// Field returns the key, or the newest value of a column.
func (r *CellRow) Field(name string) (lua.Field, error) {
	if name == "key" {
		return newTextField(r.Key), nil
	}
	family, qualifier, ok := strings.Cut(name, ":")
	if !ok {
		return lua.Field{}, diag.Errorf("a scanned row has no field %q", name).
			WithHint(`write row.key or row["family:qualifier"]`)
	}
	cells := r.Cells
	if len(cells) > maxLinearSearchCells {
		cells = findColumnCells(cells, family, qualifier)
	}
	for i := range cells {
		if c := &cells[i]; string(c.Qualifier) == qualifier && string(c.Family) == family && c.Type == hfile.Put {
			return newTextField(c.Value), nil
		}
	}
	return lua.Field{}, nil
}

// findColumnCells returns the cells of the column family:qualifier, by binary search.
func findColumnCells(cells []hfile.Cell, family, qualifier string) []hfile.Cell {
	cells = cells[sort.Search(len(cells), func(i int) bool {
		c := &cells[i]
		return string(c.Family) > family || string(c.Family) == family && string(c.Qualifier) >= qualifier
	}):]
	return cells[:sort.Search(len(cells), func(i int) bool {
		return string(cells[i].Qualifier) != qualifier || string(cells[i].Family) != family
	})]
}

func newTextField(data []byte) lua.Field {
	return lua.Field{Kind: lua.String, Text: viewAsString(data)}
}

// Len counts the key and the columns that have a value.
func (r *CellRow) Len() int { return 1 + len(r.listColumnIndexes()) }

// At returns the key, and then each column.
func (r *CellRow) At(i int) (string, lua.Field) {
	if i == 0 {
		return "key", newTextField(r.Key)
	}
	c := &r.Cells[r.listColumnIndexes()[i-1]]
	return string(c.Family) + ":" + string(c.Qualifier), newTextField(c.Value)
}

func (r *CellRow) listColumnIndexes() []int {
	if r.newestPutIndexes != nil {
		return r.newestPutIndexes
	}
	r.newestPutIndexes = make([]int, 0, len(r.Cells))
	var previousPut *hfile.Cell
	for i := range r.Cells {
		c := &r.Cells[i]
		if c.Type == hfile.Put &&
			(previousPut == nil || string(c.Qualifier) != string(previousPut.Qualifier) ||
				string(c.Family) != string(previousPut.Family)) {
			r.newestPutIndexes, previousPut = append(r.newestPutIndexes, i), c
		}
	}
	return r.newestPutIndexes
}
