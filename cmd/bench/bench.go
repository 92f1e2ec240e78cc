package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A runner executes commands. After the first failure, which it stores in err, its methods are no-ops.
type runner struct {
	ctx        context.Context
	dir        string
	scale      float64
	roundCount int
	err        error

	env            []string
	classpath      string
	jdk            string
	labKind        string // kind of the running lab, or ""
	hasSourceTable bool   // the lab has the source table
}

// A command is a program and its arguments.
type command []string

// A resourceUsage is the wall time and peak memory of one or more commands.
type resourceUsage struct {
	wallTime  time.Duration
	peakBytes int64 // resident bytes
	ranHferry bool  // one of the commands was hferry
}

func (b *runner) recordError(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *runner) getPath(name string) string { return filepath.Join(b.dir, name) }

func (b *runner) scaleRowCount(rowCount int) int { return max(int(float64(rowCount)*b.scale), 1) }

func (b *runner) buildHferry() {
	var err error
	b.dir, err = filepath.Abs(b.dir)
	b.recordError(err)
	b.recordError(os.MkdirAll(b.dir, 0o755))
	b.runCommand(command{"env", "CGO_ENABLED=0", "go", "build", "-o", b.getPath("hferry"), "./cmd/hferry"}, io.Discard)
}

func (b *runner) newHferryCommand(args ...string) command {
	return append(command{b.getPath("hferry")}, args...)
}

func getJobPath(name string) string { return "cmd/bench/jobs/" + name + ".lua" }

// clearPath removes the file or directory name, and returns its path.
func (b *runner) clearPath(name string) string {
	b.recordError(os.RemoveAll(b.getPath(name)))
	return b.getPath(name)
}

func (b *runner) runCommand(commandLine command, stdout io.Writer) resourceUsage {
	if b.err != nil {
		return resourceUsage{}
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, commandLine[0], commandLine[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), b.env...), stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.recordError(fmt.Errorf("%.300s: %w\n%s", strings.Join(commandLine, " "), err,
			stderr.Bytes()[max(stderr.Len()-2000, 0):]))
		return resourceUsage{}
	}
	peakBytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peakBytes *= 1024
	}
	return resourceUsage{time.Since(start), peakBytes, slices.Contains(commandLine, b.getPath("hferry"))}
}

// measureCommands runs commands sequentially, after a sync. Their output goes to the file "stdout".
func (b *runner) measureCommands(commands ...command) (total resourceUsage) {
	stdout, err := os.Create(b.getPath("stdout"))
	b.recordError(err)
	defer stdout.Close()
	syscall.Sync()
	for _, commandLine := range commands {
		usage := b.runCommand(commandLine, stdout)
		total = resourceUsage{total.wallTime + usage.wallTime, max(total.peakBytes, usage.peakBytes), total.ranHferry ||
			usage.ranHferry}
	}
	return total
}

func (b *runner) captureOutput(commandLine command) string {
	var out strings.Builder
	b.runCommand(commandLine, &out)
	return strings.TrimSpace(out.String())
}

// hashOutput returns the SHA-256 of the stdout of commandLine, which must not be empty.
func (b *runner) hashOutput(commandLine command) string {
	hash := sha256.New()
	emptyDigest := hash.Sum(nil)
	b.runCommand(commandLine, hash)
	if slices.Equal(hash.Sum(nil), emptyDigest) {
		b.recordError(fmt.Errorf("%s printed no output", commandLine))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
