package extsort

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

type versionKey struct {
	row, qualifier string
	timestamp      int64
}

func (k versionKey) toCell(kind hfile.Type) *hfile.Cell {
	return &hfile.Cell{Row: []byte(k.row), Qualifier: []byte(k.qualifier), Timestamp: k.timestamp, Type: kind}
}

// A fakeTable has the values of one family.
type fakeTable map[versionKey]string

func (t fakeTable) ListQualifiers(row, _ []byte, timestamp int64) (qualifiers [][]byte, err error) {
	for key := range t {
		if key.row == string(row) && key.timestamp == timestamp {
			qualifiers = append(qualifiers, []byte(key.qualifier))
		}
	}
	slices.SortFunc(qualifiers, bytes.Compare)
	return qualifiers, nil
}

func (t fakeTable) deleteCovered(marker *hfile.Cell) {
	maps.DeleteFunc(t, func(key versionKey, _ string) bool {
		return key.row == string(marker.Row) && visibility.Covers(marker, key.toCell(hfile.Put))
	})
}

type collectingSink struct{ cells []hfile.Cell }

func (s *collectingSink) Append(c *hfile.Cell) error {
	s.cells = append(s.cells, hfile.Cell{Row: bytes.Clone(c.Row), Qualifier: bytes.Clone(c.Qualifier),
		Timestamp: c.Timestamp, Type: c.Type, Value: bytes.Clone(c.Value)})
	return nil
}

// generateHistory returns calls with colliding timestamps, and applies them to table: the later timestamp wins, and of
// two equal ones the later call.
func generateHistory(rng *rand.Rand, table fakeTable, generateKey func() versionKey) (rows []inputRow) {
	padding := strings.Repeat("x", []int{0, 0, 30_000}[rng.IntN(3)]) // makes a family span several records
	markerTypes := []hfile.Type{hfile.Delete, hfile.DeleteFamilyVersion, hfile.DeleteColumn, hfile.DeleteFamily}
	var markers []*hfile.Cell
	for i := range rng.IntN(40) {
		key, kind, value := generateKey(), hfile.Put, fmt.Sprint(i, padding)
		if rng.IntN(3) == 0 {
			kind, value = markerTypes[rng.IntN(len(markerTypes))], ""
		}
		if visibility.IsFamilyMarker(key.toCell(kind)) {
			key.qualifier = ""
		}
		cell := key.toCell(kind)
		isNewerMarker := func(deleteMarker *hfile.Cell) bool {
			return string(deleteMarker.Row) == key.row && deleteMarker.Timestamp > key.timestamp &&
				visibility.Covers(deleteMarker, cell)
		}
		if kind != hfile.Put {
			markers = append(markers, cell)
			table.deleteCovered(cell)
		} else if !slices.ContainsFunc(markers, isNewerMarker) {
			table[key] = value
		}
		rows = append(
			rows,
			inputRow{mutations: []stdlib.Mutation{{Key: key.row, Family: "f", Type: kind, HasTimestamp: true,
				Timestamp: key.timestamp, Columns: []stdlib.Column{{Qualifier: key.qualifier, Value: value}}}}},
		)
	}
	return rows
}

func TestEqualTimestampsResolveInInputOrder(t *testing.T) {
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 1))
		generateKey := func() versionKey {
			return versionKey{fmt.Sprint(rng.IntN(3)), []string{"", "a", "b", "c"}[rng.IntN(4)], rng.Int64N(3)}
		}
		table := fakeTable{}
		for range rng.IntN(30) {
			table[generateKey()] = "stored"
		}
		expected := maps.Clone(table)
		rows := generateHistory(rng, expected, generateKey)
		runs, err := CompactRuns(
			t.Context(),
			sortRows(t, rng, rows),
			jobTimestamp,
			[]int64{1, 1 << 30}[rng.IntN(2)],
			2,
			newSpace(t),
		)
		requireNoError(t, err)
		var sink collectingSink
		counts, err := Merge(t.Context(), runs, Range{}, jobTimestamp, table, &sink)
		requireNoError(t, err)

		accountedCount := counts.Written + counts.Overwritten - counts.AddedMarkers
		for _, run := range runs {
			accountedCount += run.Overwritten
		}
		for i, c := range sink.cells {
			if i > 0 && hfile.Compare(&sink.cells[i-1], &c) >= 0 {
				t.Fatalf("seed %d: cell %d is %+v, expected it to sort after %+v", seed, i, c, sink.cells[i-1])
			}
			if c.Type == hfile.Put {
				table[versionKey{string(c.Row), string(c.Qualifier), c.Timestamp}] = string(c.Value)
			}
		}
		for _, c := range sink.cells {
			if c.Type != hfile.Put {
				table.deleteCovered(&c)
			}
		}
		if !maps.Equal(table, expected) || accountedCount != int64(len(rows)) {
			t.Fatalf(
				"seed %d: %d of %d calls counted; table is %.9v, expected %.9v",
				seed,
				accountedCount,
				len(rows),
				table,
				expected,
			)
		}
	}
}
