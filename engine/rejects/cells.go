package rejects

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

var (
	cellRowKeys = []string{"key", "cells"}
	cellKeys    = []string{"family", "qualifier", "timestamp", "type", "value", "tags"}
	cellTypes   = []hfile.Type{
		hfile.Put,
		hfile.Delete,
		hfile.DeleteFamilyVersion,
		hfile.DeleteColumn,
		hfile.DeleteFamily,
	}
)

func encodeCellRow(row *stdlib.CellRow) lua.Field {
	cells := make([]lua.Field, len(row.Cells))
	for i, c := range row.Cells {
		timestamp := lua.Field{Kind: lua.Number, Number: float64(c.Timestamp)}
		if c.Timestamp > 1<<53 || c.Timestamp < -1<<53 {
			timestamp = newString(strconv.FormatInt(c.Timestamp, 10))
		}
		cells[i] = newObject(cellKeys, newString(string(c.Family)), newString(string(c.Qualifier)), timestamp,
			newString(c.Type.String()), newString(string(c.Value)), newString(string(c.Tags)))
	}
	return newObject(cellRowKeys, newString(string(row.Key)), newList(cells...))
}

func decodeCellRow(value lua.Field) (*stdlib.CellRow, error) {
	key := getMember(value, "key")
	cells := getMember(value, "cells")
	if key.Kind != lua.String || cells.Kind != lua.List {
		return nil, fmt.Errorf("in a scanned row, `key` must be a string and `cells` a list, got %.40q and %.40q",
			appendValue(nil, key), appendValue(nil, cells))
	}
	row := &stdlib.CellRow{Key: []byte(key.Text)}
	for i, encoded := range cells.Nested.Values {
		cell, err := decodeCell(encoded)
		if err != nil {
			return nil, fmt.Errorf("cell %d: %w", i+1, err)
		}
		cell.Row = row.Key
		row.Cells = append(row.Cells, cell)
	}
	// Restore HBase's sort order, since the user may have renamed or added cells.
	slices.SortStableFunc(row.Cells, func(a, b hfile.Cell) int { return hfile.Compare(&a, &b) })
	return row, nil
}

func decodeCell(encoded lua.Field) (cell hfile.Cell, err error) {
	for i, dst := range []*[]byte{&cell.Family, &cell.Qualifier, &cell.Value} {
		key := [...]string{"family", "qualifier", "value"}[i]
		field := getMember(encoded, key)
		if field.Kind != lua.String {
			return cell, fmt.Errorf("`%s` must be a string, got %.40q", key, appendValue(nil, field))
		}
		*dst = []byte(field.Text)
	}
	if tags := getMember(encoded, "tags").Text; tags != "" {
		cell.Tags = []byte(tags)
	}
	timestamp := getMember(encoded, "timestamp")
	if timestamp.Kind == lua.Number {
		timestamp.Text = strconv.FormatFloat(timestamp.Number, 'f', -1, 64)
	}
	if cell.Timestamp, err = strconv.ParseInt(timestamp.Text, 10, 64); err != nil {
		return cell, fmt.Errorf("`timestamp` must be an integer, got %.40q", timestamp.Text)
	}
	name := getMember(encoded, "type").Text
	i := slices.IndexFunc(cellTypes, func(t hfile.Type) bool { return t.String() == name })
	if i < 0 {
		return cell, fmt.Errorf("`type` must be one of %v, got %.40q", cellTypes, name)
	}
	cell.Type = cellTypes[i]
	return cell, nil
}
