package hbase

import (
	"context"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/lua/diag"
)

// A Generation identifies a period in which a table stayed enabled. It changes when the table is created, truncated,
// restored or disabled, and not when regions split, merge or move. It is the timestamp of the table's state in
// hbase:meta, and is 0 if there is none: for a missing table, and on HBase 1.
type Generation int64

// GetGeneration returns the table's current Generation. It needs no grant.
func (c *Client) GetGeneration(ctx context.Context, table TableName) (generation Generation, err error) {
	key := []byte(table.String())
	err = c.retryCall(ctx, func() error {
		server, err := c.meta.get(ctx, nil, func() (string, error) { return c.registry.findMetaServer(ctx) })
		if err != nil {
			return err
		}
		cells, err := c.getRowOnce(ctx, Region{Name: []byte(metaRegionName), Server: server}, &pb.Get{Row: key})
		if IsTransient(err) {
			c.meta.invalidate()
		}
		for _, cell := range cells {
			if string(cell.Family) == "table" && string(cell.Qualifier) == "state" {
				generation = Generation(cell.Timestamp)
			}
		}
		return err
	})
	return generation, err
}

// CheckGeneration returns an error unless the table's Generation equals expected.
func (c *Client) CheckGeneration(ctx context.Context, table TableName, expected Generation) error {
	actual, err := c.GetGeneration(ctx, table)
	if err == nil && actual != expected {
		return diag.Errorf("table %q was truncated, recreated, restored or disabled during the job", table).
			WithHint("check that the table has the expected rows, then run the job again")
	}
	return err
}
