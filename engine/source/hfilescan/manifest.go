package hfilescan

import (
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/vfs"
)

// A manifest is a snapshot's data.manifest.
type manifest struct {
	root    string
	table   *hbase.Table
	regions []*region
	err     error
}

// parseManifest reads the regions that served the table, with the paths of their files under root.
func parseManifest(root string, data []byte) (*manifest, error) {
	var message hbasepb.SnapshotDataManifest
	if err := proto.Unmarshal(data, &message); err != nil {
		return nil, err
	}
	if message.TableSchema.TableName == nil {
		return nil, errors.New("the table schema has no table name")
	}
	m := &manifest{root: root, table: hbase.ParseTableSchema(message.TableSchema)}
	for _, regionManifest := range message.RegionManifests {
		m.addRegion(regionManifest)
	}
	return m, m.err
}

func (m *manifest) addRegion(message *hbasepb.SnapshotRegionManifest) {
	info := message.RegionInfo
	// Skip split parents, whose daughters serve their rows, replicas, and the pseudo-region that lists MOB files.
	if info.GetSplit() || info.GetReplicaId() != 0 || info.GetRegionId() == 0 && string(info.StartKey) == ".mob" {
		return
	}
	r := &region{Bounds: hbase.KeyRange{Start: info.StartKey, Stop: info.EndKey}}
	name := hbase.TableName{
		Namespace: string(info.TableName.GetNamespace()),
		Name:      string(info.TableName.GetQualifier()),
	}
	encodedName := fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%s,%s,%d", name, info.StartKey, info.GetRegionId())))
	for _, family := range message.FamilyFiles {
		for _, file := range family.StoreFiles {
			r.Files = append(r.Files, m.newStoreFile(r, encodedName, string(family.FamilyName), file))
		}
	}
	m.regions = append(m.regions, r)
}

// storeFileName matches the three parts that a name may have: [[NAMESPACE=]TABLE=REGION-]FILE[.PARENT_REGION].
// The first makes it a link to another region's file, and the last a reference to half of a parent's file.
var storeFileName = regexp.MustCompile(
	`^(?:(?:([^=/]+)=)?([^=/]+)=([0-9a-f]+)-)?([0-9a-f]+(?:_SeqId_\d+_|_del)?)(?:\.([^/]+))?$`,
)

func (m *manifest) newStoreFile(
	r *region,
	regionName, family string,
	file *hbasepb.SnapshotRegionManifest_StoreFile,
) *storeFile {
	storedFile := &storeFile{Size: int64(file.GetFileSize()), Family: family, Rows: r.Bounds}
	submatches := storeFileName.FindStringSubmatch(file.GetName())
	if submatches == nil {
		m.err = fmt.Errorf("%q is not the name of a store file", file.GetName())
		return storedFile
	}
	table := m.table.Name
	if parent := submatches[5]; parent != "" {
		regionName = parent
		m.applyReference(storedFile, file.Reference)
	}
	if submatches[2] != "" {
		table = hbase.TableName{Namespace: submatches[1], Name: submatches[2]}
		regionName = submatches[3]
	}
	if table.Namespace == "" {
		table.Namespace = hbase.DefaultNamespace
	}
	// HBase moves a file through these directories in this order, so a concurrent move cannot hide it.
	relativePath := strings.Join([]string{table.Namespace, table.Name, regionName, family, submatches[4]}, "/")
	for _, base := range []string{"data", ".tmp/data", "archive/data"} {
		storedFile.Paths = append(storedFile.Paths, vfs.Join(m.root, base, relativePath))
	}
	return storedFile
}

// applyReference restricts f.Rows to the half that reference selects. An old manifest has no references, and the
// region's bounds then apply.
func (m *manifest) applyReference(storedFile *storeFile, reference *pb.Reference) {
	storedFile.Half = true
	if reference == nil {
		return
	}
	key := reference.Splitkey
	if len(key) < 2 || len(key) < 2+int(binary.BigEndian.Uint16(key)) {
		m.err = fmt.Errorf("a reference has no split key (Splitkey has %d bytes)", len(key))
		return
	}
	row := key[2:][:binary.BigEndian.Uint16(key)]
	half := hbase.KeyRange{Stop: row}
	storedFile.isTopHalf = reference.GetRange() == pb.Reference_TOP
	if storedFile.isTopHalf {
		half = hbase.KeyRange{Start: row}
	}
	if rows := (hbase.Ranges{storedFile.Rows}).ClipTo(half); len(rows) > 0 {
		storedFile.Rows = rows[0]
	} else {
		m.err = fmt.Errorf("a reference's half does not overlap its region's key range (split row %q)", row)
	}
}
