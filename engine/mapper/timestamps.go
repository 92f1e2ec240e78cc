package mapper

import (
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const (
	// maxFutureOffset is how far ahead of the clock a timestamp may be. A later one would hide the table's ordinary
	// writes.
	maxFutureOffset = 24 * time.Hour
	// secondsWindow is the distance from the clock within which a --timestamp, read as seconds, is assumed to be
	// seconds.
	secondsWindow = 10 * 365 * 24 * time.Hour
)

// newFutureTimestampError returns the error for a timestamp above the limit. name is the flag or option that set it.
func newFutureTimestampError(name string, timestamp int64) error {
	return diag.Errorf("%s %d is over a day in the future, so it would hide later writes to the same cells",
		name, timestamp).
		WithHint("give milliseconds since 1970; if the value is intended, add --allow-future-timestamps")
}

// ComputeMaxTimestamp returns the Table.MaxTimestamp of a real table, given the clock in milliseconds.
func ComputeMaxTimestamp(clock int64) int64 { return clock + maxFutureOffset.Milliseconds() }

// CheckJobTimestamp returns an error if timestamp appears to be in seconds, or exceeds a nonzero maxTimestamp.
func CheckJobTimestamp(timestamp, clock, maxTimestamp int64) error {
	distance := timestamp - clock/1000
	switch {
	case max(distance, -distance) < int64(secondsWindow.Seconds()):
		return diag.Errorf("--timestamp %d is in seconds; read as milliseconds it is in January 1970, so stored "+
			"cells would hide the job's", timestamp).
			WithHint("give milliseconds: --timestamp %d000", timestamp)
	case maxTimestamp != 0 && timestamp > maxTimestamp:
		return newFutureTimestampError("--timestamp", timestamp)
	}
	return nil
}

// checkTimestamp returns an error if mutation exceeds MaxTimestamp. Copies and single-version deletes are exempt.
func (t *Table) checkTimestamp(mutation *stdlib.Mutation) error {
	deletesOneVersion := mutation.Type == hfile.Delete || mutation.Type == hfile.DeleteFamilyVersion
	if t.MaxTimestamp == 0 || mutation.Timestamp <= t.MaxTimestamp || mutation.Copied || deletesOneVersion {
		return nil
	}
	return stdlib.ArgumentError{Cause: newFutureTimestampError("ts", mutation.Timestamp)}
}

// readClock returns the cluster's current time. A YARN task starts long after Clock was read, so the local time is a
// lower bound too.
func (t *taskState) readClock() int64 {
	if t.FixedClock {
		return t.Clock
	}
	return max(t.Clock+time.Since(t.startTime).Milliseconds(), time.Now().UnixMilli())
}

// isInFuture reports whether timestamp is ahead of the cluster's clock by more than the permitted skew.
func (t *taskState) isInFuture(timestamp int64) bool {
	return timestamp >= max(t.Now, t.Clock) && timestamp > t.readClock()+hbase.MaxSkew.Milliseconds()
}
