package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

const exampleCell = "1004\tinfo:city\tBuenos Aires\n"

// TestInstall runs each installation method of the README on a clone of the working tree.
func TestInstall(t *testing.T) {
	testcluster.RequirePrograms(t, "go", "git", "bash", "tar")
	checkout, err := filepath.Abs(repositoryRoot)
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	clone := filepath.Join(home, "clone")
	runBash(t, home, `git init -q --bare origin
		origin() { git --git-dir=origin --work-tree="$1" -c user.name=test -c user.email=test@example.org "${@:2}"; }
		origin "$1" add -A
		origin "$1" commit -q --no-verify --no-gpg-sign -m test
		git clone -q "file://$PWD/origin" clone`, checkout)

	t.Run("go run", func(t *testing.T) {
		if out := runBash(t, clone, findReadmeCommand(t, "go run ")); !strings.Contains(out, exampleCell) {
			t.Errorf("the README's example printed:\n%s\nexpected the cell %q", out, exampleCell)
		}
	})
	t.Run("go install", func(t *testing.T) {
		runBash(t, clone,
			`export GOBIN=$1 GOFLAGS="$(go env GOFLAGS) -buildvcs=true"; `+findReadmeCommand(t, "go install "),
			filepath.Join(home, "bin"))
		revision := runBash(t, clone, "git rev-parse HEAD")[:12]
		checkInstalled(t, filepath.Join(home, "bin", "hferry"), filepath.Join(clone, "scripts", "examples"), revision)
	})
	t.Run("archive", func(t *testing.T) {
		runBash(t, clone, `.ci/release v1.2.3 "$1"`, runtime.GOOS+"/"+runtime.GOARCH)
		name := "hferry-v1.2.3-" + runtime.GOOS + "-" + runtime.GOARCH
		archive := filepath.Join(clone, "dist", name+".tar.gz")
		expected := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(readText(t, archive))), name)
		checksums := readText(t, filepath.Join(clone, "dist", "hferry-v1.2.3-checksums.txt"))
		if checksums != expected {
			t.Errorf("the checksums are %q, expected %q", checksums, expected)
		}
		runBash(t, home, `tar -xzf "$1"`, archive)
		checkInstalled(t, filepath.Join(home, name, "hferry"), filepath.Join(home, name, "examples"), "hferry v1.2.3 (")
	})
}

// checkInstalled runs the example and a bundled job, in an empty directory and with an empty environment.
func checkInstalled(t *testing.T, program, examples, version string) {
	t.Helper()
	out := runBash(t, t.TempDir(), `cp "$2"/behavior.* .
		env -i "$1" --version
		env -i "$1" run behavior.lua behavior.txt --out out
		env -i "$1" run @copy-table hfiles:out --out copy
		env -i "$1" scan hfiles:copy`, program, examples)
	if !strings.Contains(out, version) || !strings.Contains(out, exampleCell) {
		t.Errorf("expected the version %q and the cell %q in:\n%s", version, exampleCell, out)
	}
}

func TestReadmeTestCommandMatchesCI(t *testing.T) {
	if command := findReadmeCommand(t, "go test "); !strings.Contains(readText(t, repositoryRoot+"/.ci/run"),
		"\n"+command+"\n") {
		t.Errorf(".ci/run does not contain the expected line %q", command)
	}
}

func findReadmeCommand(t *testing.T, prefix string) string {
	t.Helper()
	for line := range strings.Lines(readText(t, repositoryRoot+"/README.md")) {
		if strings.HasPrefix(line, prefix) {
			return strings.TrimSpace(line)
		}
	}
	t.Fatalf("no line of the README starts with %q", prefix)
	return ""
}

// runBash runs commands that must succeed, and returns their standard output.
func runBash(t *testing.T, dir, commands string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("bash", append([]string{"-ec", commands, "bash"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	for _, pair := range os.Environ() {
		if !strings.HasPrefix(pair, "GIT_") { // a Git hook that runs the tests sets these for the real repository
			cmd.Env = append(cmd.Env, pair)
		}
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("bash commands %q returned error %v, expected nil; stderr:\n%s", commands, err, &stderr)
	}
	return string(out)
}
