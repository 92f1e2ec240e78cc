package mapper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/prefetch"
	"github.com/hferry/hferry/engine/rejects"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const (
	// maxCounters bounds the memory of a script that derives counter names from the data.
	maxCounters = 10_000
	// chunkBytes is the number of emitted or rejected bytes that a worker buffers before flushOutput.
	chunkBytes = 1 << 20
)

// A worker is one VM and its stdlib.Host.
type worker struct {
	ExternalReader
	workerState
	vm          *stdlib.VM
	topLevelLog []string
}

// workerState is the part of a worker that belongs to one Task.
type workerState struct {
	task *taskState // nil during the top level

	buffer       *extsort.Buffer // nil until the first mutation or grouped value
	encoder      *export.Encoder
	prefetcher   *prefetch.Prefetcher // nil if get calls are not batched
	tables       map[string]*Table
	defaultTable *Table

	sequence          uint64 // the sequence number of the current batch
	inputName         string
	header            *lua.Header
	emitted, rejected []byte
	totals            Counts
	valuesReduced     int64
	row               rowCounts
	future            futureTracker
	counters          map[string]*ExactSum
	samples           []Sample
	batchSamples      []Sample
}

// rowCounts are added to the totals unless the row is rejected.
type rowCounts struct {
	puts, deletes, expired, emitted, grouped int64
}

func startWorker(ctx context.Context, script *stdlib.Script, reader ExternalReader) (*worker, TopLevel, error) {
	w := &worker{ExternalReader: reader, counters: map[string]*ExactSum{}}
	var err error
	if w.vm, err = script.Start(ctx, w); err == nil {
		err = w.vm.CheckMap()
	}
	var summary Summary
	summary.Merge(Summary{CounterSums: w.counters})
	return w, TopLevel{Log: w.topLevelLog, Counters: summary.Counters}, err
}

func (w *worker) attachTask(task *taskState) {
	w.workerState = workerState{task: task, tables: map[string]*Table{}, counters: map[string]*ExactSum{}}
	if task.Export != nil {
		w.encoder = export.NewEncoder(*task.Export, w.vm.Output)
	}
}

func (w *worker) getSummary() Summary {
	return Summary{
		Counts: w.totals, CounterSums: w.counters, Samples: w.samples, Checks: w.vm.GetInputChecks(),
		Shapes: w.vm.ListShapes(), ValuesReduced: w.valuesReduced,
	}
}

func (w *worker) startBatch(sequence uint64) {
	w.sequence = sequence
	if w.buffer != nil {
		w.buffer.StartBatch(sequence)
	}
}

func (w *worker) mapBatch(batch feed.Batch) error {
	w.startBatch(batch.Sequence)
	w.batchSamples = nil
	visit := w.mapRow
	if w.task.MaxRows > 0 {
		visit = w.mapRowUpToLimit
	}
	err := w.forEachRow(batch, visit)
	w.samples = mergeSamples(w.samples, w.batchSamples)
	if err != nil {
		return err
	}
	w.task.Observer.Advance(batch.Size())
	return w.flushOutput()
}

func (w *worker) flushOutput() error {
	result := w.task.result
	err := errors.Join(result.Emitted.Add(w.sequence, w.emitted), result.Rejects.Add(w.sequence, w.rejected))
	w.emitted, w.rejected = w.emitted[:0], w.rejected[:0]
	if cap(w.emitted)+cap(w.rejected) > 8*chunkBytes { // release the memory of a large row
		w.emitted, w.rejected = nil, nil
	}
	return err
}

func (w *worker) mapRowUpToLimit(row *source.Row) error {
	if err := w.mapRow(row); err != nil || w.totals.RowsRead < w.task.MaxRows {
		return err
	}
	return cmp.Or(w.flushOutput(), errRowLimitReached)
}

func (w *worker) mapRow(row *source.Row) error {
	w.totals.RowsRead++
	if len(w.emitted)+len(w.rejected) > chunkBytes {
		if err := w.flushOutput(); err != nil {
			return err
		}
	}
	if err := w.checkCounterLimit(); err != nil {
		return diag.Wrap(err).WithLocation("%s:%d", row.Source, row.Line)
	}
	if row.ParseError != nil {
		return w.rejectRow(
			row,
			row.ParseError.Error(),
			diag.Wrap(row.ParseError).WithLocation("%s:%d", row.Source, row.Line),
		)
	}
	if row.InputName != w.inputName {
		w.selectInput(row.InputName)
	}
	if row.Header != w.header && row.Header != nil {
		if err := w.vm.CheckHeader(row.Header); err != nil {
			return fmt.Errorf("%s: %w", row.Source, err)
		}
		w.header = row.Header
	}

	w.startRow(row)
	emittedBefore := len(w.emitted)
	if err := w.vm.Map(&row.Row); err != nil {
		badRow, ok := errors.AsType[*stdlib.BadRow](err)
		if !ok {
			return err
		}
		w.emitted = w.emitted[:emittedBefore]
		if w.buffer != nil {
			w.buffer.Rollback()
		}
		return w.rejectRow(row, badRow.Reason, badRow)
	}
	return w.commitRow()
}

