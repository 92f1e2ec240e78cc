package bulkload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

func TestOneCallPerRegion(t *testing.T) {
	f := newFixture(t, "f", "g", "--splits=h,p")
	specs := []fileSpec{
		newFileSpec("f", "a b"),
		newFileSpec("f", "c"),
		newFileSpec("g", "a"),
		newFileSpec("f", "h o"),
		newFileSpec("g", "p z"),
	}
	proxy, c := f.connectThroughProxy()
	f.requireNoError(f.runJob(t.Context(), c, "", specs...))
	f.expectCells(specs...)
	f.expectStoreFileCount(5)
	f.expectNoStagedJobs()
	if calls := proxy.CallCount("BulkLoadHFile"); calls != 3 || f.countTokenDirectories() != 0 {
		t.Errorf("%d BulkLoadHFile calls and %d token directories, expected 3 and 0", calls, f.countTokenDirectories())
	}
}

func TestLoadWithoutSiteFiles(t *testing.T) {
	f := newFixture(t, "f,COMPRESSION=ZSTD")
	table := f.describeTable()
	t.Setenv("HBASE_CONF_DIR", "")
	t.Setenv("HADOOP_CONF_DIR", "")
	c := f.connectCluster(func(o *cluster.Options) { o.ZooKeeper = f.lab.ZooKeeper() })
	file := newFileSpec("f", "a b")
	file.options = target.ChooseWriterOptions(c.Cluster, table, &f.log)["f"]
	if file.options.Codec != hfile.GZ || len(f.log.lines) != 1 {
		t.Errorf(
			"ChooseWriterOptions returned codec %v and logged %q; expected GZ and one note",
			file.options.Codec,
			f.log.lines,
		)
	}
	f.staging = ""
	job := f.stageJob(c, "", file)
	if info, err := c.Files().Stat(job.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("Stat(%s) returned %v, error %v; expected mode 0700", job.Dir, info, err)
	}
	f.requireNoError(job.Load(t.Context()))
	f.expectCells(file)
}

func TestWrongZstdFramingIsRecompressed(t *testing.T) {
	f := newFixture(t, "f,COMPRESSION=ZSTD")
	file := newFileSpec("f", "a b")
	file.options = hfile.WriterOptions{Codec: hfile.Zstd, BareZstd: true}
	f.requireNoError(f.runJob(t.Context(), f.cluster, "", file))
	f.expectCells(file)
	f.expectStoreFileCount(1)
}

func TestCheckTable(t *testing.T) {
	f := newFixture(t, "f,COMPRESSION=ZSTD,DATA_BLOCK_ENCODING=FAST_DIFF,BLOCKSIZE=4096", "r,REPLICATION_SCOPE=1")
	name, _ := hbase.ParseTableName(f.table)
	checkFamilies := func(families ...string) error {
		return CheckTable(t.Context(), f.cluster, name, CheckOptions{Families: families})
	}
	f.expectError(checkFamilies("f", "r"), `"r"`, "--direct", "--ignore-replication")
	f.expectError(checkFamilies("x"), `no column family "x"`)
	f.requireNoError(checkFamilies("f"))
	f.requireNoError(
		CheckTable(t.Context(), f.cluster, name, CheckOptions{Families: []string{"r"}, Unreplicated: true}),
	)
	settings, err := f.cluster.Site()
	f.requireNoError(err)
	replicating := f.connectCluster(func(o *cluster.Options) {
		o.Site = new(settings.With(map[string]string{"hbase.replication.bulkload.enabled": "true"}))
	})
	f.requireNoError(CheckTable(t.Context(), replicating, name, CheckOptions{Families: []string{"r"}}))

	table := f.describeTable()
	expected := hfile.WriterOptions{Codec: hfile.Zstd, Encoding: hfile.FastDiff, Bloom: hfile.BloomRow, BlockSize: 4096}
	if actual := target.ChooseWriterOptions(f.cluster.Cluster, table, progress.Silent{})["f"]; actual != expected {
		t.Errorf("ChooseWriterOptions returned %+v, expected %+v", actual, expected)
	}
	// the lab has no LZO codec and no key store
	table.Family("f").Compression = "LZO"
	table.Family("f").Encrypted = true
	if actual := target.ChooseWriterOptions(f.cluster.Cluster, table, &f.log)["f"]; actual.Codec != hfile.GZ ||
		!strings.Contains(f.log.lines[0], "can't write LZO") {
		t.Errorf("ChooseWriterOptions for LZO returned codec %v and logged %q; expected GZ", actual.Codec, f.log.lines)
	}
	f.expectError(CheckOptions{Families: []string{"f"}}.checkDescriptor(table), "in clear", "--direct")

	_, err = Begin(t.Context(), f.cluster, Options{Staging: "file://" + t.TempDir()})
	f.expectError(err, "not on the file system of HBase")
	f.lab.Run(t, "disable", f.table)
	f.expectError(checkFamilies(), "disabled")
}

