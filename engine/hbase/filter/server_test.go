package filter

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

var (
	scanCount = flag.Int("filters", 1500, "number of random scans to compare with the region server")
	seed      = flag.Uint64("filter-seed", 1, "random seed of the generated scans")
)

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func (g generator) pickRandom(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) randomFamily() string { return g.pickRandom("f", "g") }
func (g generator) randomQualifier() string {
	return g.pickRandom("", "a", "ab", "ac", "b", "c", `\xFF`)
}
func (g generator) randomBool() string { return g.pickRandom("true", "false") }
func (g generator) randomValue() string {
	return g.pickRandom("", "a", "ab", "Ab", "b", `a\x0A`, `a\x0Bb`, `\xC3\xA9`, `\xC3\x89`, `\xFF`, "a$")
}

func (g generator) randomKey() string {
	return g.pickRandom("a", "b", "c", `\xFF`) + g.pickRandom("", "a", "b", `\xFF`) + g.pickRandom("", "", `\x00`, "m")
}

func (g generator) randomComparison(operand string) string {
	switch g.IntN(6) {
	case 0:
		return g.pickRandom("=", "!=") + ", 'substring:" + g.pickRandom("", "A", "b", "É") + "'"
	case 1:
		pattern := g.pickRandom("^a$", "a.b", `a\sb`, `[\s$]`, "^.$", "b|c", `\Qa$\E`, `^\S+$`, "[^a]", `\x61`)
		return g.pickRandom("=", "!=") + ", '" + g.pickRandom("regexstring:", "regexstringnocase:") + pattern + "'"
	}
	return g.pickRandom(
		"<",
		"<=",
		"=",
		"!=",
		">=",
		">",
	) + ", '" + g.pickRandom(
		"binary:",
		"binaryprefix:",
	) + operand + "'"
}

func (g generator) randomCellFilter() string {
	switch g.IntN(11) {
	case 0:
		return "KeyOnlyFilter(" + g.pickRandom("", "true", "false") + ")"
	case 1:
		return "FirstKeyOnlyFilter()"
	case 2:
		return "FamilyFilter(" + g.randomComparison(g.randomFamily()) + ")"
	case 3:
		return "QualifierFilter(" + g.randomComparison(g.randomQualifier()) + ")"
	case 4:
		return "ColumnPrefixFilter('" + g.randomQualifier() + "')"
	case 5:
		return fmt.Sprintf("MultipleColumnPrefixFilter('%s', '%s')", g.randomQualifier(), g.randomQualifier())
	case 6:
		return fmt.Sprintf(
			"ColumnRangeFilter('%s', %s, '%s', %s)",
			g.randomQualifier(),
			g.randomBool(),
			g.randomQualifier(),
			g.randomBool(),
		)
	case 7:
		return fmt.Sprintf("ColumnPaginationFilter(%d, %d)", g.IntN(4), g.IntN(4))
	case 8:
		return fmt.Sprintf("TimestampsFilter(%d, %d)", g.IntN(5), g.IntN(5))
	case 9:
		return fmt.Sprintf(
			"ColumnValueFilter('%s', '%s', %s)",
			g.randomFamily(),
			g.randomQualifier(),
			g.randomComparison(g.randomValue()),
		)
	}
	return "ValueFilter(" + g.randomComparison(g.randomValue()) + ")"
}

func (g generator) randomFilter(depth int) string {
	if depth > 0 && g.IntN(3) > 0 {
		return "(" + g.randomFilter(depth-1) + g.pickRandom(" AND ", " OR ") + g.randomFilter(depth-1) + ")"
	}
	column := fmt.Sprintf("'%s', '%s'", g.randomFamily(), g.randomQualifier())
	switch g.IntN(14) {
	case 0:
		return g.pickRandom("PrefixFilter", "InclusiveStopFilter") + "('" + g.randomKey() + "')"
	case 1:
		return "RowFilter(" + g.randomComparison(g.randomKey()) + ")"
	case 2, 3:
		return fmt.Sprintf(
			"SingleColumnValue%sFilter(%s, %s%s)",
			g.pickRandom("", "", "Exclude"),
			column,
			g.randomComparison(g.randomValue()),
			g.pickRandom("", ", "+g.randomBool()+", "+g.randomBool()),
		)
	case 4:
		return "DependentColumnFilter(" + column + g.pickRandom(
			"",
			", "+g.randomBool(),
			", "+g.randomBool()+", "+g.randomComparison(g.randomValue()),
		) + ")"
	case 5:
		return "SKIP " + g.pickRandom(
			g.randomCellFilter(),
			"("+g.randomCellFilter()+g.pickRandom(" AND ", " OR ")+g.randomCellFilter()+")",
		)
	}
	return g.randomCellFilter()
}

func (g generator) randomInput() (input stdlib.Input) {
	if g.IntN(10) > 0 {
		input.Filter = g.randomFilter(g.IntN(4))
	}
	input.Versions = g.IntN(4)
	input.Raw = g.IntN(8) == 0
	for g.IntN(4) == 0 {
		input.Columns = append(input.Columns, g.randomFamily()+":"+string(unescape(g.randomQualifier())))
	}
	for g.IntN(5) == 0 || len(input.Prefixes) == 1 {
		input.Prefixes = append(input.Prefixes, unescape(g.randomKey()))
	}
	if g.IntN(6) == 0 {
		input.Start = unescape(g.randomKey())
	}
	if g.IntN(6) == 0 {
		minTime := g.Int64N(4)
		input.TimeRange = &stdlib.TimeRange{Min: minTime, Max: minTime + g.Int64N(4)}
	}
	return input
}

