package hbase

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func connectClient(t testing.TB, testCluster *testcluster.Lab, config Config) *Client {
	t.Helper()
	var err error
	if len(config.Site.Keys()) == 0 {
		if config.Site, err = hadoopconf.LoadDirs(testCluster.ConfDir(), testCluster.ConfDir()); err != nil {
			t.Fatal(err)
		}
	}
	client, err := Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func mustParseTableName(t testing.TB, text string) TableName {
	t.Helper()
	name, err := ParseTableName(text)
	if err != nil {
		t.Fatal(err)
	}
	return name
}

// formatDumpLine formats a cell as a line of `lab dump --ts`.
func formatDumpLine(client *hfile.Cell) string {
	return fmt.Sprintf(
		"%s\t%s:%s\t%d\t%s\n",
		hfile.Escape(client.Row),
		client.Family,
		hfile.Escape(client.Qualifier),
		client.Timestamp,
		hfile.Escape(client.Value),
	)
}

func dumpTable(t testing.TB, client *Client, table TableName, scan Scan) (string, error) {
	scanner := client.Scan(t.Context(), table, scan)
	defer scanner.Close()
	var output strings.Builder
	for {
		cell, err := scanner.NextCell()
		if errors.Is(err, io.EOF) {
			return output.String(), nil
		}
		if err != nil {
			return "", err
		}
		output.WriteString(formatDumpLine(cell))
	}
}

func requireError(t *testing.T, err, kind error, substrings ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("error is %v, expected kind %v and substrings %q", err, kind, substrings)
	}
	for _, substring := range substrings {
		if !strings.Contains(diag.Render(err), substring) {
			t.Errorf("expected substring %q in error %v", substring, err)
		}
	}
}

func TestNoCluster(t *testing.T) {
	_, err := Connect(t.Context(), Config{})
	requireError(t, err, nil, "no HBase cluster is named", "--zookeeper")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			socket.Close()
		}
	}()
	_, err = Connect(t.Context(), Config{ZooKeeper: listener.Addr().String()})
	requireError(t, err, nil, "can't reach HBase through ZooKeeper at "+listener.Addr().String()+"/hbase", "fix:")
}

func TestFindEnsemble(t *testing.T) {
	settings := hadoopconf.New(
		map[string]string{
			"hbase.zookeeper.quorum":              "a, b:2182",
			"hbase.zookeeper.property.clientPort": "99",
			"zookeeper.znode.parent":              "/secure",
		},
	)
	for flag, expected := range map[string]string{
		"":               "a:99,b:2182/secure",
		"zk":             "zk:2181/hbase",
		"x:1,y:2/a/b/":   "x:1,y:2/a/b",
		"[::1]:5":        "[::1]:5/hbase",
		":2181":          "",
		"zk:port":        "",
		"zk:2181:/hbase": "",
		"a]b":            "",
		"a,,b":           "",
		"/hbase":         "",
	} {
		actual, err := findEnsemble(Config{Site: settings, ZooKeeper: flag})
		if (err != nil) != (expected == "") || err == nil && actual.String() != expected {
			t.Errorf("findEnsemble(%q) returned %v, error %v; expected %q", flag, actual, err, expected)
		}
	}
}

func TestParseTableName(t *testing.T) {
	for text, expected := range map[string]string{
		"t": "t", "default:t": "t", "shop:a-b.c": "shop:a-b.c",
		"": "", ":t": "", "a:": "", "a:b:c": "", "-t": "", "a b": "", "a,b": "", "a'b": "",
	} {
		actual, err := ParseTableName(text)
		if (err != nil) != (expected == "") || actual.String() != expected {
			t.Errorf("ParseTableName(%q) returned %q, error %v; expected %q", text, actual, err, expected)
		}
	}
}

