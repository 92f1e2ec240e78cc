package main

import (
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// TestLabelScripts runs the scenarios that need HBase's VisibilityController.
func TestLabelScripts(t *testing.T) {
	const controller = "org.apache.hadoop.hbase.security.visibility.VisibilityController"
	testCluster := testcluster.Start(t, testcluster.Options{Settings: []string{"hbase.security.authorization=true",
		"hbase.coprocessor.master.classes=" + controller, "hbase.coprocessor.region.classes=" + controller}})
	t.Cleanup(testCluster.Stop)
	runOnCluster(t, testCluster, "testdata/labels")
}
