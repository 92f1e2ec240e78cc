// Package text reads rows from a stream of csv, tsv, lines or JSON Lines.
//
// Read is the serial stage: it converts the charset, finds the header, and splits the stream into chunks at record
// boundaries. A chunk is a source.Batch, parsed by the worker that calls ForEachRow. It is immutable, so fields are
// substrings of it. Rows, errors and line numbers are independent of the chunk boundaries.
package text

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
)

// Names of the text formats, as values of input.format.
const (
	CSV   = "csv"
	TSV   = "tsv"
	Lines = "lines"
	JSONL = "jsonl"
)

// MaxRecordBytes is the length of the longest line, or record of several lines, that is read.
const MaxRecordBytes = 64 << 20

// A Stream is text to read, already decompressed.
type Stream struct {
	io.Reader
	Name      string                // source name in rows and error messages
	Format    string                // empty if neither input.format nor the extension sets it
	Partition []fileformat.Constant // added to every row that has no column of the same name
	Seed      uint64                // a row's seed is Seed plus its line number
	SizeHint  int64                 // estimated size in bytes, or 0
	// IsInteractive indicates that reads may block, so complete rows are yielded without waiting for a full chunk.
	IsInteractive bool
	// Progress returns the number of stored bytes read since it was last called.
	Progress func() int64

	chunkBytes int // overrides source.BatchBytes if not 0
}

// A Part is a byte range of complete records, with the state needed to parse it.
type Part struct {
	Layout Layout `json:"layout"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
	Line   int64  `json:"line"`
}

// Read yields all the rows of a stream.
func Read(ctx context.Context, stream Stream, options source.Options, yield func(source.Batch) error) error {
	w, err := openWindow(ctx, stream, options)
	if err != nil {
		return err
	}
	layout, err := readLayout(w, stream, options)
	if err != nil {
		return err
	}
	return readBatches(ctx, w, stream, layout, options, yield)
}

// Divide scans all of stream, and returns its records as Parts of about options.SplitBytes. It returns none for
// transcoded text, which can be read only from its start.
func Divide(ctx context.Context, stream Stream, options source.Options) ([]Part, error) {
	stream.chunkBytes = int(min(options.SplitBytes, source.BatchBytes))
	w, err := openWindow(ctx, stream, options)
	if err != nil || w.isTranscoded {
		return nil, err
	}
	layout, err := readLayout(w, stream, options)
	if err != nil {
		return nil, err
	}
	var parts []Part
	err = w.splitChunks(ctx, newSyntax(layout, options.Input), func(chunk string) error {
		if len(parts) == 0 || parts[len(parts)-1].Bytes >= options.SplitBytes {
			parts = append(parts, Part{Layout: layout, Offset: w.offset, Line: w.line})
		}
		parts[len(parts)-1].Bytes += int64(len(chunk))
		return nil
	})
	return parts, err
}

// ReadPart yields the rows of part. stream must contain exactly the bytes of part.
func ReadPart(
	ctx context.Context,
	stream Stream,
	part Part,
	options source.Options,
	yield func(source.Batch) error,
) error {
	w := newWindow(ctx, stream, stream.Reader)
	w.line = part.Line
	w.newline = part.Layout.getNewline()
	return readBatches(ctx, w, stream, part.Layout, options, yield)
}

func readBatches(
	ctx context.Context,
	w *window,
	stream Stream,
	layout Layout,
	options source.Options,
	yield func(source.Batch) error,
) error {
	rowParser := newParser(layout, options.Input)
	if layout.isDelimited() && options.Header == nil && options.Columns == nil {
		rowParser.header.AssumedNameCount = len(layout.Columns)
	}
	yieldChunk := func(chunk string, size int64) error {
		return yield(
			&batch{parser: rowParser, name: stream.Name, seed: stream.Seed, text: chunk, line: w.line, size: size},
		)
	}
	if err := w.splitChunks(
		ctx,
		rowParser.syntax,
		func(chunk string) error { return yieldChunk(chunk, stream.Progress()) },
	); err != nil {
		return err
	}
	if size := stream.Progress(); size > 0 {
		return yieldChunk("", size)
	}
	return nil
}

func openWindow(ctx context.Context, stream Stream, options source.Options) (*window, error) {
	raw := bufio.NewReaderSize(stream.Reader, 64)
	text, bomLength, isTranscoded, err := toUTF8(raw, options.Charset)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stream.Name, err)
	}
	if options.SkipFooter > 0 {
		text = &footerTrimmer{reader: text, lineCount: options.SkipFooter}
	}
	w := newWindow(ctx, stream, text)
	w.offset, w.isTranscoded = int64(bomLength), isTranscoded
	return w, w.findNewline()
}

// foldName normalizes a column name for comparison.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
