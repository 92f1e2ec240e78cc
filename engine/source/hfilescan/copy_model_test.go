package hfilescan

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/tablescan"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

var (
	copySeed   = flag.Uint64("copy-seed", 1, "the seed of TestCopyEqualsSourceScan")
	copyRounds = flag.Int("copy-rounds", 120, "the number of random scans that TestCopyEqualsSourceScan copies")
)

const modelTimestampCount = 8

// A copyModel generates random mutation sequences and scan options.
type copyModel struct {
	*rand.Rand
	t        *testing.T
	client   *hbase.Client
	families []string
}

func (m *copyModel) pickText(choices ...string) string { return choices[m.IntN(len(choices))] }
func (m *copyModel) pickFamily() string                { return m.pickText(m.families...) }
func (m *copyModel) pickQualifier() string             { return m.pickText("a", "ab", "b") }
func (m *copyModel) pickValue() string                 { return m.pickText("", "x", "y") }
func (m *copyModel) pickRow() string                   { return fmt.Sprintf("r%02d", m.IntN(20)) }

func (m *copyModel) generateHistory(cellCount int) (cells []hfile.Cell) {
	for range cellCount {
		c := newPut(m.pickRow(), m.pickFamily()+":"+m.pickQualifier(), 1+m.Int64N(modelTimestampCount), m.pickValue())
		if index := m.IntN(30); index < len(markerTypes) {
			c.Type = markerTypes[index]
			c.Value = nil
		}
		if c.Type == hfile.DeleteFamily || c.Type == hfile.DeleteFamilyVersion {
			c.Qualifier = nil
		}
		cells = append(cells, c)
	}
	// Mutate requires row order. The stable sort preserves the mutation order within a row.
	slices.SortStableFunc(cells, func(a, b hfile.Cell) int { return slices.Compare(a.Row, b.Row) })
	return cells
}

func (m *copyModel) generateFilter(depth int) string {
	if depth > 0 {
		return "(" + m.generateFilter(depth-1) + m.pickText(" AND ", " OR ") + m.generateFilter(m.IntN(depth)) + ")"
	}
	column := fmt.Sprintf("'%s', '%s'", m.pickFamily(), m.pickQualifier())
	compareTo := func(operand string) string { return m.pickText("=", "!=", ">=") + ", 'binary:" + operand + "'" }
	return m.pickText(
		"ValueFilter("+compareTo(m.pickValue())+")",
		"SKIP ValueFilter("+compareTo(m.pickValue())+")",
		"RowFilter("+compareTo(m.pickRow())+")",
		"FamilyFilter("+compareTo(m.pickFamily())+")",
		"QualifierFilter("+compareTo(m.pickQualifier())+")",
		"ColumnPrefixFilter('"+m.pickQualifier()+"')",
		"ColumnValueFilter("+column+", "+compareTo(m.pickValue())+")",
		"SingleColumnValueFilter("+column+", "+compareTo(m.pickValue())+", true, "+m.pickText("true", "false")+")",
		"DependentColumnFilter("+column+")",
		fmt.Sprintf("TimestampsFilter(%d, %d)", m.IntN(modelTimestampCount), m.IntN(modelTimestampCount)),
		fmt.Sprintf("ColumnPaginationFilter(2, %d)", m.IntN(3)),
		"FirstKeyOnlyFilter()",
	)
}

func (m *copyModel) generateInput() stdlib.Input {
	input := stdlib.Input{Versions: []int{1, 2, filter.AllVersions, filter.AllVersions}[m.IntN(4)]}
	if m.IntN(3) > 0 {
		input.Filter = m.generateFilter(m.IntN(3))
	}
	for m.IntN(3) == 0 {
		input.Columns = append(input.Columns, m.pickFamily()+m.pickText("", ":"+m.pickQualifier()))
	}
	if m.IntN(3) == 0 {
		start := m.Int64N(modelTimestampCount / 2)
		input.TimeRange = &stdlib.TimeRange{Min: start, Max: start + 1 + m.Int64N(modelTimestampCount)}
	}
	if m.IntN(4) == 0 {
		input.Start = []byte(m.pickRow())
	}
	return input
}

