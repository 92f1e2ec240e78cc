package hfilescan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// An openedFile is a storeFile that is being read by one goroutine.
type openedFile struct {
	*storeFile
	ctx    context.Context
	fsys   vfs.FS
	reader *hfile.Reader
	path   string
	handle vfs.Reader // nil between reads if closeAfterRead is set

	closeAfterRead bool   // set if maxOpenFiles files were already open
	bytesRead      *int64 // counts the bytes read, if set
}

// linkOrReferenceName matches the files that a split, a merge or a clone creates instead of HFiles.
var linkOrReferenceName = regexp.MustCompile(`(\.[0-9a-f]{32}|=[0-9a-f]{32}-[^/]+)$`)

func openFile(ctx context.Context, fsys vfs.FS, f *storeFile) (*openedFile, error) {
	o := &openedFile{storeFile: f, ctx: ctx, fsys: fsys}
	err := o.openHandle()
	if err != nil {
		return nil, err
	}
	if f.Size == 0 { // a manifest may omit the size
		f.Size, err = o.handle.Seek(0, io.SeekEnd)
	}
	if err == nil {
		o.reader, err = hfile.Open(o, f.Size)
	}
	if err != nil {
		o.close()
		if errors.Is(err, hfile.ErrDamaged) && linkOrReferenceName.MatchString(o.path) {
			err = diag.Errorf("the file is a link or a reference to another region's HFile").
				WithHint("take a snapshot of the table, and read that")
		}
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	return o, nil
}

func (o *openedFile) openHandle() (err error) {
	for _, o.path = range o.Paths {
		if o.handle, err = o.fsys.Open(o.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(o.Paths) > 1 {
		return diag.Errorf("%s: %w, nor is it in the archive", o.Paths[0], fs.ErrNotExist).
			WithHint("take the snapshot again, or export it with its files")
	}
	return err
}

func (o *openedFile) close() {
	if o.handle != nil {
		o.handle.Close()
		o.handle = nil
	}
}

// ReadAt reopens the file after a failed read, because HBase may have moved it to the archive.
func (o *openedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	for range min(2, len(o.Paths)) {
		if o.handle == nil {
			if err := o.openHandle(); err != nil {
				return 0, err
			}
		}
		n, err = o.handle.ReadAt(p, offset)
		if n < len(p) || o.closeAfterRead {
			o.close()
		}
		if n == len(p) {
			break
		}
	}
	if o.bytesRead != nil {
		*o.bytesRead += int64(n)
	}
	return n, err
}

// Check reads the whole file, as hfile.Reader.Check does. The Info is nil if the file cannot be opened.
func (f File) Check(ctx context.Context, fsys vfs.FS) (*hfile.Info, error) {
	file, err := openFile(ctx, fsys, &storeFile{Paths: []string{f.Path}, Size: f.Size})
	if err != nil {
		return nil, err
	}
	defer file.close()
	if err := file.reader.Check(); err != nil {
		return file.reader.Info(), fmt.Errorf("%s: %w", f.Path, err)
	}
	return file.reader.Info(), nil
}
