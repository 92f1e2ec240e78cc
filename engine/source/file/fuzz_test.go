package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/pierrec/lz4/v4"

	"github.com/hferry/hferry/lua/diag"
)

func FuzzDecompress(f *testing.F) {
	names := []string{"a.csv", "a.gz", "a.deflate", "a.lz4", "a.snappy", "a.zst", "a.bz2"}
	var compressed bytes.Buffer
	writers := []io.WriteCloser{
		gzip.NewWriter(&compressed), zlib.NewWriter(&compressed), lz4.NewWriter(&compressed),
	}
	for i, w := range writers {
		if _, err := io.WriteString(w, "id,n\na,1\na,1\na,1\n"); errors.Join(err, w.Close()) != nil {
			f.Fatalf("writer %d failed to compress the seed input", i)
		}
		f.Add(bytes.Clone(compressed.Bytes()), uint8(i+1))
		compressed.Reset()
	}
	f.Add([]byte("\x00\x00\x00\x02\x00\x00\x00\x04\x02\x04hi"), uint8(4))
	f.Add([]byte("\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00hi"), uint8(5))
	f.Fuzz(func(t *testing.T, data []byte, nameIndex uint8) {
		decompressed, err := Decompress(bytes.NewReader(data), names[int(nameIndex)%len(names)])
		var text []byte
		if err == nil {
			defer decompressed.Close()
			text, err = io.ReadAll(io.LimitReader(decompressed, 1<<20))
		}
		if err != nil && !strings.Contains(diag.Render(err), "\n  fix: ") {
			t.Errorf("Decompress error %q has no hint", err)
		}
		if err == nil && !decompressed.isCompressed && !bytes.Equal(text, data[:min(len(data), 1<<20)]) {
			t.Errorf("Decompress returned %q, expected the uncompressed input unchanged (%d bytes)", text, len(data))
		}
	})
}

func FuzzParsePartition(f *testing.F) {
	f.Add("12:30 a/b%41+")
	f.Fuzz(func(t *testing.T, value string) {
		parsePartition(value)
		var escaped strings.Builder
		for _, b := range []byte(value) {
			if b == '/' || b == '%' || b == '_' || b < ' ' {
				fmt.Fprintf(&escaped, "%%%02X", b)
			} else {
				escaped.WriteByte(b)
			}
		}
		actual := parsePartition("t/day=" + escaped.String() + "/part-0")
		if len(actual) != 1 || actual[0].Value == nil || *actual[0].Value != value {
			t.Errorf("parsePartition(%q) returned %v, expected value %q", escaped.String(), actual, value)
		}
	})
}
