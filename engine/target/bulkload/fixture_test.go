package bulkload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// A fixture is a table in a test cluster, and a unique staging directory.
type fixture struct {
	*testing.T
	lab     *testcluster.Lab
	cluster clusterAdapter
	login   cluster.Options
	table   string
	staging string
	log     logRecorder
}

func newFixture(t *testing.T, createArgs ...string) *fixture {
	return newFixtureInCluster(t, testcluster.Start(t, testcluster.Options{}), cluster.Options{}, createArgs...)
}

// newFixtureInCluster disables compactions, so that loaded files can be counted.
func newFixtureInCluster(t *testing.T, l *testcluster.Lab, login cluster.Options, createArgs ...string) *fixture {
	l.Setenv(t)
	id := staging.GenerateRandomHex(4)
	f := &fixture{T: t, lab: l, login: login, table: "load:t" + id, staging: "/tmp/load-" + id}
	l.Run(t, append([]string{"create", f.table, "--set=COMPACTION_ENABLED=false"}, createArgs...)...)
	f.cluster = f.connectCluster(func(*cluster.Options) {})
	return f
}

func (f *fixture) connectCluster(configure func(*cluster.Options)) clusterAdapter {
	options := f.login
	configure(&options)
	c := cluster.New(options)
	f.Cleanup(c.Close)
	return clusterAdapter{c}
}

func (f *fixture) connectThroughProxy() (*testcluster.Proxy, clusterAdapter) {
	proxy := testcluster.NewProxy(f)
	return proxy, f.connectCluster(func(o *cluster.Options) { o.Dial = proxy.Dial })
}

func (f *fixture) describeTable() *hbase.Table {
	f.Helper()
	client, err := f.cluster.ConnectHBase(f.Context())
	f.requireNoError(err)
	name, _ := hbase.ParseTableName(f.table)
	table, err := client.DescribeTable(f.Context(), name)
	f.requireNoError(err)
	return table
}

type logRecorder struct {
	progress.Silent
	mu    sync.Mutex
	lines []string
}

func (l *logRecorder) Log(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
}

// A fileSpec describes an HFile that has one column in each of rows.
type fileSpec struct {
	family, qualifier string
	rows              []string
	value             string
	options           hfile.WriterOptions
}

func newFileSpec(family, keys string) fileSpec {
	return fileSpec{family: family, qualifier: "q", rows: strings.Fields(keys), value: "v"}
}

func (spec fileSpec) encodeHFile() ([]byte, File, error) {
	var data bytes.Buffer
	writer, err := hfile.NewWriter(&data, spec.options)
	cell := hfile.Cell{
		Family: []byte(spec.family), Qualifier: []byte(spec.qualifier), Timestamp: 1000, Type: hfile.Put,
		Value: []byte(spec.value),
	}
	for _, row := range spec.rows {
		cell.Row = []byte(row)
		if err == nil {
			err = writer.Append(&cell)
		}
	}
	if err == nil {
		err = writer.Close()
	}
	return data.Bytes(), File{
		Family: spec.family, Name: staging.GenerateRandomHex(16), FirstRow: []byte(spec.rows[0]), LastRow: cell.Row,
		Bytes: int64(data.Len()), Cells: int64(len(spec.rows)),
	}, err
}

func writeFiles(fsys vfs.FS, dir, table string, specs []fileSpec) (Manifest, error) {
	manifest := Manifest{Timestamp: 1000, Tables: []Table{{Name: table}}}
	for _, c := range specs {
		data, file, err := c.encodeHFile()
		if err == nil {
			err = fsys.MkdirAll(vfs.Join(dir, c.family), 0o777)
		}
		if err == nil {
			err = vfs.WriteFile(fsys, vfs.Join(dir, c.family, file.Name), data)
		}
		if err != nil {
			return manifest, err
		}
		manifest.Tables[0].Files = append(manifest.Tables[0].Files, file)
	}
	return manifest, nil
}

func (f *fixture) buildOptions(id string, specs []fileSpec) Options {
	return Options{JobID: id, Key: fmt.Sprint(f.table, specs), Staging: f.staging, Observer: &f.log}
}

// runJob performs the steps of Target for the files of specs.
func runJob(ctx context.Context, c Cluster, options Options, table string, specs []fileSpec) error {
	job, err := Begin(ctx, c, options)
	if err != nil {
		return err
	}
	defer job.Close()
	if job.State == New {
		manifest, err := writeFiles(c.Files(), job.Dir, table, specs)
		if err == nil {
			manifest.Direct = options.Direct
			err = job.Commit(manifest)
		}
		if err != nil {
			return err
		}
	}
	return job.Load(ctx)
}

