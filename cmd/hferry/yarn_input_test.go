package main

import (
	"strings"
	"testing"
)

func TestYARNRejectsAmbiguousInput(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	f.writeFile(f.hdfs+"/in/0.csv", "id,city\n1,Oslo\n2,"+strings.Repeat("x", 1024)+"\n") // fills one task
	f.writeFile(f.hdfs+"/in/1.csv", "id,city\n3,\\N\n1,Rome\n")
	f.writeFile(f.hdfs+"/delta/_delta_log/0.json", "{}\n")
	f.writeFile(f.hdfs+"/delta/day=1/0.csv", "id\n1\n")
	const putCity = `function map(row) put(row.id, "a:city", row.city) end`
	const variadicMap = `function map(...) local row = ... put(row[1], "a:city", row[2]) end`
	const noEscapes = "input = { escapes = false } "
	loadDelta := `local lookup = require "lookup" function map(row) lookup.load("` + f.hdfs + `/delta/day=1", "id") end`
	for _, testCase := range []struct{ name, script, expectedError string }{
		{"null", putCity, `1.csv:2: a field is \N`},
		{"position", `function map(row) put(row[1], "a:city", row[2]) end`, "reads columns only by position"},
		{"variadic", noEscapes + variadicMap, "0.csv: the script reads columns only by position"},
		{"unique", noEscapes + "output = { unique_keys = true } " + putCity, "two input rows have the row key 1,"},
		{"delta", noEscapes + loadDelta, "Delta Lake"},
	} {
		script := f.writeFile(testCase.name+".lua", testCase.script)
		arguments := f.addYARNFlags(
			"run",
			script,
			f.hdfs+"/in",
			"--out",
			f.hdfs+"/"+testCase.name+"-out",
			"--task-size",
			"1KiB",
		)
		f.expectContains(f.expectExit(exitFailure, arguments...), testCase.expectedError)
	}
}
