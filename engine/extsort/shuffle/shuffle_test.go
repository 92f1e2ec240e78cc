package shuffle

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

const jobTimestamp = 1000

type cellList []string

func (l *cellList) Append(c *hfile.Cell) error {
	*l = append(*l, fmt.Sprintf("%s %s:%s %d %d %s", c.Row, c.Family, c.Qualifier, c.Timestamp, c.Type, c.Value))
	return nil
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generateTaskRuns returns the Runs of one map task, whose keys are in a random subrange.
func generateTaskRuns(t *testing.T, random *rand.Rand, taskIndex int, space *scratch.Space) []*extsort.Run {
	buffer := extsort.NewBuffer(jobTimestamp, 32<<10, space.NewFile(1<<20))
	buffer.StartBatch(uint64(taskIndex))
	minKey, keys := random.IntN(3000), []int{1, 40, 5000}[random.IntN(3)]
	for i := range 1 + random.IntN(1500) {
		mutation := stdlib.Mutation{
			Key:     fmt.Sprintf("%04d", minKey+random.IntN(keys)),
			Family:  []string{"a", "b"}[random.IntN(2)],
			Type:    hfile.DeleteFamily,
			Columns: []stdlib.Column{{}},
		}
		if random.IntN(9) > 0 {
			mutation.Type, mutation.Columns[0] = hfile.Put, stdlib.Column{
				Qualifier: fmt.Sprint(random.IntN(3)),
				Value:     fmt.Sprint(taskIndex, i),
			}
		}
		requireNoError(t, errors.Join(buffer.Add("t", &mutation), buffer.Commit()))
	}
	runs, err := buffer.Finish()
	requireNoError(t, err)
	return runs
}

func TestGatheredRangesEqualSingleMerge(t *testing.T) {
	for seed, taskCount := range []int{1, 2, 7, 7, maxOpenFiles, maxOpenFiles + 1, 2*maxOpenFiles + 5} {
		random, space := rand.New(rand.NewPCG(uint64(seed), 7)), &scratch.Space{Dir: t.TempDir()}
		defer space.Close()
		var allRuns, summaries []*extsort.Run
		var shuffleRuns []Run
		for taskIndex := range taskCount {
			runs := generateTaskRuns(t, random, taskIndex, space)
			out, err := Create(localfs.FS{}, filepath.Join(space.Dir, fmt.Sprint(taskIndex)))
			requireNoError(t, err)
			_, err = out.Write([]byte(strings.Repeat("x", taskIndex))) // the Run starts at a nonzero offset
			requireNoError(t, err)
			run, summary, err := out.AddRun(t.Context(), runs, jobTimestamp)
			requireNoError(t, errors.Join(err, out.Close()))
			summary.Index = DownsampleIndex(summary.Index, 2<<10, taskIndex)
			allRuns = append(allRuns, runs...)
			shuffleRuns = append(shuffleRuns, run)
			summaries = append(summaries, summary)
		}

		var expected, actual cellList
		counts, err := extsort.Merge(t.Context(), allRuns, extsort.Range{}, jobTimestamp, nil, &expected)
		requireNoError(t, err)
		uncountedCells := counts.Overwritten + sumOverwritten(allRuns) - sumOverwritten(summaries)
		for _, keys := range extsort.BuildRanges(extsort.ComputeSplitKeys(summaries, 9)) {
			gatherer := Gatherer{
				Files:   localfs.FS{},
				Scratch: space,
				Now:     jobTimestamp,
				Workers: 2,
				Memory:  []int64{64 << 20, 256 << 10}[seed%2],
			}
			runs, err := gatherer.Gather(t.Context(), shuffleRuns, keys)
			requireNoError(t, err)
			counts, err := extsort.Merge(t.Context(), runs, keys, jobTimestamp, nil, &actual)
			requireNoError(t, err)
			gatherer.Close()
			uncountedCells -= counts.Overwritten + sumOverwritten(runs)
		}
		if !slices.Equal(actual, expected) || uncountedCells != 0 {
			t.Errorf(
				"seed %d: merged %d cells, expected %d; uncountedCells is %d, expected 0",
				seed,
				len(actual),
				len(expected),
				uncountedCells,
			)
		}
	}
}

func sumOverwritten(runs []*extsort.Run) (cellCount int64) {
	for _, run := range runs {
		cellCount += run.Overwritten
	}
	return cellCount
}

func TestDownsampledIndexesGiveBalancedSplitKeys(t *testing.T) {
	const entryCount, partitionCount = 10_000, 100
	var fullIndex []extsort.IndexEntry
	for i := range entryCount {
		fullIndex = append(fullIndex, extsort.IndexEntry{Key: fmt.Appendf(nil, "%05d", i), Offset: int64(i)})
	}
	var summaries []*extsort.Run
	for taskIndex := range 200 { // each keeps about 20 index entries
		summaries = append(
			summaries,
			&extsort.Run{Index: DownsampleIndex(fullIndex, 1<<10, taskIndex), End: entryCount},
		)
	}
	splitKeys := extsort.ComputeSplitKeys(summaries, partitionCount)
	if len(splitKeys) != partitionCount-1 {
		t.Fatalf("ComputeSplitKeys returned %d keys, expected %d", len(splitKeys), partitionCount-1)
	}
	previousPosition := 0
	for _, key := range append(splitKeys, fmt.Append(nil, entryCount)) {
		var position int
		_, err := fmt.Sscanf(string(key), "%d", &position)
		requireNoError(t, err)
		if position-previousPosition > 2*entryCount/partitionCount {
			t.Errorf(
				"the range before %s has %d keys, expected about %d",
				key,
				position-previousPosition,
				entryCount/partitionCount,
			)
		}
		previousPosition = position
	}
}
