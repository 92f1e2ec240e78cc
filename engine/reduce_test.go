package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/target"
)

// A saleRow is an input row of a groupingCase.
type saleRow struct {
	id, key, rank int
	label         string
	isBad         bool
}

// Each variant is Lua source and its model.
var (
	keyVariants = []struct {
		source string
		model  func(saleRow) string
	}{
		{`tonumber(row.key)`, func(row saleRow) string { return strconv.Itoa(row.key) }},
		{
			`("p"):rep(20) .. row.key`,
			func(row saleRow) string { return strings.Repeat("p", 20) + strconv.Itoa(row.key) },
		},
		{`row.key:gsub("[0-4]", "\0"):sub(2)`, func(row saleRow) string {
			return strings.NewReplacer("0", "\x00", "1", "\x00", "2", "\x00", "3", "\x00", "4", "\x00").
				Replace(strconv.Itoa(row.key))[1:]
		}},
	}
	orderVariants = []struct {
		source string
		model  func(a, b saleRow) int
	}{
		{`nil`, func(_, _ saleRow) int { return 0 }},
		{`{ order = row.rank / 4 }`, func(a, b saleRow) int { return cmp.Compare(a.rank, b.rank) }},
		{`{ order = row.label }`, func(a, b saleRow) int { return cmp.Compare(a.label, b.label) }},
		{`{ order = { row.label, -row.rank } }`, func(a, b saleRow) int {
			return cmp.Or(cmp.Compare(a.label, b.label), cmp.Compare(b.rank, a.rank))
		}},
	}
	// valueVariants pair the value that map groups with the expression that gives reduce its row's id.
	valueVariants = [][2]string{
		{`tonumber(row.id)`, `value`},
		{`row.id .. padding`, `tonumber(value:match("%d+"))`},
		{`{ id = tonumber(row.id), padding = padding }`, `value.id`},
		{`{ { false, { id = row.id } }, padding }`, `tonumber(value[1][2].id)`},
		{`{ row = row, padding = padding }`, `tonumber(value.row.id)`},
	}
)

const groupingTemplate = `
local padding, limit = ("."):rep(%d), %d
local function escape(key) return "k" .. key:gsub("%%z", "_") end
function map(row)
  local key = %s
  group(key, %s, %s)
  put(escape(tostring(key)), "f", { last = row.id, total = "from map" })
  if row.bad == "true" then reject("bad") end
end
function reduce(key, values)
  local total, hash = 0, 0
  for _ = 1, limit do
    local value = values()
    if value == nil then break end
    local id = %s
    total, hash = total + 1 / (id + 1), (hash * 31 + id) %% 1000003
  end
  put(escape(key), "f:total", string.format("%%.17g", total))
  put("z", "f:key", escape(key))
  emit(escape(key), hash)
end`

// A groupingCase is a random script and its input.
type groupingCase struct {
	source     string
	rows       []saleRow
	getKey     func(saleRow) string
	compare    func(a, b saleRow) int
	valueLimit int // the number of values that reduce reads per key
}

func generateGroupingCase(rng *rand.Rand, seed int) groupingCase {
	key := keyVariants[seed%len(keyVariants)]
	order := orderVariants[seed%len(orderVariants)]
	value := valueVariants[seed%len(valueVariants)]
	c := groupingCase{getKey: key.model, compare: order.model, valueLimit: []int{0, 2, 1e9, 1e9}[rng.IntN(4)]}
	paddingLength := []int{0, 700}[rng.IntN(2)] // the larger one spills under memory.MinLimit
	c.source = fmt.Sprintf(groupingTemplate, paddingLength, c.valueLimit, key.source, value[0], order.source, value[1])
	keyCount := []int{1, 30, 5000}[rng.IntN(3)]
	for id := range 15_000 + rng.IntN(10_000) {
		c.rows = append(c.rows, saleRow{
			id: id, key: rng.IntN(keyCount), rank: rng.IntN(41) - 20,
			label: []string{"a", "ab", "b", "B"}[rng.IntN(4)], isBad: rng.IntN(200) == 0,
		})
	}
	return c
}

// computeExpected returns the export and the table of c, by grouping its rows in memory.
func (c groupingCase) computeExpected() (export string, table modelTable) {
	groups := map[string][]saleRow{}
	for _, row := range c.rows {
		if !row.isBad {
			groups[c.getKey(row)] = append(groups[c.getKey(row)], row)
		}
	}
	var lines strings.Builder
	table = modelTable{}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		rows := groups[key]
		lastID := rows[len(rows)-1].id
		slices.SortStableFunc(rows, c.compare)
		var total float64
		var hash int
		for _, row := range rows[:min(len(rows), c.valueLimit)] {
			total += 1 / float64(row.id+1)
			hash = (hash*31 + row.id) % 1000003
		}
		rowKey := "k" + strings.ReplaceAll(key, "\x00", "_")
		table[rowKey] = map[string]string{"f:last": strconv.Itoa(lastID), "f:total": fmt.Sprintf("%.17g", total)}
		table["z"] = map[string]string{"f:key": rowKey}
		fmt.Fprintf(&lines, "%s\t%d\n", rowKey, hash)
	}
	return lines.String(), table
}

func (c groupingCase) writeInputs(t *testing.T, fileCount int) (paths []string) {
	for rows := range slices.Chunk(c.rows, len(c.rows)/fileCount+1) {
		var text strings.Builder
		text.WriteString("id,key,rank,label,bad\n")
		for _, row := range rows {
			fmt.Fprintf(&text, "%d,%d,%d,%s,%t\n", row.id, row.key, row.rank, row.label, row.isBad)
		}
		paths = append(paths, writeInput(t, text.String()))
	}
	return paths
}

func TestGroupingScriptsMatchModel(t *testing.T) {
	for seed := range 15 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 15))
			c := generateGroupingCase(rng, seed)
			job := newJob(t, c.source, cluster.Options{}, c.writeInputs(t, 1+rng.IntN(4))...)
			job.Workers = 1 + rng.IntN(5)
			job.Memory = []int64{memory.MinLimit, memory.MinLimit, 256 << 20}[rng.IntN(3)]
			job.Rejects.Keep = true
			options := target.Options{Out: t.TempDir(), Export: filepath.Join(t.TempDir(), "out.tsv")}
			_, err := job.Run(t.Context(), options)
			requireNoError(t, err)

			expectedExport, expectedTable := c.computeExpected()
			actualExport, err := os.ReadFile(options.Export)
			requireNoError(t, err)
			if string(actualExport) != expectedExport {
				t.Errorf("export is\n%.200s\nexpected\n%.200s\nscript:%s", actualExport, expectedExport, c.source)
			}
			actualTable, err := scanHFiles(t, options.Out)
			requireNoError(t, err)
			if actualTable != expectedTable.String() {
				t.Errorf("table is\n%.200s\nexpected\n%.200s\nscript:%s", actualTable, expectedTable, c.source)
			}
		})
	}
}
