package extsort

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const jobTimestamp = 1000

type inputRow struct {
	mutations  []stdlib.Mutation
	isRejected bool
}

// generateWorkload returns random rows with few distinct keys and columns, so that their mutations collide.
func generateWorkload(rng *rand.Rand, mayConflict bool) []inputRow {
	prefix := strings.Repeat("p", []int{0, 7, 60}[rng.IntN(3)])
	keys := []int{1, 5, 3000}[rng.IntN(3)]
	columnCount := []int{2, 9, 5000}[rng.IntN(3)]
	paddingLength := []int{0, 0, 300}[rng.IntN(3)]
	encodeName := func(n int) string { // produces trailing zero bytes, and names that are prefixes of others
		var s []byte
		for ; n > 0; n /= 3 {
			s = append(s, "\x00\xffa"[n%3])
		}
		return string(s)
	}
	rows := make([]inputRow, rng.IntN(1500))
	for i := range rows {
		rows[i].isRejected = rng.IntN(10) == 0
		key := ""
		for call := range rng.IntN(5) {
			if key == "" || rng.IntN(3) == 0 {
				key = prefix + encodeName(1+rng.IntN(keys))
			}
			mutation := stdlib.Mutation{Key: key, Family: []string{"f", "fg"}[rng.IntN(2)], Type: hfile.Put}
			if rng.IntN(8) == 0 {
				mutation.Type = []hfile.Type{
					hfile.Delete, hfile.DeleteFamilyVersion, hfile.DeleteColumn, hfile.DeleteColumn, hfile.DeleteFamily,
				}[rng.IntN(5)]
			}
			if mutation.Type == hfile.Delete || mutation.Type == hfile.DeleteFamilyVersion || rng.IntN(4) == 0 {
				mutation.HasTimestamp, mutation.Timestamp = true, jobTimestamp-2+rng.Int64N(5)
				mutation.Copied = mutation.Type != hfile.Put // lower_test.go covers the other markers with a timestamp
				if mutation.Type == hfile.Put && !mayConflict {
					mutation.Timestamp += 2
				}
			}
			switch mutation.Type {
			case hfile.DeleteFamily, hfile.DeleteFamilyVersion:
				mutation.Columns = []stdlib.Column{{}}
			case hfile.Put:
				cellCount := 1 + rng.IntN(3)
				if rng.IntN(400) == 0 {
					cellCount = 1200
				}
				for c := range cellCount {
					mutation.Columns = append(
						mutation.Columns,
						stdlib.Column{
							Qualifier: encodeName(rng.IntN(columnCount)),
							Value:     fmt.Sprintf("%d.%d.%0*d", i, call, paddingLength, c),
						},
					)
				}
				if rng.IntN(10) == 0 {
					mutation.Tags = hfile.AppendTTLTag(nil, int64(i))
				}
			default:
				mutation.Columns = []stdlib.Column{{Qualifier: encodeName(rng.IntN(columnCount))}}
			}
			rows[i].mutations = append(rows[i].mutations, mutation)
		}
	}
	return rows
}

// applyModel is the reference implementation: it applies the mutations of rows sequentially.
func applyModel(rows []inputRow) (cells []hfile.Cell, callCount int64, hasConflict bool) {
	type version struct {
		qualifier string
		timestamp int64
		kind      hfile.Type
	}
	type family struct {
		cells          map[version]hfile.Cell
		deleted        bool
		deletedColumns map[string]bool
	}
	families := map[[2]string]*family{}
	for _, row := range rows {
		if row.isRejected {
			continue
		}
		for _, mutation := range row.mutations {
			familyState := families[[2]string{mutation.Key, mutation.Family}]
			if familyState == nil {
				familyState = &family{cells: map[version]hfile.Cell{}, deletedColumns: map[string]bool{}}
				families[[2]string{mutation.Key, mutation.Family}] = familyState
			}
			for _, c := range mutation.Columns {
				callCount++
				versionID := version{c.Qualifier, mutation.Timestamp, mutation.Type}
				if !mutation.HasTimestamp && mutation.Type == hfile.Put {
					versionID.timestamp = jobTimestamp
				} else if !mutation.HasTimestamp {
					versionID.timestamp = jobTimestamp - 1
					isFamilyDelete := mutation.Type == hfile.DeleteFamily
					for oldVersion := range familyState.cells {
						if oldVersion.kind == hfile.Put && oldVersion.timestamp <= jobTimestamp &&
							(isFamilyDelete || oldVersion.qualifier == c.Qualifier) {
							delete(familyState.cells, oldVersion)
						}
					}
					familyState.deleted = familyState.deleted || isFamilyDelete
					familyState.deletedColumns[c.Qualifier] = true
				}
				familyState.cells[versionID] = hfile.Cell{
					Row:       []byte(mutation.Key),
					Family:    []byte(mutation.Family),
					Qualifier: []byte(c.Qualifier),
					Timestamp: versionID.timestamp,
					Type:      mutation.Type,
					Value:     []byte(c.Value),
					Tags:      mutation.Tags,
				}
			}
		}
	}
	for _, familyState := range families {
		for versionID, c := range familyState.cells {
			cells = append(cells, c)
			hasConflict = hasConflict ||
				versionID.kind == hfile.Put && versionID.timestamp < jobTimestamp &&
					(familyState.deleted || familyState.deletedColumns[versionID.qualifier])
		}
	}
	slices.SortFunc(cells, func(a, b hfile.Cell) int { return hfile.Compare(&a, &b) })
	return cells, callCount, hasConflict
}

