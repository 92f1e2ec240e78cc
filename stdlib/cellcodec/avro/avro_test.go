package avro

import (
	"testing"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

func newBudget() *cellcodec.Budget { return cellcodec.NewEncodeBudget(func(int) {}) }

func TestEncodingMatchesSpecificationExamples(t *testing.T) {
	const recordSchema = `{"type": "record", "name": "test",
		"fields": [{"name": "a", "type": "long"}, {"name": "b", "type": "string"}]}`
	for _, c := range []struct{ schema, json, encoded string }{
		{`"long"`, `-64`, "\x7f"},
		{`"long"`, `64`, "\x80\x01"},
		{recordSchema, `{"a":27,"b":"foo"}`, "\x36\x06foo"},
		{`{"type": "array", "items": "long"}`, `[3,27]`, "\x04\x06\x36\x00"},
		{`["null", "string"]`, `"a"`, "\x02\x02a"},
	} {
		schema, err := Compile(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		value, err := lua.ParseJSON(c.json, false)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := schema.Encode(nil, value, newBudget()); err != nil || string(actual) != c.encoded {
			t.Errorf("Encode(%s) returned %q, error %v; expected %q", c.json, actual, err, c.encoded)
		}
		decoded, err := schema.Decode(c.encoded, cellcodec.DecodeOptions{}, newBudget())
		if actual, _ := lua.AppendJSON(nil, decoded); err != nil || string(actual) != c.json {
			t.Errorf("Decode(%q) returned %s, error %v; expected %s", c.encoded, actual, err, c.json)
		}
		for _, corrupt := range []string{c.encoded[:len(c.encoded)-1], c.encoded + "\x00"} {
			if _, err := schema.Decode(corrupt, cellcodec.DecodeOptions{}, newBudget()); err == nil {
				t.Errorf("Decode(%q) succeeded; expected an error for corrupt data", corrupt)
			}
		}
	}
}
