package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
)

// A yarnFixture runs jobs on both engines, in its own local directory and HDFS directory.
type yarnFixture struct {
	*testing.T
	lab                *testcluster.Lab
	fs                 vfs.FS
	dir, hdfs, staging string
	mapredDir          string   // contains the mapred executable
	loginFlags         []string // the Kerberos flags of every command
}

func newYARNFixture(t *testing.T, kerberos bool) *yarnFixture {
	labOptions := testcluster.Options{YARN: true, Kerberos: kerberos}
	if kerberos { // a client's site file then chooses whether tasks can use tokens
		labOptions.Settings = []string{"hadoop.rpc.protection=authentication,privacy"}
	}
	testCluster := testcluster.Start(t, labOptions)
	testCluster.Setenv(t)
	var options cluster.Options
	if kerberos {
		options = cluster.Options{Keytab: testCluster.Keytab("etl"), Principal: testcluster.Principal}
	}
	c := cluster.New(options)
	t.Cleanup(c.Close)
	home := "hdfs:///tmp/" + rand.Text()
	f := &yarnFixture{
		t,
		testCluster,
		c.Files(),
		t.TempDir(),
		home,
		home + "/staging",
		testCluster.BinDir(),
		formatClusterFlags(options),
	}
	f.requireNoError(os.Mkdir(f.getLocalPath("attempts"), 0o777))
	return f
}

func (f *yarnFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *yarnFixture) getLocalPath(name string) string { return filepath.Join(f.dir, name) }

// writeFile creates a file on HDFS, or in the local directory, and returns its path.
func (f *yarnFixture) writeFile(path, text string) string {
	if !f.fs.GetCapabilities(path).Shared {
		path = f.getLocalPath(path)
	}
	f.requireNoError(f.fs.MkdirAll(path[:strings.LastIndex(path, "/")], 0o777))
	f.requireNoError(vfs.WriteFile(f.fs, path, []byte(text)))
	return path
}

func (f *yarnFixture) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("hferry", append(args, f.loginFlags...)...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "PATH="+f.mapredDir+":"+os.Getenv("PATH"))
	return cmd
}

// expectExit runs hferry, checks that it exits with code, and returns its combined output.
func (f *yarnFixture) expectExit(code int, args ...string) string {
	f.Helper()
	cmd := f.newCommand(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		f.Fatalf("hferry %q: %v, expected exit code %d\n%s", args, err, code, out)
	}
	return string(out)
}

// addYARNFlags adds the flags of a run on YARN. Its containers are small, so that three run concurrently in the lab.
func (f *yarnFixture) addYARNFlags(args ...string) []string {
	if args[0] == "run" {
		args = slices.Concat(args, []string{"--staging", f.staging})
	}
	return slices.Concat(args,
		[]string{"--engine", "yarn", "--memory", "256MiB", "-D", "test.attempts=" + f.getLocalPath("attempts")})
}

func (f *yarnFixture) expectContains(text string, expected ...string) {
	f.Helper()
	for _, substring := range expected {
		if !strings.Contains(text, substring) {
			f.Errorf("expected the substring %q in:\n%s", substring, text)
		}
	}
}

// compareEngines runs a job locally and then on YARN, with "local" and "yarn" for each ENGINE in its arguments. The
// tables, the reports and the output files must be the same. It returns the output of the YARN run.
func (f *yarnFixture) compareEngines(job, yarnFlags, tables, outputs []string) (output string) {
	f.Helper()
	timestamp := fmt.Sprint(time.Now().UnixMilli())
	var results [2][]string
	for i, engine := range []string{"local", "yarn"} {
		substituteEngine := strings.NewReplacer("ENGINE", engine).Replace
		args := []string{"run", "--timestamp", timestamp, "--report", "report.json"}
		for _, arg := range job {
			args = append(args, substituteEngine(arg))
		}
		if engine == "yarn" {
			args = append(f.addYARNFlags(args...), yarnFlags...)
		}
		output = f.expectExit(0, args...)
		results[i] = append(results[i], f.readReportCounts())
		for _, table := range tables {
			results[i] = append(results[i], f.lab.Run(f, "dump", substituteEngine(table), "--raw", "--ts"))
		}
		for _, output := range outputs {
			results[i] = append(results[i], readText(f.T, f.getLocalPath(substituteEngine(output))))
		}
	}
	for i, name := range slices.Concat([]string{"the report"}, tables, outputs) {
		if local, remote := results[0][i], results[1][i]; local != remote || local == "" {
			f.Errorf("%s has %d bytes locally:\n%.500s\nand %d on YARN:\n%.500s", name, len(local), local, len(remote),
				remote)
		}
	}
	f.expectEmptyStaging()
	return output
}

