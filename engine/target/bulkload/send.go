package bulkload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
)

// callGracePeriod is the time that in-flight RPCs may continue after cancellation.
const callGracePeriod = 2 * time.Second

var errRejected = errors.New("the region server returned loaded=false, with no reason")

// sendCall sends call, and leaves each of its files either loaded or at its source path. It returns only fatal errors,
// and sets call.retryableErr for the others.
func (l *loader) sendCall(ctx context.Context, call *regionCall) error {
	request, err := l.claimFiles(call)
	var isLoaded bool
	var callErr error
	if err == nil {
		callContext, release := retry.WithGracePeriod(ctx, callGracePeriod)
		isLoaded, callErr = l.client.BulkLoad(callContext, l.tableName, call.region, request)
		release()
	}
	for _, file := range call.files {
		switch {
		case file.inDoubtCall == nil:
		case isLoaded:
			file.isLoaded = true
			err = cmp.Or(err, l.markLoaded(file))
		default:
			err = cmp.Or(err, l.resolveInDoubtLoad(file))
		}
		if file.isLoaded {
			l.options.Observer.Advance(file.Cells)
		}
	}
	switch {
	case err != nil:
		return err
	case !hasPendingFiles(call.files):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case callErr == nil:
		call.retryableErr = errRejected
	case hbase.IsTransient(callErr), errors.Is(callErr, hbase.ErrFileSizeUnreadable):
		call.retryableErr = callErr
	case errors.Is(callErr, hbase.ErrInDoubt): // a server that is stopping throws arbitrary exceptions
		call.retryableErr = fmt.Errorf("%w%.0w", callErr, errRejected)
	default:
		return callErr
	}
	return nil
}

func hasPendingFiles(files []*loadFile) bool {
	return slices.ContainsFunc(files, func(file *loadFile) bool { return !file.isLoaded })
}

// claimFiles moves the files of call into the journal, each under a unique call id, and returns the request.
func (l *loader) claimFiles(call *regionCall) (request hbase.BulkLoad, err error) {
	request.Token = l.token.URL
	request.Copy = l.usesCopy[call.files[0].table]
	if request.FSToken, err = l.delegation.getToken(l); err != nil {
		return request, err
	}
	for _, file := range call.files {
		sentEntry := journalEntry{file.key, l.token.id, staging.GenerateRandomHex(16), kindSent}
		path := l.getEntryPath(sentEntry, sentEntry.callID)
		file.inDoubtCall = &sentEntry
		if err := l.fs.Mkdir(l.getEntryPath(sentEntry), 0o700); err != nil {
			return request, err
		}
		err := l.fs.Rename(l.getSourcePath(file), path)
		if errors.Is(err, fs.ErrNotExist) && l.directory.ConfirmLock() == nil {
			return request, cmp.Or(l.markPending(file), newMissingFileError(l.getSourcePath(file)))
		}
		if err != nil {
			return request, err
		}
		if l.isWorldAccessible {
			if err := cmp.Or(l.fs.Chmod(l.getEntryPath(sentEntry), 0o777), l.fs.Chmod(path, 0o666)); err != nil {
				return request, err
			}
		} else if l.isTraversable {
			if err := l.fs.Chmod(l.getEntryPath(sentEntry), 0o711); err != nil {
				return request, err
			}
		}
		request.Files = append(request.Files, hbase.FamilyFile{Family: file.Family, Path: l.getServerPath(path)})
	}
	return request, nil
}

// getServerPath returns path with the servers' authority for its file system. With another authority, they
// would copy the file instead of renaming it.
func (l *loader) getServerPath(path string) string {
	// the servers use the same mount table
	if l.fs.GetCapabilities(l.token.URL).Mounted {
		return path
	}
	clientSystem, urlPath := vfs.Split(path)
	serverSystem, _ := vfs.Split(l.token.URL)
	return cmp.Or(serverSystem, clientSystem) + urlPath
}

func (l *loader) markLoaded(file *loadFile) error {
	loadedPath := l.getEntryPath(journalEntry{key: file.key, kind: kindLoaded})
	if err := l.fs.Rename(l.getEntryPath(*file.inDoubtCall), loadedPath); err != nil {
		return err
	}
	file.isLoaded = true
	file.inDoubtCall = nil
	return nil
}
