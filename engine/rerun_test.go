package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/lua/diag"
)

// rerunRowCount is also the number of regions. It exceeds the 8 concurrent bulk load RPCs to two servers.
const rerunRowCount = 12

// A rerunTest runs one job repeatedly, through a proxy that can interrupt it.
type rerunTest struct {
	*testing.T
	lab           *testcluster.Lab
	proxy         *testcluster.Proxy
	script, input string
	table         string
	target        target.Options
}

func newRerunTest(t *testing.T, table, script, input string) *rerunTest {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Setenv(t)
	return &rerunTest{
		T:      t,
		lab:    testCluster,
		proxy:  testcluster.NewProxy(t),
		script: script,
		input:  input,
		table:  table,
		target: target.Options{Staging: "/tmp/rerun-" + rand.Text()},
	}
}

func (r *rerunTest) createTable(table string, regionCount int) {
	args := []string{"create", table, "f"}
	var splits []string
	for i := 1; i < regionCount; i++ {
		splits = append(splits, fmt.Sprintf("k%02d", i))
	}
	if splits != nil {
		args = append(args, "--splits="+strings.Join(splits, ","))
	}
	if _, err := r.lab.Exec("", "", args...); err != nil {
		r.Error(err) // not Fatal, because the caller may be the proxy's goroutine
	}
}

func formatRerunCells(value string) string {
	var cells strings.Builder
	for i := range rerunRowCount {
		fmt.Fprintf(&cells, "k%02d\tf:v\t%s\n", i, value)
	}
	return cells.String()
}

func writeRerunKeys(t *testing.T) string {
	return writeInput(t, "key\n"+strings.ReplaceAll(formatRerunCells(""), "\tf:v\t", ""))
}

func (r *rerunTest) putCells(table, value string) {
	_, err := r.lab.Exec("", formatRerunCells(value), "put", table)
	requireNoError(r.T, err)
}

func (r *rerunTest) expectCells(value string) {
	r.Helper()
	if actual := r.lab.Run(r, "dump", r.table); actual != formatRerunCells(value) {
		r.Fatalf("dump %s returned:\n%s\nexpected value %q in %d rows", r.table, actual, value, rerunRowCount)
	}
}

func (r *rerunTest) runJob(ctx context.Context) error {
	job := newJob(r.T, r.script, cluster.Options{Dial: r.proxy.Dial}, r.input)
	r.target.Table = r.table
	_, err := job.Run(ctx, r.target)
	return err
}

// runWithFault runs the job, and calls inject once, after some cells have reached the table and before all have.
func (r *rerunTest) runWithFault(ctx context.Context, inject func()) error {
	inject = sync.OnceFunc(inject)
	r.proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
		if method == "Multi" && callNumber == 1 {
			return testcluster.DropReply
		}
		if method == "Multi" || method == "BulkLoadHFile" && callNumber > 8 {
			inject()
		}
		return testcluster.Pass
	})
	defer r.proxy.SetPolicy(func(string, int) testcluster.Action { return testcluster.Pass })
	return r.runJob(ctx)
}

func (r *rerunTest) interruptLoad() {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r.proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
		if method == "Multi" && callNumber == 1 {
			return testcluster.DropReply
		}
		if method == "Multi" || method == "BulkLoadHFile" {
			cancel()
		}
		return testcluster.Pass
	})
	if err := r.runJob(ctx); !errors.As(err, new(*bulkload.PartialError)) {
		r.Fatalf("runJob returned %v, expected a *bulkload.PartialError", err)
	}
	r.proxy.SetPolicy(func(string, int) testcluster.Action { return testcluster.Pass })
}

func TestRerunDoesNotApplyIncrementTwice(t *testing.T) {
	const table = "rerun:balance"
	for name, job := range map[string]struct{ oldValue, input string }{
		"scan":          {`row["f:v"]`, "hbase:" + table},
		"get":           {`get("rerun:balance", row.key)["f:v"]`, writeRerunKeys(t)},
		"lookup in map": {`require("lookup").load("hbase:rerun:balance", "key")[row.key]["f:v"]`, writeRerunKeys(t)},
	} {
		t.Run(name, func(t *testing.T) {
			// A sequential script's gets are not batched, so every Multi call is a write.
			source := `input = { sequential = true }
				function map(row) put(row.key, "f:v", ` + job.oldValue + ` + 1) end`
			r := newRerunTest(t, table, source, job.input)
			r.target.Direct = true
			r.createTable(table, 1)
			r.putCells(table, "100")
			r.interruptLoad()
			requireNoError(t, r.runJob(t.Context()))
			r.expectCells("101")
		})
	}
}

func TestResumeRemapsChangedSourceUnlessJobIDIsSet(t *testing.T) {
	for jobID, expected := range map[string]string{"": "tuesday", "monday": "monday"} {
		r := newRerunTest(
			t,
			"rerun:copy",
			`function map(row) put(row.key, "f:v", row["f:v"]) end`,
			"hbase:rerun:source",
		)
		r.target.JobID, r.target.Backup = jobID, "stale-"+rand.Text()
		r.createTable("rerun:source", 1)
		r.createTable(r.table, rerunRowCount)
		r.putCells("rerun:source", "monday")
		r.interruptLoad()
		r.putCells("rerun:source", "tuesday")
		requireNoError(t, r.runJob(t.Context()))
		r.expectCells(expected)
	}
}

func TestRerunAfterTableIsReplacedDuringLoad(t *testing.T) {
	for name, mode := range map[string]struct {
		direct      bool
		jobID       string
		regionCount int
	}{"bulk load": {false, "id", rerunRowCount}, "direct": {true, "", 1}, "staged direct": {true, "id", 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRerunTest(t, "rerun:replaced", `function map(row) put(row.key, "f:v", "1") end`, writeRerunKeys(t))
			r.target.Direct, r.target.JobID = mode.direct, mode.jobID
			r.createTable(r.table, mode.regionCount)
			err := r.runWithFault(t.Context(), func() { r.createTable(r.table, mode.regionCount) })
			if !errors.Is(err, hbase.ErrTableReplaced) {
				t.Fatalf("runWithFault returned %v, expected ErrTableReplaced", err)
			}
			requireNoError(t, r.runJob(t.Context()))
			r.expectCells("1")
		})
	}
}

func TestInterruptReportsSideEffects(t *testing.T) {
	table := "rerun:new" + rand.Text()
	r := newRerunTest(t, table, `function map(row) put(row.key, "f:v", "1") end`, writeRerunKeys(t))
	r.target.Create, r.target.Export = true, t.TempDir()+"/out.jsonl"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.proxy.SetPolicy(func(method string, _ int) testcluster.Action {
		if method == "PrepareBulkLoad" {
			cancel()
			return testcluster.DropRequest
		}
		return testcluster.Pass
	})
	expected := fmt.Sprintf(
		"interrupted\nbefore it stopped, the job created table %q, and wrote %s",
		table,
		r.target.Export,
	)
	if err := r.runJob(ctx); err == nil || diag.Render(err) != expected {
		t.Errorf("runJob returned %v, expected %q", err, expected)
	}
}
