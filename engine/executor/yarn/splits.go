package yarn

import (
	"cmp"

	"github.com/hferry/hferry/engine/source"
)

const (
	// minTaskBytes is the input size that amortizes the startup of a container.
	minTaskBytes = 512 << 20
	// targetTaskCount caps the default map task count, since every merge task reads from every map task.
	targetTaskCount = 2500
	// splitOverheadBytes is the minimum cost of a split, so that many small files are divided among tasks too.
	splitOverheadBytes = 256 << 10
)

// estimateSplitBytes returns the cost of split. A region of a live table has no known size, and costs liveRegionBytes.
func estimateSplitBytes(split source.Split, liveRegionBytes int64) int64 {
	if split.Version == source.LiveVersion {
		return liveRegionBytes
	}
	return max(split.Bytes, min(splitOverheadBytes, liveRegionBytes/2))
}

// ComputeTaskBytes returns the input size of each map task.
func (o Options) ComputeTaskBytes(splits []source.Split) int64 {
	var totalBytes int64
	for _, split := range splits {
		totalBytes += estimateSplitBytes(split, minTaskBytes)
	}
	return cmp.Or(o.TaskBytes, max(minTaskBytes, totalBytes/targetTaskCount))
}

// GroupSplits divides splits, in order, into groups of about taskBytes. It returns at least one group.
func (o Options) GroupSplits(splits []source.Split, taskBytes int64) [][]source.Split {
	var groups [][]source.Split
	var groupBytes int64
	firstIndex := 0
	for i, split := range splits {
		splitBytes := estimateSplitBytes(split, cmp.Or(o.TaskBytes, minTaskBytes))
		if groupBytes > 0 && groupBytes+splitBytes/2 > taskBytes {
			groups = append(groups, splits[firstIndex:i])
			firstIndex = i
			groupBytes = 0
		}
		groupBytes += splitBytes
	}
	return append(groups, splits[firstIndex:])
}
