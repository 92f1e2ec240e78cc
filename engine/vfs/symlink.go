package vfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// maxSymlinkDepth is Linux's limit on the links in one path resolution.
const maxSymlinkDepth = 40

// descriptorDirectoryPattern matches the directories whose entries are a process's open file descriptors.
var descriptorDirectoryPattern = regexp.MustCompile(`^(/dev|/proc/\d+(/task/\d+)?)/fd$`)

// ToLocalPath returns the operating system's path for url, and whether url is local.
func ToLocalPath(url string) (string, bool) {
	system, rest := Split(url)
	return rest, system == "" || system == "file://" || system == "file://localhost"
}

// IsStream reports whether url is a local pipe, device or file descriptor, which a rename must not replace.
func IsStream(url string) bool {
	name, isLocal := ToLocalPath(url)
	if !isLocal {
		return false
	}
	info, err := os.Stat(name)
	if err != nil || info.IsDir() {
		return false
	}
	_, isDescriptor, _ := resolveSymlinks(name)
	return isDescriptor || !info.Mode().IsRegular()
}

// resolveSymlinks follows the last element of name to a path that is not a link and need not exist.
// It stops at a file descriptor such as /dev/fd/1.
func resolveSymlinks(name string) (resolved string, isDescriptor bool, err error) {
	for range maxSymlinkDepth {
		// Neither filepath.Dir nor filepath.Join is used: cleaning "link/.." changes its meaning.
		directory, _ := filepath.Split(name)
		realDirectory, _ := filepath.EvalSymlinks(directory + ".")
		if descriptorDirectoryPattern.MatchString(realDirectory) {
			return name, true, nil
		}
		target, err := os.Readlink(name)
		if err != nil {
			return name, false, nil
		}
		name = target
		if !filepath.IsAbs(target) {
			name = directory + target
		}
	}
	return "", false, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}
