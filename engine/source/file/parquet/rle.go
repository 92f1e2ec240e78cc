package parquet

import (
	"encoding/binary"
	"math"
)

var errShortPage = newCorruptionError("a page has fewer values than its header declares")

// An rleDecoder decodes the RLE/bit-packing hybrid encoding of levels and dictionary indices.
type rleDecoder struct {
	data     []byte // encoded bytes after the current run
	bitWidth uint   // bits per value, at most 32

	remainingCount int // unread values in the current run
	isPacked       bool
	value          uint32 // repeated value of an RLE run
	packed         []byte // from the start of the current run to the end of the data
	bitOffset      uint   // bit offset of the next value in packed
}

func (r *rleDecoder) readRunHeader() bool {
	header, n := binary.Uvarint(r.data)
	if n <= 0 || header > math.MaxUint32 {
		return false
	}
	r.data = r.data[n:]
	r.remainingCount = int(header >> 1)
	r.isPacked = header&1 == 1
	if r.isPacked {
		// Some writers omit the padding of the last run.
		size := min(r.remainingCount*int(r.bitWidth), len(r.data))
		r.remainingCount *= 8
		if r.bitWidth > 0 {
			r.remainingCount = min(r.remainingCount, size*8/int(r.bitWidth))
		}
		r.packed = r.data
		r.bitOffset = 0
		r.data = r.data[size:]
		return true
	}
	size := int(r.bitWidth+7) / 8
	if size > len(r.data) {
		return false
	}
	r.value = uint32(loadPartialWord(r.data[:size]))
	r.data = r.data[size:]
	return true
}

func loadPartialWord(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// skipRun consumes n values and returns true if all are in one RLE run of value, as in a column with no nulls.
func (r *rleDecoder) skipRun(n int, value uint32) bool {
	if r.remainingCount == 0 && !r.readRunHeader() || r.isPacked || r.remainingCount < n || r.value != value {
		return false
	}
	r.remainingCount -= n
	return true
}

// readRuns fills dst with values that must all be below limit.
func readRuns[T int16 | uint32](r *rleDecoder, dst []T, limit int) error {
	var maxValue uint32
	for unfilled := dst; len(unfilled) > 0; {
		if r.remainingCount == 0 && !r.readRunHeader() {
			return errShortPage
		}
		out := unfilled[:min(len(unfilled), r.remainingCount)]
		unfilled = unfilled[len(out):]
		r.remainingCount -= len(out)
		if r.isPacked {
			maxValue = max(maxValue, unpackValues(r, out))
			continue
		}
		for i := range out {
			out[i] = T(r.value)
		}
		maxValue = max(maxValue, r.value)
	}
	if len(dst) > 0 && int64(maxValue) >= int64(limit) {
		return newCorruptionError("a level or a dictionary index is out of range")
	}
	return nil
}

func unpackValues[T int16 | uint32](r *rleDecoder, out []T) (maxValue uint32) {
	packed, bitOffset, bitWidth, mask := r.packed, r.bitOffset, r.bitWidth, uint64(1)<<r.bitWidth-1
	for i := range out {
		var word uint64
		if index := bitOffset / 8; index+8 <= uint(len(packed)) {
			word = binary.LittleEndian.Uint64(packed[index : index+8])
		} else {
			word = loadPartialWord(packed[index:])
		}
		value := uint32(word >> (bitOffset % 8) & mask)
		out[i] = T(value)
		maxValue = max(maxValue, value)
		bitOffset += bitWidth
	}
	r.bitOffset = bitOffset
	return maxValue
}
