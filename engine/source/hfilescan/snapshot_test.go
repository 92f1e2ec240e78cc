package hfilescan

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	live "github.com/hferry/hferry/engine/source/tablescan"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

type testCluster struct {
	*testcluster.Lab
	*cluster.Cluster
	root string
}

func startCluster(t *testing.T) *testCluster {
	labCluster := testcluster.Start(t, testcluster.Options{})
	labCluster.Setenv(t)
	c := cluster.New(cluster.Options{})
	t.Cleanup(func() { c.Close() })
	root, err := c.RootDir(t.Context())
	requireNoError(t, err)
	return &testCluster{labCluster, c, root}
}

func (c *testCluster) readSnapshot(t *testing.T, input stdlib.Input, name string) (string, error) {
	options := source.Options{Input: input, Clock: time.Now().UnixMilli(), SplitBytes: 50_000}
	cells, _, err := readAllCells(t, NewSnapshots(c.Files(), c.RootDir, options), snapshotScheme+name)
	return dumpCells(cells), err
}

func formatFamilySpec(number int, codec hfile.Codec, encoding hfile.Encoding) string {
	return fmt.Sprintf("f%d,COMPRESSION=%s,DATA_BLOCK_ENCODING=%s,BLOCKSIZE=1024", number, codec, encoding)
}

func (c *testCluster) putAndFlush(t *testing.T, table string, cells []hfile.Cell) {
	puts := slices.DeleteFunc(cells, func(c hfile.Cell) bool { return c.Type != hfile.Put })
	c.RunWithStdin(t, dumpCells(puts), "put", table)
	c.Run(t, "flush", table)
}

const hourMillis = 3_600_000

// fillTable creates a table with a family for each visibility rule. Its flushed files
// are older and newer than bulk-loaded ones with markers and cell TTLs, and all of them share keys.
func (c *testCluster) fillTable(t *testing.T, name string, now int64) {
	createArgs := []string{"create", name, "--splits=r010", "--set=COMPACTION_ENABLED=false"}
	var families []string
	rules := []string{
		"VERSIONS=1", "VERSIONS=3", "VERSIONS=9,KEEP_DELETED_CELLS=TRUE",
		"VERSIONS=4,TTL=12600", "VERSIONS=4,TTL=12600,MIN_VERSIONS=2",
	}
	for i, rule := range rules {
		families = append(families, fmt.Sprint("f", i))
		createArgs = append(createArgs, formatFamilySpec(i, hfile.Codec(i), hfile.Encoding(i))+","+rule)
	}
	c.Run(t, createArgs...)
	random := rand.New(rand.NewPCG(1, 1))
	generateTimestamp := func() int64 { return now - hourMillis*random.Int64N(7) }
	// A region server that has enough versions of a Put with an empty qualifier can skip the family markers behind it,
	// and return deleted cells. This package does not reproduce that, so no Put has an empty qualifier.
	generateFamilyCells := func(family string, cellCount int) []hfile.Cell {
		return slices.DeleteFunc(
			generateCells(random, family, 40, cellCount, generateTimestamp),
			func(c hfile.Cell) bool {
				return len(c.Qualifier) == 0 && c.Type != hfile.DeleteFamily && c.Type != hfile.DeleteFamilyVersion
			},
		)
	}
	putRandomCells := func() {
		var cells []hfile.Cell
		for _, family := range families {
			cells = append(cells, generateFamilyCells(family, 200)...)
		}
		c.putAndFlush(t, name, cells)
	}
	putRandomCells()
	dir := t.TempDir()
	for i, family := range families {
		options := hfile.WriterOptions{
			Codec:     hfile.Codec(4 - i),
			Encoding:  hfile.Encoding(i),
			Bloom:     hfile.Bloom(i % 3),
			BlockSize: 512,
			Tags:      true,
		}
		cells := generateFamilyCells(family, 250)
		for i := 0; i < len(cells); i += 7 {
			cells[i].Tags = hfile.AppendTTLTag(nil, 5*hourMillis/2)
		}
		secondRegionStart := slices.IndexFunc(cells, func(c hfile.Cell) bool { return string(c.Row) >= "r010" })
		writeFile(t, dir, "0", options, cells[:secondRegionStart]...)
		writeFile(t, dir, "1", options, cells[secondRegionStart:]...)
	}
	c.Run(t, "java", "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", "file://"+dir, name)
	putRandomCells()
}

func (c *testCluster) dumpTable(t *testing.T, table string) []string {
	return []string{
		c.Run(t, "dump", table, "--ts"),
		c.Run(t, "dump", table, "--ts", "--versions"),
		c.Run(t, "dump", table, "--ts", "--raw"),
	}
}

func (c *testCluster) compareSnapshot(t *testing.T, snapshot string, expected []string) {
	t.Helper()
	for i, input := range []stdlib.Input{{}, {Versions: filter.AllVersions}, {Raw: true}} {
		actual, err := c.readSnapshot(t, input, snapshot)
		requireNoError(t, err)
		if strings.Count(expected[i], "\n") < 200 {
			t.Fatalf("table dump %d has %d cells, expected at least 200", i, strings.Count(expected[i], "\n"))
		}
		requireSameLines(t, fmt.Sprintf("%s with %+v", snapshot, input), actual, expected[i])
	}
}

