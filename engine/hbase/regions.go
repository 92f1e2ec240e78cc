package hbase

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

const metaRegionName = "hbase:meta,,1"

// A Region holds the rows of a table from Start up to, but not including, End. An empty End is the table's end.
type Region struct {
	Name, Start, End []byte
	Server           string // HOST:PORT
}

// Contains reports whether key is in the region's key range.
func (r Region) Contains(key []byte) bool {
	return bytes.Compare(key, r.Start) >= 0 && (len(r.End) == 0 || bytes.Compare(key, r.End) < 0)
}

func (r Region) toSpecifier() *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: r.Name}
}

func (r Region) toEndpoint() endpoint { return endpoint{r.Server, clientService} }

// ListRegions returns the regions of an enabled table in key order. It retries until they cover each key exactly once
// and all are assigned to a server.
func (c *Client) ListRegions(ctx context.Context, table TableName) (regions []Region, err error) {
	if err := c.CheckEnabled(ctx, table); err != nil {
		return nil, err
	}
	c.regions.getEntry(table).invalidate()
	err = c.retryOnTable(ctx, table, func() error {
		if regions, err = c.getCachedRegions(ctx, table); err != nil {
			return err
		}
		return checkKeyCoverage(table, regions)
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(regions), nil
}

func checkKeyCoverage(table TableName, regions []Region) error {
	var nextStartKey []byte
	for i, region := range regions {
		if !bytes.Equal(region.Start, nextStartKey) || i > 0 && len(nextStartKey) == 0 {
			const format = "the regions of table %q have a gap or an overlap at key \"%s\""
			return &regionTransitionError{fmt.Sprintf(format, table, hfile.Escape(nextStartKey))}
		}
		if region.Server == "" {
			return newUnassignedRegionError(table, region.Start)
		}
		nextStartKey = region.End
	}
	if len(regions) == 0 || len(nextStartKey) > 0 {
		return newUnassignedRegionError(table, nextStartKey)
	}
	return nil
}

func newUnassignedRegionError(table TableName, key []byte) error {
	return &regionTransitionError{
		fmt.Sprintf("no server has the region of table %q for key \"%s\"", table, hfile.Escape(key)),
	}
}

// LocateRegion returns the cached region that contains key.
func (c *Client) LocateRegion(ctx context.Context, table TableName, key []byte) (region Region, err error) {
	err = c.retryOnTable(ctx, table, func() error {
		region, err = c.locateRegionOnce(ctx, table, key)
		return err
	})
	return region, err
}

// locateRegionOnce requires only the region of key to be assigned, so other regions in transition cause no delay.
func (c *Client) locateRegionOnce(ctx context.Context, table TableName, key []byte) (Region, error) {
	regions, err := c.getCachedRegions(ctx, table)
	if err != nil {
		return Region{}, err
	}
	return findRegion(regions, table, key)
}

// findRegion returns the element of regions that contains key, if it is assigned to a server.
func findRegion(regions []Region, table TableName, key []byte) (Region, error) {
	i := sort.Search(len(regions), func(i int) bool { return bytes.Compare(regions[i].Start, key) > 0 }) - 1
	if i < 0 || !regions[i].Contains(key) || regions[i].Server == "" {
		return Region{}, newUnassignedRegionError(table, key)
	}
	return regions[i], nil
}

func (c *Client) getCachedRegions(ctx context.Context, table TableName) ([]Region, error) {
	if table == metaTable {
		return nil, diag.Errorf("table %q is unsupported, because it has its own key comparator", table).
			WithHint("use the HBase shell")
	}
	return c.regions.getEntry(table).get(ctx, nil, func() ([]Region, error) {
		regions, err := c.scanMeta(ctx, table)
		if IsTransient(err) {
			c.meta.invalidate()
		}
		if err == nil && len(regions) == 0 {
			err = c.newMissingTableError(ctx, table)
		}
		return regions, err
	})
}

func (c *Client) scanMeta(ctx context.Context, table TableName) ([]Region, error) {
	cells, err := c.scanMetaCells(ctx, table, &pb.Scan{
		Column: []*pb.Column{{Family: []byte("info"), Qualifier: [][]byte{[]byte("regioninfo"), []byte("server")}}},
	})
	if err != nil {
		return nil, err
	}
	return parseMeta(cells)
}

// scanMetaCells runs scan over the rows of hbase:meta that describe the table's regions.
func (c *Client) scanMetaCells(ctx context.Context, table TableName, scan *pb.Scan) ([]hfile.Cell, error) {
	server, err := c.meta.get(ctx, nil, func() (string, error) { return c.registry.findMetaServer(ctx) })
	if err != nil {
		return nil, err
	}
	scan.StartRow = []byte(table.String() + ",,")
	scan.StopRow = []byte(table.String() + " ,,")
	scan.MaxResultSize = new(uint64(maxScanReplyBytes))
	scanner := regionScanner{client: c, region: Region{Name: []byte(metaRegionName), Server: server}, scan: scan}
	defer scanner.close()
	var block []byte
	for !scanner.isExhausted {
		replyBlock, _, err := scanner.fetchCells(ctx, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		block = append(block, replyBlock...)
	}
	return decodeCells(server, block)
}

// parseMeta omits read replicas and split parents, which remain in hbase:meta for some time.
func parseMeta(cells []hfile.Cell) (regions []Region, err error) {
	for len(cells) > 0 {
		var row []hfile.Cell
		row, cells = CutRow(cells)
		if string(row[0].Qualifier) != "regioninfo" {
			continue
		}
		var info pb.RegionInfo
		if err := decodePBUF(row[0].Value, &info); err != nil {
			return nil, fmt.Errorf("hbase:meta: row \"%s\": %w", hfile.Escape(row[0].Row), err)
		}
		if info.GetSplit() || info.GetOffline() || info.GetReplicaId() != 0 {
			continue
		}
		region := Region{Name: row[0].Row, Start: info.StartKey, End: info.EndKey}
		if len(row) > 1 {
			region.Server = string(row[1].Value)
		}
		regions = append(regions, region)
	}
	return regions, nil
}
