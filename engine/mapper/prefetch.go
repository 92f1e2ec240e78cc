package mapper

import (
	"context"

	"github.com/hferry/hferry/engine/prefetch"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

// maxPrefetchBytes caps a worker's cache of prefetched rows, which is otherwise half the size of its sort buffer.
const maxPrefetchBytes = 16 << 20

// enablePrefetch batches the worker's get calls, if the script is frozen and the task reads all of its input.
func (w *worker) enablePrefetch(ctx context.Context, script *stdlib.Script) {
	reader, ok := w.ExternalReader.(prefetch.Reader)
	if ok && w.vm.ReferencesGlobal("get") && !w.vm.Input.Sequential && w.task.MaxRows == 0 {
		w.prefetcher = prefetch.New(ctx, script, reader, int(min(w.task.Memory.Sort/2, maxPrefetchBytes)))
	}
}

func (w *worker) forEachRow(batch source.Batch, visit func(*source.Row) error) error {
	if w.prefetcher == nil {
		return batch.ForEachRow(visit)
	}
	return w.prefetcher.ForEachRow(batch, visit)
}

// Get implements stdlib.Host.
func (w *worker) Get(table, key string, allVersions bool) (*stdlib.CellRow, error) {
	if w.prefetcher == nil {
		return w.ExternalReader.Get(table, key, allVersions)
	}
	return w.prefetcher.Get(table, key, allVersions)
}
