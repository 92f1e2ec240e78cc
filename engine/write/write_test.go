package write

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildSortedRuns(t *testing.T, rows int) []*extsort.Run {
	space := new(scratch.Space)
	t.Cleanup(space.Close)
	b := extsort.NewBuffer(1, 1<<20, space.NewFile(1<<30))
	value := strings.Repeat("v", 100)
	for i := range rows {
		for _, family := range []string{"f", "g"} {
			requireNoError(t, b.Add("t", &stdlib.Mutation{
				Key:    fmt.Sprintf("%05d", i),
				Family: family,
				Type:   hfile.Put,
				Columns: []stdlib.Column{
					{Qualifier: "a", Value: value},
					{Qualifier: "b"},
					{Qualifier: "c", Value: value},
				},
			}))
		}
		requireNoError(t, b.Commit())
	}
	runs, err := b.Finish()
	requireNoError(t, err)
	return runs
}

func TestFilesRollAtRegionBoundariesAndBelowMaxFileSize(t *testing.T) {
	const rows = 30_000
	runs, path := buildSortedRuns(t, rows), t.TempDir()
	layout := &Layout{
		SplitKeys:   [][]byte{[]byte("00007"), []byte("000071"), []byte("00008"), []byte("25")},
		MaxFileSize: 1 << 20,
	}
	dir := NewDir(localfs.FS{}, path, layout)
	for _, keys := range layout.ComputeRanges(runs, 2) {
		_, err := dir.WriteRange(t.Context(), runs, keys, 1, func(int64) {})
		requireNoError(t, err)
	}
	written, err := dir.Close()
	requireNoError(t, err)
	var cells int64
	for i, file := range written {
		info, err := os.Stat(filepath.Join(path, file.Family, file.Name))
		requireNoError(t, err)
		overlaps := i > 0 && written[i-1].Family == file.Family &&
			bytes.Compare(written[i-1].LastRow, file.FirstRow) >= 0
		if info.Size() != file.Bytes || file.Bytes >= layout.MaxFileSize || overlaps ||
			layout.FindRegion(file.FirstRow) != layout.FindRegion(file.LastRow) {
			t.Errorf(
				"file has %d bytes (File.Bytes is %d) and rows %s to %s; "+
					"expected equal sizes below %d, one region and no overlap",
				info.Size(),
				file.Bytes,
				file.FirstRow,
				file.LastRow,
				layout.MaxFileSize,
			)
		}
		cells += file.Cells
	}
	if cells != rows*6 {
		t.Errorf("%d cells in %d files, expected %d cells", cells, len(written), rows*6)
	}
}

func TestRangeCountIsHalfOfBlockingStoreFiles(t *testing.T) {
	runs := buildSortedRuns(t, 5000)
	for _, c := range []struct {
		site, table, family string
		expected            int
	}{
		{"", "", "", 8}, {"10", "", "", 5}, {"10", "6", "", 3}, {"10", "6", "20", 10},
		{"1", "", "", 1}, {"200", "", "", 24},
	} {
		table := &hbase.Table{
			Settings: map[string]string{blockingStoreFilesKey: c.table},
			Families: []hbase.Family{{Name: "f", Settings: map[string]string{blockingStoreFilesKey: c.family}}},
		}
		layout := &Layout{SplitKeys: [][]byte{[]byte("02500")}}
		layout.ApplyStoreSettings(hadoopconf.New(map[string]string{blockingStoreFilesKey: c.site}), table, nil)
		var rangeCounts [2]int // by region
		for _, keys := range layout.ComputeRanges(runs, 128) {
			rangeCounts[layout.FindRegion(keys.Start)]++
		}
		if rangeCounts[0] != c.expected || rangeCounts[1] > c.expected || rangeCounts[1] < c.expected-1 {
			t.Errorf("%+v: ComputeRanges returned %v ranges per region, expected %d", c, rangeCounts, c.expected)
		}
	}
}
