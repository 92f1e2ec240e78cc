package yarn

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hferry/hferry/engine/shell"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// killTimeout limits each step of killing a job.
	killTimeout        = 2 * time.Minute
	maxDiagnosticLines = 12
)

// A streamingClient is a `mapred streaming` process, which submits a job and exits when the job ends.
type streamingClient struct {
	process *os.Process
	// settings and env make `mapred job -kill` connect to the same cluster.
	settings, env []string
	// running is closed when YARN accepts the job, and exited when the process has exited with exitErr.
	running, exited chan struct{}
	exitErr         error

	mu                 sync.Mutex
	jobID, trackingURL string
	lastLine           string
	diagnostics        []string // the last warning and error lines
}

func newMapredCommand(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "mapred", args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		// mapred prints the job id only at this log level
		"HADOOP_ROOT_LOGGER=INFO,console",
		"HADOOP_CLIENT_OPTS=-XX:TieredStopAtLevel=1 " + os.Getenv("HADOOP_CLIENT_OPTS"), // shortens JVM startup
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // only the driver gets SIGINT, and then kills the job
	return cmd
}

func formatDefineFlags(settings []string) (args []string) {
	for _, setting := range settings {
		args = append(args, "-D", setting)
	}
	return args
}

func startClient(args, settings, env []string, stdin []byte) (*streamingClient, error) {
	cmd := newMapredCommand(context.Background(), env, append([]string{"streaming"}, args...)...)
	output, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stdout = cmd.Stderr
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("can't start mapred: %w", err)
	}
	c := &streamingClient{
		process:  cmd.Process,
		settings: settings,
		env:      env,
		running:  make(chan struct{}),
		exited:   make(chan struct{}),
	}
	go func() {
		defer close(c.exited)
		for lines := bufio.NewReader(output); ; {
			line, err := lines.ReadString('\n')
			c.parseLine(strings.TrimRight(line, "\r\n"))
			if err != nil {
				break
			}
		}
		c.exitErr = cmd.Wait()
	}()
	return c, nil
}

var (
	jobIDPattern       = regexp.MustCompile(`(Submitting tokens for job|Running job): (job_\d+_\d+)`)
	trackingURLPattern = regexp.MustCompile(`The url to track the job: (\S+)`)
	infoLinePattern    = regexp.MustCompile(`^\s|^$|\bINFO\b|^packageJobJar|^SLF4J|NativeCodeLoader|^Streaming ` +
		`Command Failed`)
	failureLinePattern = regexp.MustCompile(`failed with state|Status : FAILED`)
)

func (c *streamingClient) parseLine(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if match := trackingURLPattern.FindStringSubmatch(line); match != nil {
		c.trackingURL = match[1]
	}
	if match := jobIDPattern.FindStringSubmatch(line); match != nil {
		c.jobID = match[2]
		if match[1] == "Running job" && !isClosed(c.running) {
			close(c.running)
		}
	}
	if line != "" {
		c.lastLine = line
	}
	if !infoLinePattern.MatchString(line) || failureLinePattern.MatchString(line) {
		c.diagnostics = append(c.diagnostics[max(len(c.diagnostics)+1-maxDiagnosticLines, 0):], line)
	}
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (c *streamingClient) getState() (id, url, lastLine string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jobID, c.trackingURL, c.lastLine
}

// hasFailedTask reports whether the job ended because a task exhausted its attempts. The process must have exited.
func (c *streamingClient) hasFailedTask() bool { return c.hasDiagnostic("due to: Task failed") }

func (c *streamingClient) hasDiagnostic(text string) bool {
	return slices.ContainsFunc(c.diagnostics, func(line string) bool { return strings.Contains(line, text) })
}

// buildExitError returns the error of a job whose client exited while tasks were pending.
func (c *streamingClient) buildExitError() error {
	output := strings.Join(slices.Concat([]string{""}, c.diagnostics), "\n    ")
	if !isClosed(c.running) {
		return diag.Errorf("mapred could not submit the job:%s", output).
			WithHint("check --queue and -D, and that `mapred streaming` works here")
	}
	hint := "read the task logs: yarn logs -applicationId " + strings.Replace(c.jobID, "job", "application", 1)
	switch {
	case c.hasDiagnostic("max container capability"):
		hint = "lower --memory or --workers"
	case c.hasDiagnostic("beyond") && c.hasDiagnostic("memory limit"):
		hint = "raise --memory"
	}
	return diag.Errorf("the YARN job %s ended with incomplete tasks:%s", c.jobID, output).
		WithHint("%s", hint)
}

// awaitExit reports whether the process exited, or otherSignal was closed, within killTimeout.
func (c *streamingClient) awaitExit(otherSignal chan struct{}) bool {
	select {
	case <-c.exited:
	case <-otherSignal:
	case <-time.After(killTimeout):
		return false
	}
	return true
}

// killJob kills the mapred process and the YARN job.
func (c *streamingClient) killJob() error {
	if id, _, _ := c.getState(); id != "" {
		c.awaitExit(c.running) // a job that is being submitted can't be killed yet
	}
	if isClosed(c.exited) && (c.exitErr == nil || c.hasDiagnostic("failed with state")) {
		return nil
	}
	if !isClosed(c.exited) {
		_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) // fails only if the process has just exited
		<-c.exited
	}
	if c.jobID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	args := slices.Concat([]string{"job"}, formatDefineFlags(c.settings), []string{"-kill", c.jobID})
	if err := newMapredCommand(ctx, c.env, args...).Run(); err != nil && isClosed(c.running) {
		return diag.Errorf("the YARN job may still be running").WithHint("mapred %s", shell.Line(args...))
	}
	return nil
}
