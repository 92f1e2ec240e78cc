package hbase

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase/pb"
	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/hfile"
)

// A server executes the gets of one call serially, so several small calls finish sooner than one large call.
const (
	maxGetsPerCall     = 128
	maxConcurrentCalls = 8
)

// A GetResult is the outcome of GetRows for one key.
type GetResult struct {
	// IsFinal is false if the key has no result, because the reply exceeded maxBytes or the server returned an
	// exception that is not transient. GetVersions then returns the row, or the error that is specific to the key.
	IsFinal bool
	// Row is empty if the row does not exist. It shares no memory with other results.
	Row Page
	Err error
}

// GetRows reads up to maxVersions versions of each column of the rows with the given distinct keys, in multi-get calls.
// It retries transient failures, and discards the replies that would raise their total size above maxBytes.
func (c *Client) GetRows(ctx context.Context, table TableName, keys []string, maxVersions, maxBytes int) []GetResult {
	entry, _ := c.getLimits.LoadOrStore(table, new(batchLimit))
	g := &multiGet{
		client: c, table: table, keys: keys, maxVersions: uint32(maxVersions),
		limit: entry.(*batchLimit), results: make([]GetResult, len(keys)), errs: make([]error, len(keys)),
	}
	g.availableBytes.Store(int64(maxBytes))
	for i, key := range keys {
		if key == "" || len(key) > hfile.MaxRowLength {
			g.results[i].IsFinal = true // no row can have a key of this length
		} else {
			g.pending = append(g.pending, i)
		}
	}
	slices.SortFunc(g.pending, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	for len(g.pending) > 0 {
		if err := c.retryOnTable(ctx, table, func() error { return g.fetchPending(ctx) }); err != nil {
			err = c.translateError(err, table, Read)
			for _, i := range g.pending {
				g.results[i] = GetResult{IsFinal: true, Err: err}
			}
			break
		}
	}
	return g.results
}

// A multiGet is the state of one GetRows. Concurrent calls write disjoint elements of results and errs.
type multiGet struct {
	client         *Client
	table          TableName
	keys           []string
	maxVersions    uint32
	limit          *batchLimit
	availableBytes atomic.Int64
	// throttled is set by the first throttled call of an attempt. The remaining calls are then not sent.
	throttled atomic.Pointer[error]

	pending []int // indexes into keys, in key order
	results []GetResult
	errs    []error // of the latest attempt at each key
}

// A getCall is the keys of one Multi call. They may be in several regions of one server.
type getCall struct {
	regions  []regionKeys
	keyCount int
}

type regionKeys struct {
	region     Region
	keyIndexes []int
}

// fetchPending makes one attempt at each pending key, and keeps those with a transient error pending. It returns one
// such error, or nil if the remaining keys can be sent again without backoff.
func (g *multiGet) fetchPending(ctx context.Context) error {
	clear(g.errs)
	g.throttled.Store(nil)
	var group errgroup.Group
	group.SetLimit(maxConcurrentCalls)
	maxKeyCount := 0
	for _, plannedCall := range g.planCalls(ctx) {
		maxKeyCount = max(maxKeyCount, plannedCall.keyCount)
		group.Go(func() error {
			g.sendCall(ctx, plannedCall)
			return nil
		})
	}
	_ = group.Wait() // the errors are in g.errs

	hasProgress := slices.ContainsFunc(g.pending, func(i int) bool { return g.results[i].IsFinal })
	if hasProgress {
		g.client.lastSuccess.Store(time.Now().UnixNano())
	}
	g.pending = slices.DeleteFunc(
		g.pending,
		func(i int) bool { return g.results[i].IsFinal || !IsTransient(g.errs[i]) },
	)
	var throttled error
	for _, i := range g.pending {
		switch err := g.errs[i]; {
		case isThrottled(err):
			throttled = err
		case !hasProgress || !isResultTooLarge(err):
			return err // err takes precedence, because it invalidates the region locations
		}
	}
	// The limit is lowered only if no call was admitted, which suggests that one call exceeds the quota.
	if throttled != nil && hasProgress {
		return g.client.waitForQuota(ctx, throttled)
	}
	g.limit.update(maxKeyCount, throttled)
	return throttled
}

// isResultTooLarge reports whether a server skipped a get because the reply had reached
// hbase.server.scanner.max.result.size.
func isResultTooLarge(err error) bool {
	remoteErr, ok := errors.AsType[*RemoteError](err)
	return ok && remoteErr.Class == "MultiActionResultTooLarge"
}

// planCalls groups the pending keys by server and region.
func (g *multiGet) planCalls(ctx context.Context) (calls []*getCall) {
	regions, err := g.client.getCachedRegions(ctx, g.table)
	maxKeysPerCall := min(maxGetsPerCall, g.limit.get())
	lastCalls := map[string]*getCall{} // by server
	for _, i := range g.pending {
		if err != nil {
			g.errs[i] = err
			continue
		}
		var region Region
		region, g.errs[i] = findRegion(regions, g.table, []byte(g.keys[i]))
		if g.errs[i] != nil {
			continue
		}
		plannedCall := lastCalls[region.Server]
		if plannedCall == nil || plannedCall.keyCount == maxKeysPerCall {
			plannedCall = new(getCall)
			lastCalls[region.Server] = plannedCall
			calls = append(calls, plannedCall)
		}
		if regionCount := len(
			plannedCall.regions,
		); regionCount == 0 ||
			!bytes.Equal(plannedCall.regions[regionCount-1].region.Name, region.Name) {
			plannedCall.regions = append(plannedCall.regions, regionKeys{region: region})
		}
		last := &plannedCall.regions[len(plannedCall.regions)-1]
		last.keyIndexes = append(last.keyIndexes, i)
		plannedCall.keyCount++
	}
	return calls
}

func (g *multiGet) sendCall(ctx context.Context, plannedCall *getCall) {
	if throttled := g.throttled.Load(); throttled != nil {
		g.failCall(plannedCall, *throttled)
		return
	}
	var response pb.MultiResponse
	block, err := g.client.callServer(ctx, plannedCall.regions[0].region.toEndpoint(), call{
		method: "Multi", request: g.newRequest(plannedCall), response: &response, reserveReply: g.reserveBytes,
	})
	if err == nil {
		err = g.readResponse(plannedCall, &response, block)
	}
	if err != nil {
		g.failCall(plannedCall, err)
	}
	for _, regionGroup := range plannedCall.regions { // a quota rejects all actions of a region together
		if regionErr := g.errs[regionGroup.keyIndexes[0]]; isThrottled(regionErr) {
			g.throttled.Store(&regionErr)
		}
	}
}

func (g *multiGet) failCall(plannedCall *getCall, err error) {
	for _, regionGroup := range plannedCall.regions {
		for _, i := range regionGroup.keyIndexes {
			g.results[i], g.errs[i] = GetResult{}, err
		}
	}
}

func (g *multiGet) reserveBytes(size int) bool { return g.availableBytes.Add(-int64(size)) >= 0 }

// newRequest numbers the actions of each region by their position in its keyIndexes.
func (g *multiGet) newRequest(plannedCall *getCall) *pb.MultiRequest {
	request := new(pb.MultiRequest)
	for _, regionGroup := range plannedCall.regions {
		slab := make([]struct {
			action pb.Action
			get    pb.Get
			index  uint32
		}, len(regionGroup.keyIndexes))
		regionAction := &pb.RegionAction{
			Region: regionGroup.region.toSpecifier(),
			Action: make([]*pb.Action, len(slab)),
		}
		for position, i := range regionGroup.keyIndexes {
			entry := &slab[position]
			entry.index = uint32(position)
			entry.get = pb.Get{Row: []byte(g.keys[i]), MaxVersions: &g.maxVersions}
			entry.action = pb.Action{Index: &entry.index, Get: &entry.get}
			regionAction.Action[position] = &entry.action
		}
		request.RegionAction = append(request.RegionAction, regionAction)
	}
	return request
}

// readResponse stores the result or error of each key. block has the cells of all results, in the response's order.
// If it returns an error, all results of the call are invalid.
func (g *multiGet) readResponse(plannedCall *getCall, response *pb.MultiResponse, block []byte) error {
	server := plannedCall.regions[0].region.Server
	malformed := &connectionError{server: server, cause: errMalformedReply}
	if len(response.RegionActionResult) != len(plannedCall.regions) {
		return malformed
	}
	for regionIndex, regionResult := range response.RegionActionResult {
		keyIndexes := plannedCall.regions[regionIndex].keyIndexes
		regionErr := parseActionException(server, regionResult.Exception)
		for _, i := range keyIndexes {
			g.errs[i] = regionErr
		}
		for _, action := range regionResult.ResultOrException {
			if action.Index == nil || int(action.GetIndex()) >= len(keyIndexes) {
				return malformed
			}
			i := keyIndexes[action.GetIndex()]
			g.errs[i] = parseActionException(server, action.Exception)
			if action.Result == nil || len(action.Result.Cell) > 0 {
				continue
			}
			size, cellCount := measureRow(block, []byte(g.keys[i]))
			if cellCount != int(action.Result.GetAssociatedCellCount()) {
				return malformed
			}
			row := Page{block: bytes.Clone(block[:size]), rowCount: min(cellCount, 1), cellCount: cellCount}
			g.results[i] = GetResult{IsFinal: g.errs[i] == nil, Row: row}
			block = block[size:]
		}
	}
	if len(block) > 0 {
		return malformed
	}
	return nil
}