// snapshotAndCompare also checks that the manifest has a file that matches fileName.
func (c *testCluster) snapshotAndCompare(t *testing.T, table, snapshot, fileName string) []string {
	t.Helper()
	expected := c.dumpTable(t, table)
	c.Run(t, "snapshot", table, snapshot)
	c.compareSnapshot(t, snapshot, expected)
	file, err := c.Files().Open(vfs.Join(c.root, snapshotsDir, snapshot, "data.manifest"))
	requireNoError(t, err)
	defer file.Close()
	if data, _ := io.ReadAll(file); !regexp.MustCompile(fileName).Match(data) {
		t.Errorf("%s has no store file that matches %s", snapshot, fileName)
	}
	return expected
}

func TestSnapshotMatchesTableScan(t *testing.T) {
	c := startCluster(t)
	now := time.Now().UnixMilli()
	c.fillTable(t, "stored:t", now)
	expectedBeforeSplit := c.snapshotAndCompare(t, "stored:t", "stored_plain", `_SeqId_\d+_`)

	for _, input := range []stdlib.Input{
		{TimeRange: &stdlib.TimeRange{Min: now - 5*hourMillis, Max: now - 2*hourMillis}},
		{TimeRange: &stdlib.TimeRange{Max: now - hourMillis}, Versions: 2},
		{Columns: []string{"f1:a", "f2"}, Versions: 2, Start: []byte("r005"), Stop: []byte("r031")},
		{Prefixes: [][]byte{[]byte("r002"), []byte("r03")}, Raw: true},
		{Filter: "ValueFilter(=, 'binaryprefix:1')"},
	} {
		expected, _, err := readAllCells(t, live.New(c.HBaseAt, source.Options{Input: input}), "hbase:stored:t")
		requireNoError(t, err)
		actual, err := c.readSnapshot(t, input, c.root+"/stored_plain")
		requireNoError(t, err)
		requireSameLines(t, fmt.Sprintf("%+v", input), actual, dumpCells(expected))
	}

	c.Run(t, "split", "stored:t", "r025")
	expectedAfterSplit := c.snapshotAndCompare(t, "stored:t", "stored_split", `[0-9a-f]{32}\.[0-9a-f]{32}`)
	c.Run(t, "disable", "stored:t")
	c.Run(t, "snapshot", "stored:t", "stored_disabled")
	c.compareSnapshot(t, "stored_disabled", expectedAfterSplit)

	c.Run(t, "clone", "stored_clone", "stored_split")
	c.snapshotAndCompare(t, "stored_clone", "stored_cloned", `stored=t=[0-9a-f]{32}-[0-9a-f]{32}\.[0-9a-f]{32}`)
	c.Run(t, "drop", "stored_clone")

	c.Run(t, "drop", "stored:t") // HBase moves the table's HFiles to the archive
	c.compareSnapshot(t, "stored_plain", expectedBeforeSplit)
}

func TestSnapshotInEveryCodecAndEncoding(t *testing.T) {
	c := startCluster(t)
	random := rand.New(rand.NewPCG(2, 2))
	createArgs := []string{"create", "stored_formats"}
	var cells []hfile.Cell
	for i := range 25 {
		createArgs = append(createArgs, formatFamilySpec(i, hfile.Codec(i/5), hfile.Encoding(i%5))+",VERSIONS=3")
		cells = append(
			cells,
			generateCells(random, fmt.Sprint("f", i), 40, 200, func() int64 { return random.Int64N(1 << 40) })...)
	}
	c.Run(t, createArgs...)
	c.putAndFlush(t, "stored_formats", cells)
	c.snapshotAndCompare(t, "stored_formats", "stored_formats", "f24")
}

func TestSnapshotOfMergedRegions(t *testing.T) {
	c := startCluster(t)
	c.Run(t, "create", "stored_merged", "f", "--splits=r0500", "--set=COMPACTION_ENABLED=false")
	var cells []hfile.Cell
	for i := range 1000 {
		cells = append(cells, newPut(fmt.Sprintf("r%04d", i), "f:q", 1, "v"))
	}
	c.putAndFlush(t, "stored_merged", cells)
	c.Run(t, "merge", "stored_merged", "r0")
	c.snapshotAndCompare(t, "stored_merged", "stored_merged", `[0-9a-f]{32}\.[0-9a-f]{32}`)
}

func TestSnapshotErrors(t *testing.T) {
	c := startCluster(t)
	c.Run(t, "create", "stored_mob", "f", "large,IS_MOB=true,MOB_THRESHOLD=1")
	c.RunWithStdin(t, "a\tf:q\t1\tv\na\tlarge:q\t1\tvalue\n", "put", "stored_mob")
	c.Run(t, "snapshot", "stored_mob", "stored_mob")

	_, err := c.readSnapshot(t, stdlib.Input{}, "stored_mob")
	expectError(t, err, `"large" is a MOB family`, "hbase:stored_mob")
	actual, err := c.readSnapshot(t, stdlib.Input{Columns: []string{"f"}}, "stored_mob")
	requireNoError(t, err)
	requireSameLines(t, "the other family", actual, "a\tf:q\t1\tv\n")
	_, err = c.readSnapshot(t, stdlib.Input{Columns: []string{"g"}}, "stored_mob")
	expectError(t, err, `no column family "g"`)
	_, err = c.readSnapshot(t, stdlib.Input{}, "stored_mop")
	expectError(t, err, "no such snapshot", "fix: use one of")
}
