package hfile

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hferry/hferry/hfile/internal/hfilepb"
)

// readAll opens, scans and checks file, and returns the errors. A cell mismatch fails the test.
func readAll(t *testing.T, file []byte, cells []Cell) error {
	t.Helper()
	r, err := openBytes(file)
	if err != nil {
		return err
	}
	if err = compareScan(r.NewScanner(), cells); errors.As(err, new(cellMismatchError)) {
		t.Fatalf("compareScan of a %d-byte file returned %v, expected no cell mismatch", len(file), err)
	}
	return errors.Join(err, r.Check())
}

func generateSmallFiles(t testing.TB) (files [][]byte, cells []Cell) {
	cells = generateRandomCells(3, 12, true)
	for i := range 5 {
		options := WriterOptions{
			Codec:     Codec(i),
			Encoding:  Encoding(i),
			Bloom:     Bloom(i % 3),
			BlockSize: 200,
			Tags:      true,
		}
		files = append(files, writeFile(t, options, cells))
	}
	return files, cells
}

func TestBitFlipsAreDetected(t *testing.T) {
	files, cells := generateSmallFiles(t)
	for _, file := range files {
		blocksEnd := len(file) - trailerSize
		for offset := range blocksEnd + 150 {
			for _, mask := range []byte{0x01, 0x80} {
				file[offset] ^= mask
				// A bit flip in the trailer may go undetected: it has no checksum and contains unused fields.
				if err := readAll(t, file, cells); offset < blocksEnd && !errors.Is(err, ErrDamaged) {
					t.Fatalf(
						"bit flip at offset %d of %d: readAll returned %v, expected ErrDamaged",
						offset,
						len(file),
						err,
					)
				}
				file[offset] ^= mask
			}
		}
	}
}

func TestTruncationIsDetected(t *testing.T) {
	files, cells := generateSmallFiles(t)
	for _, file := range files {
		for offset := range len(file) {
			if readAll(t, file[:offset], cells) == nil || readAll(t, file[offset+1:], cells) == nil {
				t.Fatalf("truncation at offset %d of %d: readAll returned nil, expected an error", offset, len(file))
			}
		}
	}
}

// recomputeChecksums updates the block checksums of an edited file.
func recomputeChecksums(file []byte) []byte {
	for remaining := file; len(remaining) >= headerSize; {
		size := headerSize + int(be.Uint32(remaining[8:]))
		checksumInterval := int(be.Uint32(remaining[25:]))
		checksummedSize := int(be.Uint32(remaining[29:]))
		if size > len(remaining) || checksumInterval == 0 ||
			checksummedSize+4*((checksummedSize+checksumInterval-1)/checksumInterval) != size {
			break
		}
		remaining[24] = checksumCRC32C
		checksums := remaining[checksummedSize:checksummedSize]
		for chunk := range slices.Chunk(remaining[:checksummedSize], checksumInterval) {
			checksums = be.AppendUint32(checksums, crc32.Checksum(chunk, castagnoli))
		}
		remaining = remaining[size:]
	}
	return file
}

func TestCheckDetectsCorruptionWithValidChecksums(t *testing.T) {
	cells := generateSequentialCells(40)
	cells[20].Type = DeleteFamily
	cells[20].Qualifier = nil
	file := writeFile(t, WriterOptions{Bloom: BloomRow, Encoding: RowIndexV1, BlockSize: 300}, cells)
	// findOffsetAfter returns the offset after the first occurrence of text.
	findOffsetAfter := func(text string) int { return bytes.Index(file, []byte(text)) + len(text) }
	trailerOffset := len(file) - trailerSize
	rootOffset := findOffsetAfter(magicRoot)
	for _, test := range []struct {
		expected    string
		offset      int
		replacement string
	}{
		{"out of order", findOffsetAfter("0000002") - 1, "0"},
		{"not in the column family", findOffsetAfter("0000002\x01"), "g"},
		{"negative", findOffsetAfter("0000002\x01fq"), "\x80"},
		{"time range", findOffsetAfter(infoTimeRange) + 2 + 7, "\x01"},
		{infoFamilyMarkers, findOffsetAfter(infoFamilyMarkers) + 2 + 7, "\x00"},
		{infoLastBloomKey, findOffsetAfter(infoLastBloomKey) + 2, "\x00"},
		{"last cell", findOffsetAfter(infoLastKey) + 4, "1"},
		{"filter does not contain", findOffsetAfter(magicBloomChunk) + headerSize - 8, strings.Repeat("\x00", 16)},
		{"invalid index key", rootOffset + bytes.Index(file[rootOffset:], []byte("000001\x00")) + 5, "2"},
		{"invalid row index", findOffsetAfter("\x00\x00\x00\x0A\x00\x00\x00\x00") + 3, "\x01"},
		{"trailer 41", trailerOffset + bytes.Index(file[trailerOffset:], []byte{7 << 3, 40}) + 1, "\x29"},
	} {
		editedFile := bytes.Clone(file)
		copy(editedFile[test.offset:], test.replacement)
		r, err := openBytes(recomputeChecksums(editedFile))
		requireNoError(t, err)
		if err := r.Check(); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("Check returned %v, expected ErrDamaged containing %q", err, test.expected)
		}
	}
}