func (w *worker) checkCounterLimit() error {
	if len(w.counters) <= maxCounters {
		return nil
	}
	return diag.Errorf("the script has created more than %d counters", maxCounters).
		WithHint("use a fixed set of counter names; for a total per key, use group and reduce")
}

// startRow precedes a call of map for row, or if row is nil, a call of finish or reduce.
func (w *worker) startRow(row *source.Row) {
	w.row = rowCounts{}
	w.future.reset(row)
}

// commitRow keeps the output of the call that followed startRow.
func (w *worker) commitRow() error {
	if err := w.future.checkDeleted(); err != nil {
		return err
	}
	w.totals.ValuesGrouped += w.row.grouped
	w.totals.Puts += w.row.puts
	w.totals.Deletes += w.row.deletes
	w.totals.Expired += w.row.expired
	w.totals.RowsEmitted += w.row.emitted
	if w.buffer == nil {
		return nil
	}
	return w.buffer.Commit()
}

func (w *worker) selectInput(name string) {
	w.vm.SelectInput(name)
	w.inputName = name
	w.header = nil
}

// A BadRowError is the error of the first bad row in a Task without KeepRejects.
type BadRowError struct{ Cause error }

func (e BadRowError) Error() string { return e.Cause.Error() }

// ListHints implements diag.Hinter.
func (e BadRowError) ListHints() []string { return diag.ListHints(e.Cause) }

func (w *worker) rejectRow(row *source.Row, reason string, message error) error {
	w.totals.RowsRejected++
	if !w.task.KeepRejects {
		return BadRowError{message}
	}
	if len(w.batchSamples) < maxSamples &&
		(len(w.samples) < maxSamples || w.sequence < w.samples[maxSamples-1].Sequence) {
		w.batchSamples = append(w.batchSamples, Sample{w.sequence, diag.Render(message)})
	}
	w.rejected = rejects.AppendEntry(w.rejected, row, reason, w.task.Now)
	if w.task.rejectCount.Add(1) > w.task.MaxRejects {
		return ErrTooManyRejects
	}
	return nil
}

// Mutate implements stdlib.Host.
func (w *worker) Mutate(mutation *stdlib.Mutation) (err error) {
	table := w.defaultTable
	if table == nil || mutation.Table != "" {
		if table, err = w.resolveTable(mutation.Table); err != nil {
			return err
		}
	}
	if mutation.Family != "" {
		return w.addMutation(table, mutation)
	}
	if len(table.Families) == 0 {
		return errNoFamilies
	}
	familyMutation := *mutation
	for _, family := range table.Families {
		familyMutation.Family = family.Name
		if err := w.addMutation(table, &familyMutation); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) resolveTable(name string) (table *Table, err error) {
	table = w.tables[name]
	if table != nil {
		return table, nil
	}
	name = strings.Clone(name)
	if table, err = w.task.Tables(name); err != nil {
		return nil, err
	}
	w.createBuffer()
	w.tables[name] = table
	w.defaultTable = w.tables[""]
	return table, nil
}

// createBuffer sets w.buffer if it is nil.
func (w *worker) createBuffer() {
	if w.buffer != nil {
		return
	}
	w.buffer = extsort.NewBuffer(w.task.Now, int(w.task.Memory.Sort), w.task.Scratch.NewFile(w.task.Memory.Retain))
	if w.vm.Output.UniqueKeys {
		w.buffer.RequireUniqueKeys()
	}
	w.buffer.StartBatch(w.sequence)
}

func (w *worker) addMutation(table *Table, mutation *stdlib.Mutation) error {
	family, err := table.findFamily(mutation.Family)
	if err != nil {
		return err
	}
	if mutation.HasTimestamp && mutation.Timestamp > table.MaxTimestamp {
		if err := table.checkTimestamp(mutation); err != nil {
			return err
		}
	}
	cellCount := int64(len(mutation.Columns))
	if mutation.Type != hfile.Put {
		w.row.deletes += cellCount
		if err := w.trackDelete(table, mutation); err != nil {
			return err
		}
	} else {
		w.row.puts += cellCount
		if (family.TTL > 0 || len(mutation.Tags) > 0) && family.isExpired(mutation, w.task.Now, w.task.Clock) {
			w.row.expired += cellCount
		}
	}
	return w.buffer.Add(table.Name, mutation)
}

// Emit implements stdlib.Host.
func (w *worker) Emit(fields []lua.Field) (err error) {
	if w.encoder == nil {
		return diag.Errorf("the script emits a row, but the job has no export").
			WithHint("add --export FILE, or --export - for stdout")
	}
	w.row.emitted++
	w.emitted, err = w.encoder.Append(w.emitted, fields)
	return err
}

// Count implements stdlib.Host.
func (w *worker) Count(name string, increment float64) {
	counter := w.counters[name]
	if counter == nil {
		counter = &ExactSum{}
		w.counters[strings.Clone(name)] = counter
	}
	counter.Add(increment)
}

// Log implements stdlib.Host.
func (w *worker) Log(line string) {
	if w.task == nil {
		w.topLevelLog = append(w.topLevelLog, strings.Clone(line))
	} else {
		w.task.Observer.Log(line)
	}
}
