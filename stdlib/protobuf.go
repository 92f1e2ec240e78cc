package stdlib

import (
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec/protobuf"
)

var (
	protobufFormat     = &schemaFormat{name: "protobuf", decodeOptions: []string{"ignore_unknown"}}
	descriptorSets     = newCompiler(16, protobuf.ParseDescriptorSet)
	descriptorSetFiles = lua.NewSlot[map[string]*protobuf.DescriptorSet]()
)

func init() {
	const loadOrder = `protobuf.load("shop.desc", "shop.Order")`
	registerModule(&Module{
		Name: "protobuf",
		Doc: "Cell values in protobuf's binary encoding. Compile a message type at the top level, and call " +
			"`schema:encode(value)` and `schema:decode(bytes)` in `map`.\n\n" +
			"A message is a table with the field names of the `.proto` file. An integer past 2^53 is exact text, a " +
			"`google.protobuf.Timestamp` is ISO 8601, and an enum is its symbol, or its number if it has none. The " +
			"limits are those of `avro`.",
		Funcs: []Func{{
			Name: "protobuf.load",
			Doc: "Compiles the message type with the given full name from a descriptor set, whose path is resolved " +
				"like that of a lookup file. `protoc --include_imports --descriptor_set_out=shop.desc shop.proto` " +
				"writes one.",
			Params:  parseParams("path string", "message string"),
			Returns: parseParams("schema table"),
			Examples: []Example{
				{Lua: loadOrder + `:encode({ id = 150 })`, Expected: `\x08\x96\x01`},
				{Lua: `protobuf.load("shop.desc", "Order")`, Err: `has no message "Order"`},
			},
			Call: func(c *lua.Call) {
				pushMessageSchema(c, loadSchemaFile(c, descriptorSetFiles, protobuf.ParseDescriptorSet))
			},
		}, {
			Name:    "protobuf.schema",
			Doc:     "Compiles a message type as `protobuf.load` does, from the bytes of a descriptor set.",
			Params:  parseParams("descriptor_set string", "message string"),
			Returns: parseParams("schema table"),
			Examples: []Example{
				{Lua: `#protobuf.schema(bytes.from_base64("CggKAWEiAwoBTQ=="), "M"):encode({})`, Expected: "0"},
				{Lua: `protobuf.schema("message M {}", "M")`, Err: "invalid descriptor set"},
			},
			Call: func(c *lua.Call) { pushMessageSchema(c, descriptorSets.compileArg(c, 1)) },
		}, protobufFormat.declareMethod(Func{
			Name: "protobuf.encode",
			Doc: "Encodes a table or a row. An unknown field is an error, as are two fields of one oneof and a value " +
				"that would be rounded or truncated. A number or a boolean may be text, and a timestamp may be a " +
				"number of milliseconds. Equal values give equal bytes.",
			Params:  parseParams("schema table", "value table"),
			Returns: parseParams("bytes string"),
			Examples: []Example{
				{Lua: `protobuf.encode(` + loadOrder + `, { id = "7" })`, Expected: `\x08\x07`},
				{Lua: loadOrder + `:encode({ id = 1.5 })`, Err: "field id: 1.5 is not an integer"},
			},
			Call: protobufFormat.encodeValue,
		}), protobufFormat.declareMethod(Func{
			Name: "protobuf.decode",
			Doc: "Decodes one message. An unset field is nil if it tracks presence, and otherwise zero or empty. An " +
				"extension, or a field number that the type lacks, is an error unless options has `ignore_unknown = " +
				"true`.",
			Params:  parseParams("schema table", "bytes string", "options? { ignore_unknown?: boolean }"),
			Returns: parseParams("value table"),
			Examples: []Example{
				{Lua: loadOrder + `:decode("\8\7").id`, Expected: "7"},
				{Lua: loadOrder + `:decode("\248\7\1")`, Err: "shop.Order has no field number 127"},
			},
			Call: protobufFormat.decodeValue,
		})},
	})
}

// pushMessageSchema pushes the message type that the second argument names.
func pushMessageSchema(c *lua.Call, descriptorSet *protobuf.DescriptorSet) {
	schema, err := descriptorSet.FindMessage(c.String(2))
	if err != nil {
		c.ThrowArg(2, err)
	}
	protobufFormat.pushSchema(c, schema)
}
