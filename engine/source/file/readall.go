package file

import (
	"context"
	"fmt"
	"io"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
)

// ReadAll returns the stored bytes of split, which must be an entire file of at most maxBytes.
func (r *Reader) ReadAll(ctx context.Context, split source.Split, maxBytes int64) (contents []byte, err error) {
	detail, err := decodeDetail(split)
	if err != nil {
		return nil, err
	}
	err = r.withFile(split, detail, func(_ *registeredFormat, file *fileformat.File) error {
		stored, err := file.Opener.(*fileOpener).openStored(ctx)
		if err != nil {
			return wrapPathError(split.Name, err)
		}
		defer stored.Close()
		contents, err = io.ReadAll(io.LimitReader(stored, maxBytes+1))
		return err
	})
	if err == nil && int64(len(contents)) > maxBytes {
		err = fmt.Errorf("%s is larger than the limit of %d MiB", split.Name, maxBytes>>20)
	}
	return contents, err
}
