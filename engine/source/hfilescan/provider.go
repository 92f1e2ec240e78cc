package hfilescan

import (
	"context"
	"strings"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
)

// HFilesProvider describes hfiles:DIR.
var HFilesProvider = &source.Provider{
	Prefix: hfilesScheme,
	New: func(env source.Environment, options source.Options) source.Source {
		return NewHFiles(env.Files(), options)
	},
	HasCells:         true,
	AcceptsSelection: true,
	TakesPath:        true,
}

// SnapshotProvider describes snapshot:NAME and snapshot:ROOT/NAME.
var SnapshotProvider = &source.Provider{
	Prefix: snapshotScheme,
	New: func(env source.Environment, options source.Options) source.Source {
		return NewSnapshots(env.Files(), env.RootDir, options)
	},
	HasCells:         true,
	AcceptsSelection: true,
	DescribeTable:    describeSnapshot,
}

func describeSnapshot(ctx context.Context, env source.Environment, argument string) (*hbase.Table, error) {
	snapshots := &snapshotSource{baseSource{fsys: env.Files()}, env.RootDir}
	snapshotManifest, err := snapshots.readManifest(ctx, strings.TrimPrefix(argument, snapshotScheme))
	if err != nil {
		return nil, err
	}
	return snapshotManifest.table, nil
}
