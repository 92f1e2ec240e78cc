package bulkload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"
	"time"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// A closing region also rejects files, so each diagnosis requires some rejections by the same, unchanged region.
const (
	verifyFileThreshold = 2
	recompressThreshold = 4
	failureThreshold    = 6
	// defaultRejectionTimeout allows for the flush of a closing region.
	defaultRejectionTimeout = 20 * time.Second
	// slowRejectionTimeout is for a server that can't move a file, and retries for about a minute in each call.
	slowRejectionTimeout = 2 * time.Minute
)

// diagnoseRejections searches for the cause of rejectedCalls. It returns nil if another attempt may succeed.
func (l *loader) diagnoseRejections(
	ctx context.Context,
	rejectedCalls []*regionCall,
	stallDuration time.Duration,
) error {
	if len(rejectedCalls) == 0 {
		return nil
	}
	regions, err := l.client.ListRegions(ctx, l.tableName)
	if err != nil {
		return err
	}
	var suspectFiles []*loadFile
	var failedCall *regionCall
	for _, call := range rejectedCalls {
		currentRegion := regions[findRegionIndex(regions, call.region.Start)]
		hasMoved := !bytes.Equal(currentRegion.Name, call.region.Name) || currentRegion.Server != call.region.Server
		for _, file := range call.files {
			file.rejectionCount++
			if file.isLoaded || hasMoved {
				file.rejectionCount = 0
			}
			if file.rejectionCount >= failureThreshold && stallDuration > l.rejectionTimeout ||
				file.rejectionCount > verifyFileThreshold && stallDuration > slowRejectionTimeout {
				failedCall = call
			} else if file.rejectionCount == verifyFileThreshold || file.rejectionCount == recompressThreshold {
				suspectFiles = append(suspectFiles, file)
			}
		}
	}
	if failedCall != nil {
		return l.newRejectionError(failedCall)
	}
	if len(suspectFiles) == 0 {
		return nil
	}
	if err := l.checkTable(ctx, suspectFiles[0].table); err != nil {
		return err
	}
	var mu sync.Mutex
	var compressedFiles []*loadFile
	err = forEachParallel(ctx, runtime.GOMAXPROCS(0), suspectFiles, func(_ context.Context, file *loadFile) error {
		codec, err := l.inspectRejectedFile(file)
		mu.Lock()
		if err == nil && file.rejectionCount == recompressThreshold && codec != hfile.NoCodec && codec != hfile.GZ {
			compressedFiles = append(compressedFiles, file)
		}
		mu.Unlock()
		return err
	})
	if err != nil || len(compressedFiles) == 0 {
		return err
	}
	l.options.Observer.Log(fmt.Sprintf("the servers rejected %d valid files, and may not support their codec or "+
		"its framing: recompressing them with GZ", len(compressedFiles)))
	return l.splitFiles(ctx, compressedFiles, regions, true)
}

// inspectRejectedFile repeats the checks that a server makes on file, and returns its codec.
func (l *loader) inspectRejectedFile(file *loadFile) (hfile.Codec, error) {
	path := l.getSourcePath(file)
	info, err := l.fs.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, newMissingFileError(path)
	} else if err != nil {
		return 0, err
	}
	owner := vfs.GetOwner(info)
	mode := info.Mode().Perm()
	isWritable := mode&0o600 == 0o600 && (owner == "" || owner == l.client.User() || mode&0o006 == 0o006)
	if !l.isWorldAccessible && !isWritable {
		return 0, diag.Errorf("%s: HBase rejected the file: it has the owner %q and the mode %o, "+
			"but HBase opens it for writing as %q", path, owner, mode, l.client.User()).
			WithHint("make that user the owner of the file, with write access")
	}
	reader, handle, err := openHFile(l.fs, path)
	if err != nil {
		return 0, err
	}
	defer handle.Close()
	return reader.Info().Codec, compareFile(path, reader.Info(), file.File)
}

func (l *loader) newRejectionError(call *regionCall) error {
	const format = "%s repeatedly rejected the files for region \"%s\": %w\n" +
		"  the table is enabled and has the family, and the files are valid and within the region"
	const hint = `search that server's log for "Failed to complete bulk load"; common causes are that %s is in ` +
		`another encryption zone than HBase's root directory, that an HDFS quota is exceeded, or that the server ` +
		`maps the principal to another user name`
	return diag.Errorf(format, call.region.Server, hfile.Escape(call.region.Name), call.retryableErr).
		WithHint(hint, l.Dir)
}
