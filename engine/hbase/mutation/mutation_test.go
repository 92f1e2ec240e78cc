package mutation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func connectClient(t testing.TB, testCluster *testcluster.Lab, config hbase.Config) *hbase.Client {
	config.ZooKeeper = testCluster.ZooKeeper()
	client, err := hbase.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func newCell(row, column string, timestamp int64, cellType hfile.Type, value string) hfile.Cell {
	family, qualifier, _ := strings.Cut(column, ":")
	return hfile.Cell{
		Row:       []byte(row),
		Family:    []byte(family),
		Qualifier: []byte(qualifier),
		Timestamp: timestamp,
		Type:      cellType,
		Value:     []byte(value),
	}
}

func writeCells(ctx context.Context, client *hbase.Client, table string, cells []hfile.Cell) error {
	w := NewWriter(ctx, client, hbase.TableName{Namespace: hbase.DefaultNamespace, Name: table})
	for i := range cells {
		if err := w.Append(&cells[i]); err != nil {
			return err
		}
	}
	return w.Close()
}

// assertTableCells compares table with cells, using HBase's Java client.
func assertTableCells(t *testing.T, testCluster *testcluster.Lab, table, flag string, cells []hfile.Cell) {
	t.Helper()
	var expected strings.Builder
	for _, c := range cells {
		value := hfile.Escape(c.Value)
		if c.Type != hfile.Put {
			value = "<" + c.Type.String() + ">"
		}
		fmt.Fprintf(
			&expected,
			"%s\t%s:%s\t%d\t%s\n",
			hfile.Escape(c.Row),
			c.Family,
			hfile.Escape(c.Qualifier),
			c.Timestamp,
			value,
		)
	}
	if actual := testCluster.Run(t, "dump", table, "--ts", flag); actual != expected.String() {
		t.Errorf(
			"the table has %d cells:\n%.1000s\nexpected %d:\n%.1000s",
			strings.Count(actual, "\n"),
			actual,
			len(cells),
			expected.String(),
		)
	}
}

func generateRows(rowCount, columnCount, valueBytes int) (cells []hfile.Cell) {
	for row := range rowCount {
		for column := range columnCount {
			cells = append(
				cells,
				newCell(
					fmt.Sprintf("row%07d", row),
					fmt.Sprintf("f:c%05d", column),
					7,
					hfile.Put,
					fmt.Sprintf("%0*d", valueBytes, row+column),
				),
			)
		}
	}
	return cells
}

func TestAllCellTypes(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client := connectClient(t, testCluster, hbase.Config{})
	testCluster.Run(t, "create", "cell_types", "f,VERSIONS=5", "g", "--splits=b")
	cells := []hfile.Cell{
		newCell("a", "f:", 9, hfile.DeleteFamily, ""),
		newCell("a", "f:", 4, hfile.DeleteFamilyVersion, ""),
		newCell("a", "f:q", 10, hfile.Put, ""),
		newCell("a", "f:q", 8, hfile.DeleteColumn, ""),
		newCell("a", "f:q", 3, hfile.Delete, ""),
		newCell("a", "f:q", 0, hfile.Put, "hidden"),
		newCell("a", "g:", 1, hfile.Put, "\x00\xff"),
		newCell(strings.Repeat("k", 30_000), "g:q", math.MaxInt64-1, hfile.Put, "long"),
	}
	if err := writeCells(t.Context(), client, "cell_types", cells); err != nil {
		t.Fatal(err)
	}
	assertTableCells(t, testCluster, "cell_types", "--raw", cells)
}

func TestTTLs(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Run(t, "create", "ttls", "f")
	hourAgo := time.Now().Add(-time.Hour).UnixMilli()
	var cells []hfile.Cell
	for i, ttl := range []time.Duration{time.Minute, 0, 2 * time.Hour, time.Minute} {
		cells = append(cells, newCell("r", fmt.Sprint("f:", i), hourAgo, hfile.Put, "v"))
		if ttl > 0 {
			cells[i].Tags = hfile.AppendTTLTag(nil, ttl.Milliseconds())
		}
	}
	if err := writeCells(t.Context(), connectClient(t, testCluster, hbase.Config{}), "ttls", cells); err != nil {
		t.Fatal(err)
	}
	assertTableCells(t, testCluster, "ttls", "--ts", cells[1:3])
}

func TestFaultsDuringWrite(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, hbase.Config{Dial: proxy.Dial})
	const name = "direct_faults"
	cells := generateRows(40_000, 2, 5)
	for _, fault := range []string{
		"split row0015000", "merge row0000000", "move row0015000", "stop-server row0015000",
		"stop-server row0015000 --abort", "dropped-rpc",
	} {
		t.Run(fault, func(t *testing.T) {
			testCluster.Run(t, "create", name, "f,VERSIONS=9", "--splits=row0020001")
			defer testCluster.Run(t, "start-server")
			arguments := strings.Fields(fault)
			var injected atomic.Bool
			proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
				if method != "Multi" || callNumber%3 != 0 || callNumber > 9 {
					return testcluster.Pass
				}
				if isFirstFault := !injected.Swap(true); fault == "dropped-rpc" {
					faults := []testcluster.Action{
						testcluster.DropReply, testcluster.Disconnect, testcluster.DropRequest,
					}
					return faults[callNumber/3-1]
				} else if isFirstFault {
					if _, err := testCluster.Exec(
						"",
						"",
						append([]string{arguments[0], name}, arguments[1:]...)...); err != nil {
						t.Error(err)
					}
				}
				return testcluster.Pass
			})
			if err := writeCells(t.Context(), client, name, cells); err != nil || !injected.Load() {
				t.Fatalf("writeCells returned %v, fault injected: %t; expected nil and true", err, injected.Load())
			}
			assertTableCells(t, testCluster, name, "--versions", cells)
		})
	}
}

