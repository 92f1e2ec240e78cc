package file

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
)

func gzipUncompressed(t *testing.T, contents string) string {
	var encoded bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&encoded, gzip.NoCompression)
	if _, err := writer.Write([]byte(contents)); errors.Join(err, writer.Close()) != nil {
		t.Fatal(err)
	}
	return encoded.String()
}

func TestChangedFileFailsTheRead(t *testing.T) {
	contents := "id,value\n" + strings.Repeat("key,1234567890\n", 100_000)
	changes := map[string]func(name string) error{
		"truncated": func(name string) error { return os.Truncate(name, 1_000_001) },
		"emptied":   func(name string) error { return os.Truncate(name, 0) },
		"extended":  func(name string) error { return os.Truncate(name, 2_000_000) },
		"rewritten": func(name string) error { return os.Chtimes(name, time.Time{}, time.Unix(1, 0)) },
	}
	for name, encoded := range map[string]string{"in.csv": contents, "in.csv.gz": gzipUncompressed(t, contents)} {
		for description, changeFile := range changes {
			for _, afterFirstBatch := range []bool{false, true} {
				t.Chdir(t.TempDir())
				writeFile(t, name, encoded)
				reader := New(localfs.FS{}, nil, source.Options{})
				splits, err := reader.Plan(t.Context(), []string{name})
				if err == nil && !afterFirstBatch {
					err = changeFile(name)
				}
				if err != nil {
					t.Fatal(err)
				}
				err = reader.Read(t.Context(), splits[0], func(batch source.Batch) error {
					return errors.Join(
						batch.ForEachRow(func(row *source.Row) error { return row.ParseError }),
						changeFile(name),
					)
				})
				if !errors.Is(err, vfs.ErrChanged) {
					t.Errorf(
						"%s %s, afterFirstBatch=%v: Read returned %v, expected ErrChanged",
						name,
						description,
						afterFirstBatch,
						err,
					)
				}
			}
		}
	}
}

func TestChangedParquetFileFailsTheRead(t *testing.T) {
	name := t.TempDir() + "/in.parquet"
	fixtures, _ := filepath.Glob("parquet/testdata/*.parquet")
	contents, err := os.ReadFile(fixtures[0])
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, name, string(contents))
	reader := New(localfs.FS{}, nil, source.Options{})
	splits, err := reader.Plan(t.Context(), []string{name})
	if err = errors.Join(err, os.Chtimes(name, time.Time{}, time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	if err := reader.Read(t.Context(), splits[0], nil); !errors.Is(err, vfs.ErrChanged) {
		t.Errorf("Read returned %v, expected ErrChanged", err)
	}
}

func TestOpenFileMayBeRemoved(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", "id,value\n"+strings.Repeat("key,1234567890\n", 100_000))
	reader := New(localfs.FS{}, nil, source.Options{})
	splits, err := reader.Plan(t.Context(), []string{"in.csv"})
	if err == nil {
		err = reader.Read(t.Context(), splits[0], func(source.Batch) error { return os.RemoveAll("in.csv") })
	}
	if err != nil {
		t.Errorf("reading a removed file returned %v, expected no error", err)
	}
}

func TestUnfinishedCopiesAreSkipped(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in/a.csv", "id\n1\n")
	writeFile(t, "in/b.csv._COPYING_", "id\n2\n")
	for _, input := range []string{"in", "in/*"} {
		rows, _, err := readRows(t, source.Options{}, "", input)
		if err != nil || strings.Join(rows, " ") != "in/a.csv:2:1" {
			t.Errorf("readRows(%s) returned %q, error %v; expected only in/a.csv", input, rows, err)
		}
	}
	if _, _, err := readRows(t, source.Options{}, "", "in/b.csv._COPYING_"); err == nil {
		t.Error("readRows(in/b.csv._COPYING_) returned nil, expected an incomplete copy error")
	}
}
