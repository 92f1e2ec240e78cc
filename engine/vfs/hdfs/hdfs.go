// Package hdfs implements vfs.FS for hdfs:// and viewfs:// URLs.
package hdfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const hdfsScheme = "hdfs://"

// Driver serves hdfs:// and viewfs:// URLs.
var Driver = vfs.Driver{
	Schemes: []string{"hdfs", "viewfs"},
	New:     func(environment vfs.Environment) vfs.Store { return New(environment) },
}

// FS implements vfs.FS, vfs.PlacementFS, vfs.MountFS and vfs.TokenFS for all name services and mount tables.
type FS struct {
	environment vfs.Environment

	mu          sync.Mutex
	services    map[string]*nameService // by authority
	mountTables map[string]*mountTable  // by authority
}

// New returns an FS, which must be closed. It reads the site files and logs in only when a path requires it.
func New(environment vfs.Environment) *FS {
	return &FS{environment: environment, services: map[string]*nameService{}, mountTables: map[string]*mountTable{}}
}

// routeURL returns the file system of url, and the path to pass to it.
func (f *FS) routeURL(url string) (vfs.FS, string, error) {
	url, err := f.ResolveURL(url)
	if err != nil {
		return nil, "", err
	}
	system, rest := vfs.Split(url)
	authority, ok := strings.CutPrefix(system, hdfsScheme)
	if !ok { // the target of a mount point
		return f.environment.Files, url, nil
	}
	service, err := f.getNameService(authority)
	return service, path.Clean("/" + rest), err
}

func getDefaultAuthority(site hadoopconf.Config) (string, error) {
	system := vfs.GetDefaultFS(site)
	if system == "file://" {
		return "", diag.Errorf("no default HDFS is set").
			WithHint("write hdfs://NAMENODE:PORT/PATH, or set HADOOP_CONF_DIR to a directory whose " +
				"core-site.xml has fs.defaultFS")
	}
	authority, ok := strings.CutPrefix(system, hdfsScheme)
	if !ok {
		return "", fmt.Errorf("fs.defaultFS: %w", vfs.NewSchemeError(system))
	}
	return authority, nil
}

func (f *FS) getNameService(authority string) (*nameService, error) {
	site, err := f.environment.GetSite()
	if err == nil && authority == "" {
		authority, err = getDefaultAuthority(site)
	}
	if err != nil {
		return nil, err
	}
	authority = normalizeAuthority(site, authority)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.services[authority] == nil {
		umask, err := parseUmask(site)
		if err != nil {
			return nil, err
		}
		f.services[authority] = &nameService{
			authority: authority, site: site, umask: umask, tokens: f.environment.Tokens,
			ctx: f.environment.Context, login: f.environment.GetLogin, getTempDirectory: f.environment.GetTempDirectory,
			placer: newBlockPlacer(site.Is("dfs.client.use.datanode.hostname", "true")),
		}
	}
	return f.services[authority], nil
}

// normalizeAuthority drops the default port from a name service, as Hadoop's NameNodeProxiesClient does.
func normalizeAuthority(conf hadoopconf.Config, authority string) string {
	name := strings.TrimSuffix(authority, ":8020")
	if conf.Get("dfs.ha.namenodes."+name) != "" {
		return name
	}
	return authority
}

// dispatch calls operation with the file system of url, and adds op and url to its error.
func dispatch[T any](f *FS, op, url string, operation func(vfs.FS, string) (T, error)) (result T, err error) {
	fsys, name, err := f.routeURL(url)
	if err == nil {
		result, err = operation(fsys, name)
	}
	if err != nil {
		err = &fs.PathError{Op: op, Path: url, Err: err}
	}
	return result, err
}

func (f *FS) dispatchUpdate(op, url string, update func(vfs.FS, string) error) error {
	_, err := dispatch(f, op, url, func(fsys vfs.FS, name string) (struct{}, error) {
		return struct{}{}, update(fsys, name)
	})
	return err
}

// GetCapabilities implements vfs.FS.
func (*FS) GetCapabilities(url string) vfs.Capabilities { return getCapabilities(url) }

func getCapabilities(url string) vfs.Capabilities {
	system, _ := vfs.Split(url)
	return vfs.Capabilities{Shared: true, AtomicRename: true, HadoopOwnership: true, Mounted: isViewFS(system)}
}

// Open implements vfs.FS.
func (f *FS) Open(url string) (vfs.Reader, error) { return dispatch(f, "open", url, vfs.FS.Open) }

// Create implements vfs.FS.
func (f *FS) Create(url string) (vfs.Writer, error) { return dispatch(f, "create", url, vfs.FS.Create) }

// CreateWithPlacement implements vfs.PlacementFS.
func (f *FS) CreateWithPlacement(url string, placement vfs.Placement) (vfs.Writer, error) {
	return dispatch(f, "create", url, func(fsys vfs.FS, name string) (vfs.Writer, error) {
		return vfs.CreateWithPlacement(fsys, name, placement)
	})
}

// Stat implements vfs.FS.
func (f *FS) Stat(url string) (fs.FileInfo, error) {
	if table, name := f.findMountParent(url); table != nil {
		return mountParentInfo(path.Base(name)), nil
	}
	return dispatch(f, "stat", url, vfs.FS.Stat)
}

// List implements vfs.FS.
func (f *FS) List(url string) ([]fs.FileInfo, error) {
	if table, name := f.findMountParent(url); table != nil {
		return f.listMountParent(url, table, name)
	}
	return dispatch(f, "list", url, vfs.FS.List)
}

// Mkdir implements vfs.FS.
func (f *FS) Mkdir(url string, perm fs.FileMode) error {
	return f.dispatchUpdate("mkdir", url, func(fsys vfs.FS, name string) error { return fsys.Mkdir(name, perm) })
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(url string, perm fs.FileMode) error {
	return f.dispatchUpdate("mkdir", url, func(fsys vfs.FS, name string) error { return fsys.MkdirAll(name, perm) })
}

// Chmod implements vfs.FS.
func (f *FS) Chmod(url string, perm fs.FileMode) error {
	return f.dispatchUpdate("chmod", url, func(fsys vfs.FS, name string) error { return fsys.Chmod(name, perm) })
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.dispatchUpdate("rename", from, func(fsys vfs.FS, source string) error {
		destinationFS, destination, err := f.routeURL(to)
		if err != nil || destinationFS != fsys {
			return cmp.Or(err, fmt.Errorf("%s is on another file system", to))
		}
		return fsys.Rename(source, destination)
	})
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(url string) error { return f.dispatchUpdate("remove", url, vfs.FS.RemoveAll) }

// Close closes all connections.
func (f *FS) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, service := range f.services {
		service.close()
	}
	clear(f.services)
}
