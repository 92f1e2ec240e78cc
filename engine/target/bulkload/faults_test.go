package bulkload

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/testsupport/errorfs"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
)

func TestRegionChangesDuringLoad(t *testing.T) {
	for _, change := range []string{"split d", "merge a", "move a", "stop-server a", "stop-server a --abort"} {
		t.Run(change, func(t *testing.T) {
			f := newFixture(t, "f", "g", "--splits=h,p")
			defer f.lab.Run(t, "start-server")
			// Each region has two phases, so the change occurs with some files loaded and others in flight.
			specs := []fileSpec{
				newFileSpec("f", "a c g"),
				newFileSpec("g", "b e"),
				newFileSpec("f", "h o"),
				newFileSpec("f", "p z"),
				newFileSpec("f", "b f"),
				newFileSpec("f", "i"),
				newFileSpec("f", "q"),
			}
			proxy, c := f.connectThroughProxy()
			changed := make(chan struct{})
			proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
				if method == "BulkLoadHFile" && callNumber == 4 {
					_, err := f.lab.Exec(".", "", slices.Insert(strings.Fields(change), 1, f.table)...)
					if err != nil {
						t.Error(err)
					}
					close(changed)
				} else if method == "BulkLoadHFile" && callNumber > 4 {
					<-changed
				}
				return testcluster.Pass
			})
			f.requireNoError(f.runJob(t.Context(), c, "", specs...))
			f.expectCells(specs...)
			f.expectNoStagedJobs()
			if callCount := proxy.CallCount("BulkLoadHFile"); callCount <= 6 && change != "merge a" {
				t.Errorf("%d BulkLoadHFile calls, expected more than 6 because of retries", callCount)
			}
			if !strings.HasPrefix(change, "split") && !strings.HasPrefix(change, "merge") { // both add reference files
				f.expectStoreFileCount(len(specs))
			}
		})
	}
}

// The proxy does not wait for the abort, so the abort is concurrent with bulk load RPCs.
func TestServerAbortsWithCallsInFlight(t *testing.T) {
	for _, tracker := range []string{"DEFAULT", "FILE"} {
		t.Run(tracker, func(t *testing.T) {
			f := newFixture(t, "f", "g", "--splits=b,c,d,e,f", "--set=hbase.store.file-tracker.impl="+tracker)
			defer f.lab.Run(t, "start-server")
			var specs []fileSpec
			for phase := range 4 {
				for _, region := range "abcdef" {
					keys := fmt.Sprintf("%c %[1]c%d", region, phase)
					specs = append(specs, newFileSpec("f", keys), newFileSpec("g", keys))
				}
			}
			proxy, c := f.connectThroughProxy()
			stopped := make(chan error, 1)
			proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
				if method == "BulkLoadHFile" && callNumber == 7 {
					go func() {
						_, err := f.lab.Exec(".", "", "stop-server", f.table, "a", "--abort")
						stopped <- err
					}()
				}
				return testcluster.Pass
			})
			f.requireNoError(f.runJob(t.Context(), c, "", specs...))
			f.requireNoError(<-stopped)
			f.expectCells(specs...)
			f.expectNoStagedJobs()
			if tracker == "DEFAULT" {
				f.expectStoreFileCount(len(specs))
			}
			t.Log(proxy.CallCount("BulkLoadHFile"), "calls, of which 24 were needed")
		})
	}
}

func TestDroppedRPCAtEachStep(t *testing.T) {
	f := newFixture(t, "f", "g", "--splits=m")
	var allSpecs []fileSpec
	loadAndCheck := func(c clusterAdapter) {
		specs := []fileSpec{newFileSpec("f", "a"), newFileSpec("g", "b"), newFileSpec("f", "z")}
		for i := range specs {
			specs[i].qualifier = fmt.Sprintf("q%03d", len(allSpecs))
		}
		allSpecs = append(allSpecs, specs...)
		f.requireNoError(f.runJob(t.Context(), c, "", specs...))
		f.expectCells(allSpecs...)
	}
	for _, method := range []string{
		"GetClusterStatus", "GetTableDescriptors", "GetTableState", "Scan",
		"PrepareBulkLoad", "BulkLoadHFile", "CleanupBulkLoad",
	} {
		for _, faultMode := range []testcluster.Action{
			testcluster.DropReply, testcluster.DropRequest, testcluster.Disconnect,
		} {
			isApplicable := faultMode == testcluster.DropReply || strings.Contains(method, "BulkLoad")
			for callNumber := 1; isApplicable; callNumber++ {
				proxy, c := f.connectThroughProxy()
				proxy.Drop(method, callNumber, faultMode)
				loadAndCheck(c)
				c.Close()
				if proxy.DroppedCount() == 0 && callNumber == 1 {
					t.Errorf("the proxy dropped 0 %s RPCs, expected at least 1", method)
				}
				if proxy.DroppedCount() == 0 {
					break
				}
			}
		}
	}
	f.expectStoreFileCount(len(allSpecs))
	f.expectNoStagedJobs()
}

