package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/vfs"
)

const (
	// releasedName is the journal's name while it has no owner.
	releasedName = "free"

	heartbeatInterval = time.Second
	// HeartbeatTimeout is the time that a journal may stay unmodified before its owner on another machine is presumed
	// dead. After a false positive, the owner is fenced and fails.
	HeartbeatTimeout = 10 * time.Second
	// staleHeartbeatAge is the age, by the local clock, from which two heartbeat intervals replace HeartbeatTimeout.
	staleHeartbeatAge = 5 * time.Minute
	ownerPollInterval = 100 * time.Millisecond
)

var (
	// ErrNoJournal reports that a directory has no journal, or does not exist.
	ErrNoJournal = errors.New("no journal")
	// ErrLockLost reports that the journal no longer has this run's name.
	ErrLockLost = errors.New("another run has taken this job over, or its directory was removed")
)

// A BusyError reports that a running process has the lock.
type BusyError struct{ Owner string }

func (e *BusyError) Error() string { return "the same job is being run by " + e.Owner }

// ListHints implements diag.Hinter.
func (e *BusyError) ListHints() []string {
	return []string{"wait for that run to end, or stop it and run this again"}
}

// activeOwners is the set of owner names of this process's open Directory handles.
var activeOwners sync.Map

// ownerPattern matches HOST~MACHINE~PID~NONCE.
var ownerPattern = regexp.MustCompile(`^([\w.-]*)~([0-9a-f]+)~(\d+)~[0-9a-f]+$`)

// getMachine returns the host name, and an id for the boot and the namespace in which this process id is valid.
var getMachine = sync.OnceValues(func() (host, id string) {
	host, _ = os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return unsafeCharacter.ReplaceAllString(host, "_"), HashStrings(host, string(bootID), namespace)[:12]
})

func generateOwnerName() string {
	host, machineID := getMachine()
	return fmt.Sprintf("%s~%s~%d~%s", host, machineID, os.Getpid(), GenerateRandomHex(8))
}

// An Owner is the run that last had a directory's lock.
type Owner struct {
	Name    string // the name of the journal
	IsAlive bool
}

func (o Owner) String() string {
	if submatches := ownerPattern.FindStringSubmatch(o.Name); submatches != nil {
		return fmt.Sprintf("process %s on %s", submatches[3], submatches[1])
	}
	return strconv.Quote(o.Name)
}

// hasExited reports whether o was a process of this machine that has exited. o must not be in activeOwners.
func (o Owner) hasExited() bool {
	submatches := ownerPattern.FindStringSubmatch(o.Name)
	_, machineID := getMachine()
	if submatches == nil || submatches[2] != machineID {
		return false
	}
	pid, err := strconv.Atoi(submatches[3])
	return err == nil && (pid == os.Getpid() || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH))
}

// FindOwner returns the owner of the job directory at url, or ErrNoJournal. It may block for HeartbeatTimeout.
func FindOwner(ctx context.Context, fsys vfs.FS, url string) (Owner, error) {
	return watchOwner(ctx, fsys, url, func(Owner) {})
}

// watchOwner is FindOwner. It calls onWait once if the owner misses several heartbeats.
func watchOwner(ctx context.Context, fsys vfs.FS, url string, onWait func(Owner)) (Owner, error) {
	startTime := time.Now()
	isWaitReported := false
	var initialInfo fs.FileInfo
	for {
		currentInfo, err := statJournal(fsys, vfs.Join(url, LockDirectoryName))
		if err != nil {
			return Owner{}, err
		}
		if initialInfo == nil {
			initialInfo = currentInfo
		}
		owner := Owner{Name: currentInfo.Name()}
		elapsed := time.Since(startTime)
		isStale := time.Since(currentInfo.ModTime()) > staleHeartbeatAge
		_, isActive := activeOwners.Load(owner.Name)
		switch {
		case !isActive && (owner.Name == releasedName || owner.hasExited()):
			return owner, nil
		case isActive, owner.Name != initialInfo.Name(), !currentInfo.ModTime().Equal(initialInfo.ModTime()):
			owner.IsAlive = true
			return owner, nil
		case elapsed > HeartbeatTimeout, isStale && elapsed > 2*heartbeatInterval:
			return owner, nil
		case !isWaitReported && elapsed > 3*heartbeatInterval:
			isWaitReported = true
			onWait(owner)
		}
		if err := retry.Sleep(ctx, ownerPollInterval); err != nil {
			return Owner{}, err
		}
	}
}

// statJournal returns the only entry of lockDirectory.
func statJournal(fsys vfs.FS, lockDirectory string) (fs.FileInfo, error) {
	for {
		entries, err := fsys.List(lockDirectory)
		switch {
		case err == nil && len(entries) == 0:
			return nil, ErrNoJournal
		case err == nil:
			return entries[0], nil
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
		// List also fails if the journal is renamed during the call.
		if exists, err := vfs.Exists(fsys, lockDirectory); !exists {
			return nil, cmp.Or(err, ErrNoJournal)
		}
	}
}

// TakeOver takes the lock from an owner that has exited or released it. It returns a *BusyError if the owner is alive,
// and ErrNoJournal if the directory has no journal.
func (d *Directory) TakeOver(ctx context.Context) error {
	for {
		owner, err := watchOwner(ctx, d.fs, d.URL, func(owner Owner) {
			d.observer.Log(fmt.Sprintf("waiting for a heartbeat from %s, which has the job's lock", owner))
		})
		if err != nil {
			return err
		}
		if owner.Name == d.owner { // the response to a rename was lost
			break
		}
		if owner.IsAlive {
			return &BusyError{owner.String()}
		}
		err = d.fs.Rename(vfs.Join(d.GetLockDirectory(), owner.Name), d.GetJournalPath())
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	d.startHeartbeat()
	return nil
}

// startHeartbeat updates the journal's modification time every heartbeatInterval, until Detach.
func (d *Directory) startHeartbeat() {
	path := d.GetJournalPath("beat")
	d.heartbeat.Go(func() {
		ticker := time.NewTicker(heartbeatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-d.stopHeartbeat:
				return
			case <-ticker.C: // the cause of a failure also fails the job's next step, which reports it
				_ = d.fs.Mkdir(path, 0o700)
				_ = d.fs.RemoveAll(path)
			}
		}
	})
}

// ConfirmLock returns ErrLockLost if d does not have the lock.
func (d *Directory) ConfirmLock() error {
	_, err := d.fs.Stat(d.GetJournalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return ErrLockLost
	}
	return err
}

func (d *Directory) isActive() bool {
	_, isActive := activeOwners.Load(d.owner)
	return isActive
}

// Detach closes d without changing any file, as if the process had exited. It is idempotent.
func (d *Directory) Detach() {
	if _, isActive := activeOwners.LoadAndDelete(d.owner); isActive {
		close(d.stopHeartbeat)
		d.heartbeat.Wait()
	}
}

// Release closes d, and lets a run on any machine acquire the lock immediately. It is a no-op if d is closed.
func (d *Directory) Release() {
	if d.isActive() {
		// If the rename fails, the next run waits for HeartbeatTimeout.
		_ = d.fs.Rename(d.GetJournalPath(), vfs.Join(d.GetLockDirectory(), releasedName))
		d.Detach()
	}
}
