package export

import (
	"bufio"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/stdlib"
	"github.com/hferry/hferry/stdlib/hivetype"
)

const (
	// maxRowGroupBytes limits the values that are buffered for one row group.
	maxRowGroupBytes = 32 << 20
	// rowGroupsPerMemory lowers maxRowGroupBytes for a small --memory, which is shared with the sort.
	rowGroupsPerMemory = 16
	// writerCopies is the number of copies of a value: chunk, leaf, Arrow's encoder, page and compressed page.
	writerCopies = 10
	// valueOverhead is the estimated memory per buffered value, excluding its bytes.
	valueOverhead = 8
	// maxWriteBytes limits the size of one WriteBatch call, because Arrow ends a page only between batches.
	maxWriteBytes = 256 << 10
)

func writeParquet(w io.Writer, output *stdlib.Output, memory int64, chunks iter.Seq2[[]byte, error]) (err error) {
	summaries, err := summarizeColumns(len(output.Columns), memory, chunks)
	if err != nil {
		return err
	}
	// Arrow panics on a write error, or ignores it. A bufio.Writer retains the error, and has no Close for Arrow to
	// call.
	out := bufio.NewWriterSize(w, maxWriteBytes)
	defer func() {
		cause := recover()
		if flushErr := out.Flush(); flushErr != nil {
			err = flushErr
		} else if cause != nil {
			err = fmt.Errorf("writing Parquet: %v", cause)
		}
	}()
	var builder schemaBuilder
	root, columns, err := builder.buildColumns(output, summaries)
	if err != nil {
		return err
	}
	writer := newParquetWriter(out, root, builder.leaves)
	// Without this key, Hive reads dates before 1582 in the Julian calendar.
	if err := writer.AppendKeyValueMetadata("writer.date.proleptic", "true"); err != nil {
		return err
	}
	bufferedBytes, rowGroupBytes := 0, int(min(memory/rowGroupsPerMemory, maxRowGroupBytes))
	err = forEachTaggedRow(chunks, func(row []taggedValue) error {
		for i, value := range row {
			valueSize, err := columns[i].addValue(value, 0, 0)
			if err != nil {
				return err
			}
			bufferedBytes += valueSize
		}
		if bufferedBytes < rowGroupBytes {
			return nil
		}
		bufferedBytes = 0
		return writeRowGroup(writer, builder.leaves)
	})
	if err == nil && bufferedBytes > 0 {
		err = writeRowGroup(writer, builder.leaves)
	}
	if err != nil {
		return err
	}
	return writer.Close()
}

func newParquetWriter(w io.Writer, root *schema.GroupNode, leaves []*leaf) *file.Writer {
	options := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}
	for _, columnLeaf := range leaves {
		kind := columnLeaf.valueType.Kind
		// Arrow's dictionary compares with ==, so it would merge 0 and -0.
		if !columnLeaf.isLowCardinality || kind == hivetype.Double || kind == hivetype.Float {
			options = append(options, parquet.WithDictionaryFor(columnLeaf.node.Path(), false))
		}
		if columnLeaf.hasLargeValues {
			options = append(options, parquet.WithStatsFor(columnLeaf.node.Path(), false))
		}
	}
	return file.NewParquetWriter(w, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))
}

func writeRowGroup(writer *file.Writer, leaves []*leaf) error {
	group := writer.AppendRowGroup()
	for _, columnLeaf := range leaves {
		if err := columnLeaf.writeChunk(group); err != nil {
			return err
		}
	}
	return group.Close()
}