// fillTable writes random cells, including delete markers. It avoids two cases in which a region server's results are
// inconsistent: versions above the family's limit, which a time range can expose until a compaction, and the empty
// qualifier, whose versions a filter still receives after NEXT_COL, and past which a seek skips delete markers.
func (g generator) fillTable(t *testing.T, client *hbase.Client, table hbase.TableName) {
	for range 400 {
		c := hfile.Cell{
			Row:       unescape(g.randomKey()),
			Family:    []byte(g.randomFamily()),
			Qualifier: unescape(g.randomQualifier()),
			Timestamp: 1 + g.Int64N(4),
			Type:      hfile.Put,
			Value:     unescape(g.randomValue()),
		}
		if len(c.Qualifier) == 0 {
			c.Qualifier = []byte{0}
		}
		if g.IntN(15) == 0 {
			c.Type, c.Value = []hfile.Type{hfile.Delete, hfile.DeleteColumn, hfile.DeleteFamily}[g.IntN(3)], nil
		}
		if c.Type == hfile.DeleteFamily {
			c.Qualifier, c.Timestamp = nil, 1
		}
		mutation := hbase.Mutation{
			Row:       c.Row,
			Delete:    c.Type != hfile.Put,
			Block:     hbase.AppendCell(nil, &c),
			CellCount: 1,
		}
		if err := client.Mutate(t.Context(), table, []hbase.Mutation{mutation}, new(atomic.Bool)); err != nil {
			t.Fatal(err)
		}
	}
}

func scanAll(
	t *testing.T,
	client *hbase.Client,
	table hbase.TableName,
	scan hbase.Scan,
) (cells []hfile.Cell, err error) {
	scanner := client.Scan(t.Context(), table, scan)
	defer scanner.Close()
	for {
		page, err := scanner.NextPage()
		if errors.Is(err, io.EOF) {
			return cells, nil
		}
		if err != nil {
			return nil, err
		}
		cells = append(cells, page.DecodeCells()...)
	}
}

func evaluateRows(
	t *testing.T,
	newEvaluator func() (*Evaluator, error),
	ranges hbase.Ranges,
	cells []hfile.Cell,
) string {
	evaluator, err := newEvaluator()
	if err != nil {
		t.Fatal(err)
	}
	var retainedCells, row []hfile.Cell
	for cells = slices.Clone(cells); len(cells) > 0; {
		row, cells = hbase.CutRow(cells)
		if ranges.Contains(row[0].Row) {
			retainedCells = append(retainedCells, evaluator.FilterRow(row)...)
		}
	}
	return formatCells(retainedCells)
}

func TestEvaluatorMatchesServer(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client, err := hbase.Connect(t.Context(), hbase.Config{ZooKeeper: testCluster.ZooKeeper()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	table := hbase.TableName{Namespace: hbase.DefaultNamespace, Name: "filters"}
	testCluster.Run(t, "create", table.Name, "f,VERSIONS=4", "g,VERSIONS=4", `--splits=b,c\xFF`)
	g := newGenerator(*seed)
	g.fillTable(t, client, table)
	testCluster.Run(t, "flush", table.Name)
	g.fillTable(t, client, table)
	storedCells := map[bool][]hfile.Cell{}
	for _, raw := range []bool{false, true} {
		storedCells[raw], err = scanAll(
			t,
			client,
			table,
			hbase.Scan{Ranges: hbase.AllRows(), Versions: AllVersions, Raw: raw},
		)
		if err != nil {
			t.Fatal(err)
		}
	}

	nonEmptyCount, failureCount := 0, 0
	for range *scanCount {
		input := g.randomInput()
		selection, err := Select(source.Options{Input: input})
		if err != nil {
			t.Fatalf("Select with filter %q returned error %v, expected nil", input.Filter, err)
		}
		serverCells, err := scanAll(t, client, table, selection.Scan())
		if err != nil {
			t.Fatalf("scanAll with filter %q returned error %v, expected nil", input.Filter, err)
		}
		// The stored side omits the ranges that the filter implies, so that their inference is tested too.
		keyRanges, _ := computeKeyRanges(source.Options{Input: input}, nil)
		expected, actual := evaluateRows(
			t,
			selection.NewPostScanEvaluator,
			hbase.AllRows(),
			serverCells,
		), evaluateRows(
			t,
			selection.NewEvaluator,
			keyRanges,
			storedCells[input.Raw],
		)
		if expected != "" {
			nonEmptyCount++
		}
		if actual != expected {
			t.Errorf(
				"scan results differ for filter %q, columns %q, prefixes %q, versions %d, raw %v, time range %v:\n%s",
				input.Filter,
				input.Columns,
				input.Prefixes,
				input.Versions,
				input.Raw,
				input.TimeRange,
				describeDifference(actual, expected),
			)
			failureCount++
			if failureCount == 10 {
				t.FailNow()
			}
		}
	}
	if nonEmptyCount < *scanCount/2 {
		t.Errorf("%d of %d scans returned cells, expected at least half", nonEmptyCount, *scanCount)
	}
}

func describeDifference(evaluated, serverCells string) string {
	evaluatedLines, serverLines := strings.Split(evaluated, "\n"), strings.Split(serverCells, "\n")
	i := 0
	for evaluatedLines[i] == serverLines[i] {
		i++
	}
	return fmt.Sprintf(
		"cell %d: Evaluator returned %q, region server returned %q",
		i,
		evaluatedLines[i],
		serverLines[i],
	)
}
