package yarn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

func TestGroupSplitsPreservesOrderAndBalancesTasks(t *testing.T) {
	repeatSplit := func(splitCount int, split source.Split) []source.Split {
		return slices.Repeat([]source.Split{split}, splitCount)
	}
	for name, c := range map[string]struct {
		splits    []source.Split
		taskCount int
	}{
		"no input":           {nil, 1},
		"small input":        {repeatSplit(3, source.Split{Bytes: 100 << 20}), 1},
		"blocks":             {repeatSplit(40, source.Split{Bytes: 128 << 20}), 10},
		"tiny files":         {repeatSplit(10_000, source.Split{Bytes: 10}), 5},
		"unsplittable files": {repeatSplit(3, source.Split{Bytes: 9 << 30}), 3},
		"live regions":       {repeatSplit(7, source.Split{Version: source.LiveVersion}), 7},
		"ten terabytes":      {repeatSplit(10_000, source.Split{Bytes: 1e9}), targetTaskCount},
	} {
		for i := range c.splits {
			c.splits[i].Name = fmt.Sprint(i)
		}
		groups := Options{}.GroupSplits(c.splits, Options{}.ComputeTaskBytes(c.splits))
		isOrdered := slices.EqualFunc(
			slices.Concat(groups...),
			c.splits,
			func(a, b source.Split) bool { return a.Name == b.Name },
		)
		if len(groups) != c.taskCount || !isOrdered {
			t.Errorf(
				"%s: GroupSplits returned %d groups, expected %d; splits in order: %t, expected true",
				name,
				len(groups),
				c.taskCount,
				isOrdered,
			)
		}
	}
}

// A fakeJob is a Job in a local directory, whose status files and mapred output the test writes.
type fakeJob struct {
	*Job
	t     *testing.T
	units int64
	// onAdvance is called when the driver reports progress.
	onAdvance func()
}

func (job *fakeJob) Stage(string, int64) {}
func (job *fakeJob) Log(string)          {}
func (job *fakeJob) Advance(units int64) {
	job.units += units
	job.onAdvance()
}

func newFakeJob(t *testing.T) *fakeJob {
	job := &fakeJob{t: t}
	job.Job = &Job{
		submission: Submission{MapRequests: make([][]byte, 2), MergeTaskCount: 2, Observer: job},
		dir:        workDir{localfs.FS{}, t.TempDir()},
		client:     &streamingClient{running: make(chan struct{}), exited: make(chan struct{})},
	}
	job.client.parseLine("INFO mapreduce.Job: Running job: job_17_0002")
	job.writeFile("data/x", "")
	return job
}

func (job *fakeJob) writeFile(name, text string) {
	path := job.dir.joinPath(name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		job.t.Error(err)
	}
}

func (job *fakeJob) awaitMaps() (results []string, err error) {
	err = job.AwaitPhase(context.Background(), Map, func(taskIndex int, result []byte) error {
		results = append(results, fmt.Sprint(taskIndex, string(result)))
		return nil
	})
	return results, err
}

func TestProgressCountsEachTaskOnce(t *testing.T) {
	job := newFakeJob(t)
	job.writeFile("status/map-0.progress.first.70", "")
	job.writeFile("status/map-0.progress.second.20", "")
	job.writeFile("status/map-1.done", string(Encode(taskResult{50, []byte("b")})))
	job.onAdvance = func() { job.writeFile("status/map-0.done", string(Encode(taskResult{100, []byte("a")}))) }
	if results, err := job.awaitMaps(); err != nil || job.units != 150 || !slices.Equal(results, []string{"1b", "0a"}) {
		t.Errorf("AwaitPhase returned %q, %d units, error %v; expected [1b 0a], 150 units", results, job.units, err)
	}
}

func TestRepeatedTaskErrorFailsJob(t *testing.T) {
	job := newFakeJob(t)
	for name, message := range map[string]string{
		"0.crashed.a": "killed", "0.crashed.b": "killed", "0.failed.c": "disk error", "0.failed.d": "network error",
		"1.failed.a": "script error", "1.failed.b": "script error",
	} {
		job.writeFile("status/map-"+name, string(Encode(diag.Record{Message: message, Hints: []string{"edit it"}})))
	}
	_, err := job.awaitMaps()
	const expected = "script error\n  in task map-1 of the YARN job job_17_0002"
	if err == nil || err.Error() != expected || !slices.Equal(diag.ListHints(err), []string{"edit it"}) {
		t.Errorf("AwaitPhase returned error %q, expected %q with the task's hint", diag.Render(err), expected)
	}
}

func TestMapStartupFailureReleasesMergeTasks(t *testing.T) {
	job := newFakeJob(t)
	job.writeFile("status/merge-1.progress.first.0", "")
	go func() {
		defer close(job.client.exited)
		task := &Task{dir: job.dir}
		if err := task.awaitMergeRequest(context.Background()); err != nil || len(task.Request) > 0 {
			t.Errorf("awaitMergeRequest read %q, error %v; expected an empty request", task.Request, err)
		}
		record := Encode(diag.Record{Message: "no route", Hints: []string{"open the port"}})
		job.writeFile("output/part-00000", "!node7\v"+string(record)+"\vignored stderr\v\t\n")
	}()
	_, err := job.awaitMaps()
	if actual := diag.Render(err); actual != "a task can't start on the node node7: no route\n  fix: open the port" {
		t.Errorf("AwaitPhase returned error %q, expected the startup error of node7 with its hint", actual)
	}
}

func TestStartupErrorWithoutRecordHasDefaultHint(t *testing.T) {
	err := parseStartupError("node7\v\vExec format error\vfix: text from the shell\v\t\n")
	const expected = "a task can't start on the node node7: Exec format error\nfix: text from the shell"
	if err.Error() != expected || !strings.Contains(diag.ListHints(err)[0], "--task-binary") {
		t.Errorf("parseStartupError returned %q, expected %q with a --task-binary hint", diag.Render(err), expected)
	}
}

func TestHadoopFailuresHaveHints(t *testing.T) {
	const container = "Container [pid=1,containerID=c] is running 9B beyond the "
	const killed = "INFO mapreduce.Job: Job job_17_0002 failed with state KILLED due to: "
	for _, testCase := range []struct{ output, hint string }{
		{container + "'PHYSICAL' memory limit. Current usage: 1.6 GB of 1.5 GB", "raise --memory"},
		{container + "'VIRTUAL' memory limit. Current usage: 0.6 GB of 1.5 GB", "raise --memory"},
		{
			killed + "MAP capability required is more than the supported max container capability in the cluster",
			"lower --memory or --workers",
		},
		{killed + "Kill job received from root", "-applicationId application_17_0002"},
	} {
		client := newFakeJob(t).client
		client.parseLine("INFO mapreduce.Job:  map 0% reduce 0%")
		client.parseLine(testCase.output)
		actual := diag.Render(client.buildExitError())
		hasCauseAndHint := strings.Contains(actual, testCase.output) && strings.HasSuffix(actual, testCase.hint)
		if !hasCauseAndHint || strings.Contains(actual, "map 0%") {
			t.Errorf(
				"job error is %q, expected cause %q, hint %q and no progress line",
				actual,
				testCase.output,
				testCase.hint,
			)
		}
	}
}
