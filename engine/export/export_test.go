package export_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/parquet/file"
	"pgregory.net/rapid"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
	"github.com/hferry/hferry/stdlib/hivetype"
)

type row = []lua.Field

func newText(s string) lua.Field    { return lua.Field{Kind: lua.String, Text: s} }
func newNumber(n float64) lua.Field { return lua.Field{Kind: lua.Number, Number: n} }

var (
	null      = lua.Field{}
	trueField = lua.Field{Kind: lua.Bool, Number: 1}
	listField = lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: row{newNumber(1), newText("a")}}}
)

func iterateChunks(chunks ...[]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

func writeRows(format export.Format, formulas string, columns []string, rows ...row) (string, error) {
	return writeOutput(format, stdlib.Output{Columns: columns, Formulas: formulas}, largeMemoryLimit, rows...)
}

const largeMemoryLimit = 1 << 30

func writeOutput(format export.Format, output stdlib.Output, memory int64, rows ...row) (string, error) {
	encoder := export.NewEncoder(format, output)
	var chunks [][]byte
	for _, r := range rows {
		chunk, err := encoder.Append(nil, r)
		if err != nil {
			return "", err
		}
		chunks = append(chunks, chunk)
	}
	var out bytes.Buffer
	err := export.Write(&out, format, output, memory, iterateChunks(chunks...))
	return out.String(), err
}

func TestText(t *testing.T) {
	mixedRow := row{
		null,
		newText(""),
		newText("a\tb\n\\N,\"\r"),
		newNumber(0.1),
		newNumber(1 << 53),
		trueField,
		listField,
	}
	for _, c := range []struct {
		name     string
		columns  []string
		rows     []row
		expected string
	}{
		{"x.tsv", nil, []row{mixedRow}, `\N		a\tb\n\\N,"\r	0.1	9007199254740992	true	[1,"a"]` + "\n"},
		{"X.CSV", nil, []row{mixedRow}, ",\"\",\"a\tb\n\\N,\"\"\r\",0.1,9007199254740992,true,\"[1,\"\"a\"\"]\"\n"},
		{"x.jsonl", nil, []row{mixedRow}, `[null,"","a\tb\n\\N,\"\r",0.1,9007199254740992,true,[1,"a"]]` + "\n"},
		{"x.jsonl", []string{"b", "a"}, []row{{newNumber(1), null}}, `{"b":1,"a":null}` + "\n"},
		{"-", []string{"b", "a"}, []row{{newNumber(1), {Kind: lua.Null}}}, "b\ta\n1\t\\N\n"},
		{"x.csv", []string{"a,b"}, nil, "\"a,b\"\n"},
	} {
		format, err := export.DetectFormat(c.name)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := writeRows(format, "", c.columns, c.rows...); actual != c.expected || err != nil {
			t.Errorf("%s: writeRows returned %q, error %v; expected %q", c.name, actual, err, c.expected)
		}
	}
	actual, _ := writeRows(export.Terminal, "", nil, row{newText("é\x1b[2J\u009b\u202e\xff\t")})
	if actual != `é\x1B[2J\xC2\x9B\xE2\x80\xAE\xFF\t`+"\n" {
		t.Errorf("writeRows(Terminal) returned %q, expected escaped control characters", actual)
	}
	if _, err := export.DetectFormat("x.csv.gz"); err == nil {
		t.Error("DetectFormat(x.csv.gz) returned nil, expected an unknown extension error")
	}
}

func TestInvalidRowErrors(t *testing.T) {
	for expected, c := range map[string]struct {
		format  export.Format
		columns []string
		rows    []row
	}{
		"emit got 1 value, but output.columns names 2 (a, b)": {export.TSV, []string{"a", "b"}, []row{{trueField}}},
		"emit got no values":    {export.CSV, nil, []row{{}}},
		"would be a blank line": {export.CSV, nil, []row{{null}}},
		`column "b": cannot encode`: {
			export.JSONLines, []string{"a", "b"}, []row{{trueField, newText("\xff")}},
		},
		"value 1: cannot encode NaN": {export.JSONLines, nil, []row{{newNumber(math.NaN())}}},
		`has "a" twice`:              {export.Parquet, []string{"a", "a"}, nil},
		"but all Parquet rows need the same column count": {
			export.Parquet, nil, []row{{trueField}, {trueField, trueField}},
		},
	} {
		_, err := writeRows(c.format, "", c.columns, c.rows...)
		if err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("writeRows returned error %v, expected %q", err, expected)
		}
	}
}

