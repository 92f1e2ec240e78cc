package hfilescan

import (
	"context"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

// A MergeInput is an HFile whose family and first and last rows are known.
type MergeInput struct {
	Path, Family      string
	Size              int64
	FirstRow, LastRow []byte
}

// MergeFiles passes every cell of the files to emit in HBase's order, with no visibility rule applied.
// A cell is valid only during the call.
func MergeFiles(ctx context.Context, fsys vfs.FS, files []MergeInput, emit func(*hfile.Cell) error) error {
	var tableRegion region
	var totalSize int64
	for _, input := range files {
		rows := hbase.KeyRange{Start: input.FirstRow, Stop: hbase.KeyAfter(input.LastRow)}
		file := &storeFile{Paths: []string{input.Path}, Size: input.Size, Family: input.Family, Rows: rows}
		tableRegion.Files = append(tableRegion.Files, file)
		if family := (visibility.Family{Name: input.Family}); !slices.Contains(tableRegion.Families, family) {
			tableRegion.Families = append(tableRegion.Families, family)
		}
		totalSize += input.Size
	}
	merger := newCellMerger(ctx, fsys, &tableRegion, totalSize)
	defer merger.close()
	emitCell := func(c *fileCursor) error { return emit(c.cell) }
	for ranges := hbase.AllRows(); ; {
		top, _, err := merger.startRow(ranges)
		if err != nil || top == nil {
			return err
		}
		if err := merger.visitRow(top, emitCell); err != nil {
			return err
		}
	}
}