func TestJobID(t *testing.T) {
	f := newFixture(t, "f")
	const id = "scheduled__2027-01-05T00:00:00+00:00"
	f.interruptJob(id, twoPhases...)
	f.expectError(f.runJob(t.Context(), f.cluster, id, newFileSpec("f", "x")), "has changed since its first run")
	for range 2 {
		f.requireNoError(f.runJob(t.Context(), f.cluster, id, twoPhases...))
		f.expectCells(twoPhases...)
		f.expectStoreFileCount(2)
	}
	f.expectError(f.runJob(t.Context(), f.cluster, id, newFileSpec("f", "x")), "has changed since its first run")
	f.expectNoStagedJobs()
}

func TestRerunWithoutJobIDResumesThenReloads(t *testing.T) {
	f := newFixture(t, "f")
	f.interruptJob("", twoPhases...)
	for _, expectedFileCount := range []int{2, 4} {
		f.requireNoError(f.runJob(t.Context(), f.cluster, "", twoPhases...))
		f.expectCells(twoPhases...)
		f.expectStoreFileCount(expectedFileCount)
		f.expectNoStagedJobs()
	}
}

func TestConcurrentRunsLoadOnce(t *testing.T) {
	f := newFixture(t, "f", "--splits=m")
	specs := []fileSpec{newFileSpec("f", "a"), newFileSpec("f", "z")}
	var group sync.WaitGroup
	for range 6 {
		c := f.connectCluster(func(*cluster.Options) {})
		group.Go(func() {
			if err := f.runJob(
				t.Context(),
				c,
				"one",
				specs...); err != nil &&
				!errors.As(err, new(*staging.BusyError)) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	f.expectCells(specs...)
	f.expectStoreFileCount(2)
}

// A suspended run resumes during a bulk load RPC, after another run has taken its lock.
func TestFormerLockOwnerIsFenced(t *testing.T) {
	f := newFixture(t, "f")
	proxy, c := f.connectThroughProxy()
	paused := f.stageJob(c, "paused", twoPhases...)
	proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
		if method == "BulkLoadHFile" && callNumber == 1 {
			paused.directory.Detach()
			if err := f.runJob(t.Context(), f.cluster, "paused", twoPhases...); err != nil {
				t.Error(err)
			}
		}
		return testcluster.Pass
	})
	f.expectError(paused.Load(t.Context()), "taken this job over")
	f.expectCells(twoPhases...)
	f.expectStoreFileCount(2)
}

func TestMissingOrChangedFileFailsTheLoad(t *testing.T) {
	f := newFixture(t, "f")
	f.interruptJob("damage", twoPhases...)
	fsys := f.cluster.Files()
	dir := "hdfs://" + f.staging + "/job-damage/f"
	unloadedFiles, err := fsys.List(dir)
	f.requireNoError(err)
	path := vfs.Join(dir, unloadedFiles[0].Name())
	original, err := vfs.ReadFile(fsys, path)
	f.requireNoError(err)
	flipped := append([]byte{}, original...)
	flipped[50] ^= 1
	for _, damage := range []struct {
		data     []byte
		expected string
	}{{nil, "is missing"}, {original[:100], "has changed"}, {flipped, "checksum"}} {
		f.requireNoError(fsys.RemoveAll(path))
		if damage.data != nil {
			f.requireNoError(vfs.WriteFile(fsys, path, damage.data))
		}
		f.expectError(
			f.runJob(t.Context(), f.cluster, "damage", twoPhases...),
			unloadedFiles[0].Name(),
			damage.expected,
			"unfinished",
		)
		f.expectCells(twoPhases[0])
	}
	f.requireNoError(fsys.RemoveAll(path))
	f.requireNoError(vfs.WriteFile(fsys, path, original))
	f.requireNoError(f.runJob(t.Context(), f.cluster, "damage", twoPhases...))
	f.expectCells(twoPhases...)
}

// Both the server and the client crashed between the server's two renames.
func TestFileInTokenDirectoryIsRecovered(t *testing.T) {
	f := newFixture(t, "f")
	file := newFileSpec("f", "a")
	job := f.stageJob(f.cluster, "stranded", file)
	jobLoader := newLoader(job)
	f.requireNoError(jobLoader.recoverState(t.Context()))
	jobLoader.client, _ = f.cluster.ConnectHBase(t.Context())
	jobLoader.tableName, _ = hbase.ParseTableName(f.table)
	regions, err := jobLoader.client.ListRegions(t.Context(), jobLoader.tableName)
	f.requireNoError(err)
	calls, _ := groupByRegion(regions, jobLoader.files)
	f.requireNoError(jobLoader.acquireToken(t.Context(), calls))
	request, err := jobLoader.claimFiles(calls[0])
	f.requireNoError(err)
	f.requireNoError(job.fs.Mkdir(jobLoader.token.URL+"/f", 0o777))
	f.requireNoError(
		job.fs.Rename(request.Files[0].Path, jobLoader.token.URL+"/f/"+jobLoader.files[0].inDoubtCall.callID),
	)
	job.directory.Detach()

	f.requireNoError(f.runJob(t.Context(), f.cluster, "stranded", file))
	f.expectCells(file)
	if f.countTokenDirectories() != 0 {
		t.Errorf("countTokenDirectories returned %d after the rerun, expected 0", f.countTokenDirectories())
	}
}

func TestRecreatedTableRestartsTheJob(t *testing.T) {
	f := newFixture(t, "f")
	f.interruptJob("", twoPhases...)
	f.lab.Run(t, "create", f.table, "f")
	f.requireNoError(f.runJob(t.Context(), f.cluster, "", twoPhases...))
	f.expectCells(twoPhases...)
	f.expectNoStagedJobs()
}

func TestRejectionsAreDiagnosed(t *testing.T) {
	f := newFixture(t, "f")
	t.Setenv("HADOOP_USER_NAME", "someone")
	c := f.connectCluster(func(*cluster.Options) {})
	job := f.stageJob(c, "", newFileSpec("f", "a"))
	f.requireNoError(job.fs.Chmod(job.Manifest.getFirstPath(job.Dir), 0o444))
	f.expectError(job.Load(t.Context()), "the mode 444", "write access")
	job.Close()

	proxy, c := f.connectThroughProxy()
	proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
		if method == "BulkLoadHFile" && callNumber == 1 { // the server lacks permission to move the file
			pattern := "/hbase/staging/*" + strings.Replace(f.table, ":", "_", 1) + "*"
			token, _ := f.lab.Exec(".", "", "fs", "-ls", "-d", "-C", pattern)
			if _, err := f.lab.Exec(".", "", "fs", "-mkdir", strings.TrimSpace(token)+"/f"); err != nil {
				t.Error(err)
			}
		}
		return testcluster.Pass
	})
	job = f.stageJob(c, "", newFileSpec("f", "b"))
	job.rejectionTimeout = 0
	err := job.Load(t.Context())
	job.Close()
	f.expectError(err, "repeatedly rejected", "server's log")
	if errors.As(err, new(*PartialError)) {
		t.Errorf("Load returned the PartialError %v, expected another error type with 0 files loaded", err)
	}
	f.expectCells()
	f.expectNoStagedJobs()
}

