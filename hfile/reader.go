package hfile

import (
	"bytes"
	"cmp"
	"io"
)

// A Reader is an open HFile of version 3, or of version 2 as HBase has written it since 0.96.
type Reader struct {
	file    io.ReaderAt
	trailer trailer
	info    Info
	layout  layout

	root                       []indexEntry
	midKey                     []byte
	bloomMeta, deleteBloomMeta []byte
}

// Open reads a file's trailer, the root of its index and its metadata.
func Open(file io.ReaderAt, size int64) (*Reader, error) {
	const tailSize = 16 << 10 // usually covers the load-on-open section
	r := &Reader{file: file, info: Info{Size: size}}
	blocks := blockReader{file: file, size: size}
	tail, err := blocks.readExtent(extent{max(0, size-tailSize), int(min(size, tailSize))})
	if err != nil {
		return nil, err
	}
	if r.trailer, err = parseTrailer(tail, size); err != nil {
		return nil, err
	}
	blocks.codec = r.trailer.codec
	blocks.readAhead = DefaultReadAhead
	if err := r.readLoadOnOpenBlocks(&blocks); err != nil {
		return nil, err
	}
	if err := r.initializeInfo(); err != nil {
		return nil, err
	}
	return r, nil
}

// readLoadOnOpenBlocks reads from the root index to the trailer.
func (r *Reader) readLoadOnOpenBlocks(blocks *blockReader) error {
	fileTrailer := &r.trailer
	requiredMagics := []string{magicRoot, magicRoot, magicFileInfo}
	offset := fileTrailer.rootOffset
	var root []byte
	for i := 0; i < len(requiredMagics) || offset != fileTrailer.offset; i++ {
		currentBlock, err := blocks.readBlockAt(offset)
		if err != nil {
			return err
		}
		switch payload := bytes.Clone(currentBlock.payload); {
		case i < len(requiredMagics) && currentBlock.magic != requiredMagics[i]:
			err = newCorruptionError(
				"the block at offset %d does not start with the magic %s",
				offset,
				requiredMagics[i],
			)
		case i == 0:
			root = payload
		case currentBlock.magic == magicFileInfo:
			r.info.Metadata, err = parseMetadata(payload)
			if offset != fileTrailer.infoOffset {
				err = newCorruptionError(
					"the file info is at offset %d, but the trailer has %d",
					offset,
					fileTrailer.infoOffset,
				)
			}
		case currentBlock.magic == magicBloomMeta:
			r.bloomMeta = payload
		case currentBlock.magic == magicDeleteMeta:
			r.deleteBloomMeta = payload
		}
		if err != nil {
			return err
		}
		offset = currentBlock.end()
	}
	in := cursor{remaining: root}
	r.root = in.readRootIndex(fileTrailer.rootEntryCount)
	r.midKey = in.remaining
	if name := string(r.info.Metadata[infoIndexEncoding]); name != "" && name != "NONE" {
		return newUnsupportedFeatureError("index encoding " + Escape([]byte(name)))
	}
	if in.failed || len(in.remaining) != 0 && (len(in.remaining) != midKeySize || fileTrailer.indexLevels == 1) ||
		!areEntriesValid(r.root) {
		return newCorruptionError("malformed root index block at offset %d (%d entries, %d index levels)",
			fileTrailer.rootOffset, fileTrailer.rootEntryCount, fileTrailer.indexLevels)
	}
	return nil
}

// initializeInfo populates r.info and r.layout from the trailer and the file info block.
func (r *Reader) initializeInfo() (err error) {
	fileTrailer := &r.trailer
	info := &r.info
	metadata := r.info.Metadata
	if info.Encoding, err = ParseEncoding(string(metadata[infoEncoding])); err != nil {
		return newUnsupportedFeatureError("block encoding " + Escape(metadata[infoEncoding]))
	}
	isConsistent := fileTrailer.cellCount == 0
	if len(r.root) > 0 {
		isConsistent = fileTrailer.cellCount > 0 && parseKey(&info.First, r.root[0].key) &&
			parseKey(&info.Last, metadata[infoLastKey])
	}
	if !isConsistent {
		return newCorruptionError("the root index and %s are inconsistent with the cell count %d",
			infoLastKey, fileTrailer.cellCount)
	}
	info.Version = fileTrailer.major
	info.Cells = fileTrailer.cellCount
	info.Codec = fileTrailer.codec
	info.IndexLevels = int(fileTrailer.indexLevels)
	info.Bloom = cmp.Or(Escape(metadata[infoBloom]), NoBloom.String())
	info.Tags = metadata.hasKey(infoMaxTags)
	info.BulkLoad = metadata.hasKey(infoBulkLoaded)
	info.MinTimestamp, info.MaxTimestamp = metadata.getTimeRange()
	info.Created = metadata.getInteger(infoCreated, 0)
	info.MaxSequenceID = metadata.getInteger(infoMaxSequenceID, -1)
	r.layout = layout{
		info.Encoding,
		info.Tags,
		metadata.getInteger(infoTagsCompressed, 0) != 0,
		metadata.getInteger(infoCellVersion, 0) == 1,
	}
	return nil
}

// Info returns the file's metadata.
func (r *Reader) Info() *Info { return &r.info }

func (r *Reader) newBlockReader() blockReader {
	return blockReader{file: r.file, size: r.trailer.rootOffset, codec: r.trailer.codec}
}

// A Section is a range of consecutive data blocks.
type Section struct {
	Row  []byte // at or before its first row, and at or after the previous section's last row
	Size int64  // on-disk size in bytes
}

// Sections splits the file into sections of about size stored bytes. It reads only the index.
func (r *Reader) Sections(size int64) ([]Section, error) {
	var sections []Section
	iterator := r.newIndexIterator()
	entry, err := iterator.seekRow(nil)
	for ; entry != nil; entry, err = iterator.nextEntry() {
		if sectionCount := len(
			sections,
		); sectionCount == 0 ||
			sections[sectionCount-1].Size >= size && !bytes.Equal(sections[sectionCount-1].Row, entry.row()) {
			sections = append(sections, Section{Row: bytes.Clone(entry.row())})
		}
		sections[len(sections)-1].Size += int64(entry.size)
	}
	return sections, err
}
