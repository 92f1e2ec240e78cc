package hbase

import (
	"context"
	"errors"
	"time"

	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// A server that is stopping, or has lost a DataNode, throws arbitrary exceptions, so unknown ones are retried too.
	maxUnknownErrorAttempts = 8
	// One attempt can take longer than the retry timeout, so a minimum number of attempts applies too.
	minAttempts          = 4
	notificationInterval = 15 * time.Second
)

func (c *Client) retryCall(ctx context.Context, attempt func() error) error {
	return c.retryWithTimeout(ctx, c.config.RetryTimeout, attempt)
}

// retryWithTimeout repeats attempt while its errors are transient, until timeout has passed since the first failure.
func (c *Client) retryWithTimeout(ctx context.Context, timeout time.Duration, attempt func() error) error {
	var firstFailure time.Time
	attemptCount, unknownErrorCount := 0, 0
	policy := retry.RPC
	policy.MaxDelay = min(policy.MaxDelay, timeout/4)
	return policy.Run(ctx, 0, func() error {
		err := attempt()
		if err == nil {
			return nil
		}
		attemptCount++
		if attemptCount == 1 {
			firstFailure = time.Now()
		}
		elapsed := time.Since(firstFailure)
		if isThrottled(err) { // concurrent calls that succeed show that the quota admits this client
			elapsed = min(elapsed, time.Since(time.Unix(0, c.lastSuccess.Load())))
		}
		var remoteErr *RemoteError
		switch {
		case !IsTransient(err):
			unknownErrorCount++
			if !errors.As(err, &remoteErr) || remoteErr.isPermanent && remoteErr.Class != "ScannerResetException" ||
				unknownErrorCount == maxUnknownErrorAttempts {
				return retry.Permanent(err)
			}
		case elapsed > timeout && (attemptCount >= minAttempts || timeout <= initialConnectTimeout):
			return retry.Permanent(diag.Errorf("gave up after %s: %w", elapsed.Round(time.Second), err).
				WithHint("check that the cluster is healthy and that this machine can reach its servers, then run " +
					"this again"))
		case elapsed > notificationInterval:
			c.notifyRetry(err)
		}
		if isThrottled(err) {
			if err := c.waitForQuota(ctx, err); err != nil {
				return retry.Permanent(err)
			}
		}
		return err
	})
}

// waitForQuota sleeps for the interval that the server gave in throttled.
func (c *Client) waitForQuota(ctx context.Context, throttled error) error {
	interval := parseWaitInterval(throttled)
	if interval > notificationInterval {
		c.notifyRetry(throttled)
	}
	return retry.Sleep(ctx, interval)
}

func (c *Client) notifyRetry(cause error) {
	last, now := c.lastNotification.Load(), time.Now().UnixNano()
	isDue := c.config.OnRetry != nil && now-last > int64(notificationInterval)
	if isDue && c.lastNotification.CompareAndSwap(last, now) {
		c.config.OnRetry(cause)
	}
}

// retryOnTable is retryCall for calls to the regions of table. After a failure it reloads the region locations. It
// stops if the table is disabled or dropped, which a region server reports like a region move.
func (c *Client) retryOnTable(ctx context.Context, table TableName, attempt func() error) error {
	failureCount := 0
	return c.retryCall(ctx, func() error {
		err := attempt()
		if err == nil {
			c.lastSuccess.Store(time.Now().UnixNano())
		}
		if !IsTransient(err) || isThrottled(err) {
			return err
		}
		var remoteErr *RemoteError
		if !errors.As(err, &remoteErr) || remoteErr.Class != "RegionTooBusyException" {
			c.regions.getEntry(table).invalidate()
		}
		failureCount++
		if failureCount%3 == 0 {
			stateErr := c.checkEnabledOnce(ctx, table)
			if errors.Is(stateErr, ErrDisabled) || errors.Is(stateErr, ErrNoTable) {
				return stateErr
			}
		}
		return err
	})
}

// pollUntilDone calls isDone with growing delays until it returns true or an error, or until timeout.
func pollUntilDone(ctx context.Context, timeout time.Duration, operation string, isDone func() (bool, error)) error {
	return retry.Poll.Run(ctx, timeout, func() error {
		finished, err := isDone()
		if err != nil {
			return retry.Permanent(err)
		}
		if !finished {
			return diag.Errorf("%s has not finished in %s", operation, timeout).
				WithHint("see the master's log, and list_procedures in the HBase shell")
		}
		return nil
	})
}
