package extsort

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSortEntriesMatchesComparisonSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	for _, prefixLength := range []int{0, 7, 8, 30} {
		for _, recordCount := range []int{1, maxComparisonSortEntries, maxComparisonSortEntries + 1, 5000} {
			var arena []byte
			var entries []entry
			var expected []string
			for range recordCount {
				key := strings.Repeat("p", prefixLength)
				for range rng.IntN(12) {
					key += []string{"\x00", "\xff"}[rng.IntN(2)] // a zero byte equals the padding of a prefix
				}
				start := len(arena)
				arena = appendHeader(arena, key, "f", sequence{})
				entries = append(
					entries,
					entry{readKeyPrefix([]byte(key), 0), uint32(start), uint32(len(arena) - start)},
				)
				expected = append(expected, key)
			}
			sortEntries(arena, entries, make([]entry, len(entries)), 0)
			slices.Sort(expected)
			for i, sortEntry := range entries {
				if actual := string(sortEntry.record(arena).key()); actual != expected[i] {
					t.Fatalf("%d records: key %d is %q, expected %q", recordCount, i, actual, expected[i])
				}
			}
		}
	}
}