type comparingSink struct{ expected []hfile.Cell }

func (s *comparingSink) Append(c *hfile.Cell) error {
	if len(s.expected) == 0 {
		return fmt.Errorf("unexpected cell %+v", *c)
	}
	if expected := &s.expected[0]; hfile.Compare(c, expected) != 0 || !bytes.Equal(c.Value, expected.Value) ||
		!bytes.Equal(c.Tags, expected.Tags) {
		return fmt.Errorf("cell is %+v, expected %+v", *c, *expected)
	}
	s.expected = s.expected[1:]
	return nil
}

func countMaxVersions(cells []hfile.Cell) map[string]int {
	byColumn, byFamily := map[[3]string]int{}, map[string]int{}
	for _, c := range cells {
		if c.Type == hfile.Put {
			byColumn[[3]string{string(c.Row), string(c.Family), string(c.Qualifier)}]++
		}
	}
	for column, count := range byColumn {
		if count > 1 {
			byFamily[column[1]] = max(byFamily[column[1]], count)
		}
	}
	return byFamily
}

func newSpace(t *testing.T) *scratch.Space {
	space := new(scratch.Space)
	t.Cleanup(space.Close)
	return space
}

// sortRows distributes batches of rows to several Buffers in random order, and returns their Runs.
func sortRows(t *testing.T, rng *rand.Rand, rows []inputRow) (runs []*Run) {
	buffers := make([]*Buffer, 1+rng.IntN(4))
	for i := range buffers {
		buffers[i] = NewBuffer(
			jobTimestamp,
			[]int{2000, 50_000, 1 << 21}[rng.IntN(3)],
			newSpace(t).NewFile(rng.Int64N(2)<<20),
		)
	}
	batches := slices.Collect(slices.Chunk(rows, 1+rng.IntN(200)))
	for _, batchSequence := range rng.Perm(len(batches)) {
		b := buffers[rng.IntN(len(buffers))]
		b.StartBatch(uint64(batchSequence))
		for _, row := range batches[batchSequence] {
			for _, mutation := range row.mutations {
				requireNoError(t, b.Add("t", &mutation))
			}
			if row.isRejected {
				b.Rollback()
			} else {
				requireNoError(t, b.Commit())
			}
		}
	}
	for _, b := range buffers {
		bufferRuns, err := b.Finish()
		requireNoError(t, err)
		runs = append(runs, bufferRuns...)
	}
	return runs
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMergeMatchesModel(t *testing.T) {
	conflictCount := 0
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			rows := generateWorkload(rng, seed%5 == 0)
			expected, callCount, hasConflict := applyModel(rows)
			runs, err := CompactRuns(
				t.Context(),
				sortRows(t, rng, rows),
				jobTimestamp,
				[]int64{1, 5 * readBufferSize, 1 << 30}[rng.IntN(3)],
				2,
				newSpace(t),
			)
			requireNoError(t, err)

			sink, accountedCount := &comparingSink{expected}, int64(0)
			var totalCounts Counts
			for _, keys := range BuildRanges(ComputeSplitKeys(runs, 1+rng.IntN(6))) {
				counts, err := Merge(t.Context(), runs, keys, jobTimestamp, nil, sink)
				if hasConflict && err != nil && strings.Contains(diag.Render(err), "would hide the later put") {
					conflictCount++
					return
				}
				requireNoError(t, err)
				accountedCount += counts.Written + counts.Overwritten
				totalCounts.Add(counts)
			}
			for _, run := range runs {
				accountedCount += run.Overwritten
			}
			if hasConflict || len(sink.expected) > 0 || accountedCount != callCount {
				t.Fatalf(
					"Merge: undetected conflict %t, %d cells missing, %d cells counted; expected false, 0 and %d",
					hasConflict,
					len(sink.expected),
					accountedCount,
					callCount,
				)
			}
			if expected := countMaxVersions(expected); !maps.Equal(totalCounts.MaxVersions["t"], expected) {
				t.Errorf("MaxVersions is %v, expected %v", totalCounts.MaxVersions, expected)
			}
			for _, c := range expected {
				if tags, ok := ListFamilies(runs)[string(c.Family)]; !ok || len(c.Tags) > 0 && !tags {
					t.Fatalf("ListFamilies returned %v, which does not cover %+v", ListFamilies(runs), c)
				}
			}
		})
	}
	if conflictCount == 0 {
		t.Error("conflictCount is 0, expected at least one workload with a delete that hides a later put")
	}
}

func TestComputeSplitKeysBalancesRanges(t *testing.T) {
	b := NewBuffer(jobTimestamp, 100_000, newSpace(t).NewFile(1<<30))
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(10_000) {
		requireNoError(
			t,
			b.Add(
				"t",
				&stdlib.Mutation{
					Key:     fmt.Sprintf("%04d", i),
					Family:  "f",
					Type:    hfile.Put,
					Columns: []stdlib.Column{{}},
				},
			),
		)
		requireNoError(t, b.Commit())
	}
	runs, err := b.Finish()
	requireNoError(t, err)
	splitKeys := ComputeSplitKeys(runs, 4)
	if actual := fmt.Sprintf("%s", splitKeys); len(splitKeys) != 3 ||
		string(
			splitKeys[0],
		) < "2400" || string(splitKeys[0]) > "2600" || string(splitKeys[2]) < "7400" || string(splitKeys[2]) > "7600" {
		t.Errorf("split keys are %s, expected about 2500, 5000 and 7500", actual)
	}
}
