// Package retry defines the engine's backoff policies, a cancelable sleep, and grace periods after cancellation.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// A Policy is a sequence of exponentially growing delays.
type Policy struct {
	InitialDelay, MaxDelay time.Duration
	Multiplier             float64
	// Jitter is the maximum random deviation of a delay, as a fraction of it.
	Jitter float64
}

var (
	// RPC is for calls that many goroutines retry concurrently, so it has jitter.
	RPC = Policy{InitialDelay: 20 * time.Millisecond, MaxDelay: 2 * time.Second, Multiplier: 1.8, Jitter: 0.3}
	// Failover is for waiting until a NameNode or a region is available again.
	Failover = Policy{InitialDelay: 50 * time.Millisecond, MaxDelay: 3 * time.Second, Multiplier: 2}
	// Poll is for status requests. Its delays grow slowly, so that completion is detected early.
	Poll = Policy{InitialDelay: 20 * time.Millisecond, MaxDelay: time.Second, Multiplier: 1.2}
)

// WithDelays returns a copy of p with the given InitialDelay and MaxDelay.
func (p Policy) WithDelays(initialDelay, maxDelay time.Duration) Policy {
	p.InitialDelay = initialDelay
	p.MaxDelay = maxDelay
	return p
}

// Run calls attempt until it returns nil or a Permanent error, or until the next attempt would start after timeout.
// A timeout of 0 is no limit. Run returns the error of the last attempt, or the cause of ctx's cancellation.
func (p Policy) Run(ctx context.Context, timeout time.Duration, attempt func() error) error {
	operation := func() (struct{}, error) { return struct{}{}, attempt() }
	_, err := backoff.Retry(
		ctx,
		operation,
		backoff.WithBackOff(p.NewBackoff().delays),
		backoff.WithMaxElapsedTime(timeout),
	)
	return backoff.LastError(err)
}

// Permanent wraps err so that Policy.Run returns it without another attempt. It returns nil if err is nil.
func Permanent(err error) error { return backoff.Permanent(err) }

// A Backoff is a position in the delays of a Policy, for a loop with its own termination condition.
type Backoff struct{ delays *backoff.ExponentialBackOff }

// NewBackoff returns a Backoff at p.InitialDelay.
func (p Policy) NewBackoff() Backoff {
	delays := &backoff.ExponentialBackOff{
		InitialInterval:     p.InitialDelay,
		MaxInterval:         p.MaxDelay,
		Multiplier:          p.Multiplier,
		RandomizationFactor: p.Jitter,
	}
	delays.Reset()
	return Backoff{delays}
}

// Wait sleeps for the next delay.
func (b Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.delays.NextBackOff()) }

// Reset returns to the initial delay.
func (b Backoff) Reset() { b.delays.Reset() }

// Sleep returns nil after duration, or the cause of ctx's cancellation if that is earlier.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

// WithGracePeriod returns a context that is cancelled gracePeriod after ctx, or gracePeriod from now if ctx is already
// cancelled. The caller must call release.
func WithGracePeriod(ctx context.Context, gracePeriod time.Duration) (extended context.Context, release func()) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return extended, func() {
		stopWatching()
		cancel()
	}
}
