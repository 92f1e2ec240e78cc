// Package source defines the interface between the map stage and the sources in its subdirectories.
//
// A Source plans an input as Splits. Reading a Split is the serial part of the work, such as decompressing and
// splitting at record boundaries. It yields Batches, which any worker may then parse.
package source

import (
	"context"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// BatchBytes is the target size of a Batch. A Batch exceeds it if a single row does.
const BatchBytes = 256 << 10

// Options configure a Source.
type Options struct {
	stdlib.Input
	// ReferencedColumns lists the columns that the script reads, so that others need not be decoded. Nil means all.
	ReferencedColumns []string
	// RequiredColumns lists columns that a header must have. They distinguish the header from a title line.
	RequiredColumns []string
	// WritesCells indicates that the job changes a table, which makes some filters unsafe.
	WritesCells bool
	// KeepsRejects indicates that rejected rows are stored, so every column must be decoded.
	KeepsRejects bool
	// CopiesCells indicates that the script calls copy, so it reads all versions by default and never a deleted cell
	// alone.
	CopiesCells bool
	// Clock is the time, in milliseconds, at which TTLs are evaluated.
	Clock int64
	// SplitBytes, if not 0, is the target size of a Split, even if dividing requires extra reads.
	SplitBytes int64
	// MemoryLimit is the limit of the process in bytes, from --memory, or 0 for none.
	MemoryLimit int64
	// TempDirectory holds the data that exceeds MemoryLimit. If it is empty, the system default applies.
	TempDirectory string

	// NamedInputs is nil unless the script sets `inputs`. SelectInput sets InputName to one of its keys.
	NamedInputs map[string]stdlib.NamedInput
	InputName   string
	// MaxRowsPerInput, if not 0, limits the rows of each named input. Batches must then be visited in input order.
	MaxRowsPerInput int64
}

// SelectInput returns the Options for the arguments that have the given input name.
func (o Options) SelectInput(name string) Options {
	if named, ok := o.NamedInputs[name]; ok {
		o.Input = named.Settings
		o.ReferencedColumns = named.ReferencedColumns
		o.InputName = name
	}
	return o
}

// A Source reads one kind of input. It is safe for concurrent use.
type Source interface {
	// Plan returns the Splits of the inputs, in input order.
	Plan(ctx context.Context, inputs []string) ([]Split, error)
	// Read yields the Batches of a Split in order, and stops at the first error, its own or yield's.
	// The Split may have been planned by another process.
	Read(ctx context.Context, split Split, yield func(Batch) error) error
}

// A Split is an independently readable part of the input.
type Split struct {
	Input string `json:"input"` // the command-line argument
	Name  string `json:"name"`  // the file or table, for messages
	Bytes int64  `json:"bytes"` // the sum of its Batches' sizes, or 0 if that is not known
	// InputName is the key in Options.NamedInputs. Package input sets it, and removes NAME= from Input.
	InputName string `json:"input_name,omitempty"`
	// Version identifies the contents of Name, and is hashed into stored job fingerprints, so its format must not
	// change. It is independent of the Options. It is empty for a stream, which a rerun cannot identify.
	Version string `json:"version,omitempty"`
	// Paths lists the files that the Split may read. It is empty for standard input and for a server, and not sent to
	// tasks.
	Paths []string `json:"-"`
	// Detail is the Source's private state, as JSON.
	Detail []byte `json:"detail,omitempty"`
}

// LiveVersion is the Version of a live table, whose contents may differ at each read.
const LiveVersion = "live"

// SumSizes returns the total size of splits, or 0 if that of a stream or a live table is unknown.
func SumSizes(splits []Split) (total int64) {
	for _, split := range splits {
		if split.Bytes == 0 && (split.Version == "" || split.Version == LiveVersion) {
			return 0
		}
		total += split.Bytes
	}
	return total
}

// A Divider is a Source that can divide a planned Split into parts of about Options.SplitBytes.
type Divider interface {
	Divide(ctx context.Context, split Split) ([]Split, error)
}

// DivideSplit divides split if s is a Divider, and otherwise returns it unchanged.
func DivideSplit(ctx context.Context, s Source, split Split) ([]Split, error) {
	if divider, ok := s.(Divider); ok {
		return divider.Divide(ctx, split)
	}
	return []Split{split}, nil
}

// A Batch is consecutive rows of a Split.
type Batch interface {
	// ForEachRow visits the rows in order, including those with a ParseError, and stops at the first error. It is
	// called at most once. An error that visit did not return indicates corrupt input, and fails the job.
	ForEachRow(visit func(*Row) error) error
	// Size returns the Batch's byte count toward Split.Bytes, for progress reporting.
	Size() int64
}

// A Row is valid only during the visit, except its strings and Record. A table's row has a *stdlib.CellRow.
type Row struct {
	lua.Row
	InputName  string // set by package input, or by a Source that replays rejected rows
	Raw        string // the row's unparsed input text, if any
	Layout     string // the format of Raw, as JSON that is private to its Source
	ParseError error  // has no location; if it is set, Fields and Record are nil
}
