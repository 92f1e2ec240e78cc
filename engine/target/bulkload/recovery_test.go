package bulkload

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hferry/hferry/engine/testsupport/errorfs"
	"github.com/hferry/hferry/engine/testsupport/fakehbase"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// sweepFileFaults fails each file operation of a job in turn. The job's first BulkLoad call also fails with loadFault.
func sweepFileFaults(t *testing.T, mode errorfs.Mode, loadFault fakehbase.Fault, newJob func() *fakeJob) {
	for faultPosition := 1; ; faultPosition++ {
		job := newJob()
		files := errorfs.New(job.server.Files, faultPosition, mode)
		selectLoadFault := job.injectLoadFault(loadFault)
		job.server.SelectFault = func(method string) fakehbase.Fault {
			if mode == errorfs.Crash && files.Failed() { // a killed process makes no more calls
				return fakehbase.Fail
			}
			return selectLoadFault(method)
		}
		err := job.runWithFiles(files)
		label := fmt.Sprintf("mode %d, load fault %q, file operation %d", mode, loadFault, faultPosition)
		if err != nil && !errors.Is(err, errorfs.ErrInjected) && !errors.Is(err, fakehbase.ErrInjected) {
			t.Fatalf("%s: the job returned %v, expected nil or ErrInjected", label, err)
		}
		job.expectRecovery(label, err)
		if !files.Failed() {
			return
		}
	}
}

var allFaults = []fakehbase.Fault{
	fakehbase.None, fakehbase.DropRequest, fakehbase.DropResponse, fakehbase.Disconnect,
	fakehbase.Reject, fakehbase.FailInToken, fakehbase.FailInCommit,
}

func TestRecoveryFromEachFileFault(t *testing.T) {
	for name, mode := range map[string]errorfs.Mode{
		"once": errorfs.Once, "lost reply": errorfs.LostReply, "crash": errorfs.Crash,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				for _, fault := range allFaults {
					sweepFileFaults(t, mode, fault, func() *fakeJob { return newFakeJob(t, hdfsRoot) })
				}
				for _, fault := range []fakehbase.Fault{fakehbase.DropResponse, fakehbase.FailInCommit} {
					sweepFileFaults(t, mode, fault, func() *fakeJob { return newFakeJob(t, viewFSRoot) })
				}
				sweepFileFaults(t, mode, fakehbase.None, func() *fakeJob {
					job := newFakeJob(t, hdfsRoot)
					job.isDirect = true
					return job
				})
			})
		})
	}
}

// sweepCalls calls inject at each HBase call of a job in turn.
func sweepCalls(t *testing.T, rootDir, label string, inject func(*fakeJob) fakehbase.Fault) {
	for faultPosition := int32(1); ; faultPosition++ {
		job := newFakeJob(t, rootDir)
		var callCount atomic.Int32
		job.server.SelectFault = func(string) fakehbase.Fault {
			if callCount.Add(1) == faultPosition {
				return inject(job)
			}
			return fakehbase.None
		}
		err := job.runWithFiles(job.server.Files)
		callLabel := fmt.Sprintf("%s, %s at call %d", rootDir, label, faultPosition)
		if err != nil && !errors.Is(err, fakehbase.ErrInjected) {
			t.Fatalf("%s: the job returned %v, expected nil or fakehbase.ErrInjected", callLabel, err)
		}
		job.expectRecovery(callLabel, err)
		if callCount.Load() < faultPosition {
			return
		}
	}
}

func TestRecoveryFromEachCallFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, rootDir := range []string{hdfsRoot, viewFSRoot} {
			for _, fault := range append([]fakehbase.Fault{fakehbase.Fail}, allFaults[1:]...) {
				sweepCalls(t, rootDir, string(fault), func(*fakeJob) fakehbase.Fault { return fault })
			}
			sweepCalls(t, rootDir, "split", func(job *fakeJob) fakehbase.Fault {
				job.server.SplitRegion(fakeTable, "c")
				return fakehbase.None
			})
		}
	})
}

// The step latency determines which of the client's and the server's renames comes first.
func TestInDoubtLoadRacesWithTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, rootDir := range []string{hdfsRoot, viewFSRoot} {
			for latency := 10 * time.Microsecond; latency < 200*time.Millisecond; latency += latency / 8 {
				job := newFakeJob(t, rootDir)
				job.server.StepLatency = latency
				job.server.SelectFault = job.injectLoadFault(fakehbase.Disconnect)
				if err := job.runWithFiles(job.server.Files); err != nil {
					t.Fatalf("%s, step latency %v: runWithFiles returned %v, expected nil", rootDir, latency, err)
				}
				job.expectAllCells(fmt.Sprintf("%s, step latency %v", rootDir, latency))
			}
		}
	})
}

func TestRepeatedRejectionFailsTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := newFakeJob(t, hdfsRoot)
		job.server.SelectFault = func(string) fakehbase.Fault { return fakehbase.Reject }
		err := job.runWithFiles(job.server.Files)
		if !errors.Is(err, errRejected) || errors.As(err, new(*PartialError)) {
			t.Fatalf("runWithFiles returned %v, expected errRejected and no PartialError", err)
		}
		job.expectRecovery("rejection", err)
	})
}

func TestPrivateParentUnderQuotasFailsInBegin(t *testing.T) {
	for _, testCase := range []struct {
		parentMode, rootMode  fs.FileMode
		hasQuotas             bool
		expectedPrivateSuffix string
	}{
		{0o700, 0o755, true, "/parent and"},
		{0o700, 0o700, true, "/parent and"},
		{0o711, 0o750, true, "/parent/jobs and"},
		{0o711, 0o700, true, ""},
		{0o700, 0o700, false, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			job := newFakeJob(t, hdfsRoot)
			if testCase.hasQuotas {
				job.server.EnableQuotas()
			}
			const parent = "hdfs://namenode/parent"
			options := Options{Staging: vfs.Join(parent, "jobs"), Table: fakeTable.String()}
			files := job.server.Files
			if err := errors.Join(
				files.Mkdir(parent, testCase.parentMode),
				files.Mkdir(options.Staging, testCase.rootMode),
			); err != nil {
				t.Fatal(err)
			}
			if testCase.expectedPrivateSuffix == "" {
				err := runJob(t.Context(), job.connectCluster(files), options, fakeTable.String(), job.specs)
				job.expectAllCells(fmt.Sprintf("%+v, error %v", testCase, err))
				return
			}
			_, err := Begin(t.Context(), job.connectCluster(files), options)
			if !strings.Contains(diag.Render(err), testCase.expectedPrivateSuffix) {
				t.Errorf("%+v: Begin returned %q, expected the substring %q",
					testCase, diag.Render(err), testCase.expectedPrivateSuffix)
			}
		})
	}
}
