package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// groupingScript depends on the order of values, of keys and of floating-point additions.
const groupingScript = `
output = { families = { a = {} }, columns = { "id", "cities", "random" } }
function map(row)
  put(row.id, "a", { op = row.op, total = "from map" })
  group(row.id, row, { order = { row.city } })
  group(row.city, { amount = 1 / (1 + row.id) })
  count("map", 0.1)
end
function reduce(key, values)
  local total, cities = 0, {}
  for value in values do
    if key:find("^c") then total = total + value.amount else cities[#cities + 1] = value.city .. value.op end
  end
  if cities[1] == "c0row" then delete(key) end
  put(key, "a", { total = total, cities = table.concat(cities, " ") })
  put("last", "a:key", key)
  count("reduce", 1 / (3 + #cities))
  emit(key, #cities, math.random(1000))
end`

// prepareGroupingJob writes groupingScript and fileCount inputs, and returns the arguments of its job.
func prepareGroupingJob(f *yarnFixture, table string, fileCount int) []string {
	random := rand.New(rand.NewPCG(7, 15))
	for i := range fileCount {
		f.writeFile(fmt.Sprintf("%s/in/%02d.csv", f.hdfs, i), generateChanges(random, 6000/fileCount))
	}
	for _, engine := range []string{"_local", "_yarn"} {
		_, _ = f.lab.Exec(".", "", "drop", table+engine) // a lab may outlive a test run
	}
	script := f.writeFile("grouping.lua", groupingScript)
	return []string{script, f.hdfs + "/in", "--table", table + "_ENGINE", "--create", "--export", "ENGINE.csv"}
}

func TestYARNReduceSurvivesKilledTasks(t *testing.T) {
	f := newYARNFixture(t, false)
	job := prepareGroupingJob(f, "reduced", 2)
	yarnFlags := []string{"--task-size", "40KiB", "--merge-tasks", "2", "-D", "test.fault=kill"}
	output := f.compareEngines(job, yarnFlags, []string{"reduced_ENGINE"}, []string{"ENGINE.csv"})
	f.expectContains(output, "with 2 map and 0 merge tasks", "with 2 map and 2 merge tasks", `got the signal "killed"`)
}

const emptyGroupingScript = `
function map(row) if row.op then put(row.id, "a:op", row.op) else group(1, 1) end end
function reduce(key) error("unexpected key") end`

// groupedCopyScript copies the scanned row with the highest key of each op.
const groupedCopyScript = `
function map(row) if row["a:op"] then group(row["a:op"], row, { order = -row.key }) end end
function reduce(op, rows) copy("highest " .. op, rows()) end`

// With 34 map tasks, a reduce task combines their runs before it merges them.
func TestReduceTasksSupportEveryTarget(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	tables := []string{"many_reduced_ENGINE"}
	yarnFlags := []string{"--task-size", "2KiB", "--merge-tasks", "5"}
	output := f.compareEngines(prepareGroupingJob(f, "many_reduced", 34), yarnFlags, tables, []string{"ENGINE.csv"})
	f.expectContains(output, "with 34 map and 0 merge tasks", "with 5 map and 5 merge tasks")

	copyScript := f.writeFile("copy.lua", groupedCopyScript)
	f.compareEngines(
		[]string{copyScript, "hbase:many_reduced_ENGINE", "--table", tables[0], "--direct"},
		nil,
		tables,
		nil,
	)
	f.expectContains(f.lab.Run(t, "dump", "many_reduced_yarn"), "highest put")
	f.expectExit(0, f.addYARNFlags("verify", copyScript, "hbase:many_reduced_local", "--table", "many_reduced_yarn",
		"--stop", "a")...)

	job := []string{f.writeFile("empty.lua", emptyGroupingScript), f.hdfs + "/in/00.csv", "--table", tables[0]}
	f.compareEngines(job, nil, tables, nil)
}
