package hfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
)

// DefaultBlockSize is HBase's default column family BLOCKSIZE, in bytes.
const DefaultBlockSize = 64 << 10

// WriterOptions configure a Writer. HBase reads the file whether or not they match the family's settings.
type WriterOptions struct {
	Codec    Codec
	Encoding Encoding
	Bloom    Bloom
	// BlockSize is the size of a data block before encoding and compression. 0 means DefaultBlockSize.
	BlockSize int
	// Tags enables cell tags, at a cost of 1 or 2 bytes per cell.
	Tags bool
	// BareZstd writes Zstd blocks as Hadoop's native codec reads them. Otherwise they are in the block framing that
	// HBase's own codecs read. A server accepts only the form of its hbase.io.compress.zstd.codec.
	BareZstd bool
	// Created is the file's creation time, in milliseconds since 1970.
	Created int64
}

// A Writer writes one version 3 HFile. After an error, every call returns that error.
type Writer struct {
	options WriterOptions
	blocks  blockWriter
	data    blockEncoder
	index   indexWriter
	stats   cellStats

	family          []byte
	indexKey        []byte // index key of the current data block
	lastDataOffset  int64
	firstDataOffset int64

	bloom, deleteBloom bloomWriter
	columnKey          []byte // the last key of a ROWCOL filter
	rowHasFamilyMarker bool
}

// writerBuffers are pooled across Writers, which reduces the allocations for small files.
type writerBuffers struct {
	pending, payload []byte
	hashes           []bloomHash
}

var bufferPool = sync.Pool{New: func() any { return new(writerBuffers) }}

var errClosed = errors.New("the HFile is closed")

// NewWriter returns a Writer that writes to out. Writes are batched, so out needs no buffering.
func NewWriter(out io.Writer, options WriterOptions) (*Writer, error) {
	if options.Codec > Zstd || options.Encoding > RowIndexV1 || options.Bloom > BloomRowCol {
		return nil, fmt.Errorf("unknown HFile options: %s, %s, %s", options.Codec, options.Encoding, options.Bloom)
	}
	if options.BlockSize < 0 {
		return nil, fmt.Errorf("the block size %d is negative", options.BlockSize)
	}
	options.BlockSize = min(cmp.Or(options.BlockSize, DefaultBlockSize), maxCellSize)
	buffers := bufferPool.Get().(*writerBuffers)
	return &Writer{
		options: options,
		blocks: blockWriter{
			out:             out,
			codec:           options.Codec,
			bareZstd:        options.BareZstd,
			pending:         buffers.pending[:0],
			previousOffsets: map[string]int64{},
		},
		data:  blockEncoder{encoding: options.Encoding, tags: options.Tags, payload: buffers.payload[:0]},
		bloom: bloomWriter{hashes: buffers.hashes[:0]},
		stats: newCellStats(),
	}, nil
}

// Append writes c. It returns an error if c fails Validate, has a different family from the first cell, has tags
// without WriterOptions.Tags, or does not sort strictly after the previous cell: HBase would load such a file and
// return incorrect results.
func (w *Writer) Append(c *Cell) error {
	if w.blocks.err != nil {
		return w.blocks.err
	}
	if err := c.Validate(); err != nil {
		return w.recordCellError(c, "%v", err)
	}
	if len(c.Tags) > 0 && !w.options.Tags {
		return w.recordCellError(c, "the cell has tags, but WriterOptions.Tags is false")
	}
	isNewRow := true
	isNewColumn := true
	if w.stats.cellCount == 0 {
		w.family = bytes.Clone(c.Family)
		w.indexKey = appendKey(nil, c)
	} else {
		if !bytes.Equal(c.Family, w.family) {
			return w.recordCellError(c, "the file's column family is %s", Escape(w.family))
		}
		order := bytes.Compare(c.Row, w.data.row())
		isNewRow = order != 0
		if !isNewRow {
			order = bytes.Compare(c.Qualifier, w.data.qualifier)
			isNewColumn = order != 0
			if !isNewColumn {
				order = cmp.Or(cmp.Compare(w.data.timestamp, c.Timestamp), cmp.Compare(w.data.cellType, c.Type))
			}
		}
		if order <= 0 {
			return w.recordCellError(c, "the key is a duplicate or out of order after %s", w.getLastKey().KeyString())
		}
	}

	size := w.data.computePlainSize(c)
	if w.data.plainSize+size > w.options.BlockSize && w.data.plainSize > 0 {
		w.closeBlock()
		w.indexKey = w.computeSeparatorKey(c, isNewRow)
	}
	w.data.addCell(c, isNewRow, size)
	w.stats.addCell(c)
	if isNewRow || c.Type != Put || w.options.Bloom == BloomRowCol {
		w.addToFilters(c, isNewRow, isNewColumn)
	}
	return w.blocks.err
}

