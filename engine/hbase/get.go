package hbase

import (
	"context"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/hfile"
)

// Get returns the newest version of each column of a row, in HBase's order, or nil if it has none.
func (c *Client) Get(ctx context.Context, table TableName, key []byte) ([]hfile.Cell, error) {
	return c.GetVersions(ctx, table, key, 1)
}

// GetVersions is Get for up to maxVersions versions of each column.
func (c *Client) GetVersions(ctx context.Context, table TableName, key []byte, maxVersions int) ([]hfile.Cell, error) {
	if len(key) == 0 || len(key) > hfile.MaxRowLength {
		return nil, nil // no row can have a key of this length
	}
	var cells []hfile.Cell
	err := c.retryOnTable(ctx, table, func() error {
		region, err := c.locateRegionOnce(ctx, table, key)
		if err != nil {
			return err
		}
		cells, err = c.getRowOnce(ctx, region, &pb.Get{Row: key, MaxVersions: new(uint32(maxVersions))})
		return err
	})
	if err != nil {
		return nil, c.translateError(err, table, Read)
	}
	return cells, nil
}

func (c *Client) getRowOnce(ctx context.Context, region Region, get *pb.Get) ([]hfile.Cell, error) {
	var response pb.GetResponse
	request := &pb.GetRequest{Region: region.toSpecifier(), Get: get}
	block, err := c.callServer(ctx, region.toEndpoint(), call{method: "Get", request: request, response: &response})
	if err != nil {
		return nil, err
	}
	// Before 1.3, servers put the cells in the message.
	for _, cell := range response.Result.GetCell() {
		block = AppendCell(block, &hfile.Cell{Row: cell.Row, Family: cell.Family, Qualifier: cell.Qualifier,
			Timestamp: int64(cell.GetTimestamp()), Type: hfile.Type(cell.GetCellType()), Value: cell.Value})
	}
	return decodeCells(region.Server, block)
}
