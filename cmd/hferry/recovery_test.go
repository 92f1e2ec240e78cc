package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/engine/target/direct"
	"github.com/hferry/hferry/lua/diag"
)

func TestAddRecoveryCommand(t *testing.T) {
	flags := clusterFlags{options: cluster.Options{ZooKeeper: "zk:1", MaxRate: 5}, command: newRunCommand()}
	cause := errors.New("cause")
	const dir = "hdfs://nn/my jobs/job-1"
	const load = "hferry load 'hdfs://nn/my jobs/job-1' --zookeeper zk:1 --max-rate 5"
	const remove = "hferry staging --remove --partly-loaded job-1 --staging '/my jobs' --zookeeper zk:1"
	retained := &bulkload.RetainedError{Cause: cause, Dir: dir}
	effects := &target.SideEffectError{Cause: retained, Effects: []string{"x"}}
	blocked := &bulkload.BlockedError{Cause: cause, Dir: dir}
	for err, expectedSuffix := range map[error]string{
		cause: "cause",
		&bulkload.PartialError{Cause: cause, Dir: dir}:   "data\n  to finish it, run: " + load,
		&bulkload.PartialError{Cause: blocked}:           remove,
		effects:                                          load + "\nbefore it stopped, the job x",
		&bulkload.RemovalError{Dir: dir}:                 "leave the table as it is",
		&bulkload.ChangedError{}:                         "fix: give the changed job a new --job-id",
		&bulkload.ChangedError{UnfinishedDir: dir}:       "this finishes it: " + load,
		&direct.PartialError{Cause: cause, Timestamp: 7}: "--timestamp 7",
	} {
		actual := diag.Render(flags.addRecoveryCommand(err, "/my jobs"))
		if !strings.HasSuffix(actual, expectedSuffix) {
			t.Errorf("%T renders as %q, expected the suffix %q", err, actual, expectedSuffix)
		}
	}
}
