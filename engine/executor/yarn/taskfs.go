package yarn

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hferry/hferry/engine/vfs"
)

// taskFS is a task's file system, in which a local path is read from the driver's machine.
type taskFS struct {
	vfs.FS
	ctx  context.Context
	task *Task
}

func (f taskFS) CreateWithPlacement(path string, placement vfs.Placement) (vfs.Writer, error) {
	return vfs.CreateWithPlacement(f.FS, path, placement)
}

func (f taskFS) Open(path string) (vfs.Reader, error) {
	if f.GetCapabilities(path).Shared {
		return f.FS.Open(path)
	}
	openedResponse, err := f.task.openResponse(f.ctx, Request{fileRequest, path})
	if err != nil {
		return nil, err
	}
	return openedResponse, nil
}

func (f taskFS) Stat(path string) (fs.FileInfo, error) {
	if f.GetCapabilities(path).Shared {
		return f.FS.Stat(path)
	}
	header, err := f.task.fetchHeader(f.ctx, Request{fileRequest, path})
	if err != nil {
		return nil, err
	}
	return header.Info, nil
}

func (f taskFS) List(path string) (infos []fs.FileInfo, err error) {
	if f.GetCapabilities(path).Shared {
		return f.FS.List(path)
	}
	header, err := f.task.fetchHeader(f.ctx, Request{fileRequest, path})
	for _, entry := range header.Entries {
		infos = append(infos, entry)
	}
	return infos, err
}

// MkdirAll creates no parents, so that a task that outlives its job cannot recreate a removed directory.
func (f taskFS) MkdirAll(dir string, perm fs.FileMode) error {
	if err := f.Mkdir(dir, perm); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
