package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/metadata"
	"github.com/apache/arrow/go/v15/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // u32 length of the footer | magic
	maxFooterBytes = 1 << 30
	maxScale       = 16383 // as in PostgreSQL
	maxDepth       = 200   // schema nesting limit; a list or a map counts as two levels
)

type parquetFile struct {
	vfs.Reader
	size        int64
	footerBytes int64
	footerCRC   uint32
	root        *schema.GroupNode
	groups      []rowGroup
	times       timeEncoding
}

type rowGroup struct {
	firstRow  int64 // number of preceding rows in the file
	rowCount  int64
	byteCount int64
	chunks    []chunk // one for each leaf of the schema
}

// A chunk is the pages of one column in one row group.
type chunk struct {
	start, byteCount  int64
	entryCount        int64 // values, nulls and empty lists
	uncompressedBytes int64
	codec             compress.Compression
	readErr           error // set if the chunk is unreadable
}

func openParquetFile(fsys vfs.FS, path string, budget *Budget) (*parquetFile, error) {
	reader, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	file := &parquetFile{Reader: reader}
	if err := file.readFooter(budget); err != nil {
		reader.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func (f *parquetFile) readFooter(budget *Budget) (err error) {
	if f.size, err = f.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	trailer := make([]byte, trailerBytes)
	if f.size >= int64(len(magic))+trailerBytes {
		if _, err := io.ReadFull(io.NewSectionReader(f, f.size-trailerBytes, trailerBytes), trailer); err != nil {
			return err
		}
	}
	switch string(trailer[4:]) {
	case magic:
	case encryptedMagic:
		return newUnsupportedError("Parquet encryption")
	default:
		return diag.Errorf("no PAR1 magic at the end: the file is truncated or is not Parquet").
			WithHint("wait for its writer to finish, copy it again, or set input.format")
	}
	f.footerBytes = int64(binary.LittleEndian.Uint32(trailer))
	if f.footerBytes > min(f.size-trailerBytes, maxFooterBytes) {
		return newCorruptionError("invalid footer length %d", f.footerBytes)
	}
	if err := budget.checkFits("its footer", f.footerBytes*footerExpansion); err != nil {
		return err
	}
	footer := make([]byte, f.footerBytes)
	footerReader := io.NewSectionReader(f, f.size-trailerBytes-f.footerBytes, f.footerBytes)
	if _, err := io.ReadFull(footerReader, footer); err != nil {
		return err
	}
	f.footerCRC = crc32.ChecksumIEEE(footer)
	return f.parseFooter(footer)
}

// allocateValue sets *pointer to a new value of a type that Arrow exposes but does not export.
func allocateValue[T any](pointer **T) { *pointer = new(T) }

// parseFooter avoids metadata.NewFileMetaData, which panics on an unknown logical type.
func (f *parquetFile) parseFooter(footer []byte) (err error) {
	defer recoverPanic(&err)
	var meta metadata.FileMetaData
	allocateValue(&meta.FileMetaData)
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)},
		&thrift.TConfiguration{MaxMessageSize: int32(len(footer))})
	if err := meta.Read(context.Background(), protocol); err != nil {
		return newCorruptionError("cannot parse the footer (%v)", err)
	}
	leafCount, err := f.parseSchema(&meta)
	if err != nil {
		return err
	}
	keys := map[string]string{}
	for _, entry := range meta.FileMetaData.KeyValueMetadata {
		keys[entry.Key] = entry.GetValue()
	}
	f.times = parseTimeEncoding(keys, f.root.Name(), meta.GetCreatedBy())
	var totalRowCount int64
	for _, storedGroup := range meta.RowGroups {
		if len(storedGroup.Columns) != leafCount || storedGroup.NumRows < 0 {
			return newCorruptionError(
				"a row group has %d rows and %d of the %d columns",
				storedGroup.NumRows,
				len(storedGroup.Columns),
				leafCount,
			)
		}
		group := rowGroup{firstRow: totalRowCount, rowCount: storedGroup.NumRows, chunks: make([]chunk, leafCount)}
		for i, column := range storedGroup.Columns {
			switch c, columnMeta := &group.chunks[i], column.MetaData; {
			case column.IsSetCryptoMetadata():
				c.readErr = newUnsupportedError("Parquet encryption")
			case column.GetFilePath() != "":
				c.readErr = diag.Errorf("this is a summary file, which contains no rows").
					WithHint("read the files that it describes")
			case columnMeta == nil || columnMeta.TotalCompressedSize < 0 || columnMeta.TotalCompressedSize > f.size:
				c.readErr = newCorruptionError("the column chunk's metadata is missing or has an invalid size")
			case group.rowCount == 0 && columnMeta.NumValues > 0:
				return newCorruptionError("a row group has values but no rows")
			default:
				*c = chunk{
					start:      columnMeta.DataPageOffset,
					byteCount:  columnMeta.TotalCompressedSize,
					entryCount: columnMeta.NumValues,
					uncompressedBytes: max(
						columnMeta.TotalUncompressedSize,
						0,
					),
					codec: compress.Compression(columnMeta.Codec),
				}
				if offset := columnMeta.GetDictionaryPageOffset(); offset > 0 && offset < c.start {
					c.start = offset
				}
				if group.rowCount > 0 {
					group.byteCount += c.byteCount
				}
			}
		}
		f.groups = append(f.groups, group)
		totalRowCount += group.rowCount
	}
	// Early versions of parquet-rs wrote NumRows as 0.
	if meta.NumRows != totalRowCount && meta.NumRows != 0 {
		return newCorruptionError("its footer counts %d rows, but its row groups have %d", meta.NumRows, totalRowCount)
	}
	return nil
}

func (f *parquetFile) parseSchema(meta *metadata.FileMetaData) (leafCount int, err error) {
	elements := meta.FileMetaData.Schema
	var pendingChildren []int32 // number of unparsed children of each open group
	for i, element := range elements {
		// The Parquet specification requires readers to ignore an unknown logical type.
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			element.LogicalType = nil
		}
		for len(pendingChildren) > 0 && pendingChildren[len(pendingChildren)-1] == 0 {
			pendingChildren = pendingChildren[:len(pendingChildren)-1]
		}
		childCount := element.GetNumChildren()
		switch {
		case childCount < 0 || int(childCount) >= len(elements)-i || i > 0 && len(pendingChildren) == 0:
			return 0, newCorruptionError("its schema is not a tree")
		case len(pendingChildren) > maxDepth:
			return 0, newUnsupportedError(fmt.Sprintf("a schema more than %d levels deep", maxDepth))
		case element.GetScale() > maxScale || element.LogicalType != nil && element.LogicalType.IsSetDECIMAL() &&
			element.LogicalType.DECIMAL.Scale > maxScale:
			return 0, newUnsupportedError(fmt.Sprintf("a decimal with a scale over %d", maxScale))
		case i > 0:
			pendingChildren[len(pendingChildren)-1]--
			if childCount == 0 {
				leafCount++
			}
		}
		pendingChildren = append(pendingChildren, childCount)
	}
	root, err := schema.FromParquet(elements)
	if err != nil {
		return 0, newCorruptionError("its schema is not valid (%v)", err)
	}
	f.root = root.(*schema.GroupNode)
	return leafCount, nil
}
