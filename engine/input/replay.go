package input

import (
	"context"
	"slices"

	"github.com/hferry/hferry/engine/source"
)

// ReadReplayTimestamp returns the timestamp of the job that rejected the rows of arguments, or 0 if no argument has
// rejected rows. Its errors are those of source.Provider.ReadReplayTimestamp.
func (r *Registry) ReadReplayTimestamp(ctx context.Context, arguments []string) (int64, error) {
	for _, provider := range r.providers {
		isOfOtherProvider := func(argument string) bool { return r.FindProvider(argument) != provider }
		replays := slices.DeleteFunc(slices.Clone(arguments), isOfOtherProvider)
		if !provider.IsReplay() || len(replays) == 0 {
			continue
		}
		timestamp, err := provider.ReadReplayTimestamp(ctx, r.Environment, replays)
		if timestamp != 0 && len(replays) < len(arguments) {
			return 0, source.AmbiguousTimestampError{
				Message: "rejected rows are written at their first job's timestamp, and other input is not",
				Hint:    "replay the rejects in a job of their own",
			}
		}
		if timestamp != 0 || err != nil {
			return timestamp, err
		}
	}
	return 0, nil
}
