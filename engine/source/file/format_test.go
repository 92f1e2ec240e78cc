package file

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

// fakeMagic is Avro's magic, which is reported as unsupported until a Format matches it.
const fakeMagic = "Obj\x01\x02"

// A fakeFormat plans two Parts for each file, and records the arguments of Read.
type fakeFormat struct{ reads []string }

func (*fakeFormat) Describe() fileformat.Descriptor {
	return fileformat.Descriptor{
		ID:         "fake",
		Title:      "Fake",
		Names:      []string{"fake"},
		Extensions: map[string]string{".fake": "fake"},
		MatchMagic: func(head string) bool { return strings.HasPrefix(head, fakeMagic) },
	}
}

func (*fakeFormat) Plan(context.Context, *fileformat.File) ([]fileformat.Part, error) {
	return []fileformat.Part{{Bytes: 1, State: []byte(`"first"`)}, {Bytes: 2}}, nil
}

func (f *fakeFormat) Read(
	ctx context.Context,
	file *fileformat.File,
	part fileformat.Part,
	_ func(source.Batch) error,
) error {
	contents, err := file.OpenContents(ctx)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(contents)
	body := strings.TrimPrefix(string(data), fakeMagic)
	f.reads = append(f.reads, fmt.Sprintf("%d:%s:%s:%s", part.Bytes, []byte(part.State), file.Partition[0].Name, body))
	if err != nil {
		return err
	}
	return contents.Close()
}

// readWithFakeFormat reads input with a fakeFormat added to the registered formats.
func readWithFakeFormat(t *testing.T, input, formatName string) (reads []string, err error) {
	t.Helper()
	var options source.Options
	options.Format = formatName
	fake, instanceCount := &fakeFormat{}, 0
	newFake := func(source.Options) Format {
		instanceCount++
		return fake
	}
	reader := New(localfs.FS{}, nil, options)
	reader.formats = newFormatRegistry(options, append(slices.Clone(formatConstructors), newFake))
	splits, err := reader.Plan(t.Context(), []string{input})
	for i := 0; err == nil && i < len(splits); i++ {
		err = reader.Read(t.Context(), splits[i], func(source.Batch) error { return nil })
	}
	if instanceCount != 1 {
		t.Errorf("Format constructor was called %d times, expected 1 (Splits share one memory budget)", instanceCount)
	}
	return fake.reads, err
}

func TestRegisteredFormatIsSelected(t *testing.T) {
	t.Chdir(t.TempDir())
	_, compressed := compressMembers(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, fakeMagic+"data")
	expected := []string{`1:"first":day:data`, "2::day:data"}
	for _, c := range []struct{ path, contents, formatName string }{
		{"day=1/extension.FAKE", "data", ""},
		{"day=1/codec.fake.gz", compressed, ""},
		{"day=1/magic", fakeMagic + "data", ""},
		{"day=1/setting.csv", "data", "fake"},
	} {
		writeFile(t, c.path, c.contents)
		if actual, err := readWithFakeFormat(t, c.path, c.formatName); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("readWithFakeFormat(%s) returned %q, error %v; expected %q", c.path, actual, err, expected)
		}
	}
}

func TestFormatErrorsNameRegisteredFormats(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", fakeMagic+"data")
	for formatName, expected := range map[string]string{
		"":    `set format = "fake"`,
		"orc": "use csv, tsv, lines, jsonl, parquet or fake",
	} {
		_, err := readWithFakeFormat(t, "in.csv", formatName)
		if err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("reading with format %q returned error %v, expected %q", formatName, err, expected)
		}
	}
}

func TestParquetSplitDetailKeys(t *testing.T) {
	splits, err := New(
		localfs.FS{},
		nil,
		source.Options{},
	).Plan(t.Context(), []string{"parquet/testdata/split.parquet"})
	if err != nil {
		t.Fatal(err)
	}
	var detail struct {
		FileIndex int              `json:"place"`
		Format    string           `json:"format"`
		Size      int64            `json:"size"`
		Modified  int64            `json:"modified"`
		Parquet   map[string]int64 `json:"parquet"`
	}
	err = json.Unmarshal(splits[0].Detail, &detail, json.RejectUnknownMembers(true))
	if err != nil || detail.Format != "parquet" || detail.Parquet["bytes"] != splits[0].Bytes {
		t.Errorf("Split.Detail is %s, Unmarshal error %v; expected a Parquet detail", splits[0].Detail, err)
	}
	if actual := DecodeState[parquet.Part](splits[0], parquet.FormatName).Columns; actual != 6 {
		t.Errorf("DecodeState returned %d columns, expected 6", actual)
	}
}

// JSON would replace the invalid byte in the stored layout, and so change the separator.
func TestDivideKeepsNonUTF8Separator(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", "id\xfename\n"+strings.Repeat("1\xfea\n", 1000))
	options := source.Options{SplitBytes: 1000}
	options.Separator = "\xfe"
	rows, _, err := readRows(t, options, "", "in.csv")
	if err != nil || len(rows) != 1000 || rows[999] != "in.csv:1001:1,a" {
		t.Errorf("readRows returned %d rows, error %v; expected 1000 rows", len(rows), err)
	}
}
