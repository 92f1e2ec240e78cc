package main

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// A rerunFixture runs hferry against a test cluster, in its own working directory and staging directory.
type rerunFixture struct {
	*testing.T
	lab     *testcluster.Lab
	cluster *cluster.Cluster
	dir     string
	staging string
}

func newRerunFixture(t *testing.T) *rerunFixture {
	testCluster := testcluster.Start(t, testcluster.Options{})
	testCluster.Setenv(t)
	c := cluster.New(cluster.Options{})
	t.Cleanup(c.Close)
	return &rerunFixture{
		T:       t,
		lab:     testCluster,
		cluster: c,
		dir:     t.TempDir(),
		staging: "hdfs:///tmp/rerun-" + rand.Text(),
	}
}

func (f *rerunFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *rerunFixture) newCommand(commandLine string) *exec.Cmd {
	cmd := exec.Command("hferry", append(strings.Fields(commandLine), "--staging", f.staging)...)
	cmd.Dir = f.dir
	return cmd
}

// expectExit runs commandLine, and checks its exit code and that its output contains each of expected.
func (f *rerunFixture) expectExit(code int, commandLine string, expected ...string) string {
	f.Helper()
	cmd := f.newCommand(commandLine)
	output, _ := cmd.CombinedOutput() // cmd.ProcessState is checked instead of the error
	if cmd.ProcessState.ExitCode() != code {
		f.Fatalf("hferry %s: %v, expected exit code %d\n%s", commandLine, cmd.ProcessState, code, output)
	}
	for _, text := range expected {
		if !strings.Contains(string(output), text) {
			f.Fatalf("hferry %s: the output does not contain %q:\n%s", commandLine, text, output)
		}
	}
	return string(output)
}

func (f *rerunFixture) expectCells(table, expected string, dumpFlags ...string) {
	f.Helper()
	actual := f.lab.Run(f, append([]string{"dump", table}, dumpFlags...)...)
	if actual != expected {
		f.Fatalf("table %s has\n%s\nexpected\n%s", table, actual, expected)
	}
}
