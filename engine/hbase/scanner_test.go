package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
)

// For any division into replies, even with the partial flag on a complete row, pages contain complete rows, and nextKey
// follows the last of them.
func TestSplitIntoPagesKeepsRowsComplete(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var cells []hfile.Cell
		for row := range random.IntN(40) {
			for column := range 1 + random.IntN(6) {
				cells = append(
					cells,
					hfile.Cell{
						Row:       fmt.Appendf(nil, "%03d", row),
						Family:    []byte("f"),
						Qualifier: []byte{byte(column)},
						Type:      hfile.Put,
						Value:     make([]byte, random.IntN(60_000)),
					},
				)
			}
		}
		cursor := scanCursor{scanner: &regionScanner{}}
		deliveredCount := 0
		for sentCount := 0; sentCount < len(cells) || cursor.partialRowKey != nil; {
			var block []byte
			for n := random.IntN(20); n > 0 && sentCount < len(cells); n, sentCount = n-1, sentCount+1 {
				block = AppendCell(block, &cells[sentCount])
			}
			isMidRow := sentCount > 0 && sentCount < len(cells) &&
				bytes.Equal(cells[sentCount-1].Row, cells[sentCount].Row)
			pages, err := cursor.splitIntoPages(block, isMidRow || random.IntN(2) == 0)
			if err != nil {
				t.Fatalf("seed %d: splitIntoPages returned error %v", seed, err)
			}
			for _, page := range pages {
				rowCount := 0
				for rest := page.DecodeCells(); len(rest) > 0; rowCount++ {
					var row []hfile.Cell
					row, rest = CutRow(rest)
					expected, _ := CutRow(cells[deliveredCount:])
					deliveredCount += len(expected)
					isEqual := func(a, b hfile.Cell) bool {
						return hfile.Compare(&a, &b) == 0 && len(a.Value) == len(b.Value)
					}
					if !slices.EqualFunc(row, expected, isEqual) {
						t.Fatalf("seed %d: row %q decoded to %d cells that differ from the %d input cells",
							seed, expected[0].Row, len(row), len(expected))
					}
				}
				if rowCount != page.RowCount() || rowCount == 0 {
					t.Fatalf("seed %d: page contains %d rows, but RowCount() = %d", seed, rowCount, page.RowCount())
				}
			}
			if deliveredCount > 0 && !bytes.Equal(cursor.nextKey, KeyAfter(cells[deliveredCount-1].Row)) ||
				deliveredCount == 0 && cursor.nextKey != nil {
				t.Fatalf("seed %d: nextKey is %q after %d cells, expected the key after the last delivered row",
					seed, cursor.nextKey, deliveredCount)
			}
		}
		if deliveredCount != len(cells) {
			t.Fatalf("seed %d: pages contain %d cells, expected %d", seed, deliveredCount, len(cells))
		}
	}
}

func TestRangesMatchModel(t *testing.T) {
	keys := [][]byte{nil}
	for i := 0; len(keys[i]) < 3; i++ {
		for _, b := range []byte{0, 1, 0xFF} {
			keys = append(keys, append(slices.Clone(keys[i]), b))
		}
	}
	containsKey := func(r KeyRange, key []byte) bool { return Region{Start: r.Start, End: r.Stop}.Contains(key) }
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		key := func() []byte { return keys[random.IntN(len(keys))] }
		prefix, bounds := key(), KeyRange{key(), key()}
		inputRanges := []KeyRange{{key(), key()}, {key(), key()}, {key(), key()}}
		ranges := Union(append(slices.Clone(inputRanges), PrefixRange(prefix))...).ClipTo(bounds)
		for _, candidateKey := range keys {
			isInRanges := slices.ContainsFunc(
				inputRanges,
				func(r KeyRange) bool { return containsKey(r, candidateKey) },
			)
			expected := containsKey(bounds, candidateKey) && (bytes.HasPrefix(candidateKey, prefix) || isInRanges)
			if ranges.Contains(candidateKey) != expected {
				t.Fatalf(
					"seed %d: %q.Contains(%q) = %v, which differs from the model",
					seed,
					ranges,
					candidateKey,
					!expected,
				)
			}
		}
		for i, r := range ranges {
			if !containsKey(r, r.Start) || i > 0 && bytes.Compare(ranges[i-1].Stop, r.Start) >= 0 {
				t.Fatalf("seed %d: %q has an empty or adjacent range", seed, ranges)
			}
		}
	}
}

