package file

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/engine/vfs"
)

// A fileOpener is the fileformat.Opener of one file.
type fileOpener struct {
	fsys              vfs.FS
	path              string
	isStream, isStdin bool
	stdin             io.Reader
	checkMagic        func(head string) error
}

// OpenContents implements fileformat.Opener.
func (o *fileOpener) OpenContents(ctx context.Context) (*fileformat.Contents, error) {
	file, err := o.openStored(ctx)
	if err != nil {
		return nil, wrapPathError(o.path, err)
	}
	counter := &countingReader{Reader: file}
	decompressed, err := Decompress(counter, o.path)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	contents := &fileformat.Contents{
		Reader:       decompressed,
		Close:        func() error { return errors.Join(decompressed.Close(), file.Close()) },
		IsCompressed: decompressed.isCompressed,
		Progress:     counter.takeByteCount,
	}
	if err := o.checkMagic(decompressed.head); err != nil {
		_ = contents.Close()
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	return contents, nil
}

// OpenRange implements fileformat.Opener.
func (o *fileOpener) OpenRange(offset, length int64) (*fileformat.Contents, error) {
	file, err := o.fsys.Open(o.path)
	if err != nil {
		return nil, wrapPathError(o.path, err)
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		file.Close()
		return nil, wrapPathError(o.path, err)
	}
	counter := &countingReader{Reader: io.LimitReader(file, length)}
	return &fileformat.Contents{Reader: counter, Close: file.Close, Progress: counter.takeByteCount}, nil
}

func (o *fileOpener) openStored(ctx context.Context) (io.ReadCloser, error) {
	openFile := func() (io.ReadCloser, error) {
		if o.isStdin {
			return io.NopCloser(o.stdin), nil
		}
		return o.fsys.Open(o.path)
	}
	if o.isStream {
		return openInterruptible(ctx, openFile), nil
	}
	return openFile()
}

// openInterruptible returns a reader of the pipe from openFile. Its reads fail when ctx is canceled, even if
// opening or reading the pipe blocks.
func openInterruptible(ctx context.Context, openFile func() (io.ReadCloser, error)) io.ReadCloser {
	pipeReader, pipeWriter := io.Pipe()
	stop := context.AfterFunc(ctx, func() { pipeWriter.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		pipe, err := openFile()
		if err == nil {
			_, err = io.CopyBuffer(pipeWriter, struct{ io.Reader }{pipe}, make([]byte, source.BatchBytes))
			pipe.Close()
		}
		pipeWriter.CloseWithError(err)
	}()
	return pipeReader
}

type countingReader struct {
	io.Reader
	byteCount int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.byteCount += int64(n)
	return n, err
}

func (c *countingReader) takeByteCount() (n int64) {
	n, c.byteCount = c.byteCount, 0
	return n
}
