package parquet

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"
)

const (
	maxPageBytes = 1 << 30
	// parquet-mr up to 1.2.8 omitted the dictionary page header from a chunk's length.
	uncountedHeaderBytes = 100
)

var errLargePage = newUnsupportedError("a page of more than 1 GiB")

// The types of page, from parquet.thrift.
const (
	dataPageV1     = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

type pageHeader struct {
	kind, size, compressedSize, crc int32
	hasCRC                          bool

	valueCount, encoding     int32
	defEncoding, repEncoding int32 // data page v1 only
	defBytes, repBytes       int32 // version 2
	isUncompressed           bool  // data page v2 only; overrides the chunk's codec
}

// A page is a verified, decompressed page. Its bytes are never reused, so strings may reference them.
type page struct {
	isDictionary       bool
	valueCount         int // number of levels, or of dictionary entries
	encoding           parquet.Encoding
	reps, defs, values []byte
}

// A pageReader reads the pages of one chunk in order.
type pageReader struct {
	leaf     *leaf
	codec    compress.Compression
	size     int64
	source   *errorRecordingReader
	buffered *bufio.Reader
	protocol *thrift.TCompactProtocol
	stored   []byte
	// reserve is called before a page is read, with the memory that the page and the dictionary will take.
	reserve                                       func(size int64) error
	dictionaryBytes, previousPageBytes, heldBytes int64
}

// An errorRecordingReader records an I/O error, so that it is not reported as corruption.
type errorRecordingReader struct {
	io.Reader
	err error
}

func (r *errorRecordingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func newPageReader(file *parquetFile, chunk *chunk, leaf *leaf, bufferBytes int) (*pageReader, error) {
	if chunk.readErr != nil {
		return nil, chunk.readErr
	}
	if chunk.start < int64(len(magic)) || chunk.start > file.size {
		return nil, newCorruptionError("column chunk offset %d is out of range", chunk.start)
	}
	r := &pageReader{
		leaf:  leaf,
		codec: chunk.codec,
		size:  min(chunk.byteCount+uncountedHeaderBytes, file.size-chunk.start),
	}
	r.source = &errorRecordingReader{Reader: io.NewSectionReader(file, chunk.start, r.size)}
	r.buffered = bufio.NewReaderSize(r.source, int(min(r.size, int64(bufferBytes))))
	r.protocol = thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: r.buffered},
		&thrift.TConfiguration{MaxMessageSize: int32(min(r.size, maxPageBytes))})
	return r, nil
}

func (r *pageReader) readPage() (page, error) {
	for {
		// No CRC covers a header, so -1 marks the required fields to detect missing ones.
		header := pageHeader{kind: -1, valueCount: -1, encoding: -1}
		if err := r.readHeader(&header, 0); err != nil {
			return page{}, r.wrapReadError(err)
		}
		if min(header.kind, header.size, header.compressedSize, header.defBytes, header.repBytes) < 0 ||
			int64(header.compressedSize) > r.size ||
			int64(header.defBytes)+int64(header.repBytes) > int64(min(header.size, header.compressedSize)) {
			return page{}, newCorruptionError("invalid sizes in a page header (uncompressed %d, compressed %d, "+
				"levels %d+%d)",
				header.size, header.compressedSize, header.defBytes, header.repBytes)
		}
		if header.size > maxPageBytes {
			return page{}, errLargePage
		}
		if err := r.reservePage(&header); err != nil {
			return page{}, err
		}
		body, err := r.readBody(&header)
		if err != nil {
			return page{}, err
		}
		p := page{valueCount: int(header.valueCount), encoding: parquet.Encoding(header.encoding), values: body}
		switch header.kind {
		case dictionaryPage:
			p.isDictionary = true
		case dataPageV1:
			if p.reps, p.values, err = cutLevels(p.values, r.leaf.maxRep, header.repEncoding); err == nil {
				p.defs, p.values, err = cutLevels(p.values, r.leaf.maxDef, header.defEncoding)
			}
		case dataPageV2:
			p.reps = body[:header.repBytes]
			p.defs = body[header.repBytes:][:header.defBytes]
			p.values = body[header.repBytes+header.defBytes:]
		default:
			continue // the Parquet specification allows skipping other page types
		}
		if header.valueCount < 0 || header.encoding < 0 {
			return page{}, newCorruptionError("a page header has no value count or encoding")
		}
		return p, err
	}
}

