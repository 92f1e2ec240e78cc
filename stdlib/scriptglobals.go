package stdlib

import "github.com/hferry/hferry/lua"

// The script assigns these globals. They are declared here for the reference and the language server.
func init() {
	unset := func(*lua.VM) lua.Value { return lua.NilValue }
	registerModule(&Module{
		Doc: "Globals that a script defines.",
		Constants: []Constant{{
			Name: "map", Type: "fun(row: table, input_name?: string)", Value: unset,
			Doc: "The function that is called with each row.\n\n" +
				"```lua\nfunction map(row)\n  put(row.id, \"info\", { name = row.name })\nend\n```\n\n" +
				"`row.name`, `row[\"Unit Price\"]` and `row[1]` read a column, and `pairs(row)` iterates over them " +
				"in order. A name that " +
				"the header or the schema lacks is an error, but in JSON Lines it is nil. A `lines` row has " +
				"`row.line`. A scanned row " +
				"has `row.key` and `row[\"family:qualifier\"]`, and `cells` iterates over its cells.\n\n" +
				"Unless `input.sequential` is set, state created at the top level is frozen (read-only) while " +
				"`map` runs.",
		}, {
			Name: "input", Type: Table, Value: unset,
			Doc: "How the input is read, as in `input = { format = \"csv\", separator = \";\" }`. A flag overrides " +
				"the corresponding setting.\n\n" +
				"- `format`: `csv`, `tsv`, `lines`, `jsonl` or `parquet`; by default from the file's name or " +
				"contents.\n" +
				"- `separator`, `quote`: any string; `quote = false` turns quoting off.\n" +
				"- `columns`: the names, for text with no header; for Parquet and scans, the columns to read.\n" +
				"- `header`: whether a header comes first, regardless of `columns`.\n" +
				"- `skip`, `comment`: the number of leading lines to skip; the prefix of lines to ignore.\n" +
				"- `skip_footer`: the number of lines to skip at the end of each file.\n" +
				"- `null`: the text that represents nil.\n" +
				"- `escapes`: `true` for the backslash escapes of a TSV export or a database dump, " +
				"`\"quoted\"` for Spark's CSV, " +
				"`false` if `\\N` is text.\n" +
				"- `keep_null`: a null arrives as `json.null`, and putting it deletes the column.\n" +
				"- `rest`: the last column takes the rest of the line.\n" +
				"- `charset`: a charset to convert to UTF-8; without one, bytes pass through.\n" +
				"- `start`, `stop`, `prefix`, `prefixes`: the row key range to scan; `stop` is exclusive, and " +
				"`prefixes` is a " +
				"list.\n" +
				"- `versions`, `raw`: the maximum number of versions; a raw scan, which includes delete markers " +
				"(tombstones).\n" +
				"- `time_range`: `{ from, to }` in milliseconds; `to` is exclusive.\n" +
				"- `filter`: a filter in the HBase shell's language.\n" +
				"- `sequential`: one worker maps the rows in order, so that `map` may keep state.",
		}, {
			Name: "inputs", Type: Table, Value: unset,
			Doc: "Named inputs, each with its own `input` settings, as in " +
				"`inputs = { calls = {}, ports = { separator = \";\" } }`. The command line names each argument, " +
				"as in `calls=calls.jsonl ports=ports.csv`, and `map(row, input_name)` gets the name.\n\n" +
				"Every name needs an argument. An argument without a name is an error, unless the script also sets " +
				"`input`: its rows then have a nil `input_name`, and the input flags apply to it alone. " +
				"`sequential` applies to the whole job, wherever it is set.",
		}, {
			Name: "output", Type: Table, Value: unset,
			Doc: "The output settings, as in `output = { table = \"shop:orders\" }`.\n\n" +
				"- `table`: the default for `--table`.\n" +
				"- `unique_keys`: fail, before the load, if two input rows put cells in the same row key and " +
				"family.\n" +
				"- `columns`: the header for `emit`.\n" +
				"- `types`: Hive types for some of `columns`, as in `{ id = \"bigint\", price = \"decimal(12,2)\" " +
				"}`. A value that " +
				"does not fit makes the row bad.\n" +
				"- `formulas`: `keep` or `escape` text that a spreadsheet would evaluate as a formula, which is " +
				"otherwise an error in a CSV export.\n" +
				"- `families`: for `--create` and for jobs with no cluster, as in `{ info = { compression = " +
				"\"zstd\" } }`. A family may set " +
				"`compression`, `encoding`, `bloom`, `block_size`, `versions` and `ttl` (seconds).",
		}},
	})
}
