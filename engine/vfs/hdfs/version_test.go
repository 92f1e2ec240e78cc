package hdfs

import (
	"errors"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

func readCurrentVersion(t *testing.T, fsys *FS, name string, afterRead func() error) error {
	info, err := fsys.Stat(name)
	requireNoError(t, err)
	return vfs.ReadVersion(fsys, name, vfs.VersionOf(info), func(fsys vfs.FS) error {
		if _, err := vfs.ReadFile(fsys, name); err != nil {
			return err
		}
		return afterRead()
	})
}

func TestReadVersionOnHDFS(t *testing.T) {
	_, fsys, directory := startCluster(t)
	name := vfs.Join(directory, "replaced")
	requireNoError(t, vfs.WriteFile(fsys, name, []byte("old")))
	requireNoError(t, readCurrentVersion(t, fsys, name, func() error { return nil }))
	err := readCurrentVersion(t, fsys, name, func() error {
		return errors.Join(fsys.RemoveAll(name), vfs.WriteFile(fsys, name, []byte("newer")))
	})
	if !errors.Is(err, vfs.ErrChanged) {
		t.Errorf("ReadVersion of a replaced file returned %v, expected ErrChanged", err)
	}

	name = vfs.Join(directory, "unclosed")
	system, path, err := fsys.routeURL(name)
	requireNoError(t, err)
	writer, err := callNameNode(
		system.(*nameService),
		func(c *hdfs.Client) (*hdfs.FileWriter, error) { return c.Create(path) },
	)
	requireNoError(t, err)
	defer writer.Close()
	for range 2 {
		_, err = writer.Write(generateBytes(1000))
		requireNoError(t, errors.Join(err, writer.Flush()))
	}
	err = readCurrentVersion(t, fsys, name, func() error { return nil })
	if err == nil || !strings.Contains(diag.Render(err), "is not closed: it has 2000 bytes") {
		t.Errorf("ReadVersion of an unclosed file returned %v, expected an error with its visible size", err)
	}
}
