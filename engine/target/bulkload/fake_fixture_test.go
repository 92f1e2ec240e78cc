package bulkload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/testsupport/fakehbase"
	"github.com/hferry/hferry/engine/testsupport/memfs"
	"github.com/hferry/hferry/engine/vfs"
)

const (
	hdfsRoot    = "hdfs://namenode/hbase"
	viewFSRoot  = "viewfs://view/hbase"
	fakeStaging = "hdfs://namenode/jobs"
)

var fakeTable = hbase.TableName{Namespace: "ns", Name: "t"}

// A fakeCluster is one process's Cluster for a fakehbase.Server.
type fakeCluster struct {
	server *fakehbase.Server
	files  vfs.FS
}

func (c fakeCluster) Files() vfs.FS                               { return c.files }
func (c fakeCluster) ConnectHBase(context.Context) (HBase, error) { return c.server, nil }
func (c fakeCluster) RootDir(context.Context) (string, error)     { return hdfsRoot, nil } // the mount's target
func (fakeCluster) Site() (hadoopconf.Config, error)              { return hadoopconf.Config{}, nil }
func (fakeCluster) GetUser() (string, error)                      { return memfs.User, nil }
func (fakeCluster) ResolveURL(url string) (string, error)         { return url, nil }
func (fakeCluster) IssueToken(_, _ string) (*vfs.Token, error)    { return nil, nil }
func (fakeCluster) ZstdFraming() (bare, isKnown bool)             { return false, false }

// A delayedFS adds latency to the operations that race with a server's steps.
type delayedFS struct{ vfs.FS }

func (f delayedFS) Rename(from, to string) error {
	time.Sleep(time.Millisecond)
	return f.FS.Rename(from, to)
}

func (f delayedFS) Stat(path string) (fs.FileInfo, error) {
	time.Sleep(time.Millisecond)
	return f.FS.Stat(path)
}

// A fakeJob is a job of three files. Two share a bulk load RPC, and the third is in a later phase and must be split.
type fakeJob struct {
	*testing.T
	server   *fakehbase.Server
	specs    []fileSpec
	isDirect bool
}

// newFakeJob must be called in a synctest bubble.
func newFakeJob(t *testing.T, rootDir string) *fakeJob {
	server := fakehbase.New(rootDir)
	server.StepLatency = 700 * time.Microsecond
	server.CreateTable(fakeTable, "f", "g")
	server.SplitRegion(fakeTable, "m")
	specs := []fileSpec{newFileSpec("f", "a d"), newFileSpec("g", "a"), newFileSpec("f", "b z")}
	return &fakeJob{T: t, server: server, specs: specs}
}

func (j *fakeJob) connectCluster(files vfs.FS) Cluster {
	return fakeCluster{j.server, delayedFS{files}}
}

func (j *fakeJob) runWithFiles(files vfs.FS) error {
	options := Options{JobID: "id", Key: "key", Staging: fakeStaging, Direct: j.isDirect}
	return runJob(j.Context(), j.connectCluster(files), options, fakeTable.String(), j.specs)
}

// injectLoadFault makes the first BulkLoad call fail with fault.
func (j *fakeJob) injectLoadFault(fault fakehbase.Fault) func(method string) fakehbase.Fault {
	var isInjected atomic.Bool
	return func(method string) fakehbase.Fault {
		if method == "BulkLoad" && !isInjected.Swap(true) {
			return fault
		}
		return fakehbase.None
	}
}

func (j *fakeJob) listCells() []string {
	j.Helper()
	cells, err := j.server.ListCells(fakeTable)
	if err != nil {
		j.Fatal(err)
	}
	return cells
}

// expectAllCells checks that the table has each cell exactly once, or at least once for a direct job.
func (j *fakeJob) expectAllCells(label string) {
	j.Helper()
	var expected []string
	for _, spec := range j.specs {
		for _, row := range spec.rows {
			expected = append(expected, fmt.Sprintf("%s/%s:%s=%s", row, spec.family, spec.qualifier, spec.value))
		}
	}
	slices.Sort(expected)
	actual := j.listCells()
	if j.isDirect {
		actual = slices.Compact(actual)
	}
	if !slices.Equal(actual, expected) {
		j.Fatalf("%s: the table has the cells %q, expected %q", label, actual, expected)
	}
}

// expectRecovery checks that the result of the first run describes the table, and that a rerun completes the job.
// The rerun starts without waiting for the first run's in-flight RPCs.
func (j *fakeJob) expectRecovery(label string, firstErr error) {
	j.Helper()
	if firstErr == nil {
		j.expectAllCells(label + ", after success")
	} else if !errors.As(firstErr, new(*PartialError)) && len(j.listCells()) > 0 {
		j.Fatalf("%s: the run changed the table and returned %v, expected a *PartialError", label, firstErr)
	}
	j.server.SelectFault = nil
	if err := j.runWithFiles(j.server.Files); err != nil {
		j.Fatalf("%s: the rerun failed: %v; the first run's error was %v", label, err, firstErr)
	}
	j.expectAllCells(label + ", after the rerun")
}
