// Package yarn runs a job's tasks in YARN containers, as one Hadoop Streaming job whose program is hferry itself.
//
// Map tasks are its mappers and merge tasks its reducers, but no data passes through Hadoop's shuffle. The driver and
// its tasks communicate through a private work directory on HDFS:
//
//	task.sh, hferry, spec               the container's entry point, the binary, and the encoded taskSpec
//	splits                              one line for each map task, with its request
//	merge-request                       the request of the merge tasks, written after all map tasks are done
//	status/TASK.done                    a task's result; any attempt's is valid, since it lists only its own files
//	status/TASK.failed.ATTEMPT          the error that an attempt returned, as a diag.Record
//	status/TASK.crashed.ATTEMPT         the same for an attempt that crashed or was killed
//	status/TASK.progress.ATTEMPT.UNITS  an empty file, which the attempt renames to report progress
//	status/HASH.request                 a task's Request for data that only the driver has
//	responses/HASH                      the driver's response
//	data/                               the tasks' output files
//
// Each file is renamed to its final path when complete. The only user text that Hadoop receives is --queue and -D.
package yarn

import (
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/hferry/hferry/engine/vfs"
)

// Options holds the flags of --engine yarn.
type Options struct {
	Queue string
	// Staging is the parent of the work directory. Empty selects the default.
	Staging string
	// Settings lists Hadoop properties as KEY=VALUE. They override hferry's defaults.
	Settings []string
	// Binary is the path of the executable that tasks run. Empty selects the running executable.
	Binary string
	// TaskBytes is the input size of a map task, and MergeTasks the merge task count. 0 derives either from the input.
	TaskBytes  int64
	MergeTasks int
}

// A Phase identifies the tasks of one stage.
type Phase string

// The phases, in execution order.
const (
	Map   Phase = "map"
	Merge Phase = "merge"
)

func (p Phase) formatTaskName(taskIndex int) string { return fmt.Sprintf("%s-%d", p, taskIndex) }

const (
	scriptName       = "task.sh"
	stderrName       = "stderr"       // task.sh redirects a task's stderr to this local file
	errorRecordName  = "error-record" // Serve writes its error to this local file
	binaryName       = "hferry"
	specName         = "spec"
	splitsName       = "splits"
	mergeRequestName = "merge-request"
	outputDir        = "output"
	statusDir        = "status"
	responsesDir     = "responses"
	dataDir          = "data"
)

// The kinds of file in statusDir.
const (
	statusDone     = "done"
	statusFailed   = "failed"
	statusCrashed  = "crashed"
	statusProgress = "progress"
	statusRequest  = "request"
)

// A taskSpec holds the job's settings, which YARN localizes in every container.
type taskSpec struct {
	Dir                       string
	SiteProperties            map[string]string
	ZooKeeper                 string
	User                      string
	AuthMode                  authMode
	Principal, KerberosConfig string // only for keytabAuth; the latter is the text of krb5.conf
	TaskCount                 int
	MaxRate                   float64 // each map task's share of --max-rate
	EncodedPlan               []byte
}

// A taskResult is the contents of a statusDone file.
type taskResult struct {
	Units  int64
	Result []byte
}

// getPollInterval returns the delay between polls of the work directory. It grows with taskCount, to limit NameNode
// load.
func getPollInterval(taskCount int) time.Duration {
	return 80*time.Millisecond + time.Duration(taskCount)*time.Millisecond
}

// A workDir is the directory that a driver shares with its tasks.
type workDir struct {
	fs   vfs.FS
	root string
}

func (d workDir) joinPath(names ...string) string { return vfs.Join(d.root, names...) }

// writeFile atomically creates the file at the relative path that names form.
func (d workDir) writeFile(contents io.Reader, names ...string) error {
	options := vfs.PendingOptions{TempPath: d.joinPath(dataDir, rand.Text())}
	return vfs.WriteAtomically(d.fs, d.joinPath(names...), options, func(w io.Writer) error {
		_, err := io.Copy(w, contents)
		return err
	})
}
