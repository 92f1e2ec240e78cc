package bulkload

import (
	"context"
	"errors"
	"io"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/mutation"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

// HBase is the client interface of a load. The methods without a comment are those of *hbase.Client.
type HBase interface {
	ID() string
	User() string
	Version() string

	DescribeTable(ctx context.Context, table hbase.TableName) (*hbase.Table, error)
	CheckEnabled(ctx context.Context, table hbase.TableName) error
	ListRegions(ctx context.Context, table hbase.TableName) ([]hbase.Region, error)
	GetTableIdentity(ctx context.Context, table hbase.TableName) (hbase.TableIdentity, error)
	CheckTableIdentity(ctx context.Context, table hbase.TableName, expected hbase.TableIdentity) error

	PrepareBulkLoad(ctx context.Context, table hbase.TableName, region hbase.Region) (token string, err error)
	BulkLoad(ctx context.Context, table hbase.TableName, region hbase.Region, load hbase.BulkLoad) (bool, error)
	CleanupBulkLoad(ctx context.Context, table hbase.TableName, region hbase.Region, token string) error

	// HasCells reports whether family has a cell or a delete marker in rows.
	HasCells(ctx context.Context, table hbase.TableName, family string, rows hbase.KeyRange) (bool, error)
	// SendCells sends the cells that produce emits as Puts and Deletes, and reports whether any may have been applied.
	SendCells(
		ctx context.Context,
		table hbase.TableName,
		produce func(emit func(*hfile.Cell) error) error,
	) (bool, error)
}

// Cluster provides the file systems, the site configuration and the HBase of a load.
type Cluster interface {
	staging.Cluster
	vfs.TokenFS
	ZstdFraming() (bare, isKnown bool)
	ConnectHBase(ctx context.Context) (HBase, error)
}

// AdaptCluster returns the Cluster interface of c.
func AdaptCluster(c *cluster.Cluster) Cluster { return clusterAdapter{c} }

type clusterAdapter struct{ *cluster.Cluster }

func (c clusterAdapter) ConnectHBase(ctx context.Context) (HBase, error) {
	client, err := c.HBase(ctx)
	if err != nil {
		return nil, err
	}
	return clientAdapter{client}, nil
}

type clientAdapter struct{ *hbase.Client }

func (c clientAdapter) HasCells(
	ctx context.Context, table hbase.TableName, family string, rows hbase.KeyRange,
) (bool, error) {
	scan := hbase.Scan{Ranges: hbase.Union(rows), Columns: []hbase.Column{{Family: family}}, Raw: true}
	scanner := c.Scan(ctx, table, scan)
	defer scanner.Close()
	_, err := scanner.NextPage()
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil, err
}

func (c clientAdapter) SendCells(
	ctx context.Context, table hbase.TableName, produce func(emit func(*hfile.Cell) error) error,
) (bool, error) {
	writer := mutation.NewWriter(ctx, c.Client, table)
	err := produce(writer.Append)
	if err == nil {
		err = writer.Close()
	}
	writer.Abort()
	return writer.Applied(), err
}