func TestFormulas(t *testing.T) {
	assertFormulaOutput := func(value, formulas, expected string) {
		t.Helper()
		actual, err := writeRows(export.CSV, formulas, nil, row{newText(value)})
		if (err != nil) != (expected == "") || strings.TrimSuffix(actual, "\n") != expected {
			t.Errorf("writeRows(%q, formulas=%q) = %q, %v; expected %q", value, formulas, actual, err, expected)
		}
	}
	for _, value := range []string{"=1+1", " =A1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", "+LOG10(5)", "+SUM (A1)"} {
		assertFormulaOutput(value, "", "")
		assertFormulaOutput(value, "keep", value)
		assertFormulaOutput(value, "escape", "'"+value)
	}
	for _, value := range []string{"-5.10", "+44 (20) 7946", "@ada", "=)", "a=b(c)", "- milk!"} {
		assertFormulaOutput(value, "", value)
	}
	assertFormulaOutput("-5.10", "escape", "-5.10")
}

func TestCSVRoundTrip(t *testing.T) {
	// encoding/csv drops a CR before a quoted LF, so TestText covers that byte.
	value := rapid.StringOf(rapid.RuneFrom([]rune("a \t\n\",;=é\uFEFF")))
	for seed := range 200 {
		expected := rapid.SliceOfN(rapid.SliceOfN(value, 1, 4), 1, 4).Example(seed)
		rows := make([]row, len(expected))
		for i, values := range expected {
			for _, fieldText := range values {
				rows[i] = append(rows[i], newText(fieldText))
			}
		}
		out, _ := writeRows(export.CSV, "keep", nil, rows...)
		reader := csv.NewReader(strings.NewReader(out))
		reader.FieldsPerRecord = -1
		if actual, err := reader.ReadAll(); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("seed %d: ReadAll returned %q, error %v; expected %q", seed, actual, err, expected)
		}
	}
}

