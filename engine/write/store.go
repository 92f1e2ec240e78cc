package write

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/vfs"
)

const (
	blockingStoreFilesKey     = "hbase.hstore.blockingStoreFiles"
	defaultBlockingStoreFiles = 16
	storagePolicyKey          = "hbase.hstore.block.storage.policy"
	// maxRangesInRegion keeps a hot region below the 32 files of a family that completebulkload accepts.
	maxRangesInRegion = 24
)

// ApplyStoreSettings adapts l to table's stores. A family's setting overrides the table's, and that overrides site's.
// regions are the table's, in order, or nil if it does not exist yet.
func (l *Layout) ApplyStoreSettings(site hadoopconf.Config, table *hbase.Table, regions []hbase.Region) {
	l.StoragePolicies = map[string]string{}
	for _, family := range table.Families {
		getSetting := func(key string) string {
			return strings.TrimSpace(cmp.Or(family.Settings[key], table.Settings[key], site.Get(key)))
		}
		limit, err := strconv.Atoi(getSetting(blockingStoreFilesKey))
		if err != nil || limit <= 0 {
			limit = defaultBlockingStoreFiles
		}
		l.BlockingStoreFiles = min(limit, cmp.Or(l.BlockingStoreFiles, limit))

		policy := strings.ToUpper(strings.TrimSpace(cmp.Or(site.Get(storagePolicyKey+"."+family.Name),
			family.Settings["STORAGE_POLICY"], getSetting(storagePolicyKey))))
		if policy != "" && policy != "NONE" {
			l.StoragePolicies[family.Name] = policy
		}
	}
	if !site.Is("hbase.bulkload.locality.sensitive.enabled", "false") {
		for _, region := range regions {
			l.Servers = append(l.Servers, region.Server)
		}
	}
}

// getRangeLimit returns the maximum range count per region. Each adds a file to every store, and half of
// BlockingStoreFiles is left for the store's own files.
func (l *Layout) getRangeLimit() int {
	return max(1, min(maxRangesInRegion, cmp.Or(l.BlockingStoreFiles, defaultBlockingStoreFiles)/2))
}

// getPlacement returns where to store a file of family that starts at row, as HFileOutputFormat2 would.
func (l *Layout) getPlacement(family string, row []byte) vfs.Placement {
	placement := vfs.Placement{StoragePolicy: l.StoragePolicies[family]}
	if region := l.FindRegion(row); region < len(l.Servers) {
		placement.FavoredNode = l.Servers[region]
	}
	return placement
}
