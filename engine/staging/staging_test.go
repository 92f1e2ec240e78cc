package staging

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/testsupport/memfs"
	"github.com/hferry/hferry/engine/vfs"
)

type stubCluster struct {
	files    vfs.FS
	settings map[string]string
}

func (c stubCluster) Files() vfs.FS                         { return c.files }
func (c stubCluster) Site() (hadoopconf.Config, error)      { return hadoopconf.New(c.settings), nil }
func (stubCluster) GetUser() (string, error)                { return memfs.User, nil }
func (stubCluster) RootDir(context.Context) (string, error) { return "hdfs://nn/hbase", nil }
func (stubCluster) ResolveURL(url string) (string, error)   { return url, nil }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRemoteOwnerIsAliveWhileItsHeartbeatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := memfs.New()
		remote := NewDirectory(fsys, "/job-1", progress.Silent{})
		remote.Detach()
		remote.owner = "remote~00~1~00"
		remote.stopHeartbeat = make(chan struct{})
		_, err := remote.Create()
		requireNoError(t, err)

		local := NewDirectory(fsys, "/job-1", progress.Silent{})
		defer local.Detach()
		busy, isBusy := errors.AsType[*BusyError](local.TakeOver(t.Context()))
		close(remote.stopHeartbeat)
		if !isBusy || busy.Owner != "process 1 on remote" {
			t.Fatalf("TakeOver returned %v, expected a *BusyError with Owner \"process 1 on remote\"", busy)
		}
		requireNoError(t, local.TakeOver(t.Context()))
		if err := remote.ConfirmLock(); !errors.Is(err, ErrLockLost) {
			t.Errorf("ConfirmLock returned %v for the former owner, expected %v", err, ErrLockLost)
		}
	})
}

func TestReleasedLockIsTakenWithoutAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := stubCluster{files: memfs.New()}
		first, err := CreateWorkspace(c, "hdfs://nn", "/jobs", progress.Silent{})
		requireNoError(t, err)
		if owner, err := FindOwner(t.Context(), c.files, first.URL); !owner.IsAlive {
			t.Errorf("FindOwner returned %+v, %v, expected a live owner", owner, err)
		}
		first.Release()
		second := NewDirectory(c.files, first.URL, progress.Silent{})
		startTime := time.Now()
		requireNoError(t, second.TakeOver(t.Context()))
		second.Discard()
		if entries, _ := c.files.List("/jobs"); len(entries) > 0 || time.Since(startTime) > 0 {
			t.Errorf(
				"TakeOver and Discard left %d entries and took %v, expected 0 and 0s",
				len(entries),
				time.Since(startTime),
			)
		}
	})
}

func TestDefaultRoot(t *testing.T) {
	const home, fallback = "hdfs://nn/user/tester/.hferry", "hdfs://nn/tmp/hferry-tester"
	for _, c := range []struct {
		homeMode                         fs.FileMode
		quotaEnabled, existing, expected string
	}{
		{0o750, "false", "/tmp", home},
		{0o711, "true", "/tmp", home},
		{0o750, "true", "/tmp", fallback},
		{0o750, "true", home, home}, // an existing root may contain job id records
		{0o755, "false", fallback, fallback},
	} {
		fsys := memfs.New()
		requireNoError(t, errors.Join(fsys.MkdirAll(GetParent(home), 0o755), fsys.MkdirAll(c.existing, 0o700)))
		requireNoError(t, fsys.Chmod(GetParent(home), c.homeMode))
		cluster := stubCluster{fsys, map[string]string{"hbase.quota.enabled": c.quotaEnabled}}
		if actual, err := FindRoot(t.Context(), cluster, "", true); actual != c.expected {
			t.Errorf("%+v: FindRoot returned %q, error %v; expected %q", c, actual, err, c.expected)
		}
	}
}

// A noRenameFS has the capabilities of an object store.
type noRenameFS struct{ vfs.FS }

func (noRenameFS) GetCapabilities(string) vfs.Capabilities { return vfs.Capabilities{Shared: true} }

func TestRootRequiresAtomicRename(t *testing.T) {
	if root, err := FindRoot(
		t.Context(),
		stubCluster{files: noRenameFS{memfs.New()}},
		"s3://b/jobs",
		true,
	); err == nil {
		t.Errorf("FindRoot returned %s, expected an error", root)
	}
}

func TestFormatJobName(t *testing.T) {
	for jobID, expected := range map[string]string{
		"day-1.a": "job-day-1.a",
		"../a":    "job-.._a-" + HashStrings("../a")[:16],
		"a.tmp":   "job-a.tmp-" + HashStrings("a.tmp")[:16],
		"":        "run-" + HashStrings("cluster", "key")[:24],
	} {
		actual := FormatJobName(jobID, "key", "cluster")
		if actual != expected || !IsJobDirectory("/"+actual) || IsTempDirectory(actual) {
			t.Errorf("FormatJobName(%q) returned %q, expected %q", jobID, actual, expected)
		}
	}
}
