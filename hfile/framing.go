package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Hadoop frames Snappy, LZ4 and some Zstd data as repeats of
//
//	u32 raw length | one or more of (u32 stored length | a chunk in the codec's raw block format)

// frameChunkSize is the uncompressed chunk size. Hadoop's readers have fixed 256 KiB buffers, and can crash on larger
// chunks.
const frameChunkSize = 64 << 10

func (c Codec) appendFramed(dst, raw []byte) ([]byte, error) {
	if len(raw) == 0 {
		return be.AppendUint32(dst, 0), nil
	}
	for len(raw) > 0 {
		n := min(len(raw), frameChunkSize)
		dst = be.AppendUint32(be.AppendUint32(dst, uint32(n)), 0)
		start := len(dst)
		var err error
		if dst, err = c.compressChunk(dst, raw[:n]); err != nil {
			return nil, err
		}
		be.PutUint32(dst[start-4:], uint32(len(dst)-start))
		raw = raw[n:]
	}
	return dst, nil
}

// AppendUnframed decompresses src, which is Snappy, LZ4 or Zstd data in Hadoop's block framing, and appends it to dst.
// It returns an error unless the result is exactly size bytes.
func (c Codec) AppendUnframed(dst, src []byte, size int) ([]byte, error) {
	end := len(dst) + size
	for in := (cursor{remaining: src}); len(in.remaining) > 0; {
		frameEnd := len(dst) + int(in.readFixed(4))
		if in.failed || frameEnd > end {
			return nil, errSizeMismatch
		}
		for len(dst) < frameEnd {
			chunk := in.readBytes(int(in.readFixed(4)))
			if in.failed {
				return nil, io.ErrUnexpectedEOF
			}
			var err error
			if dst, err = c.decompressChunk(dst, chunk, frameEnd-len(dst)); err != nil {
				return nil, err
			}
		}
	}
	if len(dst) != end {
		return nil, errSizeMismatch
	}
	return dst, nil
}

// NewFrameReader decompresses a stream of Snappy, LZ4 or Zstd data in Hadoop's block framing, such as a .snappy or .lz4
// file that MapReduce wrote. Read returns io.ErrUnexpectedEOF if the stream ends within a frame.
func NewFrameReader(r io.Reader, codec Codec) io.Reader { return &frameReader{codec: codec, in: r} }

type frameReader struct {
	codec          Codec
	in             io.Reader
	remainingBytes int // uncompressed bytes remaining in the current frame
	chunk          bytes.Buffer
	raw, unread    []byte
	err            error
}

func (r *frameReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		if r.remainingBytes == 0 {
			r.remainingBytes, r.err = r.readLength()
			continue
		}
		r.err = r.readChunk()
		if errors.Is(r.err, io.EOF) {
			r.err = io.ErrUnexpectedEOF
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *frameReader) readLength() (int, error) {
	var length [4]byte
	_, err := io.ReadFull(r.in, length[:])
	return int(be.Uint32(length[:])), err
}

func (r *frameReader) readChunk() error {
	const maxChunkSize = 64 << 20 // Hadoop's default is 256 KiB
	size, err := r.readLength()
	if err != nil {
		return err
	}
	if size > maxChunkSize {
		return fmt.Errorf("not %s data in Hadoop's framing: chunk size %d exceeds %d", r.codec, size, maxChunkSize)
	}
	r.chunk.Reset()
	if _, err := io.CopyN(&r.chunk, r.in, int64(size)); err != nil {
		return err
	}
	r.raw, err = r.codec.decompressChunk(r.raw[:0], r.chunk.Bytes(), min(r.remainingBytes, maxChunkSize))
	if err != nil {
		return fmt.Errorf("corrupt %s data: %w", r.codec, err)
	}
	r.unread = r.raw
	r.remainingBytes -= len(r.raw)
	return nil
}
