package stdlib

import (
	"errors"
	"strings"

	"github.com/hferry/hferry/lua"
)

func init() {
	registerModule(&Module{
		Name: "json",
		Doc: "JSON encoding and decoding, with the same rules as JSON Lines input. The maximum nesting depth " +
			"is 1,000.",
		Constants: []Constant{{
			Name: "json.null",
			Doc: "A null that is not nil. It is produced under `keep_null`, it encodes as `null`, and putting it " +
				"deletes the column.",
			Type:  "userdata",
			Value: func(*lua.VM) lua.Value { return lua.NullValue },
		}},
		Funcs: []Func{{
			Name: "json.decode",
			Doc: "Decodes one value. An integer past 2^53, or any other number that does not round-trip through a " +
				"double, becomes its exact text. A null is nil, or `json.null` if options has `keep_null = true`. " +
				"An object keeps its key order, and a duplicate key is an error.",
			Params:  parseParams("text string", "options? { keep_null?: boolean }"),
			Returns: parseParams("value any"),
			Examples: []Example{
				{Lua: `json.decode('{"id": 9007199254740993}').id`, Expected: "9007199254740993"},
				{Lua: `json.decode('[null]', { keep_null = true })[1] == json.null`, Expected: "true"},
				{Lua: `json.decode('{"a": }')`, Err: "invalid JSON at byte 7"},
			},
			Call: decodeJSON,
		}, {
			Name: "json.encode",
			Doc: "Encodes a value or a row on one line, with keys in the order of `pairs`. A list is an array, and " +
				"any other table an object, as an empty one is unless it came from an array or `json.list`. Text is " +
				"a string, except that a number which JSON, Parquet or `bytes.to_long` gave as its exact text stays " +
				"a number until it is changed or passed to `tostring`. NaN, infinity, functions, cycles and invalid " +
				"UTF-8 are errors. An object from JSON or Parquet keeps the null members that the script has not set.",
			Params:  parseParams("value any"),
			Returns: parseParams("text string"),
			Examples: []Example{
				{
					Lua:      `json.encode({ id = 7, tags = { "a", "b" }, note = json.null })`,
					Expected: `{"id":7,"tags":["a","b"],"note":null}`,
				},
				{Lua: `json.encode("\xFF")`, Err: "not UTF-8"},
				{Lua: `json.encode(json.decode('[9007199254740993, "7"]'))`, Expected: `[9007199254740993,"7"]`},
			},
			Call: encodeJSON,
		}, {
			Name:     "json.list",
			Doc:      "Returns a new, empty table that encodes as an array even while it is empty.",
			Returns:  parseParams("list table"),
			Examples: []Example{{Lua: `json.encode({ tags = json.list() })`, Expected: `{"tags":[]}`}},
			Call:     func(c *lua.Call) { c.Push(c.FromField(lua.Field{Kind: lua.List, Nested: &lua.Nested{}})) },
		}},
	})
}

var (
	jsonOptionNames = []string{"keep_null"}
	jsonParsers     = lua.NewSlot[lua.JSONParser]()
)

// jsonValueSize is the approximate number of bytes that the parser allocates for each value.
const jsonValueSize = 128

func decodeJSON(c *lua.Call) {
	text, parser := c.String(1), jsonParsers.Get(c.VM)
	parser.KeepNull = false
	forEachOption(c, 2, jsonOptionNames, func(_ string, value lua.Value) { parser.KeepNull = lua.Truthy(value) })
	c.Step(len(text) / 2)
	c.Alloc(len(text) + jsonValueSize*(strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, ":")))
	field, err := parser.Parse(text)
	if _, ok := errors.AsType[*lua.MemoryError](err); ok {
		c.Fatalf("%w", err)
	}
	if err != nil {
		c.ArgErrorf(1, "%w", err)
	}
	c.Push(c.FromField(field))
}

func encodeJSON(c *lua.Call) {
	field := c.ToLosslessField(c.Any(1))
	b, err := lua.AppendJSON(allocateBuffer(c, estimateJSONSize(c, &field)), field)
	if err != nil {
		c.ArgErrorf(1, "%w", err)
	}
	c.PushBuffer(b)
}

// estimateJSONSize returns an upper bound on the encoded size of field, which can far exceed its memory if it
// references one string many times.
func estimateJSONSize(c *lua.Call, field *lua.Field) int {
	c.Step(1 + len(field.Text)/scannedBytesPerStep)
	if field.Kind == lua.Number {
		return len(`"-1.2345678901234567e-308",`)
	}
	size := len(`"false",`) + len(field.Text)
	for _, b := range viewAsBytes(field.Text) {
		if b < ' ' || b == '"' || b == '\\' {
			size += len(`u0000`)
		}
	}
	if field.Nested != nil {
		for _, fields := range [...][]lua.Field{field.Nested.Keys, field.Nested.Values} {
			for i := range fields {
				size += estimateJSONSize(c, &fields[i])
			}
		}
	}
	return size
}
