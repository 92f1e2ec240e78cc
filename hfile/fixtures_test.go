package hfile

import (
	"encoding/hex"
	"os"
	"strconv"
	"strings"
	"testing"
)

// fixtures are files that HBase wrote: see testdata/Fixtures.java.
var fixtures = []string{"none-none", "gz-prefix", "snappy-diff", "lz4-row_index_v1", "zstd-fast_diff"}

func readFixture(t testing.TB, name string) []byte {
	file, err := os.ReadFile("testdata/" + name + ".hfile")
	requireNoError(t, err)
	return file
}

func readFixtureCells(t testing.TB) (cells []Cell, sequenceIDs []int64) {
	text, err := os.ReadFile("testdata/cells.tsv")
	requireNoError(t, err)
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		parseInteger := func(i int) int64 {
			n, err := strconv.ParseInt(fields[i], 10, 64)
			requireNoError(t, err)
			return n
		}
		row, err := Unescape(fields[0])
		requireNoError(t, err)
		tags, err := hex.DecodeString(fields[6])
		requireNoError(t, err)
		cells = append(cells, Cell{
			Row: row, Family: []byte("fam"), Qualifier: []byte(fields[1]),
			Timestamp: parseInteger(2), Type: Type(parseInteger(3)), Value: []byte(fields[5]), Tags: tags,
		})
		sequenceIDs = append(sequenceIDs, parseInteger(4))
	}
	return cells, sequenceIDs
}

func TestReadHBaseFixtures(t *testing.T) {
	cells, sequenceIDs := readFixtureCells(t)
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) {
			r := verifyFile(t, readFixture(t, name), cells)
			info := r.Info()
			if strings.ToLower(info.Codec.String()+"-"+info.Encoding.String()) != name || info.MaxSequenceID != 1<<20 ||
				info.BulkLoad ||
				name == "none-none" && info.IndexLevels < 3 {
				t.Errorf("Info() = %+v, inconsistent with fixture %s", info, name)
			}
			for scanner, i := r.NewScanner(), 0; scanner.Next(); i++ {
				if scanner.SequenceID() != sequenceIDs[i] {
					t.Fatalf("cell %d: SequenceID() = %d, expected %d", i, scanner.SequenceID(), sequenceIDs[i])
				}
			}
		})
	}
}

// HBase writes an empty HFile when a compaction drops every cell.
func TestReadEmptyFile(t *testing.T) {
	r, err := openBytes(readFixture(t, "empty"))
	requireNoError(t, err)
	requireNoError(t, r.Check())
	requireNoError(t, compareScan(r.NewScanner(), nil))
	if sections, err := r.Sections(1); len(sections) != 0 || err != nil {
		t.Errorf("Sections(1) returned %v, error %v; expected no sections", sections, err)
	}
}