func TestCreateAndDescribe(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client := connectClient(t, testCluster, Config{ZooKeeper: testCluster.ZooKeeper()})
	if !strings.HasPrefix(client.Version(), "2.") || len(client.ID()) != 36 {
		t.Errorf("Version() = %q, ID() = %q; expected 2.x and a UUID", client.Version(), client.ID())
	}
	name := mustParseTableName(t, fmt.Sprintf("made%d:orders", time.Now().UnixMilli()))
	_, err := client.DescribeTable(t.Context(), name)
	requireError(t, err, ErrNoTable)

	customFamily := Family{
		Name:               "a",
		Compression:        "GZ",
		Encoding:           "DIFF",
		Bloom:              "ROWCOL",
		BlockSize:          4096,
		Versions:           3,
		MinVersions:        1,
		TTL:                99,
		KeepDeleted:        "TTL",
		Replicated:         true,
		MOB:                true,
		NewVersionBehavior: true,
	}
	table := Table{Name: name, MaxFileSize: 1 << 30, Families: []Family{{Name: "b"}, customFamily}}
	if err := client.CreateTable(t.Context(), table, [][]byte{[]byte("m"), {0xFF}}); err != nil {
		t.Fatal(err)
	}
	requireError(t, client.CreateTable(t.Context(), table, nil), ErrTableExists)
	if actual := testCluster.Run(t, "regions", name.String()); actual != "\nm\n\\xFF\n" {
		t.Errorf("region start keys are %q, expected the empty key, m and 0xFF", actual)
	}
	description := testCluster.Run(t, "describe", name.String())
	if !strings.Contains(description, "IS_MOB => 'true'") ||
		!strings.Contains(description, "REPLICATION_SCOPE => '1'") {
		t.Errorf("table descriptor is %s, expected IS_MOB and REPLICATION_SCOPE to be set", description)
	}
	actual, err := client.DescribeTable(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	for i := range actual.Families {
		actual.Families[i].Settings = nil
	}
	defaultFamily := Family{
		Name:        "b",
		Compression: "NONE",
		Encoding:    "NONE",
		Bloom:       "ROW",
		BlockSize:   65536,
		Versions:    1,
		KeepDeleted: "FALSE",
	}
	if !reflect.DeepEqual(actual.Families, []Family{customFamily, defaultFamily}) || actual.MaxFileSize != 1<<30 {
		t.Errorf("DescribeTable returned %+v, expected families %+v and MaxFileSize 1 GiB",
			actual, []Family{customFamily, defaultFamily})
	}
	regions, err := client.ListRegions(t.Context(), name)
	if err != nil || len(regions) != 3 || string(regions[1].Start) != "m" {
		t.Errorf("ListRegions returned %q, error %v; expected 3 regions", regions, err)
	}
	if err := client.CheckAccess(t.Context(), name, nil, Read, Create); err != nil {
		t.Errorf("CheckAccess without access control returned %v, expected nil", err)
	}
	testCluster.Run(t, "drop", name.String())
}

func TestMissingAndDisabledTables(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client := connectClient(t, testCluster, Config{})
	_, err := Connect(t.Context(), Config{ZooKeeper: testCluster.ZooKeeper() + "/elsewhere"})
	requireError(t, err, nil, "it has no /elsewhere/master")

	testCluster.Run(t, "create", "client:customers", "f", "--set=REGION_REPLICATION=2")
	name := mustParseTableName(t, "client:customers")
	if regions, err := client.ListRegions(t.Context(), name); err != nil || len(regions) != 1 {
		t.Errorf("ListRegions with read replicas returned %q, error %v; expected 1 region", regions, err)
	}
	for _, typo := range []string{"client:custmers", "Customers"} {
		_, err = client.ListRegions(t.Context(), mustParseTableName(t, typo))
		requireError(t, err, ErrNoTable, `did you mean "client:customers"`)
		_, err = client.Get(t.Context(), mustParseTableName(t, typo), []byte("k"))
		requireError(t, err, ErrNoTable)
	}
	_, err = dumpTable(t, client, name, Scan{Ranges: AllRows(), Columns: []Column{{Family: "g"}}})
	requireError(t, err, nil, `has no column family "g"`)

	testCluster.Run(t, "disable", name.String())
	_, err = client.ListRegions(t.Context(), name)
	requireError(t, err, ErrDisabled, "enable 'client:customers'")
	_, err = client.Get(t.Context(), name, []byte("k"))
	requireError(t, err, ErrDisabled)
	_, err = dumpTable(t, client, name, Scan{Ranges: AllRows()})
	requireError(t, err, ErrDisabled)
	testCluster.Run(t, "drop", name.String())
}

func TestSnapshotRetriesAfterDroppedReply(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial})
	name := mustParseTableName(t, fmt.Sprintf("snap%d", time.Now().UnixMilli()))
	proxy.Drop("CreateTable", 1, testcluster.DropReply)
	err := client.CreateTable(t.Context(), Table{Name: name, Families: []Family{{Name: "f"}}}, nil)
	if err != nil || proxy.DroppedCount() != 1 {
		t.Fatalf("CreateTable returned %v after %d dropped replies, expected nil after 1", err, proxy.DroppedCount())
	}
	testCluster.RunWithStdin(t, "k\tf:q\tv\n", "put", name.String())
	proxy.Drop("Snapshot", 1, testcluster.DropReply)
	if err := client.CreateSnapshot(t.Context(), name, name.Name, false); err != nil || proxy.DroppedCount() != 1 {
		t.Fatalf("CreateSnapshot returned %v after %d dropped replies, expected nil after 1", err, proxy.DroppedCount())
	}
	requireError(t, client.CreateSnapshot(t.Context(), name, name.Name, false), ErrSnapshotExists)
	requireError(t, client.CheckSnapshotName(t.Context(), name, name.Name), ErrSnapshotExists)
	testCluster.Run(t, "clone", name.Name+"_copy", name.Name)
	if actual := testCluster.Run(t, "dump", name.Name+"_copy"); actual != "k\tf:q\tv\n" {
		t.Errorf("snapshot clone contains %q, expected the single cell of row k", actual)
	}
}

