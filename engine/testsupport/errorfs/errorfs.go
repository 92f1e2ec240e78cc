// Package errorfs wraps a file system so that its nth operation fails, for tests that inject a fault at each step of a
// job.
package errorfs

import (
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/hferry/hferry/engine/vfs"
)

// ErrInjected is the cause of every injected failure.
var ErrInjected = errors.New("injected fault")

// Mode is the type of the injected failure.
type Mode int

// The failure modes.
const (
	Once      Mode = iota // the operation has no effect, and later ones succeed
	LostReply             // the operation takes effect, but returns an error
	Crash                 // it and all later operations have no effect, as if the process had been killed
)

// An FS counts operations, including those on open files, and fails the nth.
type FS struct {
	inner          vfs.FS
	remainingCount atomic.Int64
	mode           Mode
}

// New returns an FS whose nth operation, counted from 1, fails.
func New(inner vfs.FS, n int, mode Mode) *FS {
	f := &FS{inner: inner, mode: mode}
	f.remainingCount.Store(int64(n))
	return f
}

// Failed reports whether the nth operation was reached. A sweep ends at the first n for which it is false.
func (f *FS) Failed() bool { return f.remainingCount.Load() <= 0 }

func (f *FS) runOperation(op, path string, operation func() error) error {
	remainingCount := f.remainingCount.Add(-1)
	if remainingCount > 0 || remainingCount < 0 && f.mode != Crash {
		return operation()
	}
	if f.mode == LostReply {
		_ = operation()
	}
	return &fs.PathError{Op: op, Path: path, Err: ErrInjected}
}

func runQuery[T any](f *FS, op, path string, operation func() (T, error)) (T, error) {
	var result, zero T
	err := f.runOperation(op, path, func() (err error) {
		result, err = operation()
		return err
	})
	if errors.Is(err, ErrInjected) {
		return zero, err
	}
	return result, err
}

// GetCapabilities implements vfs.FS. It is not counted.
func (f *FS) GetCapabilities(path string) vfs.Capabilities { return f.inner.GetCapabilities(path) }

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.Reader, error) {
	file, err := runQuery(f, "open", path, func() (vfs.Reader, error) { return f.inner.Open(path) })
	if err != nil {
		return nil, err
	}
	return reader{file, f, path}, nil
}

// Create implements vfs.FS.
func (f *FS) Create(path string) (vfs.Writer, error) {
	file, err := runQuery(f, "create", path, func() (vfs.Writer, error) { return f.inner.Create(path) })
	if err != nil {
		return nil, err
	}
	return writer{file, f, path}, nil
}

// Stat implements vfs.FS.
func (f *FS) Stat(path string) (fs.FileInfo, error) {
	return runQuery(f, "stat", path, func() (fs.FileInfo, error) { return f.inner.Stat(path) })
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]fs.FileInfo, error) {
	return runQuery(f, "list", dir, func() ([]fs.FileInfo, error) { return f.inner.List(dir) })
}

// Mkdir implements vfs.FS.
func (f *FS) Mkdir(dir string, perm fs.FileMode) error {
	return f.runOperation("mkdir", dir, func() error { return f.inner.Mkdir(dir, perm) })
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(dir string, perm fs.FileMode) error {
	return f.runOperation("mkdir", dir, func() error { return f.inner.MkdirAll(dir, perm) })
}

// Chmod implements vfs.FS.
func (f *FS) Chmod(path string, perm fs.FileMode) error {
	return f.runOperation("chmod", path, func() error { return f.inner.Chmod(path, perm) })
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.runOperation("rename", from, func() error { return f.inner.Rename(from, to) })
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(path string) error {
	return f.runOperation("remove", path, func() error { return f.inner.RemoveAll(path) })
}

type reader struct {
	vfs.Reader
	fs   *FS
	path string
}

func (r reader) Read(b []byte) (int, error) {
	return runQuery(r.fs, "read", r.path, func() (int, error) { return r.Reader.Read(b) })
}

func (r reader) ReadAt(b []byte, offset int64) (int, error) {
	return runQuery(r.fs, "read", r.path, func() (int, error) { return r.Reader.ReadAt(b, offset) })
}

type writer struct {
	inner vfs.Writer
	fs    *FS
	path  string
}

func (w writer) Write(b []byte) (int, error) {
	return runQuery(w.fs, "write", w.path, func() (int, error) { return w.inner.Write(b) })
}

// Close closes the underlying file even if it injects a failure.
func (w writer) Close() error {
	err := w.inner.Close()
	return w.fs.runOperation("close", w.path, func() error { return err })
}
