package mapper

import (
	"bytes"
	"slices"

	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A futureTracker detects a delete with no ts that would not hide a scanned cell, because that cell's timestamp is in
// the future. A cell that was written during the job is not in the future, and must not be deleted.
//
// In map it tracks the current row. In reduce it tracks every row that grouped a value under the current key.
type futureTracker struct {
	current     *source.Row // nil outside map
	isCollected bool        // current has been searched for future cells

	rows      []*futureRow
	rowsByKey map[string][]*futureRow
	byteCount int64
	// untrackedRows has one row of each input that had more future rows than fit in memory.
	untrackedRows map[string]*futureRow
}

// A futureRow is a scanned row's visible cells whose timestamps are in the future.
type futureRow struct {
	input string
	cells []futureCell
}

type futureCell struct {
	*hfile.Cell
	isTargeted bool // targeted by a delete with no ts
	isCovered  bool // hidden by a delete marker with a timestamp
}

// reset starts a call of map for row, or if row is nil, a call of finish or reduce.
func (f *futureTracker) reset(row *source.Row) {
	if len(f.rows) > 0 || f.untrackedRows != nil {
		*f = futureTracker{}
	}
	f.current = row
	f.isCollected = false
}

func (f *futureTracker) addRow(row *futureRow) {
	if f.rowsByKey == nil {
		f.rowsByKey = map[string][]*futureRow{}
	}
	key := string(row.cells[0].Row)
	f.rows = append(f.rows, row)
	f.rowsByKey[key] = append(f.rowsByKey[key], row)
}

// collectCurrentRow adds the current row, once, if it was scanned and has future cells.
func (f *futureTracker) collectCurrentRow(task *taskState) {
	if f.isCollected || f.current == nil {
		return
	}
	f.isCollected = true
	scanned, isScanned := f.current.Record.(*stdlib.CellRow)
	if !isScanned {
		return
	}
	var markers []*hfile.Cell // only a raw scan returns delete markers
	var cells []futureCell
	for i := range scanned.Cells {
		cell := &scanned.Cells[i]
		switch {
		case !task.isInFuture(cell.Timestamp):
		case cell.Type != hfile.Put:
			markers = append(markers, cell)
		case !slices.ContainsFunc(markers, func(marker *hfile.Cell) bool { return visibility.Covers(marker, cell) }):
			withKey := *cell
			withKey.Row = scanned.Key
			cells = append(cells, futureCell{Cell: &withKey})
		}
	}
	if len(cells) > 0 {
		f.addRow(&futureRow{input: f.current.Source, cells: cells})
	}
}

// encodeCurrentRow returns the argument of addGroupedRow for the current row, or nil if it has no future cell.
func (f *futureTracker) encodeCurrentRow(task *taskState) []byte {
	f.collectCurrentRow(task)
	if len(f.rows) == 0 {
		return nil
	}
	var row stdlib.CellRow
	for _, cell := range f.rows[0].cells {
		if !cell.isCovered {
			withoutValue := *cell.Cell
			withoutValue.Value = nil
			row.Key = cell.Row
			row.Cells = append(row.Cells, withoutValue)
		}
	}
	if len(row.Cells) == 0 {
		return nil
	}
	return append(row.AppendEncoding(nil), f.rows[0].input...)
}

// addGroupedRow tracks a row from encodeCurrentRow, if the tracked rows take less than maxBytes.
func (f *futureTracker) addGroupedRow(encoded []byte, maxBytes int64) {
	const cellOverhead = 256
	decoded, input := stdlib.DecodeCellRow(bytes.Clone(encoded))
	row := &futureRow{input: string(input)}
	for i := range decoded.Cells {
		row.cells = append(row.cells, futureCell{Cell: &decoded.Cells[i]})
	}
	if f.byteCount < maxBytes {
		f.byteCount += int64(len(encoded) + cellOverhead*len(row.cells))
		f.addRow(row)
		return
	}
	if f.untrackedRows == nil {
		f.untrackedRows = map[string]*futureRow{}
	}
	f.untrackedRows[row.input] = row
}

// trackDelete applies a delete mutation to the tracked cells.
func (w *worker) trackDelete(table *Table, mutation *stdlib.Mutation) error {
	w.future.collectCurrentRow(w.task)
	for _, row := range w.future.rowsByKey[mutation.Key] {
		if w.isSourceTable(row.input, table) {
			row.applyDelete(mutation)
		}
	}
	for input := range w.future.untrackedRows {
		if !mutation.HasTimestamp && w.isSourceTable(input, table) {
			return diag.Errorf("too many rows of %s in this group have timestamps in the future to check that a "+
				"delete with no ts would hide them", input).WithHint("give the delete a ts, or raise --memory")
		}
	}
	return nil
}

func (r *futureRow) applyDelete(mutation *stdlib.Mutation) {
	for _, column := range mutation.Columns {
		marker := hfile.Cell{
			Family: []byte(mutation.Family), Qualifier: []byte(column.Qualifier),
			Timestamp: mutation.Timestamp,
			Type:      mutation.Type,
		}
		for i := range r.cells {
			cell := &r.cells[i]
			switch {
			case string(cell.Family) != mutation.Family:
			case mutation.HasTimestamp:
				cell.isCovered = cell.isCovered || visibility.Covers(&marker, cell.Cell)
			case mutation.Type == hfile.DeleteFamily || string(cell.Qualifier) == column.Qualifier:
				cell.isTargeted = true
			}
		}
	}
}

// isSourceTable reports whether the rows of input are assumed to be those of table. Only a live table has a name to
// compare; any other input is assumed to be the default table.
func (w *worker) isSourceTable(input string, table *Table) bool {
	if w.task.GetLiveTableName != nil && table.Name != "" {
		if name := w.task.GetLiveTableName(input); name != "" {
			return name == table.Name
		}
	}
	defaultTable, err := w.task.Tables("")
	return err == nil && defaultTable.Name == table.Name
}

// checkDeleted returns an error if a cell would remain visible although a delete targets it.
func (f *futureTracker) checkDeleted() error {
	for _, row := range f.rows {
		for _, cell := range row.cells {
			if cell.isTargeted && !cell.isCovered {
				return newFutureCellError(row.input, cell.Cell)
			}
		}
	}
	return nil
}

func newFutureCellError(input string, cell *hfile.Cell) error {
	column := hfile.Escape(cell.Family) + ":" + hfile.Escape(cell.Qualifier)
	return diag.Errorf(`%s, row "%s": %s has the timestamp %d, which is in the future, so a delete with `+
		`no ts would not hide it`, input, hfile.Escape(cell.Row), column, cell.Timestamp).
		WithHint("delete that version first, with delete(row.key, column, { version = ts }) for each ts of cells(row)")
}