// AppendRow writes first, and then a copy of it with the qualifier and value of each of columns. The output and errors
// are the same as with Append, but it is faster.
func (w *Writer) AppendRow(first *Cell, columns []Column) error {
	for c := *first; ; columns = columns[1:] {
		if err := w.Append(&c); err != nil {
			return err
		}
		if c.Type == Put && w.options.Bloom != BloomRowCol {
			columns = columns[w.extendRow(&c, columns):]
		}
		if len(columns) == 0 {
			return nil
		}
		c.Qualifier = columns[0].Qualifier
		c.Value = columns[0].Value
	}
}

// extendRow writes the longest prefix of columns that is ascending after the Put c and fits in the current block, and
// returns its length.
func (w *Writer) extendRow(c *Cell, columns []Column) (columnCount int) {
	keyBase := computeKeyLength(c) - len(c.Qualifier)
	cellOverhead := w.data.computePlainSize(c) - len(c.Qualifier) - len(c.Value)
	lastQualifier := c.Qualifier
	availableBytes := w.options.BlockSize - w.data.plainSize
	size := 0
	keyBytes := 0
	valueBytes := 0
	for ; columnCount < len(columns); columnCount++ {
		qualifier := columns[columnCount].Qualifier
		value := columns[columnCount].Value
		newSize := size + cellOverhead + len(qualifier) + len(value)
		if newSize > availableBytes || !isAscending(lastQualifier, qualifier) {
			break
		}
		lastQualifier = qualifier
		size = newSize
		keyBytes = keyBytes + keyBase + len(qualifier)
		valueBytes += len(value)
	}
	if columnCount > 0 {
		w.data.extendRow(c, columns[:columnCount], size)
		w.stats.addSizes(columnCount, keyBytes, valueBytes)
	}
	return columnCount
}

func isAscending(a, b []byte) bool {
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		return a[0] < b[0]
	}
	return string(a) < string(b)
}

func (w *Writer) recordCellError(c *Cell, format string, args ...any) error {
	w.blocks.err = fmt.Errorf("cannot write the cell %s: %s", c.KeyString(), fmt.Sprintf(format, args...))
	return w.blocks.err
}

func (w *Writer) getLastKey() *Cell {
	return &Cell{
		Row:       w.data.row(),
		Family:    w.family,
		Qualifier: w.data.qualifier,
		Timestamp: w.data.timestamp,
		Type:      w.data.cellType,
	}
}

// computeSeparatorKey returns a short index key for a block that starts with c. If c starts a row, the key sorts before
// that row, so a Get does not read the previous block.
func (w *Writer) computeSeparatorKey(c *Cell, isNewRow bool) []byte {
	if !isNewRow {
		return appendKey(nil, c)
	}
	return appendColumnKey(nil, &Cell{Row: c.Row[:countCommonPrefix(w.data.row(), c.Row)+1]})
}

// addToFilters adds c to the Bloom filters. Delete markers are included, or a Get would skip the file and return
// deleted cells.
func (w *Writer) addToFilters(c *Cell, isNewRow, isNewColumn bool) {
	switch {
	case w.options.Bloom == BloomRow && isNewRow:
		w.bloom.addKey(&w.blocks, c.Row)
	case w.options.Bloom == BloomRowCol && isNewColumn:
		w.columnKey = appendColumnKey(w.columnKey[:0], c)
		w.bloom.addKey(&w.blocks, w.columnKey)
	}
	if isNewRow {
		w.rowHasFamilyMarker = false
	}
	if c.Type.coversFamily() && !w.rowHasFamilyMarker {
		w.rowHasFamilyMarker = true
		w.deleteBloom.addKey(&w.blocks, c.Row)
	}
}

