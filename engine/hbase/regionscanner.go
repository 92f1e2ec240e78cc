package hbase

import (
	"context"
	"time"

	"github.com/tsuna/gohbase/pb"
)

// maxScanReplyBytes limits a scan reply. Servers count their heap overhead against it, so replies are smaller.
const maxScanReplyBytes = 4 << 20

// A regionScanner is one scanner on one server. After an error other than throttling it is unusable.
type regionScanner struct {
	client *Client
	region Region
	scan   *pb.Scan

	id          *uint64 // the server's scanner id; nil until the scanner is opened
	sequence    uint64
	isExhausted bool
	// throttleCount is the number of consecutive throttled calls.
	throttleCount int
}

// fetchCells returns the next reply's cell block, which may be empty, and whether its last row may be partial.
func (s *regionScanner) fetchCells(ctx context.Context, maxRowCount uint32) (block []byte, isPartial bool, err error) {
	if string(s.region.Name) != metaRegionName {
		maxRowCount = min(maxRowCount, uint32(s.client.config.RowLimiter.maxRowsPerCall()))
	}
	request := &pb.ScanRequest{
		ScannerId: s.id, NextCallSeq: &s.sequence, NumberOfRows: &maxRowCount,
		ClientHandlesPartials: new(true), ClientHandlesHeartbeats: new(true),
	}
	if s.id == nil {
		request.Region, request.Scan = s.region.toSpecifier(), s.scan
	}
	var response pb.ScanResponse
	block, err = s.client.callServer(
		ctx,
		s.region.toEndpoint(),
		call{method: "Scan", request: request, response: &response},
	)
	if err != nil {
		return nil, false, err
	}
	if response.MoreResults == nil && response.MoreResultsInRegion == nil {
		// A server sends this empty response for a scanner that it has closed. It does not mean the end of the region.
		return nil, false, &regionTransitionError{s.region.Server + " has closed the scanner"}
	}
	if len(response.Results) > 0 {
		return nil, false, &connectionError{server: s.region.Server, cause: errMalformedReply}
	}
	if s.id == nil {
		s.id = response.ScannerId
	}
	s.sequence++
	s.throttleCount = 0
	s.isExhausted = isFalse(response.MoreResultsInRegion) || isFalse(response.MoreResults)
	flags := response.PartialFlagPerResult
	return block, len(flags) > 0 && flags[len(flags)-1], nil
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

// close releases the server's scanner asynchronously. If that fails, its lease expires.
func (s *regionScanner) close() {
	if s.id == nil || s.isExhausted {
		return
	}
	request := &pb.ScanRequest{ScannerId: s.id, CloseScanner: new(true), NumberOfRows: new(uint32(0))}
	closeCall := call{method: "Scan", request: request, response: &pb.ScanResponse{}, timeout: 5 * time.Second}
	go s.client.callServer(context.Background(), s.region.toEndpoint(), closeCall) //nolint:errcheck
}
