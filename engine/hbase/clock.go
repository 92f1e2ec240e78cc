package hbase

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/lua/diag"
)

// No RPC returns a region server's time without a write. But each server timestamps the load report that it sends to
// the master every few seconds, and reading those needs no grant. A report's timestamp is a lower bound of the server's
// clock, and one that is newer than the measurement's start is an upper bound of its earlier writes.
const (
	reportPollInterval = 25 * time.Millisecond
	// reportGracePeriod is the maximum delay of a load report before its server is considered dead.
	reportGracePeriod = 1500 * time.Millisecond
	// MaxSkew is the clock difference at which the master rejects a region server.
	MaxSkew = 30 * time.Second
)

// ReadClock returns the cluster's time in milliseconds: no later than the clock of any region server, and no earlier
// than a write that finished before the first ReadClock call. That call can take as long as the servers' report
// interval, three seconds by default, unless they run on this machine. It writes nothing.
func (c *Client) ReadClock(ctx context.Context) (int64, error) {
	offset, err := c.clockOffset.get(ctx, nil, func() (time.Duration, error) {
		return measureClockOffset(ctx, func() ([]serverReport, error) { return c.fetchServerReports(ctx) })
	})
	return time.Now().Add(offset).UnixMilli(), err
}

// A serverReport is a region server's latest load report to the master.
type serverReport struct {
	server    string
	isLocal   bool // the server's host name is that of this machine
	timestamp time.Time
	interval  time.Duration
}

func (c *Client) fetchServerReports(ctx context.Context) (reports []serverReport, err error) {
	request := newStatusRequest(hbasepb.GetClusterStatusRequest_LIVE_SERVERS)
	var response pb.GetClusterStatusResponse
	if err := c.callMaster(ctx, "GetClusterStatus", request, &response); err != nil {
		return nil, fmt.Errorf("reading the cluster's clock: %w", err)
	}
	localHostname, _ := os.Hostname()
	for _, server := range response.GetClusterStatus().GetLiveServers() {
		reportStart, reportEnd := int64(
			server.ServerLoad.GetReportStartTime(),
		), int64(
			server.ServerLoad.GetReportEndTime(),
		)
		if reportStart == 0 {
			// The server has not reported yet, and the timestamp is the master's time at its registration.
			reportStart = reportEnd - 3000
		}
		host := server.Server.GetHostName()
		reports = append(reports, serverReport{
			server:    formatServerAddress(server.Server),
			isLocal:   host == "localhost" || strings.EqualFold(host, localHostname),
			timestamp: time.UnixMilli(reportEnd),
			interval:  time.Duration(reportEnd-reportStart) * time.Millisecond,
		})
	}
	if len(reports) == 0 {
		return nil, diag.Errorf("the cluster has no live region server").
			WithHint("start them, then run this again")
	}
	return reports, nil
}

// sharesLocalClock also checks the timestamp, since a container or a tunnel can give a remote server a local name.
func (r serverReport) sharesLocalClock(now time.Time) bool {
	age := now.Sub(r.timestamp)
	return r.isLocal && age >= 0 && age <= r.interval+reportGracePeriod
}

// measureClockOffset returns a lower bound of the slowest server's time minus the local time. It blocks until that
// server's clock has passed the fastest server's time at the start of the call.
func measureClockOffset(ctx context.Context, readReports func() ([]serverReport, error)) (time.Duration, error) {
	initialReports, err := readReports()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if !slices.ContainsFunc(initialReports, func(report serverReport) bool { return !report.sharesLocalClock(start) }) {
		return 0, nil
	}
	pendingServers := map[string]time.Time{}
	var maxInterval time.Duration
	for _, report := range initialReports {
		pendingServers[report.server] = report.timestamp
		maxInterval = max(maxInterval, report.interval)
	}

	var offsets []time.Duration // a lower bound of each server's clock offset
	var maxStartTime time.Time  // an upper bound of all clocks at start
	for pollTime := start; len(pendingServers) > 0 && time.Since(start) < maxInterval+reportGracePeriod; {
		if err := retry.Sleep(ctx, max(reportPollInterval, time.Since(pollTime))); err != nil {
			return 0, err
		}
		previousPollTime := pollTime
		pollTime = time.Now()
		reports, err := readReports()
		if err != nil {
			return 0, err
		}
		for _, report := range reports {
			if previous, ok := pendingServers[report.server]; ok && report.timestamp.After(previous) {
				delete(pendingServers, report.server)
				offsets = append(offsets, time.Until(report.timestamp))
				// The report is newer than the previous poll, which bounds the server's time at start.
				if timeAtStart := report.timestamp.Add(
					reportPollInterval - previousPollTime.Sub(start),
				); timeAtStart.After(
					maxStartTime,
				) {
					maxStartTime = timeAtStart
				}
			}
		}
	}
	if len(offsets) == 0 {
		return 0, diag.Errorf("can't read the cluster's clock: no region server is reporting to the master").
			WithHint("check the cluster's health, or give --timestamp")
	}
	minOffset := slices.Min(offsets)
	lag := time.Until(maxStartTime) - minOffset
	if lag > MaxSkew {
		skew := (slices.Max(offsets) - minOffset).Round(time.Second)
		return 0, diag.Errorf("the clocks of the region servers differ by about %s (limit %s)", skew, MaxSkew).
			WithHint("synchronise them, or give --timestamp")
	}
	return minOffset, retry.Sleep(ctx, lag)
}
