// Package hfilelayout distinguishes data from metadata in a directory of HFiles.
package hfilelayout

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

// JournalDirectory is the directory in which a bulk load records its progress. It may contain HFiles in transit.
const JournalDirectory = "_journal"

// maxDepth is the number of directories between a namespace's directory and a file: TABLE/FAMILY.
const maxDepth = 2

// storeFileName matches the names that HBase and hferry give to HFiles.
var storeFileName = regexp.MustCompile(`^[0-9a-f]{32}`)

// IsMetadata reports whether an entry of dir is metadata, such as _SUCCESS or _logs. Such names start with an
// underscore, but so may that of a family, a table or a namespace, so a directory is classified by its contents.
func IsMetadata(fsys vfs.FS, dir string, entry fs.FileInfo) (bool, error) {
	if !strings.HasPrefix(entry.Name(), "_") {
		return false, nil
	}
	if !entry.IsDir() || entry.Name() == JournalDirectory {
		return true, nil
	}
	hasFamily, err := containsFamily(fsys, dir, entry.Name(), maxDepth)
	return !hasFamily, err
}

// containsFamily reports whether parent/name, or a directory up to depth levels below it, is a family's directory.
func containsFamily(fsys vfs.FS, parent, name string, depth int) (hasFamily bool, err error) {
	dir := vfs.Join(parent, name)
	entries, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) { // a temporary directory
		return false, nil
	}
	for _, entry := range entries {
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case !entry.IsDir():
			hasFamily, err = isFileOfFamily(fsys, dir, entry, name)
		case depth > 0:
			hasFamily, err = containsFamily(fsys, dir, entry.Name(), depth-1)
		}
		if hasFamily || err != nil {
			break
		}
	}
	return hasFamily, err
}

// isFileOfFamily returns true for a corrupt file with a store file name, so that its reader reports the corruption.
func isFileOfFamily(fsys vfs.FS, dir string, entry fs.FileInfo, family string) (bool, error) {
	path := vfs.Join(dir, entry.Name())
	file, err := fsys.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	reader, err := hfile.Open(file, entry.Size())
	if errors.Is(err, hfile.ErrDamaged) {
		return storeFileName.MatchString(entry.Name()), nil
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return string(reader.Info().First.Family) == family, nil
}
