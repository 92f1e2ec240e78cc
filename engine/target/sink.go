package target

import (
	"context"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/hfile"
)

// A SinkFunc adapts a function to extsort.Sink.
type SinkFunc func(*hfile.Cell) error

// Append implements extsort.Sink.
func (f SinkFunc) Append(cell *hfile.Cell) error { return f(cell) }

// MergeRange resolves a key range of runs, which belong to table, into sink. It reports the cells as progress.
func (j *Job) MergeRange(ctx context.Context, table *Table, runs []*extsort.Run, keys extsort.Range,
	sink extsort.Sink) (extsort.Counts, error) {
	const progressInterval = 1 << 12
	cellCount := 0
	return table.Stored.Merge(ctx, runs, keys, j.Time.Timestamp, SinkFunc(func(cell *hfile.Cell) error {
		cellCount++
		if cellCount%progressInterval == 0 {
			j.Observer.Advance(progressInterval)
		}
		return sink.Append(cell)
	}))
}