func (w *Writer) closeBlock() {
	dataBlock := w.blocks.writeBlock(w.options.Encoding.magic(), w.data.finishBlock())
	if w.index.dataBlockCount == 0 {
		w.firstDataOffset = dataBlock.offset
	}
	w.lastDataOffset = dataBlock.offset
	w.index.addEntry(&w.blocks, indexEntry{dataBlock, w.indexKey})
}

// Size estimates the file size if w were closed now. After Close it is exact.
func (w *Writer) Size() int64 {
	if errors.Is(w.blocks.err, errClosed) {
		return w.blocks.offset()
	}
	bufferedBytes := w.data.plainSize + w.index.pendingBytes + len(w.bloom.hashes)*bloomBitsPerKey/8
	return w.blocks.offset() + int64(bufferedBytes+trailerSize)
}

// Close finishes the file without closing the underlying io.Writer. It returns an error if there are no cells, because
// HBase rejects an empty file.
func (w *Writer) Close() error {
	blocks := &w.blocks
	if blocks.err == nil && w.stats.cellCount == 0 {
		blocks.err = errors.New("an HFile must have at least one cell")
	}
	if blocks.err != nil {
		return blocks.err
	}
	w.closeBlock()
	w.bloom.closeChunk(blocks)
	w.deleteBloom.closeChunk(blocks)

	t := trailer{
		codec:          w.options.Codec,
		cellCount:      w.stats.cellCount,
		firstDataBlock: w.firstDataOffset,
		lastDataBlock:  w.lastDataOffset,
	}
	w.index.finishIndex(blocks, &t)
	blocks.writeBlock(magicRoot, nil) // empty meta block index
	t.infoOffset = blocks.writeBlock(magicFileInfo, w.buildMetadata().encode()).offset
	comparator := ""
	if w.options.Bloom == BloomRowCol {
		comparator = comparatorName
	}
	w.bloom.writeMeta(blocks, magicBloomMeta, comparator)
	w.deleteBloom.writeMeta(blocks, magicDeleteMeta, "")
	t.rawSize = blocks.rawSize + trailerSize
	blocks.pending = t.appendTo(blocks.pending)
	blocks.flush()
	if blocks.err != nil {
		return blocks.err
	}

	bufferPool.Put(&writerBuffers{blocks.pending, w.data.payload, w.bloom.hashes})
	*w = Writer{blocks: blockWriter{writtenBytes: blocks.writtenBytes, err: errClosed}}
	return nil
}

func (w *Writer) buildMetadata() Metadata {
	t := &w.stats
	metadata := Metadata{
		infoLastKey:         appendKey(nil, w.getLastKey()),
		infoTimeRange:       be.AppendUint64(be.AppendUint64(nil, uint64(t.minTimestamp)), uint64(t.maxTimestamp)),
		infoEncoding:        []byte(w.options.Encoding.String()),
		infoMajorCompaction: {0xFF},
	}
	metadata.setInt(infoAverageKey, t.keyBytes/t.cellCount)
	metadata.setInt(infoAverageValue, t.valueBytes/t.cellCount)
	metadata.setLong(infoCreated, w.options.Created)
	metadata.setLong(infoBulkLoaded, w.options.Created)
	metadata.setLong(infoEarliestPut, t.earliestPut)
	metadata.setLong(infoFamilyMarkers, t.familyMarkerCount)
	if w.options.Tags {
		metadata.setInt(infoMaxTags, int64(t.maxTagsLength))
		metadata[infoTagsCompressed] = []byte{0}
	}
	switch w.options.Bloom {
	case BloomRow:
		metadata[infoBloom] = []byte(BloomRow.String())
		metadata[infoLastBloomKey] = w.data.row()
	case BloomRowCol:
		metadata[infoBloom] = []byte(BloomRowCol.String())
		metadata[infoLastBloomKey] = w.columnKey
	}
	return metadata
}
