package hfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hferry/hferry/hfile/internal/hfilepb"
)

const (
	trailerSize         = 4096
	version2TrailerSize = 212
	maxIndexLevels      = 16
)

// The trailer holds the offsets of the other sections. It has no checksum, so readers validate it against the blocks.
type trailer struct {
	major, minor                   int
	offset                         int64
	infoOffset, rootOffset         int64
	indexRawSize, rawSize          int64
	rootEntryCount, metaEntryCount int64
	cellCount, indexLevels         int64
	firstDataBlock, lastDataBlock  int64
	codec                          Codec
}

func (t *trailer) appendTo(dst []byte) []byte {
	message := marshalMessage(&hfilepb.FileTrailer{
		FileInfoOffset:            &t.infoOffset,
		LoadOnOpenDataOffset:      &t.rootOffset,
		UncompressedDataIndexSize: &t.indexRawSize,
		TotalUncompressedBytes:    &t.rawSize,
		DataIndexCount:            &t.rootEntryCount,
		MetaIndexCount:            &t.metaEntryCount,
		EntryCount:                &t.cellCount,
		NumDataIndexLevels:        &t.indexLevels,
		FirstDataBlockOffset:      &t.firstDataBlock,
		LastDataBlockOffset:       &t.lastDataBlock,
		ComparatorClassName:       new(comparatorName),
		CompressionCodec:          new(uint64(slices.Index(codecOrdinals, t.codec.String()))),
	})
	end := len(dst) + trailerSize
	dst = protowire.AppendBytes(append(dst, magicTrailer...), message)
	return append(append(dst, make([]byte, end-4-len(dst))...), 3, 0, 0, 3)
}

var errNoTrailer = newCorruptionError("no trailer; the file is truncated or is not an HFile")

// parseTrailer parses the trailer from tail, the last bytes of a file of fileSize bytes.
func parseTrailer(tail []byte, fileSize int64) (t trailer, err error) {
	if len(tail) < version2TrailerSize {
		return t, errNoTrailer
	}
	version := be.Uint32(tail[len(tail)-4:])
	t.major, t.minor = int(version&0xFFFFFF), int(version>>24)
	size := trailerSize
	if t.major == 2 {
		size = version2TrailerSize
	}
	if len(tail) < size || !bytes.HasPrefix(tail[len(tail)-size:], []byte(magicTrailer)) {
		return t, errNoTrailer
	}
	if t.major != 3 && (t.major != 2 || t.minor < 2) {
		return t, hintedError{unsupportedError(fmt.Sprintf("HFile version %d.%d is not supported", t.major, t.minor)),
			"rewrite the file with a major compaction"}
	}
	t.offset = fileSize - int64(size)

	var message hfilepb.FileTrailer
	ok := unmarshalDelimited(tail[len(tail)-size+len(magicTrailer):], &message)
	t.infoOffset = message.GetFileInfoOffset()
	t.rootOffset = message.GetLoadOnOpenDataOffset()
	t.indexRawSize = message.GetUncompressedDataIndexSize()
	t.rawSize = message.GetTotalUncompressedBytes()
	t.rootEntryCount = message.GetDataIndexCount()
	t.metaEntryCount = message.GetMetaIndexCount()
	t.firstDataBlock = message.GetFirstDataBlockOffset()
	t.lastDataBlock = message.GetLastDataBlockOffset()
	t.cellCount = message.GetEntryCount()
	t.indexLevels = message.GetNumDataIndexLevels()
	ordinal := message.GetCompressionCodec()
	switch {
	case !ok || ordinal >= uint64(len(codecOrdinals)) || t.indexLevels < 1 || t.indexLevels > maxIndexLevels:
		return t, newCorruptionError("malformed trailer at offset %d (codec ordinal %d, index levels %d)",
			t.offset, ordinal, t.indexLevels)
	case message.EncryptionKey != nil:
		return t, hintedError{unsupportedError("the file is encrypted"),
			"read the table through its region servers, which hold the key"}
	case strings.Contains(message.GetComparatorClassName(), "Meta"):
		return t, unsupportedError("the file uses the hbase:meta comparator, which is not supported")
	}
	if t.codec, err = ParseCodec(codecOrdinals[ordinal]); err != nil {
		return t, newUnsupportedFeatureError("compression " + codecOrdinals[ordinal])
	}
	return t, nil
}

func newUnsupportedFeatureError(feature string) error {
	return hintedError{unsupportedError("the file's " + feature + " is not supported"),
		"read the table through its region servers, or alter the family and run a major compaction"}
}
