package hdfs

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/vfs"
)

func getStatus(info fs.FileInfo) *hdfs.FileStatus { return info.Sys().(*hdfs.FileStatus) }

func (*nameService) GetCapabilities(name string) vfs.Capabilities { return getCapabilities(name) }

func (h *nameService) Open(name string) (vfs.Reader, error) {
	file, err := callNameNode(h, func(c *hdfs.Client) (*hdfs.FileReader, error) { return c.Open(name) })
	if err != nil {
		return nil, err
	}
	if file.Stat().IsDir() {
		return nil, syscall.EISDIR
	}
	return newFileReader(h, name, file), nil
}

func (h *nameService) Stat(name string) (fs.FileInfo, error) {
	return callNameNode(h, func(c *hdfs.Client) (fs.FileInfo, error) { return c.Stat(name) })
}

func (h *nameService) List(dir string) ([]fs.FileInfo, error) {
	infos, err := callNameNode(h, func(c *hdfs.Client) ([]fs.FileInfo, error) {
		file, err := c.Open(dir)
		if err != nil {
			return nil, err
		}
		if !file.Stat().IsDir() {
			return nil, syscall.ENOTDIR
		}
		return file.Readdir(0)
	})
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

func (h *nameService) Mkdir(dir string, perm fs.FileMode) error {
	attemptCount := 0
	return h.runCall(func(c *hdfs.Client) error {
		attemptCount++
		if err := c.Mkdir(dir, perm&^h.umask); attemptCount == 1 || !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil // an attempt whose response was lost created dir
	})
}

func (h *nameService) MkdirAll(dir string, perm fs.FileMode) error {
	return h.runCall(func(c *hdfs.Client) error { return c.MkdirAll(dir, perm&^h.umask) })
}

func (h *nameService) Chmod(name string, perm fs.FileMode) error {
	return h.runCall(func(c *hdfs.Client) error { return c.Chmod(name, perm) })
}

func (h *nameService) Rename(from, to string) error {
	attemptCount := 0
	return h.runCall(func(c *hdfs.Client) error {
		attemptCount++
		err := c.Rename(from, to)
		if attemptCount > 1 && errors.Is(err, fs.ErrNotExist) {
			_, err = c.Stat(to) // an attempt whose response was lost may have renamed the file
		}
		return err
	})
}

func (h *nameService) RemoveAll(name string) error {
	return h.runCall(func(c *hdfs.Client) error { return c.RemoveAll(name) })
}
