package main

import (
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestViewFSScripts(t *testing.T) {
	lab := testcluster.Start(t, testcluster.Options{HA: true, Settings: []string{"fs.defaultFS=viewfs://view",
		"fs.viewfs.mounttable.view.link./apps=hdfs://lab/mounted-apps",
		"fs.viewfs.mounttable.view.link./data=hdfs://lab/mounted-data",
		"fs.viewfs.mounttable.view.linkFallback=hdfs://lab/", "hbase.rootdir=viewfs://view/apps/hbase",
		"hbase.wal.dir=hdfs://lab/wal"}})
	t.Cleanup(lab.Stop)
	runOnCluster(t, lab, "testdata/viewfs")
}
