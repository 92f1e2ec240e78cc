package registry

import (
	"context"
	"io"

	"github.com/hferry/hferry/engine/executor/yarn"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/rejects"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/hfilescan"
	"github.com/hferry/hferry/engine/source/tablescan"
)

// Sources lists every kind of input. It is not modified after the program has started.
var Sources = []*source.Provider{
	file.Provider,
	rejects.Provider,
	tablescan.Provider,
	hfilescan.SnapshotProvider,
	hfilescan.HFilesProvider,
}

// NewInputs binds Sources to cluster and stdin, which may be nil.
func NewInputs(cluster source.Cluster, stdin io.Reader) *input.Registry {
	return input.NewRegistry(Sources, source.Environment{Cluster: cluster, Stdin: stdin})
}

// RunTask executes a YARN task with Sources. It is the argument of yarn.Serve.
func RunTask(ctx context.Context, task *yarn.Task) ([]byte, error) {
	return yarn.RunTask(ctx, task, Sources)
}
