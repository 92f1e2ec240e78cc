package stdlib

import (
	"encoding/binary"
	"math"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A resultCache is a two-generation cache. When the current generation is full, the previous one is evicted, so
// recently used entries survive.
type resultCache struct {
	currentGeneration, previousGeneration map[string]cacheEntry
	sizeBytes                             int // size of currentGeneration
}

type cacheEntry struct {
	results   []lua.Value
	sizeBytes int
}

const (
	generationBytes = 8 << 20
	cacheEntryBytes = 128
)

func (m *resultCache) addEntry(key string, entry cacheEntry) {
	m.sizeBytes += entry.sizeBytes
	if m.sizeBytes > generationBytes {
		m.previousGeneration = m.currentGeneration
		m.currentGeneration = map[string]cacheEntry{}
		m.sizeBytes = entry.sizeBytes
	}
	m.currentGeneration[key] = entry
}

func newCache(c *lua.Call) {
	function := c.Func(1)
	m := &resultCache{currentGeneration: map[string]cacheEntry{}}
	// Results cached before the function is frozen must be frozen with it.
	preFreezeResults := c.NewTable(0, 0)
	var cachedFunction lua.Value
	cachedFunction = c.NewFunction("cache", func(c *lua.Call) {
		key := appendCacheKey(c.Buffer(), c)
		entry, ok := m.currentGeneration[string(key)]
		if !ok {
			if entry, ok = m.previousGeneration[string(key)]; !ok {
				entry = computeEntry(c, function, lua.IsFrozen(cachedFunction), preFreezeResults)
				entry.sizeBytes += cacheEntryBytes + len(key)
			}
			m.addEntry(string(key), entry)
		}
		c.RecycleBuffer(key)
		for _, value := range entry.results {
			c.Push(value)
		}
	})
	c.Retain(cachedFunction, function)
	c.Retain(cachedFunction, preFreezeResults.Value())
	c.Push(cachedFunction)
}

// computeEntry calls function. If isShared is set, the results are persisted beyond the current row.
func computeEntry(c *lua.Call, function lua.Value, isShared bool, preFreezeResults *lua.Table) (entry cacheEntry) {
	if isShared {
		defer getJobVM(c).beginMemoizedCall()()
	}
	entry.results = c.CallAll(nil, function, c.Args(1)...)
	for i, value := range entry.results {
		entry.sizeBytes += c.SizeOf(value)
		if isShared || isScalar(value) {
			entry.results[i] = c.Persist(value)
		} else if c.Row() == nil || getJobVM(c).isFrozen {
			c.Append(preFreezeResults, value)
		}
	}
	return entry
}

func appendCacheKey(key []byte, c *lua.Call) []byte {
	for i, value := range c.Args(1) {
		if s, ok := lua.AsString(value); ok {
			c.Step(len(s) / 32)
			key = append(binary.AppendUvarint(append(key, 's'), uint64(len(s))), s...)
		} else if n, ok := lua.AsNumber(value); ok {
			key = binary.LittleEndian.AppendUint64(append(key, 'n'), math.Float64bits(n))
		} else if isScalar(value) {
			key = append(append(key, '='), value.String()...)
		} else {
			err := diag.Errorf("argument #%d is a %s, which is not a valid cache key", i+1, lua.TypeName(value))
			c.Abort(err.WithHint("pass the cached function only strings, numbers, booleans or nil"))
		}
	}
	return key
}

// beginMemoizedCall starts a call that runs only for the first row that needs its result. The caller must call end
// afterwards.
func (vm *VM) beginMemoizedCall() (end func()) {
	vm.memoizedCallDepth++
	return func() { vm.memoizedCallDepth-- }
}

// checkNotMemoized aborts the job if the function name is called in a memoized call, where its side effect would depend
// on row order.
func (vm *VM) checkNotMemoized(c *lua.Call, name string) {
	if vm.memoizedCallDepth > 0 && vm.isFrozen {
		c.Abort(diag.Errorf("%s was called by a cached function or while a library loaded, which happens only for "+
			"some rows", name).
			WithHint("return the value, and call %s from map; require libraries at the top level", name))
	}
}