// Under the FILE tracker a server moves each file straight into its region's directory, where it is not served unless
// the whole call succeeds.
func TestFailedCallUnderFileTracker(t *testing.T) {
	f := newFixture(t, "f", "g", "--set=hbase.store.file-tracker.impl=FILE")
	specs := []fileSpec{newFileSpec("f", "a"), newFileSpec("g", "b")}
	proxy, c := f.connectThroughProxy()
	proxy.SetPolicy(func(method string, callNumber int) testcluster.Action {
		if method == "BulkLoadHFile" && callNumber == 1 { // a directory occupies the second file's destination
			listPaths := func(pattern string) string {
				out, _ := f.lab.Exec(".", "", "fs", "-ls", "-d", "-C", pattern)
				return strings.TrimSpace(out)
			}
			name := path.Base(listPaths(f.staging + "/*/_journal/*/0-1.*.sent/*"))
			store := listPaths("/hbase/data/" + strings.Replace(f.table, ":", "/", 1) + "/*/g")
			if _, err := f.lab.Exec(".", "", "fs", "-mkdir", "-p", path.Join(store, name, name)); err != nil {
				t.Error(err)
			}
		}
		return testcluster.Pass
	})
	f.requireNoError(f.runJob(t.Context(), c, "", specs...))
	if callCount := proxy.CallCount("BulkLoadHFile"); callCount != 2 {
		t.Errorf("%d BulkLoadHFile calls, expected 2: one failure and one retry", callCount)
	}
	f.expectCells(specs...)
	f.expectNoStagedJobs()
}

// Each run loads all cells, or fails and reports whether the table changed. The next run completes the load.
func TestCrashAtEachFileOperation(t *testing.T) {
	f := newFixture(t, "f", "--splits=m")
	var allSpecs []fileSpec
	for operationNumber := 1; ; operationNumber++ {
		firstRow := fmt.Sprintf("a%03d", operationNumber)
		lastRow := fmt.Sprintf("z%03d", operationNumber)
		file := newFileSpec("f", firstRow+" "+lastRow) // it must be split
		allSpecs = append(allSpecs, file)
		var fault *errorfs.FS
		c := f.connectCluster(func(o *cluster.Options) {
			o.WrapFiles = func(inner vfs.FS) vfs.FS {
				fault = errorfs.New(inner, operationNumber, errorfs.Crash)
				return fault
			}
		})
		err := f.runJob(t.Context(), c, firstRow, file)
		c.Close()
		actual := f.lab.Run(t, "get", f.table, firstRow, lastRow, "--ts")
		switch {
		case err == nil && actual != formatCells([]fileSpec{file}):
			t.Fatalf(
				"operation %d: runJob succeeded, but get returned the incomplete cells %q",
				operationNumber,
				actual,
			)
		case err != nil && !errors.Is(err, errorfs.ErrInjected):
			t.Fatalf("operation %d: the job returned %v, expected errorfs.ErrInjected", operationNumber, err)
		case err != nil && actual != "" && !errors.As(err, new(*PartialError)):
			t.Fatalf("operation %d: the job changed the table and returned %v, expected a *PartialError",
				operationNumber, err)
		}
		if !fault.Failed() {
			break
		}
		if err := f.runJob(t.Context(), f.cluster, firstRow, file); err != nil {
			t.Fatalf("the rerun after a crash at operation %d returned %v, expected nil", operationNumber, err)
		}
	}
	f.expectCells(allSpecs...)
	f.expectStoreFileCount(2 * len(allSpecs))
	_, jobs, err := ListStagedJobs(t.Context(), f.cluster, f.staging)
	f.requireNoError(err)
	for _, dir := range jobs {
		f.requireNoError(dir.Remove(t.Context(), f.cluster, false))
	}
	if infos, err := f.cluster.Files().List("hdfs://" + f.staging); err != nil || len(infos) > 0 {
		t.Errorf("List returned %d staging entries after Remove, error %v; expected none", len(infos), err)
	}
	t.Logf("%d operations", len(allSpecs)-1)
}
