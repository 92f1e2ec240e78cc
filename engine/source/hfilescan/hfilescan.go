// Package hfilescan reads tables from their HFiles, with no region server: directories of HFiles, and snapshots.
//
// Each row is returned once, complete and in key order, as a *stdlib.CellRow. It equals the result of a table scan
// under HBase's rules for versions, delete markers and TTLs. Cell tags are preserved.
//
// Plan reads each file's index and divides the table into key ranges. Read merges the files of one range (merge.go),
// drops the invisible cells (visibility.Matcher) and copies the rest into Batches, whose workers apply the
// filter.
package hfilescan

import (
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
)

// A baseSource is embedded in directorySource and snapshotSource, which differ only in how they list files.
type baseSource struct {
	fsys       vfs.FS
	options    source.Options
	selection  *filter.Selection
	optionsErr error // returned by Plan and Read
}

func newBaseSource(fsys vfs.FS, options source.Options) baseSource {
	selection, err := filter.Select(options)
	if err == nil {
		_, err = selection.NewEvaluator()
	}
	return baseSource{fsys, options, selection, err}
}
