package text

import (
	"context"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
)

// checkChunkInvariance checks that text yields the same rows in one chunk, in chunks of chunkBytes and as Parts, and
// returns them.
func checkChunkInvariance(t *testing.T, text string, settings input, chunkBytes int) []string {
	t.Helper()
	options := source.Options{Input: settings}
	expected, expectedErr := readAll(newStream(strings.NewReader(text), settings.Format), options)
	smallChunkStream := newStream(strings.NewReader(text), settings.Format)
	smallChunkStream.chunkBytes = chunkBytes
	actual, err := readAll(smallChunkStream, options)
	if (err == nil) != (expectedErr == nil) || err == nil && !slices.Equal(actual, expected) {
		t.Fatalf(
			"input %q, chunkBytes=%d:\nactual rows %q, error %v\nexpected %q, error %v",
			text,
			chunkBytes,
			actual,
			err,
			expected,
			expectedErr,
		)
	}
	options.SplitBytes = int64(chunkBytes)
	parts, _ := Divide(context.Background(), newStream(strings.NewReader(text), settings.Format), options)
	if expectedErr != nil || len(parts) == 0 {
		return expected
	}
	actual = nil
	for _, part := range parts {
		stream := newStream(strings.NewReader(text[part.Offset:part.Offset+part.Bytes]), settings.Format)
		stream.SizeHint = part.Bytes
		if err := ReadPart(context.Background(), stream, part, options, collectRows(&actual)); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(actual, expected) {
		t.Fatalf("input %q, SplitBytes=%d:\nactual rows %q\nexpected %q", text, chunkBytes, actual, expected)
	}
	return expected
}

func generateText(random *rand.Rand, tokens []string, maxTokenCount int) string {
	var text strings.Builder
	for range random.IntN(maxTokenCount) {
		text.WriteString(tokens[random.IntN(len(tokens))])
	}
	return text.String()
}

func TestMatchesEncodingCSV(t *testing.T) {
	tokens := []string{"x", "é", ",", ";", `"`, "\n", " ", "\n1,2,3\n"}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma = []rune(",;")[seed%2]
		records := [][]string{{"a", "b", "c"}}
		var expected []string
		for line := 2; len(records) < 20; {
			record := []string{
				generateText(random, tokens, 4),
				generateText(random, tokens, 6) + "x",
				generateText(random, tokens, 4),
			}
			records, expected = append(
				records,
				record,
			), append(
				expected,
				fmt.Sprintf("%d:a=%s,b=%s,c=%s", line, record[0], record[1], record[2]),
			)
			line += 1 + strings.Count(strings.Join(record, ""), "\n")
		}
		if err := writer.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		if actual := checkChunkInvariance(
			t,
			text.String(),
			input{Format: CSV},
			1+random.IntN(100),
		); !slices.Equal(
			actual,
			expected,
		) {
			t.Fatalf("seed %d:\nactual rows %q\nexpected %q", seed, actual, expected)
		}
	}
}

var dialects = []input{
	{Format: CSV},
	{},
	{Format: CSV, Columns: []string{"k", "v"}, Comment: "#"},
	{Format: CSV, Columns: []string{"k", "v", "w"}, Rest: true, Null: new("x")},
	{Format: CSV, Columns: []string{"k", "v"}, Separator: ",,", Quote: new(`""`)},
	{Format: TSV, Header: new(false), Skip: 1},
	{Format: Lines},
	{Format: JSONL},
}

func TestMalformedTextIsChunkInvariant(t *testing.T) {
	tokens := []string{"x", "y", ",", ",", `"`, `"`, "\n", "\n", "\r\n", "\r", "#", "\t", "\uFEFF"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 2))
		checkChunkInvariance(
			t,
			"k,v\n"[:4*(seed%2)]+generateText(random, tokens, 80),
			dialects[random.IntN(len(dialects))],
			1+random.IntN(20),
		)
	}
}

func TestFastPathsMatchScanner(t *testing.T) {
	tokens := []string{"x", "x", "-\x00\xAC", ",", ",", `"`, `"x"`}
	for seed := range uint64(50_000) {
		random := rand.New(rand.NewPCG(seed, 3))
		line, fields := generateText(random, tokens, 14), make([]lua.Field, 1+random.IntN(4))
		syntax := newSyntax(
			Layout{Format: CSV, Separator: ",", Columns: make([]string, len(fields))},
			input{Rest: seed%2 == 0, Null: new("x")},
		)
		s := scanner{syntax: syntax, maxFields: len(fields)}
		_, result := s.scanRecord(line, 0, len(line))
		if result == endOfInput && !syntax.mayEndQuoted(line) {
			t.Fatalf("mayEndQuoted(%q) returned false, but the line has an unclosed quote", line)
		}
		if syntax.splitFast(line, strings.Contains(line, `"`), fields) &&
			(result != wellFormed || s.fieldCount != len(fields) || !slices.Equal(fields, s.fields)) {
			t.Fatalf("splitFast(%q) returned fields %v, expected %v", line, fields, s.fields)
		}
	}
}

func FuzzRead(f *testing.F) {
	for i := range dialects {
		f.Add("sep=,\r\nk,v\n1,\"a\n\"\"b\"\n#\n2,\"c\n3,d\n", uint8(i), uint8(5))
		f.Add("{\"k\":[1,null]}\n", uint8(i), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, dialect, chunkBytes uint8) {
		checkChunkInvariance(t, text, dialects[int(dialect)%len(dialects)], 1+int(chunkBytes))
	})
}
