package extsort

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// sortUniqueKeys sorts one input row for each key, with a qualifier of its own, and returns the first error.
// Each input row is large enough to span two records.
func sortUniqueKeys(t *testing.T, keys []string, bufferLimit int) error {
	space := newSpace(t)
	buffer := NewBuffer(jobTimestamp, bufferLimit, space.NewFile(1<<30))
	buffer.RequireUniqueKeys()
	for i, key := range keys {
		columns := []stdlib.Column{
			{
				Qualifier: fmt.Sprint("a", i),
				Value:     strings.Repeat("v", recordSizeLimit),
			},
			{Qualifier: fmt.Sprint("b", i)},
		}
		if err := buffer.Add(
			"",
			&stdlib.Mutation{Key: key, Family: "f", Type: hfile.Put, Columns: columns},
		); err != nil {
			return err
		}
		if err := buffer.Commit(); err != nil {
			return err
		}
	}
	runs, err := buffer.Finish()
	if err == nil {
		_, err = Merge(t.Context(), runs, Range{}, jobTimestamp, nil, &collectingSink{})
	}
	return err
}

func TestUniqueKeys(t *testing.T) {
	for _, bufferLimit := range []int{2000, 3 * recordSizeLimit, 1 << 21} {
		if err := sortUniqueKeys(t, strings.Fields("a b c d e f"), bufferLimit); err != nil {
			t.Errorf("sortUniqueKeys with distinct keys and bufferLimit %d returned %v, expected nil", bufferLimit, err)
		}
		err := sortUniqueKeys(t, strings.Fields("a b c d e b"), bufferLimit)
		if err == nil || !strings.Contains(diag.Render(err), "row key b,") {
			t.Errorf(
				"sortUniqueKeys with bufferLimit %d returned %v, expected a duplicate key error for b",
				bufferLimit,
				err,
			)
		}
	}
}
