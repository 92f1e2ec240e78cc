// Package staging manages job directories: their location, their names, and the lock that gives each one owner.
//
// A job directory must be on a file system with vfs.Capabilities.AtomicRename.
package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/hferry/hferry/engine/hfilelayout"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// LockDirectoryName is the entry of a job directory that contains the journal.
const LockDirectoryName = hfilelayout.JournalDirectory

// A Directory is one run's handle on a job directory. The run must close it with Discard, Release or Detach.
//
// The lock is the name of the journal, which is the only directory in URL/_journal. A run takes the lock by renaming
// the journal, which only one run can do. Every step of a load uses a path in the journal, so the rename also fences
// the former owner and its in-flight RPCs.
type Directory struct {
	URL string

	fs            vfs.FS
	observer      progress.Observer
	owner         string // this handle's name for the journal
	stopHeartbeat chan struct{}
	heartbeat     sync.WaitGroup
}

// NewDirectory returns a handle on url. It performs no I/O.
func NewDirectory(fsys vfs.FS, url string, observer progress.Observer) *Directory {
	owner := generateOwnerName()
	activeOwners.Store(owner, true)
	return &Directory{URL: url, fs: fsys, observer: observer, owner: owner, stopHeartbeat: make(chan struct{})}
}

// CreateWorkspace creates and locks a private job directory on system, such as hdfs://nn:8020, for files that are
// never loaded. It does not contact HBase. configuredRoot is as in FindRoot.
func CreateWorkspace(c Cluster, system, configuredRoot string, observer progress.Observer) (*Directory, error) {
	root, err := findRootNear(c, system, configuredRoot, true)
	if err != nil {
		return nil, err
	}
	d := NewDirectory(c.Files(), vfs.Join(root, FormatJobName("", "", "")), observer)
	isCreated, err := d.Create()
	if err == nil && !isCreated { // the name is random, so the response to the rename was lost
		err = d.ConfirmLock()
		d.startHeartbeat()
	}
	if err != nil {
		d.Detach()
		return nil, err
	}
	return d, nil
}

// GetLockDirectory returns the parent of the journal.
func (d *Directory) GetLockDirectory() string { return vfs.Join(d.URL, LockDirectoryName) }

// GetJournalPath returns the path of the journal, or of names in it. The path exists only while d has the lock.
func (d *Directory) GetJournalPath(names ...string) string {
	return vfs.Join(vfs.Join(d.GetLockDirectory(), d.owner), names...)
}

// Create creates the directory and locks it, in one rename. It returns false if the directory exists.
func (d *Directory) Create() (isCreated bool, err error) {
	tempPath := d.generateTempPath()
	isCreated, err = d.publishJournal(tempPath, vfs.Join(tempPath, LockDirectoryName), d.URL, 0o700)
	return isCreated, WrapWriteError(d.URL, err)
}

// CreateJournal locks an existing directory that has no journal. It returns false if another run created one first.
func (d *Directory) CreateJournal() (isCreated bool, err error) {
	tempPath := vfs.Join(d.URL, GenerateTempName())
	return d.publishJournal(tempPath, tempPath, d.GetLockDirectory(), 0o711)
}

// publishJournal creates the journal in journalParent, which is tempPath or its child, and renames tempPath.
func (d *Directory) publishJournal(tempPath, journalParent, finalPath string, perm fs.FileMode) (bool, error) {
	err := d.fs.Mkdir(tempPath, perm)
	if err == nil {
		err = d.fs.MkdirAll(vfs.Join(journalParent, d.owner), 0o711)
	}
	if err == nil {
		err = d.fs.Rename(tempPath, finalPath)
	}
	if err == nil {
		d.startHeartbeat()
		return true, nil
	}
	_ = d.fs.RemoveAll(tempPath) // on failure, tempPath is listed as an abandoned job
	if _, statErr := d.fs.Stat(finalPath); statErr == nil {
		return false, nil
	}
	return false, err
}

func (d *Directory) generateTempPath() string { return d.URL + "." + GenerateRandomHex(8) + tempSuffix }

// Remove deletes the directory and closes d. It renames the directory first, so that no run sees a partial deletion.
func (d *Directory) Remove() error {
	if err := d.ConfirmLock(); err != nil {
		return err
	}
	trashPath := d.generateTempPath()
	if err := d.fs.Rename(d.URL, trashPath); err != nil {
		return err
	}
	d.Detach()
	if err := d.fs.RemoveAll(trashPath); err != nil {
		d.observer.Log(fmt.Sprintf("warning: %v; `hferry staging` lists and removes such directories", err))
	}
	return nil
}

// Discard removes the directory, or releases the lock if that fails. It is a no-op if d is closed.
func (d *Directory) Discard() {
	if d.isActive() && d.Remove() != nil {
		d.Release()
	}
}

// WrapLockError returns ErrLockLost if the loss of the lock caused err, and otherwise err.
func (d *Directory) WrapLockError(err error) error {
	if errors.Is(err, fs.ErrNotExist) && errors.Is(d.ConfirmLock(), ErrLockLost) {
		return fmt.Errorf("%s: %w", d.URL, ErrLockLost)
	}
	return err
}

// WrapWriteError adds a hint to err, which occurred while writing in the staging directory dir. It preserves nil.
func WrapWriteError(dir string, err error) error {
	if err == nil {
		return nil
	}
	return diag.Errorf("can't stage files in %s: %w", dir, err).
		WithHint("give --staging a writable directory on HBase's file system")
}
