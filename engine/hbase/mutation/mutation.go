// Package mutation writes resolved cells to a table as batched Puts and Deletes, which are visible to replication and
// coprocessors.
//
// Every cell has an explicit timestamp, so retrying a batch or a whole job is idempotent. The cells of a row are sent
// in one call unless they are very large. A Writer is not safe for concurrent use; use one for each key range. It has
// up to maxCallsInFlight batches in flight while it fills the next.
package mutation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

const (
	batchBytes       = 2 << 20
	batchMutations   = 4000     // servers log a warning for, or reject, more than 5,000
	maxRowBytes      = 16 << 20 // a larger row is split, to stay below the server's request size limit
	maxCallsInFlight = 3
)

// An Error is the failure of a Writer.
type Error struct {
	Err error
	// Applied is set if the Writer may have modified the table.
	Applied bool
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// A Writer sends cells to one table. Each of its errors is an *Error, returned when no call is in flight.
type Writer struct {
	client       *hbase.Client
	table        hbase.TableName
	validateCell func(*hfile.Cell) error

	ctx     context.Context
	calls   *errgroup.Group
	applied atomic.Bool
	err     error

	row          []byte
	rowMutations []hbase.Mutation // of the current row, one for each mutation type and TTL; they own their Blocks
	rowSize      int

	batch []hbase.Mutation
	arena []byte // holds the batch's rows and cells
}

// NewWriter returns a Writer, which must be closed.
func NewWriter(ctx context.Context, client *hbase.Client, table hbase.TableName) *Writer {
	w := &Writer{client: client, table: table, validateCell: NewCellValidator(client.Site())}
	w.calls, w.ctx = errgroup.WithContext(ctx)
	w.calls.SetLimit(maxCallsInFlight)
	return w
}

// NewCellValidator returns the validation that a Writer applies to each cell. A job that validates all cells before its
// first write cannot fail partway because of an invalid cell.
func NewCellValidator(settings hadoopconf.Config) func(*hfile.Cell) error {
	const setting = "hbase.server.keyvalue.maxsize"
	limit, err := strconv.Atoi(settings.Get(setting))
	if err != nil {
		limit = 10 << 20
	} else if limit <= 0 {
		limit = math.MaxInt
	}
	return func(c *hfile.Cell) error {
		if size := hbase.CellSize(c); size > limit {
			return diag.Errorf("%s: the cell has %d bytes, and region servers take at most %d in a Put",
				formatCellLocation(c), size, limit).
				WithHint("load without --direct, or raise %s on the servers and in your hbase-site.xml", setting)
		}
		if len(c.Tags) > 0 {
			if ttl, ok := c.TTL(); !ok || ttl <= 0 || len(c.Tags) != len(hfile.AppendTTLTag(make([]byte, 0, 16), ttl)) {
				return diag.Errorf("%s: the cell has tags that a Put can't carry, such as a visibility label "+
					"or an ACL", formatCellLocation(c)).
					WithHint("load without --direct")
			}
		}
		if c.Timestamp < 0 || c.Timestamp == math.MaxInt64 {
			return diag.Errorf("%s: region servers would reject or replace the timestamp %d",
				formatCellLocation(c), c.Timestamp).
				WithHint("give milliseconds since 1970")
		}
		return nil
	}
}

func formatCellLocation(c *hfile.Cell) string {
	return fmt.Sprintf(
		"row \"%s\", column \"%s:%s\"",
		hfile.Escape(c.Row),
		hfile.Escape(c.Family),
		hfile.Escape(c.Qualifier),
	)
}

// Append copies c. Cells must be sorted by row.
func (w *Writer) Append(c *hfile.Cell) error {
	if w.err != nil {
		return w.err
	}
	if err := w.validateCell(c); err != nil {
		return w.finishWithError(err)
	}
	if order := bytes.Compare(c.Row, w.row); order < 0 {
		return w.finishWithError(
			fmt.Errorf("%s: out of order after row \"%s\"", formatCellLocation(c), hfile.Escape(w.row)),
		)
	} else if order > 0 || w.rowSize >= maxRowBytes || len(w.rowMutations) >= batchMutations/4 {
		w.flushRow()
		if len(w.arena) >= batchBytes || len(w.batch) >= batchMutations {
			w.sendBatch()
			if w.ctx.Err() != nil {
				return w.finishWithError(context.Cause(w.ctx))
			}
		}
		w.row = append(w.row[:0], c.Row...)
	}
	rowMutation := w.getMutation(c)
	rowMutation.Block = hbase.AppendCell(rowMutation.Block, c)
	rowMutation.CellCount++
	w.rowSize += hbase.CellSize(c)
	return nil
}

// getMutation returns the mutation for the type and TTL of c. A TTL applies to a whole mutation.
func (w *Writer) getMutation(c *hfile.Cell) *hbase.Mutation {
	ttl, _ := c.TTL()
	isMarker := c.Type != hfile.Put
	for i := range w.rowMutations {
		if rowMutation := &w.rowMutations[i]; rowMutation.Delete == isMarker && rowMutation.TTL == ttl {
			return rowMutation
		}
	}
	mutationCount := len(w.rowMutations)
	w.rowMutations = slices.Grow(w.rowMutations, 1)[:mutationCount+1]
	w.rowMutations[mutationCount] = hbase.Mutation{
		Delete: isMarker,
		TTL:    ttl,
		Block:  w.rowMutations[mutationCount].Block[:0],
	}
	return &w.rowMutations[mutationCount]
}

// flushRow moves the row's mutations to the batch. The Puts go first: a replaced row is then never read as empty, and
// under NEW_VERSION_BEHAVIOR, where a marker masks only earlier writes, timestamps still determine visibility.
func (w *Writer) flushRow() {
	if len(w.rowMutations) == 0 {
		return
	}
	row := w.copyToArena(w.row)
	for _, isDelete := range [...]bool{false, true} {
		for _, rowMutation := range w.rowMutations {
			if rowMutation.Delete == isDelete {
				rowMutation.Row, rowMutation.Block = row, w.copyToArena(rowMutation.Block)
				w.batch = append(w.batch, rowMutation)
			}
		}
	}
	w.rowMutations, w.rowSize = w.rowMutations[:0], 0
}

// copyToArena returns a copy of data in the arena. Earlier copies remain valid if the arena is reallocated.
func (w *Writer) copyToArena(data []byte) []byte {
	w.arena = append(w.arena, data...)
	return w.arena[len(w.arena)-len(data):]
}

func (w *Writer) sendBatch() {
	batch := w.batch
	w.batch = make([]hbase.Mutation, 0, len(batch))
	w.arena = make([]byte, 0, min(len(w.arena)*9/8, 2*batchBytes))
	w.calls.Go(func() error { return w.client.Mutate(w.ctx, w.table, batch, &w.applied) })
}

// finishWithError waits for the calls in flight, so that Error.Applied is final. cause may be nil.
func (w *Writer) finishWithError(cause error) error {
	if err := w.calls.Wait(); err != nil {
		cause = err
	}
	if cause != nil {
		w.err = &Error{cause, w.applied.Load()}
	}
	return w.err
}

// Close sends the last batch, and waits until all batches are applied.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.flushRow()
	if len(w.batch) > 0 {
		w.sendBatch()
	}
	return w.finishWithError(nil)
}

// Abort discards the unsent cells, and waits for the calls in flight. It may follow Close.
func (w *Writer) Abort() { _ = w.finishWithError(errors.New("the write was aborted")) }

// Applied reports whether the Writer may have modified the table. It is final after Close, Abort or an error.
func (w *Writer) Applied() bool { return w.applied.Load() }
