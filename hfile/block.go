package hfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

const (
	checksumNone   = 0
	checksumCRC32  = 1
	checksumCRC32C = 2

	bytesPerChecksum = 16 << 10
	// writeBatchSize is the number of bytes buffered before each Write call.
	writeBatchSize = 512 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An extent is the offset and size of a block, including its header and checksums.
type extent struct {
	offset int64
	size   int
}

func (e extent) end() int64 { return e.offset + int64(e.size) }

// A blockWriter compresses, checksums and writes blocks. Its first error is sticky.
type blockWriter struct {
	out             io.Writer
	codec           Codec
	bareZstd        bool
	pending         []byte
	writtenBytes    int64
	rawSize         int64            // total uncompressed size of all blocks, including headers
	previousOffsets map[string]int64 // by magic: the offset of the last block
	err             error
}

func (w *blockWriter) offset() int64 { return w.writtenBytes + int64(len(w.pending)) }

func (w *blockWriter) writeBlock(magic string, raw []byte) extent {
	offset := w.offset()
	start := len(w.pending)
	out, err := w.codec.compress(append(w.pending, make([]byte, headerSize)...), raw, w.bareZstd)
	if err != nil {
		w.err = errors.Join(w.err, err)
		return extent{}
	}
	previousOffset, ok := w.previousOffsets[magic]
	if !ok {
		previousOffset = -1
	}
	w.previousOffsets[magic] = offset
	checksummedSize := len(out) - start
	size := checksummedSize + 4*((checksummedSize+bytesPerChecksum-1)/bytesPerChecksum)

	header := append(out[start:start], magic...)
	header = be.AppendUint32(be.AppendUint32(header, uint32(size-headerSize)), uint32(len(raw)))
	header = append(be.AppendUint64(header, uint64(previousOffset)), checksumCRC32C)
	be.AppendUint32(be.AppendUint32(header, bytesPerChecksum), uint32(checksummedSize))
	for chunk := range slices.Chunk(out[start:], bytesPerChecksum) {
		out = be.AppendUint32(out, crc32.Checksum(chunk, castagnoli))
	}
	w.pending = out
	w.rawSize += int64(headerSize + len(raw))
	if len(w.pending) >= writeBatchSize {
		w.flush()
	}
	return extent{offset, size}
}

func (w *blockWriter) flush() {
	if w.err == nil {
		_, w.err = w.out.Write(w.pending)
	}
	w.writtenBytes = w.offset()
	w.pending = w.pending[:0]
}

// A block holds the header fields and the decompressed payload of a checksum-verified block.
type block struct {
	extent
	magic          string
	previousOffset int64
	payload        []byte
}

// A blockReader reads blocks through a read-ahead window that grows during sequential access. A block's payload is
// valid until the next read.
type blockReader struct {
	file      io.ReaderAt
	size      int64
	codec     Codec
	readAhead int

	window       []byte
	windowOffset int64
	raw          []byte
}

func (r *blockReader) readExtent(blockExtent extent) ([]byte, error) {
	if blockExtent.offset < 0 || blockExtent.size < 0 || blockExtent.size > 2*maxBlockSize-1 ||
		blockExtent.offset > r.size-int64(blockExtent.size) {
		return nil, newCorruptionError(
			"%d bytes at offset %d are outside the file",
			blockExtent.size,
			blockExtent.offset,
		)
	}
	windowPosition := blockExtent.offset - r.windowOffset
	if windowPosition >= 0 && windowPosition+int64(blockExtent.size) <= int64(len(r.window)) {
		return r.window[windowPosition:][:blockExtent.size], nil
	}
	readSize := blockExtent.size
	var buffered []byte
	if windowPosition >= 0 && windowPosition <= int64(len(r.window)) {
		readSize = int(min(int64(max(readSize, min(4*len(r.window), r.readAhead))), r.size-blockExtent.offset))
		buffered = r.window[windowPosition:] // keeps the file reads contiguous
	}
	r.window = slices.Grow(r.window[:0], readSize)[:readSize]
	r.windowOffset = blockExtent.offset
	bufferedSize := copy(r.window, buffered)
	if n, err := r.file.ReadAt(
		r.window[bufferedSize:],
		blockExtent.offset+int64(bufferedSize),
	); bufferedSize+n < readSize {
		r.window = r.window[:0]
		if err == nil || errors.Is(err, io.EOF) {
			return nil, newCorruptionError(
				"unexpected end of file at offset %d, expected at least %d bytes",
				blockExtent.offset+int64(bufferedSize+n),
				r.size,
			)
		}
		return nil, fmt.Errorf("reading at offset %d: %w", blockExtent.offset, err)
	}
	return r.window[:blockExtent.size], nil
}

// readBlockAt reads the block at offset, taking its size and magic from its header.
func (r *blockReader) readBlockAt(offset int64) (block, error) {
	header, err := r.readExtent(extent{offset, headerSize})
	if err != nil {
		return block{}, err
	}
	// Cross-check the two size fields before allocating.
	size := headerSize + int64(be.Uint32(header[8:]))
	checksummedSize := int64(be.Uint32(header[29:]))
	if size < checksummedSize || size > 2*checksummedSize+4 {
		return block{}, newCorruptionError("invalid block header at offset %d: size %d, checksummed size %d",
			offset, size, checksummedSize)
	}
	return r.readBlock(extent{offset, int(size)}, string(header[:8]))
}

// readBlock reads and verifies the block at blockExtent, which must start with magic.
func (r *blockReader) readBlock(blockExtent extent, magic string) (block, error) {
	storedBytes, err := r.readExtent(blockExtent)
	if err != nil {
		return block{}, err
	}
	newBlockError := func(problem string) (block, error) {
		return block{}, newCorruptionError("the block at offset %d %s", blockExtent.offset, problem)
	}
	if len(storedBytes) < headerSize || string(storedBytes[:8]) != magic {
		return newBlockError("does not start with the magic " + magic)
	}
	rawSize := int(be.Uint32(storedBytes[12:]))
	checksummedSize := int(be.Uint32(storedBytes[29:]))
	if headerSize+int(be.Uint32(storedBytes[8:])) != blockExtent.size || checksummedSize < headerSize ||
		checksummedSize > blockExtent.size ||
		rawSize > maxBlockSize {
		return newBlockError(fmt.Sprintf("has invalid sizes in its header: stored %d, checksummed %d, uncompressed %d",
			headerSize+int(be.Uint32(storedBytes[8:])), checksummedSize, rawSize))
	}
	if !verifyChecksums(storedBytes[:checksummedSize], storedBytes[checksummedSize:]) {
		return newBlockError("has a checksum mismatch")
	}
	payload := storedBytes[headerSize:checksummedSize]
	if r.codec != NoCodec {
		if r.raw, err = r.codec.decompress(r.raw[:0], payload, rawSize); err != nil {
			return newBlockError(fmt.Sprintf("cannot be decompressed as %s: %v", r.codec, err))
		}
		payload = r.raw
	} else if len(payload) != rawSize {
		return newBlockError(fmt.Sprintf("has %d payload bytes, but its header declares %d", len(payload), rawSize))
	}
	return block{blockExtent, magic, int64(be.Uint64(storedBytes[16:])), payload}, nil
}

// verifyChecksums reports whether checksums match data, which is a block's header and payload.
func verifyChecksums(data, checksums []byte) bool {
	table := castagnoli
	checksumInterval := int(be.Uint32(data[25:]))
	switch data[24] {
	case checksumNone:
		return true
	case checksumCRC32:
		table = crc32.IEEETable
	case checksumCRC32C:
	default:
		return false
	}
	if checksumInterval <= 0 || len(checksums) != 4*((len(data)+checksumInterval-1)/checksumInterval) {
		return false
	}
	for chunk := range slices.Chunk(data, checksumInterval) {
		if crc32.Checksum(chunk, table) != be.Uint32(checksums) {
			return false
		}
		checksums = checksums[4:]
	}
	return true
}
