package filter

import (
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

// A RowVisitor applies a Selection to the rows of one source.Batch, and passes those that remain to Visit.
type RowVisitor struct {
	Selection *Selection
	Evaluator *Evaluator
	Visit     func(*source.Row) error
	// Source is the input's name, and LocalLabels the value for stdlib.CellRow.LocalLabels.
	Source      string
	LocalLabels bool
	// Records has one unused element for each row of the batch.
	Records []stdlib.CellRow

	row source.Row
}

// VisitRow filters cells in place, merges hidden with AddMarkers, and calls Visit if any cell remains.
func (v *RowVisitor) VisitRow(cells, hidden []hfile.Cell) error {
	cells = v.Selection.AddMarkers(v.Evaluator.FilterRow(cells), hidden)
	if len(cells) == 0 {
		return nil
	}
	record := &v.Records[0]
	v.Records = v.Records[1:]
	record.Key, record.Cells, record.LocalLabels = cells[0].Row, cells, v.LocalLabels
	v.row = source.Row{Record: record, Source: v.Source, Seed: ComputeSeed(record.Key)}
	return v.Visit(&v.row)
}
