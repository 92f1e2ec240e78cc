package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const viewFSScheme = "viewfs://"

// isViewFS reports whether path is a viewfs:// URL.
func isViewFS(path string) bool { return strings.HasPrefix(path, viewFSScheme) }

// A mountTable holds the fs.viewfs.mounttable.NAME.* settings of one name.
type mountTable struct {
	name     string
	links    map[string]string // target URL by mount point
	fallback string            // the target for paths under no mount point, or ""
}

// loadMountTable reads the table of a viewfs URL's authority, which may be empty.
func loadMountTable(site hadoopconf.Config, authority string) (*mountTable, error) {
	defaultAuthority, isDefaultFS := strings.CutPrefix(vfs.GetDefaultFS(site), viewFSScheme)
	if isDefaultFS && authority == "" {
		authority = defaultAuthority
	}
	name := cmp.Or(authority, site.Get("fs.viewfs.mounttable.default.name.key"), "default")
	table := &mountTable{name: name, links: map[string]string{}}
	prefix := "fs.viewfs.mounttable." + name + "."
	for _, key := range site.Keys() {
		setting, ok := strings.CutPrefix(key, prefix)
		if !ok {
			continue
		}
		switch kind, mountPoint, _ := strings.Cut(setting, "."); kind {
		case "link":
			table.links[path.Clean("/"+mountPoint)] = site.Get(key)
		case "linkFallback", "linkMergeSlash":
			table.fallback = site.Get(key)
		case "linkMerge", "linkNfly", "linkRegex":
			return nil, diag.Errorf("%s: %s mount points are unsupported", key, kind).
				WithHint("use the target's hdfs:// path")
		}
	}
	if len(table.links) == 0 && table.fallback == "" {
		return nil, diag.Errorf("the viewfs mount table %q is empty", name).
			WithHint("set HADOOP_CONF_DIR to a directory whose core-site.xml has %slink.*", prefix)
	}
	return table, nil
}

// resolvePath returns the target URL of the clean path name, by the longest mount point. It is "" if there is none.
func (t *mountTable) resolvePath(name string) string {
	for mountPoint := name; mountPoint != "/"; mountPoint = path.Dir(mountPoint) {
		if target, ok := t.links[mountPoint]; ok {
			return joinTarget(target, name[len(mountPoint):])
		}
	}
	if t.fallback == "" {
		return ""
	}
	return joinTarget(t.fallback, name)
}

func joinTarget(target, suffix string) string {
	system, rest := vfs.Split(target)
	return system + path.Join("/", rest, suffix)
}

// listChildren returns the entries of directory that are mount points or lead to one.
func (t *mountTable) listChildren(directory string) []string {
	var names []string
	for mountPoint := range t.links {
		if rest, ok := strings.CutPrefix(mountPoint, strings.TrimSuffix(directory, "/")+"/"); ok && rest != "" {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	return names
}

// findMountTable returns the mount table of url and the path within it, or nil if url is not on viewfs.
// A URL with no authority, hdfs:///PATH, is on fs.defaultFS.
func (f *FS) findMountTable(url string) (*mountTable, string, error) {
	system, rest := vfs.Split(url)
	if !isViewFS(system) && system != hdfsScheme {
		return nil, "", nil
	}
	site, err := f.environment.GetSite()
	if err != nil {
		return nil, "", err
	}
	if system == hdfsScheme {
		system = vfs.GetDefaultFS(site)
	}
	authority, ok := strings.CutPrefix(system, viewFSScheme)
	if !ok {
		return nil, "", nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mountTables[authority] == nil {
		f.mountTables[authority], err = loadMountTable(site, authority)
	}
	return f.mountTables[authority], path.Clean("/" + rest), err
}

// ResolveURL implements vfs.MountFS.
func (f *FS) ResolveURL(url string) (string, error) {
	table, name, err := f.findMountTable(url)
	if table == nil {
		return url, err
	}
	target := table.resolvePath(name)
	if target == "" {
		return "", fmt.Errorf("%w: the viewfs mount table %q has no mount point for %s",
			fs.ErrNotExist, table.name, name)
	}
	// Hadoop resolves a target with no scheme or authority against fs.defaultFS, which may be this table.
	if system, _ := vfs.Split(target); system == "" || isViewFS(system) {
		return "", diag.Errorf("the viewfs mount table %q maps %s to %s", table.name, name, target).
			WithHint("make its target hdfs://NAMESERVICE/PATH")
	}
	return target, nil
}

// findMountParent returns the mount table of url if url is a directory above one of its mount points, or else nil.
func (f *FS) findMountParent(url string) (*mountTable, string) {
	table, name, _ := f.findMountTable(url) // the caller's operation reports the error
	if table == nil || len(table.listChildren(name)) == 0 {
		return nil, ""
	}
	return table, name
}

// listMountParent lists the directory name of table, at url: its mount points hide its target's entries of those names.
func (f *FS) listMountParent(url string, table *mountTable, name string) ([]fs.FileInfo, error) {
	infos, err := dispatch(f, "list", url, vfs.FS.List)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries := map[string]fs.FileInfo{}
	for _, info := range infos {
		entries[info.Name()] = info
	}
	for _, child := range table.listChildren(name) {
		info, err := f.Stat(vfs.Join(url, child))
		if errors.Is(err, fs.ErrNotExist) {
			delete(entries, child)
			continue
		} else if err != nil {
			return nil, err
		}
		entries[child] = renamedInfo{info, child}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b fs.FileInfo) int {
		return strings.Compare(a.Name(), b.Name())
	}), nil
}

// A renamedInfo describes a mount point's target under the mount point's name.
type renamedInfo struct {
	fs.FileInfo
	name string
}

func (i renamedInfo) Name() string { return i.name }

// A mountParentInfo is the name of a read-only directory that exists because there are mount points below it.
type mountParentInfo string

func (i mountParentInfo) Name() string     { return string(i) }
func (mountParentInfo) Size() int64        { return 0 }
func (mountParentInfo) Mode() fs.FileMode  { return fs.ModeDir | 0o555 }
func (mountParentInfo) ModTime() time.Time { return time.Time{} }
func (mountParentInfo) IsDir() bool        { return true }
func (mountParentInfo) Sys() any           { return nil }
