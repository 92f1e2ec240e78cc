package hfile

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxExpansion is each codec's maximum compression ratio. It bounds the allocation for a declared uncompressed size.
var maxExpansion = [...]int64{NoCodec: 1, GZ: 1032, Snappy: 32, LZ4: 255, Zstd: 32 << 10}

const zstdMagic = "\x28\xB5\x2F\xFD"

var errSizeMismatch = errors.New("the decompressed size does not match the declared size")

// Encoder and decoder state is large, so it is pooled across all files.
var (
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Writers  = sync.Pool{New: func() any { return new(lz4.CompressorCCompat) }}

	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	})
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(runtime.GOMAXPROCS(0)))
	})
)

// compress appends the on-disk form of the block payload raw to dst.
func (c Codec) compress(dst, raw []byte, bareZstd bool) ([]byte, error) {
	switch {
	case c == NoCodec:
		return append(dst, raw...), nil
	case c == GZ, c == Zstd && bareZstd:
		return c.compressChunk(dst, raw)
	}
	return c.appendFramed(dst, raw)
}

// decompress appends the decompressed form of stored, which must be size bytes, to dst.
func (c Codec) decompress(dst, stored []byte, size int) ([]byte, error) {
	switch {
	case size == 0:
		return dst, nil
	case c == GZ, c == Zstd && bytes.HasPrefix(stored, []byte(zstdMagic)):
		out, err := c.decompressChunk(dst, stored, size)
		if err == nil && len(out)-len(dst) != size {
			err = errSizeMismatch
		}
		return out, err
	}
	return c.AppendUnframed(dst, stored, size)
}

// compressChunk appends raw to dst, compressed as a single chunk without Hadoop's framing.
func (c Codec) compressChunk(dst, raw []byte) ([]byte, error) {
	switch c {
	case GZ:
		writer := gzipWriters.Get().(*gzip.Writer)
		out := bytes.NewBuffer(dst)
		defer gzipWriters.Put(writer)
		writer.Reset(out)
		_, err := writer.Write(raw)
		err = errors.Join(err, writer.Close())
		return out.Bytes(), err
	case Snappy:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(raw)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], raw))], nil
	case LZ4:
		writer := lz4Writers.Get().(*lz4.CompressorCCompat)
		defer lz4Writers.Put(writer)
		dst = slices.Grow(dst, lz4.CompressBlockBound(len(raw)))
		n, err := writer.CompressBlock(raw, dst[len(dst):cap(dst)])
		return dst[:len(dst)+n], err
	}
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(raw, dst), nil
}

// decompressChunk is the inverse of compressChunk. It appends at most limit bytes, and for GZ exactly limit bytes.
func (c Codec) decompressChunk(dst, chunk []byte, limit int) ([]byte, error) {
	limit = int(min(int64(limit), maxExpansion[c]*int64(len(chunk)), maxBlockSize))
	if c == Snappy {
		size, err := s2.DecodedLen(chunk)
		if err != nil || size > limit {
			return nil, errSizeMismatch
		}
		limit = size
	}
	dst = slices.Grow(dst, limit)
	output := dst[len(dst) : len(dst)+limit : len(dst)+limit]
	n := limit
	var err error
	switch c {
	case GZ:
		err = decompressGzip(output, chunk)
	case Snappy:
		_, err = s2.Decode(output, chunk)
	case LZ4:
		n, err = lz4.UncompressBlock(chunk, output)
	case Zstd:
		n, err = decompressZstd(output, chunk)
	default:
		err = unsupportedError(c.String() + " has no block framing")
	}
	if err != nil {
		return nil, err
	}
	return dst[:len(dst)+n], nil
}

func decompressGzip(output, chunk []byte) error {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(chunk)); err != nil {
		return err
	}
	if _, err := io.ReadFull(reader, output); err != nil {
		return err
	}
	// Reading to EOF verifies the CRC.
	if n, err := reader.Read(make([]byte, 1)); n > 0 || err == nil {
		return errSizeMismatch
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func decompressZstd(output, chunk []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(chunk, output[:0])
	if err == nil && len(out) > len(output) {
		err = errSizeMismatch
	}
	// The decoder reallocates if it needs spare capacity after the output.
	return copy(output, out), err
}