// writeCells writes each cell with prefix before its key.
func (m *copyModel) writeCells(table, prefix string, cells []hfile.Cell) {
	var mutations []hbase.Mutation
	for _, c := range cells {
		c.Row = append([]byte(prefix), c.Row...)
		block := hbase.AppendCell(nil, &c)
		mutation := hbase.Mutation{Row: c.Row, Delete: c.Type != hfile.Put, Block: block, CellCount: 1}
		mutations = append(mutations, mutation)
	}
	name := hbase.TableName{Namespace: hbase.DefaultNamespace, Name: table}
	requireNoError(m.t, m.client.Mutate(m.t.Context(), name, mutations, new(atomic.Bool)))
}

// TestCopyEqualsSourceScan writes the cells that a copy reads to a table with no version limit, and compares a region
// server's scan of that table with a region server's scan of the source.
func TestCopyEqualsSourceScan(t *testing.T) {
	c := startCluster(t)
	client, err := c.HBase(t.Context())
	requireNoError(t, err)
	m := &copyModel{Rand: rand.New(rand.NewPCG(*copySeed, 0)), t: t, client: client}
	readCells := func(input string, options source.Options) []hfile.Cell {
		reader := tablescan.New(c.HBaseAt, options)
		if strings.HasPrefix(input, snapshotScheme) {
			reader = NewSnapshots(c.Files(), c.RootDir, options)
		}
		cells, _, err := readAllCells(t, reader, input)
		requireNoError(t, err)
		return cells
	}

	// No version limit is below modelTimestampCount: HBase's own results for versions past a family's limit
	// depend on the scan's plan. TestSnapshotMatchesTableScan covers those limits.
	c.Run(t, "create", "model_source", "f,VERSIONS=8", "k,VERSIONS=99,KEEP_DELETED_CELLS=TRUE", "--splits=r10",
		"--set=COMPACTION_ENABLED=false")
	c.Run(t, "create", "model_new_behavior", "f,VERSIONS=8", "k,VERSIONS=99,NEW_VERSION_BEHAVIOR=true",
		"--set=COMPACTION_ENABLED=false")
	c.Run(t, "create", "model_target", "f,VERSIONS=99", "k,VERSIONS=99")
	m.families = []string{"f", "k"}
	for _, table := range []string{"model_source", "model_new_behavior"} {
		for round := range 3 {
			if round > 0 {
				c.Run(t, "flush", table)
			}
			m.writeCells(table, "", m.generateHistory(250))
		}
	}
	snapshot := fmt.Sprint("model_", rand.Uint64())
	c.Run(t, "snapshot", "model_source", snapshot)
	m.writeCells("model_new_behavior", "", m.generateHistory(50))

	nonEmptyCount := 0
	markerCount := 0
	for round := range *copyRounds {
		input := m.generateInput()
		if round == 0 {
			input = stdlib.Input{Versions: filter.AllVersions}
		}
		for index, pair := range [][2]string{
			{"hbase:model_source", "hbase:model_source"},
			{snapshotScheme + snapshot, "hbase:model_source"},
			{"hbase:model_new_behavior", "hbase:model_new_behavior"},
		} {
			expected := readCells(pair[1], source.Options{Input: input})
			options := source.Options{Input: input, WritesCells: true, CopiesCells: true}
			options.Raw = true
			copied := readCells(pair[0], options)
			prefix := fmt.Sprintf("%05d.%d.", round, index)
			m.writeCells("model_target", prefix, copied)
			targetScan := source.Options{Prefix: []byte(prefix), Versions: filter.AllVersions}
			actual := readCells("hbase:model_target", targetScan)
			for i := range actual {
				actual[i].Row = actual[i].Row[len(prefix):]
			}
			description := fmt.Sprintf("seed %d, %s, filter %q, columns %q, versions %d, time range %v",
				*copySeed, pair[0], input.Filter, input.Columns, input.Versions, input.TimeRange)
			requireSameLines(t, description, dumpCells(actual), dumpCells(expected))
			nonEmptyCount += min(1, len(expected))
			markerCount += len(slices.DeleteFunc(copied, func(c hfile.Cell) bool { return c.Type == hfile.Put }))
		}
	}
	if nonEmptyCount < *copyRounds*2 || markerCount < *copyRounds {
		t.Errorf("nonEmptyCount=%d, markerCount=%d; expected at least %d and %d",
			nonEmptyCount, markerCount, *copyRounds*2, *copyRounds)
	}
}
