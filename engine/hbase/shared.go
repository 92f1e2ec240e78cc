package hbase

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// A cachedValue is fetched once for all concurrent callers, and cached until it is invalidated.
type cachedValue[T any] struct {
	value  atomic.Pointer[T]
	flight singleflight.Group
}

// get returns the cached value if isValid is nil or accepts it, and otherwise calls fetch. Concurrent callers share one
// fetch and its result, so they wait for a connection timeout only once.
func (s *cachedValue[T]) get(ctx context.Context, isValid func(T) bool, fetch func() (T, error)) (T, error) {
	type fetchResult struct {
		value     T
		cancelled bool
	}
	for {
		if cached := s.value.Load(); cached != nil && (isValid == nil || isValid(*cached)) {
			return *cached, nil
		}
		flight := s.flight.DoChan("", func() (any, error) {
			value, err := fetch()
			if err == nil {
				s.value.Store(&value)
			}
			return fetchResult{value, err != nil && ctx.Err() != nil}, err
		})
		select {
		case <-ctx.Done():
			var zero T
			return zero, context.Cause(ctx)
		case result := <-flight:
			// A fetch that failed because another caller's context was canceled is repeated.
			if fetched := result.Val.(fetchResult); !fetched.cancelled || ctx.Err() != nil {
				return fetched.value, result.Err
			}
		}
	}
}

func (s *cachedValue[T]) invalidate() { s.value.Store(nil) }

type cachedValueMap[K comparable, T any] struct {
	entries sync.Map
}

func (m *cachedValueMap[K, T]) getEntry(key K) *cachedValue[T] {
	entry, ok := m.entries.Load(key)
	if !ok {
		entry, _ = m.entries.LoadOrStore(key, new(cachedValue[T]))
	}
	return entry.(*cachedValue[T])
}
