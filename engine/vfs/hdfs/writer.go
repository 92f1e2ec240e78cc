package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// maxChunkSize is the maximum size that one call of the library writes, and writeTimeout bounds that call.
	// A DataNode reports a hung successor after about 70 seconds.
	maxChunkSize = 1 << 20
	writeTimeout = 2 * time.Minute
	// maxWriteAttempts bounds the attempts at one chunk, or at closing the file.
	maxWriteAttempts = 15
	// leaseRecoveryTimeout allows for a recovery that starts on a dead DataNode, and is repeated after 90 seconds.
	leaseRecoveryTimeout = 5 * time.Minute
	// blockCopyMemory is the number of bytes of the current block copied to memory. The rest spills to a file.
	blockCopyMemory = 1 << 20
)

// A fileWriter recovers from the loss of a DataNode or a NameNode. hdfs/v2 can't recover a stream, so the writer keeps
// a copy of the current block. After a failure it abandons that block, reopens the file at the block's start, and
// writes the copy to DataNodes that respond.
type fileWriter struct {
	system    *nameService
	name      string
	placement *filePlacement
	blockSize int64

	client *hdfs.Client     // holds the lease of file
	file   *hdfs.FileWriter // nil between a failure and its recovery
	size   int64            // the bytes that Write has accepted

	copySpace scratch.Space
	blockCopy *scratch.File // the bytes from copyStart to size
	copyStart int64
	copyError error // the error that left blockCopy incomplete; reported only if a recovery needs blockCopy

	failure error // the first error that was not recovered: the file may then be incomplete
	closed  bool
}

func (w *fileWriter) Write(data []byte) (written int, err error) {
	if w.closed {
		return 0, cmp.Or(w.failure, fs.ErrClosed)
	}
	for written < len(data) { // an empty write would begin a block that can never be completed
		chunkSize := min(int64(len(data)-written), maxChunkSize, w.blockSize-w.size%w.blockSize)
		chunk := data[written:][:chunkSize]
		if err := w.runWithRecovery("write", func() error { return w.writeChunk(chunk) }); err != nil {
			return written, err
		}
		w.copyChunk(chunk)
		written += len(chunk)
	}
	return written, w.failure
}

func (w *fileWriter) writeChunk(chunk []byte) error {
	_ = w.file.SetDeadline(time.Now().Add(writeTimeout)) // a broken connection also fails the write
	_, err := w.file.Write(chunk)
	_ = w.file.SetDeadline(time.Time{})
	return err
}

// copyChunk records a written chunk. If chunk began a block, the NameNode has committed the previous one.
func (w *fileWriter) copyChunk(chunk []byte) {
	if w.size%w.blockSize == 0 {
		w.copySpace.Close()
		w.blockCopy = w.copySpace.NewFile(blockCopyMemory)
		w.copyStart = w.size
		w.copyError = nil
	}
	if w.copyError == nil {
		_, w.copyError = w.blockCopy.Write(chunk)
	}
	if w.copyError != nil {
		w.copySpace.Close()
	}
	w.size += int64(len(chunk))
}

// Close waits until the DataNodes have reported the last block to the NameNode.
func (w *fileWriter) Close() error {
	if w.closed {
		return w.failure
	}
	w.closed = true
	defer w.copySpace.Close()
	defer w.system.placer.unregisterFile(w.name, w.placement)
	return w.runWithRecovery("close", w.completeFile)
}

// completeFile repeats the library's Close, which is idempotent unless the pipeline has failed.
func (w *fileWriter) completeFile() error {
	return w.system.retryWhile(func() error {
		_ = w.file.SetDeadline(time.Now().Add(writeTimeout)) // a broken connection also fails the call
		return w.file.Close()
	}, func(err error) bool {
		return hdfs.IsErrReplicating(err) || !hdfs.IsErrWritePipelineFailed(err) && isConnectionLost(err)
	}, time.Millisecond, retryTimeout)
}

// runWithRecovery calls transfer, and after each recoverable failure restores the stream and calls it again.
func (w *fileWriter) runWithRecovery(op string, transfer func() error) error {
	if w.failure != nil {
		return w.failure
	}
	var pipelineError error
	for attempt := 1; ; attempt++ {
		var err error
		if w.file == nil {
			err = w.restoreStream()
		}
		if err == nil {
			err = transfer()
		}
		if err == nil {
			return nil
		}
		if hdfs.IsErrWritePipelineFailed(err) {
			pipelineError = err
		}
		recoverable := isRecoverable(err) && w.system.ctx.Err() == nil
		w.abandonBlock(recoverable)
		switch {
		case !recoverable:
			err = w.system.translateError(err)
		case w.copyError != nil:
			err = fmt.Errorf("%w, and the block can't be written again: %w", w.system.translateError(err), w.copyError)
		case attempt == maxWriteAttempts:
			err = diag.Errorf("%d attempts failed: %w", attempt, w.system.translateError(cmp.Or(pipelineError, err))).
				WithHint("check that the DataNodes are up, have free space and can be reached from this machine")
		default:
			w.updateExclusions(err)
			_ = retry.Sleep(w.system.ctx, min(10*time.Millisecond<<attempt, 3*time.Second)) // the next failure is final
			continue
		}
		w.failure = &fs.PathError{Op: op, Path: "hdfs://" + w.system.authority + w.name, Err: err}
		return w.failure
	}
}

