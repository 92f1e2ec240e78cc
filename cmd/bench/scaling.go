package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A scalingCase is a workload with no baseline. It is timed at two sizes, to detect superlinear cost.
type scalingCase struct {
	name, description string
	size              int
	unit              string
	prepare           func(b *runner, inputSize int) command
}

func (b *runner) measureScalingCase(scaling scalingCase, size int) resourceUsage {
	return b.measureCommands(scaling.prepare(b, b.scaleRowCount(size)))
}

// newMapCommand returns a job over plain rows, with a script's top level and the body of its map.
func (b *runner) newMapCommand(topLevel, mapBody, input string, flags ...string) command {
	script := b.getPath("shape.lua")
	b.recordError(os.WriteFile(
		script,
		fmt.Appendf(
			nil,
			"input = require('behavior').input\n%s\nfunction map(row)\n%s\nend\n",
			topLevel,
			mapBody,
		),
		0o644,
	))
	return b.newHferryCommand(
		append(
			[]string{"run", script, input, "--lib", filepath.Dir(getJobPath("")), "--out", b.clearPath("out"),
				"--compression", "snappy"},
			flags...)...)
}

const (
	sixCells = `"info", { user = row.user, item = row.item, behavior = row.behavior, category = row.category, day = ` +
		`row.day, city = row.city })`
	plainPut = `put(row.id, ` + sixCells
)

func newScriptSetup(topLevel, mapBody string, flags ...string) func(*runner, int) command {
	return func(b *runner, inputSize int) command {
		return b.newMapCommand(topLevel, mapBody, b.ensurePlainInput(inputSize), flags...)
	}
}

func newOrderedSetup(name string, order func(i, inputSize int) int) func(*runner, int) command {
	return func(b *runner, inputSize int) command {
		return b.newMapCommand(
			"",
			plainPut,
			b.ensureTextInput(fmt.Sprintf("%s-%d.txt", name, inputSize), func(w io.Writer) {
				writePlainRows(w, 0, inputSize, inputSize, func(i int) int { return order(i, inputSize) })
			}),
		)
	}
}

func newFlagCase(flag, value string) scalingCase {
	return scalingCase{value, fmt.Sprintf("`%s %s`", flag, value), 3e6, "rows",
		newScriptSetup("", plainPut, flag, value)}
}

// writeHFiles returns HFiles of plain rows.
func (b *runner) writeHFiles(inputSize int) string {
	b.runCommand(b.newMapCommand("", plainPut, b.ensurePlainInput(inputSize)), io.Discard)
	return b.getPath("out")
}

// loadTable returns a table of plain rows.
func (b *runner) loadTable(inputSize int) string {
	b.startLab()
	b.runCommand(
		b.newHferryCommand(
			"run",
			getJobPath("plain"),
			b.ensurePlainInput(inputSize),
			"--table",
			b.createTable("target"),
		),
		io.Discard,
	)
	return "target"
}

func newExportCase(extension string) scalingCase {
	return scalingCase{"export-" + extension, "`--export` to ." + extension, 3e6, "rows",
		func(b *runner, inputSize int) command {
			return b.newHferryCommand("run", getJobPath("convert"), b.ensurePlainInput(inputSize), "--export",
				b.clearPath("out."+extension))
		}}
}

