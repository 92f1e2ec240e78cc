package text

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

type input = stdlib.Input

func newStream(r io.Reader, format string) Stream {
	return Stream{Reader: r, Name: "in", Format: format, Progress: func() int64 { return 0 }}
}

// formatRow returns row as LINE:name=value,... or LINE!error.
func formatRow(row *source.Row) string {
	if row.ParseError != nil {
		cause, _, _ := strings.Cut(diag.Render(row.ParseError), "\n")
		return fmt.Sprintf("%d!%s", row.Line, cause)
	}
	var pairs []string
	addPair := func(name string, value lua.Field) {
		if value.Kind != lua.String {
			encoded, _ := lua.AppendJSON(nil, value)
			value.Text = "<" + string(encoded) + ">"
		}
		pairs = append(pairs, name+"="+value.Text)
	}
	for i, field := range row.Fields {
		addPair(row.Header.Names[i], field)
	}
	for i := 0; row.Record != nil && i < row.Record.Len(); i++ {
		addPair(row.Record.At(i))
	}
	return fmt.Sprintf("%d:%s", row.Line, strings.Join(pairs, ","))
}

func collectRows(rows *[]string) func(source.Batch) error {
	return func(b source.Batch) error {
		return b.ForEachRow(func(row *source.Row) error {
			*rows = append(*rows, formatRow(row))
			return nil
		})
	}
}

func readAll(stream Stream, options source.Options) (rows []string, err error) {
	err = Read(context.Background(), stream, options, collectRows(&rows))
	return rows, err
}

