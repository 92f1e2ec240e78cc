package text

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

func TestDialects(t *testing.T) {
	names := []string{"id", "name"}
	dumpInput := input{Format: TSV, Columns: names, Escapes: true}
	pipeSeparatedInput := input{Format: CSV, Columns: names, Separator: "|"}
	for _, c := range []struct {
		name, text, expected, expectedError string
		input                               input
	}{
		{name: "MySQL", input: dumpInput, text: "1\ta\\\n\\\nb\n2\ta\\\tb\\0\\Z\n3\tdir\\\\\n4\t\\N\n",
			expected: "1:id=1,name=a\n\nb 4:id=2,name=a\tb\x00\x1a 5:id=3,name=dir\\ 6:id=4,name=<null>"},
		{name: "MySQL with CRLF", input: dumpInput, text: "1\ta\\\r\nb\r\n", expected: "1:id=1,name=a\r\nb"},
		{name: "truncated dump", input: dumpInput, text: "1\ta\\\n", expected: "1!a backslash ends the last line"},
		{name: "COPY with a delimiter", input: input{Separator: "|", Escapes: true},
			text: "id|name\n\\||a\\|b\\n\n", expected: "2:id=|,name=a|b\n"},
		{name: "Spark", input: input{Escapes: true}, text: "id,name\n\"5\\\"\",\"a\\\",\\\\\"\n2,\"\\\"\n\"\n",
			expected: "2:id=5\",name=a\",\\ 3:id=2,name=\"\n"},
		{name: "unquoted backslash with commas", input: input{Escapes: true},
			text: "id,name\n1,C:\\new\n2,a\\,b\n3,\\N\n",
			expected: "2!an unquoted field has a backslash, which Spark writes as data and a database as an escape " +
				"3:id=2,name=a,b 4:id=3,name=<null>"},
		{name: "quoted escapes", input: input{Escapes: true, QuotedEscapes: true},
			text:     "id,name\nC:\\,\"\\\"\"\n2,\\new\\\n",
			expected: "2:id=C:\\,name=\" 3:id=2,name=\\new\\"},
		{name: "explicit quote", input: input{Escapes: true, Quote: new(`"`)}, text: "id,name\n1,a\\tb\n",
			expected: "2:id=1,name=a\tb"},
		{name: "ambiguous null", text: "id,name\n1,a\n2,\\N\n", expectedError: `in:3: a field is \N`},
		{name: "null within text", text: "id,name\nC:\\New,\"\\N\"\n", expected: `2:id=C:\New,name=\N`},
		{name: "null as text", input: input{NoEscapes: true}, text: "id,name\n2,\\N\n", expected: `2:id=2,name=\N`},
		{name: "by position", input: input{ByPosition: true}, text: "1,a\n", expectedError: "set header = false"},
		{name: "by position with header", input: input{ByPosition: true, Header: new(true)}, text: "id,name\n1,a\n",
			expected: "2:id=1,name=a"},
		{name: "trailing separator", input: pipeSeparatedInput, text: "1|long name|\n2||\n3|\"a|\"|\n4|\n",
			expected: "1:id=1,name=long name 2:id=2,name= 3:id=3,name=a| " +
				"4!the row is not 2 fields and a trailing separator, as the first rows are"},
		{name: "trailing separator below a header", text: "id,name\n1,a,\n", expected: "2:id=1,name=a"},
		{name: "trailing separator in a repeated header", input: pipeSeparatedInput, text: "id|name|\n1|a|\n",
			expected: "2:id=1,name=a"},
		{name: "one row with an extra empty field", input: pipeSeparatedInput, text: "1|a|\n2|b\n3|c\n",
			expected: "1!3 fields, but 2 columns are named 2:id=2,name=b 3:id=3,name=c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows, err := readAll(newStream(strings.NewReader(c.text), c.input.Format), source.Options{Input: c.input})
			if c.expectedError != "" {
				if err == nil || !strings.Contains(diag.Render(err), c.expectedError) {
					t.Errorf("readAll returned error %v, expected %q", err, c.expectedError)
				}
			} else if actual := strings.Join(rows, " "); err != nil || actual != c.expected {
				t.Errorf("readAll returned rows %q, error %v\nexpected %q", actual, err, c.expected)
			}
			checkChunkInvariance(t, c.text, c.input, 3)
		})
	}
}

func TestEscapedTextIsChunkInvariant(t *testing.T) {
	names := []string{"k", "v"}
	inputs := []input{
		{Format: CSV, Columns: names, Escapes: true, Quote: new(`"`), Comment: "#"},
		{Format: CSV, Columns: names, Escapes: true, Quote: new("")},
		{Format: CSV, Columns: names, Escapes: true, QuotedEscapes: true},
		{Format: CSV, Columns: names, Escapes: true, Rest: true},
		{Format: CSV, Escapes: true},
		{Format: Lines, Escapes: true},
	}
	tokens := []string{"x", "n", ",", ",", `"`, `"`, `\`, `\`, "\n", "\n", "\r\n", "\r", "#"}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 4))
		checkChunkInvariance(
			t,
			"k,v\n"+generateText(random, tokens, 80),
			inputs[random.IntN(len(inputs))],
			1+random.IntN(20),
		)
	}
}
