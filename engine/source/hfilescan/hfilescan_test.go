package hfilescan

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compareCells(a, b hfile.Cell) int { return hfile.Compare(&a, &b) }

// writeFile writes cells of one family, in any order, as DIR/FAMILY/NAME.
func writeFile(t testing.TB, dir, name string, options hfile.WriterOptions, cells ...hfile.Cell) string {
	t.Helper()
	var out bytes.Buffer
	w, err := hfile.NewWriter(&out, options)
	requireNoError(t, err)
	slices.SortFunc(cells, compareCells)
	for i := range cells {
		requireNoError(t, w.Append(&cells[i]))
	}
	requireNoError(t, w.Close())
	path := filepath.Join(dir, string(cells[0].Family), name)
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, out.Bytes(), 0o600))
	return path
}

func newPut(row, column string, generateTimestamp int64, value string) hfile.Cell {
	family, qualifier, _ := strings.Cut(column, ":")
	return hfile.Cell{
		Row:       []byte(row),
		Family:    []byte(family),
		Qualifier: []byte(qualifier),
		Timestamp: generateTimestamp,
		Type:      hfile.Put,
		Value:     []byte(value),
	}
}

var markerTypes = []hfile.Type{hfile.Delete, hfile.DeleteColumn, hfile.DeleteFamily, hfile.DeleteFamilyVersion}

// generateCells returns distinct cells of every type, in few columns and timestamps so that markers cover puts.
func generateCells(
	random *rand.Rand,
	family string,
	rowCount, count int,
	generateTimestamp func() int64,
) (cells []hfile.Cell) {
	for range count {
		c := newPut(
			fmt.Sprintf("r%03d", random.IntN(rowCount)),
			family+":"+[]string{"", "a", "b"}[random.IntN(3)],
			generateTimestamp(),
			fmt.Sprint(random.IntN(1000)),
		)
		if typeIndex := random.IntN(30); typeIndex < 4 {
			c.Type = markerTypes[typeIndex]
			c.Value = nil
			if typeIndex >= 2 {
				c.Qualifier = nil
			}
		}
		cells = append(cells, c)
	}
	slices.SortFunc(cells, compareCells)
	return slices.CompactFunc(cells, func(a, b hfile.Cell) bool { return compareCells(a, b) == 0 })
}

// readAllCells returns every cell of the inputs, and the number of Splits.
func readAllCells(t testing.TB, r source.Source, inputs ...string) (cells []hfile.Cell, count int, err error) {
	splits, err := r.Plan(t.Context(), inputs)
	for i := 0; i < len(splits) && err == nil; i++ {
		var size int64
		err = r.Read(t.Context(), splits[i], func(b source.Batch) error {
			size += b.Size()
			return b.ForEachRow(func(row *source.Row) error {
				record := row.Record.(*stdlib.CellRow)
				if n := len(cells); n > 0 && bytes.Compare(cells[n-1].Row, record.Key) >= 0 {
					t.Errorf("row key is %q, expected a key greater than %q", record.Key, cells[n-1].Row)
				}
				cells = append(cells, record.Cells...)
				return nil
			})
		})
		if err == nil && splits[i].Bytes > 0 && size != splits[i].Bytes {
			t.Errorf("the batch sizes sum to %d, expected %d", size, splits[i].Bytes)
		}
	}
	return cells, len(splits), err
}

func readHFiles(t testing.TB, input stdlib.Input, dirs ...string) (string, error) {
	for i := range dirs {
		dirs[i] = hfilesScheme + dirs[i]
	}
	cells, _, err := readAllCells(t, NewHFiles(localfs.FS{}, source.Options{Input: input}), dirs...)
	return dumpCells(cells), err
}

// dumpCells prints cells as `lab dump --ts` does.
func dumpCells(cells []hfile.Cell) string {
	var out strings.Builder
	for _, c := range cells {
		value := hfile.Escape(c.Value)
		if c.Type != hfile.Put {
			value = "<" + c.Type.String() + ">"
		}
		fmt.Fprintf(
			&out,
			"%s\t%s:%s\t%d\t%s\n",
			hfile.Escape(c.Row),
			c.Family,
			hfile.Escape(c.Qualifier),
			c.Timestamp,
			value,
		)
	}
	return out.String()
}

func requireSameLines(t testing.TB, description, actual, expected string) {
	t.Helper()
	actualLines := strings.Split(actual, "\n")
	expectedLines := strings.Split(expected, "\n")
	for i := range min(len(actualLines), len(expectedLines)) {
		if actualLines[i] != expectedLines[i] {
			t.Fatalf("%s: line %d is %q, expected %q", description, i+1, actualLines[i], expectedLines[i])
		}
	}
}

func expectError(t testing.TB, err error, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(diag.Render(err), substring) {
			t.Errorf("error is %v, expected it to contain %q", err, substring)
		}
	}
}
