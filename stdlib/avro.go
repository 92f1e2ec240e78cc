package stdlib

import (
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec/avro"
)

var (
	avroFormat      = &schemaFormat{name: "avro", decodeOptions: []string{"keep_null"}}
	avroSchemas     = newCompiler(16, avro.Compile)
	avroSchemaFiles = lua.NewSlot[map[string]*avro.Schema]()
)

func init() {
	registerModule(&Module{
		Name: "avro",
		Doc: "Cell values in Avro's binary encoding, with no header. Compile the writer's schema at the top level, " +
			"and call `schema:encode(value)` and `schema:decode(bytes)` in `map`.\n\n" +
			"Values are as from Parquet: null is nil, a decimal or a long past 2^53 is exact text, and a date, " +
			"time, timestamp or duration is ISO 8601. An enum is its symbol. In a union of several records or maps, " +
			"each is wrapped in its name, as in `{ [\"shop.Refund\"] = record }`.\n\n" +
			"Corrupt bytes are an error, as is a value that is nested over 100 deep or needs over 128 MiB of memory " +
			"(in decoding, also over 16 MiB plus 4 KiB for each byte).",
		Funcs: []Func{{
			Name:     "avro.load",
			Doc:      "Compiles a schema file, whose path is resolved like that of a lookup file.",
			Params:   parseParams("path string"),
			Returns:  parseParams("schema table"),
			Examples: []Example{{Lua: `avro.load("point.avsc"):encode({ x = 1, y = -1 })`, Expected: `\x02\x01`}},
			Call: func(c *lua.Call) {
				avroFormat.pushSchema(c, loadSchemaFile(c, avroSchemaFiles, avro.Compile))
			},
		}, {
			Name:    "avro.schema",
			Doc:     "Compiles a schema from its JSON text.",
			Params:  parseParams("text string"),
			Returns: parseParams("schema table"),
			Examples: []Example{
				{Lua: `avro.schema('["null", "string"]'):encode("ab")`, Expected: `\x02\x04ab`},
				{Lua: `avro.schema('"integer"')`, Err: "invalid Avro schema"},
			},
			Call: func(c *lua.Call) { avroFormat.pushSchema(c, avroSchemas.compileArg(c, 1)) },
		}, avroFormat.declareMethod(Func{
			Name: "avro.encode",
			Doc: "Encodes a value or a row. An unknown field is an error, as is a value that would be rounded or " +
				"truncated. Map keys are sorted, so equal values give equal bytes.\n\n" +
				"- A nil field is null if its type allows that, and otherwise its default.\n" +
				"- A number or a boolean may be text, and a timestamp may be a number of milliseconds.\n" +
				"- A union takes the first branch that holds the value, preferring the value's own Lua type. `{ " +
				"long = 7 }` names the branch.",
			Params:  parseParams("schema table", "value any"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `avro.encode(avro.load("point.avsc"), { x = "3", y = 4 })`, Expected: `\x06\x08`},
				{Lua: `avro.load("point.avsc"):encode({ x = 1, y = 2, z = 3 })`, Err: `Point has no field "z"`},
			},
			Call: avroFormat.encodeValue,
		}), avroFormat.declareMethod(Func{
			Name: "avro.decode",
			Doc: "Decodes one value, which must span all the bytes. With `keep_null = true` a null is `json.null`, " +
				"so that a map keeps its key.",
			Params:  parseParams("schema table", "bytes string", "options? { keep_null?: boolean }"),
			Returns: parseParams("value any"),
			Examples: []Example{
				{Lua: `avro.load("point.avsc"):decode("\2\1").y`, Expected: "-1"},
				{Lua: `avro.load("point.avsc"):decode("\2")`, Err: "field y: an integer is truncated"},
			},
			Call: avroFormat.decodeValue,
		})},
	})
}
