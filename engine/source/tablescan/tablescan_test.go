package tablescan_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/mutation"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/tablescan"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// shortLeaseOptions let a test wait until a scanner lease expires.
var shortLeaseOptions = testcluster.Options{
	Settings: []string{"hbase.client.scanner.timeout.period=1500", "hbase.server.thread.wakefrequency=200"},
}

type fixture struct {
	testing.TB
	lab    *testcluster.Lab
	proxy  *testcluster.Proxy
	client *hbase.Client
}

func startFixture(t testing.TB, options testcluster.Options) *fixture {
	f := &fixture{TB: t, lab: testcluster.Start(t, options), proxy: testcluster.NewProxy(t)}
	config := hbase.Config{ZooKeeper: f.lab.ZooKeeper(), Dial: f.proxy.Dial}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		config.Dial = nil
	}
	var err error
	if f.client, err = hbase.Connect(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.client.Close() })
	return f
}

// fillTable writes rows from "row0000000" up, each with countColumns(row) cells.
func (f *fixture) fillTable(name string, rowCount, valueBytes int, countColumns func(row int) int) {
	w := mutation.NewWriter(f.Context(), f.client, hbase.TableName{Namespace: hbase.DefaultNamespace, Name: name})
	for row := range rowCount {
		for column := range countColumns(row) {
			c := hfile.Cell{
				Row:       fmt.Appendf(nil, "row%07d", row),
				Family:    []byte("f"),
				Qualifier: fmt.Appendf(nil, "c%05d", column),
				Timestamp: 7,
				Type:      hfile.Put,
				Value:     fmt.Appendf(nil, "%0*d", valueBytes, row*31+column),
			}
			if err := w.Append(&c); err != nil {
				f.Fatal(err)
			}
		}
	}
	if err := w.Close(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) forEachRow(input string, options stdlib.Input, visit func(*stdlib.CellRow) error) error {
	connect := func(_ context.Context, zookeeper string) (*hbase.Client, error) {
		if zookeeper != "" && zookeeper != f.lab.ZooKeeper()+"/hbase" {
			return nil, fmt.Errorf("unexpected ZooKeeper address %q", zookeeper)
		}
		return f.client, nil
	}
	splits, err := tablescan.New(connect, source.Options{Input: options}).Plan(f.Context(), []string{input})
	if err != nil {
		return err
	}
	// shares no state with the planner, as in a YARN task
	reader := tablescan.New(connect, source.Options{Input: options})
	for _, split := range splits {
		err := reader.Read(f.Context(), split, func(batch source.Batch) error {
			return batch.ForEachRow(func(row *source.Row) error { return visit(row.Record.(*stdlib.CellRow)) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dumpCells prints as `lab dump --ts` does, and checks that the row keys are strictly increasing.
func (f *fixture) dumpCells(input string, options stdlib.Input, afterRow func(rowCount int)) string {
	var out []byte
	lastKey := ""
	rowCount := 0
	err := f.forEachRow(input, options, func(row *stdlib.CellRow) error {
		if string(row.Key) <= lastKey {
			return fmt.Errorf("row %q is out of order after %q", row.Key, lastKey)
		}
		for _, c := range row.Cells {
			value := hfile.Escape(c.Value)
			if c.Type != hfile.Put {
				value = "<" + c.Type.String() + ">"
			}
			out = fmt.Appendf(
				out,
				"%s\t%s:%s\t%d\t%s\n",
				hfile.Escape(c.Row),
				c.Family,
				hfile.Escape(c.Qualifier),
				c.Timestamp,
				value,
			)
		}
		lastKey = string(row.Key)
		rowCount = rowCount + 1
		if afterRow != nil {
			afterRow(rowCount)
		}
		return nil
	})
	if err != nil {
		f.Fatal(err)
	}
	return string(out)
}

func computeDigest(dumpCells string) string {
	return fmt.Sprintf("%d cells %x\n", strings.Count(dumpCells, "\n"), sha256.Sum256([]byte(dumpCells)))
}

func TestParseArgument(t *testing.T) {
	for input, expected := range map[string]string{
		"hbase:t": " t", "hbase:ns:t": " ns:t", "hbase://zk:2181/ns:t": "zk:2181 ns:t",
		"hbase://a,b/z/n/t": "a,b/z/n t",
		"hbase:":            "", "hbase://zk:2181": "", "hbase://zk/": "", "hbase:///t": "", "hbase:///z/t": "",
	} {
		zookeeper, name, err := tablescan.ParseArgument(input)
		if (err != nil) != (expected == "") || err == nil && zookeeper+" "+name.String() != expected {
			t.Errorf("ParseArgument(%s) returned %q, %q, %v; expected %q", input, zookeeper, name, err, expected)
		}
	}
}

func TestScanOptions(t *testing.T) {
	f := startFixture(t, shortLeaseOptions)
	f.lab.Run(t, "create", "scan:options", "f,VERSIONS=3", "g", `--splits=a\xFFm,\x80`)
	f.lab.RunWithStdin(t, strings.ReplaceAll(`a f:a 1 old
a f:a 2 new
a g:b 1 x
a\xFF f:a 1 y
a\xFFz f:b 1 z
b f:a 1 gone
\xFF\xFF g:b 3 last
`, " ", "\t"), "put", "scan:options")
	marker := hfile.Cell{Row: []byte("b"), Family: []byte("f"), Timestamp: 5, Type: hfile.DeleteFamily}
	w := mutation.NewWriter(t.Context(), f.client, hbase.TableName{Namespace: "scan", Name: "options"})
	if err := errors.Join(w.Append(&marker), w.Close()); err != nil {
		t.Fatal(err)
	}

	for flag, options := range map[string]stdlib.Input{"--ts": {}, "--versions": {Versions: 9}, "--raw": {Raw: true}} {
		actual := f.dumpCells("hbase://"+f.lab.ZooKeeper()+"/hbase/scan:options", options, nil)
		if expected := f.lab.Run(t, "dump", "scan:options", "--ts", flag); actual != expected {
			t.Errorf("%s: dumpCells returned\n%sexpected\n%s", flag, actual, expected)
		}
	}
	for expected, options := range map[string]stdlib.Input{
		"y z":              {Prefix: []byte("a\xff")},
		"last":             {Prefix: []byte("\xff\xff")},
		"":                 {Start: []byte("a"), Stop: []byte("a")},
		"new x y":          {Stop: []byte("a\xffm")},
		"x z last":         {Columns: []string{"g", "f:b"}},
		"old x y z":        {TimeRange: &stdlib.TimeRange{Min: 1, Max: 2}},
		"z <DeleteFamily>": {Raw: true, Columns: []string{"f:b"}},
		"x": {Columns: []string{"g:b"}, Filter: "SingleColumnValueFilter('f', 'a', =, " +
			"'binary:new', true, true)"},
		"new":                   {Filter: `ValueFilter(=, 'regexstring:(?<=n)e')`},
		"z <DeleteFamily> gone": {Raw: true, Prefixes: [][]byte{[]byte("b"), []byte("a\xffz"), []byte("c")}},
		"<DeleteFamily> gone last": {
			Raw: true, Versions: 1, Prefixes: [][]byte{[]byte("b"), []byte("d"), []byte("\xff")},
		},
	} {
		var values []string
		for line := range strings.Lines(f.dumpCells("hbase:scan:options", options, nil)) {
			values = append(values, strings.TrimSpace(line[strings.LastIndexByte(line, '\t'):]))
		}
		if actual := strings.Join(values, " "); actual != expected {
			t.Errorf("scan with %+v returned %q, expected %q", options, actual, expected)
		}
	}
	for expected, options := range map[string]stdlib.Input{
		"has no column family \"h\"\n  fix: use one of its families: \"f\", \"g\"": {Columns: []string{"h:a"}},
		`has no column family "F"`:  {Filter: "SingleColumnValueFilter('F', 'a', =, 'binary:1')"},
		"could not read the filter": {Filter: "ValueFilter(=, 'regexstring:(a')"},
	} {
		err := f.forEachRow("hbase:scan:options", options, nil)
		if !strings.Contains(diag.Render(err), expected) {
			t.Errorf("scan with %+v returned error %v, expected %q", options, err, expected)
		}
	}
}

func TestManyPrefixes(t *testing.T) {
	f := startFixture(t, shortLeaseOptions)
	f.lab.Run(t, "create", "prefixes", "f", "--splits=row0010000,row0020005")
	f.fillTable("prefixes", 30_000, 1, func(int) int { return 1 })
	var prefixes [][]byte
	for i := range 200_000 {
		prefixes = append(prefixes, fmt.Appendf(nil, "row%06d", i*7%200_000*3))
	}
	var expected strings.Builder
	for line := range strings.Lines(f.lab.Run(t, "dump", "prefixes", "--ts")) {
		row, err := strconv.Atoi(line[3:10])
		if err != nil {
			t.Fatal(err)
		}
		if row/10%3 == 0 {
			expected.WriteString(line)
		}
	}
	f.proxy.Drop("Scan", 5, testcluster.DropReply)
	if actual := f.dumpCells("hbase:prefixes", stdlib.Input{Prefixes: prefixes}, nil); actual != expected.String() {
		t.Errorf("scan digest is %sexpected %s", computeDigest(actual), computeDigest(expected.String()))
	}
	if callCount := f.proxy.CallCount("Scan"); callCount > 100 {
		t.Errorf("the scan made %d Scan calls, expected at most 100", callCount)
	}
}

func TestScanSurvivesInjectedFaults(t *testing.T) {
	f := startFixture(t, shortLeaseOptions)
	const name = "faults"
	f.lab.Run(t, "create", name, "f", "--splits=row0006000")
	// Every 3,000th row spans several responses.
	f.fillTable(name, 12_000, 1000, func(row int) int {
		if row%3000 == 600 {
			return 9000
		}
		return 1
	})
	expected := f.lab.Run(t, "dump", name, "--ts", "--digest")
	checkScan := func(t *testing.T, afterRow func(int)) {
		dump := (&fixture{t, f.lab, f.proxy, f.client}).dumpCells("hbase:"+name, stdlib.Input{}, afterRow)
		if actual := computeDigest(dump); !strings.EqualFold(actual, expected) {
			t.Errorf("scan digest is %sexpected %s", actual, expected)
		}
	}

	// The first Scan RPC reads hbase:meta, and the fifth is in the middle of a wide row.
	for _, commands := range [][][]string{
		{{"split", name, "row0001000"}},
		{{"merge", name, "row0000000"}, {"merge", name, "row0000000"}},
		{{"move", name, "row0000600"}},
		{{"stop-server", name, "row0000600"}},
		{{"start-server"}, {"stop-server", name, "row0000600", "--abort"}},
	} {
		t.Run(strings.Join(commands[len(commands)-1], " "), func(t *testing.T) {
			var isInjected atomic.Bool
			f.proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
				if method == "Scan" && callNumber == 5 {
					for _, command := range commands {
						if _, err := f.lab.Exec("", "", command...); err != nil {
							t.Error(err)
						}
					}
					isInjected.Store(true)
				}
				return testcluster.Pass
			})
			checkScan(t, nil)
			if !isInjected.Load() {
				t.Error("isInjected is false after the scan, expected the fault to be injected during it")
			}
		})
	}
	f.lab.Run(t, "start-server")

	for _, interval := range []int{7, 8, 9} {
		t.Run(fmt.Sprint("one reply lost in ", interval), func(t *testing.T) {
			f.proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
				if method == "Scan" && callNumber%interval == 0 && callNumber < 60 {
					return testcluster.DropReply
				}
				return testcluster.Pass
			})
			checkScan(t, nil)
			if f.proxy.DroppedCount() < 2 {
				t.Errorf("proxy dropped %d replies, expected at least 2", f.proxy.DroppedCount())
			}
		})
	}

	t.Run("lease expires", func(t *testing.T) {
		f.proxy.SetPolicy(func(string, int) testcluster.Action { return testcluster.Pass })
		checkScan(t, nil)
		baselineCalls := f.proxy.CallCount("Scan")
		checkScan(t, func(rowCount int) {
			if rowCount == 100 {
				time.Sleep(2500 * time.Millisecond)
			}
		})
		if f.proxy.CallCount("Scan") <= 2*baselineCalls {
			t.Errorf("the scan made %d Scan calls, expected more than %d from reopening the scanner",
				f.proxy.CallCount("Scan"), 2*baselineCalls)
		}
	})
}

func TestYieldErrorStopsScan(t *testing.T) {
	f := startFixture(t, shortLeaseOptions)
	f.lab.Run(t, "create", "early", "f")
	f.fillTable("early", 20_000, 10, func(int) int { return 1 })
	f.proxy.SetPolicy(func(string, int) testcluster.Action { return testcluster.Pass })
	errStop := errors.New("stop")
	err := f.forEachRow("hbase:early", stdlib.Input{}, func(*stdlib.CellRow) error { return errStop })
	if !errors.Is(err, errStop) {
		t.Errorf("forEachRow returned %v, expected errStop", err)
	}
	if callCount := f.proxy.CallCount("Scan"); callCount > 4 {
		t.Errorf("reading one row made %d Scan calls, expected at most 4", callCount)
	}
}

func BenchmarkScan(b *testing.B) {
	f := startFixture(b, testcluster.Options{})
	const rowCount = 300_000
	f.lab.Run(b, "create", "scanbench", "f")
	f.fillTable("scanbench", rowCount, 12, func(int) int { return 5 })
	f.lab.Run(b, "flush", "scanbench")
	b.ReportAllocs()
	for b.Loop() {
		err := f.forEachRow("hbase:scanbench", stdlib.Input{}, func(*stdlib.CellRow) error { return nil })
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(rowCount*b.N)/b.Elapsed().Seconds(), "rows/s")
}