type tokenlessCluster struct{ Cluster }

func (c tokenlessCluster) ConnectHBase(ctx context.Context) (HBase, error) {
	client, err := c.Cluster.ConnectHBase(ctx)
	return tokenlessHBase{client}, err
}

type tokenlessHBase struct{ HBase }

func (tokenlessHBase) PrepareBulkLoad(context.Context, hbase.TableName, hbase.Region) (string, error) {
	return "", hbase.ErrUnsupported
}

// HBase 1 has no PrepareBulkLoad. HBase 2 also accepts a call with no token.
func TestLoadWithoutBulkToken(t *testing.T) {
	f := newFixture(t, "f")
	proxy, c := f.connectThroughProxy()
	proxy.Drop("BulkLoadHFile", 1, testcluster.DropReply)
	f.requireNoError(f.runJob(t.Context(), tokenlessCluster{c}, "", twoPhases...))
	f.expectCells(twoPhases...)
	f.expectStoreFileCount(2)
}

func TestListAndRemoveStagedJobs(t *testing.T) {
	f := newFixture(t, "f")
	f.interruptJob("partial", twoPhases...)
	f.requireNoError(f.runJob(t.Context(), f.cluster, "done", newFileSpec("f", "d")))
	f.stageJob(f.cluster, "running", newFileSpec("f", "r"))
	f.stageJob(f.cluster, "killed", newFileSpec("f", "k")).directory.Detach()
	f.requireNoError(f.cluster.Files().MkdirAll("hdfs://"+f.staging+"/job-of-someone-else/f", 0o777))
	_, jobs, err := ListStagedJobs(t.Context(), f.cluster, f.staging)
	f.requireNoError(err)
	var listed []string
	for _, stagedJob := range jobs {
		listed = append(listed, stagedJob.Name()+" "+string(stagedJob.Status))
	}
	if actual, expected := strings.Join(listed, ", "), "job-done done, job-killed abandoned, job-partial partly "+
		"loaded, job-running running"; actual != expected {
		t.Fatalf("ListStagedJobs returned %q, expected %q", actual, expected)
	}
	f.requireNoError(jobs[1].Remove(t.Context(), f.cluster, false))
	f.expectError(jobs[2].Remove(t.Context(), f.cluster, false), "is partly loaded")
	f.requireNoError(jobs[2].Remove(t.Context(), f.cluster, true))
	f.expectError(jobs[3].Remove(t.Context(), f.cluster, true), "is being run by process")
	_, jobs, _ = ListStagedJobs(t.Context(), f.cluster, f.staging)
	if len(jobs) != 2 {
		t.Errorf("found %d staged jobs, expected 2 (statuses done and running)", len(jobs))
	}
}

