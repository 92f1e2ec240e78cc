package hfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestMultiChunkFrames(t *testing.T) {
	for _, codec := range []Codec{Snappy, LZ4, Zstd} {
		chunkPayload := bytes.Repeat([]byte("abc"), 50)
		chunk, err := codec.compressChunk(nil, chunkPayload)
		requireNoError(t, err)
		chunk = append(be.AppendUint32(nil, uint32(len(chunk))), chunk...)
		frame := slices.Concat(be.AppendUint32(nil, 300), chunk, chunk)
		expected := slices.Concat(chunkPayload, chunkPayload)
		withEmptyFrame := slices.Concat(frame, make([]byte, 4))

		streamed, err := io.ReadAll(NewFrameReader(bytes.NewReader(withEmptyFrame), codec))
		requireNoError(t, err)
		decoded, err := codec.AppendUnframed(nil, withEmptyFrame, len(expected))
		requireNoError(t, err)
		if !bytes.Equal(streamed, expected) || !bytes.Equal(decoded, expected) {
			t.Errorf("%s: NewFrameReader read %q, AppendUnframed returned %q; expected %q",
				codec, streamed, decoded, expected)
		}
		for length := 1; length < len(frame); length++ {
			_, streamErr := io.ReadAll(NewFrameReader(bytes.NewReader(frame[:length]), codec))
			_, err := codec.AppendUnframed(nil, frame[:length], len(expected))
			if err == nil || !errors.Is(streamErr, io.ErrUnexpectedEOF) {
				t.Fatalf("%s truncated to %d bytes: Read returned %v, AppendUnframed returned %v; expected errors",
					codec, length, streamErr, err)
			}
		}
	}
}

// Hadoop's native codec uses the streaming API, so its frames omit the content size and have a large window.
func TestStreamedZstd(t *testing.T) {
	var stored bytes.Buffer
	framePayload := bytes.Repeat([]byte("abc"), 9000)
	for range 2 {
		w, err := zstd.NewWriter(&stored, zstd.WithWindowSize(8<<20), zstd.WithEncoderConcurrency(1))
		requireNoError(t, err)
		_, err = w.Write(framePayload)
		requireNoError(t, errors.Join(err, w.Flush(), w.Close()))
	}
	actual, err := Zstd.decompress(nil, stored.Bytes(), 2*len(framePayload))
	if err != nil || !bytes.Equal(actual, slices.Concat(framePayload, framePayload)) {
		t.Errorf("decompress returned %d bytes, error %v; expected %d bytes", len(actual), err, 2*len(framePayload))
	}
	if _, err := Zstd.decompress(nil, stored.Bytes(), len(framePayload)); err == nil {
		t.Errorf("decompress succeeded with declared size %d, expected a size mismatch", len(framePayload))
	}
}