// roundTripParquet returns the file's column types, its number of row groups, and its decoded rows.
func roundTripParquet(
	t *testing.T,
	output stdlib.Output,
	memory int64,
	rows ...row,
) (types string, rowGroupCount int, rowsRead []row) {
	t.Helper()
	out, err := writeOutput(export.Parquet, output, memory, rows...)
	path := filepath.Join(t.TempDir(), "out.parquet")
	if err := errors.Join(err, os.WriteFile(path, []byte(out), 0o600)); err != nil {
		t.Fatal(err)
	}
	reader, err := file.NewParquetReader(strings.NewReader(out))
	if err != nil {
		t.Fatal(err)
	}
	for i := range reader.MetaData().Schema.NumColumns() {
		column := reader.MetaData().Schema.Column(i)
		types += fmt.Sprintf("%s:%s:%s ", column.Name(), column.PhysicalType(), column.LogicalType())
	}
	parts, err := parquet.Plan(localfs.FS{}, path, source.Options{})
	for _, part := range parts {
		err = errors.Join(
			err,
			parquet.Read(
				context.Background(),
				localfs.FS{},
				path,
				part,
				nil,
				source.Options{},
				parquet.NewBudget(0),
				func(b source.Batch) error {
					return b.ForEachRow(func(r *source.Row) error {
						rowsRead = append(rowsRead, append(row(nil), r.Fields...))
						return nil
					})
				},
			),
		)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(types), reader.NumRowGroups(), rowsRead
}

func TestUndeclaredParquetTypes(t *testing.T) {
	const longInteger = "9007199254740993"
	for _, c := range []struct {
		values   row
		expected string // the Parquet type, or a substring of the error
	}{
		{row{null, trueField, {Kind: lua.Bool}}, "BOOLEAN:None"},
		{row{newNumber(-1), null, newNumber(5)}, "DOUBLE:None"},
		{row{newNumber(0), newNumber(math.Copysign(0, -1)), newNumber(0.1), newNumber(math.Inf(1))}, "DOUBLE:None"},
		{row{newText(longInteger), newText("007"), newText(""), null}, "BYTE_ARRAY:String"},
		{row{newText(""), null}, "BYTE_ARRAY:String"},
		{nil, "has no rows"},
		{row{null}, "is nil in every row"},
		{row{newText("a"), newText("\xff")}, "not UTF-8"},
		{row{newNumber(1), newText(longInteger)}, "mixes numbers and text"},
		{row{{Kind: lua.String, IsNumeral: true, Text: longInteger}}, "has integers past 2^53"},
		{row{trueField, listField}, "mixes booleans and tables"},
	} {
		var rows []row
		for _, value := range c.values {
			rows = append(rows, row{value})
		}
		if !strings.Contains(c.expected, ":") {
			_, err := writeRows(export.Parquet, "", nil, rows...)
			if err == nil || !strings.Contains(diag.Render(err), c.expected) ||
				!strings.Contains(diag.Render(err), "output.types") {
				t.Errorf("writeRows returned error %v, expected %q", err, c.expected)
			}
			continue
		}
		types, _, actual := roundTripParquet(t, stdlib.Output{}, largeMemoryLimit, rows...)
		if types != "column1:"+c.expected || fmt.Sprint(actual) != fmt.Sprint(rows) {
			t.Errorf("roundTripParquet returned type %s, rows %v; expected %s, %v", types, actual, c.expected, rows)
		}
	}
}

func TestEmptyParquetExportRequiresAllTypes(t *testing.T) {
	output := stdlib.Output{Columns: []string{"id", "price"}, Types: []*hivetype.Type{{Kind: hivetype.BigInt}, nil}}
	file, err := writeOutput(export.Parquet, output, largeMemoryLimit)
	if err == nil || !strings.Contains(diag.Render(err), "output.types = { price = ") || file != "" {
		t.Errorf("writeOutput wrote %d bytes, error %v; expected an output.types error", len(file), err)
	}
}

func TestDeclaredParquetTypes(t *testing.T) {
	// Each case is a Hive type, the expected prefix of its Parquet type, and a JSON array of values that must
	// round-trip.
	for _, c := range [][3]string{
		{"boolean", "BOOLEAN", `[true,null,false]`},
		{"tinyint", "INT32:Int(bitWidth=8", `[-128,null,127]`},
		{"int", "INT32:None", `[-2147483648]`},
		{"bigint", "INT64:None", `[1,null,-9007199254740993]`},
		{"float", "FLOAT", `[0.1,0,-0]`},
		{"double", "DOUBLE", `[null]`},
		{"decimal(12,2)", "FIXED_LEN_BYTE_ARRAY:Decimal(precision=12, scale=2)", `[-9999999999.99,null,0.05]`},
		{"decimal(38,0)", "FIXED_LEN", `[99999999999999999999999999999999999999,-1]`},
		{"binary", "BYTE_ARRAY:None", `["a",""]`},
		{"date", "INT32:Date", `["0001-01-01","1969-12-31","9999-12-31"]`},
		{"timestamp", "INT64:Timestamp(isAdjustedToUTC=false", `["1969-12-31T23:59:59.000001"]`},
		{"timestamp with local time zone", "INT64:Timestamp(isAdjustedToUTC=true", `["2024-03-10T02:30:00Z"]`},
		{"array<string>", "BYTE_ARRAY:String", `[["a",null,""],[],null,["b"]]`},
		{"array<array<int>>", "INT32", `[[[1,2],[],null,[3]],[[]]]`},
		{"map<int,array<date>>", "INT32", `[{"1":["2024-01-01"],"2":null,"3":[]},{},null]`},
		{"array<struct<a:int,b:map<string,boolean>>>", "INT32",
			`[[{"a":1,"b":{"x":true,"y":null}},null,{"a":null,"b":null}]]`},
	} {
		declared, err := hivetype.Parse(c[0])
		if err != nil {
			t.Fatal(err)
		}
		output := stdlib.Output{Columns: []string{"v"}, Types: []*hivetype.Type{declared}}
		values, _ := lua.ParseJSON(c[2], false)
		var rows []row
		for range 700 { // enables dictionary encoding, and spans several Arrow write batches
			for _, value := range values.Nested.Values {
				converted, err := declared.Convert(value)
				if err != nil {
					t.Fatal(err)
				}
				rows = append(rows, row{converted})
			}
		}
		types, _, actual := roundTripParquet(t, output, largeMemoryLimit, rows...)
		if len(actual) != len(rows) || !strings.Contains(types, ":"+c[1]) {
			t.Fatalf("roundTripParquet(%s) returned %d rows of type %s; expected %d rows of type %s",
				c[0], len(actual), types, len(rows), c[1])
		}
		for chunk := range slices.Chunk(actual, len(values.Nested.Values)) {
			actual, _ := lua.AppendJSON(
				nil,
				lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: slices.Concat(chunk...)}},
			)
			if string(actual) != c[2] {
				t.Fatalf("%s: round trip returned %s, expected %s", c[0], actual, c[2])
			}
		}
		if emptyTypes, _, _ := roundTripParquet(t, output, largeMemoryLimit); emptyTypes != types {
			t.Errorf("%s: an empty export has types %s, expected %s", c[0], emptyTypes, types)
		}
	}
}

