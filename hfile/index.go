package hfile

import (
	"bytes"
	"slices"
)

const (
	// An index block is closed when it reaches both indexBlockSize and indexMinEntries. The entry minimum makes each
	// level smaller than the one below, regardless of key length.
	indexBlockSize  = 128 << 10
	indexMinEntries = 16

	entryOverhead = 12
	midKeySize    = 16
)

// An indexEntry points to a block. Its key is <= the block's first key, and > the previous block's last key.
type indexEntry struct {
	extent
	key []byte
}

// row returns the row of a key that is known to be well formed.
func (e *indexEntry) row() []byte { return e.key[2 : 2+int(be.Uint16(e.key))] }

// startsAfter reports whether cells of row, or of earlier rows, may precede e's block.
func (e *indexEntry) startsAfter(row []byte) bool {
	order := bytes.Compare(e.row(), row)
	isFirstOnRow := len(e.key) == keyOverhead+len(row) && Type(e.key[len(e.key)-1]) == firstType
	return order > 0 || order == 0 && !isFirstOnRow
}

func appendExtent(dst []byte, blockExtent extent) []byte {
	return be.AppendUint32(be.AppendUint64(dst, uint64(blockExtent.offset)), uint32(blockExtent.size))
}

func (c *cursor) readExtent() extent { return extent{c.readFixed(8), int(c.readFixed(4))} }

func appendRootIndex(dst []byte, entries []indexEntry) []byte {
	for _, e := range entries {
		dst = append(appendVint(appendExtent(dst, e.extent), len(e.key)), e.key...)
	}
	return dst
}

func (c *cursor) readRootIndex(entryCount int64) (entries []indexEntry) {
	for ; entryCount > 0 && !c.failed; entryCount-- {
		entries = append(entries, indexEntry{c.readExtent(), c.readBytes(int(c.readVint()))})
	}
	return entries
}

func appendInnerIndex(dst []byte, entries []indexEntry) []byte {
	dst = be.AppendUint32(be.AppendUint32(dst, uint32(len(entries))), 0)
	end := 0
	for _, e := range entries {
		end += entryOverhead + len(e.key)
		dst = be.AppendUint32(dst, uint32(end))
	}
	for _, e := range entries {
		dst = append(appendExtent(dst, e.extent), e.key...)
	}
	return dst
}

// parseInnerIndex parses a leaf or intermediate index block. The entries point into payload.
func parseInnerIndex(entries []indexEntry, payload []byte) ([]indexEntry, bool) {
	in := cursor{remaining: payload}
	entryCount := int(in.readFixed(4))
	endOffsets := cursor{remaining: in.readBytes(4 * (entryCount + 1))}
	if in.failed || entryCount == 0 || endOffsets.readFixed(4) != 0 {
		return nil, false
	}
	for start := int64(0); len(endOffsets.remaining) > 0 && !in.failed; {
		end := endOffsets.readFixed(4)
		entries = append(entries, indexEntry{in.readExtent(), in.readBytes(int(end - start - entryOverhead))})
		start = end
	}
	return entries, !in.failed && len(in.remaining) == 0 && areEntriesValid(entries)
}

// areEntriesValid reports whether the keys are well formed, and both keys and block offsets are ascending.
func areEntriesValid(entries []indexEntry) bool {
	var previous, key Cell
	for i, e := range entries {
		if !parseKey(&key, e.key) || i > 0 && (e.offset < entries[i-1].end() || Compare(&previous, &key) > 0) {
			return false
		}
		previous = key
	}
	return true
}

// An indexWriter builds the index of the data blocks. It flushes each full leaf block and retains its entry.
type indexWriter struct {
	pendingEntries []indexEntry
	pendingBytes   int
	leaves         []indexEntry
	leafCounts     []int
	dataBlockCount int
	rawSize        int64
}

func isIndexBlockFull(entries, size int) bool {
	return size >= indexBlockSize && entries >= indexMinEntries
}

func (x *indexWriter) addEntry(w *blockWriter, entry indexEntry) {
	if isIndexBlockFull(len(x.pendingEntries), x.pendingBytes) {
		x.closeLeaf(w)
	}
	x.pendingEntries = append(x.pendingEntries, entry)
	x.pendingBytes += entryOverhead + len(entry.key)
	x.dataBlockCount++
}

func (x *indexWriter) closeLeaf(w *blockWriter) {
	x.leaves = append(x.leaves, x.writeInner(w, magicLeaf, x.pendingEntries))
	x.leafCounts = append(x.leafCounts, len(x.pendingEntries))
	x.pendingEntries = x.pendingEntries[:0]
	x.pendingBytes = 0
}

func (x *indexWriter) writeInner(w *blockWriter, magic string, entries []indexEntry) indexEntry {
	payload := appendInnerIndex(nil, entries)
	x.rawSize += int64(len(payload))
	return indexEntry{w.writeBlock(magic, payload), entries[0].key}
}

// finishIndex writes the rest of the index, ending with its root, and records it in the trailer.
func (x *indexWriter) finishIndex(w *blockWriter, fileTrailer *trailer) {
	root := x.pendingEntries
	var midKey []byte
	fileTrailer.indexLevels = 1
	if len(x.leaves) > 0 {
		x.closeLeaf(w)
		root = x.leaves
		midKey = x.encodeMidKey()
		for fileTrailer.indexLevels = 2; ; fileTrailer.indexLevels++ {
			groups := groupEntries(root)
			if len(groups) == 1 {
				break
			}
			root = nil
			for _, group := range groups {
				root = append(root, x.writeInner(w, magicIntermediate, group))
			}
		}
	}
	payload := slices.Concat(appendRootIndex(nil, root), midKey)
	fileTrailer.rootOffset = w.writeBlock(magicRoot, payload).offset
	fileTrailer.rootEntryCount = int64(len(root))
	fileTrailer.indexRawSize = x.rawSize + int64(len(payload))
}

// encodeMidKey locates the entry of the middle data block, at which HBase splits a region.
func (x *indexWriter) encodeMidKey() []byte {
	leafIndex := 0
	position := (x.dataBlockCount - 1) / 2
	for ; position >= x.leafCounts[leafIndex]; leafIndex++ {
		position -= x.leafCounts[leafIndex]
	}
	return be.AppendUint32(appendExtent(nil, x.leaves[leafIndex].extent), uint32(position))
}

func groupEntries(entries []indexEntry) (groups [][]indexEntry) {
	start := 0
	size := 0
	for i, e := range entries {
		if isIndexBlockFull(i-start, size) {
			groups = append(groups, entries[start:i])
			start = i
			size = 0
		}
		size += entryOverhead + len(e.key)
	}
	return append(groups, entries[start:])
}
