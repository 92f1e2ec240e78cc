// Package prefetch batches the get calls of a script's map function.
//
// A Prefetcher buffers a window of input rows. When map calls get for a key that is not cached, a second VM maps the
// rest of the window speculatively: it discards all effects and collects the keys that those rows request. One
// multi-get then reads them, and map continues. A get that depends on another's result causes another such round.
//
// Speculation only fills the cache. The worker's own VM maps each row once and in order, so a wrong prediction costs
// time and never changes a result. This requires a frozen script, whose rows share no mutable state.
package prefetch

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

const (
	maxWindowRows   = 1024
	maxWindowFields = 32 << 10

	// The number of keys in a round starts low, because the size of the table's rows is unknown.
	initialKeyLimit      = 16
	maxKeyLimit          = 1024
	keyLimitGrowthFactor = 4
	// entryOverhead is the approximate memory of a cache entry, without its key and cells.
	entryOverhead = 200
)

// A Reader has the read methods of stdlib.Host, with multi-gets.
type Reader interface {
	Get(table, key string, allVersions bool) (*stdlib.CellRow, error)
	Lookup(path string, options stdlib.LookupOptions) (stdlib.Lookup, error)
	Lines(path string) ([]string, error)
	ReadFile(path string) (string, error)
	// IsLiveTable reports whether Get on table is an RPC.
	IsLiveTable(table string) bool
	// GetRows returns a result for each of keys, which are distinct. Their total Size is at most maxBytes.
	GetRows(table string, keys []string, allVersions bool, maxBytes int) []source.GetResult
}

// A Prefetcher serves the get calls of one worker. It is not safe for concurrent use.
type Prefetcher struct {
	reader     Reader
	maxBytes   int
	speculator *speculator

	// tables has the live tables that the worker's own VM has read successfully. No other table is prefetched.
	tables      map[tableID]*tableCache
	cachedBytes int

	isInBatch    bool
	window       []windowRow
	fields       []lua.Field // backs the Fields of window
	currentIndex int         // the index in window of the row that is being mapped
	lookahead    int         // the maximum number of rows in a round, starting at currentIndex
}

type tableID struct {
	name        string
	allVersions bool
}

type tableCache struct {
	tableID
	entries  map[string]*entry
	keyLimit int // the maximum number of keys in the next round
}

// An entry is a key that was requested. Its GetResult is zero until the round's multi-get returns.
type entry struct {
	source.GetResult
	lastRowIndex int // the highest index in the window of a row that is predicted to read it
}

// New returns a Prefetcher for a frozen script. Its cache holds up to about maxBytes.
func New(ctx context.Context, script *stdlib.Script, reader Reader, maxBytes int) *Prefetcher {
	p := &Prefetcher{reader: reader, maxBytes: maxBytes, lookahead: maxWindowRows, tables: map[tableID]*tableCache{}}
	p.speculator = &speculator{ctx: ctx, script: script, reader: reader, tables: p.tables}
	return p
}

// ForEachRow is batch.ForEachRow for a visit that calls Get. Rows are buffered only after the first get on a live
// table.
func (p *Prefetcher) ForEachRow(batch source.Batch, visit func(*source.Row) error) error {
	p.isInBatch = true
	defer func() { p.isInBatch = false }()
	batchErr := batch.ForEachRow(func(row *source.Row) error {
		if len(p.tables) == 0 {
			return visit(row)
		}
		p.appendRow(row)
		if len(p.window) < maxWindowRows && len(p.fields) < maxWindowFields {
			return nil
		}
		return p.visitWindow(visit)
	})
	if err := p.visitWindow(visit); err != nil {
		return err // its row precedes the position of batchErr
	}
	return batchErr
}

func (p *Prefetcher) appendRow(row *source.Row) {
	buffered := newWindowRow(row)
	if len(row.Fields) > 0 {
		p.fields = append(p.fields, row.Fields...)
		buffered.Fields = slices.Clip(p.fields[len(p.fields)-len(row.Fields):])
	}
	p.window = append(p.window, buffered)
}