func TestParquetInSeveralRowGroups(t *testing.T) {
	var rows []row
	for i := range 40_000 {
		r := row{newNumber(float64(i)), newText(fmt.Sprintf("%01200d", i)), trueField}
		r[i%7%3] = null
		if i%7 < 5 {
			r[1] = newText(fmt.Sprintf("%01200d", i))
		}
		rows = append(rows, r)
	}
	for memory, expected := range map[int64]int{largeMemoryLimit: 2, 64 << 20: 12} {
		_, rowGroupCount, actual := roundTripParquet(t, stdlib.Output{}, memory, rows...)
		if rowGroupCount != expected || !reflect.DeepEqual(actual, rows) {
			t.Errorf("roundTripParquet(memory=%d) returned %d rows in %d row groups; expected the %d input rows in %d",
				memory, len(actual), rowGroupCount, len(rows), expected)
		}
	}
	_, err := writeOutput(export.Parquet, stdlib.Output{}, 8<<20, row{newText(strings.Repeat("x", 2<<20))})
	if err == nil || !strings.Contains(diag.Render(err), "--memory") {
		t.Errorf("writeOutput of a 2 MiB row returned %v, expected a --memory error", err)
	}
}

type limitedWriter struct{ capacity int }

var errNoSpace = errors.New("no space left")

func (w *limitedWriter) Write(p []byte) (int, error) {
	w.capacity -= len(p)
	if w.capacity < 0 {
		return 0, errNoSpace
	}
	return len(p), nil
}

func TestFailuresAreReported(t *testing.T) {
	for _, format := range []export.Format{export.CSV, export.Parquet} {
		encoder := export.NewEncoder(format, stdlib.Output{})
		var chunk []byte
		for i := range 50_000 {
			chunk, _ = encoder.Append(chunk, row{newNumber(math.Sqrt(float64(i)))})
		}
		var completeOutput bytes.Buffer
		if err := export.Write(
			&completeOutput,
			format,
			stdlib.Output{},
			largeMemoryLimit,
			iterateChunks(chunk),
		); err != nil {
			t.Fatal(err)
		}
		for _, capacity := range []int{0, completeOutput.Len() - 1} {
			err := export.Write(
				&limitedWriter{capacity},
				format,
				stdlib.Output{},
				largeMemoryLimit,
				iterateChunks(chunk),
			)
			if !errors.Is(err, errNoSpace) {
				t.Errorf("Write(format %d, capacity %d) returned %v, expected errNoSpace", format, capacity, err)
			}
		}
		failingChunks := func(yield func([]byte, error) bool) { yield(nil, io.ErrUnexpectedEOF) }
		err := export.Write(io.Discard, format, stdlib.Output{}, largeMemoryLimit, failingChunks)
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("Write(format %d) returned %v, expected io.ErrUnexpectedEOF", format, err)
		}
	}
}

func BenchmarkExport(b *testing.B) {
	const rows = 200_000
	columns := []string{"id", "user", "item", "behavior", "category", "day", "city"}
	ids := make([]lua.Field, rows)
	for i := range ids {
		ids[i] = newText(fmt.Sprint(i * 7919))
	}
	for _, name := range []string{".csv", ".tsv", ".jsonl", ".parquet"} {
		b.Run(name[1:], func(b *testing.B) {
			format, _ := export.DetectFormat(name)
			r := row{null, null, null, newText("view"), newNumber(52), newText("2024-03-01"), newText("Buenos Aires")}
			var chunk []byte
			for b.Loop() {
				encoder := export.NewEncoder(format, stdlib.Output{Columns: columns})
				chunk = chunk[:0]
				for i, id := range ids {
					r[0], r[1], r[2] = id, ids[i%1000], newNumber(float64(i*31))
					chunk, _ = encoder.Append(chunk, r)
				}
				err := export.Write(
					io.Discard,
					format,
					stdlib.Output{Columns: columns},
					largeMemoryLimit,
					iterateChunks(chunk),
				)
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
