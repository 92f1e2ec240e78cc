package extsort

import (
	"cmp"
	"runtime"
	"slices"
)

// An entry is the sort element for one record of an arena.
type entry struct {
	prefix       uint64 // 8 bytes of the record's key
	offset, size uint32
}

const (
	entrySize = 16
	// maxPrefetchedEntries keeps the prefetched keys within the L2 cache.
	maxPrefetchedEntries = 2048
	// maxComparisonSortEntries is the entry count up to which a comparison sort is faster than a radix sort.
	maxComparisonSortEntries = 64
)

func (e entry) record(arena []byte) record { return arena[e.offset : e.offset+e.size] }

// sortEntries sorts entries by key and family. All keys share their first depth bytes, and each prefix holds the next
// 8. On return, entries with equal keys have equal prefixes.
func sortEntries(arena []byte, entries, buffer []entry, depth int) {
	if len(entries) <= maxComparisonSortEntries {
		compareSort(arena, entries)
		return
	}
	radixSort(entries, buffer[:len(entries)])
	for len(entries) > 1 {
		tieCount := 1
		for tieCount < len(entries) && entries[tieCount].prefix == entries[0].prefix {
			tieCount++
		}
		if tieCount > 1 {
			prefetchKeys(arena, entries[:min(tieCount, maxPrefetchedEntries)])
			sortTies(arena, entries[:tieCount], buffer, depth+8)
		}
		entries = entries[tieCount:]
	}
}

// sortTies sorts entries whose zero-padded keys share their first depth bytes.
func sortTies(arena []byte, entries, buffer []entry, depth int) {
	if len(entries) > maxComparisonSortEntries {
		commonPrefix, maxKeyLength := entries[0].record(arena).key(), 0
		for _, e := range entries {
			key := e.record(arena).key()
			commonPrefix = commonPrefix[:countCommonPrefix(commonPrefix, key)]
			maxKeyLength = max(maxKeyLength, len(key))
		}
		depth = max(depth, len(commonPrefix))
		if depth < maxKeyLength {
			for i, e := range entries {
				entries[i].prefix = readKeyPrefix(e.record(arena).key(), depth)
			}
			sortEntries(arena, entries, buffer, depth)
			return
		}
	}
	compareSort(arena, entries)
}

// prefetchKeys loads the keys of entries into the CPU cache. Unlike in a sort, the cache misses overlap.
func prefetchKeys(arena []byte, entries []entry) {
	var checksum byte
	for _, e := range entries {
		checksum += arena[e.offset] + arena[e.offset+e.size/2]
	}
	runtime.KeepAlive(checksum)
}

func compareSort(arena []byte, entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return compareRecords(a.record(arena), b.record(arena))
	})
}

// radixSort is a stable LSD radix sort by prefix. It skips the byte positions at which all entries are equal.
func radixSort(entries, buffer []entry) {
	var counts [8][256]uint32
	for _, e := range entries {
		keyPrefix := e.prefix
		counts[0][byte(keyPrefix)]++
		counts[1][byte(keyPrefix>>8)]++
		counts[2][byte(keyPrefix>>16)]++
		counts[3][byte(keyPrefix>>24)]++
		counts[4][byte(keyPrefix>>32)]++
		counts[5][byte(keyPrefix>>40)]++
		counts[6][byte(keyPrefix>>48)]++
		counts[7][byte(keyPrefix>>56)]++
	}
	source, destination := entries, buffer
	for i := range counts {
		bucketOffsets := &counts[i]
		shift := uint(8*i) & 63
		if int(bucketOffsets[byte(source[0].prefix>>shift)]) == len(source) {
			continue
		}
		var sum uint32
		for b, tieCount := range bucketOffsets {
			bucketOffsets[b], sum = sum, sum+tieCount
		}
		for _, e := range source {
			b := byte(e.prefix >> shift)
			destination[bucketOffsets[b]] = e
			bucketOffsets[b]++
		}
		source, destination = destination, source
	}
	if &source[0] != &entries[0] {
		copy(entries, source)
	}
}
