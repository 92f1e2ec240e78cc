package write

import (
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
)

// A placementRecorder is a local file system that counts the files of each Placement.
type placementRecorder struct {
	localfs.FS
	fileCounts map[vfs.Placement]int
}

func (r placementRecorder) CreateWithPlacement(path string, placement vfs.Placement) (vfs.Writer, error) {
	r.fileCounts[placement]++
	return r.Create(path)
}

func TestPlacementUsesRegionServerAndStoragePolicy(t *testing.T) {
	layout := &Layout{SplitKeys: [][]byte{[]byte("00005")}, MaxFileSize: 1 << 30}
	layout.ApplyStoreSettings(
		hadoopconf.New(map[string]string{storagePolicyKey: "hot"}),
		&hbase.Table{Families: []hbase.Family{
			{Name: "f", Settings: map[string]string{"STORAGE_POLICY": "ALL_SSD"}}, {Name: "g"},
		}},
		[]hbase.Region{{Server: "one:16020"}, {Server: "two:16020"}})
	recorder := placementRecorder{fileCounts: map[vfs.Placement]int{}}
	directory := NewDir(recorder, t.TempDir(), layout)
	runs := buildSortedRuns(t, 10)
	_, err := directory.WriteRange(t.Context(), runs, layout.ComputeRanges(runs, 1)[0], 1, func(int64) {})
	requireNoError(t, err)
	_, err = directory.Close()
	requireNoError(t, err)
	for _, server := range layout.Servers {
		for _, policy := range []string{"ALL_SSD", "HOT"} {
			if recorder.fileCounts[vfs.Placement{FavoredNode: server, StoragePolicy: policy}] != 1 {
				t.Errorf("file counts are %v, expected one file for %s and %s", recorder.fileCounts, server, policy)
			}
		}
	}
	if len(recorder.fileCounts) != 4 {
		t.Errorf("file counts are %v, expected 4 placements", recorder.fileCounts)
	}
}
