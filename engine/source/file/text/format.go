package text

import (
	"context"
	"encoding/json/v2"
	"fmt"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
)

// typicalCompressionRatio estimates the size of decompressed text, for the first buffer.
const typicalCompressionRatio = 4

type textFormat struct {
	options source.Options
}

// NewFormat returns the Format of csv, tsv, lines and JSON Lines. The State of its Parts is a Part, or nil for an
// entire file.
func NewFormat(options source.Options) fileformat.Format { return &textFormat{options} }

// Describe implements fileformat.Format.
func (f *textFormat) Describe() fileformat.Descriptor {
	logFormat := Lines
	if f.options.Separator != "" || f.options.Columns != nil {
		logFormat = CSV
	}
	return fileformat.Descriptor{
		ID:    "text",
		Title: "text",
		Names: []string{CSV, TSV, Lines, JSONL},
		Extensions: map[string]string{
			".csv": CSV, ".tsv": TSV, ".tab": TSV, ".log": logFormat,
			".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
		},
	}
}

// Plan implements fileformat.Format. It returns one Part, since text has no index of its records.
func (f *textFormat) Plan(_ context.Context, file *fileformat.File) ([]fileformat.Part, error) {
	return []fileformat.Part{{Bytes: file.Size}}, nil
}

// Divide implements fileformat.Divider. It scans the entire file for record boundaries and their line numbers.
func (f *textFormat) Divide(
	ctx context.Context,
	file *fileformat.File,
	part fileformat.Part,
) ([]fileformat.Part, error) {
	if part.State != nil {
		return nil, nil
	}
	contents, err := file.OpenContents(ctx)
	if err != nil {
		return nil, err
	}
	defer contents.Close() //nolint:errcheck // read-only
	if contents.IsCompressed {
		return nil, nil
	}
	ranges, err := Divide(ctx, newFileStream(file, contents, part.Bytes), f.options)
	if err != nil {
		return nil, err
	}
	parts := make([]fileformat.Part, len(ranges))
	for i := range ranges {
		state, err := json.Marshal(&ranges[i])
		if err != nil {
			return nil, nil //nolint:nilerr // JSON cannot store a column name or a separator that is not UTF-8
		}
		parts[i] = fileformat.Part{Bytes: ranges[i].Bytes, State: state}
	}
	return parts, nil
}

// Read implements fileformat.Format.
func (f *textFormat) Read(
	ctx context.Context,
	file *fileformat.File,
	part fileformat.Part,
	yield func(source.Batch) error,
) error {
	if part.State == nil {
		contents, err := file.OpenContents(ctx)
		if err != nil {
			return err
		}
		defer contents.Close() //nolint:errcheck // read-only
		return Read(ctx, newFileStream(file, contents, part.Bytes), f.options, yield)
	}
	var byteRange Part
	if err := json.Unmarshal(part.State, &byteRange); err != nil {
		return fmt.Errorf("%s: invalid split state: %w", file.Path, err)
	}
	contents, err := file.OpenRange(byteRange.Offset, byteRange.Bytes)
	if err != nil {
		return err
	}
	defer contents.Close() //nolint:errcheck // read-only
	return ReadPart(ctx, newFileStream(file, contents, byteRange.Bytes), byteRange, f.options, yield)
}

func newFileStream(file *fileformat.File, contents *fileformat.Contents, storedBytes int64) Stream {
	stream := Stream{
		Reader:        contents.Reader,
		Name:          file.Path,
		Format:        file.FormatName,
		Partition:     file.Partition,
		Seed:          file.Seed,
		SizeHint:      storedBytes,
		IsInteractive: file.IsStream,
		Progress:      contents.Progress,
	}
	if contents.IsCompressed {
		stream.SizeHint *= typicalCompressionRatio
	}
	return stream
}
