package bulkload

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source/hfilescan"
	"github.com/hferry/hferry/hfile"
)

// sendTable sends the cells of table as Puts and Deletes. They have explicit timestamps, so it is idempotent to resend
// a file that an earlier run did not finish.
func (l *loader) sendTable(ctx context.Context, table *Table) error {
	name, _ := hbase.ParseTableName(table.Name) // Manifest.validate has parsed the name
	markerPath := l.getEntryPath(journalEntry{kind: kindSending})
	if err := l.fs.MkdirAll(markerPath, 0o700); err != nil {
		return err
	}
	var isAnyApplied atomic.Bool
	var pendingFiles []*loadFile
	for _, file := range l.files {
		if file.table == table && !file.isLoaded {
			pendingFiles = append(pendingFiles, file)
		}
	}
	err := forEachParallel(
		ctx,
		2*runtime.GOMAXPROCS(0),
		groupByRows(pendingFiles),
		func(ctx context.Context, group []*loadFile) error {
			if err := l.checkTableIdentity(ctx, table); err != nil {
				return err
			}
			isApplied, err := l.client.SendCells(ctx, name, func(emit func(*hfile.Cell) error) error {
				return l.mergeFiles(ctx, group, emit)
			})
			if isApplied {
				isAnyApplied.Store(true)
			}
			for _, file := range group {
				if err == nil {
					file.isLoaded = true
					err = l.fs.Mkdir(l.getEntryPath(journalEntry{key: file.key, kind: kindLoaded}), 0o700)
					l.options.Observer.Advance(file.Cells)
				}
			}
			return err
		},
	)
	l.hasUntrackedWrites = l.hasUntrackedWrites || isAnyApplied.Load()
	if !l.hasUntrackedWrites {
		return cmp.Or(err, l.fs.RemoveAll(markerPath))
	}
	return err
}

// groupByRows partitions files so that no row is in two groups, because all families of a row are sent together.
func groupByRows(files []*loadFile) (groups [][]*loadFile) {
	slices.SortFunc(files, func(a, b *loadFile) int { return bytes.Compare(a.FirstRow, b.FirstRow) })
	var lastRow []byte
	for _, file := range files {
		if bytes.Compare(file.FirstRow, lastRow) > 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], file)
		if bytes.Compare(file.LastRow, lastRow) > 0 {
			lastRow = file.LastRow
		}
	}
	return groups
}

// mergeFiles passes the cells of group to emit, in sorted order.
func (l *loader) mergeFiles(ctx context.Context, group []*loadFile, emit func(*hfile.Cell) error) error {
	files := make([]hfilescan.MergeInput, len(group))
	for i, file := range group {
		files[i] = hfilescan.MergeInput{
			Path: l.getSourcePath(
				file,
			),
			Family:   file.Family,
			Size:     file.Bytes,
			FirstRow: file.FirstRow,
			LastRow:  file.LastRow,
		}
	}
	return hfilescan.MergeFiles(ctx, l.fs, files, emit)
}
