package manual

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const librarySource = "-- Formats prices. Has one function.\n--\n--   price.format(1)\n\n" +
	"-- Not documentation.\nreturn {}\n"

func newTestManual(t *testing.T) *Manual {
	t.Helper()
	manual, err := New(fstest.MapFS{
		"jobs/purge.lua":     {Data: []byte("-- Purges rows.\nfunction map() end\n")},
		"lib/price.lua":      {Data: []byte(librarySource)},
		"lib/price_test.lua": {Data: []byte("-- A test file.\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return manual
}

func checkContains(t *testing.T, actual string, expectedParts ...string) {
	t.Helper()
	for _, expected := range expectedParts {
		if !strings.Contains(actual, expected) {
			t.Errorf("expected %q in:\n%.2000s", expected, actual)
		}
	}
}

func TestPageResolvesAbbreviatedNames(t *testing.T) {
	manual := newTestManual(t)
	const libraryPage = "Formats prices. Has one function.\n\n  price.format(1)\n"
	for query, expectedPrefix := range map[string]string{
		"hash.md5":       "hash.md5(s: string) -> digest: string\n",
		" MD5() ":        "hash.md5(",
		"string:upper":   "string.upper(",
		"math.pi":        "math.pi: number\n",
		"@purge":         "Purges rows.\n",
		"purge":          "Purges rows.\n",
		"price":          libraryPage,
		"price.anything": libraryPage,
	} {
		page, err := manual.Page(query)
		if err != nil || !strings.HasPrefix(page, expectedPrefix) || strings.Contains(page, "Not documentation") {
			t.Errorf("Page(%q) returned %q, error %v; expected the prefix %q", query, page, err, expectedPrefix)
		}
	}
}

func TestPageReportsAmbiguousAndUnknownNames(t *testing.T) {
	manual := newTestManual(t)
	for query, expectedParts := range map[string][]string{
		"upper":      {"is ambiguous", "string.upper, text.upper"},
		"bytes.lonk": {`"bytes.lonk"`, "did you mean bytes.long?"},
		"zzzzzzzz":   {"run hferry doc for a list"},
	} {
		_, err := manual.Page(query)
		if err == nil {
			t.Fatalf("Page(%q) succeeded; expected an error", query)
		}
		checkContains(t, diag.Render(err), expectedParts...)
	}
}

func TestEveryNameHasPageAndReferenceHeading(t *testing.T) {
	manual := newTestManual(t)
	markdown := manual.Markdown()
	for _, name := range manual.Names() {
		if page, err := manual.Page(name); page == "" || err != nil {
			t.Errorf("Page(%q) returned %q, error %v; expected a non-empty page", name, page, err)
		}
		checkContains(t, markdown, "## "+name+"\n")
	}
	if slices.Contains(manual.Names(), "price_test") {
		t.Error("Names includes the test file price_test; expected test files to be excluded")
	}
}

func TestIndexListsSummariesWithinLineWidth(t *testing.T) {
	index := newTestManual(t).Index()
	checkContains(t, strings.Join(strings.Fields(index), " "), "price Formats prices. Bundled", "@purge Purges rows.")
	for line := range strings.SplitSeq(index, "\n") {
		if utf8.RuneCountInString(line) > lineWidth {
			t.Errorf("line exceeds %d columns: %q", lineWidth, line)
		}
	}
}

func TestDefinitionsAreValidLuaAndOmitBuiltins(t *testing.T) {
	files := newTestManual(t).Definitions()
	for name, source := range files {
		if _, err := lua.Parse(name, source); err != nil {
			t.Errorf("lua.Parse of the definitions file %s returned error %v; expected nil", name, err)
		}
	}
	checkContains(t, files["hferry.hash.d.lua"], "---@meta hash\n", "---@param seed? integer\n", "return hash\n")
	checkContains(t, files["hferry.price.d.lua"], librarySource)
	checkContains(t, files["hferry.globals.d.lua"], "function put(")
	if strings.Contains(files["hferry.globals.d.lua"], "function pairs(") || files["hferry.string.d.lua"] != "" {
		t.Error("Definitions includes pairs or the string module; expected no Lua built-ins")
	}
}

func TestFormatExamples(t *testing.T) {
	actual := formatExamples(stdlib.Func{Examples: []stdlib.Example{
		{Lua: "f()"},
		{Lua: "f(1)", Expected: "2"},
		{Lua: "f(2)", Expected: "a\nb"},
		{Lua: "f(nil)", Err: "number expected"},
	}})
	const expected = "f()\nf(1)  --> 2\nf(2)\n--> a\n--> b\nf(nil)  --> error: number expected\n"
	if actual != expected {
		t.Errorf("formatExamples returned %q; expected %q", actual, expected)
	}
}

func TestWrapParagraphsWrapsOnlyProse(t *testing.T) {
	word := strings.Repeat("é", 39)
	twoWords := word + " " + word
	for doc, expected := range map[string]string{
		twoWords + " x":                   twoWords + "\nx\n",
		"- " + twoWords:                   "- " + word + "\n  " + word + "\n",
		"| " + twoWords + " |":            "| " + twoWords + " |\n",
		"```lua\n" + twoWords + " x\n```": "    " + twoWords + " x\n",
	} {
		if actual := wrapParagraphs(doc); actual != expected {
			t.Errorf("wrapParagraphs(%q) = %q, expected %q", doc, actual, expected)
		}
	}
}
