package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// Cluster is the part of *cluster.Cluster that determines where jobs are staged.
type Cluster interface {
	vfs.MountFS
	Files() vfs.FS
	Site() (hadoopconf.Config, error)
	GetUser() (string, error)
	RootDir(ctx context.Context) (string, error)
}

// FindRoot returns the URL of the directory that contains the user's jobs: configuredRoot, or a private default if
// that is empty. Unless create is set, the directory may not exist.
func FindRoot(ctx context.Context, c Cluster, configuredRoot string, create bool) (string, error) {
	if system, _ := vfs.Split(configuredRoot); system != "" { // HBase's root directory may be unreachable
		return findRootNear(c, system+"/", configuredRoot, create)
	}
	hbaseRoot, err := c.RootDir(ctx)
	if err != nil {
		return "", err
	}
	if !c.Files().GetCapabilities(hbaseRoot).AtomicRename { // only --direct works, with any staging file system
		site, _ := c.Site() // cached by RootDir, so it cannot fail
		hbaseRoot = vfs.GetDefaultFS(site)
		if capabilities := c.Files().GetCapabilities(hbaseRoot); !capabilities.AtomicRename || !capabilities.Shared {
			hbaseRoot = "file:///var/tmp/hbase"
		}
	}
	return findRootNear(c, hbaseRoot, configuredRoot, create)
}

// findRootNear is FindRoot on the file system of hbaseRoot.
func findRootNear(c Cluster, hbaseRoot, configuredRoot string, create bool) (string, error) {
	fsys := c.Files()
	system, hbaseRootPath := vfs.Split(hbaseRoot)
	if configuredRoot != "" {
		root, err := QualifyPath(c, configuredRoot, system)
		if err == nil && create {
			err = WrapWriteError(root, fsys.MkdirAll(root, 0o755))
		}
		if err == nil && create && !fsys.GetCapabilities(root).AtomicRename {
			err = diag.Errorf("can't stage files in %s: its file system has no atomic rename", root).
				WithHint("give --staging a directory on HDFS or a local disk")
		}
		return root, err
	}
	user, err := c.GetUser()
	if err != nil {
		return "", err
	}
	if !fsys.GetCapabilities(system).HadoopOwnership {
		sibling := path.Join(path.Dir(hbaseRootPath), "hferry-"+user)
		return selectRoot(fsys, []string{system + sibling, system + "/var/tmp/hferry-" + user}, user, create)
	}
	candidates := []string{system + "/user/" + user + "/.hferry", system + "/tmp/hferry-" + user}
	site, _ := c.Site() // cached by GetUser, so it cannot fail
	if site.Is("hbase.quota.enabled", "true") && isNewInPrivateParent(fsys, candidates[0]) {
		candidates = candidates[1:] // HBase's own user must be able to stat the files
	}
	return selectRoot(fsys, candidates, user, create)
}

// isNewInPrivateParent reports whether dir does not exist, and other users can't traverse its parent.
func isNewInPrivateParent(fsys vfs.FS, dir string) bool {
	if exists, err := vfs.Exists(fsys, dir); exists || err != nil {
		return false
	}
	return IsPrivate(fsys, GetParent(dir))
}

// IsPrivate reports whether dir exists, and its mode does not let other users traverse it.
func IsPrivate(fsys vfs.FS, dir string) bool {
	info, err := fsys.Stat(dir)
	return err == nil && info.Mode().Perm()&0o001 == 0
}

// GetParent returns the parent directory of url, which must be clean and absolute. The root is its own parent.
func GetParent(url string) string {
	system, urlPath := vfs.Split(url)
	return system + path.Dir(urlPath)
}

// selectRoot prefers a candidate that exists, so that a rerun finds its job even if an earlier candidate has become
// available since.
func selectRoot(fsys vfs.FS, candidates []string, user string, create bool) (string, error) {
	for _, candidate := range candidates {
		err := checkOwner(fsys, candidate, user)
		if err == nil {
			return candidate, nil
		}
		if !isUnavailable(err) {
			return "", err
		}
	}
	if !create {
		return candidates[0], nil
	}
	// The last attempt also creates the user's home directory, which a superuser of a new cluster can do.
	var err error
	for i, mkdir := range []func(string, fs.FileMode) error{fsys.Mkdir, fsys.Mkdir, fsys.MkdirAll} {
		candidate := candidates[i%len(candidates)]
		err = mkdir(candidate, 0o700)
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = checkOwner(fsys, candidate, user)
		}
		if err == nil {
			return candidate, nil
		}
		if !isUnavailable(err) {
			return "", WrapWriteError(candidate, err)
		}
	}
	return "", WrapWriteError(candidates[0], err)
}

func checkOwner(fsys vfs.FS, dir, user string) error {
	info, err := fsys.Stat(dir)
	if err == nil && !vfs.IsOwnedBy(info, user) {
		return fmt.Errorf("%s belongs to another user (expected owner %q): %w", dir, user, fs.ErrPermission)
	}
	return err
}

func isUnavailable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// QualifyPath returns the absolute URL of dir, with mount points resolved. A dir with no scheme is on defaultSystem.
func QualifyPath(mounts vfs.MountFS, dir, defaultSystem string) (string, error) {
	system, urlPath := vfs.Split(dir)
	system = cmp.Or(system, defaultSystem)
	if system == "file://" {
		urlPath, err := filepath.Abs(urlPath)
		return system + urlPath, err
	}
	return mounts.ResolveURL(system + path.Clean("/"+urlPath))
}

// IsOnHBaseFS reports whether uniqueURL is on the file system of HBase's root directory, even under another authority.
// No other file system may have a file with the same path.
func IsOnHBaseFS(ctx context.Context, c Cluster, uniqueURL string) (bool, error) {
	root, err := c.RootDir(ctx)
	if err != nil || !c.Files().GetCapabilities(root).AtomicRename {
		return false, err
	}
	rootSystem, _ := vfs.Split(root)
	system, urlPath := vfs.Split(uniqueURL)
	if system == rootSystem {
		return true, nil
	}
	return vfs.Exists(c.Files(), rootSystem+urlPath)
}
