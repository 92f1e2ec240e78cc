package main

import (
	"fmt"
	"io"
)

// newHFileVariant returns a job that writes Snappy HFiles for nine regions.
func newHFileVariant(script string, input func(*runner) string, flags ...string) variant {
	return func(b *runner) ([]command, command) {
		b.stopLab()
		args := []string{"run", getJobPath(script), input(b), "--out", b.clearPath("out"), "--compression", "snappy",
			"--splits", splitKeys}
		return []command{b.newHferryCommand(append(args, flags...)...)}, b.newHferryCommand("scan",
			"hfiles:"+b.getPath("out"))
	}
}

func newPlainInput(n int) func(*runner) string {
	return func(b *runner) string { return b.ensurePlainInput(b.scaleRowCount(n)) }
}

func newConvertedInput(extension string) func(*runner) string {
	return func(b *runner) string { return b.ensureConvertedInput(b.scaleRowCount(3e6), extension) }
}

// skipResultCheck returns inner without its result command, for output that cannot be compared with a baseline.
func skipResultCheck(inner variant) variant {
	return func(b *runner) ([]command, command) {
		timed, _ := inner(b)
		return timed, nil
	}
}

func repeatVariant(repeatCount int, inner variant) variant {
	return func(b *runner) (commands []command, _ command) {
		for range repeatCount {
			timed, _ := inner(b)
			commands = append(commands, command{"rm", "-rf", b.getPath("out")}, timed[0])
		}
		return commands, nil
	}
}

func limitCores(n string, inner variant) variant {
	return func(b *runner) ([]command, command) {
		timed, result := inner(b)
		return []command{append(command{"env", "GOMAXPROCS=" + n}, timed[0]...)}, result
	}
}

func prepareTunedJava(b *runner) ([]command, command) {
	return []command{
		b.newJavaCommand("TunedJava", b.ensurePlainInput(b.scaleRowCount(10e6)), b.clearPath("out"), "SNAPPY",
			splitKeys),
	}, b.newHferryCommand("scan", "hfiles:"+b.getPath("out"))
}

// newTableVariant returns a job that fills an empty table, which HBase's own client then reads.
func newTableVariant(timed func(b *runner, table string) []command, labFlags ...string) variant {
	return func(b *runner) ([]command, command) {
		b.startLab(labFlags...)
		return timed(b, b.createTable("target")), command{"engine/lab/lab", "dump", "target", "--digest"}
	}
}

func newImportComparison(name, workload string, goal float64, getRowCount func(*runner) int) comparison {
	return comparison{name, workload, "ImportTsv and completebulkload", goal,
		newTableVariant(func(b *runner, table string) []command {
			return []command{
				b.newHferryCommand("import", b.ensurePlainInput(getRowCount(b)), "--format", "csv", "--separator", " ",
					"--mapping", plainColumns, "--table", table),
			}
		}),
		newTableVariant(func(b *runner, table string) []command {
			outputDirectory := b.clearHDFSPath("out")
			return []command{
				b.newImportTSVCommand(
					getLocalMapReduceOptions(),
					"file://"+b.ensurePlainInput(getRowCount(b)),
					outputDirectory,
					table,
				),
				b.newBulkLoadCommand(outputDirectory, table),
			}
		}),
	}
}

// tableRowCount is the size of the table that is scanned, copied and changed.
const tableRowCount = 3e6

// newDeleteVariant returns a job that deletes two columns from a fresh copy of the source table.
func newDeleteVariant(timed func(b *runner, table string) command) variant {
	return newTableVariant(func(b *runner, table string) []command {
		b.runCommand(b.newHferryCommand("run", getJobPath("plain"), b.ensurePlainInput(b.scaleRowCount(tableRowCount)),
			"--table", table), io.Discard)
		return []command{timed(b, table)}
	})
}

func newYARNVariant(timed func(b *runner, input, table string) []command) variant {
	return newTableVariant(func(b *runner, table string) []command {
		input := b.clearHDFSPath("plain.txt")
		b.runLab("fs", "-put", b.ensurePlainInput(b.scaleRowCount(10e6)), input)
		return timed(b, input, table)
	}, "--yarn")
}

func newScriptComparison(script, description string) comparison {
	return comparison{
		"lua-" + script,
		"`plain.lua` " + description + ", 3M rows",
		"`plain.lua`",
		0.5,
		newHFileVariant(script, newPlainInput(3e6)),
		newHFileVariant("plain", newPlainInput(3e6)),
	}
}

