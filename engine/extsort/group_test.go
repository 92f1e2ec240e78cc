package extsort

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/stdlib"
)

type groupedValue struct {
	key   string
	order byte
	value string
}

func generateGroupedValues(rng *rand.Rand) []groupedValue {
	maxKeyLength := []int{0, 2, 10}[rng.IntN(3)]
	values := make([]groupedValue, rng.IntN(3000))
	for i := range values {
		key := make([]byte, rng.IntN(maxKeyLength+1))
		for j := range key {
			key[j] = "\x00\x01\xff"[rng.IntN(3)] // the bytes of the escape and the terminator
		}
		values[i] = groupedValue{string(key), byte(rng.IntN(3)), fmt.Sprint(i)}
	}
	return values
}

// sortGroupedValues adds batches of values to several buffers in random order, between rows that are rolled back.
func sortGroupedValues(t *testing.T, rng *rand.Rand, values []groupedValue) (runs []*Run) {
	buffers := make([]*Buffer, 1+rng.IntN(3))
	for i := range buffers {
		buffers[i] = NewBuffer(jobTimestamp, []int{2000, 1 << 20}[rng.IntN(2)], newSpace(t).NewFile(1<<20))
	}
	batches := slices.Collect(slices.Chunk(values, 1+rng.IntN(400)))
	for _, index := range rng.Perm(len(batches)) {
		buffer := buffers[rng.IntN(len(buffers))]
		buffer.StartBatch(uint64(index/300)<<32 | uint64(index%300))
		for _, grouped := range batches[index] {
			requireNoError(t, buffer.AddGroupValue(grouped.key, []byte{grouped.order}, []byte("rolled back")))
			buffer.Rollback()
			requireNoError(
				t,
				errors.Join(
					buffer.AddGroupValue(grouped.key, []byte{grouped.order}, []byte(grouped.value)),
					buffer.Commit(),
				),
			)
		}
	}
	for _, buffer := range buffers {
		bufferRuns, err := buffer.Finish()
		requireNoError(t, err)
		runs = append(runs, bufferRuns...)
	}
	return runs
}

func readGroups(t *testing.T, runs []*Run, keys Range) (values []groupedValue, groupCount int) {
	reader, err := OpenGroups(t.Context(), runs, keys)
	requireNoError(t, err)
	defer reader.Close()
	for key, exists := reader.NextGroup(); exists; key, exists = reader.NextGroup() {
		groupCount++
		for {
			order, err := reader.PeekOrder()
			requireNoError(t, err)
			if order == nil {
				break
			}
			value, err := reader.NextValue()
			requireNoError(t, err)
			values = append(values, groupedValue{string(key), order[0], string(value)})
		}
	}
	return values, groupCount
}

func TestGroupsAreSortedByKeyOrderAndInputOrder(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 2))
		expected := generateGroupedValues(rng)
		mergeMemory := []int64{4 * readBufferSize, 1 << 30}[rng.IntN(2)]
		runs, err := CompactRuns(t.Context(), sortGroupedValues(t, rng, expected), 0, mergeMemory, 2, newSpace(t))
		requireNoError(t, err)

		var actual []groupedValue
		var groupCount int
		for _, partitionRange := range SplitGroups(runs, Range{}, 3) {
			for _, keys := range SplitGroups(runs, partitionRange, 7) {
				values, rangeGroupCount := readGroups(t, runs, keys)
				actual = append(actual, values...)
				groupCount += rangeGroupCount
			}
		}
		slices.SortStableFunc(expected, func(a, b groupedValue) int {
			return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.order, b.order))
		})
		if !slices.Equal(actual, expected) {
			t.Fatalf("seed %d: read %d values that differ from the %d expected", seed, len(actual), len(expected))
		}
		distinct := slices.CompactFunc(expected, func(a, b groupedValue) bool { return a.key == b.key })
		if groupCount != len(distinct) {
			t.Errorf("seed %d: read %d groups, expected %d", seed, groupCount, len(distinct))
		}
	}
}

func TestGroupKeyLengthIsLimited(t *testing.T) {
	buffer := NewBuffer(jobTimestamp, 1<<20, newSpace(t).NewFile(1<<20))
	err := buffer.AddGroupValue(strings.Repeat("\x00", maxGroupPrefixLength/2), []byte{1}, []byte("v"))
	if _, isArgumentError := errors.AsType[stdlib.ArgumentError](err); !isArgumentError {
		t.Fatalf("AddGroupValue with an oversized key returned error %v, expected an ArgumentError", err)
	}
	longestKey := strings.Repeat("k", maxGroupPrefixLength-3)
	requireNoError(t, errors.Join(buffer.AddGroupValue(longestKey, []byte{1}, []byte("v")), buffer.Commit()))
	runs, err := buffer.Finish()
	requireNoError(t, err)
	if actual, _ := readGroups(t, runs, Range{}); !slices.Equal(actual, []groupedValue{{longestKey, 1, "v"}}) {
		t.Errorf("read %.20v, expected only the value of the longest key", actual)
	}
}
