package main

import "testing"

func TestGeneratedKeysAreDistinctAndShuffled(t *testing.T) {
	for _, rowCount := range []int{1, 2, 1000, 1024, 100_003} {
		order, seen, ascentCount := newPermutation(rowCount), map[int]bool{}, 0
		for i := range rowCount {
			seen[computeKey(order(i), rowCount)] = true
			if i > 0 && order(i) > order(i-1) {
				ascentCount++
			}
		}
		if len(seen) != rowCount ||
			rowCount >= 1000 && (ascentCount < rowCount*45/100 || ascentCount > rowCount*55/100) {
			t.Errorf("newPermutation(%d) produced %d distinct keys and %d ascents; expected no duplicates and "+
				"45-55%% ascents", rowCount, len(seen), ascentCount)
		}
	}
}
