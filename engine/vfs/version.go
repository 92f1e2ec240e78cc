package vfs

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/hferry/hferry/lua/diag"
)

// ErrChanged reports that a file no longer has the Version with which it was planned.
var ErrChanged = diag.Errorf("the file changed while it was read").
	WithHint("run the command again when its writer has finished, or read a copy")

// A Version identifies the contents of a file.
type Version struct {
	Size     int64
	Modified int64 // nanoseconds since 1970
}

// VersionOf returns the Version that info describes.
func VersionOf(info fs.FileInfo) Version { return Version{info.Size(), info.ModTime().UnixNano()} }

// ReadVersion calls read with an FS in which path has the expected Version, and returns ErrChanged if it changes.
// That error replaces the one from read, which may be a parse error that the change caused.
//
// A local file is checked after every read, so no data of another version is returned, and it may be renamed or
// removed once it is open. A RemoteReader is checked when it is opened, and again after read returns.
func ReadVersion(fsys FS, path string, expected Version, read func(FS) error) error {
	checked := &versionedFS{FS: fsys, path: path, expected: expected}
	err := read(checked)
	if checked.changed.Load() {
		return &fs.PathError{Op: "read", Path: path, Err: ErrChanged}
	}
	remote := checked.remote.Load()
	if remote == nil {
		return err
	}
	checkErr := checked.checkVersion((*remote).StatCurrent)
	if checkErr != nil && (err == nil || errors.Is(checkErr, ErrChanged)) {
		return &fs.PathError{Op: "read", Path: path, Err: checkErr}
	}
	return err
}

// A RemoteReader is a Reader whose file can be replaced or appended to, but not overwritten in place.
type RemoteReader interface {
	// StatCurrent returns the current status of the reader's path. It may be called after Close.
	StatCurrent() (fs.FileInfo, error)
}

type versionedFS struct {
	FS
	path     string
	expected Version
	changed  atomic.Bool
	remote   atomic.Pointer[RemoteReader]
}

func (v *versionedFS) checkVersion(stat func() (fs.FileInfo, error)) error {
	info, err := stat()
	if errors.Is(err, fs.ErrNotExist) || err == nil && VersionOf(info) != v.expected {
		v.changed.Store(true)
		return ErrChanged
	}
	return err
}

func (v *versionedFS) Open(path string) (Reader, error) {
	file, err := v.FS.Open(path)
	if path != v.path {
		return file, err
	}
	if err != nil {
		v.changed.CompareAndSwap(false, errors.Is(err, fs.ErrNotExist))
		return nil, err
	}
	stat := func() (fs.FileInfo, error) { return v.Stat(path) }
	switch opened := file.(type) {
	case *os.File:
		stat = opened.Stat
		file = versionedFile{Reader: opened, checkVersion: func() error { return v.checkVersion(opened.Stat) }}
	case RemoteReader:
		stat = opened.StatCurrent
		v.remote.Store(&opened)
	}
	if err := v.checkVersion(stat); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return file, nil
}

// A versionedFile calls checkVersion after each read.
type versionedFile struct {
	Reader
	checkVersion func() error
}

func (f versionedFile) Read(buffer []byte) (int, error) {
	return f.checkRead(f.Reader.Read(buffer))
}

func (f versionedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	return f.checkRead(f.Reader.ReadAt(buffer, offset))
}

func (f versionedFile) checkRead(n int, readErr error) (int, error) {
	if err := f.checkVersion(); err != nil {
		return 0, err
	}
	return n, readErr
}
