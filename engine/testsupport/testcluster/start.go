package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	defaultPort   = 21000
	portsPerLab   = 10
	maxLabs       = 10
	startTimeout  = 8 * time.Minute // the first start downloads HBase
	noClusterFlag = "--no-cluster"
)

// An instance is a lab that this process has found or started.
type instance struct {
	lab   *Lab
	err   error
	stdin io.Closer // the JVM's standard input, if this process started it; the JVM halts at EOF
}

var process struct {
	sync.Mutex
	labs       map[string]*instance
	sharedLock *os.File // held while tests use a lab that other processes may use
	userCount  int
}

// scriptPath is resolved at initialization, before a test can change the working directory.
var scriptPath = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, "engine", "lab", "lab")
}()

var hasJDK = sync.OnceValue(func() bool { return exec.Command(scriptPath, "jdk").Run() == nil })

func getBasePort() int {
	if port, err := strconv.Atoi(os.Getenv("LAB_PORT")); err == nil {
		return port
	}
	return defaultPort
}

func newLab(port int) *Lab {
	return &Lab{home: fmt.Sprintf("/tmp/hferry-lab-%d-%d", os.Getuid(), port), port: port}
}

func acquireLab(t testing.TB, args []string) *Lab {
	t.Helper()
	RequirePrograms(t, "mvn")
	if !hasJDK() {
		Skip(t, "this test needs a JDK 17 for HBase, which is not installed")
	}
	process.Lock()
	defer process.Unlock()
	kind := strings.Join(args, " ")
	labInstance := process.labs[kind]
	if labInstance == nil {
		labInstance = findRunningLab(kind)
		if labInstance == nil {
			labInstance = launchLab(args)
		}
		if process.labs == nil {
			process.labs = map[string]*instance{}
		}
		process.labs[kind] = labInstance
	}
	if labInstance.err != nil {
		t.Fatalf("the lab did not start (kind %q): %v", kind, labInstance.err)
	}
	if labInstance.stdin == nil && kind != noClusterFlag {
		lockSharedLabs(t)
	}
	return labInstance.lab
}

// lockSharedLabs excludes other test binaries until the test ends, because they might stop a server or drop a table.
func lockSharedLabs(t testing.TB) {
	if process.userCount == 0 {
		var err error
		if process.sharedLock, err = lockFile(newLab(getBasePort()).home+".turn", 0); err != nil {
			t.Fatal(err)
		}
	}
	process.userCount++
	t.Cleanup(func() {
		process.Lock()
		defer process.Unlock()
		process.userCount--
		if process.userCount == 0 {
			process.sharedLock.Close()
		}
	})
}

func lockFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// findRunningLab looks for a lab that `lab up` started. Only those have a pid file.
func findRunningLab(kind string) *instance {
	for i := range maxLabs {
		l := newLab(getBasePort() + i*portsPerLab)
		runningKind, err := os.ReadFile(filepath.Join(l.home, "kind"))
		if err != nil || !l.isDetached() {
			continue
		}
		if runningKind := strings.TrimSpace(string(runningKind)); runningKind == kind || runningKind == "" &&
			kind == noClusterFlag {
			if _, err := l.sendRequest("/", "", []string{"hfile"}); err == nil {
				return &instance{lab: l}
			}
		}
	}
	return nil
}

func (l *Lab) isDetached() bool {
	text, _ := os.ReadFile(filepath.Join(l.home, "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return err == nil && syscall.Kill(pid, 0) == nil
}

func (l *Lab) hasFreePorts() bool {
	for port := l.port; port < l.port+portsPerLab; port++ {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

// launchLab starts a lab on the first free block of ports.
func launchLab(args []string) *instance {
	for i := range maxLabs {
		l := newLab(getBasePort() + i*portsPerLab)
		portLock, err := lockFile(l.home+".lock", syscall.LOCK_NB)
		if err != nil {
			continue
		}
		if l.isDetached() || !l.hasFreePorts() {
			portLock.Close()
			continue
		}
		stdin, err := l.startAttached(args, portLock)
		portLock.Close()
		return &instance{l, err, stdin}
	}
	return &instance{err: fmt.Errorf("no block of ten free ports at or above %d; set LAB_PORT", getBasePort())}
}

// startAttached starts the JVM, which inherits portLock and holds it until it exits.
func (l *Lab) startAttached(args []string, portLock *os.File) (io.Closer, error) {
	if err := os.RemoveAll(l.home); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd := l.newCommand(append([]string{"attached"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, []*os.File{portLock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it survives SIGINT and deletes its data
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-exited:
			log, _ := os.ReadFile(filepath.Join(l.home, "log"))
			return nil, fmt.Errorf("%w\n%s%s", err, truncateToTail(output.String()), truncateToTail(string(log)))
		case <-time.After(50 * time.Millisecond):
		}
		if _, err := os.Stat(filepath.Join(l.home, "ready")); err == nil {
			return stdin, nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(l.home, "log"))
	return nil, errors.Join(fmt.Errorf("not ready after %v\n%s", startTimeout, truncateToTail(string(log))),
		stdin.Close())
}

// Stop terminates a lab that this process started. A later Start with the same options starts a new one.
func (l *Lab) Stop() {
	process.Lock()
	defer process.Unlock()
	for kind, running := range process.labs {
		if running.stdin != nil && running.lab.home == l.home {
			running.stdin.Close()
			delete(process.labs, kind)
		}
	}
}