func encodeUTF16LE(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestRead(t *testing.T) {
	idName, falsePointer, truePointer := []string{"id", "name"}, new(false), new(true)
	const unclosedQuoteMessage = "a quote is opened and not closed"
	for _, c := range []struct {
		name, text        string
		input             input
		referencedColumns []string
		expected, err     string
	}{
		{name: "BOM and CRLF", text: "\uFEFFid,name\r\n1,a\r\n2,", expected: "2:id=1,name=a 3:id=2,name="},
		{name: "lone CR", text: "id,name\r1,\"a\nb\"\r2,c\r", expected: "2:id=1,name=a\nb 3:id=2,name=c"},
		{name: "CR CR LF", text: "id,name\r\r\n1,a\r\r\n", expected: "2:id=1,name=a"},
		{name: "CR as data", text: "id,name\n1,a\rb\n", expected: "2:id=1,name=a\rb"},
		{name: "semicolons", text: " ID ;price, net;x\n1;2,5;y\n", expected: "2:ID=1,price, net=2,5,x=y"},
		{name: "referenced columns select the separator", text: "id;a,b\n1;2\n", referencedColumns: []string{"ID"},
			expected: "2:id=1,a,b=2"},
		{name: "ambiguous separator", text: "id;a,b\n1;2\n", err: `in:1: the header may be separated by "," or by ";"`},
		{name: "sep line", text: "sep=^\nid^a,b\n1^2\n", expected: "3:id=1,a,b=2"},
		{name: "blank rows", text: "\n;;\nid;name\n\n \t\n;\n1;a\n;;;\n\x1a", expected: "7:id=1,name=a"},
		{name: "unnamed columns", text: "id,name,,\n1,a,,\n2,b\n3,c,x,\n",
			expected: "2:id=1,name=a 3:id=2,name=b 4!a value is in a column that the header does not name"},
		{name: "title", text: "Report, May\n\nid;name;n\n1;a;2\n", referencedColumns: idName,
			expected: "4:id=1,name=a,n=2"},
		{name: "padded title", text: "Report,\n,\nid,name\n1,a\n", referencedColumns: idName,
			expected: "4:id=1,name=a"},
		{name: "title without referenced columns", text: "Report\n\nid,name\n1,a\n",
			err: "in:1: this line looks like a " +
				"title, and line 3 like the header\n  fix: set skip = 2"},
		{name: "one column", text: "name\n\"Doe, J\"\nRoe, K\n", referencedColumns: []string{"name"},
			expected: "2:name=Doe, J 3!2 fields, but the header has 1"},
		{name: "skip and comment", text: "a \"title\n#x\nid,name\n#1,\"\n2,#\n", input: input{Skip: 1, Comment: "#"},
			expected: "5:id=2,name=#"},
		{name: "concatenated files", text: "id,name\n1,a\n\uFEFF\"ID\",\" Name\"\n2,b\n",
			expected: "2:id=1,name=a 4:id=2,name=b"},
		{name: "concatenated in another order", text: "id,name\n1,a\nname,id\nb,2\n",
			err: "in:3: this is a header line " +
				"with the columns in another order"},
		{name: "undeclared header", text: "ID,Name\n1,a\n", input: input{Columns: idName}, expected: "2:id=1,name=a"},
		{name: "a row like the names, in a file with no header", text: "1,a\nid,name\nname,id\n",
			input: input{Columns: idName}, expected: "1:id=1,name=a 2:id=id,name=name 3:id=name,name=id"},
		{name: "a row like short names", text: "a,b\nA,B\nb,c\n", expected: `2!"A,B" may be a row or a header line ` +
			`3:a=b,b=c`},
		{name: "undeclared header, in another order", text: "name,id\na,1\n", input: input{Columns: idName},
			err: "in:1: this is a header line with the columns in another order"},
		{name: "another undeclared header", text: "key,name\n1,a\n", input: input{Columns: idName},
			err: "in:1: this looks like a header line"},
		{name: "values like a name", text: "1,name\n2,name\n", input: input{Columns: idName},
			expected: "1:id=1,name=name 2:id=2,name=name"},
		{name: "header disabled", text: "id,name\n", input: input{Columns: idName, Header: falsePointer},
			expected: "1:id=id,name=name"},
		{name: "renamed header", text: "key;v\n1;a\nkey;v\n", input: input{Columns: idName, Header: truePointer},
			expected: "2:id=1,name=a"},
		{name: "header conflicts with columns", text: "name,id\na,1\n",
			input: input{Columns: idName, Header: truePointer},
			err:   `"name" is column 1 of the header, but column 2`},
		{name: "positions", text: "a,b\nc\n", input: input{Header: falsePointer},
			expected: "1:1=a,2=b 2!1 field, but the first row has 2"},
		{name: "same name twice", text: "id,ID\n1,2\n", err: `columns 1 and 2 are both named "ID"`},
		{name: "null", text: "id,name\n\\N,\"\\N\"\n\\Nx,\\N\n", input: input{Null: new(`\N`)},
			expected: `2:id=<null>,name=\N 3:id=\Nx,name=<null>`},
		{name: "rest", text: "1,a,b\n2,\"c,\nd\"\n3,\"e\",f\n4\n", input: input{Columns: idName, Rest: true},
			expected: "1:id=1,name=a,b 2:id=2,name=c,\nd 4:id=3,name=\"e\",f 5!1 field, but 2 columns are named"},
		{name: "long separator and quote", text: "id||name\n1|||«x\n«a||««b«||c\n",
			input: input{Separator: "||", Quote: new("«")}, expected: "2:id=1,name=|«x 3:id=a||«b,name=c"},
		{name: "stray quote", text: "id,name\n1,\"a\n2,b\n3,\"c\"\n4,\"d\"e\n5,5\" pipe\n6,\"f\n7,g\n",
			expected: "2!" + unclosedQuoteMessage + " 3:id=2,name=b 4:id=3,name=c 5!a closing quote is followed by " +
				"more text " +
				"6:id=5,name=5\" pipe 7!" + unclosedQuoteMessage + " 8:id=7,name=g"},
		{name: "tsv", text: "id\tname\n1\t\"a\n", input: input{Format: TSV}, expected: "2:id=1,name=\"a"},
		{name: "quoted tsv", text: "\"id\"\t\"name\"\n", input: input{Format: TSV}, err: "the header has quotes"},
		{name: "quoted tsv with columns", text: "\"id\"\t\"name\"\n",
			input: input{Format: TSV, Columns: idName, Header: truePointer}, err: "the header has quotes"},
		{name: "space before quotes", text: "\"id\", \"name\"\n", err: `set separator = ", "`},
		{name: "spaces in the header", text: "id, name\n1,a\n", expected: "2:id=1,name=a"},
		{name: "spaces everywhere", text: "id, name\n1, a\n", err: "in:2: a space follows each separator"},
		{name: "spaces as data", text: "id, name\n1, a\n", input: input{Separator: ","}, expected: "2:id=1,name= a"},
		{name: "csv named tsv", text: "id;name\n1;a\n", input: input{Format: TSV},
			err: `the header has ";" and no tab`},
		{name: "lines", text: "a,\"b\r\n\n \n", input: input{Format: Lines}, expected: "1:line=a,\"b 3:line= "},
		{name: "lines by use", text: "a,b\n", referencedColumns: []string{"line"}, expected: "1:line=a,b"},
		{name: "UTF-16", text: encodeUTF16LE("\uFEFFid\tname\r\n1\té😀\uFFFD\r\n"), expected: "2:id=1,name=é😀\uFFFD"},
		{name: "broken UTF-16", text: encodeUTF16LE("\uFEFFid\n1\n") + "\x00\xD8a\x00",
			err: "in:3: invalid byte sequence for charset UTF-16"},
		{name: "bytes pass through", text: "id\n\xe9\n", expected: "2:id=\xe9"},
		{name: "charset", text: "id\n\xe9\x80\n", input: input{Charset: "cp1252"}, expected: "2:id=é€"},
		{name: "wrong charset", text: "id\na\n\x81\n", input: input{Charset: "Shift_JIS"},
			err: "in:3: invalid byte sequence for charset Shift_JIS"},
		{name: "checked UTF-8", text: "\uFEFFid\n\xe9\n", input: input{Charset: "utf-8"},
			err: "in:2: invalid byte sequence"},
		{name: "unknown charset", text: "id\n", input: input{Charset: "x"}, err: `the charset "x" is unknown`},
		{name: "JSON Lines", text: "{\"b\":[1],\"a\":\"x\"}\r\n\n7\n{\"a\":\n{}",
			expected: "1:b=<[1]>,a=x 3!the line is JSON, but not an object 4!invalid JSON at byte 6: expected a " +
				"value, but found end of input 5:"},
		{name: "JSON array", text: "[\n {\"a\":1}\n]\n", err: "in:1: this is a JSON array"},
		{name: "indented JSON", text: "{\n \"a\":1\n}\n", err: "multi-line JSON"},
		{name: "JSON as csv", text: "{\"a\":1,\"b\":2}\n", input: input{Format: CSV}, err: "looks like JSON"},
		{name: "empty", text: ""},
		{name: "only separators", text: ",,\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			byteStream := newStream(iotest.OneByteReader(strings.NewReader(c.text)), c.input.Format)
			byteStream.IsInteractive, byteStream.chunkBytes = true, 3
			for _, stream := range []Stream{newStream(strings.NewReader(c.text), c.input.Format), byteStream} {
				rows, err := readAll(stream, source.Options{Input: c.input, ReferencedColumns: c.referencedColumns})
				if c.err != "" {
					if err == nil || !strings.Contains(diag.Render(err), c.err) {
						t.Errorf("readAll returned %q, error %v; expected the error %q", rows, err, c.err)
					}
				} else if actual := strings.Join(rows, " "); err != nil || actual != c.expected {
					t.Errorf("readAll returned %q, error %v\nexpected %q", actual, err, c.expected)
				}
			}
		})
	}
}

