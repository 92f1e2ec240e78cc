package prefetch

import (
	"context"
	"errors"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

const (
	// In a row's first exactRounds rounds, speculation stops at the first uncached key, so it requests only keys that
	// map will request too. Later rounds continue with nil for a doubling number of keys, so that a loop of n
	// independent gets takes log n rounds.
	exactRounds = 3
	// maxRounds bounds the quadratic cost of a long chain of dependent gets, which each round repeats from its start.
	maxRounds = 64
)

var errSuspended = errors.New("speculative execution suspended")

// A windowRow is a buffered input row and the state of its speculation.
type windowRow struct {
	source.Row
	roundCount int
	// isDone is set if another round would predict no further key.
	isDone bool
	// isExactOnly is set if a placeholder nil has caused a fatal error.
	isExactOnly bool
	// blockedOn is the table whose round the row needs next, or "" if that is unknown.
	blockedOn string
	// hasPendingMemo is set if the row was suspended inside a function that cache() wraps.
	hasPendingMemo bool
}

func newWindowRow(row *source.Row) windowRow {
	return windowRow{Row: *row, isDone: row.ParseError != nil}
}

// A speculator is the second VM of a worker, and its stdlib.Host.
type speculator struct {
	ctx    context.Context
	script *stdlib.Script
	reader Reader
	tables map[tableID]*tableCache

	isStarted bool
	vm        *stdlib.VM // nil if the top level failed

	// State of the current prefetch round.
	table *tableCache // nil if no keys are collected
	keys  []string

	// State of the row that is being mapped speculatively.
	row         *windowRow // nil during the top level
	rowIndex    int
	missCount   int
	isSuspended bool
}

// collectKeys returns firstKey and the uncached keys of table that the rows of window from start on request, up to
// table.keyLimit. It adds an entry without a GetResult for each of them.
func (s *speculator) collectKeys(window []windowRow, start int, table *tableCache, firstKey string) []string {
	if !s.isStarted {
		s.isStarted = true
		s.vm, _ = s.script.Start(s.ctx, s) // after an error, each get is its own RPC
	}
	s.table, s.keys = table, s.keys[:0]
	s.rowIndex = start
	s.addKey(firstKey)
	window[start].blockedOn = ""
	for i := start; s.vm != nil && i < len(window) && len(s.keys) < table.keyLimit; i++ {
		row := &window[i]
		if row.isDone || row.blockedOn != "" && row.blockedOn != table.name {
			continue
		}
		isFatal := s.mapRow(row, i)
		if s.missCount > 0 {
			row.roundCount++
			row.isExactOnly = row.isExactOnly || isFatal
		}
		row.isDone = row.roundCount == maxRounds || s.missCount == 0 && !s.isSuspended
		if isFatal {
			break // the job probably ends at this row, or its rows are too expensive to map twice
		}
	}
	return s.keys
}

// fillMemos maps the rows with hasPendingMemo again, so that the VM memoizes what the worker's own VM has. Otherwise
// later windows would prefetch keys that the worker never requests again.
func (s *speculator) fillMemos(window []windowRow) {
	s.table = nil
	for i := range window {
		if window[i].hasPendingMemo && s.mapRow(&window[i], i) {
			return
		}
	}
}

// mapRow reports whether row failed with an error that is neither a suspension nor a bad row.
func (s *speculator) mapRow(row *windowRow, index int) (isFatal bool) {
	s.row, s.rowIndex = row, index
	s.missCount, s.isSuspended = 0, false
	row.blockedOn, row.hasPendingMemo = "", false
	s.vm.SelectInput(row.InputName)
	return s.vm.MapSpeculatively(&row.Row.Row) && !s.isSuspended
}

func (s *speculator) addKey(key string) {
	key = strings.Clone(key)
	s.table.entries[key] = &entry{lastRowIndex: s.rowIndex}
	s.keys = append(s.keys, key)
}

func (s *speculator) suspendRow() error {
	s.isSuspended = true
	s.row.hasPendingMemo = s.vm.IsMemoizing()
	return errSuspended
}

// Get implements stdlib.Host.
func (s *speculator) Get(name, key string, allVersions bool) (*stdlib.CellRow, error) {
	table := s.tables[tableID{name, allVersions}]
	if s.row == nil || table == nil && s.missCount == 0 && !s.reader.IsLiveTable(name) {
		return s.reader.Get(name, key, allVersions)
	}
	var cached *entry
	if table != nil {
		cached = table.entries[key]
	}
	if cached != nil {
		cached.lastRowIndex = max(cached.lastRowIndex, s.rowIndex)
		if cached.Decode != nil {
			row, err := cached.Decode()
			if err != nil && s.missCount > 0 {
				return nil, s.suspendRow() // map may never request key
			}
			return row, err
		}
	}
	if table == nil || table != s.table {
		if s.missCount == 0 {
			s.row.blockedOn = strings.Clone(name)
		}
		return nil, s.suspendRow()
	}
	if cached == nil {
		s.addKey(key)
	}
	s.missCount++
	maxMisses := 1 << min(max(s.row.roundCount+1-exactRounds, 0), 16)
	if s.missCount >= maxMisses || s.row.isExactOnly || len(s.keys) >= table.keyLimit || s.vm.IsMemoizing() {
		return nil, s.suspendRow()
	}
	return nil, nil
}

// Lookup implements stdlib.Host. After a get has returned a placeholder nil, path may be one that map never loads.
func (s *speculator) Lookup(path string, options stdlib.LookupOptions) (stdlib.Lookup, error) {
	if s.missCount > 0 {
		return nil, s.suspendRow()
	}
	return s.reader.Lookup(path, options)
}

// Lines implements stdlib.Host, with the same restriction as Lookup.
func (s *speculator) Lines(path string) ([]string, error) {
	if s.missCount > 0 {
		return nil, s.suspendRow()
	}
	return s.reader.Lines(path)
}

// ReadFile implements stdlib.Host, with the same restriction as Lookup.
func (s *speculator) ReadFile(path string) (string, error) {
	if s.missCount > 0 {
		return "", s.suspendRow()
	}
	return s.reader.ReadFile(path)
}

// The remaining methods of stdlib.Host and stdlib.Grouper discard their effects.

func (*speculator) Mutate(*stdlib.Mutation) error      { return nil }
func (*speculator) Emit([]lua.Field) error             { return nil }
func (*speculator) Count(string, float64)              {}
func (*speculator) Log(string)                         {}
func (*speculator) Group(string, []byte, []byte) error { return nil }
