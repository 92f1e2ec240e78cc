package bulkload

import (
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestStandalone(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{Standalone: true})
	defer testCluster.Stop()
	f := newFixtureInCluster(t, testCluster, cluster.Options{ZooKeeper: testCluster.ZooKeeper()}, "f", "--splits=m")
	t.Setenv("HBASE_CONF_DIR", "")
	t.Setenv("HADOOP_CONF_DIR", "")
	f.staging = ""
	f.loadWithDroppedCalls()
}

func TestInDoubtLoadUnderViewFS(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{HA: true, Settings: []string{
		"fs.defaultFS=viewfs://view",
		"fs.viewfs.mounttable.view.link./apps=hdfs://lab/mounted-apps",
		"fs.viewfs.mounttable.view.linkFallback=hdfs://lab/",
		"hbase.rootdir=viewfs://view/apps/hbase",
		"hbase.wal.dir=hdfs://lab/wal",
	}})
	defer testCluster.Stop()
	newFixtureInCluster(t, testCluster, cluster.Options{}, "f", "--splits=m").loadWithDroppedCalls()
}

// loadWithDroppedCalls checks that no file is loaded twice by a server that copies files instead of moving them.
func (f *fixture) loadWithDroppedCalls() {
	var allSpecs []fileSpec
	for i, faultMode := range []testcluster.Action{
		testcluster.Pass, testcluster.DropReply, testcluster.DropRequest, testcluster.Disconnect,
	} {
		file := newFileSpec("f", "a z")
		file.qualifier = "abcd"[i : i+1]
		allSpecs = append(allSpecs, file)
		proxy, c := f.connectThroughProxy()
		proxy.Drop("BulkLoadHFile", 1, faultMode)
		f.requireNoError(f.runJob(f.Context(), c, "", file))
		f.expectCells(allSpecs...)
		f.expectStoreFileCount(2 * len(allSpecs))
	}
	f.expectNoStagedJobs()
}
