// Package fileformat is the contract between package file and the file formats.
//
// Package file expands the inputs, detects formats, decompresses, and detects files that change during a job.
// A Format only converts one File to rows.
package fileformat

import (
	"context"
	"encoding/json/jsontext"
	"io"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua"
)

// A Format reads the files of one format. It is created once for each job and process, and is safe for concurrent use.
type Format interface {
	// Describe returns the Descriptor that is used for format detection.
	Describe() Descriptor
	// Plan returns one or more Parts that cover file, in row order. It reads at most the file's metadata.
	Plan(ctx context.Context, file *File) ([]Part, error)
	// Read yields the Batches of part in order. Another process may have planned part.
	Read(ctx context.Context, file *File, part Part, yield func(source.Batch) error) error
}

// A Divider is a Format that can divide a planned Part further, by scanning its data.
type Divider interface {
	// Divide returns Parts of about source.Options.SplitBytes that cover part, or none if it is indivisible.
	// It is never called for a stream.
	Divide(ctx context.Context, file *File, part Part) ([]Part, error)
}

// A Descriptor identifies a Format.
type Descriptor struct {
	// ID is the key of Part.State in Split.Detail. Stored job fingerprints depend on it.
	ID string
	// Title is the format's name in messages.
	Title string
	// Names lists the values of input.format that select the Format. The first applies if MatchMagic matches.
	Names []string
	// Extensions maps a lower-case file extension, with its dot, to one of Names.
	Extensions map[string]string
	// MatchMagic, if set, reports whether head is the start of a file of this format. For a regular file, head has at
	// least MagicBytes bytes.
	MatchMagic func(head string) bool
	// NeedsRandomAccess indicates that the format cannot be read from a stream.
	NeedsRandomAccess bool
}

// MagicBytes is the number of bytes that are read to detect the format of a file with no known extension.
const MagicBytes = 8

// A Part is a range of rows of a File that can be read independently.
type Part struct {
	Bytes int64          // the sum of its Batches' sizes, or 0 for a stream
	State jsontext.Value // private to the Format; may be nil
}

// A File is one input file. It is valid only during the call that receives it.
type File struct {
	Opener
	// FS gives random access to Path, and fails if the file differs from the planned version. It is nil if IsStream.
	FS   vfs.FS
	Path string
	Size int64
	// FormatName is one of Descriptor.Names, or empty if the default Format must detect it from the contents.
	FormatName string
	// IsStream indicates standard input or a pipe, which can be opened only once, by OpenContents.
	IsStream bool
	// Seed is added to a row's line number to give its Seed.
	Seed uint64
	// Partition lists the columns to add to every row that has no column of the same name.
	Partition []Constant
}

// An Opener opens a File for sequential reading.
type Opener interface {
	// OpenContents opens the entire file, decompressed. It fails if the contents start with another format's magic.
	OpenContents(ctx context.Context) (*Contents, error)
	// OpenRange opens length stored bytes from offset.
	OpenRange(offset, length int64) (*Contents, error)
}

// Contents reads an opened File.
type Contents struct {
	io.Reader
	Close        func() error
	IsCompressed bool
	// Progress returns the number of stored bytes that were read since its previous call, for Batch.Size.
	Progress func() int64
}

// A Constant is a column whose value comes from a partition directory. Rejects files store it as JSON.
type Constant struct {
	Name  string  `json:"name"`
	Value *string `json:"value"` // nil for a null
}

// Field returns the value as a lua.Field.
func (c Constant) Field(keepNull bool) lua.Field {
	if c.Value == nil {
		return NewNullField(keepNull)
	}
	return lua.Field{Kind: lua.String, Text: *c.Value}
}

// NewNullField returns the value of a null: json.null if keepNull is set, and otherwise nil.
func NewNullField(keepNull bool) lua.Field {
	if keepNull {
		return lua.Field{Kind: lua.Null}
	}
	return lua.Field{}
}
