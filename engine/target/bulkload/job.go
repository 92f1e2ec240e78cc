// Package bulkload loads HFiles into HBase, so that another run can resume a load that is killed at any point.
//
// A job is a directory on HBase's file system. It contains the HFiles, a manifest that is written before the first
// change to a table, and a journal. A bulk load moves each file into the table, so a file's location determines whether
// it was loaded, even if the response was lost. docs/guarantees.md describes the formats.
//
// A job calls CheckTable and Begin, writes its files, and calls Commit and Load. LoadDirectory loads existing files.
package bulkload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const doneMarkerName = "_done"

// Options identifies the job of a run.
type Options struct {
	// JobID is an idempotency key: a rerun resumes or skips the job.
	JobID string
	// Key identifies the job. Without a JobID, a run resumes an unfinished job with the same Key. It is empty if the
	// input has no stable identity.
	Key string
	// Fingerprint is compared with an earlier run's manifest. If it is nil, Key is compared instead.
	Fingerprint *fingerprint.Fingerprint
	// Direct is set if only hferry reads the files, so Staging need not be on HBase's file system.
	Direct bool
	// Staging is the parent of the job directory. The default is private to the user.
	Staging string
	// Table, if it exists, is the table with which Begin checks that the region servers can reach Staging.
	Table    string
	Observer progress.Observer

	isDerivedKey bool // Key was derived, and differs from the key of Fingerprint
}

// State is the progress of a job.
type State int

// The states of a job.
const (
	New    State = iota // the files are not written yet
	Staged              // the files and the manifest are written, so only Load remains
	Done
)

// A Job is one run's handle on a job directory. It is not safe for concurrent use.
type Job struct {
	Dir      string // the URL of the job directory
	State    State
	Manifest *Manifest // nil while State is New

	cluster    Cluster
	fs         vfs.FS
	options    Options
	directory  *staging.Directory
	isRetained bool // a later run needs the directory
	// rejectionTimeout bounds the retries of files that a region rejects with no reason.
	rejectionTimeout time.Duration
}

func newJob(c Cluster, dir string, options Options) *Job {
	options.Observer = getObserver(options.Observer)
	return &Job{
		Dir: dir, cluster: c, fs: c.Files(), options: options, rejectionTimeout: defaultRejectionTimeout,
		directory: staging.NewDirectory(c.Files(), dir, options.Observer),
	}
}

func getObserver(observer progress.Observer) progress.Observer {
	return cmp.Or[progress.Observer](observer, progress.Silent{})
}

// Begin locks the job's directory, and fails if another run has the lock. The caller must close the Job.
func Begin(ctx context.Context, c Cluster, options Options) (*Job, error) {
	client, err := c.ConnectHBase(ctx)
	if err != nil {
		return nil, err
	}
	root, err := staging.FindRoot(ctx, c, options.Staging, true)
	if err != nil {
		return nil, err
	}
	for {
		j, err := beginInRoot(ctx, c, root, client.ID(), options)
		if errors.Is(err, errRestart) {
			continue
		}
		mismatch, isChanged := errors.AsType[*ChangedError](err)
		if !isChanged || options.JobID != "" || len(mismatch.components) == 0 {
			return j, err
		}
		// A dependency has changed, so this is another job with the same Key. Its reruns derive the same new Key.
		const format = "note: %s changed, so an earlier run's load is left unfinished; `hferry staging` lists it"
		getObserver(options.Observer).Log(fmt.Sprintf(format, mismatch.listChanges()))
		options.Key = staging.HashStrings(options.Key, fingerprint.Hash(mismatch.components))
		options.isDerivedKey = true
	}
}