func TestLoadDirectoryWithManifest(t *testing.T) {
	f := newFixture(t, "f", "--splits=m")
	fsys := f.cluster.Files()
	options := DirectoryOptions{Staging: f.staging}
	specs := []fileSpec{newFileSpec("f", "a z")}
	writeDirectory := func(dir string) Manifest {
		manifest, err := writeFiles(fsys, dir, "", specs)
		f.requireNoError(err)
		f.requireNoError(WriteManifest(fsys, dir, manifest))
		return manifest
	}
	localDirectory := t.TempDir()
	manifest := writeDirectory(localDirectory)
	if _, _, err := LoadDirectory(t.Context(), f.cluster, localDirectory, options); !errors.Is(err, ErrNeedsTable) {
		t.Errorf("LoadDirectory returned %v, expected ErrNeedsTable", err)
	}
	options.Table = f.table
	_, _, err := LoadDirectory(t.Context(), f.cluster, localDirectory, options)
	f.requireNoError(err)
	f.expectCells(specs...)
	f.requireNoError(verifyFile(fsys, manifest.getFirstPath(localDirectory), manifest.Tables[0].Files[0], true))
	f.requireNoError(os.WriteFile(filepath.Join(localDirectory, "f", "abc"), nil, 0o600))
	_, _, err = LoadDirectory(t.Context(), f.cluster, localDirectory, options)
	f.expectError(err, "abc is not in the directory's manifest")

	specs[0].value = "from HDFS"
	remoteDirectory := "hdfs://" + f.staging + "/out"
	writeDirectory(remoteDirectory)
	for _, expected := range []bool{false, true} {
		if _, wasLoaded, err := LoadDirectory(
			t.Context(),
			f.cluster,
			remoteDirectory,
			options,
		); err != nil ||
			wasLoaded != expected {
			t.Fatalf("LoadDirectory returned wasLoaded %v, error %v; expected %v", wasLoaded, err, expected)
		}
	}
	f.expectCells(specs...)
	f.expectStoreFileCount(4)
	_, _, err = LoadDirectory(t.Context(), f.cluster, remoteDirectory, DirectoryOptions{Table: "other"})
	f.expectError(err, "belongs to a load into")
	f.requireNoError(vfs.WriteFile(fsys, remoteDirectory+"/f/abc", nil))
	_, _, err = LoadDirectory(t.Context(), f.cluster, remoteDirectory, options)
	f.expectError(err, "contains new files")
	f.expectNoStagedJobs()
}

