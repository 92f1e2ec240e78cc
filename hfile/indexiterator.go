package hfile

import "sort"

// An indexIterator is a path from the root of the index to the entry of one data block.
type indexIterator struct {
	blocks blockReader
	levels []indexLevel
}

type indexLevel struct {
	extent   extent
	payload  []byte
	entries  []indexEntry
	position int
}

func (l *indexLevel) entry() *indexEntry { return &l.entries[l.position] }

func (r *Reader) newIndexIterator() indexIterator {
	levels := make([]indexLevel, r.trailer.indexLevels)
	levels[0].entries = r.root
	return indexIterator{r.newBlockReader(), levels}
}

// loadLevel reads the index block at depth from the current entry of its parent level.
func (it *indexIterator) loadLevel(depth int) error {
	level := &it.levels[depth]
	blockExtent := it.levels[depth-1].entry().extent
	level.position = 0
	if level.extent == blockExtent && len(level.entries) > 0 {
		return nil
	}
	magic := magicIntermediate
	if depth == len(it.levels)-1 {
		magic = magicLeaf
	}
	level.entries = level.entries[:0]
	indexBlock, err := it.blocks.readBlock(blockExtent, magic)
	if err != nil {
		return err
	}
	level.payload = append(level.payload[:0], indexBlock.payload...)
	entries, ok := parseInnerIndex(level.entries, level.payload)
	if !ok {
		return newCorruptionError("malformed index block at offset %d (size %d)", blockExtent.offset, blockExtent.size)
	}
	level.extent = blockExtent
	level.entries = entries
	return nil
}

// seekRow moves to the first block that may contain row or a later row. It returns nil if the file is empty.
func (it *indexIterator) seekRow(row []byte) (*indexEntry, error) {
	if len(it.levels[0].entries) == 0 {
		return nil, nil
	}
	for depth := range it.levels {
		if depth > 0 {
			if err := it.loadLevel(depth); err != nil {
				return nil, err
			}
		}
		level := &it.levels[depth]
		firstAfter := sort.Search(len(level.entries), func(i int) bool { return level.entries[i].startsAfter(row) })
		level.position = max(0, firstAfter-1)
	}
	return it.entry(), nil
}

func (it *indexIterator) entry() *indexEntry { return it.levels[len(it.levels)-1].entry() }

// nextEntry advances to the next data block. It returns nil at the end.
func (it *indexIterator) nextEntry() (*indexEntry, error) {
	depth := len(it.levels) - 1
	for ; it.levels[depth].position+1 >= len(it.levels[depth].entries); depth-- {
		if depth == 0 {
			return nil, nil
		}
	}
	previousEnd := it.entry().end()
	it.levels[depth].position++
	for depth++; depth < len(it.levels); depth++ {
		if err := it.loadLevel(depth); err != nil {
			return nil, err
		}
	}
	if it.entry().offset < previousEnd {
		return nil, newCorruptionError("the index entry for offset %d overlaps the previous block, which ends at %d",
			it.entry().offset, previousEnd)
	}
	return it.entry(), nil
}