func TestBulkLoadCalls(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial})
	name := mustParseTableName(t, "client_bulk")
	testCluster.Run(t, "create", name.String(), "f")
	regions, err := client.ListRegions(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	region := regions[0]
	token, err := client.PrepareBulkLoad(t.Context(), name, region)
	if err != nil || !strings.Contains(token, "/staging/") {
		t.Fatalf("PrepareBulkLoad returned %q, error %v; expected a staging directory", token, err)
	}

	path := filepath.Join(t.TempDir(), "file")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	w, err := hfile.NewWriter(file, hfile.WriterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	cell := &hfile.Cell{
		Row:       []byte("k"),
		Family:    []byte("f"),
		Qualifier: []byte("q"),
		Timestamp: 5,
		Type:      hfile.Put,
		Value:     []byte("v"),
	}
	if err := errors.Join(w.Append(cell), w.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	load := BulkLoad{Token: token, Files: []FamilyFile{{"f", "file://" + path}}}

	proxy.Drop("BulkLoadHFile", 1, testcluster.DropRequest)
	_, err = client.BulkLoad(t.Context(), name, region, load)
	requireError(t, err, ErrInDoubt)
	unknownRegion := region
	unknownRegion.Name = []byte("client_bulk,,1.0123456789abcdef0123456789abcdef.")
	if _, err = client.BulkLoad(
		t.Context(),
		name,
		unknownRegion,
		load,
	); !IsTransient(err) ||
		errors.Is(err, ErrInDoubt) {
		t.Errorf("BulkLoad into an unknown region returned %v, expected a transient error", err)
	}
	loaded, err := client.BulkLoad(t.Context(), name, region, load)
	if !loaded || err != nil || proxy.CallCount("BulkLoadHFile") != 3 {
		t.Fatalf("BulkLoad returned %t, error %v after %d calls; expected true after 3",
			loaded, err, proxy.CallCount("BulkLoadHFile"))
	}
	if err := client.CleanupBulkLoad(t.Context(), name, region, token); err != nil {
		t.Error(err)
	}
	cells, err := client.Get(t.Context(), name, cell.Row)
	if err != nil || len(cells) != 1 || formatDumpLine(&cells[0]) != formatDumpLine(cell) {
		t.Errorf("Get returned %v, error %v; expected the bulk-loaded cell %q", cells, err, formatDumpLine(cell))
	}
}