func isRecoverable(err error) bool {
	if isProtectionFailure(err) {
		return false
	}
	return hdfs.IsErrWritePipelineFailed(err) || isOutOfDataNodes(err) || isNameNodeBusy(err) ||
		hasException(err, "NotReplicatedYetException") || isTransportFailure(err) && !errors.Is(err, errUnreachable)
}

// isNameNodeBusy reports whether a NameNode responded, but is starting or becoming active.
func isNameNodeBusy(err error) bool {
	return !errors.Is(err, errUnreachable) &&
		hasException(err, "RetriableException", "StandbyException", "SafeModeException")
}

func isOutOfDataNodes(err error) bool {
	remote := findRemoteError(err)
	return remote != nil && strings.Contains(remote.reason, "minReplication")
}

// failedNodeIndexPattern matches the text of the library's PipelineError, whose type is internal.
var failedNodeIndexPattern = regexp.MustCompile(`write pipeline failed \(datanode (\d+)`)

func (w *fileWriter) updateExclusions(err error) {
	switch {
	case hdfs.IsErrWritePipelineFailed(err):
		index := -1
		if match := failedNodeIndexPattern.FindStringSubmatch(err.Error()); match != nil {
			index, _ = strconv.Atoi(match[1])
		}
		w.system.placer.excludeFailedNodes(w.placement, index)
	case isOutOfDataNodes(err):
		w.system.placer.clearExclusions(w.placement)
	}
}

// abandonBlock frees the stream and drops its unfinished block. The library tries that only once, so waitForNameNode
// lets a failover finish first. If the block remains, lease recovery is slower but still correct.
func (w *fileWriter) abandonBlock(waitForNameNode bool) {
	if w.file == nil {
		return
	}
	if waitForNameNode {
		_ = w.system.retryWhile(func() error {
			_, err := w.client.Stat(w.name)
			return err
		}, isConnectionLost, 50*time.Millisecond, 30*time.Second)
	}
	_ = w.file.Abandon()
	w.file = nil
}

// restoreStream reopens the file and writes the bytes up to w.size again.
func (w *fileWriter) restoreStream() error {
	var offset int64
	err := w.system.retryWhile(func() (err error) {
		offset, err = callNameNode(w.system, w.reopenFile)
		return err
	}, func(err error) bool {
		return errors.Is(err, errLeaseRecovering) ||
			hasException(err, "RecoveryInProgressException", "AlreadyBeingCreatedException", "SafeModeException")
	}, time.Second, leaseRecoveryTimeout)
	if err != nil {
		return err
	}
	chunk := make([]byte, min(maxChunkSize, w.size-offset))
	for ; offset < w.size; offset += int64(len(chunk)) {
		chunk = chunk[:min(maxChunkSize, w.size-offset)]
		if _, err := w.blockCopy.ReadAt(chunk, offset-w.copyStart); err != nil {
			return err
		}
		if err := w.writeChunk(chunk); err != nil {
			return err
		}
	}
	return nil
}

var errLeaseRecovering = errors.New("the NameNode has not finished recovering the file's lease")

// reopenFile closes the file on the NameNode, and opens it for appending at a block boundary, which it returns.
func (w *fileWriter) reopenFile(client *hdfs.Client) (offset int64, err error) {
	info, err := client.Stat(w.name)
	if err != nil {
		return 0, err
	}
	if id := w.system.placer.getFileID(w.placement); id != 0 && id != getStatus(info).GetFileId() {
		return 0, fmt.Errorf("another process replaced the file while it was being written: inode id %d, expected %d",
			getStatus(info).GetFileId(), id)
	}
	if closed, err := client.RecoverLease(w.name); err != nil || !closed {
		return 0, cmp.Or(err, errLeaseRecovering)
	}
	if info, err = client.Stat(w.name); err != nil {
		return 0, err
	}
	offset = min(info.Size(), w.size) / w.blockSize * w.blockSize
	if offset < w.copyStart {
		return 0, fmt.Errorf("HDFS lost committed blocks: the file has %d bytes, expected at least %d",
			info.Size(), w.copyStart)
	}
	if offset < info.Size() {
		if isTruncated, err := client.Truncate(w.name, offset); err != nil || !isTruncated {
			return 0, cmp.Or(err, errLeaseRecovering)
		}
	}
	w.client = client
	w.file, err = client.Append(w.name)
	return offset, err
}

// retryWhile repeats call while isTransient accepts its error, with delays that double from firstDelay.
func (h *nameService) retryWhile(
	call func() error, isTransient func(error) bool, firstDelay, timeout time.Duration,
) error {
	// Before Hadoop 2.9, a lease recovery restarts if it is requested again within a heartbeat of 3 seconds.
	maxDelay := max(time.Second, 8*firstDelay)
	ctx, release := retry.WithGracePeriod(h.ctx, gracePeriod)
	defer release()
	return retry.Failover.WithDelays(firstDelay, maxDelay).Run(ctx, timeout, func() error {
		err := call()
		if err != nil && !isTransient(err) {
			return retry.Permanent(err)
		}
		return err
	})
}
