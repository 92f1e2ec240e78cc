package lua

import (
	"hash/maphash"
	"math"
	"math/bits"

	glua "github.com/yuin/gopher-lua"
)

// A table with at most maxUnindexedEntries entries is searched linearly. A larger one has an open-addressing hash
// index, at most half full, of entry indexes plus one. Unlike a Go map, it needs no allocation in a pooled table.
const maxUnindexedEntries = 8

var hashSeed = maphash.MakeSeed()

func hashKey(key Value) uint64 {
	switch key := key.(type) {
	case glua.LString:
		return maphash.String(hashSeed, string(key))
	case glua.LNumber:
		high, low := bits.Mul64(math.Float64bits(float64(key)+0)^0xA0761D6478BD642F, 0x9E3779B97F4A7C15) // -0 becomes 0
		high, low = bits.Mul64(high^low, 0x9E3779B97F4A7C15)
		return high ^ low
	}
	return maphash.Comparable(hashSeed, key)
}

// findEntry returns the index of key in t.entries, or -1.
func (t *Table) findEntry(key Value) int {
	switch key := key.(type) {
	case glua.LString:
		return t.findStringEntry(string(key))
	case glua.LNumber:
		if !t.hasNumericKeys {
			return -1
		}
	}
	if len(t.index) == 0 {
		for entryIndex := range t.entries {
			if t.entries[entryIndex].key == key {
				return entryIndex
			}
		}
		return -1
	}
	for slot, mask := hashKey(key), uint64(len(t.index)-1); ; slot++ {
		if entryIndex := int(t.index[slot&mask]) - 1; entryIndex < 0 || t.entries[entryIndex].key == key {
			return entryIndex
		}
	}
}

func (t *Table) findStringEntry(key string) int {
	if len(t.index) == 0 {
		for entryIndex := range t.entries {
			if t.entries[entryIndex].hasKey(key) {
				return entryIndex
			}
		}
		return -1
	}
	for slot, mask := maphash.String(hashSeed, key), uint64(len(t.index)-1); ; slot++ {
		if entryIndex := int(t.index[slot&mask]) - 1; entryIndex < 0 || t.entries[entryIndex].hasKey(key) {
			return entryIndex
		}
	}
}

// indexLastEntry adds the last entry to the hash index, growing the index if necessary.
func (t *Table) indexLastEntry() {
	switch entryCount := len(t.entries); {
	case entryCount <= maxUnindexedEntries:
	case 2*entryCount <= len(t.index):
		t.insertIntoIndex(entryCount - 1)
	default:
		size := 1 << bits.Len(uint(2*cap(t.entries)-1))
		t.index = append(t.index[:0], make([]int32, size)...)
		for entryIndex := range t.entries {
			if t.entries[entryIndex].key != nil {
				t.insertIntoIndex(entryIndex)
			}
		}
	}
}

func (t *Table) insertIntoIndex(entryIndex int) {
	slot := hashKey(t.entries[entryIndex].key)
	mask := uint64(len(t.index) - 1)
	for t.index[slot&mask] != 0 {
		slot++
	}
	t.index[slot&mask] = int32(entryIndex + 1)
}
