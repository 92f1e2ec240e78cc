package rejects

import (
	"context"
	"errors"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/source/file/text"
)

// Provider describes rejects:FILE. It accepts a selection and ignores it, so that a script that scans a table can
// replay its rejected rows.
var Provider = &source.Provider{
	Prefix: Scheme,
	New: func(env source.Environment, options source.Options) source.Source {
		return New(env.Files(), options)
	},
	AcceptsSelection:     true,
	TakesPath:            true,
	ReadReplayTimestamp:  readJobTimestamp,
	DetectOriginalFormat: detectOriginalFormat,
}

// detectOriginalFormat examines the first entry. It returns csv for any delimited text, because each entry has its own
// layout.
func detectOriginalFormat(ctx context.Context, env source.Environment, argument string) (string, error) {
	format := text.CSV
	reader := New(env.Files(), source.Options{})
	splits, err := reader.Plan(ctx, []string{argument})
	if err != nil || file.IsStream(splits[0]) {
		return format, err
	}
	errStop := errors.New("stopped after the first row")
	err = reader.Read(ctx, splits[0], func(batch source.Batch) error {
		return batch.ForEachRow(func(row *source.Row) error {
			if row.Header == nil {
				format = text.JSONL
			} else if row.Layout == "" {
				format = parquet.FormatName
			}
			return errStop
		})
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return format, err
}
