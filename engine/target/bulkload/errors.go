package bulkload

import (
	"fmt"
	"strings"

	"github.com/hferry/hferry/engine/target"
)

// These errors, and ChangedError, name a job directory. The caller formats the command that resumes or removes it.

// A PartialError reports a load that failed after it had changed a table, or may have.
type PartialError struct {
	Cause       error
	LoadedCount int // the files that are known to be loaded
	FileCount   int
	// Dir is the directory from which the load can be resumed. It is empty if the load can't be.
	Dir string
}

// MarkPartialWrite implements target.PartialWriter.
func (*PartialError) MarkPartialWrite() {}

func (e *PartialError) Error() string {
	if e.Dir == "" {
		return e.Cause.Error()
	}
	return fmt.Sprintf("%s\nthe load is unfinished: %d of %d files are known to be loaded, and readers may see a "+
		"part of the data", target.DescribeCause(e.Cause), e.LoadedCount, e.FileCount)
}

func (e *PartialError) Unwrap() error { return e.Cause }

// A RetainedError reports a load that failed before it changed a table, and whose files remain in Dir.
type RetainedError struct {
	Cause error
	Dir   string
}

func (e *RetainedError) Error() string {
	return e.Cause.Error() + "\nnothing was loaded, and the files are kept"
}

func (e *RetainedError) Unwrap() error { return e.Cause }

// A BlockedError reports that the job can't run again until the partial load in Dir is removed.
type BlockedError struct {
	Cause error
	Dir   string
}

func (e *BlockedError) Error() string { return e.Cause.Error() }
func (e *BlockedError) Unwrap() error { return e.Cause }

// A RemovalError reports that StagedJob.Remove kept Dir, because it is partly loaded into Tables.
type RemovalError struct {
	Dir    string
	Tables []string
}

func (e *RemovalError) Error() string {
	return fmt.Sprintf("%s is partly loaded into %s", e.Dir, strings.Join(e.Tables, ", "))
}
