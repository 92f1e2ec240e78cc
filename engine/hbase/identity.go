package hbase

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/hfile"
)

// ErrTableReplaced indicates that a table was dropped, truncated, recreated or restored after GetTableIdentity.
var ErrTableReplaced = errors.New("the table was replaced")

// A TableIdentity distinguishes a table from a later one of the same name. Load journals store it.
//
// Truncating or recreating a table changes both fields. Disabling or restoring it changes only Generation, and splits
// and merges change only RegionIDs.
type TableIdentity struct {
	Generation Generation `json:"generation"`
	RegionIDs  []int64    `json:"region_ids"` // sorted and distinct
}

var regionIDPattern = regexp.MustCompile(`,(\d+)\.[0-9a-f]{32}\.$`)

// ParseID returns the id in the region's name, which is its creation time in milliseconds, or 0 if there is none.
func (r Region) ParseID() int64 {
	match := regionIDPattern.FindSubmatch(r.Name)
	if match == nil {
		return 0
	}
	id, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return id
}

// GetTableIdentity returns the current identity of a table, which may be disabled. It needs no grant.
func (c *Client) GetTableIdentity(ctx context.Context, table TableName) (identity TableIdentity, err error) {
	identity.Generation, err = c.GetGeneration(ctx, table)
	if err != nil {
		return identity, err
	}
	regions, err := retryMetaScan(ctx, c, func() ([]Region, error) { return c.scanMeta(ctx, table) })
	for _, region := range regions {
		identity.RegionIDs = append(identity.RegionIDs, region.ParseID())
	}
	slices.Sort(identity.RegionIDs)
	identity.RegionIDs = slices.Compact(identity.RegionIDs)
	return identity, err
}

// CheckTableIdentity returns ErrTableReplaced unless the table is the one that expected was taken from.
func (c *Client) CheckTableIdentity(ctx context.Context, table TableName, expected TableIdentity) error {
	generation, err := c.GetGeneration(ctx, table)
	if err != nil || generation == expected.Generation {
		return err
	}
	actual, err := c.GetTableIdentity(ctx, table)
	if err != nil {
		return err
	}
	isExpected := func(id int64) bool {
		_, found := slices.BinarySearch(expected.RegionIDs, id)
		return found
	}
	if !slices.ContainsFunc(actual.RegionIDs, isExpected) {
		return newClassifiedError(
			ErrTableReplaced,
			"table %q was truncated, recreated or dropped during the job",
			table,
		)
	}
	restored, err := c.wasRestored(ctx, table, expected.Generation)
	if restored {
		return newClassifiedError(ErrTableReplaced, "table %q was restored from a snapshot during the job", table)
	}
	return err
}

// wasRestored reports whether the hbase:meta row of a region was deleted after since, and then written again.
// That is how restore_snapshot keeps a region. The delete marker lasts until hbase:meta's next major compaction.
func (c *Client) wasRestored(ctx context.Context, table TableName, since Generation) (bool, error) {
	cells, err := retryMetaScan(ctx, c, func() ([]hfile.Cell, error) {
		return c.scanMetaCells(ctx, table, &pb.Scan{
			Column:    []*pb.Column{{Family: []byte("info")}},
			TimeRange: &pb.TimeRange{From: new(uint64(since))},
			Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{0xff}}},
		})
	})
	var marker hfile.Cell // a family's marker sorts before its columns
	for _, cell := range cells {
		if cell.Type == hfile.DeleteFamily {
			marker = cell
		}
		isRegionInfo := cell.Type == hfile.Put && string(cell.Qualifier) == "regioninfo"
		if isRegionInfo && bytes.Equal(cell.Row, marker.Row) && cell.Timestamp > marker.Timestamp {
			return true, nil
		}
	}
	return false, err
}

func retryMetaScan[T any](ctx context.Context, c *Client, scan func() (T, error)) (result T, err error) {
	err = c.retryCall(ctx, func() (err error) {
		result, err = scan()
		if IsTransient(err) {
			c.meta.invalidate()
		}
		return err
	})
	return result, err
}
