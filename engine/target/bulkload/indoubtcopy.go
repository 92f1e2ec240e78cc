package bulkload

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
)

// A server that has started to copy a file is given copyPollInterval to commit it, and one more interval for each
// minCopyBytesPerPoll of its size.
const (
	copyPollInterval    = time.Second
	minCopyBytesPerPoll = 10 << 20
)

// resolveInDoubtCopy is resolveInDoubtLoad for a local or mounted root directory, where a server copies the file
// instead of moving it. It searches the table for the copy.
func (l *loader) resolveInDoubtCopy(file *loadFile, token *bulkToken) error {
	sentEntry := *file.inDoubtCall
	if _, err := l.tryRename(l.getEntryPath(sentEntry, sentEntry.callID), l.getSourcePath(file)); err != nil {
		return err
	}
	stagedPath := vfs.Join(l.getTokenDirectory(token), file.Family, sentEntry.callID)
	stagedInfo, err := l.fs.Stat(stagedPath)
	if errors.Is(err, fs.ErrNotExist) {
		return l.markPending(file)
	}
	if err != nil {
		return err
	}
	checksum, err := computeChecksum(l.fs, l.getSourcePath(file))
	if err != nil {
		return err
	}
	search := copySearch{fs: l.fs, file: file, checksum: checksum, minModTime: stagedInfo.ModTime()}
	hbaseRoot := staging.GetParent(staging.GetParent(l.getTokenDirectory(token)))
	isFound, err := search.waitForCopy(hbaseRoot)
	if err == nil && !isFound {
		// Removing the server's copy fails an in-flight bulk load RPC, unless it has already committed the file.
		if err = l.fs.RemoveAll(stagedPath); err == nil {
			isFound, err = search.searchTable(hbaseRoot)
		}
	}
	if err != nil {
		return err
	}
	if isFound {
		return l.markLoaded(file)
	}
	return l.markPending(file)
}

// A copySearch looks for a store file that has the contents of file, and is no older than the server's first copy.
type copySearch struct {
	fs         vfs.FS
	file       *loadFile
	checksum   []byte
	minModTime time.Time
}

func (s copySearch) waitForCopy(hbaseRoot string) (bool, error) {
	for range 1 + s.file.Bytes/minCopyBytesPerPoll {
		time.Sleep(copyPollInterval)
		if isFound, err := s.searchTable(hbaseRoot); isFound || err != nil {
			return isFound, err
		}
	}
	return false, nil
}

// searchTable searches the table's stores, and then the files that compactions have archived.
func (s copySearch) searchTable(hbaseRoot string) (bool, error) {
	name, _ := hbase.ParseTableName(s.file.table.Name) // Manifest.validate has parsed the name
	for _, subdirectory := range []string{"data", "archive/data"} {
		tableDirectory := vfs.Join(hbaseRoot, subdirectory, name.Namespace, name.Name)
		regions, err := s.fs.List(tableDirectory)
		if ignoreInaccessible(err) != nil {
			return false, err
		}
		for _, region := range regions {
			if !region.IsDir() {
				continue
			}
			isFound, err := s.searchStore(vfs.Join(tableDirectory, region.Name(), s.file.Family))
			if isFound || err != nil {
				return isFound, err
			}
		}
	}
	return false, nil
}

func (s copySearch) searchStore(store string) (bool, error) {
	infos, err := s.fs.List(store)
	for _, info := range infos {
		if info.IsDir() || info.Size() != s.file.Bytes || info.ModTime().Before(s.minModTime) {
			continue
		}
		actual, err := computeChecksum(s.fs, vfs.Join(store, info.Name()))
		if ignoreInaccessible(err) != nil || bytes.Equal(actual, s.checksum) {
			return err == nil, err
		}
	}
	return false, ignoreInaccessible(err)
}

// ignoreInaccessible returns nil if err is for a missing or forbidden path. If the copy is there, the file is loaded
// again, which does not change the visible cells.
func ignoreInaccessible(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func computeChecksum(fsys vfs.FS, path string) ([]byte, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}
