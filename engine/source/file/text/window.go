package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// lookaheadBytes is the maximum lookahead for detecting the layout of a stream.
const lookaheadBytes = 64 << 10

// A window is the text that has been read but not yet consumed. Its buffers are append-only.
type window struct {
	reader        io.Reader
	name          string
	isInteractive bool
	isTranscoded  bool

	data            []byte
	eof             bool
	line            int64 // line number of data[0]
	offset          int64 // stream offset of data[0]
	newline         byte
	chunkBytes      int
	nextBufferBytes int
	// awaitMemory is source.AwaitMemory, bound to the context of the read.
	awaitMemory func(bytes int) error
}

func newWindow(ctx context.Context, stream Stream, reader io.Reader) *window {
	w := &window{reader: reader, name: stream.Name, isInteractive: stream.IsInteractive, line: 1, newline: '\n'}
	w.awaitMemory = func(bytes int) error { return source.AwaitMemory(ctx, bytes) }
	w.chunkBytes = cmp.Or(stream.chunkBytes, source.BatchBytes)
	w.nextBufferBytes = w.chunkBytes
	if stream.SizeHint > 0 {
		// The extra byte lets the first fill detect EOF.
		w.nextBufferBytes = int(min(stream.SizeHint+1, int64(w.chunkBytes)))
	}
	return w
}

func (w *window) text() string { return unsafe.String(unsafe.SliceData(w.data), len(w.data)) }

// getCompleteLines returns the text up to the end of its last complete line.
func (w *window) getCompleteLines() string {
	text := w.text()
	if w.eof {
		return text
	}
	return text[:strings.LastIndexByte(text, w.newline)+1]
}

func (w *window) consumeBytes(byteCount int) {
	w.line += int64(strings.Count(w.text()[:byteCount], string(w.newline)))
	w.offset += int64(byteCount)
	w.data = w.data[byteCount:]
}

// newErrorAt returns a formatted error with the location of the byte at offset.
func (w *window) newErrorAt(offset int, format string, args ...any) error {
	return w.wrapErrorAt(offset, fmt.Errorf(format, args...))
}

// wrapErrorAt adds the location of the byte at offset to cause.
func (w *window) wrapErrorAt(offset int, cause error) error {
	return diag.Wrap(cause).WithLocation("%s:%d", w.name, w.getLineNumber(offset))
}

func (w *window) getLineNumber(offset int) int64 {
	return w.line + int64(strings.Count(w.text()[:offset], string(w.newline)))
}

// fillBuffer reads more data. It is called only when the window has no complete chunk, so a large window holds one
// record.
func (w *window) fillBuffer() error {
	limit := getRecordLimit()
	if len(w.data) > limit && limit < MaxRecordBytes {
		subject := fmt.Sprintf(
			"a line or quoted field of over %d MiB, which is held in %d copies,",
			limit>>20,
			recordCopies,
		)
		return w.newErrorAt(0, "%w", &lua.MemoryError{Subject: subject})
	}
	if len(w.data) > MaxRecordBytes {
		if strings.IndexByte(w.text(), w.newline) >= 0 {
			return w.wrapErrorAt(
				0,
				diag.Errorf("a quote is still open after %d MiB, the limit for a record", MaxRecordBytes>>20).
					WithHint("close the quote, or set quote = false if quotes are data"),
			)
		}
		return w.wrapErrorAt(0, diag.Errorf("the line is longer than the limit of %d MiB", MaxRecordBytes>>20).
			WithHint("check that the file is text with one row on each line"))
	}
	if len(w.data) == cap(w.data) {
		size := min(max(w.nextBufferBytes, 2*len(w.data)), limit+1)
		if err := w.awaitMemory(recordCopies * size); err != nil {
			return err
		}
		w.data = append(make([]byte, 0, size), w.data...)
		w.nextBufferBytes = min(4*w.nextBufferBytes, w.chunkBytes)
	}
	// A long record is searched again after each fill, so it must grow by more than one read.
	returnsEarly := w.isInteractive && len(w.data) < source.BatchBytes
	for len(w.data) < cap(w.data) {
		byteCount, err := w.reader.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+byteCount]
		w.eof = errors.Is(err, io.EOF)
		if err != nil && !w.eof {
			return w.newErrorAt(len(w.data), "%w", err)
		}
		if w.eof || returnsEarly && byteCount > 0 {
			break
		}
	}
	return nil
}

// fillUntil reads until isDone returns true or the stream ends.
func (w *window) fillUntil(isDone func() bool) error {
	for !w.eof && !isDone() {
		if err := w.fillBuffer(); err != nil {
			return err
		}
	}
	return nil
}

// peekLine returns the next line without its terminator, and its length including the terminator, or 0 at EOF.
func (w *window) peekLine() (line string, byteCount int, err error) {
	err = w.fillUntil(func() bool { return strings.IndexByte(w.text(), w.newline) >= 0 })
	end := findLineEnd(w.text(), 0, w.newline)
	return trimLineEnding(w.text()[:end]), min(end+1, len(w.data)), err
}

// findNewline sets w.newline to CR if the first line, and most lines in the lookahead, end in a lone CR.
func (w *window) findNewline() error {
	firstNewline := -1
	err := w.fillUntil(func() bool {
		firstNewline = strings.IndexAny(w.text(), "\r\n")
		return firstNewline >= 0 &&
			(w.data[firstNewline] == '\n' || strings.HasPrefix(w.text()[firstNewline:], "\r\n") ||
				len(w.data) >= firstNewline+lookaheadBytes)
	})
	firstNewline = strings.IndexAny(w.text(), "\r\n")
	if err != nil || firstNewline < 0 {
		return err
	}
	head := w.text()[firstNewline:min(firstNewline+lookaheadBytes, len(w.data))]
	if strings.HasPrefix(strings.TrimLeft(head, "\r"), "\n") {
		return nil
	}
	head = strings.TrimSuffix(head, "\n")
	if strings.Count(head, "\r")-strings.Count(head, "\r\n")-strings.Count(head, "\r\r\n") > strings.Count(head, "\n") {
		w.newline = '\r'
	}
	return nil
}

// splitChunks calls yieldChunk with each remaining chunk of complete records. During the call, the chunk is a prefix of
// w.
func (w *window) splitChunks(ctx context.Context, syntax *syntax, yieldChunk func(chunk string) error) error {
	s := scanner{syntax: syntax}
	for ctx.Err() == nil {
		lines := w.getCompleteLines()
		byteCount := s.measureRecords(lines, w.chunkBytes, w.eof)
		if byteCount == 0 && w.eof {
			return nil
		}
		if byteCount > 0 {
			if err := yieldChunk(lines[:byteCount]); err != nil {
				return err
			}
			w.consumeBytes(byteCount)
			s.quoteFailureOffset -= byteCount
		}
		if byteCount < w.chunkBytes && !w.eof {
			if err := w.fillBuffer(); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}