var comparisons = []comparison{
	{"plain", "`plain.lua`, 10M rows", "tuned Java", 2, newHFileVariant("plain", newPlainInput(10e6)),
		prepareTunedJava},
	{"plain-256", "`plain.lua` under `--memory 256MiB`", "the default memory", 0,
		newHFileVariant("plain", newPlainInput(10e6), "--memory", "256MiB"), newHFileVariant("plain",
			newPlainInput(10e6))},
	{
		"workers",
		"`plain.lua` on 2 cores",
		"1 core",
		1.8,
		limitCores("2", newHFileVariant("plain", newPlainInput(10e6))),
		limitCores("1", newHFileVariant("plain", newPlainInput(10e6))),
	},
	{
		"!100m",
		"`plain.lua`, 100M rows",
		"10M rows, ten times",
		1 / 1.3,
		skipResultCheck(newHFileVariant("plain", newPlainInput(100e6))),
		repeatVariant(10, newHFileVariant("plain", newPlainInput(10e6))),
	},
	newScriptComparison("gathered", "with its cells gathered by a loop"),
	newScriptComparison("library", "with the row passed to a library"),
	newScriptComparison("single", "with a `put` for each cell"),
	{"parquet", "Parquet, 3M rows", "CSV", 1, newHFileVariant("named", newConvertedInput("parquet")),
		newHFileVariant("named", newConvertedInput("csv"))},
	{
		"jsonl",
		"JSON Lines, 3M rows",
		"CSV",
		0.5,
		newHFileVariant("named", newConvertedInput("jsonl")),
		newHFileVariant("named", newConvertedInput("csv")),
	},
	{"orders", "`orders.lua`, 3M rows", "ImportTsv on 3M plain rows", 3,
		func(b *runner) ([]command, command) {
			b.startLab()
			b.runLab("create", "orders", "o,COMPRESSION=SNAPPY", "t,COMPRESSION=SNAPPY", "--splits=2,4,6,8,a,c,e")
			return []command{
				b.newHferryCommand("run", getJobPath("orders"), b.ensureOrdersInput(b.scaleRowCount(3e6)), "--table",
					"orders", "--out", b.clearPath("out")),
			}, nil
		},
		skipResultCheck(newTableVariant(func(b *runner, table string) []command {
			return []command{b.newImportTSVCommand(getLocalMapReduceOptions(),
				"file://"+b.ensurePlainInput(b.scaleRowCount(3e6)), "file://"+b.clearPath("out"), table)}
		}))},
	newImportComparison("import", "`import`, 3M rows, to a loaded table", 6,
		func(b *runner) int { return b.scaleRowCount(3e6) }),
	newImportComparison("import-small", "`import`, 1,000 rows, to a loaded table", 10,
		func(*runner) int { return 1000 }),
	{"direct", "`--direct`, 1M rows", "BufferedMutator", 1,
		newTableVariant(func(b *runner, table string) []command {
			return []command{b.newHferryCommand("run", getJobPath("plain"), b.ensurePlainInput(b.scaleRowCount(1e6)),
				"--table", table, "--direct")}
		}),
		newTableVariant(func(b *runner, table string) []command {
			return []command{b.newJavaCommand("Peers", "mutate", table, b.ensurePlainInput(b.scaleRowCount(1e6)))}
		})},
	{"scan", "`scan`, 3M rows", "HBase's Java client", 1,
		func(b *runner) ([]command, command) {
			return []command{b.newHferryCommand("scan", "hbase:"+b.ensureSourceTable())}, command{"cat",
				b.getPath("stdout")}
		},
		func(b *runner) ([]command, command) {
			return []command{b.newJavaCommand("Peers", "scan", b.ensureSourceTable(),
				b.clearPath("out"))}, command{"cat", b.getPath("out")}
		}},
	{"export", "a scan to `--export`, 3M rows", "MapReduce", 2,
		func(b *runner) ([]command, command) {
			return []command{
				b.newHferryCommand("run", getJobPath("export"), "hbase:"+b.ensureSourceTable(), "--export",
					b.clearPath("out.tsv")),
			}, command{"sort", b.getPath("out.tsv")}
		},
		func(b *runner) ([]command, command) {
			return []command{
				b.newJavaCommand("Peers", "export", b.ensureSourceTable(), b.clearPath("out")),
			}, command{"sh", "-c", `sort "$0"/part-*`, b.getPath("out")}
		}},
	{"get", "`get()` on every row, 1M rows", "HBase's Java client, in batches of 1,000", 1,
		func(b *runner) ([]command, command) {
			timed := b.newHferryCommand("run", getJobPath("enrich"), b.ensureKeysInput(),
				"--param", "table="+b.ensureSourceTable(), "--export", b.clearPath("out.tsv"))
			return []command{timed}, command{"cat", b.getPath("out.tsv")}
		},
		func(b *runner) ([]command, command) {
			timed := b.newJavaCommand("Peers", "get", b.ensureSourceTable(), b.ensureKeysInput(), b.clearPath("out"))
			return []command{timed}, command{"cat", b.getPath("out")}
		}},
	{"copy-table", "`@copy-table` from a snapshot, 3M rows", "CopyTable", 3,
		newTableVariant(func(b *runner, table string) []command {
			return []command{b.newHferryCommand("run", "@copy-table", "snapshot:"+b.ensureSourceTable(), "--table",
				table)}
		}),
		newTableVariant(func(b *runner, table string) []command {
			return []command{
				b.newJavaCommand(
					"org.apache.hadoop.hbase.mapreduce.CopyTable",
					append(getLocalMapReduceOptions(), "--snapshot", "--new.name="+table, b.ensureSourceTable())...),
			}
		})},
	{"delete-columns", "`@delete-columns`, 3M rows", "MapReduce", 2,
		newDeleteVariant(func(b *runner, table string) command {
			columns := b.ensureTextInput("columns.txt", func(w io.Writer) { fmt.Fprint(w, "info~day\ninfo~city\n") })
			return b.newHferryCommand("run", "@delete-columns", "hbase:"+table, "--table", table, "--param",
				"columns="+columns)
		}),
		newDeleteVariant(func(b *runner, table string) command { return b.newJavaCommand("Peers", "delete", table) })},
	{"yarn", "`--engine yarn`, 10M rows, to a loaded table", "ImportTsv on the same YARN", 3,
		newYARNVariant(func(b *runner, input, table string) []command {
			return []command{
				b.newHferryCommand("run", getJobPath("plain"), input, "--table", table, "--engine", "yarn", "--memory",
					"512MiB"),
			}
		}),
		newYARNVariant(func(b *runner, input, table string) []command {
			outputDirectory := b.clearHDFSPath("out")
			tuning := []string{"-Dmapreduce.task.io.sort.mb=400"}
			return []command{
				b.newImportTSVCommand(tuning, input, outputDirectory, table),
				b.newBulkLoadCommand(outputDirectory, table),
			}
		})},
}
