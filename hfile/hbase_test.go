package hfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestHBaseReadsWriterOutput(t *testing.T) {
	checker := testcluster.StartHFileChecker(t)
	directory := t.TempDir()
	var expected, origins []string
	addFile := func(options WriterOptions, cells []Cell) {
		name := fmt.Sprintf("%08x", len(expected))
		requireNoError(t, os.WriteFile(filepath.Join(directory, name), writeFile(t, options, cells), 0o600))
		origin := fmt.Sprintf("%s %+v", name, options)
		for _, c := range cells {
			value := Escape(c.Value)
			if c.Type != Put {
				value = "<" + c.Type.String() + ">"
			}
			expected = append(
				expected,
				fmt.Sprintf("%s\t%s:%s\t%d\t%s", Escape(c.Row), c.Family, Escape(c.Qualifier), c.Timestamp, value),
			)
			origins = append(origins, origin)
		}
	}
	for seed, options := range listOptionCombinations() {
		addFile(options, generateRandomCells(uint64(seed), 400, options.Tags))
	}
	for codec := range Zstd + 1 {
		addFile(WriterOptions{Codec: codec}, generateLargeCells())
	}
	addFile(WriterOptions{Codec: LZ4, Encoding: FastDiff, Bloom: BloomRow, BlockSize: 1}, generateLongKeyCells())
	addFile(WriterOptions{Codec: Snappy, Bloom: BloomRowCol, BlockSize: 256}, generateSequentialCells(60_000))

	actual := strings.Split(strings.TrimSuffix(checker.Run(t, "hfile", directory, "--ts"), "\n"), "\n")
	if len(actual) != len(expected) {
		t.Fatalf("HBase read %d cells, expected %d", len(actual), len(expected))
	}
	for i := range expected {
		if actual[i] != expected[i] {
			t.Fatalf("in %s, HBase read\n%.300s\nexpected\n%.300s", origins[i], actual[i], expected[i])
		}
	}
}

func TestHBaseReadsMidKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0")
	file := writeFile(t, WriterOptions{Codec: Snappy, BlockSize: 1}, generateSequentialCells(20_003))
	requireNoError(t, os.WriteFile(path, file, 0o600))
	actual := testcluster.StartHFileChecker(t).
		Run(t, "java", "org.apache.hadoop.hbase.io.hfile.HFilePrettyPrinter", "-m", "-f", "file://"+path)
	if !strings.Contains(actual, "numDataIndexLevels=2") || !strings.Contains(actual, "Mid-key: Optional[0010001/") {
		t.Errorf("HFilePrettyPrinter printed:\n%s\nexpected 2 index levels and mid-key 0010001", actual)
	}
}
