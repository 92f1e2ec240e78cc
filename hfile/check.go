package hfile

import (
	"bytes"
	"slices"
)

// Check reads the entire file, and returns the first defect that would make HBase fail or return incorrect results. It
// verifies block checksums, cells and their order, the index, the Bloom filters, the time range and the counts.
func (r *Reader) Check() error {
	c := checker{
		Reader:          r,
		scanner:         r.NewScanner(),
		auxiliaryBlocks: r.newBlockReader(),
		stats:           newCellStats(),
		lastBlockOffset: -1,
	}
	for _, step := range []func() error{c.openFilters, c.checkCells, c.checkTotals, c.checkMidKey} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type checker struct {
	*Reader
	scanner         *Scanner
	auxiliaryBlocks blockReader // reads the index, Bloom and meta blocks
	stats           cellStats

	lastCell        Cell
	lastKey         []byte
	lastBlockOffset int64
	checkedOffset   int64 // all blocks before this offset are verified

	bloom, deleteBloom *bloomProbe
	bloomKey           []byte
}

func (c *checker) openFilters() (err error) {
	if c.bloomMeta != nil {
		if c.info.Bloom == NoBloom.String() {
			return newCorruptionError("the file has a Bloom filter, but no %s", infoBloom)
		}
		if c.bloom, err = c.newBloomProbe(c.bloomMeta); err != nil {
			return err
		}
	}
	if c.deleteBloomMeta != nil {
		c.deleteBloom, err = c.newBloomProbe(c.deleteBloomMeta)
	}
	return err
}

func (c *checker) checkCells() error {
	for c.scanner.Next() {
		cell := c.scanner.Cell()
		if err := cell.Validate(); err != nil {
			return newCorruptionError("invalid cell %s: %v", cell.KeyString(), err)
		}
		if !bytes.Equal(cell.Family, c.info.First.Family) {
			return newCorruptionError(
				"the cell %s is not in the column family %s",
				cell.KeyString(),
				Escape(c.info.First.Family),
			)
		}
		// A region server may write one key twice, with different sequence ids.
		if Compare(&c.lastCell, cell) > 0 {
			return newCorruptionError("the cell %s is out of order after %s", cell.KeyString(), c.lastCell.KeyString())
		}
		if c.scanner.block.offset != c.lastBlockOffset {
			if err := c.checkBlock(cell); err != nil {
				return err
			}
		}
		if err := c.checkFilters(cell); err != nil {
			return err
		}
		c.stats.addCell(cell)
		c.lastKey = appendKey(c.lastKey[:0], cell)
		parseKey(&c.lastCell, c.lastKey)
	}
	if err := c.scanner.Err(); err != nil {
		return err
	}
	return c.checkBlocksUpTo(c.trailer.rootOffset)
}

// checkBlock verifies the offset and the index entries of the data block whose first cell is first.
func (c *checker) checkBlock(first *Cell) error {
	currentBlock := &c.scanner.block
	isFirstBlock := c.lastBlockOffset < 0
	if err := c.checkBlocksUpTo(currentBlock.offset); err != nil {
		return err
	}
	if currentBlock.previousOffset != c.lastBlockOffset {
		return newCorruptionError("the block at offset %d has previous block offset %d, expected %d",
			currentBlock.offset, currentBlock.previousOffset, c.lastBlockOffset)
	}
	if isFirstBlock && (currentBlock.offset != c.trailer.firstDataBlock || Compare(first, &c.info.First) != 0) {
		return newCorruptionError("the trailer or the index does not match the first cell %s at block offset %d",
			first.KeyString(), currentBlock.offset)
	}
	for _, level := range slices.Backward(c.scanner.iterator.levels) {
		var key Cell
		parseKey(&key, level.entry().key)
		if Compare(&key, first) > 0 || Compare(&c.lastCell, &key) > 0 {
			return newCorruptionError("invalid index key for the block at offset %d", currentBlock.offset)
		}
		if level.position > 0 {
			break
		}
	}
	if c.info.Encoding == RowIndexV1 && !isValidRowIndex(currentBlock.payload, c.layout) {
		return newCorruptionError("the block at offset %d has an invalid row index", currentBlock.offset)
	}
	c.lastBlockOffset = currentBlock.offset
	c.checkedOffset = currentBlock.end()
	return nil
}

func isValidRowIndex(payload []byte, layout layout) bool {
	decoder := blockDecoder{layout: layout}
	decoder.startBlock(payload)
	size := len(decoder.in.remaining)
	offsets := cursor{remaining: payload[2+size+4 : len(payload)-4]}
	var row []byte
	for offset := 0; decoder.decodeNext(); offset = size - len(decoder.in.remaining) {
		if !bytes.Equal(row, decoder.cell.Row) && offsets.readFixed(4) != int64(offset) {
			return false
		}
		row = decoder.cell.Row
	}
	return !offsets.failed && len(offsets.remaining) == 0
}

// checkBlocksUpTo verifies the blocks in a gap between data blocks.
func (c *checker) checkBlocksUpTo(end int64) error {
	for c.checkedOffset != end {
		currentBlock, err := c.auxiliaryBlocks.readBlockAt(c.checkedOffset)
		if err != nil {
			return err
		}
		if currentBlock.end() > end ||
			!slices.Contains([]string{magicLeaf, magicIntermediate, magicBloomChunk, magicMeta}, currentBlock.magic) {
			return newCorruptionError("the block at offset %d is not in the index (magic %q, size %d)",
				currentBlock.offset, currentBlock.magic, currentBlock.size)
		}
		c.checkedOffset = currentBlock.end()
	}
	return nil
}

func (c *checker) checkFilters(cell *Cell) error {
	if c.deleteBloom != nil && cell.Type.coversFamily() {
		if err := checkBloomContains(c.deleteBloom, cell.Row, cell); err != nil {
			return err
		}
	}
	isRowColFilter := c.info.Bloom == BloomRowCol.String()
	if c.bloom == nil ||
		bytes.Equal(cell.Row, c.lastCell.Row) &&
			(!isRowColFilter || bytes.Equal(cell.Qualifier, c.lastCell.Qualifier)) {
		return nil
	}
	if isRowColFilter {
		c.bloomKey = appendColumnKey(c.bloomKey[:0], cell)
	} else {
		prefix := c.info.Metadata.getInteger(infoBloomParameter, MaxRowLength) // ROWPREFIX_FIXED_LENGTH key length
		c.bloomKey = append(c.bloomKey[:0], cell.Row[:min(uint64(prefix), uint64(len(cell.Row)))]...)
	}
	return checkBloomContains(c.bloom, c.bloomKey, cell)
}

func checkBloomContains(filter *bloomProbe, key []byte, cell *Cell) error {
	found, err := filter.contains(key)
	if err == nil && !found {
		return newCorruptionError(
			"a Bloom filter does not contain the cell %s, so a Get would miss it",
			cell.KeyString(),
		)
	}
	return err
}

func (c *checker) checkTotals() error {
	stats := &c.stats
	info := &c.info
	metadata := c.info.Metadata
	switch {
	case stats.cellCount != info.Cells:
		return newCorruptionError("cell count mismatch: trailer %d, data blocks %d", info.Cells, stats.cellCount)
	case stats.cellCount == 0:
		return nil
	case c.lastBlockOffset != c.trailer.lastDataBlock || Compare(&c.lastCell, &info.Last) != 0:
		return newCorruptionError(
			"the trailer or the file info does not match the last cell %s at block offset %d",
			c.lastCell.KeyString(), c.lastBlockOffset,
		)
	case stats.minTimestamp < info.MinTimestamp || stats.maxTimestamp > info.MaxTimestamp:
		return newCorruptionError("the time range [%d, %d] does not cover the cell timestamps [%d, %d]",
			info.MinTimestamp, info.MaxTimestamp, stats.minTimestamp, stats.maxTimestamp)
	case stats.earliestPut < metadata.getInteger(infoEarliestPut, 0):
		return newCorruptionError("the Put timestamp %d is less than %s", stats.earliestPut, infoEarliestPut)
	case stats.familyMarkerCount != metadata.getInteger(infoFamilyMarkers, stats.familyMarkerCount):
		return newCorruptionError("%s is %d, but the file has %d family delete markers",
			infoFamilyMarkers, metadata.getInteger(infoFamilyMarkers, 0), stats.familyMarkerCount)
	case !metadata.hasKey(infoAverageKey) || !metadata.hasKey(infoAverageValue):
		return newCorruptionError("the file info is missing %s or %s", infoAverageKey, infoAverageValue)
	case c.bloom != nil && metadata.hasKey(infoLastBloomKey) &&
		c.bloom.compare(metadata[infoLastBloomKey], c.bloomKey) < 0:
		return newCorruptionError("%s sorts before the last cell %s",
			infoLastBloomKey, c.lastCell.KeyString())
	}
	return nil
}

// checkMidKey verifies the pointer to the key at which HBase would split the region.
func (c *checker) checkMidKey() error {
	if len(c.midKey) == 0 {
		return nil
	}
	in := cursor{remaining: c.midKey}
	leaf, err := c.auxiliaryBlocks.readBlock(in.readExtent(), magicLeaf)
	if err != nil {
		return err
	}
	if entries, _ := parseInnerIndex(nil, leaf.payload); in.readFixed(4) >= int64(len(entries)) {
		return newCorruptionError("the mid-key position is outside the leaf index block at offset %d (%d entries)",
			leaf.offset, len(entries))
	}
	return nil
}
