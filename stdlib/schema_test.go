package stdlib

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/avro"
)

func (h *countriesHost) ReadFile(path string) (string, error) {
	contents, err := os.ReadFile(filepath.Join("testdata", path))
	return string(contents), err
}

// loadSchemas defines schemas, and samples that decoding returns unchanged.
const loadSchemas = `
local avro, protobuf = require "avro", require "protobuf"
local avro_order, proto_order = avro.load("order.avsc"), protobuf.load("shop.desc", "shop.Order")
local reading = protobuf.load("shop.desc", "legacy.Reading")
local sample_avro_order = json.decode([[{"id": -9223372036854775808, "note": null,
  "count": 1, "weight": 0.1, "ratio": 1e-300,
  "urgent": true, "state": "PAID", "price": 1234567890123456789012345678.90, "refund": -0.05, "day": "1969-12-31",
  "created": "2024-03-05T14:07:00.123456Z", "tags": ["a", ""], "stock": {"k": -7}, "parent": null}]])
local sample_proto_order = {
  id = json.decode("-9223372036854775808"), serial = json.decode("18446744073709551615"), delta = -3,
  hash = json.decode("9007199254740993"), weight = 0.1, price = 1e-300, urgent = true, note = "", token = "\0\1",
  state = "PAID", items = { { sku = "é", count = -1 } }, sizes = { 1, 300 }, stock = { b = 0 },
  labels = { [-1] = "one" }, created = "1969-12-31T23:59:59.123456789Z", iban = "X",
}
local function round_trip(schema, value, options)
  if type(schema) == "string" then schema = avro.schema(schema) end
  return json.encode(schema:decode(schema:encode(value), options))
end
local function logical(base, name) return ('{"type": "%s", "logicalType": "%s"}'):format(base, name) end
local function record(fields) return '{"type": "record", "name": "R", "fields": [' .. fields .. ']}' end
`

func checkSchemaExamples(t *testing.T, prefix string, examples []Example) {
	t.Helper()
	for _, example := range examples {
		checkExample(t, loadSchemas+prefix, example)
	}
}

func TestAvroEncodingAgreesWithTheLibrary(t *testing.T) {
	const durationType = `{"type": "fixed", "name": "D", "size": 12, "logicalType": "duration"}`
	formatLogical := func(base, name string) string {
		return fmt.Sprintf(`{"type": %q, "logicalType": %q}`, base, name)
	}
	for _, c := range []struct {
		schema, decoded string
		libraryValue    any
	}{
		{formatLogical("int", "time-millis"), `"14:07:00.25"`, 50820250},
		{formatLogical("long", "time-micros"), `"00:00:00.000001"`, 1},
		{formatLogical("int", "date"), `"+5881580-07-11"`, 1<<31 - 1},
		{formatLogical("long", "timestamp-millis"), `"-292275055-05-16T16:47:04.192Z"`, -1 << 63},
		{formatLogical("long", "timestamp-nanos"), `"2262-04-11T23:47:16.854775807Z"`, 1<<63 - 1},
		{formatLogical("long", "local-timestamp-micros"), `"1969-12-31T23:59:59.999999"`, -1},
		{formatLogical("bytes", "big-decimal"), `-12.25`, "-12.25"},
		{formatLogical("long", "unknown"), `7`, 7},
		{`{"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}`, `"00112233-4455-6677-8899-aabbccddeeff"`,
			"00112233-4455-6677-8899-aabbccddeeff"},
		{durationType, `"P1M2DT3.5S"`, avro.Duration{Months: 1, Days: 2, Milliseconds: 3500}},
		{`{"type": "array", "items": ["null", "long"]}`, `[null,1,null]`, []any{nil, 1, nil}},
		{`{"type": "array", "items": "int"}`, `[]`, []int{}},
		{`["int", "string"]`, `"5"`, "5"},
		{`["string", "int", "long"]`, `9007199254740993`, 9007199254740993},
		{`["float", "double"]`, `0.123456789012`, 0.123456789012},
	} {
		encoded, err := avro.MustParse(c.schema).Encode(c.libraryValue)
		if err != nil {
			t.Fatal(err)
		}
		expectedHex := hex.EncodeToString(encoded)
		checkSchemaExamples(t, fmt.Sprintf("local schema = avro.schema(%q)\n", c.schema), []Example{
			{Lua: fmt.Sprintf("bytes.hex(schema:encode(json.decode(%q)))", c.decoded), Expected: expectedHex},
			{Lua: fmt.Sprintf("json.encode(schema:decode(bytes.from_hex(%q)))", expectedHex), Expected: c.decoded},
		})
	}
}

