package bulkload

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hferry/hferry/engine/vfs"
)

// resolveInDoubtLoad determines whether file was loaded by an RPC that did not return loaded=true. If it was not, the
// file is restored to its source path.
//
// The RPC may still be in flight. The server moves the file to the token's directory, and from there into the table or,
// after a failure, back. So a rename is attempted from each location in that order. Renames are atomic: either one
// succeeds and the RPC can no longer load the file, or the file is in the table. No wait is needed.
func (l *loader) resolveInDoubtLoad(file *loadFile) error {
	sentEntry := *file.inDoubtCall
	token := l.tokens[sentEntry.token]
	if token == nil && sentEntry.token != noToken {
		return fmt.Errorf("%s: the journal is corrupt: the token of this entry is missing", l.getEntryPath(sentEntry))
	}
	if token != nil && (!l.fs.GetCapabilities(l.Dir).Shared || l.fs.GetCapabilities(token.URL).Mounted) {
		return l.resolveInDoubtCopy(file, token)
	}
	claimedPath := l.getEntryPath(sentEntry, sentEntry.callID)
	isRestored, err := l.tryRename(claimedPath, l.getSourcePath(file))
	if err == nil && !isRestored && token != nil {
		if _, err = l.tryRename(
			vfs.Join(l.getTokenDirectory(token), file.Family, sentEntry.callID),
			claimedPath,
		); err == nil {
			isRestored, err = l.tryRename(claimedPath, l.getSourcePath(file))
		}
	}
	if err == nil && !isRestored {
		// an earlier run restored it, but did not remove the entry
		isRestored, err = vfs.Exists(l.fs, l.getSourcePath(file))
	}
	if err != nil {
		return err
	}
	if isRestored {
		return l.markPending(file)
	}
	if token != nil {
		// The server creates this directory before it moves anything, and only a cleanup removes it.
		if wasReached, err := vfs.Exists(
			l.fs,
			vfs.Join(l.getTokenDirectory(token), file.Family),
		); err != nil ||
			!wasReached {
			const format = "%w\n  (it was claimed for a load through %s, but the server never processed the call)"
			return cmp.Or(err, fmt.Errorf(format, newMissingFileError(l.getSourcePath(file)), token.URL))
		}
	}
	return l.markLoaded(file)
}

// tryRename renames from, and returns false if from does not exist.
func (l *loader) tryRename(from, to string) (isMoved bool, err error) {
	if err = l.fs.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	// Rename returns the same error if the parent of to is missing, so from is checked.
	if sourceExists, statErr := vfs.Exists(l.fs, from); statErr != nil {
		return false, statErr
	} else if sourceExists {
		return true, l.fs.Rename(from, to)
	}
	return false, nil
}

func (l *loader) markPending(file *loadFile) error {
	if err := l.fs.RemoveAll(l.getEntryPath(*file.inDoubtCall)); err != nil {
		return err
	}
	file.inDoubtCall = nil
	return nil
}

// getTokenDirectory returns token.URL with the authority of l.Dir, since the servers' may not resolve on this machine.
func (l *loader) getTokenDirectory(token *bulkToken) string {
	if l.fs.GetCapabilities(token.URL).Mounted {
		return token.URL
	}
	system, _ := vfs.Split(l.Dir)
	_, urlPath := vfs.Split(token.URL)
	return system + urlPath
}
