package hfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	bloomVersion = 3
	hashMurmur   = 1
	hashMurmur3  = 2

	// These values yield a false positive rate of about 1%, like HBase's defaults.
	bloomHashCount  = 7
	bloomBitsPerKey = 10
	bloomChunkKeys  = 64 << 10 * 8 / bloomBitsPerKey
)

// computeMurmurHash implements HBase's MurmurHash2 variant, which sign-extends the last 1 to 3 bytes.
func computeMurmurHash(key []byte, seed uint32) uint32 {
	const multiplier = 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		h = h*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		for i, b := range key {
			h ^= uint32(int8(b)) << (8 * i)
		}
		h *= multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}

// A bloomHash defines a key's bit positions: bit i is abs((first + i*step) % bits), with Java's int overflow.
type bloomHash struct{ first, step int32 }

func hashKey(key []byte) bloomHash {
	first := computeMurmurHash(key, 0)
	return bloomHash{int32(first), int32(computeMurmurHash(key, first))}
}

func abs(value int32) uint32 {
	sign := value >> 31
	return uint32(value ^ sign - sign)
}

// isSetIn reports whether all of h's bits are set in chunk.
func (h bloomHash) isSetIn(chunk []byte, hashes int) bool {
	for sum := h.first; hashes > 0; hashes, sum = hashes-1, sum+h.step {
		if bit := abs(sum) % uint32(8*len(chunk)); chunk[bit>>3]&(1<<(bit&7)) == 0 {
			return false
		}
	}
	return true
}

// appendColumnKey appends c's ROWCOL Bloom filter key to dst.
func appendColumnKey(dst []byte, c *Cell) []byte {
	return appendKey(dst, &Cell{Row: c.Row, Qualifier: c.Qualifier, Timestamp: latestTimestamp, Type: firstType})
}

// A bloomWriter builds a filter in chunks, each for a key range. It buffers a chunk's hashes until the chunk is closed,
// so that the chunk is sized to its key count.
type bloomWriter struct {
	hashes              []bloomHash
	firstKey            []byte
	chunks              []indexEntry
	keyCount, sizeBytes int64
}

// addKey inserts key. Keys must be distinct and ascending.
func (b *bloomWriter) addKey(w *blockWriter, key []byte) {
	if len(b.hashes) == 0 {
		b.firstKey = bytes.Clone(key)
	}
	b.hashes = append(b.hashes, hashKey(key))
	if len(b.hashes) == bloomChunkKeys {
		b.closeChunk(w)
	}
}

func (b *bloomWriter) closeChunk(w *blockWriter) {
	if len(b.hashes) == 0 {
		return
	}
	// A power-of-two size allows a bit mask to replace the modulo operation.
	mask := uint32(1)<<bits.Len(uint(max(64, len(b.hashes)*bloomBitsPerKey)-1)) - 1
	chunk := make([]byte, mask/8+1)
	for _, h := range b.hashes {
		for range bloomHashCount {
			bit := abs(h.first) & mask
			chunk[bit>>3] |= 1 << (bit & 7)
			h.first += h.step
		}
	}
	b.chunks = append(b.chunks, indexEntry{w.writeBlock(magicBloomChunk, chunk), b.firstKey})
	b.keyCount += int64(len(b.hashes))
	b.sizeBytes += int64(len(chunk))
	b.hashes = b.hashes[:0]
}

// writeMeta writes the chunk index block, if there are any chunks. comparator is empty for row keys.
func (b *bloomWriter) writeMeta(w *blockWriter, magic, comparator string) {
	if len(b.chunks) == 0 {
		return
	}
	meta := be.AppendUint64(be.AppendUint32(nil, bloomVersion), uint64(b.sizeBytes))
	meta = be.AppendUint32(be.AppendUint32(meta, bloomHashCount), hashMurmur)
	meta = be.AppendUint64(be.AppendUint64(meta, uint64(b.keyCount)), uint64(8*b.sizeBytes/bloomBitsPerKey))
	meta = append(appendVint(be.AppendUint32(meta, uint32(len(b.chunks))), len(comparator)), comparator...)
	w.writeBlock(magic, appendRootIndex(meta, b.chunks))
}

// A bloomProbe queries a stored Bloom filter with keys in ascending order.
type bloomProbe struct {
	blocks          blockReader
	hashCount       int
	hashType        int64
	compare         func(a, b []byte) int
	remainingChunks []indexEntry
	chunk           []byte
}

func (r *Reader) newBloomProbe(meta []byte) (*bloomProbe, error) {
	in := cursor{remaining: meta}
	p := &bloomProbe{blocks: r.newBlockReader(), compare: bytes.Compare}
	version := in.readFixed(4)
	in.readBytes(8)
	p.hashCount = int(in.readFixed(4))
	p.hashType = in.readFixed(4)
	in.readBytes(16)
	chunkCount := in.readFixed(4)
	if len(in.readBytes(int(in.readVint()))) > 0 {
		p.compare = compareKeys
	}
	p.remainingChunks = in.readRootIndex(chunkCount)
	if in.failed || version != bloomVersion || p.hashCount > 255 || p.hashType > hashMurmur3 {
		return nil, newCorruptionError("invalid Bloom filter metadata: version %d, hash count %d, hash type %d",
			version, p.hashCount, p.hashType)
	}
	return p, nil
}

func compareKeys(a, b []byte) int {
	var cellA, cellB Cell
	parseKey(&cellA, a)
	parseKey(&cellB, b)
	return Compare(&cellA, &cellB)
}

func (p *bloomProbe) contains(key []byte) (bool, error) {
	for len(p.remainingChunks) > 0 && p.compare(p.remainingChunks[0].key, key) <= 0 {
		chunk, err := p.blocks.readBlock(p.remainingChunks[0].extent, magicBloomChunk)
		if err != nil {
			return false, err
		}
		p.chunk = chunk.payload
		p.remainingChunks = p.remainingChunks[1:]
	}
	if len(p.chunk) == 0 || len(p.chunk) >= 1<<28 {
		return false, nil
	}
	// For hash types other than Murmur, only the chunk's extent and checksums are verified.
	return p.hashType != hashMurmur || hashKey(key).isSetIn(p.chunk, p.hashCount), nil
}