func TestAvroValues(t *testing.T) {
	const prefix = `
local events = avro.schema([[["null",
  {"type": "record", "name": "a.Created", "fields": [{"name": "id", "type": "int"}]},
  {"type": "record", "name": "a.Deleted", "fields": [{"name": "id", "type": "long"}]}] ]])
local counts = avro.schema('{"type": "map", "values": ["null", "int"]}')
local money = '{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}'
local millis = logical("long", "timestamp-millis")
`
	checkSchemaExamples(t, prefix, []Example{
		{Lua: `counts:encode({ b = 1, a = 2 }) == counts:encode({ a = 2, b = 1 })`, Expected: "true"},
		{Lua: `round_trip(counts, { a = json.null }, { keep_null = true })`, Expected: `{"a":null}`},
		{Lua: `counts:decode("\1\8\2a\2\6\0").a`, Expected: "3"}, // a block with an explicit byte size
		{Lua: `round_trip(events, { ["a.Deleted"] = { id = 1 } })`, Expected: `{"a.Deleted":{"id":1}}`},
		{Lua: `round_trip(events, { id = 2^40 })`, Expected: `{"a.Deleted":{"id":1099511627776}}`},
		{Lua: `events:encode({ id = 1 })`, Err: "fits both a.Created and a.Deleted"},
		{Lua: `avro.schema('["int", "long"]'):encode({ long = 1 })`, Expected: `\x02\x02`},
		{Lua: `round_trip(record('{"name": "a", "type": ["int", "null"], "default": 1}'), {})`, Expected: `{"a":null}`},
		{
			Lua:      `round_trip(record('{"name": "a", "type": ' .. money .. ', "default": "d"}'), {})`,
			Expected: `{"a":1.00}`,
		},
		{Lua: `round_trip(money, 19.9), round_trip('"double"', "0.10000000000000001")`, Expected: "19.90, 0.1"},
		{Lua: `round_trip(millis, 1500)`, Expected: `"1970-01-01T00:00:01.5Z"`},
		{Lua: `round_trip(millis, "2024-03-05 14:07+01:00")`, Expected: `"2024-03-05T13:07:00Z"`},
		{Lua: `round_trip(money, "1.005")`, Err: "does not fit decimal(4,2)"},
		{Lua: `round_trip(money, 100)`, Err: "does not fit decimal(4,2)"},
		{Lua: `round_trip(millis, "2024-03-05T14:07:00.0001Z")`, Err: "finer than"},
		{Lua: `round_trip(millis, 1709647620123456)`, Err: "outside the years"},
		{Lua: `round_trip(logical("long", "timestamp-nanos"), "2263-01-01")`, Err: "outside the range"},
		{Lua: `round_trip(logical("long", "local-timestamp-millis"), "2024-03-05T00:00Z")`, Err: "has a zone"},
		{Lua: `round_trip(logical("int", "date"), 19787)`, Err: "has a time of day"},
		{Lua: `round_trip('"float"', 0.123456789)`, Err: "would be rounded"},
		{Lua: `round_trip('"float"', 1e-60)`, Err: "would be rounded"},
		{Lua: `round_trip('"double"', "9007199254740993")`, Err: "would be rounded"},
		{Lua: `round_trip('"int"', 2^31)`, Err: "does not fit"},
		{Lua: `round_trip('"long"', 2^53 + 2)`, Err: "rounded"},
		{Lua: `round_trip('"string"', "\255")`, Err: "not UTF-8"},
		{Lua: `round_trip('{"type": "array", "items": "int"}', { a = 1 })`, Err: "list expected"},
		{Lua: `counts:encode({ [1] = 1, ["1"] = 2 })`, Err: "twice"},
		{Lua: `avro_order:encode({})`, Err: "field id: number expected, got nil"},
		{Lua: `counts.encode({})`, Err: "avro schema expected"},
		{Lua: `avro.encode(proto_order, {})`, Err: "avro schema expected"},
		{Lua: `counts:encode({}, 1)`, Err: "too many arguments"},
	})
}

