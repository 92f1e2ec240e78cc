package parquet

import (
	"bytes"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/pierrec/lz4/v4"

	"github.com/hferry/hferry/hfile"
)

// lz4Raw is LZ4_RAW in parquet.thrift.
const lz4Raw compress.Compression = 7

// decompress decodes src into exactly len(dst) bytes. Arrow's codecs panic on invalid input.
func decompress(codec compress.Compression, dst, src []byte) error {
	// The LZ4 codec id is used for both Hadoop's framing and a raw block, so both are tried.
	if codec == compress.Codecs.Lz4 {
		if out, err := hfile.LZ4.AppendUnframed(dst[:0], src, len(dst)); err == nil {
			copy(dst, out)
			return nil
		}
	}
	if codec == compress.Codecs.Lz4 || codec == lz4Raw {
		n, err := lz4.UncompressBlock(src, dst)
		return checkDecompressed(n, len(dst), err)
	}
	arrowCodec, err := compress.GetCodec(codec)
	if err != nil {
		return newUnsupportedError(fmt.Sprintf("the codec %s", codec))
	}
	if codec == compress.Codecs.Snappy || codec == compress.Codecs.Zstd {
		return checkDecompressed(len(arrowCodec.Decode(dst, src)), len(dst), nil)
	}
	stream := arrowCodec.NewReader(bytes.NewReader(src))
	defer stream.Close()
	if n, err := io.ReadFull(stream, dst); err != nil {
		return checkDecompressed(n, len(dst), err)
	}
	// gzip.Reader verifies the CRC only when a read reaches EOF.
	trailingBytes, err := io.ReadAll(io.LimitReader(stream, 1))
	return checkDecompressed(len(dst)+len(trailingBytes), len(dst), err)
}

func checkDecompressed(actual, expected int, err error) error {
	if err != nil {
		return newCorruptionError("cannot decompress a page (%v)", err)
	}
	if actual != expected {
		return newCorruptionError("a page decompresses to %d bytes, but its header declares %d", actual, expected)
	}
	return nil
}
