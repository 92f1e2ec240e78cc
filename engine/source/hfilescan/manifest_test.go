package hfilescan

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
)

// buildManifest returns a manifest with a region for each pair of keys. Each links to one file, and omits its size.
func buildManifest(t testing.TB, setting, value string, keys ...string) []byte {
	name := &pb.TableName{Namespace: []byte("default"), Qualifier: []byte("t")}
	message := &hbasepb.SnapshotDataManifest{
		TableSchema: &pb.TableSchema{TableName: name, ColumnFamilies: []*pb.ColumnFamilySchema{
			{Name: []byte("f"), Attributes: []*pb.BytesBytesPair{{First: []byte(setting), Second: []byte(value)}}},
		}},
	}
	files := []*hbasepb.SnapshotRegionManifest_FamilyFiles{{
		FamilyName: []byte("f"),
		StoreFiles: []*hbasepb.SnapshotRegionManifest_StoreFile{{Name: new("my-old.table=0a-0b")}},
	}}
	for pair := range slices.Chunk(keys, 2) {
		info := &pb.RegionInfo{
			RegionId:  proto.Uint64(1),
			TableName: name,
			StartKey:  []byte(pair[0]),
			EndKey:    []byte(pair[1]),
		}
		regionManifest := &hbasepb.SnapshotRegionManifest{RegionInfo: info, FamilyFiles: files}
		message.RegionManifests = append(message.RegionManifests, regionManifest)
	}
	data, err := proto.Marshal(message)
	requireNoError(t, err)
	return data
}

// readExported reads a snapshot in ExportSnapshot's layout on the local file system.
func readExported(t *testing.T, root string, manifest []byte) (string, error) {
	dir := filepath.Join(root, snapshotsDir, "s")
	requireNoError(t, os.MkdirAll(dir, 0o700))
	requireNoError(t, os.WriteFile(dir+"/data.manifest", manifest, 0o600))
	cells, _, err := readAllCells(t, NewSnapshots(localfs.FS{}, nil, source.Options{}), snapshotScheme+dir)
	return dumpCells(cells), err
}

func TestExportedSnapshot(t *testing.T) {
	root := t.TempDir()
	validManifest := buildManifest(t, "VERSIONS", "1", "m", "", "", "m")
	_, err := readExported(t, root, validManifest)
	expectError(t, err, "data/default/my-old.table/0a/f/0b", "nor is it in the archive")

	writeFile(
		t,
		root+"/archive/data/default/my-old.table/0a",
		"0b",
		hfile.WriterOptions{},
		newPut("a", "f:q", 1, "v"),
		newPut("z", "f:q", 1, "w"),
	)
	actual, err := readExported(t, root, validManifest)
	requireNoError(t, err)
	requireSameLines(t, "exported", actual, "a\tf:q\t1\tv\nz\tf:q\t1\tw\n")

	for expected, manifest := range map[string][]byte{
		`"f" is encrypted`:             buildManifest(t, "ENCRYPTION", "AES", "", ""),
		`"f" has NEW_VERSION_BEHAVIOR`: buildManifest(t, "NEW_VERSION_BEHAVIOR", "true", "", ""),
		`overlap at the row "g"`:       buildManifest(t, "VERSIONS", "1", "", "g", "m", ""),
		`overlap at the row "m"`:       buildManifest(t, "VERSIONS", "1", "", "m", "g", ""),
	} {
		_, err := readExported(t, root, manifest)
		expectError(t, err, expected)
	}
	for length := range len(validManifest) {
		if _, err := readExported(t, root, validManifest[:length]); err == nil {
			t.Fatalf("readExported(manifest truncated to %d bytes) returned nil, expected an error", length)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(buildManifest(f, "TTL", "1", "", "m", "m", ""))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := parseManifest("/hbase", data); err == nil && sortRegions(m.regions) == nil {
			for _, r := range m.regions {
				if slices.ContainsFunc(r.Files, func(f *storeFile) bool { return len(f.Paths) == 0 }) {
					t.Fatalf("parseManifest returned a store file without Paths in region %v", r.Bounds)
				}
			}
		}
	})
}