func TestProtobufValues(t *testing.T) {
	checkSchemaExamples(t, "", []Example{
		{Lua: `proto_order:decode("").id, proto_order:decode("").state`, Expected: "0, NEW"},
		{Lua: `proto_order:decode("").note`, Expected: "nil"},
		{Lua: `proto_order:decode(proto_order:encode({ labels = { "a", "b" } })).labels[2]`, Expected: "b"},
		{Lua: `proto_order:decode(proto_order:encode({ state = 9 })).state`, Expected: "9"},
		{
			Lua:      `proto_order:encode({ stock = { b = 1, a = 2 } })`,
			Expected: `j\x05\x0A\x01a\x10\x02j\x05\x0A\x01b\x10\x01`,
		},
		{Lua: `proto_order:decode("\248\7\1\8\2", { ignore_unknown = true }).id`, Expected: "2"},
		{
			Lua:      `round_trip(reading, { name = "a", sample = { { value = 1 } } })`,
			Expected: `{"name":"a","sample":[{"value":1}]}`,
		},
		{Lua: `reading:encode({})`, Err: "required field"},
		{Lua: `reading:decode("")`, Err: "required field"},
		{Lua: `reading:encode({ name = "a", unit = 2 })`, Err: "has no symbol 2"},
		{Lua: `proto_order:encode({ card = "a", iban = "b" })`, Err: "oneof payment"},
		{
			Lua: `proto_order:encode({ items = { {}, { cont = 1 } } })`,
			Err: `field items[2]: shop.Order.Item has no field "cont"`,
		},
		{Lua: `proto_order:encode({ sizes = { 1, json.null } })`, Err: "field sizes[2]: number expected, got nil"},
		{Lua: `proto_order:encode({ serial = -1 })`, Err: "does not fit"},
		{Lua: `proto_order:encode({ created = "0000-01-01" })`, Err: "years 1 to 9999"},
	})
}

func TestCorruptCellsAreCatchableErrors(t *testing.T) {
	const prefix = `
local nulls = avro.schema('{"type": "array", "items": "null"}')
local function nest(depth)
  local encoded = ""
  for _ = 1, depth do encoded = "\130\1" .. bytes.varint(#encoded) .. encoded end
  return encoded
end
`
	for expression, message := range map[string]string{
		`nulls, bytes.zigzag("9223372036854775807")`:                        "needs more than 16 MiB",
		`nulls, bytes.zigzag("-9223372036854775808") .. "\0"`:               "needs more than 16 MiB",
		`nulls, bytes.zigzag(100000):rep(1000)`:                             "needs more than 27 MiB",
		`nulls, "\0\0"`:                                                     "ends after 1 of 2 bytes",
		`avro.schema('"bytes"'), bytes.zigzag(2^40)`:                        "but 0 remain",
		`avro.schema('"int"'), bytes.zigzag(2^31)`:                          "does not fit in 32 bits",
		`avro.schema('"boolean"'), "\2"`:                                    "invalid boolean",
		`avro.schema('["null"]'), "\2"`:                                     "out of range",
		`avro.schema('{"type":"map","values":"null"}'), "\4\0\0\0"`:         "twice",
		`avro.schema(record('{"name":"r","type":["R"]}')), ("\0"):rep(999)`: "nested more than 100 deep",
		`proto_order, nest(200)`:                                            "nested more than 100 deep",
		`proto_order, ("\90\0"):rep(400000)`:                                "needs more than 128 MiB",
		`proto_order, "\10\0"`:                                              "wire type 2 is invalid",
		`proto_order, "\24" .. bytes.varint(2^32)`:                          "does not fit in sint32",
		`proto_order, "\98\5" .. bytes.varint(2^31)`:                        "does not fit in int32",
		`proto_order, "\66\127a"`:                                           "invalid wire format",
		`reading, "\10\1\255"`:                                              "not UTF-8",
	} {
		source := fmt.Sprintf(`local ok, message = pcall(function(s, encoded) s:decode(encoded) end, %s)
			assert(not ok and message:find(%q, 1, true), message)`, expression, message)
		if _, _, err := startWithModules(t, loadSchemas+prefix+source); err != nil {
			t.Errorf("decode(%s) failed the assertion: %v; expected %q", expression, err, message)
		}
	}
}

// A Go panic, or an exceeded step or memory limit, would not be caught by pcall.
func TestMutatedCellsDecodeOrFail(t *testing.T) {
	printed := collectPrintedLines(t, loadSchemas+`
for schema, sample in pairs({ [avro_order] = sample_avro_order, [proto_order] = sample_proto_order }) do
  local encoded, failures = schema:encode(sample), 0
  for i = 1, #encoded do
    for _, replacement in ipairs({ "", "\0", "\1", "\2", "\127", "\128", "\255", ("\255"):rep(9) .. "\1" }) do
      local ok, result = pcall(schema.decode, schema, encoded:sub(1, i - 1) .. replacement .. encoded:sub(i + 1))
      assert(ok or result:find("cannot decode"), result)
      failures = failures + (ok and 0 or 1)
    end
  end
  print(failures > #encoded)
end`)
	if fmt.Sprint(printed) != "[true true]" {
		t.Errorf(
			"script printed %v for `failures > #encoded` after decoding corrupt data; expected [true true]",
			printed,
		)
	}
}
