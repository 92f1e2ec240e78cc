package hfilescan

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// hashFiles returns the Version of the splits of regions. HFiles are immutable, so their contents are not read.
// The creation time is 0 in a file whose metadata has not been read.
func hashFiles(regions ...*region) string {
	var lines []string
	for _, r := range regions {
		for _, f := range r.Files {
			lines = append(lines, fmt.Sprintf("%d %x %d %d", f.Layer, f.Paths[0], f.Size, f.creationTime))
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines)))
}
