package yarn

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// A Submission describes a job for Submit.
type Submission struct {
	Options
	Name string
	// Memory and Workers are the limits of one task.
	Memory  int64
	Workers int

	// EncodedPlan is sent to every task, and each element of MapRequests to one map task.
	EncodedPlan    []byte
	MapRequests    [][]byte
	MergeTaskCount int
	// HandleRequest serves Task.FetchValue. The responses to Prefetch are written before any task starts.
	HandleRequest func(Request) ([]byte, error)
	Prefetch      []Request
	// HBaseClusters lists the ZooKeeper addresses that tasks are known to connect to. Empty means the job's cluster.
	HBaseClusters []string

	Observer progress.Observer
}

// A Job is a running Submission. It is not safe for concurrent use, and must be closed.
type Job struct {
	submission         Submission
	dir                workDir
	workspace          *staging.Directory
	client             *streamingClient
	tokens             *tokenIssuer // nil unless tasks log in with tokens
	answeredRequests   map[string]bool
	isSubmissionLogged bool
	isMergeRequestSent bool
	// isComplete is set when all tasks have reported their results.
	isComplete bool
}

//go:embed task.sh
var taskScript string

// literalPathPattern matches a path that Hadoop does not interpret as a list, a glob or an escape sequence.
var literalPathPattern = regexp.MustCompile(`^[\w@+:./=-]*$`)

// Submit uploads the files of submission, and starts its job.
func Submit(ctx context.Context, c *cluster.Cluster, submission Submission) (*Job, error) {
	conf, err := c.Site()
	if err != nil {
		return nil, err
	}
	stagingRoot := submission.Staging
	fileSystemURL, _ := vfs.Split(stagingRoot)
	if !literalPathPattern.MatchString(stagingRoot) ||
		fileSystemURL != "" && !c.Files().GetCapabilities(fileSystemURL).Shared {
		stagingRoot = ""
	}
	workspace, err := staging.CreateWorkspace(c, vfs.GetDefaultFS(conf), stagingRoot, submission.Observer)
	if err != nil {
		return nil, err
	}
	j := &Job{
		submission: submission, dir: workDir{c.Files(), workspace.URL}, workspace: workspace,
		answeredRequests: map[string]bool{},
	}
	if err := j.startStreaming(ctx, c); err != nil {
		j.tokens.close()
		workspace.Discard()
		return nil, err
	}
	return j, nil
}

func (j *Job) startStreaming(ctx context.Context, c *cluster.Cluster) error {
	if !literalPathPattern.MatchString(j.dir.root) {
		return diag.Errorf("the work directory %s has characters that Hadoop treats as special", j.dir.root).
			WithHint("give --staging a directory with only letters and digits in its name")
	}
	conf, _ := c.Site()
	spec := taskSpec{
		Dir: j.dir.root, SiteProperties: map[string]string{}, ZooKeeper: c.Options().ZooKeeper,
		TaskCount: j.countTasks(), EncodedPlan: j.submission.EncodedPlan,
		MaxRate: c.Options().MaxRate / float64(max(1, len(j.submission.MapRequests))),
	}
	for _, key := range conf.Keys() {
		spec.SiteProperties[key] = conf.Get(key)
	}
	auth, err := j.configureAuth(ctx, c, &spec)
	if err != nil {
		return err
	}
	localizedPaths, err := j.uploadFiles(spec)
	if err != nil {
		return fmt.Errorf("can't upload the job's files to %s: %w", j.dir.root, err)
	}

	program := "/bin/sh " + scriptName
	properties := slices.Concat(j.submission.buildJobProperties(), auth.properties, j.submission.Settings)
	args := append(formatDefineFlags(properties),
		"-files", localizedPaths, "-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat",
		"-input", j.dir.joinPath(splitsName), "-output", j.dir.joinPath(outputDir), "-lazyOutput",
		"-mapper", program, "-reducer", program)
	j.client, err = startClient(args, j.submission.Settings, auth.env, auth.stdin)
	return err
}

func (j *Job) countTasks() int { return len(j.submission.MapRequests) + j.submission.MergeTaskCount }

// uploadFiles populates the work directory, and returns the comma-separated paths that YARN must localize.
func (j *Job) uploadFiles(spec taskSpec) (localizedPaths string, err error) {
	for _, dir := range []string{dataDir, statusDir, responsesDir} {
		if err := j.dir.fs.Mkdir(j.dir.joinPath(dir), 0o700); err != nil {
			return "", err
		}
	}
	path, err := j.submission.getBinaryPath()
	if err != nil {
		return "", err
	}
	binary, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer binary.Close()
	var lines bytes.Buffer
	for i, splits := range j.submission.MapRequests {
		fmt.Fprintf(&lines, "%d %s\n", i, base64.StdEncoding.EncodeToString(splits))
	}
	if err := errors.Join(
		j.dir.writeFile(strings.NewReader(taskScript), scriptName),
		j.dir.writeFile(binary, binaryName),
		j.dir.writeFile(bytes.NewReader(Encode(spec)), specName),
		j.dir.writeFile(&lines, splitsName),
	); err != nil {
		return "", err
	}
	localizedPaths = j.dir.joinPath(scriptName) + "," + j.dir.joinPath(binaryName) + "," + j.dir.joinPath(specName)
	for _, request := range j.submission.Prefetch {
		size, err := j.answerRequest(request)
		if err != nil {
			return "", err
		}
		if size >= minLocalizedBytes {
			localizedPaths += "," + j.dir.joinPath(responsesDir, request.computeHash())
		}
	}
	return localizedPaths, nil
}

// jvmMemoryBytes is the container memory reserved for Hadoop's JVM, which only supervises the task.
const jvmMemoryBytes = 256 << 20

var unsafeNamePattern = regexp.MustCompile(`[^\w@./-]`)

func (p Submission) buildJobProperties() []string {
	settings := []string{
		"mapreduce.framework.name=yarn",
		"mapreduce.job.name=hferry " + unsafeNamePattern.ReplaceAllString(p.Name, "_"),
		"mapreduce.job.reduces=" + strconv.Itoa(p.MergeTaskCount),
		"mapreduce.job.reduce.slowstart.completedmaps=1", // merge tasks fetch no map output
		"mapreduce.job.ubertask.enable=false",            // an uber task is not retried
		// tasks write no records, so Hadoop would time them out
		"mapreduce.task.timeout=0",
		"mapreduce.input.lineinputformat.linespermap=1",
		"mapreduce.output.fileoutputformat.compress=false",
		"mapreduce.map.output.compress=false",
		"mapreduce.task.io.sort.mb=2",
		"mapreduce.client.progressmonitor.pollinterval=200",
		"mapreduce.client.completion.pollinterval=200",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=200",
	}
	for _, kind := range []string{"map", "reduce"} {
		settings = append(settings,
			// Memory is a soft limit: add 1/8 headroom
			fmt.Sprintf("mapreduce.%s.memory.mb=%d", kind, (p.Memory+p.Memory/8+jvmMemoryBytes)>>20),
			fmt.Sprintf("mapreduce.%s.cpu.vcores=%d", kind, p.Workers),
			fmt.Sprintf("mapreduce.%s.java.opts=-Xmx128m -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=32m "+
				"-XX:CompressedClassSpaceSize=64m", kind),
			// speculation depends on task progress, which Hadoop can't observe
			fmt.Sprintf("mapreduce.%s.speculative=false", kind))
	}
	if p.Queue != "" {
		settings = append(settings, "mapreduce.job.queuename="+p.Queue)
	}
	return settings
}
