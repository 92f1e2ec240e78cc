package extsort

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

func buildSingleRun(t *testing.T, rowCount int) *Run {
	buffer := NewBuffer(jobTimestamp, 1<<20, newSpace(t).NewFile(1<<20))
	for i := range rowCount {
		put := stdlib.Mutation{Key: fmt.Sprintf("%04d", i), Family: "f", Type: hfile.Put, Columns: []stdlib.Column{{}}}
		requireNoError(t, errors.Join(buffer.Add("t", &put), buffer.Commit()))
	}
	runs, err := buffer.Finish()
	requireNoError(t, err)
	return runs[0]
}

func TestMergeReadsOnlyItsRange(t *testing.T) {
	runs := []*Run{buildSingleRun(t, 5000)}
	for _, c := range []struct {
		start, stop   string
		expectedCount int64
	}{{"", "", 5000}, {"0010", "0020", 10}, {"00101", "00201", 10}, {"4999", "", 1}, {"5", "", 0}, {"", "0000", 0}} {
		counts, err := Merge(t.Context(), runs, Range{[]byte(c.start), []byte(c.stop)}, 0, nil, &collectingSink{})
		if err != nil || counts.Written != c.expectedCount {
			t.Errorf("Merge of [%q, %q) wrote %d cells, error %v; expected %d",
				c.start, c.stop, counts.Written, err, c.expectedCount)
		}
	}
}

func TestMergeReportsTruncatedRun(t *testing.T) {
	run := buildSingleRun(t, 10)
	run.End--
	_, err := Merge(t.Context(), []*Run{run}, Range{}, 0, nil, &collectingSink{})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("Merge of a truncated record returned error %v, expected %v", err, io.ErrUnexpectedEOF)
	}
	run.Data = bytes.NewReader(nil)
	if _, err := Merge(t.Context(), []*Run{run}, Range{}, 0, nil, &collectingSink{}); !errors.Is(err, io.EOF) {
		t.Errorf("Merge of an empty file returned error %v, expected %v", err, io.EOF)
	}
}

func TestMergeStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Merge(ctx, []*Run{buildSingleRun(t, 10)}, Range{}, 0, nil, &collectingSink{})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Merge returned error %v, expected %v", err, context.Canceled)
	}
}