// readReportCounts returns the report without the keys that depend on the task partitioning.
func (f *yarnFixture) readReportCounts() string {
	var report map[string]json.RawMessage
	f.requireNoError(json.Unmarshal([]byte(readText(f.T, f.getLocalPath("report.json"))), &report))
	for _, key := range []string{"seconds", "files", "bytes", "tables"} {
		delete(report, key)
	}
	text, err := json.Marshal(report)
	f.requireNoError(err)
	return string(text)
}

func (f *yarnFixture) expectEmptyStaging() {
	f.Helper()
	if entries, _ := f.fs.List(f.staging); len(entries) > 0 {
		f.Errorf("staging directory %s contains %q, expected no entries", f.staging, entries[0].Name())
	}
}

// readAttemptEnvironments returns the environment of each recorded task attempt, one variable per line.
func (f *yarnFixture) readAttemptEnvironments() (environments []string) {
	names, err := filepath.Glob(f.getLocalPath("attempts/*"))
	f.requireNoError(err)
	for _, name := range names {
		environments = append(environments, readText(f.T, name))
	}
	return environments
}

// waitUntil polls condition until it is true, and fails the test after a timeout.
func (f *yarnFixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !condition(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s", description)
		}
	}
}

// useFakeMapred substitutes the test binary for mapred. Tasks then start no JVM, so a test can run many.
func (f *yarnFixture) useFakeMapred() *yarnFixture {
	executablePath, err := os.Executable()
	f.requireNoError(err)
	f.mapredDir = f.TempDir()
	f.requireNoError(os.Symlink(executablePath, filepath.Join(f.mapredDir, "mapred")))
	return f
}

func init() {
	if filepath.Base(os.Args[0]) != "mapred" {
		return
	}
	if os.Args[1] == "streaming" {
		fmt.Println("Running job: job_1_0001")
		if err := runFakeStreaming(os.Args[2:]); err != nil {
			fmt.Println("Job job_1_0001 failed with state FAILED due to: Task failed", err)
			os.Exit(1)
		}
	}
	os.Exit(0)
}

// runFakeStreaming is Hadoop Streaming with no shuffle and no output. It runs one task at a time.
func runFakeStreaming(args []string) error {
	options := map[string]string{}
	for pair := range slices.Chunk(slices.DeleteFunc(args, func(arg string) bool { return arg == "-lazyOutput" }), 2) {
		options[pair[0]] = pair[1]
		if pair[0] == "-D" {
			key, value, _ := strings.Cut(pair[1], "=")
			os.Setenv(strings.ReplaceAll(key, ".", "_"), value)
		}
	}
	if os.Getenv("mapreduce_job_credentials_json") != "" {
		if err := writeContainerSecrets(); err != nil {
			return err
		}
	}
	fsys := cluster.New(cluster.Options{Keytab: os.Getenv("KRB5KEYTAB"), Principal: os.Getenv("KRB5PRINCIPAL")}).Files()
	dir, err := os.MkdirTemp(".", "container")
	for path := range strings.SplitSeq(options["-files"], ",") {
		data, readErr := vfs.ReadFile(fsys, path)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, filepath.Base(path)), data, 0o700))
	}
	splits, readErr := vfs.ReadFile(fsys, options["-input"])
	if err = errors.Join(err, readErr); err != nil {
		return err
	}
	runTask := func(isMap bool, taskIndex int, input string) (err error) {
		for attempt := range 4 {
			words := strings.Fields(options["-mapper"])
			cmd := exec.Command(words[0], words[1:]...)
			cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
			cmd.Env = append(
				os.Environ(),
				fmt.Sprint("mapreduce_task_ismap=", isMap),
				fmt.Sprint("mapreduce_task_partition=", taskIndex),
				fmt.Sprintf("mapreduce_task_attempt_id=attempt_%s_%t_%d_%d", filepath.Base(dir), isMap, taskIndex,
					attempt),
			)
			if err = cmd.Run(); err == nil {
				break
			}
		}
		return err
	}
	for taskIndex, line := range slices.Collect(strings.Lines(string(splits))) {
		if err := runTask(true, taskIndex, "0\t"+line); err != nil {
			return err
		}
	}
	for taskIndex := 0; fmt.Sprint(taskIndex) != os.Getenv("mapreduce_job_reduces"); taskIndex++ {
		if err := runTask(false, taskIndex, ""); err != nil {
			return err
		}
	}
	return nil
}
