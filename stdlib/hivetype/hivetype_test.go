package hivetype

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func TestParseRejectsInvalidNames(t *testing.T) {
	for name, expected := range map[string]string{
		"":                           "expected a Hive type, but found end of input",
		"long":                       `expected a Hive type, but found "long"`,
		"int int":                    "expected the end of the type",
		"decimal(39,2)":              "a precision from 1 to 38",
		"decimal(5,6)":               "a scale from 0 to 5",
		"varchar":                    `expected "("`,
		"array<int":                  `expected ">"`,
		"map<array<int>,int>":        "a scalar type for the key",
		"struct<a:int,A:int>":        "a unique field name",
		"struct<>":                   "a unique field name",
		strings.Repeat("array<", 99): "levels of nesting",
	} {
		if _, err := Parse(name); err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("Parse(%q) returned error %v; expected %q", name, err, expected)
		}
	}
}

func TestConvert(t *testing.T) {
	// Each case is a type name, a JSON value, and the expected JSON or a substring of the expected error.
	for _, c := range [][3]string{
		{"boolean", `"TRUE"`, `true`},
		{"boolean", `1`, "1 does not fit boolean: it is neither"},
		{"tinyint", `-128`, `-128`},
		{"tinyint", `128`, "out of range"},
		{"INT", `"12.0"`, `12`},
		{"int", `1.5`, "not an integer"},
		{"int", `""`, "not a number"},
		{"int", `[1]`, "scalar"},
		{"int", `null`, `null`},
		{"bigint", `"-9223372036854775808"`, `-9223372036854775808`},
		{"bigint", `"9223372036854775808"`, "64 bits"},
		{"bigint", `1e18`, "may have been rounded"},
		{"float", `0.1`, `0.1`},
		{"float", `16777217`, "would be rounded"},
		{"float", `1e39`, "out of range"},
		{"double precision", `"0.10000000000000001"`, `0.1`},
		{"double", `"0.00"`, `0`},
		{"double", `"9007199254740993"`, "would be rounded"},
		{"double", `"1e-999"`, "would be rounded"},
		{"decimal(12, 2)", `5.5`, `5.50`},
		{"decimal(2,2)", `"-5e-2"`, `-0.05`},
		{"decimal(2,2)", `"-0"`, `0.00`},
		{"decimal", `"1234567890"`, `1234567890`},
		{"decimal(12,2)", `0.125`, "would be rounded"},
		{"decimal(4,2)", `100`, "out of range"},
		{"string", `{"a":[1]}`, `"{\"a\":[1]}"`},
		{"varchar(2)", `"éé"`, `"éé"`},
		{"char(2)", `100`, "3 characters"},
		{"date", `86400000`, `"1970-01-02"`},
		{"date", `20240101`, "time of day"},
		{"date", `"2023-02-29"`, "valid date"},
		{"timestamp", `"2024-03-10T02:30:00.500000000+01"`, `"2024-03-10 01:30:00.5"`},
		{"timestamp", `-1`, `"1969-12-31 23:59:59.999"`},
		{"timestamp", `"2024-03-10 02:30:00.0000001"`, "finer than a microsecond"},
		{"timestamp", `1712000000123456`, "out of range"},
		{"timestamp with local time zone", `"2024-03-10 02:30:00Z"`, `"2024-03-10T02:30:00Z"`},
		{"timestamp with local time zone", `"2024-03-10 02:30:00"`, "no offset"},
		{"array<int>", `{}`, `[]`},
		{"array<int>", `["1",null,"x"]`, `item 3 of array<int>: "x" does not fit int`},
		{"array<int>", `{"a":1}`, "not a list"},
		{"array<int>", `1`, "not a table"},
		{"map<int,string>", `[5,null,7]`, `{"1":"5","3":"7"}`},
		{"map<int,int>", `{"1":1,"01":2}`, "equals another key"},
		{"struct<a:int,`b c`:date>", `{"A":"1"}`, `{"a":1,"b c":null}`},
		{"struct<a:int>", `{"b":1}`, "not a field"},
	} {
		parsed, err := Parse(c[0])
		if err != nil {
			t.Fatalf("Parse(%q) returned error %v; expected nil", c[0], err)
		}
		value, err := lua.ParseJSON(c[1], false)
		if err != nil {
			t.Fatalf("ParseJSON(%q) returned error %v; expected nil", c[1], err)
		}
		converted, err := parsed.Convert(value)
		actual, _ := lua.AppendJSON(nil, converted)
		_, jsonErr := lua.ParseJSON(c[2], false)
		if jsonErr == nil && (err != nil || string(actual) != c[2]) ||
			jsonErr != nil && (err == nil || !strings.Contains(diag.Render(err), c[2])) {
			t.Errorf("Convert(%s) to %s returned %s, error %v; expected %s", c[1], c[0], actual, err, c[2])
		}
	}
}