var scalingCases = []scalingCase{
	{"plain", "`plain.lua`, for scale", 3e6, "rows", func(b *runner, inputSize int) command {
		b.stopLab()
		return newScriptSetup("", plainPut)(b, inputSize)
	}},
	{
		"long-keys",
		"keys that share 60 bytes",
		3e6,
		"rows",
		newScriptSetup(`local prefix = ("p"):rep(60)`, `put(prefix .. row.id, `+sixCells),
	},
	{"sorted", "sorted input", 3e6, "rows", newOrderedSetup("sorted", func(i, _ int) int { return i })},
	{
		"reversed",
		"reversed input",
		3e6,
		"rows",
		newOrderedSetup("reversed", func(i, inputSize int) int { return inputSize - 1 - i }),
	},
	oneGroupCase,
	{"one-key", "one key for all rows", 3e6, "rows", newScriptSetup("", `put("key", `+sixCells)},
	{"one-key-columns", "one key, and a column for each row", 3e6, "rows", newScriptSetup("",
		`put("key", "info:" .. row.id, row.city)`)},
	{
		"replace",
		"`delete` and then `put` of each row",
		3e6,
		"rows",
		newScriptSetup(`output = { families = { info = {} } }`, `delete(row.id) `+plainPut),
	},
	{"columns", "1,000 columns", 18_000, "rows", func(b *runner, inputSize int) command {
		wideInput := b.ensureTextInput(fmt.Sprintf("wide-%d.csv", inputSize), func(w io.Writer) {
			for i := range (inputSize + 1) * 1000 {
				fmt.Fprintf(w, "c%d%c", i*7919%1_000_003, ",\n"[(i%1000+1)/1000])
			}
		})
		return b.newMapCommand("input = {}",
			`local cells = {} for name, value in pairs(row) do cells[name] = value end `+
				`put(row[1], "info", cells)`, wideInput)
	}},
	{
		"big-values",
		"values of 1 MB",
		1000,
		"rows",
		newScriptSetup("", `put(row.id, "info:v", (row.user .. " "):rep(100000))`),
	},
	{"wide-row", "one input row", 1e6, "cells", func(b *runner, inputSize int) command {
		return b.newMapCommand("", fmt.Sprintf(`for i = 1, %d do put(row.id, "info:" .. i, row.city) end`, inputSize),
			b.ensurePlainInput(1))
	}},
	{"regions", "3M rows over many regions", 5000, "regions", func(b *runner, inputSize int) command {
		keys := make([]string, inputSize)
		for i := range keys {
			keys[i] = fmt.Sprint(computeKey(i, inputSize))
		}
		return b.newMapCommand("", plainPut, b.ensurePlainInput(b.scaleRowCount(3e6)), "--splits",
			strings.Join(keys, ","))
	}},
	{"small-files", "files of 300 rows", 10_000, "files", func(b *runner, inputSize int) command {
		return b.newMapCommand("", plainPut, b.ensureInput(fmt.Sprint("files-", inputSize), func(dir string) {
			b.recordError(os.Mkdir(dir, 0o755))
			for i := range inputSize {
				b.writeFile(fmt.Sprintf("%s/part-%05d", dir, i), func(w io.Writer) {
					writePlainRows(w, i*300, (i+1)*300, inputSize*300, newPermutation(inputSize*300))
				})
			}
		}))
	}},
	{"gzip", "one gzip file", 3e6, "rows", func(b *runner, inputSize int) command {
		return b.newMapCommand(
			"",
			plainPut,
			b.ensureTextInput(fmt.Sprintf("plain-%d.txt.gz", inputSize), func(w io.Writer) {
				compressed := gzip.NewWriter(w)
				writePlainRows(compressed, 0, inputSize, inputSize, newPermutation(inputSize))
				b.recordError(compressed.Close())
			}),
		)
	}},
	newFlagCase("--compression", "none"),
	newFlagCase("--compression", "lz4"),
	newFlagCase("--compression", "zstd"),
	newFlagCase("--compression", "gz"),
	newFlagCase("--encoding", "prefix"),
	newFlagCase("--encoding", "diff"),
	newFlagCase("--encoding", "fast_diff"),
	newFlagCase("--encoding", "row_index_v1"),
	newFlagCase("--bloom", "rowcol"),
	{"bad-rows", "all rows but 2 in 100 rejected", 1e6, "rows", func(b *runner, inputSize int) command {
		return b.newMapCommand(
			"",
			`if row.category % 50 > 0 then reject("no") end `+plainPut,
			b.ensurePlainInput(inputSize),
			"--rejects",
			b.getPath("rejects.jsonl"),
		)
	}},
	{"errors", "all rows but 2 in 100 with a Lua error", 1e6, "rows", func(b *runner, inputSize int) command {
		return b.newMapCommand("", `if row.category % 50 > 0 then local none; return none.x end `+plainPut,
			b.ensurePlainInput(inputSize), "--rejects", b.getPath("rejects.jsonl"))
	}},
	{"lookup", "a lookup as large as the input", 1e6, "rows", func(b *runner, inputSize int) command {
		return b.newMapCommand(
			fmt.Sprintf(`local rows = require("lookup").load(%q, "id")`, b.ensureConvertedInput(inputSize, "csv")),
			`put(row.id, "info:city", rows[row.id].city)`,
			b.ensurePlainInput(inputSize),
		)
	}},
	newExportCase("csv"),
	newExportCase("jsonl"),
	newExportCase("parquet"),
	{
		"scan",
		"`scan hfiles:`",
		3e6,
		"rows",
		func(b *runner, inputSize int) command {
			return b.newHferryCommand("scan", "hfiles:"+b.writeHFiles(inputSize))
		},
	},
	{"where", "`scan hfiles: --where`", 3e6, "rows", func(b *runner, inputSize int) command {
		return b.newHferryCommand("scan", "hfiles:"+b.writeHFiles(inputSize), "--where", `row["info:behavior"] == "1"`,
			"--select", "key")
	}},
	{"inspect", "`inspect`", 3e6, "rows",
		func(b *runner, inputSize int) command { return b.newHferryCommand("inspect", b.writeHFiles(inputSize)) }},
	{
		"preview",
		"`preview`",
		10e6,
		"rows",
		func(b *runner, inputSize int) command {
			return b.newHferryCommand("preview", getJobPath("plain"), b.ensurePlainInput(inputSize))
		},
	},
	{"help", "`--help`", 1, "call", func(b *runner, _ int) command { return b.newHferryCommand("--help") }},
	{"verify", "`verify`", 3e6, "rows", func(b *runner, inputSize int) command {
		return b.newHferryCommand(
			"verify",
			getJobPath("plain"),
			b.ensurePlainInput(inputSize),
			"--table",
			b.loadTable(inputSize),
		)
	}},
	{"get", "`get()` on every row", 100_000, "rows", func(b *runner, inputSize int) command {
		return b.newMapCommand("",
			fmt.Sprintf(`put(row.id, "info:city", get(%q, row.id)["info:city"])`, b.loadTable(inputSize)),
			b.ensurePlainInput(inputSize))
	}},
}
