package tablescan

import (
	"context"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

func getRow(
	ctx context.Context, env source.Environment, argument, key string, allVersions bool,
) (*stdlib.CellRow, error) {
	getter, err := newRowGetter(ctx, env, argument, allVersions)
	if err != nil {
		return nil, err
	}
	cells, err := getter.client.GetVersions(ctx, getter.table, []byte(key), getter.maxVersions)
	return getter.newRow(cells), err
}

func getRows(
	ctx context.Context, env source.Environment, argument string, keys []string, allVersions bool, maxBytes int,
) []source.GetResult {
	results := make([]source.GetResult, len(keys))
	getter, err := newRowGetter(ctx, env, argument, allVersions)
	if err != nil {
		return results // getRow returns the error
	}
	for i, result := range getter.client.GetRows(ctx, getter.table, keys, getter.maxVersions, maxBytes) {
		if result.IsFinal {
			decode := func() (*stdlib.CellRow, error) { return getter.newRow(result.Row.DecodeCells()), result.Err }
			results[i] = source.GetResult{Size: result.Row.ByteCount(), Decode: decode}
		}
	}
	return results
}

// A rowGetter holds the parameters of the gets on one table.
type rowGetter struct {
	client       *hbase.Client
	table        hbase.TableName
	maxVersions  int
	isJobCluster func() bool
}

func newRowGetter(ctx context.Context, env source.Environment, argument string, allVersions bool) (*rowGetter, error) {
	client, table, err := connectToTable(ctx, env, argument)
	if err != nil {
		return nil, err
	}
	getter := &rowGetter{client: client, table: table, maxVersions: 1}
	if allVersions {
		getter.maxVersions = filter.AllVersions
	}
	getter.isJobCluster = func() bool {
		isSame, _ := isOnJobCluster(ctx, env, argument) // fails for an export, which has no target cluster
		return isSame
	}
	return getter, nil
}

// newRow returns nil if cells is empty.
func (g *rowGetter) newRow(cells []hfile.Cell) *stdlib.CellRow {
	if len(cells) == 0 {
		return nil
	}
	hasLabels := func(c hfile.Cell) bool { return c.VisibilityTags() != nil }
	isLocal := g.maxVersions > 1 && slices.ContainsFunc(cells, hasLabels) && g.isJobCluster()
	return &stdlib.CellRow{Key: cells[0].Row, Cells: cells, LocalLabels: isLocal}
}
