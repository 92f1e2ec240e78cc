// Package testcluster provides tests with a real HDFS and HBase on loopback, and with HBase's own client and reader.
// The tests of a package share one lab per Options value, so each needs unique table names. A lab that a test started
// exits with the test binary, even after a crash. engine/lab/README.md lists the commands.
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
	"testing"
)

// Options selects the configuration of a lab.
type Options struct {
	YARN, Kerberos bool
	HA             bool     // HDFS is the name service hdfs://lab
	Standalone     bool     // HBase is on file://
	DataNodes      bool     // four DataNodes, and blocks of 1 MiB with three replicas
	TLS            bool     // HBase accepts only mutual TLS
	Quotas         bool     // hbase.quota.enabled
	Ranger         bool     // a Ranger-like authorizer
	Settings       []string // KEY=VALUE, for the site files
}

func (o Options) formatArgs() []string {
	var args []string
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"--yarn", o.YARN}, {"--kerberos", o.Kerberos}, {"--ha", o.HA}, {"--standalone", o.Standalone},
		{"--datanodes", o.DataNodes}, {"--tls", o.TLS}, {"--quotas", o.Quotas}, {"--ranger", o.Ranger},
	} {
		if flag.set {
			args = append(args, flag.name)
		}
	}
	return append(args, o.Settings...)
}

// Principal is the ordinary user of a lab with Kerberos.
const Principal = "etl@LAB.TEST"

// A Lab is a running cluster. It is safe for concurrent use.
type Lab struct {
	home string
	port int
	user string
}

// Start returns a running lab for options, starting one if needed. It skips the test if Java or Maven is missing.
func Start(t testing.TB, options Options) *Lab {
	t.Helper()
	return acquireLab(t, options.formatArgs())
}

// StartHFileChecker returns a lab with no cluster, which starts quickly and supports only the commands hfile, java and
// classpath.
func StartHFileChecker(t testing.TB) *Lab {
	t.Helper()
	return acquireLab(t, []string{noClusterFlag})
}

// RequirePrograms skips the test unless all the programs are on PATH. Under CI=true it fails the test instead.
func RequirePrograms(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "this test needs "+program+", which is not installed")
		}
	}
}

// Skip skips a test that this machine cannot run. Under CI=true it fails the test instead.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and under CI=true no test may be skipped", reason)
	}
	t.Skip("SKIPPED: " + reason)
}

// ConfDir returns the directory of the site files.
func (l *Lab) ConfDir() string { return filepath.Join(l.home, "conf") }

// ZooKeeper returns HOST:PORT.
func (l *Lab) ZooKeeper() string { return "127.0.0.1:" + strconv.Itoa(l.port+1) }

// NameNode returns HOST:PORT.
func (l *Lab) NameNode() string { return "127.0.0.1:" + strconv.Itoa(l.port) }

// Keytab returns the path of the keytab of etl, hbase or hdfs.
func (l *Lab) Keytab(user string) string { return filepath.Join(l.home, "keytabs", user+".keytab") }

// TicketCache returns the path of a ticket cache of Principal.
func (l *Lab) TicketCache() string { return filepath.Join(l.home, "keytabs", "etl.ccache") }

// BinDir returns the directory of the hadoop and mapred commands.
func (l *Lab) BinDir() string { return filepath.Join(l.home, "bin") }

// Env returns the NAME=VALUE pairs that configure a client for this lab, without credentials or PATH.
func (l *Lab) Env() []string {
	env := []string{"HBASE_CONF_DIR=" + l.ConfDir(), "HADOOP_CONF_DIR=" + l.ConfDir()}
	if _, err := os.Stat(l.Keytab("etl")); err == nil {
		env = append(env, "KRB5_CONFIG="+filepath.Join(l.ConfDir(), "krb5.conf"),
			"LAB_KEYTAB="+l.Keytab("etl"), "LAB_CCACHE="+l.TicketCache(), "LAB_PRINCIPAL="+Principal)
	}
	return env
}

// Setenv sets Env in this process for the duration of the test.
func (l *Lab) Setenv(t testing.TB) {
	for _, pair := range l.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// WithUser returns the same lab with another user for the commands fs and java.
func (l *Lab) WithUser(user string) *Lab { return &Lab{l.home, l.port, user} }

// Run executes a lab command and returns its output. An error fails the test.
func (l *Lab) Run(t testing.TB, args ...string) string {
	t.Helper()
	return l.RunWithStdin(t, "", args...)
}

// RunWithStdin is Run with standard input, as put needs.
func (l *Lab) RunWithStdin(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	out, err := l.Exec(".", stdin, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Exec executes a lab command in the working directory dir, and may be called from any goroutine.
func (l *Lab) Exec(dir, stdin string, args ...string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	run := l.sendRequest
	if args[0] == "java" || args[0] == "classpath" || args[0] == "hadoop" {
		run = l.runScript
	}
	out, err := run(dir, stdin, args)
	if err != nil {
		return out, fmt.Errorf("lab %s: %w", strings.Join(args, " "), err)
	}
	return out, nil
}

func (l *Lab) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(scriptPath, args...)
	cmd.Env = append(os.Environ(), "LAB_HOME="+l.home, "LAB_PORT="+strconv.Itoa(l.port), "LAB_USER="+l.user)
	return cmd
}

func (l *Lab) runScript(dir, stdin string, args []string) (string, error) {
	var stderr bytes.Buffer
	cmd := l.newCommand(args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, &stderr)
	}
	return string(out), err
}

// sendRequest executes a command in the lab's JVM. Control.java describes the protocol.
func (l *Lab) sendRequest(dir, stdin string, args []string) (string, error) {
	ready, err := os.ReadFile(filepath.Join(l.home, "ready"))
	if err != nil {
		return "", err
	}
	port, secret, _ := strings.Cut(strings.TrimSpace(string(ready)), " ")
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	fields := append(append([]string{secret, dir, l.user, strconv.Itoa(len(args))}, args...), stdin, "")
	if _, err := io.WriteString(conn, strings.Join(fields, "\x00")); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	if err != nil {
		return "", err
	}
	status, out, _ := strings.Cut(string(reply), "\n")
	if status != "ok" {
		return out, errors.New("failed:\n" + truncateToTail(out))
	}
	return out, nil
}

func truncateToTail(text string) string { return text[max(0, len(text)-6000):] }
