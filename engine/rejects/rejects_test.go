package rejects

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

func readFile(t testing.TB, reader source.Source, scheme, path, contents string) (rows []source.Row, err error) {
	if err := os.WriteFile(path, []byte(contents), 0o644); err != nil {
		t.Fatal(err)
	}
	splits, err := reader.Plan(t.Context(), []string{scheme + path})
	if err != nil {
		return nil, err
	}
	err = reader.Read(t.Context(), splits[0], func(b source.Batch) error {
		return b.ForEachRow(func(row *source.Row) error {
			rows = append(rows, *row)
			rows[len(rows)-1].Fields = slices.Clone(row.Fields)
			return nil
		})
	})
	return rows, err
}

func replayEntries(t testing.TB, entries string, input stdlib.Input) ([]source.Row, error) {
	return readFile(t, New(localfs.FS{}, source.Options{Input: input}), Scheme, "rejects.jsonl", entries)
}

// buildEntry returns the rejects line of the one row in a file.
func buildEntry(t testing.TB, path, contents string) string {
	rows, err := readFile(t, file.New(localfs.FS{}, nil, source.Options{}), "", path, contents)
	if err != nil || len(rows) != 1 {
		t.Fatalf("readFile(%q) returned %v, error %v; expected 1 row", path, rows, err)
	}
	return string(AppendEntry(nil, &rows[0], "no good\n  fix: none", 0))
}

func TestEntryRoundTrip(t *testing.T) {
	t.Chdir(t.TempDir())
	newNumber := func(n float64) lua.Field { return lua.Field{Kind: lua.Number, Number: n} }
	numberKeys := lua.Field{
		Kind: lua.Map,
		Nested: &lua.Nested{
			Keys:   []lua.Field{newNumber(1), newString("\xff")},
			Values: []lua.Field{newString("a"), {}},
		},
	}
	key := []byte("k\x00\xfe")
	for _, row := range []source.Row{
		{
			Header: &lua.Header{Names: []string{"a", "a", "\xe9", "d", "e"}},
			Fields: []lua.Field{newString("\xff\x00\n"), {},
				newList(newNumber(math.Inf(-1)), newNumber(1e22), newNumber(1<<53+2), newString("9007199254740993")),
				newObject([]string{tagBytes}, newString("not base64")), numberKeys}, Raw: "\xff"},
		{Record: &stdlib.CellRow{Key: key, Cells: []hfile.Cell{
			{Row: key, Family: []byte("f"), Qualifier: []byte{}, Timestamp: math.MaxInt64 - 1,
				Type: hfile.DeleteFamily, Value: []byte{}},
			{Row: key, Family: []byte("f"), Qualifier: []byte("\x80"), Timestamp: 5, Type: hfile.Put,
				Value: []byte("\xc0"), Tags: hfile.AppendTTLTag(nil, 1000)},
		}}},
	} {
		row.Source = "in\xff"
		row.Line = 7
		row.Seed = math.MaxUint64
		entry := AppendEntry(nil, &row, "why \xff", 0)
		actual, err := replayEntries(t, string(entry), stdlib.Input{})
		if !json.Valid(entry) || err != nil || !reflect.DeepEqual(actual, []source.Row{row}) {
			t.Errorf("replayEntries(%s) returned %+v, error %v; expected %+v", entry, actual, err, row)
		}
	}
}

// Later releases must still read this line.
const version1Entry = `{"source":"a.csv","line":3,"reason":"no good","raw":"1;old","row":{"id":"1","name":"old"},` +
	`"hferry":{"version":1,"kind":"columns","seed":"3",` +
	`"layout":{"format":"csv","separator":";","columns":["id","name"]},` +
	`"raw_crc":3176469628,"row_crc":2910049921}}` + "\n"

