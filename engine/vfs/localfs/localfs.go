// Package localfs implements vfs.FS for this machine's file system.
package localfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// Driver serves file:// URLs and paths with no scheme.
var Driver = vfs.Driver{Schemes: []string{"file"}, New: func(vfs.Environment) vfs.Store { return FS{} }}

// FS implements vfs.FS and vfs.ModeFS.
type FS struct{}

// parseURL returns the operating system's path for url.
func parseURL(op, url string) (string, error) {
	name, isLocal := vfs.ToLocalPath(url)
	if isLocal {
		return name, nil
	}
	err := vfs.NewSchemeError(url)
	system, _ := vfs.Split(url)
	if host, ok := strings.CutPrefix(system, "file://"); ok {
		err = diag.Errorf("file:// paths cannot name a host, as %q does", host).
			WithHint("write file:///PATH, with three slashes")
	}
	return "", &fs.PathError{Op: op, Path: url, Err: err}
}

func updatePath(op, url string, update func(name string) error) error {
	name, err := parseURL(op, url)
	if err != nil {
		return err
	}
	return update(name)
}

func openFile(op, url string, flags int, mode fs.FileMode) (*os.File, error) {
	name, err := parseURL(op, url)
	if err != nil {
		return nil, err
	}
	return os.OpenFile(name, flags, mode)
}

// GetCapabilities implements vfs.FS.
func (FS) GetCapabilities(path string) vfs.Capabilities {
	_, isLocal := vfs.ToLocalPath(path)
	return vfs.Capabilities{AtomicRename: isLocal, Links: isLocal}
}

// Open implements vfs.FS.
func (FS) Open(path string) (vfs.Reader, error) {
	file, err := openFile("open", path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

const createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL

// Create implements vfs.FS.
func (FS) Create(path string) (vfs.Writer, error) {
	file, err := openFile("create", path, createFlags, 0o666)
	if err != nil {
		return nil, err
	}
	return syncedFile{file}, nil
}

// CreateWithMode implements vfs.ModeFS.
func (FS) CreateWithMode(path string, mode fs.FileMode) (vfs.Writer, error) {
	file, err := openFile("create", path, createFlags, mode)
	if err != nil {
		return nil, err
	}
	_ = file.Chmod(mode) // restores the bits that the umask cleared; some file systems have no modes
	return syncedFile{file}, nil
}

type syncedFile struct{ *os.File }

func (f syncedFile) Close() error { return errors.Join(f.Sync(), f.File.Close()) }

// Stat implements vfs.FS.
func (FS) Stat(path string) (fs.FileInfo, error) {
	name, err := parseURL("stat", path)
	if err != nil {
		return nil, err
	}
	return os.Stat(name)
}

// List implements vfs.FS.
func (FS) List(dir string) ([]fs.FileInfo, error) {
	name, err := parseURL("list", dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	infos := make([]fs.FileInfo, len(entries))
	for i, entry := range entries {
		if infos[i], err = os.Stat(filepath.Join(name, entry.Name())); err != nil {
			return nil, err
		}
	}
	return infos, nil
}

// Mkdir implements vfs.FS.
func (FS) Mkdir(dir string, perm fs.FileMode) error {
	return updatePath("mkdir", dir, func(name string) error { return os.Mkdir(name, perm) })
}

// MkdirAll implements vfs.FS.
func (FS) MkdirAll(dir string, perm fs.FileMode) error {
	return updatePath("mkdir", dir, func(name string) error { return os.MkdirAll(name, perm) })
}

// Chmod implements vfs.FS.
func (FS) Chmod(path string, perm fs.FileMode) error {
	return updatePath("chmod", path, func(name string) error { return os.Chmod(name, perm) })
}

// RemoveAll implements vfs.FS.
func (FS) RemoveAll(path string) error { return updatePath("remove", path, os.RemoveAll) }

// Rename implements vfs.FS.
func (FS) Rename(from, to string) error {
	source, sourceErr := parseURL("rename", from)
	destination, destinationErr := parseURL("rename", to)
	if err := cmp.Or(sourceErr, destinationErr); err != nil {
		return err
	}
	if err := os.Rename(source, destination); err != nil {
		return err
	}
	parent, _ := filepath.Split(destination) // filepath.Dir would clean "link/.." to another directory
	dir, err := os.Open(parent + ".")
	if err != nil {
		return err
	}
	return syncedFile{dir}.Close()
}
