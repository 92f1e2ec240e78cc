package extsort

import (
	"bytes"
	"slices"
)

// SumSizes returns the total size of runs in bytes.
func SumSizes(runs []*Run) (size int64) {
	for _, run := range runs {
		size += run.Size()
	}
	return size
}

// ComputeKeyRange returns the smallest Range that contains all keys of runs, which must not be empty.
func ComputeKeyRange(runs []*Run) Range {
	firstRun := slices.MinFunc(runs, func(a, b *Run) int { return bytes.Compare(a.Index[0].Key, b.Index[0].Key) })
	lastRun := slices.MaxFunc(runs, func(a, b *Run) int { return bytes.Compare(a.LastKey, b.LastKey) })
	return Range{firstRun.Index[0].Key, append(bytes.Clone(lastRun.LastKey), 0)}
}

// ListFamilies maps each family in runs to whether any of its cells has tags.
func ListFamilies(runs []*Run) map[string]bool {
	families := map[string]bool{}
	for _, run := range runs {
		for name, hasCellTags := range run.Families {
			families[name] = families[name] || hasCellTags
		}
	}
	return families
}

// A sample is an index key and the approximate number of bytes that precede it in all runs.
type sample struct {
	key            []byte
	precedingBytes int64
}

func collectSamples(runs []*Run) []sample {
	var samples []sample
	for _, run := range runs {
		for i, indexEntry := range run.Index {
			end := run.End
			if i+1 < len(run.Index) {
				end = run.Index[i+1].Offset
			}
			samples = append(samples, sample{indexEntry.Key, end - indexEntry.Offset})
		}
	}
	slices.SortFunc(samples, func(a, b sample) int { return bytes.Compare(a.key, b.key) })
	var cumulativeBytes int64
	for i := range samples {
		samples[i].precedingBytes, cumulativeBytes = cumulativeBytes, cumulativeBytes+samples[i].precedingBytes
	}
	return slices.CompactFunc(samples, func(a, b sample) bool { return bytes.Equal(a.key, b.key) })
}

// ComputeSplitKeys returns up to partCount-1 ascending keys that divide runs into parts of about equal size.
func ComputeSplitKeys(runs []*Run, partCount int) [][]byte {
	var splitKeys [][]byte
	targetBytes := float64(SumSizes(runs)) / float64(partCount)
	for i, keySample := range collectSamples(runs) {
		if i > 0 && len(splitKeys) < partCount-1 &&
			float64(keySample.precedingBytes) >= targetBytes*float64(len(splitKeys)+1) {
			splitKeys = append(splitKeys, keySample.key)
		}
	}
	return splitKeys
}

// BuildRanges returns the Ranges into which splitKeys divide the key space.
func BuildRanges(splitKeys [][]byte) []Range {
	ranges := make([]Range, len(splitKeys)+1)
	for i, key := range splitKeys {
		ranges[i].Stop, ranges[i+1].Start = key, key
	}
	return ranges
}

// GroupByTable returns runs by table name.
func GroupByTable(runs []*Run) map[string][]*Run {
	byTable := map[string][]*Run{}
	for _, run := range runs {
		byTable[run.Table] = append(byTable[run.Table], run)
	}
	return byTable
}

// SumOverwritten returns the number of cells that were dropped while runs were written.
func SumOverwritten(runs []*Run) (total int64) {
	for _, run := range runs {
		total += run.Overwritten
	}
	return total
}
