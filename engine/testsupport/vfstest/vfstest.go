// Package vfstest is the conformance test for implementations of vfs.FS.
package vfstest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/hferry/hferry/engine/vfs"
)

// TestConformance checks the contract of vfs.FS in dir, which must be an empty directory of fsys.
func TestConformance(t *testing.T, fsys vfs.FS, dir string) {
	for name, test := range map[string]func(suite){
		"errors": suite.testErrors, "list": suite.testList, "rename": suite.testRename, "read": suite.testRead,
	} {
		t.Run(name, func(t *testing.T) {
			s := suite{t, fsys, vfs.Join(dir, name)}
			s.expectError(fsys.Mkdir(s.dir, 0o700), nil)
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	vfs.FS
	dir string
}

func (s suite) getPath(name string) string { return vfs.Join(s.dir, name) }

func (s suite) expectError(actual, expected error) {
	s.Helper()
	if !errors.Is(actual, expected) {
		s.Fatalf("error is %v, expected %v", actual, expected)
	}
}

func (s suite) writeFile(name string, data []byte) error {
	return vfs.WriteFile(s.FS, s.getPath(name), data)
}

func (s suite) renameFile(from, to string) error { return s.Rename(s.getPath(from), s.getPath(to)) }

func (s suite) expectContents(name, expected string) {
	s.Helper()
	if actual, err := vfs.ReadFile(s.FS, s.getPath(name)); err != nil || string(actual) != expected {
		s.Errorf("%s contains %q (error %v), expected %q", name, actual, err, expected)
	}
}

func (s suite) testErrors() {
	s.expectError(s.writeFile("empty", []byte{}), nil)
	s.expectContents("empty", "")
	s.expectError(s.writeFile("empty", nil), fs.ErrExist)
	s.expectError(s.writeFile("missing/file", nil), fs.ErrNotExist)
	s.expectError(s.Mkdir(s.dir, 0o700), fs.ErrExist)
	s.expectError(s.MkdirAll(s.dir, 0o700), nil)
	s.expectError(s.Mkdir(s.getPath("missing/directory"), 0o700), fs.ErrNotExist)
	s.expectError(s.renameFile("missing", "other"), fs.ErrNotExist)
	s.expectError(s.renameFile("empty", "missing/file"), fs.ErrNotExist)
	s.expectError(s.Chmod(s.getPath("missing"), 0o700), fs.ErrNotExist)
	s.expectError(s.RemoveAll(s.getPath("missing")), nil)
	_, err := s.Open(s.getPath("missing"))
	s.expectError(err, fs.ErrNotExist)
	_, err = s.List(s.getPath("missing"))
	s.expectError(err, fs.ErrNotExist)
}

func (s suite) testList() {
	for _, name := range []string{"é", "b", "Z"} {
		s.expectError(s.writeFile(name, []byte(name)), nil)
	}
	s.expectError(s.MkdirAll(s.getPath("a/child"), 0o700), nil)
	s.expectError(s.Chmod(s.getPath("é"), 0o640), nil)
	infos, err := s.List(s.dir)
	s.expectError(err, nil)
	var names []string
	for _, info := range infos {
		names = append(names, info.Name())
	}
	if actual := strings.Join(names, " "); actual != "Z a b é" {
		s.Fatalf("List returned %s, expected Z a b é", actual)
	}
	if file := infos[3]; !infos[1].IsDir() || file.IsDir() || file.Size() != 2 || file.Mode().Perm() != 0o640 {
		s.Errorf(
			"List returned %s and %s, expected a directory and a 2-byte file with mode 0640",
			fs.FormatFileInfo(infos[1]),
			fs.FormatFileInfo(file),
		)
	}
	s.expectError(s.RemoveAll(s.dir), nil)
	_, err = s.Stat(s.getPath("a/child"))
	s.expectError(err, fs.ErrNotExist)
}

func (s suite) testRename() {
	if !s.GetCapabilities(s.dir).AtomicRename {
		s.Error("Capabilities.AtomicRename is not set")
	}
	for _, name := range []string{"a", "b"} {
		s.expectError(s.Mkdir(s.getPath(name), 0o700), nil)
		s.expectError(s.writeFile(name+"/file", []byte(name)), nil)
	}
	if s.renameFile("a", "b") == nil {
		s.Error("Rename replaced a non-empty directory")
	}
	s.expectError(s.renameFile("a", "c"), nil)
	s.expectError(s.renameFile("c/file", "b/file"), nil)
	s.expectContents("b/file", "a")
}

// testRead reads concurrently from an open file whose path has been replaced.
func (s suite) testRead() {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	s.expectError(s.writeFile("file", data), nil)
	file, err := s.Open(s.getPath("file"))
	s.expectError(err, nil)
	defer file.Close()
	s.expectError(s.renameFile("file", "renamed"), nil)
	s.expectError(s.writeFile("file", []byte("replacement")), nil)
	var group sync.WaitGroup
	for seed := range uint64(8) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				actual := make([]byte, 1+random.IntN(200_000))
				offset := random.IntN(len(data))
				expected := data[offset:min(len(data), offset+len(actual))]
				byteCount, err := file.ReadAt(actual, int64(offset))
				if !bytes.Equal(actual[:byteCount], expected) || (byteCount < len(actual)) != errors.Is(err, io.EOF) {
					s.Errorf("ReadAt of %d bytes at offset %d returned %d bytes, error %v; expected %d matching bytes",
						len(actual), offset, byteCount, err, len(expected))
				}
			}
		})
	}
	group.Wait()
	if actual, err := io.ReadAll(iotest.HalfReader(file)); err != nil || !bytes.Equal(actual, data) {
		s.Errorf("read %d bytes (error %v), expected the %d that were written", len(actual), err, len(data))
	}
}
