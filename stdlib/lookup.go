package stdlib

import "github.com/hferry/hferry/lua"

func init() {
	registerModule(&Module{
		Name: "lookup",
		Doc: "Lookup files (side inputs), read once and shared by all workers. Call these at the top level. The " +
			"tables that they return are read-only.",
		Funcs: []Func{{
			Name: "lookup.load",
			Doc: "Reads any input into a map from the text of its key column to its row, and returns nil for any " +
				"other key. A number finds the key that `put` would write for it. `#` counts the keys, and `pairs` " +
				"iterates in input order.\n\n" +
				"If `key` is a list of columns, index the map with a list: `prices[{ row.shop, row.item }]`.\n\n" +
				"`options` takes the keys of `input`. With `many = true`, each value is the list of all rows that " +
				"have the key, in input order.",
			Params:   parseParams("path string", "key string|string[]", "options? table"),
			Returns:  parseParams("rows table<string|number|table, table>"),
			Examples: []Example{{Lua: `lookup.load("countries.csv", "code")["FR"].name`, Expected: "France"}},
			Call:     loadLookup,
		}, {
			Name:     "lookup.lines",
			Doc:      "Reads a text file into a list of its lines, without their endings.",
			Params:   parseParams("path string"),
			Returns:  parseParams("lines string[]"),
			Examples: []Example{{Lua: `lookup.lines("countries.csv")[1]`, Expected: "code,name"}},
			Call: func(c *lua.Call) {
				lines, err := getJobVM(c).host.Lines(c.String(1))
				if err != nil {
					c.Fatalf("%w", err)
				}
				vm := c.VM
				getLine := func(i int) lua.Value { return vm.Text(lines[i]) }
				c.Push(c.NewView(&listView{vm: vm, length: len(lines), getItem: getLine}).Value())
			},
		}},
	})
}

func loadLookup(c *lua.Call) {
	path := c.String(1)
	view := &lookupView{vm: c.VM}
	var options LookupOptions
	if _, isList := lua.AsTable(c.Arg(2)); isList {
		options.KeyColumns = setting{c, "lookup.load", "key", c.Arg(2)}.readNames()
		view.keyLength = len(options.KeyColumns)
	} else {
		options.KeyColumns = []string{c.String(2)}
	}
	if !lua.IsNil(c.Arg(3)) {
		readers := options.buildReaders()
		readers["many"] = func(s setting) { options.Many = s.readBool() }
		setting{c, "lookup.load", "options", c.Arg(3)}.readFields(readers)
	}
	var err error
	if view.rows, err = getJobVM(c).host.Lookup(path, options); err != nil {
		c.Fatalf("%w", err)
	}
	if options.Many {
		view.multiRows = view.rows.(MultiLookup)
	}
	c.Push(c.NewView(view).Value())
}
