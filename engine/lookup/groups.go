package lookup

import (
	"cmp"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// A duplicate is a row of a one-to-many index whose key an earlier row has.
type duplicate struct {
	entryIndex uint32 // the entry index of the first row with the same key
	position   entryPosition
}

// duplicateOverheadBytes is the size of a duplicate, with the spare capacity of its slice.
const duplicateOverheadBytes = 16

// sortDuplicates makes the duplicates of each key consecutive and in input order. It must follow the last addRow.
func (x *index) sortDuplicates() {
	slices.SortFunc(x.duplicates, func(a, b duplicate) int {
		return cmp.Or(
			cmp.Compare(a.entryIndex, b.entryIndex),
			cmp.Compare(a.position.page, b.position.page),
			cmp.Compare(a.position.offset, b.position.offset),
		)
	})
}

// findDuplicate returns the index of the first duplicate whose entry index is at least entryIndex.
func (x *index) findDuplicate(entryIndex uint32) int {
	i, _ := slices.BinarySearchFunc(x.duplicates, entryIndex, func(candidate duplicate, target uint32) int {
		return cmp.Compare(candidate.entryIndex, target)
	})
	return i
}

// FindAll implements stdlib.MultiLookup.
func (x *index) FindAll(key string) stdlib.RowList {
	slot := *x.findSlot(key)
	if slot == 0 {
		return nil
	}
	return &rowGroup{x, x.entries[slot-1], x.duplicates[x.findDuplicate(slot-1):x.findDuplicate(slot)]}
}

// A rowGroup is the rows of one key.
type rowGroup struct {
	index      *index
	first      entryPosition
	duplicates []duplicate
}

func (g *rowGroup) Len() int { return 1 + len(g.duplicates) }

func (g *rowGroup) At(i int) lua.Row {
	position := g.first
	if i > 0 {
		position = g.duplicates[i-1].position
	}
	_, row := g.index.unpackEntry(position)
	return row
}
