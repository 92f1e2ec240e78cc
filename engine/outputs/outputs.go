// Package outputs writes a job's export and rejects file. Neither gets its final name before Commit.
package outputs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/rejects"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// Stdout is the export path that denotes standard output.
const Stdout = "-"

// Options describe the outputs of a job. An empty path disables its output.
type Options struct {
	ExportPath, RejectsPath string
	Format                  *export.Format
	Settings                stdlib.Output
	Memory                  int64
	// WritesCells makes a closed pipe on Stdout an error, because the job would otherwise end without its cells.
	WritesCells bool

	Stdout   io.Writer
	Observer progress.Observer
}

// Files is the pending outputs of a job.
type Files struct {
	options         Options
	export, rejects *vfs.PendingFile
	mapResult       *mapper.Result
}

// Create opens the outputs, so that an invalid path fails before the map stage. Abort must be deferred.
func Create(fsys vfs.FS, options Options) (f *Files, err error) {
	f = &Files{options: options}
	if options.ExportPath != "" && options.ExportPath != Stdout {
		if f.export, err = vfs.CreatePending(fsys, options.ExportPath, vfs.PendingOptions{}); err != nil {
			return nil, err
		}
	}
	if options.RejectsPath != "" {
		if f.rejects, err = vfs.CreatePending(fsys, options.RejectsPath, rejects.FileOptions); err != nil {
			f.Abort()
			return nil, err
		}
	}
	return f, nil
}

// WriteRejects writes the bad rows of mapResult to the pending rejects file.
func (f *Files) WriteRejects(mapResult *mapper.Result) error {
	if f.rejects == nil {
		return nil
	}
	return f.rejects.WriteAll(mapResult.Rejects.WriteAll)
}

// WriteExport writes the emitted rows of mapResult to the pending export. For Stdout, it defers that to Commit.
func (f *Files) WriteExport(mapResult *mapper.Result) error {
	f.mapResult = mapResult
	if f.export == nil {
		return nil
	}
	f.options.Observer.Stage("export", 0)
	return f.export.WriteAll(f.EncodeExport)
}

// EncodeExport writes the rows that WriteExport was given to w.
func (f *Files) EncodeExport(w io.Writer) error {
	return export.Write(w, *f.options.Format, f.options.Settings, f.options.Memory, f.mapResult.Emitted.Chunks())
}

// Commit gives the outputs their final names. It precedes any change of a cell, so that every row is accounted for
// even if the load is interrupted.
func (f *Files) Commit() error {
	if f.options.ExportPath == Stdout {
		f.options.Observer.Stage("", 0)
		switch err := f.EncodeExport(f.options.Stdout); {
		case errors.Is(err, syscall.EPIPE) && f.options.WritesCells:
			return diag.Errorf("the reader of the export closed the pipe, so no cell was written").
				WithHint("export to a file, or use `hferry preview`")
		case errors.Is(err, syscall.EPIPE): // the rejects file is complete regardless
			return cmp.Or(f.CommitRejects(), err)
		case err != nil:
			return fmt.Errorf("can't write the export to stdout: %w", err)
		}
	}
	if err := f.export.Commit(); err != nil {
		return err
	}
	return f.CommitRejects()
}

// CommitRejects is Commit for the rejects file alone.
func (f *Files) CommitRejects() error {
	err := f.rejects.Commit()
	if f.rejects != nil && f.rejects.PreviousPath() != "" {
		f.options.Observer.Log("note: the earlier rejects file is now " + f.rejects.PreviousPath())
	}
	return err
}

// ListPaths returns the files that Commit creates.
func (f *Files) ListPaths() []string {
	var paths []string
	if f.export != nil {
		paths = append(paths, f.options.ExportPath)
	}
	if f.rejects != nil {
		paths = append(paths, f.options.RejectsPath)
	}
	return paths
}

// Abort removes the outputs that were not committed.
func (f *Files) Abort() {
	f.export.Abort()
	f.rejects.Abort()
}
