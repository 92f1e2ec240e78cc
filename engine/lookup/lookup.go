// Package lookup loads the side inputs of a script: lookups, lists of lines, and single rows of tables.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// Cache implements the read methods of stdlib.Host. It loads each input once, for all the workers of a job.
type Cache struct {
	ctx           context.Context
	inputs        *input.Registry
	clock         int64
	memoryLimit   int64
	size          atomic.Int64
	tempDirectory string
	// fetchPlan is nil unless UseRemotePlans was called.
	fetchPlan func(planKey string) ([]byte, error)

	mu              sync.Mutex
	indexes         map[indexKey]func() (*index, error)
	lines           map[string]func() ([]string, error)
	files           map[string]func() (string, error)
	plans           map[string]func() ([]source.Split, error)
	internedOptions []*stdlib.LookupOptions
	loadedSplits    []source.Split
	reads           sync.Map // a set of readKey
}

// NewCache returns a Cache that holds up to memoryLimit bytes, and evaluates TTLs at clock.
func NewCache(ctx context.Context, inputs *input.Registry, clock, memoryLimit int64) *Cache {
	return &Cache{
		ctx:         ctx,
		inputs:      inputs,
		clock:       clock,
		memoryLimit: memoryLimit,
		plans:       map[string]func() ([]source.Split, error){},
		indexes:     map[indexKey]func() (*index, error){},
		lines:       map[string]func() ([]string, error){},
		files:       map[string]func() (string, error){},
	}
}

// Size returns the approximate memory usage of the Cache in bytes.
func (c *Cache) Size() int64 { return c.size.Load() }

// ListLoadedSplits returns the splits that have been loaded.
func (c *Cache) ListLoadedSplits() []source.Split {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.loadedSplits)
}

func loadOnce[K comparable, V any](c *Cache, loaded map[K]func() (V, error), key K, load func() (V, error)) (V, error) {
	c.mu.Lock()
	if loaded[key] == nil {
		loaded[key] = sync.OnceValues(load)
	}
	result := loaded[key]
	c.mu.Unlock()
	return result()
}

// SetTempDirectory sets the directory for the temporary files of sources. It must precede the first load.
func (c *Cache) SetTempDirectory(directory string) { c.tempDirectory = directory }

// Lookup implements stdlib.Host.
func (c *Cache) Lookup(path string, options stdlib.LookupOptions) (stdlib.Lookup, error) {
	return c.loadIndex(indexKey{path, c.internOptions(options)})
}

// An indexKey identifies a loaded index by the arguments of Lookup.
type indexKey struct {
	path    string
	options *stdlib.LookupOptions // from internOptions
}

// internOptions returns the same pointer for equal options.
func (c *Cache) internOptions(options stdlib.LookupOptions) *stdlib.LookupOptions {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, interned := range c.internedOptions {
		if reflect.DeepEqual(interned, &options) {
			return interned
		}
	}
	c.internedOptions = append(c.internedOptions, &options)
	return &options
}

func (c *Cache) loadIndex(id indexKey) (*index, error) {
	return loadOnce(c, c.indexes, id, func() (*index, error) { return c.buildIndex(id.path, id.options) })
}

func (c *Cache) buildIndex(path string, options *stdlib.LookupOptions) (*index, error) {
	x := newIndex(options)
	extractor := newKeyExtractor(options.KeyColumns)
	keylessRowCount := 0
	readOptions := source.Options{Input: options.Input, RequiredColumns: options.KeyColumns}
	err := c.forEachRow(path, readOptions, func(row *source.Row) (int64, error) {
		key, hasKey, err := extractor.extractKey(&row.Row)
		if err != nil || !hasKey {
			keylessRowCount++
			return 0, err
		}
		sizeBefore := x.size
		err = x.addRow(key, &row.Row)
		return x.size - sizeBefore, err
	})
	switch {
	case errors.Is(err, text.ErrAmbiguousNull):
		return x, diag.Errorf("%w (a lookup's settings are the third argument of lookup.load)", err)
	case err != nil:
		return x, err
	case keylessRowCount > 0 && x.Len() == 0:
		return x, diag.Errorf("%s: no row has a value for %s", path, quoteKey(options.KeyColumns)).
			WithHint("name the column that contains the keys")
	}
	x.sortDuplicates()
	return x, nil
}

// Lines implements stdlib.Host.
func (c *Cache) Lines(path string) ([]string, error) {
	return loadOnce(c, c.lines, path, func() (lines []string, err error) {
		err = c.forEachRow(path, source.Options{Format: "lines"}, func(row *source.Row) (int64, error) {
			if len(row.Fields) == 0 {
				return 0, diag.Errorf("%s is not a text file", path).WithHint("read it with lookup.load")
			}
			lines = append(lines, row.Fields[0].Text)
			return int64(len(row.Fields[0].Text)) + 32, nil
		})
		return lines, err
	})
}

// forEachRow visits the rows of path in order. visit returns the number of bytes that it retained.
func (c *Cache) forEachRow(path string, options source.Options, visit func(*source.Row) (int64, error)) error {
	if path == "-" {
		return diag.Errorf("a lookup can't be read from stdin (path %q)", path).WithHint("name a file")
	}
	splits, err := c.planInput(path, options.Input)
	if err != nil {
		return err
	}
	c.recordSplits(splits)
	visitRow := func(row *source.Row) error {
		if row.ParseError != nil {
			return fmt.Errorf("%s:%d: %w", row.Source, row.Line, row.ParseError)
		}
		retainedBytes, err := visit(row)
		if err == nil && c.size.Add(retainedBytes) > c.memoryLimit {
			limit := humanize.IBytes(uint64(c.memoryLimit))
			return diag.Errorf("%s: lookups need more than the %s that --memory leaves them", path, limit).
				WithHint("raise --memory, or keep this data in a table and read it with get()")
		}
		return err
	}
	rows := feed.Feed{Reader: c.openSource(options), Splits: splits, Workers: 1, InOrder: true}
	return rows.Run(c.ctx, func(_ int, batch feed.Batch) error { return batch.ForEachRow(visitRow) })
}

func (c *Cache) openSource(options source.Options) source.Source {
	options.Clock = c.clock
	options.MemoryLimit = 2 * c.memoryLimit // lookups may use half of --memory
	options.TempDirectory = c.tempDirectory
	return c.inputs.Open(options)
}
