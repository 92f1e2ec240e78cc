package hbase

import (
	"cmp"
	"maps"
	"strings"
)

// CopyForNewTable returns the descriptor that a new table's family gets when it is a copy of f. It keeps every setting
// but those that are bound to the source cluster: replication, the wrapped encryption key and the store file tracker.
func (f Family) CopyForNewTable(name string) Family {
	f.Name = name
	f.Replicated = false
	f.Settings = maps.Clone(f.Settings)
	maps.DeleteFunc(f.Settings, func(key, _ string) bool {
		return key == "REPLICATION_SCOPE" || key == "ENCRYPTION_KEY" ||
			strings.HasPrefix(key, "hbase.store.file-tracker.")
	})
	return f
}

// RemoveCompactionCodecs removes the settings that would override Compression in a compaction.
func (f *Family) RemoveCompactionCodecs() {
	maps.DeleteFunc(f.Settings, func(key, _ string) bool { return strings.HasPrefix(key, "COMPRESSION_COMPACT") })
}

// SetDefaultVersions sets Versions, from versions by family name, in each family that has none.
func (t *Table) SetDefaultVersions(versions map[string]int) {
	for i := range t.Families {
		family := &t.Families[i]
		family.Versions = cmp.Or(family.Versions, versions[family.Name])
	}
}
