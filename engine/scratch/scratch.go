// Package scratch stores a job's temporary data in memory up to a limit, and the remainder on disk.
//
// A disk file is unlinked immediately after it is created, so even a killed process leaves none.
package scratch

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/hferry/hferry/lua/diag"
)

const (
	pageSize              = 1 << 20
	maxPagesPerAllocation = 32
)

// A Space creates Files, and releases them all in Close. It is safe for concurrent use.
type Space struct {
	// Dir is the directory of the disk files. If it is empty, os.TempDir is used.
	Dir string

	mu    sync.Mutex
	files []*File
}

// NewFile returns a File that stores its first memoryLimit bytes in memory, and the remainder on disk.
func (s *Space) NewFile(memoryLimit int64) *File {
	f := &File{dir: cmp.Or(s.Dir, os.TempDir()), maxPages: int(memoryLimit / pageSize)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, f)
	return f
}

// Close releases the memory and disk space of all Files.
func (s *Space) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		f.pages = nil
		f.size = 0
		if f.diskFile != nil {
			_ = f.diskFile.Close() // the file is unlinked, so a Close error loses no data
		}
	}
	s.files = nil
}

// A File is written by one goroutine, and may then be read concurrently.
type File struct {
	dir      string
	maxPages int
	pages    [][]byte // the first bytes of the contents
	diskFile *os.File // the bytes after pages
	size     int64
}

// Size returns the number of bytes written.
func (f *File) Size() int64 { return f.size }

// Write appends p to the File.
func (f *File) Write(p []byte) (int, error) {
	start := f.size
	for len(p) > 0 && f.size < int64(f.maxPages)*pageSize {
		if f.size == int64(len(f.pages))*pageSize { // doubles the capacity, up to maxPagesPerAllocation
			pageCount := min(len(f.pages)+1, maxPagesPerAllocation, f.maxPages-len(f.pages))
			f.pages = slices.AppendSeq(f.pages, slices.Chunk(Allocate(pageCount*pageSize), pageSize))
		}
		n := copy(f.pages[f.size/pageSize][f.size%pageSize:], p)
		p = p[n:]
		f.size += int64(n)
	}
	if len(p) > 0 {
		if err := f.writeToDisk(p); err != nil {
			return int(f.size - start), diag.Errorf("can't write temporary data to %s: %w", f.dir, err).
				WithHint("free disk space in that directory, or choose another with --tmp")
		}
	}
	return int(f.size - start), nil
}

func (f *File) writeToDisk(p []byte) (err error) {
	if f.diskFile == nil {
		if f.diskFile, err = os.CreateTemp(f.dir, "hferry-"); err != nil {
			return err
		}
		if err = os.Remove(f.diskFile.Name()); err != nil {
			return err
		}
	}
	n, err := f.diskFile.Write(p)
	f.size += int64(n)
	return err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > f.size {
		return 0, io.ErrUnexpectedEOF
	}
	memoryBytes := int64(len(f.pages)) * pageSize
	copiedBytes := 0
	for copiedBytes < len(p) && offset < memoryBytes {
		n := copy(p[copiedBytes:], f.pages[offset/pageSize][offset%pageSize:])
		copiedBytes += n
		offset += int64(n)
	}
	if copiedBytes == len(p) {
		return copiedBytes, nil
	}
	n, err := f.diskFile.ReadAt(p[copiedBytes:], offset-memoryBytes)
	return copiedBytes + n, err
}
