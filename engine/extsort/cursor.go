package extsort

import (
	"bytes"
	"fmt"
	"io"
	"sort"
)

// readBufferSize is the number of bytes that a cursor reads from its Run at a time.
const readBufferSize = 64 << 10

// A cursor iterates over the records of a Run, and over the cells of a record and its continuation records.
type cursor struct {
	record record // nil when the cursor is exhausted
	cell   cell
	cells  []byte // the undecoded cells of record

	run             *Run
	unread          []byte
	buffer          []byte
	offset, end     int64 // the file range that has not been read
	stopKey         []byte
	stopCheckOffset int64 // all records before this offset are below stopKey
}

// openCursor returns a cursor at the first record of run within keys.
func openCursor(run *Run, keys Range) (*cursor, error) {
	searchIndex := func(key []byte) int {
		return sort.Search(len(run.Index), func(i int) bool { return bytes.Compare(run.Index[i].Key, key) >= 0 })
	}
	c := &cursor{
		run:             run,
		offset:          run.Index[max(searchIndex(keys.Start)-1, 0)].Offset,
		end:             run.End,
		stopCheckOffset: run.End + 1,
	}
	c.cell.names = run.Qualifiers
	if len(keys.Stop) > 0 {
		i := searchIndex(keys.Stop)
		c.stopKey = keys.Stop
		c.stopCheckOffset = run.Index[max(i-1, 0)].Offset
		if i < len(run.Index) {
			c.end = run.Index[i].Offset
		}
	}
	if bytes.Compare(run.LastKey, keys.Start) < 0 {
		return c, nil
	}
	for {
		if err := c.nextRecord(); err != nil || c.record == nil || bytes.Compare(c.record.key(), keys.Start) >= 0 {
			return c, err
		}
	}
}

// cloneForFamily returns a cursor that reads the current row and family without affecting c.
func (c *cursor) cloneForFamily() cursor {
	clone := *c
	clone.buffer = nil
	if c.record.flags()&continued == 0 { // the clone reads no record after the current one
		clone.unread = nil
		clone.end = c.offset
	}
	return clone
}

// nextRecord advances to the next record. It invalidates the previous record and its cells.
func (c *cursor) nextRecord() error {
	for len(c.unread) < headerSize || len(c.unread) < record(c.unread).size() {
		if c.offset >= c.end {
			c.record = nil
			if len(c.unread) > 0 {
				return fmt.Errorf("reading a sorted run at offset %d: %w", c.offset, io.ErrUnexpectedEOF)
			}
			return nil
		}
		if err := c.fillBuffer(); err != nil {
			return fmt.Errorf("reading a sorted run at offset %d: %w", c.offset, err)
		}
	}
	size := record(c.unread).size()
	c.record, c.unread = c.unread[:size], c.unread[size:]
	if c.stopKey != nil && c.offset >= c.stopCheckOffset && bytes.Compare(c.record.key(), c.stopKey) >= 0 {
		c.record = nil
	}
	return nil
}

func (c *cursor) fillBuffer() error {
	bufferLength := readBufferSize
	if len(c.unread) >= headerSize {
		bufferLength = max(bufferLength, record(c.unread).size()+headerSize)
	}
	bufferLength = int(min(int64(bufferLength), int64(len(c.unread))+c.end-c.offset))
	if len(c.buffer) < bufferLength {
		c.buffer = make([]byte, bufferLength)
	}
	unreadLength := copy(c.buffer, c.unread)
	n, err := c.run.Data.ReadAt(c.buffer[unreadLength:bufferLength], c.offset)
	if n < bufferLength-unreadLength {
		return err
	}
	c.unread = c.buffer[:bufferLength]
	c.offset += int64(n)
	return nil
}

// seekFirstCell decodes the first cell of the current record.
func (c *cursor) seekFirstCell(jobTimestamp int64) {
	c.cell.Row = c.record.key()
	c.cell.Family = c.record.family()
	c.cell.sequence = c.record.sequence()
	c.cells = c.cell.decodeCell(c.record.cells(), jobTimestamp)
}

// nextCell advances to the next cell of the current row and family. After the last, it advances to the next record and
// returns false.
func (c *cursor) nextCell(jobTimestamp int64) (hasCell bool, err error) {
	if len(c.cells) > 0 {
		c.cells = c.cell.decodeCell(c.cells, jobTimestamp)
		return true, nil
	}
	isContinued := c.record.flags()&continued != 0
	if err := c.nextRecord(); err != nil || !isContinued {
		return false, err
	}
	c.seekFirstCell(jobTimestamp)
	return true, nil
}