func TestBusyRegionWithLargeRow(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, hbase.Config{Dial: proxy.Dial})
	// The region rejects writes while it has 4 MiB of unflushed data.
	testCluster.Run(t, "create", "busy", "f", "--set=MEMSTORE_FLUSHSIZE=1048576")
	cells := generateRows(1, 400, 100_000)
	proxy.SetPolicy(func(string, int) testcluster.Action { return testcluster.Pass })
	if err := writeCells(t.Context(), client, "busy", cells); err != nil {
		t.Fatal(err)
	}
	t.Logf("three batches took %d calls", proxy.CallCount("Multi"))
	assertTableCells(t, testCluster, "busy", "--ts", cells)
}

func TestErrorReportsApplied(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client := connectClient(t, testCluster, hbase.Config{})
	unlimitedClient := connectClient(
		t,
		testCluster,
		hbase.Config{Site: hadoopconf.New(map[string]string{"hbase.server.keyvalue.maxsize": "0"})},
	)
	testCluster.Run(t, "create", "rejected", "f")
	valid, unknownFamily := newCell("a", "f:q", 1, hfile.Put, "v"), newCell("b", "h:q", 1, hfile.Put, "v")
	oversized, labelled := newCell("b", "f:q", 1, hfile.Put, strings.Repeat("x", 11<<20)), valid
	labelled.Tags = []byte{0, 2, 2, 1}
	for _, test := range []struct {
		client   *hbase.Client
		table    string
		cells    []hfile.Cell
		expected string
		applied  bool
	}{
		{client, "no_such_table", []hfile.Cell{valid}, "does not exist", false},
		{client, "rejected", []hfile.Cell{valid, oversized}, "load without --direct", false},
		{unlimitedClient, "rejected", []hfile.Cell{valid, oversized}, "exceeds limit", false},
		{client, "rejected", []hfile.Cell{labelled}, "tags that a Put can't carry", false},
		{client, "rejected", []hfile.Cell{newCell("a", "f:q", math.MaxInt64, hfile.Put, "")}, "timestamp", false},
		{client, "rejected", []hfile.Cell{unknownFamily, valid}, "out of order after", false},
		{client, "rejected", []hfile.Cell{unknownFamily}, `has no column family "h"`, false},
		{client, "rejected", []hfile.Cell{valid, unknownFamily}, `has no column family "h"`, true},
	} {
		var failure *Error
		err := writeCells(t.Context(), test.client, test.table, test.cells)
		if !errors.As(err, &failure) || !strings.Contains(diag.Render(err), test.expected) ||
			failure.Applied != test.applied {
			t.Errorf(
				"writeCells returned %.300v with Applied %v, expected %q and applied %v",
				err,
				failure != nil && failure.Applied,
				test.expected,
				test.applied,
			)
		}
		if changed := testCluster.Run(t, "dump", "rejected") != ""; changed != test.applied {
			t.Errorf("%s: table modified is %t, expected %t", test.expected, changed, test.applied)
		}
	}
}

func TestRetryTimeout(t *testing.T) {
	testCluster, proxy := testcluster.Start(t, testcluster.Options{}), testcluster.NewProxy(t)
	client := connectClient(t, testCluster, hbase.Config{Dial: proxy.Dial, RetryTimeout: 300 * time.Millisecond})
	testCluster.Run(t, "create", "unreachable", "f")
	proxy.SetPolicy(func(method string, _ int) testcluster.Action {
		if method == "Multi" {
			return testcluster.DropReply
		}
		return testcluster.Pass
	})
	var failure *Error
	err := writeCells(t.Context(), client, "unreachable", generateRows(1, 1, 1))
	if !errors.As(err, &failure) || !failure.Applied || !strings.Contains(diag.Render(err), "gave up after") {
		t.Errorf("writeCells returned %v, expected a retry timeout with Applied set", err)
	}
}

func BenchmarkWrite(b *testing.B) {
	testCluster := testcluster.Start(b, testcluster.Options{})
	client := connectClient(b, testCluster, hbase.Config{})
	const rowCount = 100_000
	cells := generateRows(rowCount, 5, 12)
	testCluster.Run(b, "create", "directbench", "f")
	b.ReportAllocs()
	for b.Loop() {
		if err := writeCells(b.Context(), client, "directbench", cells); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(rowCount*b.N)/b.Elapsed().Seconds(), "rows/s")
}
