// Package memory divides --memory among the consumers in one process.
package memory

import (
	"runtime/debug"

	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/lua"
)

// MinLimit is the smallest limit, in bytes, under which a job can run.
const MinLimit = 64 << 20

const (
	// processOverhead is the size of the binary's and the runtime's pages, which the GC's limit does not cover.
	processOverhead = 24 << 20
	// workerOverhead is the size of a worker's VM, its share of the queued batches, and its file buffers.
	workerOverhead = 6 << 20
	// A small sort buffer fits the CPU cache but produces more runs to merge, so its size grows with the limit.
	minSortBuffer = 2 << 20
	maxSortBuffer = 2 << 30
)

// A Budget is a worker count and the memory of each worker.
type Budget struct {
	Workers   int
	PerWorker mapper.Memory
}

// LimitHeap sets the GC's soft limit. A large row, or the state of a sequential script, may use the two fifths of it
// that ComputeBudget leaves unassigned.
func LimitHeap(limit int64) {
	debug.SetMemoryLimit(limit - processOverhead)
	lua.SetMemoryLimit((limit - processOverhead) * 2 / 5)
}

// ReduceGCFrequency is LimitHeap for a process without sort buffers. Its heap is so small that the default GOGC would
// double the CPU time.
func ReduceGCFrequency(limit int64) {
	LimitHeap(limit)
	debug.SetGCPercent(400)
}

// GetLookupLimit returns the part of limit that lookups may use.
func GetLookupLimit(limit int64) int64 { return limit / 2 }

// ComputeBudget assigns three fifths of the memory not used by lookups to sorting. It returns fewer than maxWorkers
// workers only if their minimum buffers would exceed limit.
func ComputeBudget(limit, lookupBytes int64, maxWorkers int) Budget {
	availableBytes := (limit - processOverhead - lookupBytes) * 3 / 5
	workerCount := max(min(int64(maxWorkers), availableBytes/(workerOverhead+minSortBuffer)), 1)
	workerBytes := max(availableBytes/workerCount-workerOverhead, minSortBuffer)
	sortBufferBytes := min(max(min(workerBytes, limit/16), minSortBuffer), maxSortBuffer)
	return Budget{
		Workers:   int(workerCount),
		PerWorker: mapper.Memory{Sort: sortBufferBytes, Retain: workerBytes - sortBufferBytes},
	}
}
