package source

import (
	"context"
	"io"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Cluster gives a Source access to storage. Its methods connect on first use.
type Cluster interface {
	Files() vfs.FS
	// HBaseAt returns the client for a ZooKeeper address, or for the job's cluster if zookeeper is empty.
	HBaseAt(ctx context.Context, zookeeper string) (*hbase.Client, error)
	// RootDir returns the URL of HBase's root directory.
	RootDir(ctx context.Context) (string, error)
}

// An Environment holds the resources of the process that reads an input.
type Environment struct {
	Cluster
	Stdin io.Reader // nil if the process cannot read standard input
}

// A Provider describes one kind of input: its prefix, its constructor and its capabilities. A source package exports
// one, and package registry lists it. Every argument that is passed to its functions includes the Prefix.
type Provider struct {
	// Prefix, such as "hbase:", starts the arguments of this kind. It is empty for files, which are the default.
	Prefix string
	// New must not connect to anything.
	New func(Environment, Options) Source

	// HasCells indicates that each row has a *stdlib.CellRow, and that the rows of an argument are in key order.
	HasCells bool
	// AcceptsSelection indicates that start, stop, prefix, prefixes, time_range and filter are valid for this input.
	AcceptsSelection bool
	// TakesPath indicates that the text after Prefix is a path in a file system.
	TakesPath bool

	// The remaining capabilities are nil if they are unsupported.

	// DescribeTable returns the descriptor of the table that is the source of the rows of argument.
	DescribeTable func(ctx context.Context, env Environment, argument string) (*hbase.Table, error)
	// LiveTable is set if an argument names a table that may change between two reads.
	LiveTable *LiveTable
	// ReadReplayTimestamp is set if the rows were rejected by an earlier job. It returns that job's timestamp, 0 if
	// there are no rows, ErrNoReplayTimestamp or an AmbiguousTimestampError.
	ReadReplayTimestamp func(ctx context.Context, env Environment, arguments []string) (int64, error)
	// DetectOriginalFormat returns the format of the files from which the rows of argument were first read.
	DetectOriginalFormat func(ctx context.Context, env Environment, argument string) (string, error)
}

// IsFiles reports whether the arguments of p are plain paths.
func (p *Provider) IsFiles() bool { return p.Prefix == "" }

// IsReplay reports whether the rows of p were rejected by an earlier job.
func (p *Provider) IsReplay() bool { return p.ReadReplayTimestamp != nil }

// A LiveTable has the operations on an argument that names a live table. Its Splits have the LiveVersion.
type LiveTable struct {
	ParseName func(argument string) (hbase.TableName, error)
	// IsOnJobCluster reports whether the table is on the cluster that the job writes to, under any of its addresses.
	IsOnJobCluster func(ctx context.Context, env Environment, argument string) (bool, error)
	// GetRow returns the row with the given key, or nil.
	GetRow func(ctx context.Context, env Environment, argument, key string, allVersions bool) (*stdlib.CellRow, error)
	// GetRows is GetRow for distinct keys, in few RPCs. The total Size of the results is at most maxBytes.
	GetRows func(
		ctx context.Context, env Environment, argument string, keys []string, allVersions bool, maxBytes int,
	) []GetResult
}

// A GetResult is the outcome of LiveTable.GetRows for one key. The zero value means that the key was not read.
type GetResult struct {
	Size int // in bytes
	// Decode returns the same result as LiveTable.GetRow.
	Decode func() (*stdlib.CellRow, error)
}

// An AmbiguousTimestampError indicates that a job's inputs have no single timestamp at which to replay them.
type AmbiguousTimestampError struct{ Message, Hint string }

func (e AmbiguousTimestampError) Error() string { return e.Message }

// ListHints implements diag.Hinter.
func (e AmbiguousTimestampError) ListHints() []string {
	return []string{e.Hint + ", or give --timestamp to write all rows at that time"}
}

// ErrNoReplayTimestamp indicates rows that were rejected by release 0.1.0, which did not record the job timestamp.
var ErrNoReplayTimestamp = diag.Errorf("the rejects file has no job timestamp, so its rows overwrite later loads").
	WithHint("give the first job's timestamp, from its summary or report, as --timestamp")
