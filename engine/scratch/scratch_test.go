package scratch

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func TestFileReadsAcrossMemoryAndDisk(t *testing.T) {
	expected := make([]byte, 3*pageSize+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(expected) // never fails
	for _, memoryLimit := range []int64{0, 2 * pageSize, 10 * pageSize} {
		space := &Space{Dir: t.TempDir()}
		file := space.NewFile(memoryLimit)
		for chunk := range slices.Chunk(expected, 300_001) {
			if _, err := file.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		actual := make([]byte, len(expected)-5)
		if _, err := file.ReadAt(actual, 5); err != nil || !bytes.Equal(actual, expected[5:]) {
			t.Errorf("memory limit %d: ReadAt at offset 5 read %.20q, error %v; expected %.20q",
				memoryLimit, actual, err, expected[5:])
		}
		if _, err := file.ReadAt(actual, 6); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("memory limit %d: ReadAt past the end returned %v, expected io.ErrUnexpectedEOF", memoryLimit, err)
		}
		if entries, _ := os.ReadDir(space.Dir); len(entries) > 0 {
			t.Errorf(
				"memory limit %d: Space.Dir contains %s, expected it to be unlinked",
				memoryLimit,
				entries[0].Name(),
			)
		}
		space.Close()
	}
}

func TestWriteErrorNamesDirectory(t *testing.T) {
	space := &Space{Dir: filepath.Join(t.TempDir(), "missing")}
	_, err := space.NewFile(0).Write([]byte("x"))
	if err == nil || !strings.Contains(diag.Render(err), space.Dir) || !strings.Contains(diag.Render(err), "--tmp") {
		t.Errorf("Write returned error %v, expected it to name %s and --tmp", err, space.Dir)
	}
}

func TestSpoolOrdersChunksBySequence(t *testing.T) {
	space := &Space{Dir: t.TempDir()}
	defer space.Close()
	included, spool := NewSpool(space.NewFile(0)), NewSpool(space.NewFile(0))
	err := errors.Join(included.Add(9, []byte("c")),
		spool.Add(3, []byte("d")), spool.Add(1, []byte("a")), spool.Add(1, []byte("b")))
	spool.Include(2, included.Chunks())
	var actual strings.Builder
	if err := errors.Join(err, spool.WriteAll(&actual)); err != nil || actual.String() != "abcd" {
		t.Errorf("WriteAll wrote %q, error %v; expected abcd", actual.String(), err)
	}
}
