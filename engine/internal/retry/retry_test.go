package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	testPolicy   = Policy{InitialDelay: time.Second, MaxDelay: 4 * time.Second, Multiplier: 2}
	errTransient = errors.New("transient")
)

func TestRunStopsAtTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var actual []float64
		err := testPolicy.Run(t.Context(), 12*time.Second, func() error {
			actual = append(actual, time.Since(start).Seconds())
			return errTransient
		})
		if expected := []float64{0, 1, 3, 7, 11}; !errors.Is(err, errTransient) || !slices.Equal(actual, expected) {
			t.Errorf("attempts at %v seconds with error %v, expected %v and errTransient", actual, err, expected)
		}
	})
}

func TestRunStopsAtPermanentError(t *testing.T) {
	attemptCount := 0
	err := testPolicy.Run(t.Context(), 0, func() error {
		attemptCount++
		return Permanent(errTransient)
	})
	if err == nil || err.Error() != errTransient.Error() || attemptCount != 1 {
		t.Errorf("Run returned %v after %d attempts, expected unwrapped errTransient after 1", err, attemptCount)
	}
}

func TestCancellationReturnsCause(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	for _, err := range []error{Sleep(ctx, time.Hour), testPolicy.Run(ctx, 0, func() error { return errTransient })} {
		if !errors.Is(err, cause) {
			t.Errorf("Sleep or Run with a canceled context returned %v, expected %v", err, cause)
		}
	}
}

func TestBackoffReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		delays := testPolicy.NewBackoff()
		err := errors.Join(delays.Wait(t.Context()), delays.Wait(t.Context()))
		delays.Reset()
		err = errors.Join(err, delays.Wait(t.Context()))
		if elapsed := time.Since(start); err != nil || elapsed != 4*time.Second {
			t.Errorf("slept for %s with error %v, expected 4s", elapsed, err)
		}
	})
}