// visitWindow visits the buffered rows, and then empties the window and the cache.
func (p *Prefetcher) visitWindow(visit func(*source.Row) error) (err error) {
	for p.currentIndex = 0; p.currentIndex < len(p.window) && err == nil; p.currentIndex++ {
		err = visit(&p.window[p.currentIndex].Row)
	}
	if err == nil {
		p.speculator.fillMemos(p.window)
	}
	p.retainRows(0, 0)
	p.lookahead = min(2*p.lookahead, maxWindowRows)
	clear(p.window)
	clear(p.fields)
	p.window, p.fields = p.window[:0], p.fields[:0]
	return err
}

// Get implements stdlib.Host.Get for the worker's own VM.
func (p *Prefetcher) Get(name, key string, allVersions bool) (*stdlib.CellRow, error) {
	table := p.tables[tableID{name, allVersions}]
	if table == nil || len(p.window) == 0 {
		row, err := p.reader.Get(name, key, allVersions)
		if err == nil && table == nil && p.isInBatch && p.reader.IsLiveTable(name) {
			id := tableID{strings.Clone(name), allVersions}
			p.tables[id] = &tableCache{tableID: id, entries: map[string]*entry{}, keyLimit: initialKeyLimit}
		}
		return row, err
	}
	cached := table.entries[key]
	if cached == nil {
		p.runRound(table, key)
		cached = table.entries[key]
	}
	if cached != nil {
		return cached.Decode()
	}
	row, err := p.reader.Get(name, key, allVersions)
	if table.keyLimit == 1 {
		p.adjustKeyLimit(table, 1, measureRow(row))
	}
	return row, err
}

// runRound reads key, and the keys of table that the rest of the window is predicted to request, into the cache.
// It may leave key uncached.
func (p *Prefetcher) runRound(table *tableCache, key string) {
	p.freeHalfOfCache()
	if p.window[p.currentIndex].isDone || table.keyLimit == 1 {
		return
	}
	end := min(p.currentIndex+p.lookahead, len(p.window))
	keys := p.speculator.collectKeys(p.window[:end], p.currentIndex, table, key)
	results := p.reader.GetRows(table.name, keys, table.allVersions, p.maxBytes-p.cachedBytes)
	fetchedCount, fetchedBytes := 0, 0
	for i, result := range results {
		if result.Decode == nil {
			delete(table.entries, keys[i])
			continue
		}
		result.Size += len(keys[i]) + entryOverhead
		table.entries[keys[i]].GetResult = result
		fetchedCount++
		fetchedBytes += result.Size
	}
	p.cachedBytes += fetchedBytes
	if fetchedCount < len(keys) {
		table.keyLimit = max(fetchedCount/2, 1)
	} else {
		p.adjustKeyLimit(table, fetchedCount, fetchedBytes)
	}
}

// adjustKeyLimit sizes the next round to a quarter of maxBytes, given that rowCount rows had totalBytes.
func (p *Prefetcher) adjustKeyLimit(table *tableCache, rowCount, totalBytes int) {
	fittingCount := p.maxBytes / 4 / (totalBytes/rowCount + 1)
	table.keyLimit = max(min(fittingCount, table.keyLimit*keyLimitGrowthFactor, maxKeyLimit), 1)
}

// freeHalfOfCache evicts the entries of mapped rows, and if that is not enough, those of the most distant rows.
func (p *Prefetcher) freeHalfOfCache() {
	if p.cachedBytes > p.maxBytes/2 {
		p.retainRows(p.currentIndex, len(p.window))
	}
	for p.cachedBytes > p.maxBytes/2 {
		p.lookahead /= 2
		end := min(p.currentIndex+p.lookahead, len(p.window))
		p.retainRows(p.currentIndex, end)
		for i := end; i < len(p.window); i++ {
			p.window[i] = newWindowRow(&p.window[i].Row)
		}
	}
	if p.lookahead == 0 { // the current row alone exceeds the cache
		p.window[p.currentIndex].isDone = true
		p.lookahead = 1
	}
}

// retainRows evicts each entry whose lastRowIndex is outside [start, end).
func (p *Prefetcher) retainRows(start, end int) {
	for _, table := range p.tables {
		maps.DeleteFunc(table.entries, func(_ string, cached *entry) bool {
			if cached.lastRowIndex >= start && cached.lastRowIndex < end {
				return false
			}
			p.cachedBytes -= cached.Size
			return true
		})
	}
}

func measureRow(row *stdlib.CellRow) int {
	size := entryOverhead
	if row != nil {
		for i := range row.Cells {
			size += hbase.CellSize(&row.Cells[i])
		}
	}
	return size
}
