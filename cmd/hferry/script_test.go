package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hferry": main})
}

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

// TestScripts runs the scenarios that need no cluster.
func TestScripts(t *testing.T) {
	testscript.Run(t,
		testscript.Params{Dir: "testdata/script", Cmds: map[string]scriptCommand{"exits": execWithExitCode}})
}

// TestClusterScripts runs the scenarios that need a cluster. Each uses its own tables.
func TestClusterScripts(t *testing.T) {
	runOnCluster(t, testcluster.Start(t, testcluster.Options{}), "testdata/cluster")
}

func TestKerberosScripts(t *testing.T) {
	for name, options := range map[string]testcluster.Options{
		"authentication": {Kerberos: true},
		"privacy with a name service": {Kerberos: true, HA: true, TLS: true, Quotas: true, Settings: []string{
			"hbase.rpc.protection=privacy", "hadoop.rpc.protection=privacy", "dfs.data.transfer.protection=privacy"}},
	} {
		t.Run(name, func(t *testing.T) {
			testCluster := testcluster.Start(t, options)
			t.Cleanup(testCluster.Stop)
			runOnCluster(t, testCluster, "testdata/kerberos")
			if options.TLS {
				runOnCluster(t, testCluster, "testdata/secured")
			}
		})
	}
}

func TestStandaloneScripts(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{Standalone: true})
	t.Cleanup(testCluster.Stop)
	runOnCluster(t, testCluster, "testdata/standalone")
}

func runOnCluster(t *testing.T, testCluster *testcluster.Lab, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			// a reused lab may have state from an earlier test run
			env.Vars = append(
				append(env.Vars, testCluster.Env()...),
				"ZOOKEEPER="+testCluster.ZooKeeper(),
				"RANDOM_ID="+rand.Text(),
			)
			return nil
		},
		Cmds: map[string]scriptCommand{
			"exits": execWithExitCode,
			"lab":   newLabCommand(testCluster),
			"site":  newSiteCommand(testCluster),
		},
	})
}

// newLabCommand runs one of the lab's commands. A last argument <FILE redirects its stdin.
func newLabCommand(testCluster *testcluster.Lab) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		stdin := ""
		if file, ok := strings.CutPrefix(args[len(args)-1], "<"); ok {
			stdin, args = ts.ReadFile(file), args[:len(args)-1]
		}
		out, err := testCluster.Exec(ts.MkAbs("."), stdin, args...)
		if (err != nil) != negated {
			ts.Fatalf("lab %q returned error %v; error expected: %t", args, err, negated)
		}
		fmt.Fprint(ts.Stdout(), out)
	}
}

// execWithExitCode is `exec` with an exact exit code: exits 2 hferry run
func execWithExitCode(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exitErr *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exitErr) {
		code = exitErr.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, expected %s", code, args[0])
	}
}
