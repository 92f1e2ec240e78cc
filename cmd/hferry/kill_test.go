package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
)

// A killFixture writes one new column of every row in each trial. Trials with a job id use the family "once", which
// keeps all versions, so a duplicate load or a repeated map phase is detectable.
type killFixture struct {
	t            *testing.T
	lab          *testcluster.Lab
	fs           vfs.FS
	dir, staging string
	columns      map[string][]string // by family
}

const killTestTable, killTestRowCount, killTestRegionCount = "load:killed", 400, 10

func newKillFixture(t *testing.T) *killFixture {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Setenv(t)
	c := cluster.New(cluster.Options{})
	t.Cleanup(c.Close)
	j := &killFixture{
		t,
		testCluster,
		c.Files(),
		t.TempDir(),
		fmt.Sprintf("hdfs:///tmp/killed-%d", rand.Int64()),
		map[string][]string{},
	}
	testCluster.Run(t, "create", killTestTable, "again", "once,VERSIONS=10", "--set=COMPACTION_ENABLED=false",
		"--splits=040,080,120,160,200,240,280,320,360")
	rows := "id\n"
	for i := range killTestRowCount {
		rows += fmt.Sprintf("%03d\n", i*7%killTestRowCount)
	}
	const script = `local column = param("column") function map(row) put(row.id, column, row.id .. column) end`
	for name, text := range map[string]string{"rows.csv": rows, "job.lua": script} {
		if err := os.WriteFile(filepath.Join(j.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func (j *killFixture) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("hferry", args...)
	cmd.Dir = j.dir
	return cmd
}

func (j *killFixture) mustRun(args ...string) string {
	j.t.Helper()
	out, err := j.newCommand(args...).CombinedOutput()
	if err != nil {
		j.t.Fatalf("hferry %q returned error %v, expected nil; output:\n%s", args, err, out)
	}
	return string(out)
}

func (j *killFixture) buildNextArgs(withID bool) []string {
	family, flags := "again", []string{}
	if withID {
		family, flags = "once", []string{"--job-id", fmt.Sprint(len(j.columns["once"]))}
	}
	column := fmt.Sprintf("%s:%02d", family, len(j.columns[family]))
	j.columns[family] = append(j.columns[family], column)
	return append(
		[]string{"run", "job.lua", "rows.csv", "--table", killTestTable, "--param", "column=" + column, "--staging",
			j.staging},
		flags...)
}

// isLoadPending reports whether a staged job has a manifest and no completion marker.
func (j *killFixture) isLoadPending() bool {
	jobs, _ := j.fs.List(j.staging)
	for _, job := range jobs {
		if strings.HasPrefix(job.Name(), "job-") && job.Name() != fmt.Sprint("job-", len(j.columns["once"])-1) ||
			strings.HasSuffix(job.Name(), ".tmp") {
			continue
		}
		_, manifestErr := j.fs.Stat(vfs.Join(j.staging, job.Name(), "_manifest"))
		if _, doneErr := j.fs.Stat(vfs.Join(j.staging, job.Name(), "_done")); manifestErr == nil && doneErr != nil {
			return true
		}
	}
	return false
}

// hasSentBulkLoadRPC reports whether a job's journal records a bulk-load call.
func (j *killFixture) hasSentBulkLoadRPC() bool {
	dir := j.staging
	for _, child := range []string{"_journal", ""} {
		entries, _ := j.fs.List(dir)
		if len(entries) == 0 {
			return false
		}
		dir = vfs.Join(dir, entries[0].Name(), child)
	}
	journal, _ := j.fs.List(dir)
	return slices.ContainsFunc(journal, func(entry fs.FileInfo) bool { return filepath.Ext(entry.Name()) == ".sent" })
}

// signalAt starts the command, and signals it after a delay from its start, or from the start of its load.
// It returns the elapsed times until the load phase and until process exit.
func (j *killFixture) signalAt(
	cmd *exec.Cmd,
	inLoad bool,
	delay time.Duration,
	signal os.Signal,
) (timeToLoad, totalDuration time.Duration) {
	return j.signalWhen(cmd, func() bool { return !inLoad || j.isLoadPending() }, delay, signal)
}

func (j *killFixture) signalWhen(
	cmd *exec.Cmd,
	isReady func() bool,
	delay time.Duration,
	signal os.Signal,
) (timeToLoad, totalDuration time.Duration) {
	startTime, exited := time.Now(), make(chan struct{})
	if err := cmd.Start(); err != nil {
		j.t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the caller reads ProcessState
		close(exited)
	}()
	for waiting := true; waiting && !isReady(); {
		select {
		case <-exited:
			waiting = false
		case <-time.After(2 * time.Millisecond):
		}
	}
	timeToLoad = time.Since(startTime)
	select {
	case <-exited:
	case <-time.After(delay):
		_ = cmd.Process.Signal(signal) // fails if the process has just exited
		<-exited
	}
	return timeToLoad, time.Since(startTime)
}

func (j *killFixture) checkTable() {
	j.t.Helper()
	var expected strings.Builder
	for i := range killTestRowCount {
		for _, column := range append(j.columns["again"], j.columns["once"]...) {
			fmt.Fprintf(&expected, "%03d\t%s\t%03[1]d%[2]s\n", i, column)
		}
	}
	if actual := j.lab.Run(j.t, "dump", killTestTable, "--versions"); actual != expected.String() {
		j.t.Fatalf("dump returned %d cells that differ from the %d expected", strings.Count(actual, "\n"),
			strings.Count(expected.String(), "\n"))
	}
}

func TestRerunResumesAfterSIGKILL(t *testing.T) {
	j := newKillFixture(t)
	j.mustRun(j.buildNextArgs(true)...) // warm-up run, which is not timed
	timeToLoad, totalDuration := j.signalAt(j.newCommand(j.buildNextArgs(true)...), true, time.Hour, os.Kill)
	random, resumedCount := rand.New(rand.NewPCG(6, 20)), 0
	for trial, killedCount := 0, 0; killedCount < 20; trial++ {
		command, inLoad, maxDelay := j.buildNextArgs(trial%3 != 0), trial%4 != 0, timeToLoad
		if inLoad {
			maxDelay = totalDuration - timeToLoad
		}
		cmd := j.newCommand(command...)
		j.signalAt(cmd, inLoad, time.Duration(random.Float64()*float64(maxDelay)), os.Kill)
		if cmd.ProcessState.Exited() {
			// the job exited before the signal, so shorten the delays
			totalDuration, timeToLoad = totalDuration*4/5, timeToLoad*4/5
			if !cmd.ProcessState.Success() {
				t.Fatalf("trial %d: hferry ended with %v, expected exit code 0", trial, cmd.ProcessState)
			}
			continue
		}
		killedCount++
		if strings.Contains(j.mustRun(command...), "finishing the load") {
			resumedCount++
		}
		j.checkTable()
	}
	stored := j.lab.Run(t, "fs", "-ls", "/hbase/data/load/killed/*/once")
	actual := strings.Count(stored, "/once/")
	expected := killTestRegionCount * len(j.columns["once"])
	if actual != expected || resumedCount < 5 {
		t.Errorf("%d files were loaded, expected %d; %d kills occurred during a load, expected 5 or more", actual,
			expected, resumedCount)
	}
	j.mustRun("staging", "--remove", "--staging", j.staging)
	listing := j.mustRun("staging", "--staging", j.staging)
	if strings.Count(listing, " done ") != strings.Count(listing, "\n")-2 {
		t.Errorf("the staging directory has entries other than job ID records:\n%s", listing)
	}
	t.Logf("%d of the kills occurred during a load", resumedCount)
}

func TestSIGINTExitCodeReflectsTableState(t *testing.T) {
	j := newKillFixture(t)
	for trial := 0; ; trial++ {
		var stderr strings.Builder
		command := j.buildNextArgs(false)
		cmd := j.newCommand(command...)
		cmd.Stderr = &stderr
		isReady := j.hasSentBulkLoadRPC
		if trial == 0 {
			isReady = j.isLoadPending
		}
		j.signalWhen(cmd, isReady, 0, syscall.SIGINT)
		code := cmd.ProcessState.ExitCode()
		if code == exitFailure {
			j.columns["again"] = j.columns["again"][:len(j.columns["again"])-1]
		} else if _, resumeCommand, _ := strings.Cut(stderr.String(), "run: hferry "); code == exitPartialWrite {
			out, err := j.newCommand(append(command, "--backup", "late")...).CombinedOutput()
			if err == nil || !strings.Contains(string(out), "began to load table") {
				t.Errorf("--backup of a partial load returned error %v, expected \"began to load table\" in:\n%s",
					err, out)
			}
			if out := j.mustRun(strings.Fields(resumeCommand)...); !strings.Contains(out, "400 read") {
				t.Errorf("hferry %s printed:\n%s\nexpected the substring \"400 read\"", resumeCommand, out)
			}
		}
		j.checkTable()
		if listing := j.mustRun("staging", "--staging", j.staging); !strings.HasPrefix(listing, "no jobs") {
			t.Fatalf("after exit code %d, hferry staging printed:\n%s\nexpected \"no jobs\"", code, listing)
		}
		if code == exitPartialWrite {
			return
		} else if trial == 20 {
			t.Fatalf("no SIGINT was delivered during the load phase by trial %d, expected at least 1", trial)
		}
	}
}

// The job is killed while its --backup snapshot is in progress.
func TestRerunReusesBackupAfterSIGKILL(t *testing.T) {
	j := newKillFixture(t)
	backup := fmt.Sprint("killed", rand.Int64())
	command := append(j.buildNextArgs(true), "--backup", backup)
	cmd := j.newCommand(command...)
	j.signalWhen(cmd, func() bool {
		_, pendingErr := j.fs.Stat("hdfs:///hbase/.hbase-snapshot/.tmp/" + backup)
		_, completeErr := j.fs.Stat("hdfs:///hbase/.hbase-snapshot/" + backup)
		return pendingErr == nil || completeErr == nil
	}, 0, os.Kill)
	out := j.mustRun(command...)
	if !cmd.ProcessState.Exited() && !strings.Contains(out, backup+", from an earlier run") {
		t.Errorf("the rerun printed:\n%s\nexpected the substring %q", out, backup+", from an earlier run")
	}
	j.checkTable()
	if actual := j.mustRun("scan", "snapshot:"+backup); actual != "" {
		t.Errorf("scan snapshot:%s returned:\n%.500s\nexpected no cells", backup, actual)
	}
}

func TestSIGINTBeforeLoadRemovesTemporaryFiles(t *testing.T) {
	j := newKillFixture(t)
	cmd := j.newCommand("run", "job.lua", "-", "--format=csv", "--table", killTestTable, "--param", "column=once:q",
		"--staging", j.staging, "--rejects", "bad.jsonl")
	input, err := cmd.StdinPipe() // it stays open, so the job cannot reach the load phase
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(input, "id\n001\n")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	j.signalWhen(cmd, func() bool {
		localEntries, _ := os.ReadDir(j.dir)
		return len(localEntries) > 2 // the hidden rejects file, created after the staging directory
	}, 0, syscall.SIGINT)
	if cmd.ProcessState.ExitCode() != exitFailure || stderr.String() != "interrupted; nothing was changed\n" {
		t.Errorf(
			"hferry ended with %v and stderr %q, expected exit code 1 and the interrupt message",
			cmd.ProcessState,
			&stderr,
		)
	}
	localEntries, _ := os.ReadDir(j.dir)
	if staged, err := j.fs.List(j.staging); err != nil || len(staged) > 0 || len(localEntries) > 2 {
		t.Errorf("found staged files %v and local files %v, error %v; expected 0 and at most 2 files",
			staged, localEntries, err)
	}
	j.checkTable()
}
