package verify

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/target/stored"
	"github.com/hferry/hferry/hfile"
)

// parseCells parses comma-separated "ROW FAMILY:QUALIFIER TS VALUE" entries. The VALUE of a delete marker is its type.
func parseCells(text string) (cells []hfile.Cell) {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var row, column, value string
		cell := hfile.Cell{Type: hfile.Put}
		if _, err := fmt.Sscan(entry, &row, &column, &cell.Timestamp, &value); err != nil {
			panic(err)
		}
		family, qualifier, _ := strings.Cut(column, ":")
		cell.Row = []byte(row)
		cell.Family = []byte(family)
		cell.Qualifier = []byte(qualifier)
		cell.Value = []byte(value)
		for _, marker := range []hfile.Type{hfile.Delete, hfile.DeleteColumn, hfile.DeleteFamily} {
			if value == marker.String() {
				cell.Type, cell.Value = marker, nil
			}
		}
		cells = append(cells, cell)
	}
	return cells
}

type sliceScanner struct {
	remainingCells []hfile.Cell
	readCount      *int
}

func (s *sliceScanner) NextCell() (*hfile.Cell, error) {
	if len(s.remainingCells) == 0 {
		return nil, io.EOF
	}
	cell := &s.remainingCells[0]
	s.remainingCells, *s.readCount = s.remainingCells[1:], *s.readCount+1
	return cell, nil
}

func (s *sliceScanner) Close() {}

// compareCells checks a job that was mapped at 100 against a table whose family f keeps two versions.
func compareCells(t *testing.T, job, table []hfile.Cell, exact bool) (differences string, readCount int) {
	checker := Checker{
		Now:        100,
		Clock:      100,
		Exact:      exact,
		Descriptor: &hbase.Table{Families: []hbase.Family{{Name: "f", Versions: 2}, {Name: "g", Versions: 1}}},
	}
	checker.ReadClock = func() int64 { return checker.Clock }
	checker.Table = new(stored.Cursor)
	checker.Table.Open = func(row []byte) stored.Scanner {
		startIndex, _ := slices.BinarySearchFunc(
			table,
			row,
			func(cell hfile.Cell, row []byte) int { return bytes.Compare(cell.Row, row) },
		)
		return &sliceScanner{table[startIndex:], &readCount}
	}
	defer checker.Table.Close()
	for i := range job {
		if err := checker.Append(&job[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := checker.Finish(); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.Join(checker.Samples, "\n"), "\t", " "), readCount
}

func TestDifferences(t *testing.T) {
	for _, test := range []struct {
		job, table string
		exact      bool
		expected   string
	}{
		{job: "b f:q 100 v", table: "a f:q 1 x, b f:p 1 x, b f:q 50 v, b f:q 40 x, b g:q 1 x, c f:q 1 x"},
		{job: "b f:q 100 v", table: "b f:q 60 x, b f:q 50 v", expected: `b f:q the job has "v", but the table has "x"`},
		{job: "b f:q 100 v", table: "b f:q 200 x, b f:q 100 v", exact: true},
		{job: "b f:q 100 v", table: "b f:q 50 v", exact: true, expected: `b f:q the job has "v" at ts 100, but the ` +
			`table has no such version`},
		{job: "a f:q 100 v, b f:q 100 v", table: "a f:q 1 v", expected: `b f:q the job has "v", but the table has ` +
			`nothing`},
		{job: "b f:q 3 x, b f:q 2 y, b f:q 1 z", table: "b f:q 3 x, b f:q 2 y"},
		{job: "b f: 99 DeleteFamily, b f:q 100 v", table: "b f:q 50 v, b g:r 1 x"},
		{job: "b f: 99 DeleteFamily, b f:q 100 v", table: "b f:q 50 v, b f:r 1 x",
			expected: `b f:r deleted by the job, but the table has "x"`},
		{job: "b f:q 5 DeleteColumn", table: "b f:q 6 x, b f:q 5 y", expected: "b f:q deleted by the job, but the " +
			`table has "y"`},
		{job: "b f: 99 DeleteFamily", table: "b f:q 200 later", exact: true},
		{job: "b f: 99 DeleteFamily", table: "b f:q 900000 x",
			expected: `b f:q deleted by the job, but the table has "x" at ts 900000, above the delete marker`},
		{job: "b f:q 99 DeleteColumn", table: "b f:q 900000 x", exact: true,
			expected: `b f:q deleted by the job, but the table has "x" at ts 900000, above the delete marker`},
		{job: "b f: 99 DeleteFamily, b f:q 100 v", table: "b f:p 100 x, b f:q 100 v", exact: true,
			expected: `b f:p deleted by the job, but the table has "x" at ts 100, above the delete marker`},
		{job: "b f: 99 DeleteFamily, b f:q 900000 v", table: "b f:q 900000 v"},
		{job: "b f:q 100 v", table: "b f:q 900000 x, b f:q 100 v", exact: true,
			expected: `b f:q the job has "v", but the table serves "x" at ts 900000, which is in the future`},
		{job: "b f:q 5 Delete", table: "b f:q 6 x, b f:q 4 y"},
		{job: "b f:q 5 DeleteColumn, b f:q 4 hidden"},
	} {
		if actual, _ := compareCells(
			t,
			parseCells(test.job),
			parseCells(test.table),
			test.exact,
		); actual != test.expected {
			t.Errorf("compareCells for %+v returned %q, expected %q", test, actual, test.expected)
		}
	}
}

func TestSparseJobSkipsUnrelatedRows(t *testing.T) {
	var table []hfile.Cell
	for i := range 100_000 {
		table = append(
			table,
			hfile.Cell{
				Row:       fmt.Appendf(nil, "%05d", i),
				Family:    []byte("f"),
				Timestamp: 1,
				Type:      hfile.Put,
				Value:     []byte("v"),
			},
		)
	}
	actual, readCount := compareCells(t, parseCells("00007 f: 1 v, 02008 f: 1 v, 50000 f: 1 w, 50001 f: 1 v, "+
		"99999 f: 1 v"), table, true)
	if actual != `50000 f: the job has "w", but the table has "v"` || readCount > 4*stored.MaxSkippedCells {
		t.Errorf("compareCells returned %q after %d reads; expected only row 50000 and at most %d reads",
			actual, readCount, 4*stored.MaxSkippedCells)
	}
}
