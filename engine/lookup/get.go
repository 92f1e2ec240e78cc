package lookup

import (
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/prefetch"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

var _ prefetch.Reader = (*Cache)(nil)

// Get implements stdlib.Host. If table is not a live table, all its rows are loaded into memory.
func (c *Cache) Get(table, key string, allVersions bool) (*stdlib.CellRow, error) {
	argument, provider := c.inputs.ResolveTable(table)
	if provider.LiveTable != nil {
		c.addTableRead(argument)
		return provider.LiveTable.GetRow(c.ctx, c.inputs.Environment, argument, key, allVersions)
	}
	rows, err := c.loadCells(argument, allVersions)
	if err != nil {
		return nil, err
	}
	row, _ := rows.Find(key)
	cells, _ := row.Record.(*stdlib.CellRow)
	return cells, nil
}

// IsLiveTable implements prefetch.Reader.
func (c *Cache) IsLiveTable(table string) bool {
	_, provider := c.inputs.ResolveTable(table)
	return provider.LiveTable != nil
}

// GetRows implements prefetch.Reader. table must be a live table that Get has read.
func (c *Cache) GetRows(table string, keys []string, allVersions bool, maxBytes int) []source.GetResult {
	argument, provider := c.inputs.ResolveTable(table)
	return provider.LiveTable.GetRows(c.ctx, c.inputs.Environment, argument, keys, allVersions, maxBytes)
}

// The options of the indexes that Get loads. They are constants so that a call need not intern them.
var (
	newestVersionOptions = &stdlib.LookupOptions{KeyColumns: []string{"key"}}
	allVersionsOptions   = &stdlib.LookupOptions{KeyColumns: []string{"key"}, Versions: filter.AllVersions}
)

func (c *Cache) loadCells(path string, allVersions bool) (stdlib.Lookup, error) {
	if allVersions {
		return c.loadIndex(indexKey{path, allVersionsOptions})
	}
	return c.loadIndex(indexKey{path, newestVersionOptions})
}