// For duplicate keys, a single RPC would prefer the smallest file, and loading in name order the oldest file.
func TestNewestExternalFileTakesPrecedence(t *testing.T) {
	f := newFixture(t, "f", "--splits=m")
	specs := []fileSpec{newFileSpec("f", "a b z"), newFileSpec("f", "b c y z"), newFileSpec("f", "c z")}
	for _, dir := range []string{t.TempDir(), "hdfs://" + f.staging + "/foreign"} {
		f.requireNoError(f.cluster.Files().MkdirAll(dir+"/f", 0o777))
		f.requireNoError(vfs.WriteFile(f.cluster.Files(), dir+"/_SUCCESS", nil))
		for i := range specs {
			specs[i].value = strings.Repeat(dir[:1], 1+100*i)
			specs[i].options.Created = int64(1 + i)
			data, _, err := specs[i].encodeHFile()
			f.requireNoError(err)
			f.requireNoError(vfs.WriteFile(f.cluster.Files(), dir+"/f/part "+"cba"[i:i+1]+".hfile", data))
		}
		_, _, err := LoadDirectory(t.Context(), f.cluster, dir, DirectoryOptions{Table: f.table, Staging: f.staging})
		f.requireNoError(err)
		f.expectCells(specs...)
	}
}

func TestCompleteBulkLoadAcceptsAStagingDirectory(t *testing.T) {
	f := newFixture(t, "f")
	job := f.stageJob(f.cluster, "", newFileSpec("f", "a"))
	f.lab.Run(t, "java", "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", job.Dir, f.table)
	f.expectCells(newFileSpec("f", "a"))
}

func TestRerunResumesDirectJob(t *testing.T) {
	f := newFixture(t, "f", "g", "--splits=m")
	specs := []fileSpec{
		newFileSpec("f", "a c"),
		newFileSpec("f", "d e"),
		newFileSpec("g", "b d"),
		newFileSpec("f", "x z"),
		newFileSpec("g", "y"),
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	proxy, c := f.connectThroughProxy()
	proxy.SetPolicy(func(method string, _ int) testcluster.Action {
		if method == "Multi" {
			cancel()
			return testcluster.DropReply
		}
		return testcluster.Pass
	})
	job := f.stageJob(c, "direct", specs...)
	job.Manifest.Direct = true
	f.requireNoError(job.Commit(*job.Manifest))
	if err := job.Load(ctx); !errors.As(err, new(*PartialError)) {
		t.Fatalf("Load returned %v, expected a *PartialError", err)
	}
	job.Close()
	f.requireNoError(f.runJob(t.Context(), f.cluster, "direct", specs...))
	f.expectCells(specs...)
	f.expectStoreFileCount(0)
	f.expectNoStagedJobs()
}