func TestUTF16WithoutBOM(t *testing.T) {
	_, err := readAll(newStream(strings.NewReader(encodeUTF16LE("id,name\n1,a\n")), CSV), source.Options{})
	if err == nil || !strings.Contains(diag.Render(err), `set charset = "utf-16le"`) {
		t.Errorf("readAll returned %v, expected a utf-16le charset hint", err)
	}
}

func TestRecordLimit(t *testing.T) {
	padding := strings.Repeat("2,"+strings.Repeat("b", 1<<20)+"\n", 65)
	_, err := readAll(newStream(strings.NewReader("id,name\n1,\"a\n"+padding), CSV), source.Options{})
	if err == nil || !strings.HasPrefix(diag.Render(err), "in:2: a quote is still open after 64 MiB") {
		t.Errorf("readAll returned %v, expected a 64 MiB record limit error", err)
	}
}

// Each line closes the previous line's quote and opens a new one.
func TestManyUnclosedQuotes(t *testing.T) {
	const lineCount = 200_000
	rows, err := readAll(
		newStream(strings.NewReader("id,name\n"+strings.Repeat("a\",\"b\n", lineCount)), CSV),
		source.Options{},
	)
	if err != nil || len(rows) != lineCount {
		t.Errorf("readAll returned %d rows, error %v; expected %d rows", len(rows), err, lineCount)
	}
}

func TestPipeYieldsRowsBeforeEOF(t *testing.T) {
	out, in := io.Pipe()
	go in.Write([]byte("id,name\n1,a\n2,")) //nolint:errcheck // the test hangs if it fails
	stream := newStream(out, "")
	stream.IsInteractive = true
	var rows []string
	err := Read(context.Background(), stream, source.Options{}, func(b source.Batch) error {
		in.Close()
		return collectRows(&rows)(b)
	})
	if actual := strings.Join(rows, " "); err != nil || actual != "2:id=1,name=a 3:id=2,name=" {
		t.Errorf("Read yielded %q, error %v; expected the rows of lines 2 and 3", actual, err)
	}
}

func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	for _, c := range []struct {
		name, row string
		input     input
	}{
		{"plain", "%d 134621236 164838819 2 7874 2014-12-17 Guangdong\n",
			input{Format: CSV, Separator: " ", Quote: new(""), Rest: true,
				Columns: strings.Fields("id user item behavior category day city")}},
		{"quoted", `"%d","134621236","164838819","2","7874","2014-12-17","Guangdong"` + "\n",
			input{Format: CSV, Header: new(false)}},
		{"jsonl",
			`{"id":"%d","user":134621236,"item":164838819,"behavior":2,"category":7874,` +
				`"day":"2014-12-17","city":"Guangdong"}` + "\n", input{Format: JSONL}},
	} {
		var text strings.Builder
		for i := range rows {
			fmt.Fprintf(&text, c.row, 60_000_000+i)
		}
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				err := Read(
					context.Background(),
					newStream(strings.NewReader(text.String()), c.input.Format),
					source.Options{Input: c.input},
					func(batch source.Batch) error {
						return batch.ForEachRow(func(row *source.Row) error { return row.ParseError })
					},
				)
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
