package bulkload

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
)

// JobStatus is the status of a StagedJob.
type JobStatus string

// The values of JobStatus.
const (
	Running      JobStatus = "running"
	Abandoned    JobStatus = "abandoned" // it has changed no table
	PartlyLoaded JobStatus = "partly loaded"
	Finished     JobStatus = "done" // only the record of a job id remains
)

// A StagedJob describes a job directory.
type StagedJob struct {
	Dir      string
	Status   JobStatus
	Owner    string // the lock owner, if the job is running
	Modified time.Time
	Manifest *Manifest // nil if the job had not written all its files
}

// Name returns the last element of Dir.
func (job *StagedJob) Name() string { return path.Base(job.Dir) }

// ListStagedJobs returns the user's jobs in configuredRoot, or in the default root if that is empty.
func ListStagedJobs(ctx context.Context, c Cluster, configuredRoot string) (root string, jobs []*StagedJob, err error) {
	if root, err = staging.FindRoot(ctx, c, configuredRoot, false); err != nil {
		return "", nil, err
	}
	infos, err := c.Files().List(root)
	if err != nil && (configuredRoot != "" || !errors.Is(err, fs.ErrNotExist)) {
		return "", nil, err
	}
	for _, info := range infos {
		dir := vfs.Join(root, info.Name())
		if info.IsDir() && staging.IsJobDirectory(dir) {
			jobs = append(jobs, &StagedJob{Dir: dir, Modified: info.ModTime()})
		}
	}
	err = forEachParallel(ctx, maxConcurrentCalls, jobs, func(ctx context.Context, job *StagedJob) error {
		err := job.readStatus(ctx, c.Files())
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) { // another user's, or just removed
			job.Status = ""
			return nil
		}
		return err
	})
	return root, slices.DeleteFunc(jobs, func(job *StagedJob) bool { return job.Status == "" }), err
}

// readStatus sets Status, Owner and Manifest. Status stays empty if Dir has a job's name, but is not a job directory.
func (job *StagedJob) readStatus(ctx context.Context, fsys vfs.FS) error {
	if staging.IsTempDirectory(job.Dir) {
		job.Status = Abandoned
		if time.Since(job.Modified) < staging.HeartbeatTimeout {
			if owner, _ := staging.FindOwner(ctx, fsys, job.Dir); owner.IsAlive {
				job.Status = Running
			}
		}
		return nil
	}
	owner, err := staging.FindOwner(ctx, fsys, job.Dir)
	if err != nil && !errors.Is(err, staging.ErrNoJournal) {
		return err
	}
	if job.Manifest, err = readManifest(fsys, job.Dir); err != nil {
		return err
	}
	isDone, err := vfs.Exists(fsys, vfs.Join(job.Dir, doneMarkerName))
	switch {
	case err != nil, job.Manifest != nil && !job.Manifest.Staged:
	case owner.IsAlive:
		job.Status = Running
		job.Owner = owner.String()
	case isDone && job.Manifest != nil:
		job.Status = Finished
	case owner.Name != "":
		job.Status, err = readJournalStatus(fsys, vfs.Join(job.Dir, staging.LockDirectoryName, owner.Name))
	}
	return err
}

func readJournalStatus(fsys vfs.FS, journal string) (JobStatus, error) {
	infos, err := fsys.List(journal)
	for _, info := range infos {
		entry, _ := parseEntry(info.Name())
		if entry.kind == kindSent || entry.kind == kindLoaded || entry.kind == kindSending {
			return PartlyLoaded, nil
		}
	}
	return Abandoned, err
}

// Remove deletes the directory. It fails if the job is running, and returns a *RemovalError if the job is partly loaded
// and allowPartial is not set.
func (job *StagedJob) Remove(ctx context.Context, c Cluster, allowPartial bool) error {
	if job.Status == Finished || job.Status == Abandoned && staging.IsTempDirectory(job.Dir) {
		return c.Files().RemoveAll(job.Dir)
	}
	lockedJob := newJob(c, job.Dir, Options{})
	lockedJob.isRetained = true
	defer lockedJob.Close()
	// The status may have changed since the listing, so it is read again under the lock.
	if isResumed, err := lockedJob.resumeDirectory(ctx); err != nil || !isResumed || lockedJob.State == Done {
		return err
	}
	status, err := readJournalStatus(lockedJob.fs, lockedJob.directory.GetJournalPath())
	if err != nil {
		return err
	}
	if status == PartlyLoaded && !allowPartial {
		return &RemovalError{Dir: job.Dir, Tables: lockedJob.Manifest.ListTableNames()}
	}
	if lockedJob.State == Staged {
		// Best effort: this fences in-flight RPCs and deletes the token directories.
		jobLoader := newLoader(lockedJob)
		jobLoader.client, _ = c.ConnectHBase(ctx)
		_ = jobLoader.recoverState(ctx)
		jobLoader.cleanUpTokens(ctx)
	}
	return lockedJob.directory.Remove()
}