func beginInRoot(ctx context.Context, c Cluster, root, clusterID string, options Options) (*Job, error) {
	dir, err := selectDirectory(c.Files(), root, clusterID, options)
	if err != nil {
		return nil, err
	}
	j := newJob(c, dir, options)
	if err := j.acquireDirectory(ctx); err != nil {
		j.directory.Detach()
		return nil, err
	}
	if err := j.prepareDirectory(ctx, clusterID); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// acquireDirectory creates and locks the directory, or resumes the one that exists.
func (j *Job) acquireDirectory(ctx context.Context) error {
	for range 3 { // another run may be creating or removing it concurrently
		if isResumed, err := j.resumeDirectory(ctx); isResumed || err != nil {
			return err
		}
		if isCreated, err := j.directory.Create(); isCreated || err != nil {
			return err
		}
	}
	return diag.Errorf("%s exists, but is not a job directory", j.Dir).
		WithHint("move it, or give another --staging directory")
}

// resumeDirectory takes the lock of an earlier run, if any, and sets State and Manifest. It reports whether the
// directory is now locked, or its job is done.
func (j *Job) resumeDirectory(ctx context.Context) (isResumed bool, err error) {
	err = j.directory.TakeOver(ctx)
	isLocked := err == nil
	if !isLocked && !errors.Is(err, staging.ErrNoJournal) {
		return false, fmt.Errorf("%s: %w", j.Dir, err)
	}
	isDone, err := vfs.Exists(j.fs, vfs.Join(j.Dir, doneMarkerName))
	if err == nil && (isLocked || isDone) {
		j.Manifest, err = readManifest(j.fs, j.Dir)
	}
	if err != nil && isLocked {
		j.directory.Release()
	}
	if err != nil || j.Manifest == nil {
		return isLocked && err == nil, err
	}
	j.isRetained = true
	j.State = Staged
	if isDone {
		j.State = Done
	}
	if isDone && isLocked {
		j.removeStagedFiles()
	}
	return true, nil
}

// prepareDirectory checks that an earlier run's job matches this one, or clears the directory for new files.
func (j *Job) prepareDirectory(ctx context.Context, clusterID string) error {
	if j.State == New {
		if err := j.removeAllExcept(staging.LockDirectoryName); err != nil {
			return err
		}
		return j.probeDirectory(ctx)
	}
	if err := j.checkCluster(clusterID); err != nil {
		return err
	}
	if err := j.checkIdentity(ctx); err != nil {
		return err
	}
	if j.State == Done {
		return nil
	}
	if err := j.discardIfReplaced(ctx); err != nil {
		return err
	}
	j.options.Observer.Log("finishing the load that an earlier run began, from " + j.Dir)
	return nil
}

func (j *Job) checkCluster(id string) error {
	if j.Manifest.Cluster != id {
		return diag.Errorf("%s belongs to another cluster, with the id %s", j.Dir, j.Manifest.Cluster).
			WithHint("set HBASE_CONF_DIR or --zookeeper to that cluster, or use another --staging directory")
	}
	return nil
}

// probeDirectory checks, before the input is read, that the directory is writable and that HBase can load from it.
func (j *Job) probeDirectory(ctx context.Context) error {
	if err := vfs.WriteFile(j.fs, j.directory.GetJournalPath(staging.GenerateTempName()), nil); err != nil {
		return staging.WrapWriteError(j.Dir, err)
	}
	if j.options.Direct {
		return nil
	}
	isOnHBaseFS, err := staging.IsOnHBaseFS(ctx, j.cluster, j.directory.GetJournalPath())
	if err != nil {
		return err
	}
	if isOnHBaseFS {
		return j.probeSizeChecks(ctx)
	}
	root, _ := j.cluster.RootDir(ctx) // cached by IsOnHBaseFS, so it cannot fail
	if !j.fs.GetCapabilities(root).AtomicRename {
		return diag.Errorf("bulk loads can't be staged on the file system of HBase's root directory, %s", root).
			WithHint("use --direct, or --out and HBase's completebulkload")
	}
	return diag.Errorf("%s is not on the file system of HBase's root directory, %s", j.options.Staging, root).
		WithHint("give --staging a directory on that file system")
}

func (j *Job) removeAllExcept(retainedNames ...string) error {
	entries, err := j.fs.List(j.Dir)
	for _, entry := range entries {
		if err == nil && !slices.Contains(retainedNames, entry.Name()) {
			err = j.fs.RemoveAll(vfs.Join(j.Dir, entry.Name()))
		}
	}
	return err
}

// RecordStep records that an external step, such as a snapshot, is about to start, so that HasStep
// returns true in a rerun that finds the job in state New.
func (j *Job) RecordStep(step string) error { return j.fs.MkdirAll(j.getStepPath(step), 0o700) }

// HasStep reports whether this run or an earlier one has called RecordStep for step.
func (j *Job) HasStep(step string) (bool, error) { return vfs.Exists(j.fs, j.getStepPath(step)) }

func (j *Job) getStepPath(step string) string {
	return j.directory.GetJournalPath(journalEntry{key: staging.HashStrings(step)[:16], kind: kindStep}.String())
}

// Commit writes the manifest of the completed files. Any run can then finish the job without the input.
func (j *Job) Commit(manifest Manifest) error {
	manifest.Staged = true
	return j.commitManifest(context.Background(), &manifest)
}

func (j *Job) commitManifest(ctx context.Context, manifest *Manifest) error {
	client, err := j.cluster.ConnectHBase(ctx)
	if err != nil {
		return err
	}
	manifest.JobID = j.options.JobID
	manifest.Fingerprint = j.options.Key
	manifest.Cluster = client.ID()
	if err := writeManifest(j.fs, j.directory.GetJournalPath(), j.Dir, manifest); err != nil {
		return j.directory.WrapLockError(err)
	}
	j.Manifest = manifest
	j.State = Staged
	return nil
}

// Close unlocks the job's directory, and removes it unless a later run needs it. It is idempotent.
func (j *Job) Close() {
	if j.isRetained {
		j.directory.Release()
	} else {
		j.directory.Discard()
	}
}

// markDone records that all files are loaded. A staged job with no id is removed, so that its command can run again.
func (j *Job) markDone() error {
	if j.Manifest.Staged && j.Manifest.JobID == "" {
		return j.directory.Remove()
	}
	if err := writeAtomically(j.fs, j.directory.GetJournalPath(), vfs.Join(j.Dir, doneMarkerName), nil); err != nil {
		return err
	}
	j.removeStagedFiles()
	return nil
}

// removeStagedFiles removes the files and the journal of a finished job. If it fails, the next run retries it.
func (j *Job) removeStagedFiles() {
	if !j.Manifest.Staged || j.removeAllExcept(manifestName, doneMarkerName, staging.LockDirectoryName) == nil {
		j.directory.Detach()
		_ = j.fs.RemoveAll(j.directory.GetLockDirectory())
	}
}
