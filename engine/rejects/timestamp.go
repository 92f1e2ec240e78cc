package rejects

import (
	"context"
	"fmt"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// FileOptions are the creation options of a rejects file, whose rows may be confidential and have no other copy.
var FileOptions = vfs.PendingOptions{Mode: 0o600, KeepPrevious: true}

// readJobTimestamp implements source.Provider.ReadReplayTimestamp.
func readJobTimestamp(ctx context.Context, env source.Environment, arguments []string) (int64, error) {
	r := &replaySource{files: file.New(env.Files(), nil, source.Options{Format: text.JSONL})}
	splits, err := r.Plan(ctx, arguments)
	if err != nil {
		return 0, err
	}
	var timestamp int64
	var firstLocation string
	visit := func(entry *source.Row) error {
		if entry.ParseError != nil {
			return fmt.Errorf("%s:%d: %w", entry.Source, entry.Line, entry.ParseError)
		}
		entryTimestamp, err := parseJobTimestamp(entry)
		switch {
		case err != nil:
			return fmt.Errorf("%s:%d: %w", entry.Source, entry.Line, err)
		case firstLocation == "":
			timestamp = entryTimestamp
			firstLocation = fmt.Sprintf("%s:%d", entry.Source, entry.Line)
		case entryTimestamp != timestamp:
			const format = "%s and %s:%d were rejected by jobs with different timestamps"
			return source.AmbiguousTimestampError{
				Message: fmt.Sprintf(format, firstLocation, entry.Source, entry.Line),
				Hint:    "replay each job's rejects separately",
			}
		}
		return nil
	}
	visitBatch := func(entries source.Batch) error { return entries.ForEachRow(visit) }
	for _, split := range splits {
		if file.IsStream(split) {
			return 0, source.AmbiguousTimestampError{
				Message: split.Name + " is a pipe, so its job timestamp can't be read before its rows",
				Hint:    "save it to a file",
			}
		}
		if err := r.files.Read(ctx, split, visitBatch); err != nil {
			return 0, err
		}
	}
	if timestamp == 0 && firstLocation != "" {
		return 0, source.ErrNoReplayTimestamp
	}
	return timestamp, nil
}

func parseJobTimestamp(entry *source.Row) (int64, error) {
	meta, _ := entry.Record.Field("hferry")
	if meta.Kind == lua.Nil {
		return 0, nil
	}
	meta, err := decodeValue(meta, lua.Field{})
	if err != nil {
		return 0, err
	}
	value := getMember(meta, "timestamp")
	if value.Kind != lua.Nil && (value.Kind != lua.Number || !lua.IsSafeInteger(value.Number) || value.Number < 1) {
		return 0, diag.Errorf("hferry.timestamp is not a positive integer: %.40q", appendValue(nil, value)).
			WithHint("restore the entry's `hferry` key")
	}
	return int64(value.Number), nil
}
