package hbase

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tsuna/gohbase/pb"
)

// maxRootProbes bounds the number of unrelated tables that FindRootDir tries.
const maxRootProbes = 5

// FindRootDir returns the URL of HBase's root directory. Only a bulk-load token contains it, which requires the CREATE
// permission on some table. The first table passed to DescribeTable is tried first: it is the job's target, and
// describing it required the same permission.
func (c *Client) FindRootDir(ctx context.Context) (string, error) {
	if table := c.firstDescribedTable.Load(); table != nil {
		var root string
		err := c.retryOnTable(ctx, *table, func() (err error) {
			root, err = c.probeTable(ctx, *table)
			return err
		})
		if !errors.Is(err, ErrDisabled) && !errors.Is(err, ErrNoTable) {
			return root, err
		}
	}
	// A cluster without access control needs no table.
	server, err := c.registry.findMetaServer(ctx)
	if err != nil {
		return "", err
	}
	root, err := c.probeRegion(ctx, metaTable, Region{Name: []byte(metaRegionName), Server: server})
	if !errors.Is(err, ErrDenied) {
		return root, err
	}
	// The master lists only the descriptors of tables on which the user has CREATE or ADMIN.
	var response pb.GetTableDescriptorsResponse
	if err := c.callMaster(ctx, "GetTableDescriptors", &pb.GetTableDescriptorsRequest{}, &response); err != nil {
		return "", err
	}
	for _, schema := range response.TableSchema[:min(len(response.TableSchema), maxRootProbes)] {
		if root, err := c.probeTable(ctx, ParseTableSchema(schema).Name); err == nil {
			return root, nil
		}
	}
	return "", fmt.Errorf("user %q has the CREATE permission on no enabled table", c.User())
}

func (c *Client) probeTable(ctx context.Context, table TableName) (string, error) {
	region, err := c.locateRegionOnce(ctx, table, nil)
	if err != nil {
		return "", err
	}
	return c.probeRegion(ctx, table, region)
}

// probeRegion requests a bulk-load token, which is a new directory in ROOT/staging, and releases it.
func (c *Client) probeRegion(ctx context.Context, table TableName, region Region) (string, error) {
	token, err := c.PrepareBulkLoad(ctx, table, region)
	if err != nil {
		return "", err
	}
	root, _, found := strings.CutLast(token, "/staging/")
	if !found {
		return "", fmt.Errorf("the bulk-load token %s is not in a staging directory", token)
	}
	_ = c.CleanupBulkLoad(ctx, table, region, token) // a failure leaks only an empty staging directory
	return root, nil
}
