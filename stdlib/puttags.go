package stdlib

import (
	"slices"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// applyTagsFrom gives vm.mutation the tags of the newest cell of column in the row that the option tags_from names.
// arg is the index of the options. A TTL is adjusted so that both cells expire at the same time.
func (vm *VM) applyTagsFrom(c *lua.Call, arg int, column columnName) {
	options, ok := lua.AsTable(c.Arg(arg))
	if !ok || options.GetString("tags_from") == lua.NilValue && !options.HasExplicitNil("tags_from") {
		return
	}
	var source *CellRow
	if row, ok := lua.AsRow(options.GetString("tags_from")); ok {
		source, _ = row.Record.(*CellRow)
	}
	mutation := &vm.mutation
	if source == nil || !mutation.HasTimestamp || mutation.Tags != nil {
		c.ArgErrorf(arg, "tags_from must be a scanned row; it requires ts, and excludes ttl")
	}
	versions := findColumnCells(source.Cells, column.family, column.qualifier)
	index := slices.IndexFunc(versions, func(cell hfile.Cell) bool { return cell.Type == hfile.Put })
	if index < 0 {
		c.ArgErrorf(arg, "the row in tags_from has no cell in %s", lua.Quote(column.family+":"+column.qualifier))
	}
	sourceCell := &versions[index]
	checkLabelsAreLocal(c, source, sourceCell)
	mutation.Copied = true
	mutation.Tags = sourceCell.Tags
	if ttl, ok := sourceCell.TTL(); ok && mutation.Timestamp != sourceCell.Timestamp {
		adjustedCell := hfile.Cell{Tags: slices.Clone(sourceCell.Tags)}
		adjustedCell.SetTTL(max(ttl-(mutation.Timestamp-sourceCell.Timestamp), 1))
		mutation.Tags = adjustedCell.Tags
	}
}

// checkLabelsAreLocal ends the job if cell, which belongs to row, has a visibility label that can't be copied.
func checkLabelsAreLocal(c *lua.Call, row *CellRow, cell *hfile.Cell) {
	if len(cell.Tags) > 0 && !row.LocalLabels && cell.VisibilityTags() != nil {
		c.Abort(diag.Errorf("row %s has a visibility label in %s:%s, and its label ordinals may be another cluster's",
			hfile.Escape(row.Key), cell.Family, hfile.Escape(cell.Qualifier)).
			WithHint("copy labelled cells from hbase:TABLE or snapshot:NAME of the job's own cluster, with copy"))
	}
}
