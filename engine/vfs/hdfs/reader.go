package hdfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	// transferTimeout bounds one read, so that an unresponsive DataNode cannot block the job.
	transferTimeout = 5 * time.Minute
	maxReadAttempts = 3
	maxSkipSize     = 64 << 10 // hdfs/v2 reads through a gap of this size, and reconnects for a larger one
	maxIdleStreams  = 4
)

// A fileReader keeps several streams open, because an hdfs/v2 stream is not thread-safe and is slow to seek.
// Each sequential caller gets the stream that is at its offset.
type fileReader struct {
	*io.SectionReader
	streams *streamPool
}

func newFileReader(system *nameService, name string, initialReader *hdfs.FileReader) fileReader {
	pool := &streamPool{
		system: system,
		name:   name,
		info:   initialReader.Stat(),
		idle:   []*stream{{file: initialReader, isUnconnected: true}},
	}
	return fileReader{io.NewSectionReader(pool, 0, pool.info.Size()), pool}
}

func (r fileReader) Close() error {
	r.streams.mu.Lock()
	defer r.streams.mu.Unlock()
	for _, fileStream := range r.streams.idle {
		fileStream.file.Close()
	}
	r.streams.idle = nil
	r.streams.closed = true
	return nil
}

type stream struct {
	file          *hdfs.FileReader
	offset        int64
	isUnconnected bool // not yet connected to a DataNode
}

type streamPool struct {
	system *nameService
	name   string
	info   fs.FileInfo

	mu     sync.Mutex
	idle   []*stream // least recently used first
	closed bool
}

// ReadAt requires the range to be within the file.
func (p *streamPool) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	fileStream := p.acquireStream(offset)
	for range maxReadAttempts { // a DataNode drops a stream that was idle for some minutes
		if fileStream == nil {
			if fileStream, err = p.openStream(); err != nil {
				break
			}
		}
		// SetDeadline fails on a closed stream, which the read then replaces.
		_ = fileStream.file.SetDeadline(time.Now().Add(transferTimeout))
		n, err = fileStream.file.ReadAt(buffer, offset)
		if n == len(buffer) {
			fileStream.offset = offset + int64(n)
			fileStream.isUnconnected = false
			p.releaseStream(fileStream)
			return n, nil
		}
		fileStream.file.Close()
		fileStream = nil
	}
	if errors.Is(err, io.EOF) {
		// A caller would treat io.EOF as the end of the file.
		err = fmt.Errorf("the DataNode's stream ended at offset %d of %d", offset+int64(n), p.info.Size())
	}
	return 0, &fs.PathError{
		Op:   "read",
		Path: "hdfs://" + p.system.authority + p.name,
		Err:  p.system.translateError(err),
	}
}

// acquireStream returns the idle stream that is cheapest to position at offset, or nil to open a new one.
func (p *streamPool) acquireStream(offset int64) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(fileStream *stream) bool { return fileStream.offset == offset })
	if i < 0 {
		i = slices.IndexFunc(p.idle, func(fileStream *stream) bool {
			return fileStream.isUnconnected || fileStream.offset == p.info.Size() ||
				fileStream.offset < offset && offset-fileStream.offset <= maxSkipSize
		})
	}
	if i < 0 && len(p.idle) < maxIdleStreams {
		return nil
	}
	i = max(i, 0)
	fileStream := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return fileStream
}

func (p *streamPool) releaseStream(fileStream *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		fileStream.file.Close()
	} else {
		p.idle = append(p.idle, fileStream)
	}
}

// openStream finds the file by its inode, so that it is the same file even after a rename, as when HBase archives it.
func (p *streamPool) openStream() (*stream, error) {
	file, err := callNameNode(p.system, func(c *hdfs.Client) (*hdfs.FileReader, error) {
		file, err := c.Open(p.name)
		id := getStatus(p.info).GetFileId()
		if errors.Is(err, fs.ErrNotExist) || err == nil && getStatus(file.Stat()).GetFileId() != id {
			return c.Open(fmt.Sprintf("/.reserved/.inodes/%d", id))
		}
		return file, err
	})
	if err != nil {
		return nil, err
	}
	return &stream{file: file}, nil
}
