package parquet

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua"
)

var (
	required = parquet.Repetitions.Required
	optional = parquet.Repetitions.Optional
	repeated = parquet.Repetitions.Repeated
	types    = parquet.Types
)

// singleFileFS is a file system in which every path is one file.
type singleFileFS struct {
	vfs.FS
	data []byte
	// onRead, if set, is called before each read and may return an error.
	onRead func(size int) error
}

type memoryFile struct {
	*bytes.Reader
	onRead func(size int) error
}

func (m singleFileFS) Open(string) (vfs.Reader, error) {
	return memoryFile{bytes.NewReader(m.data), m.onRead}, nil
}

func (memoryFile) Close() error { return nil }

func (f memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.onRead != nil {
		if err := f.onRead(len(p)); err != nil {
			return 0, err
		}
	}
	return f.Reader.ReadAt(p, offset)
}

// A chunkWriter writes one column chunk of a row group.
type chunkWriter func(file.ColumnChunkWriter) error

func newChunk[T any](values []T, defs, reps []int16) chunkWriter {
	return func(w file.ColumnChunkWriter) error {
		_, err := w.(interface {
			WriteBatch([]T, []int16, []int16) (int64, error)
		}).WriteBatch(values, defs, reps)
		return err
	}
}

func newFlatChunk[T any](values ...T) chunkWriter { return newChunk(values, nil, nil) }

func newPrimitiveNode(
	name string,
	repetition parquet.Repetition,
	logical schema.LogicalType,
	nodeType parquet.Type,
	length int,
) schema.Node {
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, repetition, logical, nodeType, length, -1))
}

func newInt32Node(name string, repetition parquet.Repetition) schema.Node {
	return schema.NewInt32Node(name, repetition, -1)
}

func newGroupNode(
	name string,
	repetition parquet.Repetition,
	nodeType schema.ConvertedType,
	fields ...schema.Node,
) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNodeConverted(name, repetition, fields, nodeType, -1))
}

func buildFile(
	t testing.TB,
	fields []schema.Node,
	groups [][]chunkWriter,
	options ...parquet.WriterProperty,
) singleFileFS {
	t.Helper()
	return buildWithKeys(t, nil, fields, groups, options...)
}

// buildWithKeys is buildFile with key-value metadata, each entry given as KEY=VALUE.
func buildWithKeys(t testing.TB, keys []string, fields []schema.Node, groups [][]chunkWriter,
	options ...parquet.WriterProperty) singleFileFS {
	t.Helper()
	var out bytes.Buffer
	writer := file.NewParquetWriter(&out, newGroupNode("schema", required, schema.ConvertedTypes.None, fields...),
		file.WithWriterProps(parquet.NewWriterProperties(append(options, parquet.WithStats(false))...)))
	requireNoError := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, entry := range keys {
		key, value, _ := strings.Cut(entry, "=")
		requireNoError(writer.AppendKeyValueMetadata(key, value))
	}
	for _, leaves := range groups {
		rowGroup := writer.AppendRowGroup()
		for _, writeChunk := range leaves {
			column, err := rowGroup.NextColumn()
			requireNoError(err)
			requireNoError(writeChunk(column))
		}
		requireNoError(rowGroup.Close())
	}
	requireNoError(writer.Close())
	return singleFileFS{data: out.Bytes()}
}

func forEachBatch(fsys vfs.FS, constants []Constant, opts source.Options, yield func(source.Batch) error) error {
	parts, err := Plan(fsys, "in.parquet", opts)
	for _, part := range parts {
		if err == nil {
			err = Read(
				context.Background(),
				fsys,
				"in.parquet",
				part,
				constants,
				opts,
				NewBudget(opts.MemoryLimit),
				yield,
			)
		}
	}
	return err
}

// readAll returns the formatted fields of each row. It retains all fields until the end, as a script may.
func readAll(fsys vfs.FS, opts source.Options) ([]string, error) {
	var retained [][]lua.Field
	err := forEachBatch(fsys, nil, opts, func(b source.Batch) error {
		return b.ForEachRow(func(row *source.Row) error {
			retained = append(retained, append([]lua.Field(nil), row.Fields...))
			return nil
		})
	})
	rows := make([]string, len(retained))
	for i, fields := range retained {
		rows[i] = formatFields(nil, fields)
	}
	return rows, err
}

func formatFields(keys, fields []lua.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		switch f.Kind {
		case lua.Nil:
			parts[i] = "nil"
		case lua.Null:
			parts[i] = "null"
		case lua.String:
			parts[i] = "'" + f.Text + "'"
		case lua.Number:
			parts[i] = fmt.Sprint(f.Number)
		case lua.Bool:
			parts[i] = fmt.Sprint(f.Number == 1)
		case lua.List:
			parts[i] = "[" + formatFields(nil, f.Nested.Values) + "]"
		case lua.Map:
			parts[i] = "{" + formatFields(f.Nested.Keys, f.Nested.Values) + "}"
		}
		if keys != nil {
			parts[i] = strings.Trim(formatFields(nil, keys[i:i+1]), "'") + "=" + parts[i]
		}
	}
	return strings.Join(parts, " ")
}

func assertRows(t *testing.T, fsys vfs.FS, opts source.Options, expected string) {
	t.Helper()
	rows, err := readAll(fsys, opts)
	if actual := strings.Join(rows, ", "); actual != expected || err != nil {
		t.Errorf("readAll returned %.600s, error %v\nexpected %.600s", actual, err, expected)
	}
}
