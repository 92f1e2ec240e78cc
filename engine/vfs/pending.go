package vfs

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"

	"github.com/hferry/hferry/lua/diag"
)

const writeBufferSize = 256 << 10

// PendingOptions configures a PendingFile. The zero value replaces an existing file and keeps its mode.
type PendingOptions struct {
	// Mode, if not 0, is the file's permissions. It applies before any data is written.
	Mode fs.FileMode
	// KeepPrevious makes Commit rename an existing non-empty file to PATH.1, or to the next unused number.
	KeepPrevious bool
	// TempPath is the file's path until Commit; the default is a hidden name in the destination's directory.
	// It is for directories that hferry owns: if it is set, the destination is not checked for links or devices.
	TempPath string
}

// A PendingFile is written under a temporary name, which Commit atomically renames to the destination.
//
// If the destination is a symbolic link, its target is replaced. A pipe, a device or a file descriptor such as
// /dev/stdout is written directly. A PendingFile is not safe for concurrent use.
type PendingFile struct {
	fs           FS
	options      PendingOptions
	path         string // the argument of CreatePending
	destination  string // path with symbolic links resolved
	tempPath     string // empty for a stream, and after Commit or Abort
	previousPath string
	file         io.WriteCloser // nil after Close
	err          error          // the first failure, which prevents Commit
}

// CreatePending creates a PendingFile for the path name. The caller must call Commit or Abort, and may defer Abort.
func CreatePending(fsys FS, name string, options PendingOptions) (*PendingFile, error) {
	p := &PendingFile{fs: fsys, options: options, path: name, destination: name, tempPath: options.TempPath}
	if options.TempPath == "" {
		if err := p.resolveDestination(); err != nil {
			return nil, err
		}
	}
	var err error
	switch {
	case p.tempPath == "":
		p.file, err = os.OpenFile(p.destination, os.O_WRONLY|os.O_APPEND, 0)
	case p.options.Mode != 0:
		p.file, err = createWithMode(fsys, p.tempPath, p.options.Mode)
	default:
		p.file, err = fsys.Create(p.tempPath)
	}
	if err != nil {
		return nil, p.wrapError(err)
	}
	return p, nil
}

// resolveDestination sets destination, tempPath unless the destination is a stream, and the default mode.
func (p *PendingFile) resolveDestination() error {
	info, err := p.fs.Stat(p.path)
	if (err == nil || errors.Is(err, fs.ErrNotExist)) && !p.fs.GetCapabilities(p.path).AtomicRename {
		return diag.Errorf("can't write %s: its file system has no atomic rename", p.path).
			WithHint("use a local path or hdfs://")
	}
	exists := err == nil
	if exists && info.IsDir() {
		return diag.Errorf("%s is a directory", p.path).WithHint("name a file")
	}
	if p.fs.GetCapabilities(p.path).Links {
		name, _ := ToLocalPath(p.path)
		if IsStream(name) {
			p.destination = name
			return nil
		}
		p.destination, _, err = resolveSymlinks(name)
		if err != nil {
			return p.wrapError(err)
		}
	}
	if exists && p.options.Mode == 0 {
		p.options.Mode = info.Mode().Perm()
	}
	directory, base := path.Split(p.destination)
	p.tempPath = directory + "." + base + "." + rand.Text()[:8]
	return nil
}

// A ModeFS is an FS that can set a file's mode as it creates the file. With a later Chmod, another local user
// could open the file in between, and read from that descriptor afterwards.
type ModeFS interface {
	CreateWithMode(path string, mode fs.FileMode) (Writer, error)
}

func createWithMode(fsys FS, name string, mode fs.FileMode) (Writer, error) {
	if creator, ok := fsys.(ModeFS); ok {
		return creator.CreateWithMode(name, mode)
	}
	file, err := fsys.Create(name)
	if err != nil {
		return nil, err
	}
	if err := fsys.Chmod(name, mode); err != nil {
		return nil, cmp.Or(err, file.Close(), fsys.RemoveAll(name))
	}
	return file, nil
}

// wrapError replaces the temporary name in a path error with the caller's path. Other errors are returned unchanged.
func (p *PendingFile) wrapError(err error) error {
	pathError, ok := errors.AsType[*fs.PathError](err)
	if !ok || p.options.TempPath != "" {
		return err
	}
	return diag.Errorf("can't write %s: %w", p.path, pathError.Err).
		WithHint("check that its directory exists, is writable and has free space")
}

// Write implements io.Writer. It is not buffered.
func (p *PendingFile) Write(data []byte) (int, error) {
	if p.file == nil || p.err != nil {
		return 0, cmp.Or(p.err, fs.ErrClosed)
	}
	n, err := p.file.Write(data)
	p.err = p.wrapError(err)
	return n, p.err
}

// WriteAll calls write with a buffered writer, and then closes the file. It does not commit it.
func (p *PendingFile) WriteAll(write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(p, writeBufferSize)
	p.err = write(buffered)
	if p.err == nil {
		p.err = buffered.Flush()
	}
	return p.Close()
}

// Close makes the data durable under the temporary name, and returns the file's first error.
func (p *PendingFile) Close() error {
	if p.file != nil {
		p.err = cmp.Or(p.err, p.wrapError(p.file.Close()))
		p.file = nil
	}
	return p.err
}

// Commit closes the file and renames it to the destination. It fails after a failed write or Abort.
// It does nothing if p is nil or already committed.
func (p *PendingFile) Commit() error {
	if p == nil {
		return nil
	}
	if err := p.Close(); err != nil || p.tempPath == "" {
		return err
	}
	if p.options.KeepPrevious {
		if err := p.renamePrevious(); err != nil {
			return p.wrapError(err)
		}
	}
	if err := p.fs.Rename(p.tempPath, p.destination); err != nil {
		return p.wrapError(err)
	}
	p.tempPath = ""
	return nil
}

// renamePrevious renames a non-empty file at the destination to the first unused numbered suffix.
func (p *PendingFile) renamePrevious() error {
	info, err := p.fs.Stat(p.destination)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	candidate := ""
	for suffix := 1; err == nil; suffix++ {
		candidate = p.destination + "." + strconv.Itoa(suffix)
		_, err = p.fs.Stat(candidate)
	}
	if candidate == "" || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := p.fs.Rename(p.destination, candidate); err != nil {
		return err
	}
	p.previousPath = candidate
	return nil
}

// PreviousPath returns the path to which Commit renamed an existing file under KeepPrevious, or "".
func (p *PendingFile) PreviousPath() string {
	if p == nil {
		return ""
	}
	return p.previousPath
}

// Abort removes the temporary file. It does nothing if p is nil or already committed.
func (p *PendingFile) Abort() {
	if p == nil {
		return
	}
	_ = p.Close() // the caller reports the error that caused the abort
	if p.tempPath != "" {
		_ = p.fs.RemoveAll(p.tempPath)
		p.tempPath = ""
		p.err = cmp.Or(p.err, fs.ErrClosed)
	}
}

// WriteAtomically creates the file name with the contents that write produces, or leaves the destination unchanged.
func WriteAtomically(fsys FS, name string, options PendingOptions, write func(io.Writer) error) error {
	file, err := CreatePending(fsys, name, options)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := file.WriteAll(write); err != nil {
		return err
	}
	return file.Commit()
}
