package lookup

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const pageSize = 256 << 10

// entryOverheadBytes is the memory of an entry's position and slots.
const entryOverheadBytes = 24

// An index stores packed rows by key. It implements stdlib.MultiLookup.
//
//	entry  = key | uvarint origin index | uvarint line | values
//	values = fields, with a header; names and fields, for a record; a uvarint index in cellRows, for a table's row
type index struct {
	options    *stdlib.LookupOptions
	pages      [][]byte
	entries    []entryPosition // the first row of each key
	duplicates []duplicate
	slots      []uint32 // open addressing: 0, or 1 + the index of an entry
	seed       maphash.Seed
	origins    []rowOrigin
	cellRows   []*stdlib.CellRow
	size       int64

	packed []byte
	record unpackedRecord
}

type entryPosition struct{ page, offset uint32 }

// A rowOrigin holds the fields that consecutive rows share.
type rowOrigin struct {
	source   string
	header   *lua.Header
	hasCells bool
}

func newIndex(options *stdlib.LookupOptions) *index {
	return &index{options: options, seed: maphash.MakeSeed(), slots: make([]uint32, 16)}
}

func (x *index) getEntry(position entryPosition) unpacker {
	return x.pages[position.page][position.offset:]
}

// findSlot returns the slot of key, or the empty slot in which to insert it.
func (x *index) findSlot(key string) *uint32 {
	mask := uint64(len(x.slots) - 1)
	for i := maphash.String(x.seed, key); ; i++ {
		slot := &x.slots[i&mask]
		if *slot == 0 {
			return slot
		}
		if entry := x.getEntry(x.entries[*slot-1]); entry.readText() == key {
			return slot
		}
	}
}

// addRow stores a copy of row. Unless options.Many is set, a repeated key must have the same values.
func (x *index) addRow(key string, row *lua.Row) error {
	cells, _ := row.Record.(*stdlib.CellRow)
	origin := rowOrigin{row.Source, row.Header, cells != nil}
	if len(x.origins) == 0 || origin != x.origins[len(x.origins)-1] {
		x.origins = append(x.origins, origin)
	}
	x.packed = packText(x.packed[:0], key)
	x.packed = binary.AppendUvarint(x.packed, uint64(len(x.origins)-1))
	x.packed = binary.AppendUvarint(x.packed, uint64(row.Line))
	valuesOffset := len(x.packed)
	x.packValues(row, cells)

	switch slot := x.findSlot(key); {
	case *slot == 0:
		x.entries = append(x.entries, x.storePackedEntry())
		*slot = uint32(len(x.entries))
		x.size += entryOverheadBytes
		if 2*len(x.entries) > len(x.slots) {
			x.growSlots()
		}
	case x.options.Many:
		x.duplicates = append(x.duplicates, duplicate{*slot - 1, x.storePackedEntry()})
		x.size += duplicateOverheadBytes
	default:
		return x.checkSameValues(x.getEntry(x.entries[*slot-1]), row, x.packed[valuesOffset:])
	}
	return nil
}

// checkSameValues returns an error if entry, which has the key of row, does not have packedValues.
func (x *index) checkSameValues(entry unpacker, row *lua.Row, packedValues []byte) error {
	keyValues := []string{entry.readText()}
	origin := x.origins[entry.readUvarint()]
	line := entry.readUvarint()
	if bytes.HasPrefix(entry, packedValues) {
		return nil
	}
	if len(x.options.KeyColumns) > 1 {
		keyValues = stdlib.SplitKey(keyValues[0])
	}
	return diag.Errorf("the key %s is also at %s:%d, with other values", quoteKey(keyValues), origin.source, line).
		WithLocation("%s:%d", row.Source, row.Line).
		WithHint("keep one of the rows, or look up by a column that is unique").
		WithHint("give lookup.load { many = true }, to get a list of rows for each key")
}

// storePackedEntry copies x.packed to the end of the last page.
func (x *index) storePackedEntry() entryPosition {
	if len(x.pages) == 0 || len(x.pages[len(x.pages)-1])+len(x.packed) > pageSize {
		x.pages = append(x.pages, make([]byte, 0, max(pageSize, len(x.packed))))
	}
	page := &x.pages[len(x.pages)-1]
	position := entryPosition{uint32(len(x.pages) - 1), uint32(len(*page))}
	*page = append(*page, x.packed...)
	x.size += int64(len(x.packed))
	return position
}

func (x *index) growSlots() {
	x.slots = make([]uint32, 2*len(x.slots))
	for i, position := range x.entries {
		entry := x.getEntry(position)
		*x.findSlot(entry.readText()) = uint32(i + 1)
	}
}

func (x *index) packValues(row *lua.Row, cells *stdlib.CellRow) {
	switch {
	case cells != nil:
		x.packed = binary.AppendUvarint(x.packed, uint64(len(x.cellRows)))
		x.cellRows = append(x.cellRows, cells)
		for _, c := range cells.Cells {
			cellBytes := len(c.Row) + len(c.Family) + len(c.Qualifier) + len(c.Value)
			x.size += int64(unsafe.Sizeof(hfile.Cell{})) + int64(cellBytes)
		}
	case row.Record != nil:
		r := &x.record
		r.names = r.names[:0]
		r.values = r.values[:0]
		for i := range row.Record.Len() {
			name, value := row.Record.At(i)
			r.names = append(r.names, lua.Field{Kind: lua.String, Text: name})
			r.values = append(r.values, value)
		}
		x.packed = packFields(packFields(x.packed, r.names), r.values)
	default:
		x.packed = packFields(x.packed, row.Fields)
	}
}

func (x *index) Find(key string) (row lua.Row, ok bool) {
	if slot := *x.findSlot(key); slot != 0 {
		_, row = x.At(int(slot - 1))
		return row, true
	}
	return row, false
}

func (x *index) Len() int { return len(x.entries) }

func (x *index) At(i int) (string, lua.Row) { return x.unpackEntry(x.entries[i]) }

func (x *index) unpackEntry(position entryPosition) (string, lua.Row) {
	entry := x.getEntry(position)
	key := entry.readText()
	origin := x.origins[entry.readUvarint()]
	row := lua.Row{Source: origin.source, Header: origin.header, Line: int64(entry.readUvarint())}
	switch {
	case origin.hasCells:
		retained := x.cellRows[entry.readUvarint()] // a CellRow is not safe for concurrent use
		row.Record = &stdlib.CellRow{
			Key:         retained.Key,
			Cells:       slices.Clip(retained.Cells),
			LocalLabels: retained.LocalLabels,
		}
	case origin.header == nil:
		row.Record = &unpackedRecord{names: entry.readFields(), values: entry.readFields()}
	default:
		row.Fields = entry.readFields()
	}
	return key, row
}
