package hbase

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestTableIdentity(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	client, table, snapshot := connectClient(
		t,
		testCluster,
		Config{},
	), mustParseTableName(
		t,
		"identity:t",
	), "identity-"+rand.Text()
	runClusterCommand := func(command string, args ...string) {
		testCluster.Run(t, append([]string{command, table.String()}, args...)...)
	}
	runClusterCommand("create", "f")
	runClusterCommand("snapshot", snapshot)
	for _, step := range []struct {
		name        string
		expected    error
		modifyTable func()
	}{
		{"restore", ErrTableReplaced, func() {
			runClusterCommand("disable")
			request := &pb.RestoreSnapshotRequest{Snapshot: newSnapshotDescription(table, snapshot)}
			if err := client.runProcedure(t.Context(), "RestoreSnapshot", request); err != nil {
				t.Fatal(err)
			}
			runClusterCommand("enable")
		}},
		{"disable and enable", nil, func() {
			runClusterCommand("disable")
			runClusterCommand("enable")
		}},
		{"split", nil, func() { runClusterCommand("split", "m") }},
		{"drop", ErrTableReplaced, func() { runClusterCommand("drop") }},
	} {
		identity, err := client.GetTableIdentity(t.Context(), table)
		if err != nil {
			t.Fatal(err)
		}
		step.modifyTable()
		if err := client.CheckTableIdentity(t.Context(), table, identity); !errors.Is(err, step.expected) {
			t.Errorf("%s: CheckTableIdentity returned %v, expected %v", step.name, err, step.expected)
		}
	}
}