func TestReplayEditedEntries(t *testing.T) {
	t.Chdir(t.TempDir())
	parsed := buildEntry(t, "a.csv", "id;name\n\n1;old\n")
	if parsed != version1Entry {
		t.Errorf("AppendEntry returned %s, expected %s", parsed, version1Entry)
	}
	unparsed := buildEntry(t, "a.csv", "id;name\n\n1;a;b\n")
	newReplacer := strings.NewReplacer
	for _, c := range []struct {
		entry    string
		input    stdlib.Input
		expected string
	}{
		{entry: version1Entry, expected: `{"id":"1","name":"old"}`},
		{entry: newReplacer(`"old"`, `"new"`).Replace(parsed), expected: `{"id":"1","name":"new"}`},
		{entry: newReplacer(`;old`, `;new`).Replace(parsed), expected: `{"id":"1","name":"new"}`},
		{entry: newReplacer(`old`, `new`, `,"`, `, "`).Replace(parsed), expected: `{"id":"1","name":"new"}`},
		{entry: newReplacer(`;old`, `;x`, `"old"`, `"y"`).Replace(parsed), expected: "rejects.jsonl:1: both `raw` " +
			"and `row` " +
			"were edited"},
		{entry: unparsed, expected: "3 fields, but the header has 2"},
		{entry: unparsed, input: stdlib.Input{Rest: true}, expected: `{"id":"1","name":"a;b"}`},
		{entry: newReplacer(`a;b`, `a\n2;b`).Replace(unparsed), expected: "raw contains 2 rows"},
		{entry: newReplacer(`:x`, `:[1]`).Replace(buildEntry(t, "a.jsonl", "\n\n{\"a\":x}")), expected: `{"a":[1]}`},
		{entry: buildEntry(t, "a.jsonl", "\n\n{\"a\":{\"$map\":1}}"), expected: `{"a":{"$map":[["$map",1]]}}`},
		{entry: newReplacer(`"version":1`, `"version":2`).Replace(parsed),
			expected: "rejects.jsonl:1: unsupported rejects file version 2"},
		{entry: `{"id":1}`, expected: "rejects.jsonl:1: invalid rejects entry"},
	} {
		rows, err := replayEntries(t, c.entry, c.input)
		var actual string
		if err == nil {
			err = rows[0].ParseError
			if !strings.HasPrefix(rows[0].Source, "a.") || rows[0].Line != 3 {
				t.Errorf(
					"replayEntries(%s) returned location %s:%d, expected line 3 of the input",
					c.entry,
					rows[0].Source,
					rows[0].Line,
				)
			}
			_, values := getRowValues(&rows[0])
			actual = string(appendValue(nil, values))
		}
		if err != nil {
			actual = diag.Render(err)
		}
		if !strings.HasPrefix(actual, c.expected) {
			t.Errorf("replayEntries(%s) returned %s, expected %s", c.entry, actual, c.expected)
		}
	}
}

// The row of any valid entry must be unchanged after it is rejected and replayed again.
func FuzzEntry(f *testing.F) {
	f.Add(version1Entry)
	f.Add(
		`{"source":"t","line":0,"row":{"key":"k","cells":[{"family":"f","qualifier":"",` +
			`"timestamp":1,"type":"Put","value":{"$base64":"/w=="}}]},"hferry":{"kind":"cells"}}`,
	)
	f.Add(
		`{"source":"t","line":0,"raw":"{\"a\":1}","row":{"$map":[["a",{"$number":"NaN"}]]},` +
			`"hferry":{"layout":{"format":"jsonl"}}}`,
	)
	restoreEntry := func(entry string) (source.Row, error) {
		b := replayBatch{options: &source.Options{}}
		value, err := lua.ParseJSON(entry, false)
		if err != nil || value.Kind != lua.Map {
			return source.Row{}, os.ErrInvalid
		}
		return b.restoreRow(&source.Row{Record: new(text.Records).New(value.Nested)})
	}
	f.Fuzz(func(t *testing.T, entry string) {
		row, err := restoreEntry(entry)
		if err != nil || row.ParseError != nil {
			return
		}
		written := string(AppendEntry(nil, &row, "", 0))
		restored, err := restoreEntry(written)
		if err != nil || string(AppendEntry(nil, &restored, "", 0)) != written {
			t.Fatalf("restoreEntry(%s) returned %s, error %v; expected an identical entry",
				written, AppendEntry(nil, &restored, "", 0), err)
		}
	})
}
