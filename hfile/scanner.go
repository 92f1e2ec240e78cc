package hfile

import "bytes"

// DefaultReadAhead is a Scanner's maximum read size, unless a block is larger.
const DefaultReadAhead = 1 << 20

// A Scanner iterates over a file's cells in order, starting before the first. It verifies each block's checksums.
type Scanner struct {
	iterator indexIterator
	blocks   blockReader
	decoder  blockDecoder
	block    block

	isSeekPending bool
	seekRow       []byte
	hasCell       bool
	err           error
}

// NewScanner returns a Scanner positioned before the first cell.
func (r *Reader) NewScanner() *Scanner {
	s := &Scanner{
		iterator:      r.newIndexIterator(),
		blocks:        r.newBlockReader(),
		decoder:       blockDecoder{layout: r.layout},
		isSeekPending: true,
	}
	s.SetReadAhead(DefaultReadAhead)
	return s
}

// SetReadAhead limits the read buffer to size bytes, which saves memory when many Scanners are open.
func (s *Scanner) SetReadAhead(size int) { s.blocks.readAhead = size }

// Seek makes the next call of Next move to the first cell at or after row.
func (s *Scanner) Seek(row []byte) { s.isSeekPending, s.seekRow = true, append(s.seekRow[:0], row...) }

// Next advances to the next cell. It returns false at the end of the file or on an error, which Err returns.
func (s *Scanner) Next() bool {
	if s.isSeekPending {
		s.isSeekPending = false
		s.hasCell = s.err == nil && s.seekToRow()
	} else {
		s.hasCell = s.hasCell && s.advanceCell()
	}
	return s.hasCell
}

// Cell returns the current cell. It and its bytes are valid until the next call of Next, and must not be modified.
func (s *Scanner) Cell() *Cell { return &s.decoder.cell }

// SequenceID returns the current cell's MVCC sequence ID, or 0 if the file does not store it. Among cells with equal
// keys, HBase returns the one with the highest ID.
func (s *Scanner) SequenceID() int64 { return s.decoder.sequenceID }

// Err returns the error that stopped the Scanner, if any.
func (s *Scanner) Err() error { return s.err }

func (s *Scanner) advanceCell() bool {
	for !s.decoder.decodeNext() {
		if s.decoder.in.failed {
			s.err = newCorruptionError("the block at offset %d has a malformed cell", s.block.offset)
			return false
		}
		if !s.loadBlock(s.iterator.nextEntry()) {
			return false
		}
	}
	return true
}

func (s *Scanner) loadBlock(entry *indexEntry, err error) bool {
	s.err = err
	if entry == nil {
		return false
	}
	if entry.extent != s.block.extent || s.block.magic == "" {
		s.block, s.err = s.blocks.readBlock(entry.extent, s.decoder.encoding.magic())
		if s.err != nil {
			return false
		}
	}
	s.decoder.startBlock(s.block.payload)
	return true
}

func (s *Scanner) seekToRow() bool {
	entry, err := s.iterator.seekRow(s.seekRow)
	// A forward seek within the current block continues from the current cell.
	isInCurrentBlock := s.hasCell && entry != nil && entry.extent == s.block.extent &&
		bytes.Compare(s.Cell().Row, s.seekRow) < 0
	if !isInCurrentBlock && !s.loadBlock(entry, err) {
		return false
	}
	for s.advanceCell() {
		if bytes.Compare(s.Cell().Row, s.seekRow) >= 0 {
			return true
		}
	}
	return false
}
