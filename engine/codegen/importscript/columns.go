package importscript

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/stdlib"
)

// countParquetColumns returns the number of top-level columns in the file of split, or 0 if it is not Parquet.
func countParquetColumns(split source.Split) int {
	return file.DecodeState[parquet.Part](split, parquet.FormatName).Columns
}

// markAddedColumns marks the columns that some Parquet files have and others lack, as after ALTER TABLE ADD COLUMNS.
// A column that is absent from every file is not marked, so that a misspelled name is an error.
func (m *Mapping) markAddedColumns(fsys vfs.FS, splits []source.Split) error {
	splits = slices.DeleteFunc(
		slices.Clone(splits),
		func(candidate source.Split) bool { return countParquetColumns(candidate) == 0 },
	)
	differsInWidth := func(candidate source.Split) bool {
		return countParquetColumns(candidate) != countParquetColumns(splits[0])
	}
	if !slices.ContainsFunc(splits, differsInWidth) {
		return nil
	}
	splits = slices.CompactFunc(splits, func(a, b source.Split) bool { return a.Name == b.Name })
	fileCounts := map[string]int{}
	for _, split := range splits {
		names, err := parquet.ReadColumnNames(fsys, split.Name)
		if err != nil {
			return err
		}
		for _, name := range names {
			fileCounts[strings.ToLower(name)]++
		}
	}
	for i, c := range m.columns {
		fileCount := fileCounts[strings.ToLower(c.name)]
		m.columns[i].isAdded = fileCount > 0 && fileCount < len(splits)
	}
	return nil
}

// markPartitionColumns marks the columns that partition directories supply, if the first row of delimited text has a
// field for each of the other columns and no more.
func (m *Mapping) markPartitionColumns(ctx context.Context, fsys vfs.FS, splits []source.Split,
	input stdlib.Input) error {
	firstIndex := slices.IndexFunc(
		splits,
		func(candidate source.Split) bool { return candidate.Bytes > 0 && !file.IsStream(candidate) },
	)
	if firstIndex < 0 ||
		slices.Contains([]string{parquet.FormatName, text.JSONL}, file.GetFormatName(splits[firstIndex])) {
		return nil
	}
	partitionColumns := file.ListPartitionColumns(splits[firstIndex])
	var partitionIndexes []int
	for i, c := range m.columns {
		if slices.ContainsFunc(partitionColumns, func(name string) bool { return strings.EqualFold(name, c.name) }) {
			partitionIndexes = append(partitionIndexes, i)
		}
	}
	if partitionIndexes == nil {
		return nil
	}
	input.Columns = nil
	input.Header = new(false)
	input.Rest = false
	fieldCount, errStop := 0, errors.New("the first row has been read")
	err := file.New(fsys, nil, source.Options{Input: input}).
		Read(ctx, splits[firstIndex], func(batch source.Batch) error {
			return batch.ForEachRow(func(row *source.Row) error {
				fieldCount = len(row.Fields) - len(partitionColumns)
				return errStop
			})
		})
	if err != nil && !errors.Is(err, errStop) {
		return err
	}
	for _, i := range partitionIndexes {
		m.columns[i].isPartition = fieldCount == len(m.columns)-len(partitionIndexes)
	}
	return nil
}
