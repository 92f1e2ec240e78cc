package vfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

// A Driver registers a file system for some URL schemes.
type Driver struct {
	Schemes []string
	// New must not perform I/O. The Store receives complete URLs. It may also implement FS, ModeFS, PlacementFS,
	// MountFS, TokenFS and a Close method.
	New func(Environment) Store
}

// An Environment holds the dependencies that NewRouter passes to Driver.New.
type Environment struct {
	// Context bounds waits and retries. After it is cancelled, an operation gets only a short grace period, which is
	// enough for cleanup on a file system that responds.
	Context          context.Context
	GetSite          func() (hadoopconf.Config, error)
	GetLogin         func() (*kerberos.Login, error)
	GetTempDirectory func() string
	// Tokens, if set, is used when GetLogin returns a kerberos.NoTicketError.
	Tokens credentials.Source
	// Files serves all schemes, for the targets of mount points. NewRouter sets it.
	Files FS
}

// A MountFS is a Store with Capabilities.Mounted paths.
type MountFS interface {
	// ResolveURL returns the target of a mounted url. Any other url is returned unchanged.
	ResolveURL(url string) (string, error)
}

// A Router is the FS that dispatches each operation by the scheme of its path. On a Store that is not an FS,
// Mkdir, MkdirAll and Chmod do nothing, and Rename returns errors.ErrUnsupported.
type Router struct {
	stores map[string]Store // by scheme
}

// NewRouter returns a Router, which must be closed.
func NewRouter(drivers []Driver, environment Environment) *Router {
	router := &Router{stores: map[string]Store{}}
	environment.Files = router
	for _, driver := range drivers {
		store := driver.New(environment)
		for _, scheme := range driver.Schemes {
			router.stores[scheme] = store
		}
	}
	return router
}

func getScheme(url string) string {
	system, _ := Split(url)
	scheme, _, _ := strings.Cut(system, "://")
	return cmp.Or(scheme, "file")
}

// NewSchemeError returns the error for a url whose scheme has no Driver.
func NewSchemeError(url string) error {
	return diag.Errorf("%s:// is not supported", getScheme(url)).WithHint("use a local path or hdfs://")
}

// dispatch calls operation with the file system of url.
func dispatch[T any](r *Router, op, url string, operation func(FS, string) (T, error)) (result T, err error) {
	switch store := r.stores[getScheme(url)].(type) {
	case nil:
		return result, &fs.PathError{Op: op, Path: url, Err: NewSchemeError(url)}
	case FS:
		return operation(store, url)
	default:
		return operation(flatFS{store}, url)
	}
}

func (r *Router) dispatchUpdate(op, url string, update func(FS) error) error {
	_, err := dispatch(r, op, url, func(fsys FS, _ string) (struct{}, error) { return struct{}{}, update(fsys) })
	return err
}

// A flatFS adapts a Store that has no directories.
type flatFS struct{ Store }

func (flatFS) Mkdir(string, fs.FileMode) error    { return nil }
func (flatFS) MkdirAll(string, fs.FileMode) error { return nil }
func (flatFS) Chmod(string, fs.FileMode) error    { return nil }

func (flatFS) Rename(from, _ string) error {
	return &fs.PathError{Op: "rename", Path: from, Err: errors.ErrUnsupported}
}

// GetCapabilities implements FS.
func (r *Router) GetCapabilities(path string) Capabilities {
	if store := r.stores[getScheme(path)]; store != nil {
		return store.GetCapabilities(path)
	}
	return Capabilities{}
}

// Open implements FS.
func (r *Router) Open(path string) (Reader, error) { return dispatch(r, "open", path, FS.Open) }

// Create implements FS.
func (r *Router) Create(path string) (Writer, error) { return dispatch(r, "create", path, FS.Create) }

// CreateWithMode implements ModeFS.
func (r *Router) CreateWithMode(path string, mode fs.FileMode) (Writer, error) {
	return dispatch(r, "create", path, func(fsys FS, path string) (Writer, error) {
		return createWithMode(fsys, path, mode)
	})
}

// CreateWithPlacement implements PlacementFS.
func (r *Router) CreateWithPlacement(path string, placement Placement) (Writer, error) {
	return dispatch(r, "create", path, func(fsys FS, path string) (Writer, error) {
		return CreateWithPlacement(fsys, path, placement)
	})
}

// Stat implements FS.
func (r *Router) Stat(path string) (fs.FileInfo, error) { return dispatch(r, "stat", path, FS.Stat) }

// List implements FS.
func (r *Router) List(dir string) ([]fs.FileInfo, error) { return dispatch(r, "list", dir, FS.List) }

// Mkdir implements FS.
func (r *Router) Mkdir(dir string, perm fs.FileMode) error {
	return r.dispatchUpdate("mkdir", dir, func(fsys FS) error { return fsys.Mkdir(dir, perm) })
}

// MkdirAll implements FS.
func (r *Router) MkdirAll(dir string, perm fs.FileMode) error {
	return r.dispatchUpdate("mkdir", dir, func(fsys FS) error { return fsys.MkdirAll(dir, perm) })
}

// Chmod implements FS.
func (r *Router) Chmod(path string, perm fs.FileMode) error {
	return r.dispatchUpdate("chmod", path, func(fsys FS) error { return fsys.Chmod(path, perm) })
}

// RemoveAll implements FS.
func (r *Router) RemoveAll(path string) error {
	return r.dispatchUpdate("remove", path, func(fsys FS) error { return fsys.RemoveAll(path) })
}

// Rename implements FS. Both paths must resolve to the same file system.
func (r *Router) Rename(from, to string) error {
	source, sourceErr := r.ResolveURL(from)
	destination, destinationErr := r.ResolveURL(to)
	err := cmp.Or(sourceErr, destinationErr)
	if err == nil && getScheme(source) != getScheme(destination) {
		err = fmt.Errorf("%s is on another file system", to)
	}
	if err != nil {
		return &fs.PathError{Op: "rename", Path: from, Err: err}
	}
	return r.dispatchUpdate("rename", source, func(fsys FS) error { return fsys.Rename(source, destination) })
}

// ResolveURL implements MountFS.
func (r *Router) ResolveURL(url string) (string, error) {
	if mountFS, ok := r.stores[getScheme(url)].(MountFS); ok {
		return mountFS.ResolveURL(url)
	}
	return url, nil
}

// IssueToken implements TokenFS.
func (r *Router) IssueToken(path, serverSystem string) (*Token, error) {
	if tokenFS, ok := r.stores[getScheme(path)].(TokenFS); ok {
		return tokenFS.IssueToken(path, serverSystem)
	}
	return nil, nil
}

// Close closes the connections of all file systems. A Store with several schemes is closed once for each.
func (r *Router) Close() {
	for _, store := range r.stores {
		if closer, ok := store.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}
