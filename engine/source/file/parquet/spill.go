package parquet

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/hferry/hferry/engine/scratch"
)

// spillSegmentBytes limits the total byte array size of a spilled segment that has more than one value.
const spillSegmentBytes = 16 << 10

// A spillFile holds the decoded segments of those columns of a row group whose pages don't fit in memory.
type spillFile struct {
	mu   sync.Mutex
	file *scratch.File
}

func (f *spillFile) appendRecord(record []byte) (offset int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	offset = f.file.Size()
	_, err = f.file.Write(record)
	return offset, err
}

func (f *spillFile) readRecord(offset int64, size int) ([]byte, error) {
	record := make([]byte, size)
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.file.ReadAt(record, offset)
	return record, err
}

// A spilledSegment locates one record of a spillFile: reps | defs | values | byte arrays.
type spilledSegment struct {
	offset                                     int64
	size                                       int
	levelCount, repCount, defCount, valueCount uint16 // at most maxSegmentLevels
}

// reservePages grows the column's page reservation to size bytes. If that fails, it acquires the spill semaphore, and
// the rest of the chunk is spilled.
func (c *column) reservePages(ctx context.Context, size int64) error {
	budget := c.group.budget
	if err := budget.checkFits("a page", size); err != nil {
		return err
	}
	additionalBytes := size - unreservedPageBytes - c.reservedBytes
	if additionalBytes <= 0 || c.spillWeight > 0 {
		return nil
	}
	if budget.tryReserve(additionalBytes) {
		c.reservedBytes += additionalBytes
		return nil
	}
	weight := int64(min(max(float64(size), c.chunk.estimatePageBytes()), float64(budget.getSpillBytes())))
	if err := budget.spills.Acquire(ctx, weight); err != nil {
		return err
	}
	c.spillWeight = weight
	return nil
}

// spillSegment writes s to the spillFile, divided so that each record's byte arrays fit in spillSegmentBytes.
func (c *column) spillSegment(s *segment) (err error) {
	var record []byte
	for level, value := 0, 0; level < s.entryCount; {
		valueCount := s.values.countValuesWithin(value, spillSegmentBytes)
		end := s.findEnd(level, valueCount, c.leaf.maxDef)
		reps, defs := sliceLevels(s.reps, level, end), sliceLevels(s.defs, level, end)
		record = append(append(record[:0], viewBytes(reps)...), viewBytes(defs)...)
		record = s.values.appendRange(record, value, value+valueCount)
		spilled := spilledSegment{size: len(record), levelCount: uint16(end - level),
			repCount: uint16(len(reps)), defCount: uint16(len(defs)), valueCount: uint16(valueCount)}
		if spilled.offset, err = c.group.spill.appendRecord(record); err != nil {
			return err
		}
		c.spilled = append(c.spilled, spilled)
		level, value = end, value+valueCount
	}
	return nil
}

// findEnd returns the index of the entry that holds the first value after valueCount values from the entry start,
// or the number of entries if there is none.
func (s *segment) findEnd(start, valueCount int, maxDef int16) int {
	if len(s.defs) == 0 {
		return start + valueCount
	}
	for i := start; i < s.entryCount; i++ {
		if s.defs[i] != maxDef {
			continue
		}
		if valueCount == 0 {
			return i
		}
		valueCount--
	}
	return s.entryCount
}

func sliceLevels(levels []int16, from, to int) []int16 {
	if len(levels) == 0 {
		return nil
	}
	return levels[from:to]
}

// readSpilledSegment reads the next of c.spilled.
func (c *column) readSpilledSegment() (*segment, error) {
	spilled := c.spilled[0]
	c.spilled = c.spilled[1:]
	record, err := c.group.spill.readRecord(spilled.offset, spilled.size)
	if err != nil {
		return nil, err
	}
	s := c.leaf.getSegment()
	s.entryCount = int(spilled.levelCount)
	s.reps, record = cutValues(s.reps, int(spilled.repCount), record)
	s.defs, record = cutValues(s.defs, int(spilled.defCount), record)
	s.values = c.leaf.newDecoder().restoreVector(s.values, int(spilled.valueCount), record)
	s.updateCounts()
	return s, nil
}

// viewBytes reinterprets values as a byte slice. The element type must contain no pointers.
func viewBytes[T physicalValue | int16](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// cutValues copies valueCount values from the start of record into buffer.
func cutValues[T physicalValue | int16](buffer []T, valueCount int, record []byte) (values []T, remainder []byte) {
	values = slices.Grow(buffer[:0], valueCount)[:valueCount]
	return values, record[copy(viewBytes(values), record):]
}

func (v *typedVector[T]) countValuesWithin(from, limit int) int {
	extents, _ := any(v.values).([]extent)
	for i := from; i < len(extents); i++ {
		limit -= int(extents[i].end - extents[i].start)
		if limit < 0 && i > from {
			return i - from
		}
	}
	return len(v.values) - from
}

func (v *typedVector[T]) appendRange(dst []byte, from, to int) []byte {
	dst = append(dst, viewBytes(v.values[from:to])...)
	if extents, ok := any(v.values).([]extent); ok {
		for _, valueExtent := range extents[from:to] {
			dst = append(dst, v.data[valueExtent.start:valueExtent.end]...)
		}
	}
	return dst
}

func (d *typedDecoder[T]) restoreVector(buffer vector, valueCount int, record []byte) vector {
	v, _ := buffer.(*typedVector[T])
	if v == nil {
		v = &typedVector[T]{convert: d.convert}
	}
	v.values, v.data = cutValues(v.values, valueCount, record)
	extents, _ := any(v.values).([]extent)
	var start uint32
	for i, valueExtent := range extents {
		extents[i] = extent{start, start + valueExtent.end - valueExtent.start}
		start = extents[i].end
	}
	return v
}
