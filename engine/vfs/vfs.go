// Package vfs defines the file system interfaces, the Router that selects an implementation by URL scheme, and the
// helpers that work on all implementations.
//
// A path is a URL. One with no scheme is local.
// Errors match fs.ErrNotExist, fs.ErrExist and fs.ErrPermission.
package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/hferry/hferry/engine/hadoopconf"
)

// A Store is the part of a file system that an object store also provides. It is safe for concurrent use.
type Store interface {
	// GetCapabilities describes the file system of path, without contacting it.
	GetCapabilities(path string) Capabilities
	Open(path string) (Reader, error)
	// Create creates a file in an existing directory. It returns fs.ErrExist if path exists.
	Create(path string) (Writer, error)
	Stat(path string) (fs.FileInfo, error)
	// List returns the entries of dir, sorted bytewise by name, with symbolic links followed.
	List(dir string) ([]fs.FileInfo, error)
	RemoveAll(path string) error
}

// FS is a Store with directories, permissions and an atomic rename.
type FS interface {
	Store
	// Mkdir creates dir, whose parent must exist.
	Mkdir(dir string, perm fs.FileMode) error
	MkdirAll(dir string, perm fs.FileMode) error
	Chmod(path string, perm fs.FileMode) error
	// Rename replaces a file at to, but never a non-empty directory. It is atomic, and durable when it returns.
	Rename(from, to string) error
}

// Capabilities are the properties of a file system that stages depend on. All are false for an unsupported scheme.
type Capabilities struct {
	// Shared is set if all machines see the same files, so that tasks and region servers can use them.
	Shared bool
	// AtomicRename is set if Rename is supported. Staging and PendingFile require it.
	AtomicRename bool
	// HadoopOwnership is set if files belong to Hadoop users, who have home directories under /user, and if a region
	// server can access them as its caller.
	HadoopOwnership bool
	// Links is set if the operating system resolves the paths, so a file may be a stream or have several names.
	Links bool
	// Mounted is set if a mount table maps the paths to other file systems.
	Mounted bool
}

// A Reader is an open file. ReadAt is safe for concurrent use.
type Reader interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// A Writer is a new file. It is not buffered, and its data is durable once Close returns nil.
type Writer interface {
	io.WriteCloser
}

// Join appends names to dir. Unlike path.Join, it preserves the slashes of a URL.
func Join(dir string, names ...string) string {
	for _, name := range names {
		dir = strings.TrimSuffix(dir, "/") + "/" + name
	}
	return dir
}

// Split separates path into its scheme and authority, such as hdfs://nn:8020 or file://, and the remainder.
// system is empty if path has no scheme.
func Split(path string) (system, rest string) {
	match := schemePrefixPattern.FindStringSubmatch(path)
	if match == nil {
		return "", path
	}
	if match[1] != "" { // Hadoop's form with no authority: file:/tmp
		return match[1] + "://", path[len(match[1])+1:]
	}
	return match[0], path[len(match[0]):]
}

var schemePrefixPattern = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9+.-]*://[^/]*|(file|hdfs|viewfs):/)`)

// ReadFile returns a file's contents.
func ReadFile(fsys FS, path string) ([]byte, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteFile creates a new file that contains data.
func WriteFile(fsys FS, path string, data []byte) error {
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

// GetDefaultFS returns fs.defaultFS of site, in the form of Split's first result.
func GetDefaultFS(site hadoopconf.Config) string {
	name := cmp.Or(site.Get("fs.defaultFS"), site.Get("fs.default.name"), "file:///")
	system, _ := Split(name)
	return cmp.Or(system, "hdfs://"+name) // the deprecated form, HOST:PORT
}

// Exists reports whether path exists.
func Exists(fsys FS, path string) (bool, error) {
	_, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// IsSameFile reports whether the paths first and second name one file.
func IsSameFile(fsys FS, first, second string) bool {
	if first == second || !fsys.GetCapabilities(first).Links || !fsys.GetCapabilities(second).Links {
		return first == second
	}
	firstInfo, firstErr := fsys.Stat(first)
	secondInfo, secondErr := fsys.Stat(second)
	return firstErr == nil && secondErr == nil && os.SameFile(firstInfo, secondInfo)
}

// GetOwner returns the Hadoop user who owns a file, or "" on a file system without Capabilities.HadoopOwnership.
func GetOwner(info fs.FileInfo) string {
	if owned, ok := info.(interface{ Owner() string }); ok {
		return owned.Owner()
	}
	return ""
}

// IsOwnedBy reports whether a file belongs to hadoopUser or, if it is local, to the user of this process.
func IsOwnedBy(info fs.FileInfo, hadoopUser string) bool {
	if status, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(status.Uid) == os.Getuid()
	}
	return GetOwner(info) == hadoopUser
}
