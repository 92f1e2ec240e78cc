package extsort

import "github.com/hferry/hferry/hfile"

// A combiner merges the cells of one row and family from several cursors, and drops the overwritten ones.
type combiner struct {
	overwrittenCount int64

	heap     []*cursor
	lastCell hfile.Cell
	leaves   []cursor
	group    []*cursor
	encoded  record
}

func isCellBefore(a, b *cursor) bool {
	if c := compareColumns(&a.cell.Cell, &b.cell.Cell); c != 0 {
		return c < 0
	}
	return b.cell.sequence.isBefore(a.cell.sequence)
}

func (m *combiner) siftDown(i int) {
	for heap := m.heap; ; {
		child := 2*i + 1
		if child+1 < len(heap) && isCellBefore(heap[child+1], heap[child]) {
			child++
		}
		if child >= len(heap) || !isCellBefore(heap[child], heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
}

// forEachCell calls visit for each cell of group that is not overwritten, in sort order. It advances each cursor to its
// next row or family.
func (m *combiner) forEachCell(group []*cursor, jobTimestamp int64, visit func(*cell) error) error {
	if _, err := combineClaims(group); err != nil {
		return err
	}
	m.heap = append(m.heap[:0], group...)
	for _, c := range group {
		c.seekFirstCell(jobTimestamp)
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	m.lastCell.Type = 0 // an invalid type, so no cell compares equal
	for len(m.heap) > 0 {
		top := m.heap[0]
		if c := &top.cell; compareColumns(&c.Cell, &m.lastCell) == 0 {
			m.overwrittenCount++
		} else {
			m.lastCell.Qualifier = append(m.lastCell.Qualifier[:0], c.Qualifier...)
			m.lastCell.Timestamp = c.Timestamp
			m.lastCell.Type = c.Type
			if err := visit(c); err != nil {
				return err
			}
		}
		hasCell, err := top.nextCell(jobTimestamp)
		if err != nil {
			return err
		}
		if !hasCell {
			m.heap[0] = m.heap[len(m.heap)-1]
			m.heap = m.heap[:len(m.heap)-1]
		}
		m.siftDown(0)
	}
	return nil
}

// combineGroup passes the cells of forEachCell to write as a chain of records. Each cell stores its own sequence.
func (m *combiner) combineGroup(group []*cursor, jobTimestamp int64, write func(record) error) error {
	m.encoded = appendHeader(m.encoded[:0], group[0].record.key(), group[0].record.family(), sequence{})
	claim, _ := combineClaims(group) // forEachCell returns the error
	headerLength := len(m.encoded)
	flags := plainPuts | claim
	err := m.forEachCell(group, jobTimestamp, func(c *cell) error {
		if len(m.encoded) >= headerLength+recordSizeLimit {
			m.encoded.finalizeHeader(flags&^plainPuts | continued)
			if err := write(m.encoded); err != nil {
				return err
			}
			m.encoded = m.encoded[:headerLength]
			flags = 0
		}
		if c.Type != hfile.Put {
			flags &^= plainPuts
		}
		if c.isScriptFamilyDelete() {
			flags |= hasFamilyDeletes
		}
		if len(c.Tags) > 0 {
			flags |= tagged
		}
		m.encoded = c.appendTo(m.encoded, hasSequence)
		return nil
	})
	if err != nil {
		return err
	}
	m.encoded.finalizeHeader(flags)
	return write(m.encoded)
}

// combineFanIn is the number of arena records that are merged in one pass. A hot key has millions of records, and the
// first merge level drops most of their cells.
const combineFanIn = 8

// combineEntries is combineGroup for the records of entries in arena.
func (m *combiner) combineEntries(
	arena []byte,
	names [][]byte,
	entries []entry,
	jobTimestamp int64,
	write func(record) error,
) error {
	var recordChains [combineFanIn][]byte
	fanIn := min(len(entries), combineFanIn)
	for i := range fanIn {
		entrySubset := entries[i*len(entries)/fanIn : (i+1)*len(entries)/fanIn]
		if len(entrySubset) == 1 {
			recordChains[i] = entrySubset[0].record(arena)
			continue
		}
		var chain []byte
		appendRecord := func(r record) error {
			chain = append(chain, r...)
			return nil
		}
		if err := m.combineEntries(arena, names, entrySubset, jobTimestamp, appendRecord); err != nil {
			return err
		}
		recordChains[i] = chain
	}
	if m.leaves == nil {
		m.leaves = make([]cursor, combineFanIn)
	}
	m.group = m.group[:0]
	for i, entrySubset := range recordChains[:fanIn] {
		leaf := &m.leaves[i]
		leaf.unread = entrySubset
		leaf.cell.names = names
		if err := leaf.nextRecord(); err != nil {
			return err
		}
		m.group = append(m.group, leaf)
	}
	return m.combineGroup(m.group, jobTimestamp, write)
}
