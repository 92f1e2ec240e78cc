package scratch

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"sync"
)

// A Spool stores chunks of output that workers add in any order, and yields them by sequence number.
type Spool struct {
	mu     sync.Mutex
	file   *File
	chunks []chunk
}

type chunk struct {
	sequence uint64
	offset   int64
	size     int
	// external, if set, yields chunks that are stored outside the file.
	external iter.Seq2[[]byte, error]
}

// NewSpool returns a Spool that stores its chunks in file.
func NewSpool(file *File) *Spool { return &Spool{file: file} }

// Add copies data. Chunks with an equal sequence keep their insertion order.
func (s *Spool) Add(sequence uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, chunk{sequence: sequence, offset: s.file.Size(), size: len(data)})
	_, err := s.file.Write(data)
	return err
}

// Include adds chunks by reference. They are read lazily, when the iteration reaches sequence.
func (s *Spool) Include(sequence uint64, chunks iter.Seq2[[]byte, error]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, chunk{sequence: sequence, external: chunks})
}

// WriteAll writes the chunks to w by sequence. It must be called after the last Add.
func (s *Spool) WriteAll(w io.Writer) error {
	for data, err := range s.Chunks() {
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Chunks yields the chunks by sequence. It must be called after the last Add. Each chunk is valid until the next.
func (s *Spool) Chunks() iter.Seq2[[]byte, error] {
	slices.SortStableFunc(s.chunks, func(a, b chunk) int { return cmp.Compare(a.sequence, b.sequence) })
	return func(yield func([]byte, error) bool) {
		var data []byte
		for _, c := range s.chunks {
			if c.external != nil {
				for data, err := range c.external {
					if !yield(data, err) || err != nil {
						return
					}
				}
				continue
			}
			data = slices.Grow(data[:0], c.size)[:c.size]
			if _, err := s.file.ReadAt(data, c.offset); !yield(data, err) || err != nil {
				return
			}
		}
	}
}
