package filter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

func newFilterOptions(text string) source.Options { return source.Options{Filter: text} }

func TestInvalidFilters(t *testing.T) {
	for text, expected := range map[string]string{
		"PrefixFilter('a'":                     `character 17: unexpected end of filter, expected "," or ")"`,
		"PrefixFilter('a)":                     "character 14: unterminated quoted string",
		`PrefixFilter("a")`:                    "should be in single quotes",
		"PrefixFilter()":                       "write PrefixFilter('PREFIX')",
		"PrefixFilter":                         `expected "("`,
		"PrefixFiltre('a')":                    "did you mean PrefixFilter?",
		"KeyOnlyFilter() KeyOnlyFilter()":      "expected AND or OR",
		"KeyOnlyFilter() AND":                  "expected a filter",
		"(KeyOnlyFilter()":                     `expected ")"`,
		"KeyOnlyFilter('true')":                "true or false",
		"ValueFilter(==, 'binary:a')":          "not an operator",
		"ValueFilter(=, 'a')":                  "names no comparator",
		"ValueFilter(=, 'binary')":             "names no comparator",
		"ValueFilter(<, 'substring:a')":        "substring has no order",
		`ValueFilter(=, 'substring:\xFF')`:     "not UTF-8",
		"TimestampsFilter(-1)":                 "must be an integer",
		"TimestampsFilter()":                   "wrong number of arguments",
		"PageFilter(10)":                       "--limit",
		"ColumnCountGetFilter(1)":              "ColumnPaginationFilter",
		"WHILE RowFilter(<, 'binary:m')":       "WHILE is reset",
		"SKIP PrefixFilter('a')":               "SKIP works only",
		"DependentColumnFilter('f:a', '')":     "has a colon",
		strings.Repeat("(", 5000):              "nested",
		strings.Repeat("SKIP ", 5000):          "nested",
		strings.Repeat("'", maxLength+1):       "longer than",
		"ValueFilter(=, 'regexstring:(?=a)')":  "outside a region server",
		"ValueFilter(=, 'regexstring:[a&&b]')": "Java and RE2 differ",
	} {
		selection, err := Select(newFilterOptions(text))
		if err == nil {
			_, err = selection.NewEvaluator()
		}
		if err == nil || !strings.Contains(diag.Render(err), expected) ||
			!strings.Contains(diag.Render(err), "\n  fix: ") {
			t.Errorf("filter %.50q: error is %v, expected %q", text, err, expected)
		}
	}
}

func TestWritingJobRequiresFilterIfMissing(t *testing.T) {
	options := newFilterOptions("PrefixFilter('a') OR SingleColumnValueFilter('f', 'a', =, 'binary:1')")
	if _, err := Select(options); err != nil {
		t.Errorf("Select without WritesCells returned %v, expected nil", err)
	}
	options.WritesCells = true
	if _, err := Select(options); err == nil || !strings.Contains(diag.Render(err), `rows without "f:a"`) {
		t.Errorf("Select with WritesCells returned %v, expected an error about rows without f:a", err)
	}
	options.Filter = "SingleColumnValueFilter('f', 'a', =, 'binary:1', false, true)"
	if _, err := Select(options); err != nil {
		t.Errorf("Select with explicit DROP_IF_MISSING returned %v, expected nil", err)
	}
}

func TestRanges(t *testing.T) {
	toBytes := func(selection string) []byte { return []byte(selection) }
	for _, test := range []struct {
		input    stdlib.Input
		expected string
	}{
		{stdlib.Input{}, "[,)"},
		{stdlib.Input{Prefix: toBytes("a\xff")}, `[a\xFF,b)`},
		{stdlib.Input{Prefix: toBytes("\xff\xff")}, `[\xFF\xFF,)`},
		{stdlib.Input{Start: toBytes("a"), Stop: toBytes("a")}, ""},
		{stdlib.Input{Start: toBytes("ab"), Prefix: toBytes("a")}, "[ab,b)"},
		{stdlib.Input{Prefixes: [][]byte{}}, ""},
		{stdlib.Input{
			Prefixes: [][]byte{toBytes("x"), toBytes("b"), toBytes("ab"), toBytes("a"), toBytes("x"), toBytes("\xff")},
		}, `[a,c)[x,y)[\xFF,)`},
		{stdlib.Input{
			Prefixes: [][]byte{toBytes("a"), toBytes("m"), toBytes("x")}, Start: toBytes("a5"), Stop: toBytes("m5"),
		}, "[a5,b)[m,m5)"},
		{stdlib.Input{Filter: "PrefixFilter('a') or prefixfilter('x') AND\nKeyOnlyFilter()"}, "[a,b)[x,y)"},
		{stdlib.Input{Filter: "PrefixFilter('a') OR KeyOnlyFilter()"}, "[,)"},
		{stdlib.Input{Filter: `InclusiveStopFilter('m') AND RowFilter(>=, 'binary:\x01''')`}, `[\x01',m\x00)`},
		{stdlib.Input{TimeRange: &stdlib.TimeRange{}}, ""},
		{stdlib.Input{Start: toBytes("b"), Stop: toBytes("a")}, "error"},
		{stdlib.Input{TimeRange: &stdlib.TimeRange{Min: 2, Max: 1}}, "error"},
		{stdlib.Input{Columns: []string{":a"}}, "error"},
	} {
		actual := "error"
		if selection, err := Select(source.Options{Input: test.input}); err == nil {
			actual = ""
			for _, r := range selection.Ranges {
				actual += fmt.Sprintf("[%s,%s)", hfile.Escape(r.Start), hfile.Escape(r.Stop))
			}
		}
		if actual != test.expected {
			t.Errorf("input %+v: key ranges are %s, expected %s", test.input, actual, test.expected)
		}
	}
}

