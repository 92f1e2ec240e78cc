package file

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// A codec is a compression format, identified by its magic bytes or, if it has none, by its file extension.
type codec struct {
	name       string
	extensions []string
	matchMagic func(head string) bool
	newReader  func(*bufio.Reader) (io.Reader, error)
}

func newPrefixMatcher(prefixes ...string) func(string) bool {
	return func(head string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(head, prefix) })
	}
}

var codecs = []codec{
	{"gzip", []string{".gz", ".gzip"}, newPrefixMatcher("\x1F\x8B\x08"), func(r *bufio.Reader) (io.Reader, error) {
		return gzip.NewReader(r)
	}},
	// The second magic is the skippable frame that pzstd starts with.
	{
		"zstd",
		[]string{".zst", ".zstd"},
		newPrefixMatcher("\x28\xB5\x2F\xFD", "\x50\x2A\x4D\x18"),
		func(r *bufio.Reader) (io.Reader, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
			if err != nil {
				return nil, err
			}
			return decoder.IOReadCloser(), nil
		},
	},
	{"bzip2", []string{".bz2"}, isBzip2, func(r *bufio.Reader) (io.Reader, error) {
		return bzip2.NewReader(r), nil
	}},
	{"LZ4", nil, newPrefixMatcher("\x04\x22\x4D\x18", "\x02\x21\x4C\x18"), func(r *bufio.Reader) (io.Reader, error) {
		return lz4.NewReader(r), nil
	}},
	{"Snappy", []string{".sz"}, newPrefixMatcher("\xFF\x06\x00\x00"), func(r *bufio.Reader) (io.Reader, error) {
		return s2.NewReader(r), nil
	}},
	{"Hadoop LZ4", []string{".lz4"}, nil, func(r *bufio.Reader) (io.Reader, error) {
		return hfile.NewFrameReader(r, hfile.LZ4), nil
	}},
	{"Hadoop Snappy", []string{".snappy"}, nil, func(r *bufio.Reader) (io.Reader, error) {
		return hfile.NewFrameReader(r, hfile.Snappy), nil
	}},
	{"deflate", []string{".deflate"}, nil, func(r *bufio.Reader) (io.Reader, error) {
		stream, err := zlib.NewReader(r)
		return zlibStreams{stream, r}, err
	}},
}

// zlibStreams reads concatenated zlib streams. zlib.Reader returns EOF after the first stream.
type zlibStreams struct {
	stream  io.Reader
	encoded *bufio.Reader
}

func (z zlibStreams) Read(p []byte) (int, error) {
	n, err := z.stream.Read(p)
	if errors.Is(err, io.EOF) {
		if _, err = z.encoded.Peek(1); err == nil {
			err = z.stream.(zlib.Resetter).Reset(z.encoded, nil)
		}
	}
	return n, err
}

func isBzip2(head string) bool {
	return len(head) > 4 && head[:3] == "BZh" && newPrefixMatcher("1AY&SY", "\x17\x72\x45\x38")(head[4:])
}

func (c *codec) matchesExtension(name string) bool {
	return slices.Contains(c.extensions, getExtension(name))
}

// Decompressed reads the contents of a file, through a decoder if the file is compressed.
type Decompressed struct {
	io.Reader
	head         string // the first decompressed bytes
	isCompressed bool
	decoder      io.Reader
}

// Decompress returns the contents of the file name, read from encoded. Closing the result does not close encoded.
func Decompress(encoded io.Reader, name string) (*Decompressed, error) {
	buffered, head, err := peekHead(encoded)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(codecs, func(c codec) bool { return c.matchMagic != nil && c.matchMagic(head) })
	if i < 0 {
		i = slices.IndexFunc(codecs, func(c codec) bool { return c.matchesExtension(name) })
	}
	if i < 0 {
		return &Decompressed{Reader: buffered, head: head}, nil
	}
	c := &codecs[i]
	if c.matchMagic != nil && !c.matchMagic(head) {
		return nil, diag.Errorf("the file extension indicates %s, but the magic bytes do not match", c.name).
			WithHint("copy the file again, or rename it if it is not compressed")
	}
	decompressed := &Decompressed{isCompressed: true}
	if decompressed.decoder, err = c.newReader(bufio.NewReaderSize(buffered, 32<<10)); err != nil {
		return nil, c.wrapError(err)
	}
	if decompressed.Reader, decompressed.head, err = peekHead(
		errorWrappingReader{decompressed.decoder, c},
	); err != nil {
		return nil, errors.Join(err, decompressed.Close())
	}
	return decompressed, nil
}

// Close releases the decoder. It always returns nil, because Read reports corrupt data.
func (p *Decompressed) Close() error {
	if closer, ok := p.decoder.(io.Closer); ok {
		closer.Close()
	}
	return nil
}

// peekHead returns the bytes of the first read from r. It waits for only 4 bytes, since a pipe may block.
func peekHead(r io.Reader) (*bufio.Reader, string, error) {
	buffered := bufio.NewReaderSize(r, 512)
	if _, err := buffered.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	head, _ := buffered.Peek(buffered.Buffered())
	return buffered, string(head), nil
}

type errorWrappingReader struct {
	io.Reader
	codec *codec
}

func (r errorWrappingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF indicates truncation
		err = r.codec.wrapError(err)
	}
	return n, err
}

// wrapError does not wrap an EOF, which a caller could mistake for the end of valid data.
func (c *codec) wrapError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return diag.Errorf("the %s data is truncated", c.name).WithHint("copy or export the file again")
	}
	return diag.Errorf("cannot decompress the %s data: %w", c.name, err).
		WithHint("copy or export the file again")
}
