package yarn

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
)

const attemptVariable = "mapreduce_task_attempt_id"

// A Task is one attempt at a task, in its container.
type Task struct {
	Phase Phase
	Index int
	// Attempt is the attempt ID with a random suffix. OutputPath is the file of that name in dataDir.
	Attempt, OutputPath string
	// EncodedPlan is Submission.EncodedPlan. Request is from Submission.MapRequests or Job.SendMergeRequest.
	EncodedPlan, Request []byte
	Cluster              *cluster.Cluster

	spec          taskSpec
	dir           workDir
	secretFiles   []*os.File
	progressUnits atomic.Int64
	// canReachDriver is set after the task has logged in to the work directory's file system.
	canReachDriver atomic.Bool
}

// Advance adds units to the progress that is reported to the driver.
func (t *Task) Advance(units int64) { t.progressUnits.Add(units) }

// Serve runs the container's task, and sends the result of runStage to the driver. An error fails the attempt, which
// YARN retries, so runStage should return a deterministic failure as part of its result.
func Serve(ctx context.Context, stdin io.Reader, runStage func(context.Context, *Task) ([]byte, error)) error {
	err := runAttempt(ctx, stdin, runStage)
	if err != nil && ctx.Err() == nil { // a preempted attempt counts as killed, not as failed
		saveErrorRecord(err)
	}
	return err
}

func runAttempt(ctx context.Context, stdin io.Reader, runStage func(context.Context, *Task) ([]byte, error)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	return withTask(ctx, stdin, func(t *Task) error {
		if err := vfs.WriteFile(t.dir.fs, t.getProgressPath(0), nil); err != nil {
			return err
		}
		t.canReachDriver.Store(true)
		if _, err := t.dir.fs.Stat(t.dir.joinPath(statusDir, t.getName()+"."+statusDone)); err == nil {
			return nil // an earlier attempt completed, but Hadoop marked it as failed
		}
		if t.Phase == Merge {
			if err := t.awaitMergeRequest(ctx); err != nil || len(t.Request) == 0 {
				return err
			}
		}
		go t.reportProgress(ctx, stop)
		result, err := runStage(ctx, t)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		encoded := Encode(taskResult{t.progressUnits.Load(), result})
		return t.dir.writeFile(bytes.NewReader(encoded), statusDir, t.getName()+"."+statusDone)
	})
}

// withTask calls callback with the container's Task, connected to the cluster.
func withTask(ctx context.Context, stdin io.Reader, callback func(*Task) error) error {
	attempt := os.Getenv(attemptVariable)
	encodedSpec, err := os.ReadFile(specName)
	if err != nil || attempt == "" {
		return fmt.Errorf("this command is for the containers that --engine yarn starts: "+
			"%s is unset or %s is unreadable", attemptVariable, specName)
	}
	t := &Task{Attempt: attempt + "-" + rand.Text()[:8]}
	if t.spec, err = Decode[taskSpec](encodedSpec); err != nil {
		return err
	}
	if err := t.readAssignment(stdin); err != nil {
		return err
	}
	defer t.disconnect()
	if err := t.connect(ctx); err != nil {
		return err
	}
	return callback(t)
}

func (t *Task) getName() string { return t.Phase.formatTaskName(t.Index) }

// readAssignment sets the task's phase, index and request. A mapper's stdin is OFFSET, a tab, and a line of splitsName.
func (t *Task) readAssignment(stdin io.Reader) (err error) {
	t.EncodedPlan = t.spec.EncodedPlan
	t.OutputPath = vfs.Join(t.spec.Dir, dataDir, t.Attempt)
	if os.Getenv("mapreduce_task_ismap") != "true" {
		t.Phase = Merge
		t.Index, err = strconv.Atoi(os.Getenv("mapreduce_task_partition"))
		return err
	}
	line, err := io.ReadAll(stdin)
	if err != nil {
		return err
	}
	var offset int64
	var encoded string
	if _, err := fmt.Sscan(string(line), &offset, &t.Index, &encoded); err != nil {
		return fmt.Errorf("invalid map task input %.40q: %w", line, err)
	}
	t.Phase = Map
	t.Request, err = base64.StdEncoding.DecodeString(encoded)
	return err
}

// connect creates t.Cluster, with the driver's user and site settings.
func (t *Task) connect(ctx context.Context) error {
	options := cluster.Options{
		ZooKeeper: t.spec.ZooKeeper, Site: new(hadoopconf.New(t.spec.SiteProperties)),
		MaxRate:   t.spec.MaxRate,
		Context:   ctx,
		WrapFiles: func(base vfs.FS) vfs.FS { return taskFS{base, ctx, t} },
	}
	if err := t.configureAuth(ctx, &options); err != nil {
		return err
	}
	t.Cluster = cluster.New(options)
	t.dir = workDir{t.Cluster.Files(), t.spec.Dir}
	return nil
}

func (t *Task) disconnect() {
	if t.Cluster != nil {
		t.Cluster.Close()
	}
	for _, file := range t.secretFiles {
		file.Close()
	}
}

func (t *Task) getProgressPath(units int64) string {
	return t.dir.joinPath(statusDir, fmt.Sprintf("%s.%s.%s.%d", t.getName(), statusProgress, t.Attempt, units))
}

// reportProgress publishes progressUnits until ctx is done. It calls stop if the work directory has been removed.
func (t *Task) reportProgress(ctx context.Context, stop context.CancelCauseFunc) {
	for reportedUnits := int64(0); retry.Sleep(ctx, 4*getPollInterval(t.spec.TaskCount)) == nil; {
		if units := t.progressUnits.Load(); units > reportedUnits {
			if err := t.dir.fs.Rename(t.getProgressPath(reportedUnits), t.getProgressPath(units)); err == nil {
				reportedUnits = units
			} else if errors.Is(err, fs.ErrNotExist) {
				stop(errDriverStopped)
			}
		}
	}
}

func (t *Task) awaitMergeRequest(ctx context.Context) error {
	file, err := t.awaitFile(ctx, t.dir.joinPath(mergeRequestName))
	if err != nil {
		return err
	}
	defer file.Close()
	t.Request, err = io.ReadAll(file)
	return err
}

var errDriverStopped = errors.New("the job's driver process has stopped, or can't reach HDFS")

// awaitFile polls until the driver creates path, and opens it. It returns errDriverStopped if the driver has exited.
func (t *Task) awaitFile(ctx context.Context, path string) (vfs.Reader, error) {
	const livenessInterval = 10 * time.Second
	for lastCheck := time.Now(); ; {
		file, err := t.dir.fs.Open(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
		if time.Since(lastCheck) > livenessInterval {
			// an error usually means that the work directory was removed
			if owner, _ := staging.FindOwner(ctx, t.dir.fs, t.dir.root); !owner.IsAlive {
				return nil, errDriverStopped
			}
			lastCheck = time.Now()
		}
		if err := retry.Sleep(ctx, getPollInterval(t.spec.TaskCount)); err != nil {
			return nil, err
		}
	}
}