func (r *pageReader) reservePage(header *pageHeader) error {
	const entryBytes = 12 // the widest decoded value, or the two lengths of DELTA_BYTE_ARRAY
	size, entriesBytes := int64(header.size), int64(max(header.valueCount, 0))*entryBytes
	switch encoding := parquet.Encoding(header.encoding); {
	case header.kind == dictionaryPage:
		r.dictionaryBytes, size = size+entriesBytes, 0
	case encoding == parquet.Encodings.DeltaByteArray || encoding == parquet.Encodings.DeltaLengthByteArray:
		size += entriesBytes
	}
	// The previous page is still in use while this one is read.
	r.heldBytes = r.dictionaryBytes + r.previousPageBytes + size + max(
		int64(header.compressedSize),
		int64(len(r.stored)),
	)
	r.previousPageBytes = size
	return r.reserve(r.heldBytes)
}

func (r *pageReader) wrapReadError(err error) error {
	if r.source.err != nil {
		return r.source.err
	}
	return newCorruptionError("missing or malformed page (%v)", err)
}

func (r *pageReader) readBody(header *pageHeader) ([]byte, error) {
	body := make([]byte, header.size)
	stored := body
	isUncompressed := header.isUncompressed || r.codec == compress.Codecs.Uncompressed
	if !isUncompressed {
		r.stored = slices.Grow(r.stored[:0], int(header.compressedSize))[:header.compressedSize]
		stored = r.stored
	} else if header.size != header.compressedSize {
		return nil, newCorruptionError(
			"an uncompressed page declares both %d and %d bytes",
			header.size,
			header.compressedSize,
		)
	}
	if _, err := io.ReadFull(r.buffered, stored); err != nil {
		return nil, r.wrapReadError(err)
	}
	if header.hasCRC && crc32.ChecksumIEEE(stored) != uint32(header.crc) {
		return nil, newCorruptionError("page checksum mismatch (computed %08x, stored %08x)",
			crc32.ChecksumIEEE(stored), uint32(header.crc))
	}
	// Version 2 keeps the levels outside the compressed part, which may be empty.
	if levelBytes := header.repBytes + header.defBytes; !isUncompressed {
		copy(body, stored[:levelBytes])
		if levelBytes < header.size {
			return body, decompress(r.codec, body[levelBytes:], stored[levelBytes:])
		}
	}
	return body, nil
}

func cutLevels(data []byte, maxLevel int16, encoding int32) (levelBytes, remainder []byte, err error) {
	switch {
	case maxLevel == 0:
		return nil, data, nil
	case parquet.Encoding(encoding) != parquet.Encodings.RLE:
		return nil, nil, newUnsupportedError(fmt.Sprintf("the encoding %s for levels", parquet.Encoding(encoding)))
	}
	return cutLengthPrefixed(data)
}

// cutLengthPrefixed splits data after a u32 length and that many bytes.
func cutLengthPrefixed(data []byte) (payload, remainder []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// readHeader reads Thrift's PageHeader, or the nested struct with field ID parent if that is not 0.
func (r *pageReader) readHeader(header *pageHeader, parent int16) error {
	const v1, dictionary, v2 = 5, 7, 8
	ctx := context.Background()
	if _, err := r.protocol.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := r.protocol.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case kind == thrift.STOP:
			return r.protocol.ReadStructEnd(ctx)
		case kind == thrift.STRUCT && parent == 0 && (id == v1 || id == dictionary || id == v2):
			err = r.readHeader(header, id)
		case kind == thrift.BOOL && parent == v2 && id == 7:
			var compressed bool
			compressed, err = r.protocol.ReadBool(ctx)
			header.isUncompressed = !compressed
		case kind == thrift.I32:
			var n int32
			n, err = r.protocol.ReadI32(ctx)
			switch [2]int16{parent, id} {
			case [2]int16{0, 1}:
				header.kind = n
			case [2]int16{0, 2}:
				header.size = n
			case [2]int16{0, 3}:
				header.compressedSize = n
			case [2]int16{0, 4}:
				header.crc, header.hasCRC = n, true
			case [2]int16{v1, 1}, [2]int16{dictionary, 1}, [2]int16{v2, 1}:
				header.valueCount = n
			case [2]int16{v1, 2}, [2]int16{dictionary, 2}, [2]int16{v2, 4}:
				header.encoding = n
			case [2]int16{v1, 3}:
				header.defEncoding = n
			case [2]int16{v1, 4}:
				header.repEncoding = n
			case [2]int16{v2, 5}:
				header.defBytes = n
			case [2]int16{v2, 6}:
				header.repBytes = n
			}
		default:
			err = r.protocol.Skip(ctx, kind)
		}
		if err != nil {
			return err
		}
	}
}