func TestCheckKeyCoverage(t *testing.T) {
	for layout, isCovered := range map[string]bool{
		"-": true, "-a a-b b-": true,
		"": false, "a-": false, "-a": false, "-a b-": false, "-b a-": false, "- -": false, "-a a-b a- b-": false,
	} {
		var regions []Region
		for bounds := range strings.FieldsSeq(layout) {
			start, end, _ := strings.Cut(bounds, "-")
			regions = append(regions, Region{Start: []byte(start), End: []byte(end), Server: "s"})
		}
		if err := checkKeyCoverage(TableName{}, regions); (err == nil) != isCovered || err != nil && !IsTransient(err) {
			t.Errorf("checkKeyCoverage(%q) returned %v, expected coverage %t", layout, err, isCovered)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(slices.Concat(newPut("a", "1").Block, newPut("b", "").Block))
	f.Add([]byte("\xff\x00\x00\x00\x01xPBUF\x0a\x03\x0a\x01h"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cells, err := decodeCells("", data)
		cursor := scanCursor{scanner: &regionScanner{}}
		if pages, splitErr := cursor.splitIntoPages(data, false); splitErr == nil {
			n := 0
			for _, page := range pages {
				for rest, rowCount := page.DecodeCells(), 0; len(rest) > 0; rowCount++ {
					var row []hfile.Cell
					row, rest = CutRow(rest)
					if rowCount == page.RowCount() {
						t.Fatalf("page contains more rows than RowCount() = %d", page.RowCount())
					}
					n += len(row)
				}
			}
			if err != nil || n != len(cells) {
				t.Fatalf("pages contain %d cells, but decodeCells returned %d, error %v", n, len(cells), err)
			}
		}
		_, _ = parseMeta(cells)
		_ = decodeNode(data, newStatusRequest())
	})
}

func TestConcurrentGetsRetryAfterMoveAndDroppedReplies(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, Config{Dial: proxy.Dial})
	name := mustParseTableName(t, "gets")
	testCluster.Run(t, "create", "gets", "f", "--splits=k1000")
	var puts []Mutation
	for i := 0; i < 2000; i += 2 {
		puts = append(puts, newPut(fmt.Sprintf("k%04d", i), fmt.Sprint(i)))
	}
	if err := client.Mutate(t.Context(), name, puts, new(atomic.Bool)); err != nil {
		t.Fatal(err)
	}
	proxy.SetPolicy(func(method string, nth int) testcluster.Action {
		if method == "Get" && nth == 300 {
			if _, err := testCluster.Exec("", "", "move", "gets", "k0"); err != nil {
				t.Error(err)
			}
		}
		if method == "Get" && nth%700 == 0 {
			return testcluster.DropReply
		}
		return testcluster.Pass
	})
	var group errgroup.Group
	group.SetLimit(32)
	for i := range 2000 {
		group.Go(func() error {
			cells, err := client.Get(t.Context(), name, fmt.Appendf(nil, "k%04d", i))
			if err == nil && (len(cells) != 1-i%2 || i%2 == 0 && string(cells[0].Value) != fmt.Sprint(i)) {
				err = fmt.Errorf("Get of row %d returned unexpected cells %v", i, cells)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || proxy.DroppedCount() < 2 {
		t.Errorf("Get returned %v after %d dropped replies, expected nil after at least 2", err, proxy.DroppedCount())
	}
}

// An unresponsiveConn sends calls and discards replies, as after an undetected network failure.
type unresponsiveConn struct {
	net.Conn
	dropsReplies *atomic.Bool
}

func (c unresponsiveConn) Read(destination []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(destination); err != nil || !c.dropsReplies.Load() {
			return n, err
		}
	}
}

func TestUnresponsiveConnectionIsReplaced(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	var current atomic.Pointer[atomic.Bool]
	current.Store(new(atomic.Bool))
	client := connectClient(
		t,
		testCluster,
		Config{Timeout: time.Second, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			return unresponsiveConn{socket, current.Load()}, err
		}},
	)
	testCluster.Run(t, "create", "unresponsive", "f")
	testCluster.RunWithStdin(t, "k\tf:q\t1\tv\n", "put", "unresponsive")
	for range 2 {
		if actual, err := dumpTable(
			t,
			client,
			mustParseTableName(t, "unresponsive"),
			Scan{Ranges: AllRows()},
		); actual != "k\tf:q\t1\tv\n" {
			t.Fatalf("dumpTable returned %q, error %v; expected the single cell of row k", actual, err)
		}
		current.Swap(new(atomic.Bool)).Store(true)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Get(
		ctx,
		mustParseTableName(t, "unresponsive"),
		[]byte("k"),
	); !errors.Is(
		err,
		context.DeadlineExceeded,
	) {
		t.Errorf("Get returned %v, expected context.DeadlineExceeded", err)
	}
}

func BenchmarkGet(b *testing.B) {
	testCluster := testcluster.Start(b, testcluster.Options{})
	client := connectClient(b, testCluster, Config{})
	testCluster.Run(b, "create", "getbench", "f")
	testCluster.RunWithStdin(b, "k\tf:q\tv\n", "put", "getbench")
	name := mustParseTableName(b, "getbench")
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if cells, err := client.Get(b.Context(), name, []byte("k")); len(cells) != 1 {
				b.Error(err)
			}
		}
	})
}