// rewriteTrailer appends fields to file's trailer, and sets the trailer's size and version.
func rewriteTrailer(file, fields []byte, size int, version ...byte) []byte {
	start := len(file) - trailerSize
	message, _ := protowire.ConsumeBytes(file[start+len(magicTrailer):])
	editedFile := protowire.AppendBytes(
		slices.Concat(file[:start], []byte(magicTrailer)),
		slices.Concat(message, fields),
	)
	return slices.Concat(editedFile, make([]byte, start+size-4-len(editedFile)), version)
}

func TestVersionsAndUnsupportedFeatures(t *testing.T) {
	cells := generateSequentialCells(9)
	file := writeFile(t, WriterOptions{}, cells)
	verifyFile(t, rewriteTrailer(file, nil, version2TrailerSize, 3, 0, 0, 2), cells)
	lzoFields := marshalMessage(&hfilepb.FileTrailer{CompressionCodec: new(uint64(0))})
	encryptionFields := marshalMessage(&hfilepb.FileTrailer{EncryptionKey: []byte("key")})
	for expected, editedFile := range map[string][]byte{
		"LZO":         rewriteTrailer(file, lzoFields, trailerSize, 3, 0, 0, 3),
		"encrypted":   rewriteTrailer(file, encryptionFields, trailerSize, 3, 0, 0, 3),
		"version 2.1": rewriteTrailer(file, nil, version2TrailerSize, 1, 0, 0, 2),
	} {
		_, err := openBytes(editedFile)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), expected) {
			t.Errorf("Open returned %v, expected ErrUnsupported containing %q", err, expected)
		}
	}
}

// FuzzReader overwrites two ranges of a valid file and recomputes the checksums, so that the corruption reaches the
// parsers.
func FuzzReader(f *testing.F) {
	files, cells := generateSmallFiles(f)
	for encoding := range RowIndexV1 + 1 {
		files = append(files, writeFile(f, WriterOptions{Encoding: encoding, Bloom: BloomRowCol, Tags: true}, cells))
	}
	for _, name := range fixtures {
		files = append(files, readFixture(f, name))
	}
	for i := range files {
		f.Add(uint8(i), uint16(40), []byte{0xFF}, uint16(99*i), []byte{})
	}
	f.Fuzz(func(t *testing.T, selector uint8, offset uint16, patch []byte, offsetFromEnd uint16, endPatch []byte) {
		file := bytes.Clone(files[int(selector)%len(files)])
		usedSize := len(file) - trailerSize + 128
		copy(file[int(offset)%usedSize:], patch)
		copy(file[usedSize-int(offsetFromEnd)%usedSize:], endPatch)
		r, err := openBytes(recomputeChecksums(file))
		if err != nil {
			return
		}
		_, sectionsErr := r.Sections(100)
		scanner := r.NewScanner()
		cellCount := int64(0)
		for ; scanner.Next(); cellCount++ {
		}
		scanner.Seek(patch)
		scanner.Next()
		if r.Check() == nil && (scanner.Err() != nil || sectionsErr != nil || cellCount != r.Info().Cells) {
			t.Fatalf(
				"Check returned nil, but the scan read %d cells with error %v, and Sections returned error %v",
				cellCount,
				scanner.Err(),
				sectionsErr,
			)
		}
	})
}
