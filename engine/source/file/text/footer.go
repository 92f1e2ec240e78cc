package text

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/hferry/hferry/lua/diag"
)

// A footerTrimmer reads all but the last lineCount lines of reader. As in Hadoop's LineReader, a line ends with LF, CR
// LF or CR, and a blank line counts.
type footerTrimmer struct {
	reader    io.Reader
	lineCount int

	buffer        []byte
	readable      []byte // known to precede the footer
	pendingFooter []byte // the last lineCount lines read so far
	err           error
}

func (t *footerTrimmer) Read(p []byte) (int, error) {
	for len(t.readable) == 0 {
		if t.err != nil {
			return 0, t.err
		}
		t.fillBuffer()
	}
	n := copy(p, t.readable)
	t.readable = t.readable[n:]
	return n, nil
}

// fillBuffer reads at least len(t.pendingFooter) bytes, so that the total search time is linear.
func (t *footerTrimmer) fillBuffer() {
	if len(t.pendingFooter) > MaxRecordBytes {
		t.err = diag.Errorf("the %s of skip_footer exceed the limit of %d MiB",
			formatCount(t.lineCount, "line"), MaxRecordBytes>>20).
			WithHint("lower skip_footer")
		return
	}
	data := append(t.buffer[:0], t.pendingFooter...)
	data = slices.Grow(data, max(len(data), lookaheadBytes))
	for len(data) < cap(data) && t.err == nil {
		var n int
		n, t.err = t.reader.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	start := findLastLines(data, t.lineCount)
	t.buffer = data
	t.readable = data[:start]
	t.pendingFooter = data[start:]
	if errors.Is(t.err, io.EOF) {
		t.pendingFooter = nil
	}
}

// findLastLines returns the index at which the last lineCount lines of data start.
func findLastLines(data []byte, lineCount int) int {
	for ; lineCount > 0 && len(data) > 0; lineCount-- {
		data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r"))
		data = data[:bytes.LastIndexAny(data, "\r\n")+1]
	}
	return len(data)
}
