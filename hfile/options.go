package hfile

import (
	"fmt"
	"slices"
	"strings"
)

// Codec is the compression of a file's blocks.
type Codec uint8

// Codec values supported by Reader and Writer.
const (
	NoCodec Codec = iota
	GZ
	Snappy
	LZ4
	Zstd
)

// Encoding is the data block encoding.
type Encoding uint8

// Encoding values supported by Reader and Writer.
const (
	NoEncoding Encoding = iota
	Prefix
	Diff
	FastDiff
	RowIndexV1
)

// Bloom is the key type of a file's general Bloom filter.
type Bloom uint8

// Bloom values supported by Writer.
const (
	NoBloom Bloom = iota
	BloomRow
	BloomRowCol
)

// An optionEnum lists HBase's names for the values of a column family option.
type optionEnum struct {
	description             string
	names, unsupportedNames []string
}

var (
	codecs = optionEnum{
		"compression",
		[]string{"NONE", "GZ", "SNAPPY", "LZ4", "ZSTD"},
		[]string{"LZO", "BZIP2", "LZMA", "BROTLI"},
	}
	encodings = optionEnum{
		"block encoding",
		[]string{"NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"},
		[]string{"PREFIX_TREE"},
	}
	blooms = optionEnum{"Bloom filter", []string{"NONE", "ROW", "ROWCOL"}, []string{"ROWPREFIX_FIXED_LENGTH"}}

	// codecOrdinals maps the trailer's compression codec ordinal to HBase's codec name.
	codecOrdinals = []string{"LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD", "LZMA", "BROTLI"}
	// encodingIDs are the IDs at the start of encoded blocks.
	encodingIDs = [...]uint16{Prefix: 2, Diff: 3, FastDiff: 4, RowIndexV1: 7}
)

func (e *optionEnum) formatName(value uint8) string {
	if int(value) < len(e.names) {
		return e.names[value]
	}
	return fmt.Sprintf("%s %d", e.description, value)
}

func (e *optionEnum) parseName(name string) (uint8, error) {
	upperName := strings.ToUpper(strings.TrimSpace(name))
	if upperName == "" {
		return 0, nil
	}
	if i := slices.Index(e.names, upperName); i >= 0 {
		return uint8(i), nil
	}
	hint := "use one of " + strings.Join(e.names, ", ")
	if slices.Contains(e.unsupportedNames, upperName) {
		return 0, hintedError{unsupportedError(fmt.Sprintf("%s %s is not supported", e.description, upperName)), hint}
	}
	return 0, hintedError{fmt.Errorf("unknown %s %q", e.description, name), hint}
}

// String returns HBase's name for the codec.
func (c Codec) String() string { return codecs.formatName(uint8(c)) }

// String returns HBase's name for the encoding.
func (e Encoding) String() string { return encodings.formatName(uint8(e)) }

// String returns HBase's name for the filter.
func (b Bloom) String() string { return blooms.formatName(uint8(b)) }

// ParseCodec parses HBase's name for a codec, ignoring case; an empty name is NONE. For an HBase codec that this
// package does not implement, such as LZO, the error matches errors.ErrUnsupported.
func ParseCodec(name string) (Codec, error) {
	if strings.EqualFold(name, "gzip") {
		return GZ, nil
	}
	value, err := codecs.parseName(name)
	return Codec(value), err
}

// ParseEncoding parses HBase's name for a block encoding, as ParseCodec does.
func ParseEncoding(name string) (Encoding, error) {
	value, err := encodings.parseName(name)
	return Encoding(value), err
}

// ParseBloom parses HBase's name for a Bloom filter, as ParseCodec does.
func ParseBloom(name string) (Bloom, error) {
	value, err := blooms.parseName(name)
	return Bloom(value), err
}
