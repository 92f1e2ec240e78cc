package extsort

import (
	"cmp"
	"slices"

	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

// A Buffer collects one worker's mutations and grouped values, and spills them as sorted Runs. The output of one input
// row is kept by Commit or discarded by Rollback.
type Buffer struct {
	timestamp int64
	sizeLimit int
	spillFile *scratch.File
	runs      []*Run

	arena        []byte // encoded records; it has no pointers, so the GC does not scan it
	entryBytes   int    // the memory of all entries and of sortBuffer
	tables       []*tableEntries
	nextSequence sequence

	dictionary dictionary
	claims     *keyClaims // nil unless keys must be unique

	open              openRecord
	committedBytes    int // length of the arena at the last Commit
	committedRunCount int

	sortBuffer    []entry // the second array of the radix sort
	unsortedCells []encodedCell
	cellsCopy     []byte

	prefetchChecksum byte // prevents the compiler from eliminating the loads in prefetchRecords
}

type tableEntries struct {
	name    string
	entries []entry
}

// An openRecord is the last record of the arena, to which cells may still be appended.
type openRecord struct {
	table         *tableEntries // nil if no record is open
	start         int
	hasDeletes    bool
	flags         byte
	isAscending   bool
	lastQualifier []byte
}

// NewBuffer returns a Buffer that sorts about limit bytes at a time and writes its Runs to spill.
func NewBuffer(jobTimestamp int64, limit int, spill *scratch.File) *Buffer {
	return &Buffer{
		timestamp:  jobTimestamp,
		sizeLimit:  limit,
		spillFile:  spill,
		dictionary: dictionary{indexes: map[string]int{}},
		arena:      scratch.Allocate(limit + 2*recordSizeLimit)[:0],
	}
}

// StartBatch sets the sequence number of the mutations that follow. batchSequence must be unique within the job.
func (b *Buffer) StartBatch(batchSequence uint64) { b.nextSequence = sequence{batch: batchSequence} }

// Add copies mutation, which belongs to table. mutation.Family must not be empty.
func (b *Buffer) Add(table string, mutation *stdlib.Mutation) error {
	isDelete := mutation.Type != hfile.Put
	header := cellHeader{flags: byte(mutation.Type), timestamp: mutation.Timestamp, tags: mutation.Tags}
	if isDelete && !mutation.HasTimestamp {
		header.timestamp = inInputOrder
	}
	if isDelete || mutation.HasTimestamp && mutation.Timestamp != b.timestamp {
		header.flags |= hasTimestamp
	}
	if len(mutation.Tags) > 0 {
		header.flags |= hasTags
	}
	if mutation.Copied {
		header.flags |= copied
	}

	open := &b.open
	if open.table != nil {
		r := record(b.arena[open.start:])
		if string(r.key()) != mutation.Key || string(r.family()) != mutation.Family ||
			open.hasDeletes != isDelete ||
			open.table.name != table {
			b.closeRecord()
		}
	}
	for columns := mutation.Columns; len(columns) > 0; {
		if open.table == nil || len(b.arena)-open.start >= recordSizeLimit {
			if err := b.openRecord(table, mutation); err != nil {
				return err
			}
		} else if open.isAscending && string(open.lastQualifier) >= columns[0].Qualifier {
			open.isAscending = false
		}
		columns = columns[b.fillRecord(&header, columns):]
		if isDelete && mutation.HasTimestamp && !mutation.Copied &&
			(mutation.Type == hfile.DeleteFamily || mutation.Type == hfile.DeleteFamilyVersion) {
			open.flags |= hasFamilyDeletes
		}
	}
	return nil
}

// fillRecord appends columns to the open record until it is full, and returns the number appended.
func (b *Buffer) fillRecord(header *cellHeader, columns []stdlib.Column) (n int) {
	open := &b.open
	arena := b.arena
	flags := header.flags
	index := 0
	for endOffset := open.start + recordSizeLimit; n < len(columns) && len(arena) < endOffset; n++ {
		qualifier, value := columns[n].Qualifier, columns[n].Value
		if n > 0 && !isAscending(columns[n-1].Qualifier, qualifier) {
			open.isAscending = false
		}
		switch index = b.dictionary.getIndex(qualifier); {
		case index < 0:
			header.flags = flags
			arena = append(appendCellHeader(arena, header, len(qualifier), len(value)), qualifier...)
		case flags&optionalFieldsMask == 0 && index|len(value) < 0x80: // fast path: appendCellHeader, inlined
			arena = append(arena, flags|dictionaryEncoded, byte(index), byte(len(value)))
		default:
			header.flags = flags | dictionaryEncoded
			arena = appendCellHeader(arena, header, index, len(value))
		}
		arena = append(arena, value...)
	}
	b.arena = arena
	header.flags = flags
	if index >= 0 {
		open.lastQualifier = b.dictionary.names[index]
	} else {
		end := len(arena) - len(columns[n-1].Value)
		open.lastQualifier = arena[end-len(columns[n-1].Qualifier) : end]
	}
	if header.flags&hasTags != 0 {
		open.flags |= tagged
	}
	return n
}

func isAscending(last, next string) bool {
	if len(last) > 0 && len(next) > 0 && last[0] != next[0] {
		return last[0] < next[0]
	}
	return last < next
}

// prepareForRecord closes the open record. It spills a full arena, because one row's output may exceed sizeLimit.
func (b *Buffer) prepareForRecord() error {
	b.closeRecord()
	if len(b.arena)+b.entryBytes > b.sizeLimit+recordSizeLimit {
		return b.spillRuns()
	}
	return nil
}

func (b *Buffer) openRecord(table string, mutation *stdlib.Mutation) error {
	if err := b.prepareForRecord(); err != nil {
		return err
	}
	b.open = openRecord{
		table: b.getTableEntries(table), start: len(b.arena), hasDeletes: mutation.Type != hfile.Put, isAscending: true,
	}
	if mutation.Type == hfile.Put {
		b.open.flags = plainPuts
	}
	b.open.flags |= b.claims.claimKey(table, mutation)
	b.arena = appendHeader(b.arena, mutation.Key, mutation.Family, b.nextSequence)
	b.nextSequence.record++
	return b.claims.checkMemory()
}

func (b *Buffer) getTableEntries(name string) *tableEntries {
	for _, t := range b.tables {
		if t.name == name {
			return t
		}
	}
	b.tables = append(b.tables, &tableEntries{name: name})
	return b.tables[len(b.tables)-1]
}

func (b *Buffer) closeRecord() {
	open := &b.open
	if open.table == nil {
		return
	}
	r := record(b.arena[open.start:])
	r.finalizeHeader(open.flags)
	if !open.isAscending && b.sortCells(r.cells()) {
		r.finalizeHeader(open.flags &^ plainPuts)
	}
	b.addEntry(open.table, open.start)
	open.table = nil
}

// addEntry adds to table the record that extends from start to the end of the arena.
func (b *Buffer) addEntry(table *tableEntries, start int) {
	r := record(b.arena[start:])
	table.entries = append(table.entries, entry{readKeyPrefix(r.key(), 0), uint32(start), uint32(len(r))})
	b.entryBytes += 2 * entrySize // counts the entry's copy in sortBuffer
}

// An encodedCell is the byte range of a cell in a record, and the first 8 bytes of its qualifier.
type encodedCell struct {
	prefix     uint64
	start, end int
}

// sortCells sorts cells in place, with the later of two equal cells first. It reports whether any were equal.
func (b *Buffer) sortCells(cells []byte) (hasDuplicates bool) {
	b.cellsCopy = append(b.cellsCopy[:0], cells...)
	b.unsortedCells = b.unsortedCells[:0]
	leftCell, rightCell := cell{names: b.dictionary.names}, cell{names: b.dictionary.names}
	for offset := 0; offset < len(cells); {
		end := len(cells) - len(leftCell.decodeCell(b.cellsCopy[offset:], b.timestamp))
		b.unsortedCells = append(b.unsortedCells, encodedCell{readKeyPrefix(leftCell.Qualifier, 0), offset, end})
		offset = end
	}
	slices.SortFunc(b.unsortedCells, func(left, right encodedCell) int {
		if left.prefix != right.prefix {
			return cmp.Compare(left.prefix, right.prefix)
		}
		leftCell.decodeCell(b.cellsCopy[left.start:], b.timestamp)
		rightCell.decodeCell(b.cellsCopy[right.start:], b.timestamp)
		c := compareColumns(&leftCell.Cell, &rightCell.Cell)
		hasDuplicates = hasDuplicates || c == 0
		return cmp.Or(c, right.start-left.start)
	})
	for _, c := range b.unsortedCells {
		cells = cells[copy(cells, b.cellsCopy[c.start:c.end]):]
	}
	return hasDuplicates
}

// Commit keeps the mutations added since the last Commit or Rollback.
func (b *Buffer) Commit() error {
	b.claims.reset()
	b.closeRecord()
	b.committedBytes = len(b.arena)
	b.committedRunCount = len(b.runs)
	if len(b.arena)+b.entryBytes < b.sizeLimit {
		return nil
	}
	return b.spillRuns()
}

// Rollback discards the mutations added since the last Commit or Rollback.
func (b *Buffer) Rollback() {
	b.claims.reset()
	b.open.table = nil
	for _, t := range b.tables {
		t.entries = t.entries[:b.countCommittedEntries(t)]
	}
	b.arena = b.arena[:b.committedBytes]
	b.runs = b.runs[:b.committedRunCount]
}

func (b *Buffer) countCommittedEntries(t *tableEntries) int {
	n := len(t.entries)
	for n > 0 && int(t.entries[n-1].offset) >= b.committedBytes {
		n--
	}
	return n
}

// spillRuns empties the arena. Uncommitted records go to separate Runs, so that Rollback can discard them.
func (b *Buffer) spillRuns() error {
	for _, t := range b.tables {
		n := b.countCommittedEntries(t)
		committed, err := b.writeRun(t.name, t.entries[:n])
		if err != nil {
			return err
		}
		pending, err := b.writeRun(t.name, t.entries[n:])
		if err != nil {
			return err
		}
		b.runs = append(slices.Insert(b.runs, b.committedRunCount, committed...), pending...)
		b.committedRunCount += len(committed)
		t.entries = t.entries[:0]
	}
	b.arena = b.arena[:0]
	b.entryBytes = 0
	b.committedBytes = 0
	// an oversized cell has grown the arena
	if size := b.sizeLimit + 2*recordSizeLimit; cap(b.arena) > size+largeRecordBytes {
		b.arena = scratch.Allocate(size)[:0]
		b.cellsCopy = nil
		b.open.lastQualifier = nil
	}
	return nil
}

// writeRun sorts entries and spills their records. It returns one Run, or none if entries is empty.
func (b *Buffer) writeRun(table string, entries []entry) ([]*Run, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var size int64
	for _, sortEntry := range entries {
		size += int64(sortEntry.size)
	}
	b.sortBuffer = slices.Grow(b.sortBuffer[:0], len(entries))[:len(entries)]
	sortEntries(b.arena, entries, b.sortBuffer, 0)

	w := newRunWriter(table, b.spillFile, b.spillFile.Size(), size)
	for prefetchedCount := 0; len(entries) > 0; {
		if prefetchedCount <= 0 {
			prefetchedCount = b.prefetchRecords(entries)
		}
		firstRecord := entries[0].record(b.arena)
		n := 1
		for n < len(entries) && entries[n].prefix == entries[0].prefix &&
			compareRecords(firstRecord, entries[n].record(b.arena)) == 0 {
			n++
		}
		var err error
		if n == 1 {
			err = w.appendRecord(firstRecord)
		} else {
			err = w.combiner.combineEntries(b.arena, b.dictionary.names, entries[:n], b.timestamp, w.appendRecord)
		}
		if err != nil {
			return nil, err
		}
		entries = entries[n:]
		prefetchedCount -= n
	}
	run, err := w.finishRun()
	run.Data = b.spillFile
	if table != GroupTable {
		run.Qualifiers = b.dictionary.names
	}
	return []*Run{run}, err
}

// prefetchRecords loads the records of the first entries into the CPU cache, and returns their count. Sorted records
// are scattered over the arena, and this loop overlaps their cache misses.
func (b *Buffer) prefetchRecords(entries []entry) int {
	entries = entries[:min(len(entries), 64)]
	var sum byte
	for _, sortEntry := range entries {
		sum += b.arena[sortEntry.offset] + b.arena[sortEntry.offset+sortEntry.size/2] +
			b.arena[sortEntry.offset+sortEntry.size-1]
	}
	b.prefetchChecksum = sum
	return len(entries)
}

// Finish returns the Runs of all committed records, and releases the Buffer's memory.
func (b *Buffer) Finish() ([]*Run, error) {
	b.Rollback()
	err := b.spillRuns()
	runs := b.runs
	*b = Buffer{}
	return runs, err
}
