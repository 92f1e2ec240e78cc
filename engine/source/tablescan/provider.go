package tablescan

import (
	"context"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
)

const scheme = "hbase:"

// Provider describes hbase:TABLE and hbase://ZOOKEEPER/TABLE.
var Provider = &source.Provider{
	Prefix: scheme,
	New: func(env source.Environment, options source.Options) source.Source {
		return New(env.HBaseAt, options)
	},
	HasCells:         true,
	AcceptsSelection: true,
	DescribeTable:    describeTable,
	LiveTable: &source.LiveTable{
		ParseName: parseTableName, IsOnJobCluster: isOnJobCluster, GetRow: getRow, GetRows: getRows,
	},
}

func parseTableName(argument string) (hbase.TableName, error) {
	_, name, err := ParseArgument(argument)
	return name, err
}

func connectToTable(
	ctx context.Context, env source.Environment, argument string,
) (*hbase.Client, hbase.TableName, error) {
	zookeeper, name, err := ParseArgument(argument)
	if err != nil {
		return nil, name, err
	}
	client, err := env.HBaseAt(ctx, zookeeper)
	return client, name, err
}

func describeTable(ctx context.Context, env source.Environment, argument string) (*hbase.Table, error) {
	client, name, err := connectToTable(ctx, env, argument)
	if err != nil {
		return nil, err
	}
	return client.DescribeTable(ctx, name)
}

func isOnJobCluster(ctx context.Context, env source.Environment, argument string) (bool, error) {
	zookeeper, _, err := ParseArgument(argument)
	if err != nil {
		return false, err
	}
	return isJobCluster(ctx, env.HBaseAt, zookeeper)
}

// isJobCluster reports whether zookeeper is an address of the job's cluster, by comparing cluster ids.
func isJobCluster(ctx context.Context, connect ConnectFunc, zookeeper string) (bool, error) {
	if zookeeper == "" {
		return true, nil
	}
	inputClient, err := connect(ctx, zookeeper)
	if err != nil {
		return false, err
	}
	jobClient, err := connect(ctx, "")
	return err == nil && jobClient.ID() == inputClient.ID(), err
}
