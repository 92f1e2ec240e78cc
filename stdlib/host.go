package stdlib

import (
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
)

// A Host performs the I/O of one VM. Each worker has its own. Arguments are valid only during the call.
// Any error but an ArgumentError ends the job: pcall can't catch it, and it is not a BadRow.
type Host interface {
	// Mutate applies a put, delete or copy whose key, timestamp and sizes have been validated.
	Mutate(m *Mutation) error
	// Emit writes one row of an export.
	Emit(fields []lua.Field) error
	// Get returns a row of a table, or nil. It has only the newest version of each column unless allVersions is set.
	Get(table, key string, allVersions bool) (*CellRow, error)
	// Lookup returns an input by its key column. All workers share the result.
	Lookup(path string, options LookupOptions) (Lookup, error)
	// Lines returns the lines of a text file. All workers get the same slice.
	Lines(path string) ([]string, error)
	// ReadFile returns the contents of a schema file. All workers get the same string.
	ReadFile(path string) (string, error)
	Count(name string, n float64)
	Log(line string)
}

// A Mutation is a set of cells of one row and family that share a type, a timestamp and tags.
type Mutation struct {
	Table   string // empty for the job's own table
	Key     string
	Family  string // empty only with DeleteFamily or DeleteFamilyVersion, where it means every family
	Type    hfile.Type
	Columns []Column // in any order, but ascending is fastest; a family delete marker has one, with an empty qualifier

	Timestamp    int64
	HasTimestamp bool // if false, mutations apply in input order at the job timestamp
	Tags         []byte
	Copied       bool // set by copy: a delete marker masks a put with an equal timestamp in any input order
}

// An ArgumentError from Host.Mutate is treated as an invalid argument: it causes a BadRow, and pcall catches it.
type ArgumentError struct{ Cause error }

func (e ArgumentError) Error() string { return e.Cause.Error() }
func (e ArgumentError) Unwrap() error { return e.Cause }

// A Column is a qualifier and its value.
type Column struct {
	Qualifier, Value string
}

// A Lookup is a read-only map from keys to rows, safe for concurrent use.
type Lookup interface {
	Find(key string) (row lua.Row, ok bool)
	// Len and At enumerate the entries in input order.
	Len() int
	At(i int) (key string, row lua.Row)
}
