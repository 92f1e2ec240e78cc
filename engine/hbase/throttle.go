package hbase

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// isThrottled reports whether a server rejected a call, without executing it, because of a throttle quota.
func isThrottled(err error) bool {
	remoteErr, ok := errors.AsType[*RemoteError](err)
	return ok && (remoteErr.Class == "RpcThrottlingException" || remoteErr.Class == "ThrottlingException")
}

var (
	waitIntervalPattern = regexp.MustCompile(`([\d.]+)(hr|min|sec|ms)`)
	waitUnits           = map[string]time.Duration{
		"hr": time.Hour, "min": time.Minute, "sec": time.Second, "ms": time.Millisecond,
	}
)

// parseWaitInterval returns the delay in a throttling exception, such as "... exceeded - wait 1min, 2sec, 5ms".
func parseWaitInterval(err error) (interval time.Duration) {
	remoteErr, ok := errors.AsType[*RemoteError](err)
	if !ok {
		return 0
	}
	for _, match := range waitIntervalPattern.FindAllStringSubmatch(remoteErr.Message, -1) {
		unitCount, _ := strconv.ParseFloat(match[1], 64) // a malformed count is 0
		interval += time.Duration(unitCount * float64(waitUnits[match[2]]))
	}
	return interval
}

// A batchLimit is the maximum number of actions in a call. It adapts to throttling, because a server never admits a
// batch that exceeds a whole quota period. The zero value has no limit.
type batchLimit struct {
	mu          sync.Mutex
	actionCount int
}

func (l *batchLimit) get() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.actionCount, math.MaxInt)
}

// update halves the limit if err shows that a batch of batchSize was throttled, and raises it after a full batch.
func (l *batchLimit) update(batchSize int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case isThrottled(err):
		l.actionCount = min(cmp.Or(l.actionCount, math.MaxInt), max(1, batchSize/2))
	case err == nil && l.actionCount > 0 && batchSize >= l.actionCount:
		l.actionCount += 1 + l.actionCount/8
	}
}

// cutBatch returns the mutation count and row count of the next call to region. It never splits a row.
func cutBatch(mutations []Mutation, region Region, maxMutations, maxRows int) (mutationCount, rowCount int) {
	for i, mutation := range mutations {
		if i > 0 && bytes.Equal(mutation.Row, mutations[i-1].Row) {
			continue
		}
		if i > 0 && (i >= maxMutations || rowCount >= maxRows || !region.Contains(mutation.Row)) {
			return i, rowCount
		}
		rowCount++
	}
	return len(mutations), rowCount
}

// A RowLimiter caps the rows per second that the clients which share it scan and write. A nil RowLimiter has no limit.
type RowLimiter struct {
	limiter *rate.Limiter
}

// NewRowLimiter returns a limiter of rowsPerSecond, or nil if that is 0.
func NewRowLimiter(rowsPerSecond float64) *RowLimiter {
	const callsPerSecond = 10
	if rowsPerSecond <= 0 {
		return nil
	}
	burst := int(min(max(1, rowsPerSecond/callsPerSecond), math.MaxInt32))
	return &RowLimiter{rate.NewLimiter(rate.Limit(rowsPerSecond), burst)}
}

// maxRowsPerCall keeps calls small enough for the servers to see an even rate.
func (l *RowLimiter) maxRowsPerCall() int {
	if l == nil {
		return math.MaxInt32
	}
	return l.limiter.Burst()
}

// waitForRows blocks until the rate permits rowCount more rows.
func (l *RowLimiter) waitForRows(ctx context.Context, rowCount int) error {
	for l != nil && rowCount > 0 {
		tokenCount := min(rowCount, l.limiter.Burst())
		if err := l.limiter.WaitN(ctx, tokenCount); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		rowCount -= tokenCount
	}
	return nil
}

// waitForPages blocks until the rate permits the rows of pages.
func (l *RowLimiter) waitForPages(ctx context.Context, pages []Page) error {
	rowCount := 0
	for _, page := range pages {
		rowCount += page.rowCount
	}
	return l.waitForRows(ctx, rowCount)
}

// canResume reports whether the open scanner can repeat the call that failed with err. A throttled call does not
// advance the scanner. It is reopened after a few attempts anyway, since a server's estimate of a call's cost
// grows with the scanner's age and may exceed the quota. A large partial row gets more attempts, as reopening drops it.
func (cursor *scanCursor) canResume(err error) bool {
	const minAttempts, bytesPerAttempt = 3, 16 << 10
	if !isThrottled(err) || cursor.scanner == nil || cursor.scanner.id == nil {
		return false
	}
	cursor.scanner.throttleCount++
	return cursor.scanner.throttleCount <= minAttempts+len(cursor.partialRow.block)/bytesPerAttempt
}
