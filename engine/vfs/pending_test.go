package vfs_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
)

func writePending(t *testing.T, name, contents string, options vfs.PendingOptions) *vfs.PendingFile {
	t.Helper()
	file, err := vfs.CreatePending(localfs.FS{}, name, options)
	requireNoError(t, err)
	defer file.Abort()
	_, err = io.WriteString(file, contents)
	requireNoError(t, err)
	requireNoError(t, file.Commit())
	return file
}

func assertContents(t *testing.T, name, expected string) {
	t.Helper()
	actual, err := os.ReadFile(name)
	if err != nil || string(actual) != expected {
		t.Errorf("%s contains %q (error %v), expected %q", name, actual, err, expected)
	}
}

func assertMode(t *testing.T, name string, expected fs.FileMode) {
	t.Helper()
	info, err := os.Stat(name)
	requireNoError(t, err)
	if info.Mode().Perm() != expected {
		t.Errorf("%s has mode %v, expected %v", name, info.Mode().Perm(), expected)
	}
}

func TestPendingFileReplacesUnderDevShm(t *testing.T) {
	directory, err := os.MkdirTemp("/dev/shm", "hferry-test")
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(directory)
	writePending(t, directory+"/out", "first", vfs.PendingOptions{})
	writePending(t, directory+"/out", "second", vfs.PendingOptions{})
	assertContents(t, directory+"/out", "second")
}

func TestPendingFileReplacesSymlinkTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.MkdirAll("data/links", 0o777))
	requireNoError(t, os.Symlink("data/links", "alias"))
	requireNoError(t, os.Symlink("../target", "data/links/inner"))
	requireNoError(t, os.Symlink("alias/inner", "outer"))
	for _, contents := range []string{"dangling link", "existing target"} {
		writePending(t, "outer", contents, vfs.PendingOptions{})
		assertContents(t, "data/target", contents)
		assertContents(t, "outer", contents)
	}
	requireNoError(t, os.Symlink("loop", "loop"))
	if _, err := vfs.CreatePending(localfs.FS{}, "loop", vfs.PendingOptions{}); err == nil {
		t.Error("CreatePending accepted a symbolic link loop, expected an error")
	}
}

func TestPendingFileAppendsToDescriptor(t *testing.T) {
	redirected, err := os.Create(t.TempDir() + "/log")
	requireNoError(t, err)
	defer redirected.Close()
	_, err = redirected.WriteString("before,")
	requireNoError(t, err)
	writePending(t, fmt.Sprint("/dev/fd/", redirected.Fd()), "after", vfs.PendingOptions{KeepPrevious: true})
	assertContents(t, redirected.Name(), "before,after")
}

func TestPendingFileMode(t *testing.T) {
	name := t.TempDir() + "/out"
	file, err := vfs.CreatePending(localfs.FS{}, name, vfs.PendingOptions{Mode: 0o600})
	requireNoError(t, err)
	tempPaths, err := filepath.Glob(filepath.Dir(name) + "/.out.*")
	requireNoError(t, err)
	assertMode(t, tempPaths[0], 0o600)
	requireNoError(t, file.Commit())
	writePending(t, name, "replaced", vfs.PendingOptions{})
	assertMode(t, name, 0o600)
}

func TestPendingFileKeepsPrevious(t *testing.T) {
	t.Chdir(t.TempDir())
	steps := []struct{ contents, previousPath string }{{"", ""}, {"a", ""}, {"b", "out.1"}, {"c", "out.2"}}
	for _, step := range steps {
		actual := writePending(t, "out", step.contents, vfs.PendingOptions{KeepPrevious: true}).PreviousPath()
		if actual != step.previousPath {
			t.Errorf("PreviousPath() = %q, expected %q", actual, step.previousPath)
		}
	}
	assertContents(t, "out.1", "a")
	assertContents(t, "out.2", "b")
	assertContents(t, "out", "c")
}

func TestPendingFileIsNotCommittedAfterFailure(t *testing.T) {
	directory := t.TempDir()
	writePending(t, directory+"/out", "old", vfs.PendingOptions{})
	file, err := vfs.CreatePending(localfs.FS{}, directory+"/out", vfs.PendingOptions{KeepPrevious: true})
	requireNoError(t, err)
	_ = file.WriteAll(func(io.Writer) error { return io.ErrUnexpectedEOF })
	if err := file.Commit(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("Commit() = %v, expected the write error", err)
	}
	file.Abort()
	assertContents(t, directory+"/out", "old")
	if entries, _ := os.ReadDir(directory); len(entries) != 1 {
		t.Errorf("directory entries after Abort are %v, expected only out", entries)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
