package lua

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hferry/hferry/lua/diag"
)

func TestJSONRoundTrip(t *testing.T) {
	for text, expected := range map[string]string{
		` {"b": 1, "a": [true, false, null, {}], "": []} `: `{"b":1,"a":[true,false,null,{}],"":[]}`,
		`"\u00e9\ud83d\ude00\n\/\u0000\"\ufffd"`:           "\"é😀\\n/\\u0000\\\"\uFFFD\"",
		`[9007199254740992,9007199254740993]`:              `[9007199254740992,9007199254740993]`,
		`[-9007199254740993,10000000000000000000000,1e22]`: `[-9007199254740993,10000000000000000000000,1e+22]`,
		`[18446744073709551617,-0,1.50,1e2,0.1,0e999]`:     `[18446744073709551617,-0,1.5,100,0.1,0]`,
		`[0.10000000000000001,1e400,1e-400,4.9e-324]`:      `[0.10000000000000001,1e400,1e-400,4.9e-324]`,
		`[0.30000000000000004,9007199254740993.0,1.5e-7]`:  `[0.30000000000000004,9007199254740993.0,1.5e-07]`,
		`[{"a":1,"b":2},{"a":3},{"a":4,"c":5},{"b":6},{}]`: `[{"a":1,"b":2},{"a":3},{"a":4,"c":5},{"b":6},{}]`,
	} {
		value, err := ParseJSON(text, false)
		actual, appendErr := AppendJSON(nil, value)
		if err != nil || appendErr != nil || string(actual) != expected {
			t.Errorf(
				"round trip of %s returned %s, ParseJSON error %v, AppendJSON error %v; expected %s",
				text,
				actual,
				err,
				appendErr,
				expected,
			)
		}
	}
}

func TestJSONNullAndBytes(t *testing.T) {
	for keepNull, expected := range map[bool]Kind{false: Nil, true: Null} {
		value, err := ParseJSON("[null,\"\xff\"]", keepNull)
		if err != nil || value.Nested.Values[0].Kind != expected || value.Nested.Values[1].Text != "\xff" {
			t.Errorf("ParseJSON(keepNull=%v) returned %+v, error %v; expected first kind %v",
				keepNull, value.Nested, err, expected)
		}
	}
}

func TestParseJSONErrors(t *testing.T) {
	for text, expected := range map[string]string{
		``:                              "expected a value, but found end of input",
		`{"a":1,}`:                      "byte 8: expected a key",
		`[1,]`:                          "expected a value",
		`[1 2]`:                         "expected a comma or ]",
		`{"a":1}{}`:                     "expected end of input",
		`007`:                           "leading zero",
		`1.`:                            "expected a digit",
		`NaN`:                           "expected a value",
		"\"a\tb\"":                      "control character",
		`"C:\temp\x"`:                   "expected an escape",
		`"\ud83d x"`:                    `unpaired surrogate \ud83d`,
		`{"a":1,"\u0061":2}`:            `duplicate object key "a"`,
		`[{"a":1,"b":2},{"a":1,"a":2}]`: `duplicate object key "a"`,
		strings.Repeat("[", 1001):       "nested more than 1000 levels deep",
	} {
		if _, err := ParseJSON(text, false); err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("ParseJSON(%.30q) returned error %v, expected %q", text, err, expected)
		}
	}
}

func TestAppendJSONErrors(t *testing.T) {
	duplicateKeys := &Nested{
		Keys:   []Field{{Kind: Number, Number: 1}, {Kind: String, Text: "1"}},
		Values: make([]Field, 2),
	}
	for expected, value := range map[string]Field{
		"cannot encode NaN":             {Kind: Number, Number: math.NaN()},
		"not UTF-8":                     {Kind: String, Text: "\xff"},
		`duplicate JSON object key "1"`: {Kind: Map, Nested: duplicateKeys},
	} {
		if _, err := AppendJSON(nil, value); err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("AppendJSON(%+v) returned error %v, expected %q", value, err, expected)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a":[1,-2.5e3,"\u00e9\ud83d\ude00",null,{"a":true,"b":false}],"b":12345678901234567890}`)
	f.Fuzz(func(t *testing.T, text string) {
		value, err := ParseJSON(text, true)
		if err != nil {
			isStricterCheck := strings.Contains(diag.Render(err), "duplicate") ||
				strings.Contains(diag.Render(err), "surrogate") ||
				strings.Contains(diag.Render(err), "nested")
			if json.Valid([]byte(text)) && !isStricterCheck {
				t.Fatalf("ParseJSON(%q) returned error %v for valid JSON", text, err)
			}
			return
		}
		if !json.Valid([]byte(text)) {
			t.Fatalf("ParseJSON(%q) succeeded, expected a syntax error", text)
		}
		if !utf8.ValidString(text) {
			return
		}
		encoded, err := AppendJSON(nil, value)
		reparsed, reparseErr := ParseJSON(string(encoded), true)
		if err != nil || reparseErr != nil ||
			!reflect.DeepEqual(value, reparsed) && !strings.Contains(string(encoded), "[]") &&
				!strings.Contains(string(encoded), "{}") {
			t.Fatalf("%s does not round-trip: AppendJSON error %v, ParseJSON error %v", encoded, err, reparseErr)
		}
		var expected string
		if json.Unmarshal([]byte(text), &expected) == nil && value.Text != expected {
			t.Fatalf("ParseJSON(%q) returned %q, expected %q", text, value.Text, expected)
		}
	})
}

func TestAppendJSONEscapes(t *testing.T) {
	const expected = `"\u0008\u000c\u001f\n\r\t\"\\/<` + "\x7f\u2028\""
	actual, err := AppendJSON(nil, Field{Kind: String, Text: "\b\f\x1f\n\r\t\"\\/<\x7f\u2028"})
	if err != nil || string(actual) != expected {
		t.Errorf("AppendJSON returned %s, error %v; expected %s", actual, err, expected)
	}
}

func TestJSONRoundTripThroughTable(t *testing.T) {
	for _, text := range []string{`[]`, `{}`, `[1,null,3,null]`, `{"z":[{}],"a":9007199254740993,"s":"1"}`} {
		field, err := ParseJSON(text, false)
		if err != nil {
			t.Fatalf("ParseJSON(%q) returned error %v", text, err)
		}
		runInVM(t, func(c *Call) { field = c.ToField(c.FromField(field)) })
		if actual, err := AppendJSON(nil, field); err != nil || string(actual) != text {
			t.Errorf("AppendJSON returned %s, error %v; expected %s", actual, err, text)
		}
	}
}
