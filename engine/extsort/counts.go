package extsort

import "bytes"

// Counts are the cell counts of a merge. Cells that were overwritten before it are counted in Run.Overwritten.
type Counts struct {
	Written, Overwritten int64
	// AddedMarkers counts the written delete markers that correspond to no call of the script; see StoredCells.
	AddedMarkers int64
	// MaxVersions is the highest version count of any column, by table and family. Counts of 1 are omitted.
	MaxVersions map[string]map[string]int
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Written += other.Written
	c.Overwritten += other.Overwritten
	c.AddedMarkers += other.AddedMarkers
	for table, families := range other.MaxVersions {
		if c.MaxVersions == nil {
			c.MaxVersions = map[string]map[string]int{}
		}
		if c.MaxVersions[table] == nil {
			c.MaxVersions[table] = map[string]int{}
		}
		for family, versions := range families {
			c.MaxVersions[table][family] = max(c.MaxVersions[table][family], versions)
		}
	}
}

// A versionCounter computes the highest version count of any column in each family. Puts must be added in sort order.
type versionCounter struct {
	maxByFamily  map[string]int
	qualifier    []byte
	versionCount int // the number of puts of qualifier
}

func (v *versionCounter) startFamily() { v.versionCount = 0 }

func (v *versionCounter) addPut(family, qualifier []byte) {
	if v.versionCount == 0 || !bytes.Equal(qualifier, v.qualifier) {
		v.qualifier = append(v.qualifier[:0], qualifier...)
		v.versionCount = 1
		return
	}
	v.versionCount++
	if v.versionCount > v.maxByFamily[string(family)] {
		if v.maxByFamily == nil {
			v.maxByFamily = map[string]int{}
		}
		v.maxByFamily[string(family)] = v.versionCount
	}
}
