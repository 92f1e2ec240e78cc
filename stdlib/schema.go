package stdlib

import (
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// A schemaFormat is a module that encodes cell values by a schema.
type schemaFormat struct {
	name          string
	decodeOptions []string
	// methods is filled by declareMethod, so that schema:encode(value) is MODULE.encode(schema, value).
	methods []Func
}

// A schemaView is a compiled schema as a script holds it: a read-only table of methods.
type schemaView struct {
	format  *schemaFormat
	codec   cellcodec.Codec
	methods map[string]lua.Value
}

func (v *schemaView) Len() int { return 0 }

func (v *schemaView) Next(lua.Value) (key, value lua.Value) { return lua.NilValue, lua.NilValue }

func (v *schemaView) Get(key lua.Value) lua.Value {
	name, _ := lua.AsString(key)
	if method, ok := v.methods[v.format.name+"."+name]; ok {
		return method
	}
	return lua.NilValue
}

// declareMethod makes f, whose first argument is a schema, a method of the format's schemas, and returns it.
func (format *schemaFormat) declareMethod(f Func) Func {
	format.methods = append(format.methods, f.addArityCheck())
	return f
}

func (format *schemaFormat) pushSchema(c *lua.Call, codec cellcodec.Codec) {
	view := &schemaView{format: format, codec: codec, methods: map[string]lua.Value{}}
	for _, f := range format.methods {
		view.methods[f.Name] = c.NewFunction(f.Name, f.Call)
	}
	c.Push(c.NewView(view).Value())
}

// loadSchemaFile compiles the file that the first argument names, once for each VM. An error ends the job, since it
// is not specific to a row.
func loadSchemaFile[T any](c *lua.Call, cache lua.Slot[map[string]T], compile func(string) (T, error)) T {
	path, schemasByPath := c.String(1), cache.Get(c.VM)
	contents, err := getJobVM(c).host.ReadFile(path)
	if err != nil {
		c.Fatalf("%w", err)
	}
	c.Step(len(contents)) // on a cache hit too, so that the charge is the same in all workers
	schema, ok := (*schemasByPath)[path]
	if ok {
		return schema
	}
	if schema, err = compile(contents); err != nil {
		c.Fatalf("%s: %w", lua.EscapeUnprintable(path), err)
	}
	if *schemasByPath == nil {
		*schemasByPath = map[string]T{}
	}
	(*schemasByPath)[strings.Clone(path)] = schema
	return schema
}

func (format *schemaFormat) readCodecArg(c *lua.Call) cellcodec.Codec {
	view, ok := lua.AsView[*schemaView](c.Arg(1))
	if !ok || view.format != format {
		c.Throw(diag.Errorf("%s schema expected, got %s", format.name, lua.TypeName(c.Arg(1))).
			WithHint("call a result of %s.load with a colon, as in schema:encode(value)", format.name))
	}
	return view.codec
}

// newAllocationCharger returns a function that counts a codec's allocations against c's memory and step limits.
func newAllocationCharger(c *lua.Call) func(bytes int) {
	return func(bytes int) {
		c.Step(bytes / scannedBytesPerStep)
		c.Alloc(bytes)
	}
}

func (format *schemaFormat) encodeValue(c *lua.Call) {
	codec, value := format.readCodecArg(c), c.ToOutputField(c.Any(2))
	encoded, err := codec.Encode(c.Buffer(), value, cellcodec.NewEncodeBudget(newAllocationCharger(c)))
	if err != nil {
		c.Errorf("cannot encode the %s value: %w", format.name, err)
	}
	c.PushBuffer(encoded)
}

func (format *schemaFormat) decodeValue(c *lua.Call) {
	codec := format.readCodecArg(c)
	data, ok := lua.AsString(c.Arg(2))
	if !ok {
		c.TypeError(2, "string")
	}
	var options cellcodec.DecodeOptions
	forEachOption(c, 3, format.decodeOptions, func(name string, value lua.Value) {
		if name == "keep_null" {
			options.KeepNull = lua.Truthy(value)
		} else {
			options.IgnoreUnknown = lua.Truthy(value)
		}
	})
	c.Step(len(data) / scannedBytesPerStep)
	value, err := codec.Decode(data, options, cellcodec.NewDecodeBudget(len(data), newAllocationCharger(c)))
	if err != nil {
		c.Errorf("cannot decode the %s value %s: %w", format.name, lua.Quote(data), err)
	}
	c.Push(c.FromField(value))
}
