package input

import (
	"errors"
	"hash/fnv"
	"sync/atomic"

	"github.com/hferry/hferry/engine/source"
)

// A wrappedBatch forwards the optional methods of a source.Batch.
type wrappedBatch struct{ source.Batch }

// EstimateMemory implements source.EstimatedBatch.
func (b wrappedBatch) EstimateMemory() int {
	if estimated, ok := b.Batch.(source.EstimatedBatch); ok {
		return estimated.EstimateMemory()
	}
	return 0
}

// A namedBatch sets the InputName of its rows. It also mixes the name into their seeds, because each input numbers its
// own rows.
type namedBatch struct {
	wrappedBatch
	name string
}

func (b namedBatch) ForEachRow(visit func(*source.Row) error) error {
	hash := fnv.New64a()
	hash.Write([]byte(b.name))
	seedMask := hash.Sum64()
	return b.Batch.ForEachRow(func(row *source.Row) error {
		row.InputName = b.name
		row.Seed ^= seedMask
		err := visit(row)
		row.Seed ^= seedMask // the Source may derive the next row from this one
		return err
	})
}

var errRowLimit = errors.New("the row limit of the input is reached")

// A limitedBatch omits the rows after remainingRows, which the batches of one input share, has reached 0.
type limitedBatch struct {
	wrappedBatch
	remainingRows *atomic.Int64
}

func (b limitedBatch) ForEachRow(visit func(*source.Row) error) error {
	if b.remainingRows.Load() <= 0 {
		return nil
	}
	return ignoreRowLimit(b.Batch.ForEachRow(func(row *source.Row) error {
		if err := visit(row); err != nil || b.remainingRows.Add(-1) > 0 {
			return err
		}
		return errRowLimit
	}))
}

func ignoreRowLimit(err error) error {
	if errors.Is(err, errRowLimit) {
		return nil
	}
	return err
}
