package file

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func writeFile(t *testing.T, name, contents string) {
	t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(contents), 0o644))
	if err != nil {
		t.Fatal(err)
	}
}

// readRows returns each row as SOURCE:LINE:values. It checks that batch sizes sum to Split.Bytes and that seeds are
// unique.
func readRows(
	t *testing.T,
	options source.Options,
	stdin string,
	inputs ...string,
) (rows []string, seeds []uint64, err error) {
	t.Helper()
	splits, err := New(localfs.FS{}, nil, options).Plan(t.Context(), inputs)
	if err != nil {
		return nil, nil, err
	}
	for _, split := range splits {
		var size int64
		err := New(
			localfs.FS{},
			strings.NewReader(stdin),
			options,
		).Read(t.Context(), split, func(b source.Batch) error {
			size += b.Size()
			return b.ForEachRow(func(row *source.Row) error {
				var values []string
				for _, field := range row.Fields {
					if field.Kind == lua.Nil {
						field.Text = "<nil>"
					}
					values = append(values, field.Text)
				}
				for i := 0; row.Record != nil && i < row.Record.Len(); i++ {
					_, field := row.Record.At(i)
					values = append(values, field.Text)
				}
				rows = append(rows, fmt.Sprintf("%s:%d:%s", row.Source, row.Line, strings.Join(values, ",")))
				seeds = append(seeds, row.Seed)
				return row.ParseError
			})
		})
		if err != nil {
			return rows, nil, err
		}
		if split.Bytes != 0 && size != split.Bytes {
			t.Errorf("%s: batch sizes sum to %d, expected Split.Bytes %d", split.Name, size, split.Bytes)
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(seeds)))) != len(seeds) {
		t.Errorf("row seeds are %v, expected no duplicates", seeds)
	}
	return rows, seeds, nil
}

func TestFindFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"d/a/x.csv", "d/a-b.csv", "d/_SUCCESS", "d/.x.crc", "d/_tmp/y.csv",
		"e/_SUCCESS", "q[1].csv", "p/day=1%3A2+%/n=__HIVE_DEFAULT_PARTITION__/000", "p/id=9/000"} {
		writeFile(t, name, "id\n1\n")
	}
	writeFile(t, "j/day=3/part", `{"id":"1"}`+"\n"+`{"day":"own"}`)
	for inputs, expected := range map[string]string{
		"d":               "d/a-b.csv:2:1 d/a/x.csv:2:1",
		"d/a/ - d/*.csv":  "d/a/x.csv:2:1 stdin:2:7 d/a-b.csv:2:1",
		"**/{x,y}.csv":    "d/a/x.csv:2:1",
		"d/_t*":           "d/_tmp/y.csv:2:1",
		"q[1].csv":        "q[1].csv:2:1",
		"p":               "p/day=1%3A2+%/n=__HIVE_DEFAULT_PARTITION__/000:2:1,1:2+%,<nil> p/id=9/000:2:1",
		"j":               "j/day=3/part:1:1,3 j/day=3/part:2:own",
		"none.csv":        "none.csv: no such file or directory",
		"none/*.csv":      "none/*.csv: no file matches",
		"e":               "e: the directory contains no input files",
		"d/[":             `d/[: there is no such file, and "[" is not a valid pattern`,
		"- d/a-b.csv - d": "standard input can be read only once",
	} {
		rows, _, err := readRows(t, source.Options{}, "id\n7\n", strings.Fields(inputs)...)
		actual := strings.Join(rows, " ")
		if err != nil {
			actual, _, _ = strings.Cut(diag.Render(err), "\n")
		}
		if actual != expected {
			t.Errorf("readRows(%s) returned\n%s\nexpected %s", inputs, actual, expected)
		}
	}
}

var sampleMembers = []string{"id,name\n1,a\n", "2,b\n"}

// compressMembers compresses each of contents as a separate member, and returns the first member and all of them.
func compressMembers(newWriter func(io.Writer) io.WriteCloser, contents ...string) (first, allMembers string) {
	var output bytes.Buffer
	for i, member := range contents {
		w := newWriter(&output)
		_, _ = io.WriteString(w, member)
		w.Close()
		if i == 0 {
			first = output.String()
		}
	}
	return first, output.String()
}

// hadoopFrame writes one frame for each Write.
type hadoopFrame struct {
	io.Writer
	compress func([]byte) []byte
}

func (f hadoopFrame) Write(raw []byte) (int, error) {
	block := f.compress(raw)
	sizes := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(raw))), uint32(len(block)))
	return f.Writer.Write(append(sizes, block...))
}

func (hadoopFrame) Close() error { return nil }

func TestCompressedFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, newWriter := range map[string]func(io.Writer) io.WriteCloser{
		"a.csv.gz":     func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"unnamed-gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"a.zst":        func(w io.Writer) io.WriteCloser { encoder, _ := zstd.NewWriter(w); return encoder },
		"frame.lz4":    func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		"frame.snappy": func(w io.Writer) io.WriteCloser { return s2.NewWriter(w, s2.WriterSnappyCompat()) },
		"a.deflate":    func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"a.bz2":        nil,
		"hadoop.snappy": func(w io.Writer) io.WriteCloser {
			return hadoopFrame{w, func(raw []byte) []byte { return s2.EncodeSnappy(nil, raw) }}
		},
		"hadoop.lz4": func(w io.Writer) io.WriteCloser {
			return hadoopFrame{w, func(raw []byte) []byte {
				block := make([]byte, lz4.CompressBlockBound(len(raw)))
				byteCount, _ := lz4.CompressBlock(raw, block, nil)
				return block[:byteCount]
			}}
		},
	} {
		first, allMembers := twoBzip2Streams[:strings.LastIndex(twoBzip2Streams, "BZh")], twoBzip2Streams
		if newWriter != nil {
			first, allMembers = compressMembers(newWriter, sampleMembers...)
		}
		writeFile(t, name, allMembers)
		rows, _, err := readRows(t, source.Options{}, "", name)
		if expected := []string{name + ":2:1,a", name + ":3:2,b"}; err != nil || !slices.Equal(rows, expected) {
			t.Errorf("readRows(%s) returned %q, error %v; expected %q", name, rows, err, expected)
		}
		for byteCount := 4; byteCount < len(allMembers); byteCount++ {
			// Truncation at a member boundary, or directly after a Snappy stream header, is undetectable.
			if byteCount == len(first) || name == "frame.snappy" && (byteCount == 10 || byteCount == len(first)+10) {
				continue
			}
			writeFile(t, name, allMembers[:byteCount])
			rows, _, err := readRows(t, source.Options{}, "", name)
			if err == nil || !strings.HasPrefix(diag.Render(err), name+":") {
				t.Errorf(
					"%s truncated to %d of %d bytes: readRows returned %q, error %v; expected an error with the path",
					name,
					byteCount,
					len(allMembers),
					rows,
					err,
				)
			}
		}
	}
}

func TestUnsupportedFormatErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	compressGzip := func(text string) string {
		_, allMembers := compressMembers(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, text)
		return allMembers
	}
	for _, c := range [][3]string{
		{"book.csv", "PK\x03\x04\x14\x00", "Excel workbook"},
		{"plain.gz", "id\n1\n", "the file extension indicates gzip"},
		{"empty.gz", "", "the file extension indicates gzip"},
		{"p.csv", "PAR1\x15\x04abcdef", "the input is Parquet"},
		{"twice.gz", compressGzip(compressGzip("id\n")), "compressed twice"},
		{"all.tgz", compressGzip(strings.Repeat("\x00", 257) + "ustar"), "a tar archive"},
	} {
		writeFile(t, c[0], c[1])
		if _, _, err := readRows(
			t,
			source.Options{},
			"",
			c[0],
		); err == nil ||
			!strings.Contains(diag.Render(err), c[2]) {
			t.Errorf("readRows(%s) returned error %v, expected %q", c[0], err, c[2])
		}
	}
}

func TestDividedFileYieldsSameRows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "big.csv", "\uFEFFid;body\r\n"+strings.Repeat("1;\"a\n2;b\n\"\r\n\r\n3;c\r\n", 500))
	options := source.Options{SplitBytes: 1000}
	expected, expectedSeeds, _ := readRows(t, source.Options{}, "", "big.csv", "big.csv")
	actual, seeds, err := readRows(t, options, "", "big.csv", "big.csv")
	if err != nil || len(expected) != 2000 || !slices.Equal(actual, expected) || !slices.Equal(seeds, expectedSeeds) {
		t.Fatalf("readRows returned %d rows, expected %d; error %v", len(actual), len(expected), err)
	}
	reader := New(localfs.FS{}, nil, options)
	splits, _ := reader.Plan(t.Context(), []string{"big.csv"})
	writeFile(t, "big.csv", "id;body\n")
	if err := reader.Read(t.Context(), splits[len(splits)/2], nil); len(splits) < 5 || !errors.Is(err, vfs.ErrChanged) {
		t.Errorf("Plan returned %d splits, Read returned %v; expected at least 5 and ErrChanged", len(splits), err)
	}
}

func TestCancelBlockedPipeRead(t *testing.T) {
	output, in := io.Pipe()
	defer in.Close()
	go in.Write([]byte("id,n\n1,2\n")) //nolint:errcheck // the test hangs if it fails
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader := New(localfs.FS{}, output, source.Options{})
	splits, _ := reader.Plan(ctx, []string{Stdin})
	err := reader.Read(ctx, splits[0], func(source.Batch) error { go cancel(); return nil })
	if !errors.Is(err, context.Canceled) || !IsStream(splits[0]) {
		t.Errorf("Read returned %v, expected context.Canceled on a stream split", err)
	}
}
