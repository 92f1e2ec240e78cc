package hfile

import (
	"bytes"
	"io"
	"testing"
)

func FuzzUnescape(f *testing.F) {
	f.Add(`a\x00\xfF`)
	f.Add("é\u202e\\x")
	f.Fuzz(func(t *testing.T, text string) {
		for _, escaped := range [][]byte{AppendEscaped(nil, []byte(text)), AppendEscapedUTF8(nil, []byte(text))} {
			if decoded, err := Unescape(string(escaped)); err != nil || string(decoded) != text {
				t.Fatalf("Unescape(%q) returned %q, error %v; expected %q", escaped, decoded, err, text)
			}
		}
		if key, err := Unescape(text); err == nil && len(key) != len(text)-3*bytes.Count([]byte(text), []byte(`\`)) {
			t.Fatalf("Unescape(%q) = %q (%d bytes), expected 1 byte per 4-byte escape", text, key, len(key))
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02\x00\x00\x00\x04\x02\x04hi"), uint8(0))
	f.Add([]byte("\x00\x00\x00\x02\x00\x00\x00\x03\x20hi"), uint8(1))
	f.Add([]byte("\x00\x00\x00\x02\x00\x00\x00\x0b\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00hi"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, selector uint8) {
		codec := []Codec{Snappy, LZ4, Zstd}[selector%3]
		fullSize, err := io.Copy(io.Discard, NewFrameReader(bytes.NewReader(data), codec))
		if err != nil || len(data) == 0 {
			return
		}
		truncatedSize, err := io.Copy(io.Discard, NewFrameReader(bytes.NewReader(data[:len(data)-1]), codec))
		if err == nil {
			t.Fatalf("NewFrameReader on truncated %s data read %d of %d bytes, expected an error",
				codec, truncatedSize, fullSize)
		}
	})
}
