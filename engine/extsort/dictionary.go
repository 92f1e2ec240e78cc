package extsort

import (
	"bytes"
	"slices"
)

// A dictionary assigns indexes to the first qualifiers that a Buffer receives. Most jobs have few distinct qualifiers,
// and storing them inline would take a quarter or more of the sorted data.
type dictionary struct {
	names    [][]byte
	indexes  map[string]int
	byteSize int
	// successors has the index that last followed each index. It predicts the next lookup, since rows usually have the
	// same columns.
	successors []int
	lastIndex  int
}

const (
	maxNameLength     = 64
	maxDictionarySize = 8 << 10
)

// getIndex returns the index of qualifier, or -1 if it must be stored inline.
func (d *dictionary) getIndex(qualifier string) int {
	if len(d.names) > 0 {
		if predicted := d.successors[d.lastIndex]; string(d.names[predicted]) == qualifier {
			d.lastIndex = predicted
			return predicted
		}
	}
	nameIndex, exists := d.indexes[qualifier]
	if !exists {
		if len(qualifier) > maxNameLength || d.byteSize > maxDictionarySize {
			return -1
		}
		nameIndex = len(d.names)
		d.byteSize += 1 + len(qualifier)
		d.names = append(d.names, []byte(qualifier))
		d.successors = append(d.successors, 0)
		d.indexes[string(d.names[nameIndex])] = nameIndex
	}
	d.successors[d.lastIndex] = nameIndex
	d.lastIndex = nameIndex
	return nameIndex
}

// isDictionaryPrefix reports whether names is a prefix of otherNames, so that each name has the same index in both.
func isDictionaryPrefix(names, otherNames [][]byte) bool {
	return len(names) <= len(otherNames) && slices.EqualFunc(names, otherNames[:len(names)], bytes.Equal)
}

// appendWithInlineQualifiers appends to dst a copy of r in which qualifiers from names replace dictionary indexes.
func appendWithInlineQualifiers(dst record, r record, names [][]byte) record {
	dst = append(dst, r[:len(r)-len(r.cells())]...)
	c := cell{names: names}
	for cells := r.cells(); len(cells) > 0; {
		cells = c.decodeCell(cells, 0)
		dst = c.appendTo(dst, 0)
	}
	dst.finalizeHeader(r.flags())
	return dst
}
