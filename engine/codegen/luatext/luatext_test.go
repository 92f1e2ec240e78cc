package luatext_test

import (
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/stdlib"
)

// evaluateInput returns the settings of a script that assigns constructor to `input`.
func evaluateInput(t *testing.T, constructor string) stdlib.Input {
	t.Helper()
	source := "input = " + constructor + "\nfunction map(row) end"
	script, err := stdlib.Compile(stdlib.Config{Name: "test", Source: source})
	if err != nil {
		t.Fatalf("Compile with input = %s returned error %v", constructor, err)
	}
	vm, err := script.Start(t.Context(), struct{ stdlib.Host }{})
	if err != nil {
		t.Fatalf("Start with input = %s returned error %v", constructor, err)
	}
	return vm.Input
}

func TestQuoteRoundTrip(t *testing.T) {
	var allBytes []byte
	for b := range 256 {
		allBytes = append(allBytes, byte(b), '1') // a digit after a decimal escape must not extend it
	}
	for _, expected := range []string{"", string(allBytes), `"]]..error()--\`, "é\u202e\uFFFD"} {
		literal := luatext.Quote(expected)
		if strings.ContainsFunc(literal, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("Quote(%q) = %q contains an unprintable character", expected, literal)
		}
		if actual := *evaluateInput(t, "{ null = "+literal+" }").Null; actual != expected {
			t.Errorf("%s evaluates to %q, expected %q", literal, actual, expected)
		}
	}
}

func TestFormatExpressions(t *testing.T) {
	longEntry := strings.Repeat("x", 72)
	for _, c := range []struct{ actual, expected string }{
		{luatext.FormatIndex("row", "id"), "row.id"},
		{luatext.FormatIndex("row", "end"), `row["end"]`},
		{luatext.FormatIndex("row", "1st"), `row["1st"]`},
		{luatext.FormatIndex("row", "id\n"), `row["id\n"]`},
		{luatext.FormatEntry("id", "1"), "id = 1"},
		{luatext.FormatEntry("", "1"), `[""] = 1`},
		{luatext.FormatTable(""), "{}"},
		{luatext.FormatStrings("", []string{"a", "b"}), `{ "a", "b" }`},
		{luatext.FormatTable("  ", "a", longEntry), "{\n    a,\n    " + longEntry + ",\n  }"},
	} {
		if c.actual != c.expected {
			t.Errorf("formatted expression is %q, expected %q", c.actual, c.expected)
		}
	}
}

func TestFormatInputRoundTrip(t *testing.T) {
	for _, expected := range []stdlib.Input{
		{},
		{Format: "csv", Separator: "\x01", Quote: new(""), Header: new(false), Null: new(`\N`), Rest: true},
		{Quote: new("'"), Skip: 2, SkipFooter: 1, Comment: "#", Charset: "gbk", Columns: []string{"a b", "end"}},
		{Escapes: true, KeepNull: true},
		{Escapes: true, QuotedEscapes: true},
		{NoEscapes: true},
	} {
		constructor := luatext.FormatInput(expected)
		if actual := evaluateInput(t, constructor); !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s evaluates to %+v, expected %+v", constructor, actual, expected)
		}
	}
}
