package bulkload

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// assignPhases returns a phase for each of files, so that a file's phase exceeds that of every earlier file that it
// overlaps. Within one bulk load RPC, HBase would resolve identical cells by file size instead of by order.
func assignPhases(files []File) []int {
	sortedFileIndexes := make([]int, len(files))
	for i := range sortedFileIndexes {
		sortedFileIndexes[i] = i
	}
	slices.SortFunc(sortedFileIndexes, func(a, b int) int {
		first, second := files[a], files[b]
		return cmp.Or(strings.Compare(first.Family, second.Family), bytes.Compare(first.FirstRow, second.FirstRow))
	})
	phases := make([]int, len(files))
	for len(sortedFileIndexes) > 0 {
		group := sortedFileIndexes[:countConnectedFiles(files, sortedFileIndexes)]
		sortedFileIndexes = sortedFileIndexes[len(group):]
		slices.Sort(group)
		for i, later := range group {
			for _, earlier := range group[:i] {
				if phases[earlier] >= phases[later] && files[earlier].overlaps(files[later]) {
					phases[later] = phases[earlier] + 1
				}
			}
		}
	}
	return phases
}

// countConnectedFiles returns the length of the shortest prefix of order whose files overlap none of the others.
// order contains indexes of files, sorted by family and first row.
func countConnectedFiles(files []File, sortedFileIndexes []int) int {
	span := files[sortedFileIndexes[0]]
	fileCount := 1
	for fileCount < len(sortedFileIndexes) && span.overlaps(files[sortedFileIndexes[fileCount]]) {
		if lastRow := files[sortedFileIndexes[fileCount]].LastRow; bytes.Compare(lastRow, span.LastRow) > 0 {
			span.LastRow = lastRow
		}
		fileCount++
	}
	return fileCount
}

// overlaps reports whether f and other have the same family and intersecting row ranges.
func (f File) overlaps(other File) bool {
	return f.Family == other.Family &&
		bytes.Compare(f.FirstRow, other.LastRow) <= 0 && bytes.Compare(other.FirstRow, f.LastRow) <= 0
}
