// Package shuffle reads and writes the temporary file through which a task passes its output to other processes.
//
//	file   = (run | chunks)...
//	run    = sorted records | index block... | top index
//	chunks = (u32 length | bytes)...
//
// An index block is a list of index entries, and the top index has the first key and the offset of each block. So a
// reader of one key range reads only its index blocks. Range boundaries are computed from DownsampleIndex.
package shuffle

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/vfs"
)

const entriesPerIndexBlock = 256

// A Section is a byte range of a file.
type Section struct {
	Path         string
	Offset, Size int64
}

// A Run is an extsort.Run in a shuffle file.
type Run struct {
	Index Section
	// Metadata has no Index and no Data.
	Metadata extsort.Run
}

// A Writer writes one shuffle file.
type Writer struct {
	path   string
	file   vfs.Writer
	out    *bufio.Writer
	offset int64
}

// Create creates the file at path. The Writer must be closed.
func Create(fsys vfs.FS, path string) (*Writer, error) {
	file, err := fsys.Create(path)
	if err != nil {
		return nil, err
	}
	return &Writer{path: path, file: file, out: bufio.NewWriterSize(file, 256<<10)}, nil
}

// Write implements io.Writer.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.offset += int64(n)
	return n, err
}

// Close flushes and closes the file.
func (w *Writer) Close() error {
	flushErr := w.out.Flush()
	if err := w.file.Close(); err != nil {
		return err
	}
	return flushErr
}

func (w *Writer) getSectionFrom(offset int64) Section {
	return Section{w.path, offset, w.offset - offset}
}

// AddRun combines runs, which belong to one table, into one Run. It also returns an extsort.Run with Index but no Data.
func (w *Writer) AddRun(ctx context.Context, runs []*extsort.Run, now int64) (Run, *extsort.Run, error) {
	combined, err := extsort.CombineRuns(ctx, runs, extsort.Range{}, now, w, w.offset)
	if err != nil {
		return Run{}, nil, err
	}
	var topIndex []extsort.IndexEntry
	for block := range slices.Chunk(combined.Index, entriesPerIndexBlock) {
		topIndex = append(topIndex, extsort.IndexEntry{Key: block[0].Key, Offset: w.offset})
		if err := gob.NewEncoder(w).Encode(block); err != nil {
			return Run{}, nil, err
		}
	}
	start := w.offset
	err = gob.NewEncoder(w).Encode(topIndex)
	run := Run{Index: w.getSectionFrom(start), Metadata: *combined}
	run.Metadata.Index = nil
	return run, combined, err
}

// AddChunks writes chunks, and returns the Section to pass to ReadChunks.
func (w *Writer) AddChunks(chunks iter.Seq2[[]byte, error]) (Section, error) {
	start := w.offset
	for chunk, err := range chunks {
		if err == nil {
			err = binary.Write(w, binary.BigEndian, uint32(len(chunk)))
		}
		if err == nil {
			_, err = w.Write(chunk)
		}
		if err != nil {
			return Section{}, err
		}
	}
	return w.getSectionFrom(start), nil
}

// ReadChunks yields the chunks in section. Each is valid until the next. The file is open only during the iteration.
func ReadChunks(fsys vfs.FS, section Section) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if section.Size == 0 {
			return
		}
		file, err := fsys.Open(section.Path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		sectionReader := bufio.NewReaderSize(io.NewSectionReader(file, section.Offset, section.Size), 256<<10)
		var chunk []byte
		for remainingBytes := section.Size; remainingBytes > 0; remainingBytes -= 4 + int64(len(chunk)) {
			var size uint32
			if err = binary.Read(sectionReader, binary.BigEndian, &size); err == nil {
				chunk = slices.Grow(chunk[:0], int(size))[:size]
				_, err = io.ReadFull(sectionReader, chunk)
			}
			if err != nil {
				yield(nil, fmt.Errorf("reading shuffle file %s: %w", section.Path, err))
				return
			}
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

// indexEntryOverhead is the approximate memory of an IndexEntry, excluding its key.
const indexEntryOverhead = 48

// DownsampleIndex reduces entries to about maxBytes bytes. The result is valid for extsort.ComputeSplitKeys and
// extsort.SumSizes, but not for a merge.
//
// The runs of one job usually have similar key distributions, so equal sampling offsets would cluster the keys. The
// offset is therefore derived from taskIndex.
func DownsampleIndex(entries []extsort.IndexEntry, maxBytes int64, taskIndex int) []extsort.IndexEntry {
	var size int64
	for _, entry := range entries {
		size += int64(len(entry.Key)) + indexEntryOverhead
	}
	const inverseGoldenRatio = 0.6180339887498949 // its multiples form a low-discrepancy sequence
	stride := int(size/maxBytes) + 1
	phase := int(float64(taskIndex)*inverseGoldenRatio*float64(stride)) % stride
	var sampled []extsort.IndexEntry
	for from, to := 0, phase+1; from < len(entries); from, to = to, to+stride {
		medianEntry := entries[(from+min(to, len(entries)))/2] // the median key represents the interval
		sampled = append(sampled, extsort.IndexEntry{Key: medianEntry.Key, Offset: entries[from].Offset})
	}
	return sampled
}
