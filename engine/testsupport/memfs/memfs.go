// Package memfs implements vfs.FS in memory, for tests.
package memfs

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hferry/hferry/engine/vfs"
)

// User owns all files.
const User = "tester"

// FS is one directory tree with the capabilities of HDFS. It ignores the scheme and authority of a path, except that
// it reports viewfs:// paths as mounted. It stores permissions, but does not enforce them.
type FS struct {
	mu   sync.Mutex
	root *node
}

type node struct {
	mode     fs.FileMode
	modified time.Time
	data     []byte
	children map[string]*node // nil for a file
}

// New returns an FS that has only its root directory.
func New() *FS { return &FS{root: newDirectory(0o777)} }

func newDirectory(perm fs.FileMode) *node {
	return &node{mode: fs.ModeDir | perm, modified: time.Now(), children: map[string]*node{}}
}

func splitNames(url string) []string {
	_, urlPath := vfs.Split(url)
	return strings.FieldsFunc(path.Clean("/"+urlPath), func(r rune) bool { return r == '/' })
}

// An entry is a name in a directory. Its node is nil if the name is unused.
type entry struct {
	parent *node
	name   string
	node   *node
}

// setNode links child into the parent directory, or unlinks the entry if child is nil.
func (e entry) setNode(child *node) {
	delete(e.parent.children, e.name)
	if child != nil {
		e.parent.children[e.name] = child
	}
	e.parent.modified = time.Now()
}

// findEntry resolves url. The caller holds f.mu.
func (f *FS) findEntry(url string) (entry, error) {
	current := entry{name: "/", node: f.root}
	for _, name := range splitNames(url) {
		if current.node == nil {
			return entry{}, fs.ErrNotExist
		}
		if !current.node.mode.IsDir() {
			return entry{}, syscall.ENOTDIR
		}
		current = entry{current.node, name, current.node.children[name]}
	}
	return current, nil
}

// withEntry calls operation with the entry of url, under f.mu.
func (f *FS) withEntry(op, url string, operation func(entry) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, err := f.findEntry(url)
	if err == nil {
		err = operation(e)
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: url, Err: err}
	}
	return nil
}

// withExisting is withEntry for a url that must exist.
func (f *FS) withExisting(op, url string, operation func(entry) error) error {
	return f.withEntry(op, url, func(e entry) error {
		if e.node == nil {
			return fs.ErrNotExist
		}
		return operation(e)
	})
}

func (f *FS) addNode(op, url string, child *node) error {
	return f.withEntry(op, url, func(e entry) error {
		if e.node != nil {
			return fs.ErrExist
		}
		e.setNode(child)
		return nil
	})
}

// GetCapabilities implements vfs.FS.
func (*FS) GetCapabilities(url string) vfs.Capabilities {
	isMounted := strings.HasPrefix(url, "viewfs://")
	return vfs.Capabilities{Shared: true, AtomicRename: true, HadoopOwnership: true, Mounted: isMounted}
}

// Open implements vfs.FS.
func (f *FS) Open(url string) (file vfs.Reader, err error) {
	err = f.withExisting("open", url, func(e entry) error {
		if e.node.mode.IsDir() {
			return syscall.EISDIR
		}
		file = reader{bytes.NewReader(e.node.data)}
		return nil
	})
	return file, err
}

// Create implements vfs.FS.
func (f *FS) Create(url string) (vfs.Writer, error) {
	file := &node{mode: 0o644, modified: time.Now()}
	if err := f.addNode("create", url, file); err != nil {
		return nil, err
	}
	return writer{f, file}, nil
}

// Stat implements vfs.FS.
func (f *FS) Stat(url string) (info fs.FileInfo, err error) {
	err = f.withExisting("stat", url, func(e entry) error {
		info = fileInfo{e.name, *e.node}
		return nil
	})
	return info, err
}

// List implements vfs.FS.
func (f *FS) List(url string) (infos []fs.FileInfo, err error) {
	err = f.withExisting("list", url, func(e entry) error {
		if !e.node.mode.IsDir() {
			return syscall.ENOTDIR
		}
		for _, name := range slices.Sorted(maps.Keys(e.node.children)) {
			infos = append(infos, fileInfo{name, *e.node.children[name]})
		}
		return nil
	})
	return infos, err
}

// Mkdir implements vfs.FS. It applies the umask 022.
func (f *FS) Mkdir(url string, perm fs.FileMode) error {
	return f.addNode("mkdir", url, newDirectory(perm&^0o022))
}

// MkdirAll implements vfs.FS. It applies the umask 022.
func (f *FS) MkdirAll(url string, perm fs.FileMode) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	directory := f.root
	for _, name := range splitNames(url) {
		if directory.children[name] == nil {
			entry{parent: directory, name: name}.setNode(newDirectory(perm &^ 0o022))
		}
		directory = directory.children[name]
		if !directory.mode.IsDir() {
			return &fs.PathError{Op: "mkdir", Path: url, Err: syscall.ENOTDIR}
		}
	}
	return nil
}

// Chmod implements vfs.FS.
func (f *FS) Chmod(url string, perm fs.FileMode) error {
	return f.withExisting("chmod", url, func(e entry) error {
		e.node.mode = e.node.mode.Type() | perm
		return nil
	})
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.withExisting("rename", from, func(source entry) error {
		destination, err := f.findEntry(to)
		if err != nil {
			return err
		}
		if existing := destination.node; existing != nil {
			if len(existing.children) > 0 || existing.mode.Type() != source.node.mode.Type() {
				return fs.ErrExist
			}
		}
		source.setNode(nil)
		destination.setNode(source.node)
		return nil
	})
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(url string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e, err := f.findEntry(url); err == nil && e.node != nil && e.parent != nil {
		e.setNode(nil)
	}
	return nil
}

type reader struct{ *bytes.Reader }

func (reader) Close() error { return nil }

type writer struct {
	fs   *FS
	file *node
}

func (w writer) Write(data []byte) (int, error) {
	w.fs.mu.Lock()
	defer w.fs.mu.Unlock()
	w.file.data = append(w.file.data, data...)
	w.file.modified = time.Now()
	return len(data), nil
}

func (writer) Close() error { return nil }

// A fileInfo is a copy of a node.
type fileInfo struct {
	name string
	node node
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return int64(len(i.node.data)) }
func (i fileInfo) Mode() fs.FileMode  { return i.node.mode }
func (i fileInfo) ModTime() time.Time { return i.node.modified }
func (i fileInfo) IsDir() bool        { return i.node.mode.IsDir() }
func (fileInfo) Sys() any             { return nil }
func (fileInfo) Owner() string        { return User }