// parseCells reads words such as "f:a@3=x", which must be in HBase's order. A value of "-" is a DeleteColumn marker.
func parseCells(row string) (cells []hfile.Cell) {
	for word := range strings.FieldsSeq(row) {
		c := hfile.Cell{
			Row:       []byte("r"),
			Family:    []byte(word[:1]),
			Qualifier: []byte(word[2:3]),
			Timestamp: int64(word[4] - '0'),
			Type:      hfile.Put,
			Value:     []byte(word[6:]),
		}
		if word[6:] == "-" {
			c.Type = hfile.DeleteColumn
		}
		cells = append(cells, c)
	}
	return cells
}

// In these cases a plain server-side filter would not receive the column that it tests.
func TestFilteredColumnIsAlwaysFetched(t *testing.T) {
	const row = "f:a@3=x f:a@2=y f:a@1=z f:b@1=1 g:c@1=2"
	const isOne = "SingleColumnValueFilter('f', 'b', =, 'binary:1', true, true)"
	const isTwo = "SingleColumnValueFilter('f', 'b', =, 'binary:2')"
	for _, test := range []struct {
		input    stdlib.Input
		expected string
	}{
		{stdlib.Input{Filter: isOne, Columns: []string{"g"}}, "g:c@1=2"},
		{stdlib.Input{Filter: isTwo, Columns: []string{"f:a"}}, ""},
		{stdlib.Input{Filter: "ColumnPrefixFilter('a') AND " + isOne}, "f:a@3=x"},
		{stdlib.Input{Filter: "QualifierFilter(=, 'binary:a') AND " + isTwo}, ""},
		{stdlib.Input{Filter: isOne + " AND FirstKeyOnlyFilter()", Columns: []string{"g:"}}, "g:c@1=2"},
		{stdlib.Input{Filter: "SingleColumnValueFilter('f', 'a', =, 'binary:z', true, false)"},
			"f:a@3=x f:b@1=1 g:c@1=2"},
		{stdlib.Input{Filter: "MultipleColumnPrefixFilter('', 'a')", Versions: 2}, "f:a@3=x f:a@2=y f:b@1=1 g:c@1=2"},
	} {
		selection, err := Select(source.Options{Input: test.input})
		if err != nil {
			t.Fatal(err)
		}
		evaluator, err := selection.NewEvaluator()
		if err != nil {
			t.Fatal(err)
		}
		if actual := formatCells(
			evaluator.FilterRow(parseCells(row)),
		); actual != formatCells(
			parseCells(test.expected),
		) {
			t.Errorf("input %+v: FilterRow returned\n%sexpected %s", test.input, actual, test.expected)
		}
	}
}

func formatCells(cells []hfile.Cell) string {
	var output strings.Builder
	for _, c := range cells {
		fmt.Fprintf(
			&output,
			"%s %s:%s@%d %s=%s\n",
			hfile.Escape(c.Row),
			c.Family,
			hfile.Escape(c.Qualifier),
			c.Timestamp,
			c.Type,
			hfile.Escape(c.Value),
		)
	}
	return output.String()
}

func FuzzSelect(f *testing.F) {
	filterGenerator := newGenerator(1)
	for range 50 {
		f.Add(filterGenerator.randomFilter(3))
	}
	f.Fuzz(func(t *testing.T, text string) {
		selection, err := Select(newFilterOptions(text))
		if err != nil {
			if !strings.Contains(diag.Render(err), "\n  fix: ") {
				t.Fatalf("Select returned error %v without a hint", err)
			}
			return
		}
		if rule := selection.Scan().Filter; rule != nil {
			if _, err := rule.ConstructPBFilter(); err != nil {
				t.Fatal(err)
			}
		}
		evaluator, err := selection.NewEvaluator()
		if err != nil {
			return
		}
		cells := evaluator.FilterRow(parseCells("f:a@3=x f:a@2=y f:b@1=1 g:c@1=2"))
		if len(cells) > 0 && !selection.Ranges.Contains(cells[0].Row) {
			t.Fatalf("filter accepted row %q outside key ranges %q", cells[0].Row, []hbase.KeyRange(selection.Ranges))
		}
	})
}
