package extsort

import (
	"bufio"
	"bytes"
	"io"
)

// A Run is a file range of sorted records of one table. All fields except Data are serializable.
type Run struct {
	Data io.ReaderAt `json:"-"`

	Table   string
	Index   []IndexEntry // sparse; it includes the first record
	LastKey []byte
	End     int64 // the offset after the last record

	Qualifiers    [][]byte        // the qualifier dictionary of the Run's cells
	Families      map[string]bool // whether any cell of the family has tags
	MaxRecordSize int
	Overwritten   int64 // the number of cells dropped while the Run was written
}

// An IndexEntry is the key and file offset of a record.
type IndexEntry struct {
	Key    []byte
	Offset int64
}

// Size returns the Run's length in bytes.
func (r *Run) Size() int64 { return r.End - r.Index[0].Offset }

const (
	indexEntriesPerRun = 512
	// maxIndexInterval bounds the bytes that a merge reads outside its key range.
	maxIndexInterval = 128 << 10
	// longKeyLength is the key length above which the index interval grows, so that the index stays small.
	longKeyLength = 256
)

type runWriter struct {
	run                            Run
	out                            *bufio.Writer
	indexInterval, nextIndexOffset int64
	family                         []byte // of the last record, which is in run.Families
	combiner                       combiner
}

// newRunWriter starts a Run of about size bytes. w appends to the file, whose current length is offset.
func newRunWriter(table string, w io.Writer, offset, size int64) *runWriter {
	return &runWriter{
		run:           Run{Table: table, End: offset, Families: map[string]bool{}},
		out:           bufio.NewWriterSize(w, int(min(size, 256<<10))),
		indexInterval: min(size/indexEntriesPerRun, maxIndexInterval),
	}
}

func (w *runWriter) appendRecord(r record) error {
	run := &w.run
	key := r.key()
	if run.End >= w.nextIndexOffset {
		run.Index = append(run.Index, IndexEntry{bytes.Clone(key), run.End})
		w.nextIndexOffset = run.End + w.indexInterval
		if len(key) > longKeyLength {
			w.nextIndexOffset += int64(len(key)) * longKeyLength
		}
	}
	if family, hasCellTags := r.family(), r.flags()&tagged != 0; hasCellTags || !bytes.Equal(family, w.family) {
		if hadTags, ok := run.Families[string(family)]; !ok || hasCellTags && !hadTags {
			run.Families[string(family)] = hasCellTags
		}
		w.family = append(w.family[:0], family...)
	}
	run.LastKey = append(run.LastKey[:0], key...)
	run.End += int64(len(r))
	run.MaxRecordSize = max(run.MaxRecordSize, len(r))
	_, err := w.out.Write(r)
	return err
}

func (w *runWriter) finishRun() (*Run, error) {
	run := w.run
	run.Overwritten += w.combiner.overwrittenCount
	return &run, w.out.Flush()
}