func (f *fixture) runJob(ctx context.Context, c Cluster, id string, specs ...fileSpec) error {
	return runJob(ctx, c, f.buildOptions(id, specs), f.table, specs)
}

// stageJob returns a job that is ready to load.
func (f *fixture) stageJob(c clusterAdapter, id string, specs ...fileSpec) *Job {
	f.Helper()
	job, err := Begin(f.Context(), c, f.buildOptions(id, specs))
	f.requireNoError(err)
	f.Cleanup(job.Close)
	manifest, err := writeFiles(c.Files(), job.Dir, f.table, specs)
	f.requireNoError(err)
	f.requireNoError(job.Commit(manifest))
	return job
}

// interruptJob cancels a job once its first file is loaded. The files of specs must overlap.
func (f *fixture) interruptJob(id string, specs ...fileSpec) {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	proxy, c := f.connectThroughProxy()
	proxy.SetPolicy(func(method string, _ int) testcluster.Action {
		if method == "BulkLoadHFile" {
			cancel()
		}
		return testcluster.Pass
	})
	err := f.runJob(ctx, c, id, specs...)
	partial, ok := err.(*PartialError) //nolint:errorlint // err must not be wrapped
	if !ok || partial.LoadedCount != 1 || !errors.Is(err, context.Canceled) ||
		!strings.HasPrefix(diag.Render(err), "interrupted") {
		f.Fatalf("the cancelled job returned %v, expected an \"interrupted\" *PartialError with 1 file loaded", err)
	}
}

// twoPhases describes two overlapping files, which are loaded in separate calls.
var twoPhases = []fileSpec{newFileSpec("f", "a m"), newFileSpec("f", "b z")}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) expectError(err error, expected ...string) {
	f.Helper()
	for _, substring := range expected {
		if err == nil || !strings.Contains(diag.Render(err), substring) {
			f.Fatalf("error is %v, expected an error containing %q", err, substring)
		}
	}
}

func formatCells(specs []fileSpec) string {
	cells := map[string]string{}
	for _, c := range specs {
		for _, row := range c.rows {
			cells[row+"\t"+c.family+":"+c.qualifier] = c.value
		}
	}
	var lines []string
	for key, value := range cells {
		lines = append(lines, key+"\t1000\t"+value+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// expectCells compares the table with the cells of specs, of which later ones take precedence.
func (f *fixture) expectCells(specs ...fileSpec) {
	f.Helper()
	if actual, expected := f.lab.Run(f, "dump", f.table, "--ts"), formatCells(specs); actual != expected {
		f.Fatalf("the table contains\n%s\nexpected\n%s", actual, expected)
	}
}

// storeFilePattern matches a store file. One that was loaded while its region could not flush has no sequence id.
var storeFilePattern = regexp.MustCompile(`(?m)/\w+/\w/[0-9a-f]{32}(_SeqId_\d+_)?$`)

// expectStoreFileCount checks the number of store files, which detects a file that was loaded twice.
func (f *fixture) expectStoreFileCount(expected int) {
	f.Helper()
	root, err := f.cluster.RootDir(f.Context())
	f.requireNoError(err)
	listing := f.lab.Run(f, "fs", "-ls", "-R", root+"/data/"+strings.Replace(f.table, ":", "/", 1))
	if actual := len(storeFilePattern.FindAllString(listing, -1)); actual != expected {
		f.Fatalf("the table has %d loaded files, expected %d", actual, expected)
	}
}

// expectNoStagedJobs checks that only the records of job ids remain.
func (f *fixture) expectNoStagedJobs() {
	f.Helper()
	_, jobs, err := ListStagedJobs(f.Context(), f.cluster, f.staging)
	f.requireNoError(err)
	for _, stagedJob := range jobs {
		if stagedJob.Status != Finished {
			f.Fatalf("staged job %s has status %q, expected %q", stagedJob.Dir, stagedJob.Status, Finished)
		}
	}
}

// countTokenDirectories counts the table's directories in HBase's own staging directory.
func (f *fixture) countTokenDirectories() int {
	return strings.Count(f.lab.Run(f, "fs", "-ls", "/hbase/staging"), strings.Replace(f.table, ":", "_", 1))
}
