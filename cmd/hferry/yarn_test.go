package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// specialCharacters has metacharacters of the shell, and of Hadoop's path lists and globs.
const specialCharacters = `it's "a, b" $(exit 1);` + "`x` %41 #"

// generateOrders returns CSV rows from a key space small enough that each key occurs in several files.
func generateOrders(random *rand.Rand, rowCount int) string {
	var text strings.Builder
	text.WriteString("order_id,customer,placed_at,email,amount,status,tags,note\n")
	for range rowCount {
		id, amount := random.IntN(3000), fmt.Sprintf("%d.50", random.IntN(900))
		if random.IntN(300) == 0 {
			amount = "free"
		}
		fmt.Fprintf(&text, "%d,%d,2024-05-01 10:00:00, U%d@Example.com,%s,%s,t%d|t%d,%s\n", id, id%700, random.IntN(99),
			amount, []string{"paid", "refunded", "test"}[random.IntN(3)], random.IntN(9), random.IntN(9),
			[]string{"", "\"two\nlines, \"\"quoted\"\"\""}[random.IntN(2)])
	}
	return text.String()
}

// generateChanges returns input for allFeaturesScript.
func generateChanges(random *rand.Rand, rowCount int) string {
	var text strings.Builder
	text.WriteString("op,id,city\n")
	for range rowCount {
		fmt.Fprintf(&text, "%s,%04d,c%d\n", []string{"put", "put", "put", "row", "column"}[random.IntN(5)],
			random.IntN(2000), random.IntN(3))
	}
	return text.String()
}

// allFeaturesScript uses a library, a lookup and parameters, and references another lookup and table only in map.
const allFeaturesScript = `
local lookup, tagged = require "lookup", require "my.tagged"
local cities, tag, side = lookup.load("it's, cities.csv", "code"), param("tag"), param("side")
output = { families = { a = {}, b = {} }, columns = { "id", "place", "luck" } }
count("top level")
log("top level")
function map(row)
  count(row.op)
  if row.op == "row" then return delete(row.id) end
  if row.op == "column" then return delete(row.id, "a:city") end
  local file, line = source()
  put(row.id, "a", { city = cities[row.city].name, line = line })
  put(row.id, "b:" .. row.city, tagged(tag, os.time()))
  put(row.city .. row.id, "a:late", lookup.lines("late.txt")[1], { table = side })
  emit(row.id, file .. ":" .. line, math.random(1000))
end`

// writeChangesJob writes allFeaturesScript, and returns the arguments of its job except the input.
func (f *yarnFixture) writeChangesJob(table string) []string {
	f.writeFile("changes.lua", allFeaturesScript)
	f.writeFile("lib/my/tagged.lua", `return function(tag, n) return tag .. n end`)
	f.writeFile("it's, cities.csv", "code,name\nc0,Oslo\nc1,Lima\nc2,Pune\n")
	f.writeFile("late.txt", "late\n")
	for _, name := range []string{"_local", "_yarn", "_local_side", "_yarn_side"} {
		_, _ = f.lab.Exec(".", "", "drop", table+name) // a lab may outlive a test run
	}
	return []string{"changes.lua", "--lib", "lib", "--param", "tag=" + specialCharacters + "\xff", "--param",
		"side=" + table + "_ENGINE_side", "--table", table + "_ENGINE", "--create", "--regions", "3", "--export",
		"ENGINE.csv"}
}

func TestYARNOrdersJobMatchesLocalEngine(t *testing.T) {
	f := newYARNFixture(t, false)
	random := rand.New(rand.NewPCG(7, 1))
	dir := f.hdfs + "/é " + specialCharacters
	f.writeFile(dir+"/a, b.csv", generateOrders(random, 500))
	f.writeFile(dir+"/large.csv", generateOrders(random, 7000)) // is split between tasks
	f.writeFile(dir+"/z.csv", generateOrders(random, 500))
	for _, table := range []string{"orders_local", "orders_yarn"} {
		f.lab.Run(t, "create", table, "o,COMPRESSION=SNAPPY", "t,DATA_BLOCK_ENCODING=FAST_DIFF", "--splits=4,c")
	}
	script, err := filepath.Abs("../bench/jobs/orders.lua")
	f.requireNoError(err)
	output := f.compareEngines([]string{script, dir, "--table", "orders_ENGINE", "--rejects", "ENGINE.jsonl"},
		[]string{"--task-size", "220KiB", "--merge-tasks", "2", "--queue", "default", "-D",
			"test.text=" + specialCharacters},
		[]string{"orders_ENGINE"}, []string{"ENGINE.jsonl"})
	f.expectContains(output, "with 3 map and 2 merge tasks", "bad amount free", "test orders")
	attempts := f.readAttemptEnvironments()
	if len(attempts) != 5 {
		t.Fatalf("recorded %d task attempts, expected 5", len(attempts))
	}
	f.expectContains(attempts[0], "mapreduce_job_queuename=default\n", "mapreduce_map_memory_mb=544\n",
		"test_text="+specialCharacters+"\n")
}

func TestYARNRetriesKilledParquetTasks(t *testing.T) {
	f := newYARNFixture(t, false)
	random := rand.New(rand.NewPCG(7, 2))
	f.writeFile("convert.lua",
		`output = { columns = { "op", "id", "city" } } function map(row) emit(row.op, row.id, row.city) end`)
	f.requireNoError(f.fs.MkdirAll(f.hdfs+"/in", 0o777))
	for i := range 2 {
		f.expectExit(0, "run", "convert.lua", f.writeFile(fmt.Sprint(i, ".csv"), generateChanges(random, 4000)),
			"--export", fmt.Sprintf("%s/in/%d.parquet", f.hdfs, i))
	}
	output := f.compareEngines(append(f.writeChangesJob("killed"), f.hdfs+"/in"),
		[]string{"--task-size", "1KiB", "--merge-tasks", "1", "-D", "test.fault=kill"},
		[]string{"killed_ENGINE", "killed_ENGINE_side"}, []string{"ENGINE.csv"})
	f.expectContains(output, "with 2 map and 1 merge tasks", `an attempt at task map-`, `got the signal "killed"`)
	if attempts := len(f.readAttemptEnvironments()); attempts != 5 || strings.Count(output, "top level\n") != 1 {
		t.Errorf("recorded %d task attempts, expected 5 and one \"top level\" log line in:\n%s", attempts, output)
	}
	if regions := f.lab.Run(t, "regions", "killed_yarn"); strings.Count(regions, "\n") != 3 {
		t.Errorf("regions killed_yarn printed:\n%s\nexpected 3 regions", regions)
	}
}

const putScript = `local column = param("column", "a:city") function map(row) put(row.id, column, row.city) end`

func TestYARNDoesNotRetryBadRow(t *testing.T) {
	f := newYARNFixture(t, false)
	f.lab.Run(t, "create", "bad_row", "a")
	input := f.writeFile(f.hdfs+"/bad.csv", "id,city\n1,Oslo\n2\n")
	job := f.addYARNFlags("run", f.writeFile("job.lua", putScript), input, "--table", "bad_row")
	f.expectContains(f.expectExit(exitFailure, job...), input+":3: 1 field", "--rejects")
	attempts := len(f.readAttemptEnvironments())
	cells := f.lab.Run(t, "dump", "bad_row")
	if attempts != 1 || cells != "" {
		t.Errorf("%d task attempts and cells %q, expected 1 attempt and no cells", attempts, cells)
	}
	f.expectContains(f.expectExit(exitFailure, append(job, "--queue", "no such")...), "unknown queue: no such",
		"fix: check --queue")
	f.expectEmptyStaging()
}

func TestSIGINTKillsYARNJob(t *testing.T) {
	f := newYARNFixture(t, false)
	var stderr bytes.Buffer
	cmd := f.newCommand(
		f.addYARNFlags("run", f.writeFile("job.lua", putScript), f.writeFile(f.hdfs+"/in.csv", "id,city\n1,Oslo\n"),
			"--out", f.hdfs+"/out", "-D", "test.fault=hang")...)
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
	f.requireNoError(cmd.Start())
	f.waitUntil("a task runs", func() bool { return len(f.readAttemptEnvironments()) > 0 })
	f.requireNoError(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // to the process group, like Ctrl-C
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailure || strings.Contains(stderr.String(), "warning") {
		t.Fatalf("Wait returned %v, expected exit code 1 and no warning:\n%s", err, &stderr)
	}
	f.expectContains(stderr.String(), "interrupted")
	killed := regexp.MustCompile(
		"appId=" + regexp.MustCompile(`application_\d+_\d+`).FindString(stderr.String()) + ",.*finalStatus=KILLED",
	)
	f.waitUntil("YARN logs the job as killed",
		func() bool { return killed.MatchString(readText(t, f.lab.ConfDir()+"/../log")) })
	if _, err := f.fs.Stat(f.hdfs + "/out"); err == nil {
		t.Errorf("output directory %s/out exists after SIGINT, expected its removal", f.hdfs)
	}
	f.expectEmptyStaging()
}

// writePatchedBinary writes a copy of the test binary that patch has modified, and returns its path.
func (f *yarnFixture) writePatchedBinary(name string, patch func(program []byte) []byte) string {
	executablePath, err := os.Executable()
	f.requireNoError(err)
	return f.writeFile(name, string(patch([]byte(readText(f.T, executablePath)))))
}

func TestYARNReportsTaskLaunchError(t *testing.T) {
	f := newYARNFixture(t, false)
	binary := f.writePatchedBinary("alien", func(program []byte) []byte {
		const machineInELFHeader, sparc = 18, 2
		program[machineInELFHeader] = sparc
		return program
	})
	output := f.expectExit(
		exitFailure,
		f.addYARNFlags("run", f.writeFile("job.lua", putScript), f.writeFile(f.hdfs+"/in.csv", "id,city\n1,Oslo\n"),
			"--out", f.hdfs+"/out", "--task-binary", binary)...)
	f.expectContains(output, "a task can't start on the node", "Exec format error", "fix:", "--task-binary")
	f.expectEmptyStaging()
}

func TestYARNValidatesJobBeforeSubmission(t *testing.T) {
	f := newYARNFixture(t, false)
	script := f.writeFile("job.lua", putScript)
	input := f.writeFile(f.hdfs+"/in.csv", "id,city\n1,Oslo\n")
	f.expectExit(0, "run", script, input, "--out", "files")
	plan9 := f.writePatchedBinary("plan9", func(program []byte) []byte {
		return bytes.ReplaceAll(program, []byte("GOOS=linux"), []byte("GOOS=plan9"))
	})
	expectError := func(code int, message string, args ...string) {
		t.Helper()
		f.expectContains(f.expectExit(code,
			f.addYARNFlags(append([]string{"run", script, "--out", "out"}, args...)...)...), message)
	}
	expectError(exitUsage, "hadoop fs -put 'my rows.csv'", input,
		filepath.Base(f.writeFile("my rows.csv", "id,city\n")))
	expectError(exitUsage, "can't read standard input", "-", "--format", "csv")
	expectError(exitUsage, "is on this machine", "hfiles:files")
	expectError(exitUsage, "a sequential script", input, "--sequential")
	expectError(exitUsage, "use --merge-tasks", input, "-D", "mapreduce.job.reduces=3")
	expectError(exitUsage, "expected KEY=VALUE", input, "-D", "-files=x")
	expectError(exitFailure, "it was built for plan9", input, "--task-binary", plan9)
	expectError(exitFailure, "not an hferry binary", input, "--task-binary", script)
	f.expectContains(f.expectExit(exitUsage, "run", script, input, "--out", "out", "--queue", "q"), "add --engine yarn")

	cmd := f.newCommand(f.addYARNFlags("run", script, input, "--out", "out")...)
	cmd.Env = append(cmd.Env, "PATH=")
	output, _ := cmd.CombinedOutput()
	f.expectContains(string(output), "mapred command, which is not on PATH", "fix:")
	f.expectEmptyStaging()
}

// With this many map tasks, a merge task merges their runs in several passes.
func TestManyTasksMatchLocalEngine(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	random := rand.New(rand.NewPCG(7, 3))
	for i := range 34 {
		f.writeFile(fmt.Sprintf("%s/in/%02d.csv", f.hdfs, i), generateChanges(random, 300))
	}
	output := f.compareEngines(append(f.writeChangesJob("many"), f.hdfs+"/in"),
		[]string{"--task-size", "2KiB", "--merge-tasks", "5"},
		[]string{"many_ENGINE", "many_ENGINE_side"}, []string{"ENGINE.csv"})
	f.expectContains(output, "with 34 map and 5 merge tasks")
}

func TestTasksSupportEverySourceAndTarget(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	random := rand.New(rand.NewPCG(7, 4))
	script := f.writeFile("job.lua", putScript)
	input := f.writeFile(f.hdfs+"/in.csv", generateChanges(random, 600))
	smallTaskFlags := []string{"--task-size", "3KiB"}
	createTables := func(name string) []string {
		for _, engine := range []string{"_local", "_yarn"} {
			f.lab.Run(t, "create", name+engine, "a", "--splits=1")
		}
		return []string{name + "_ENGINE"}
	}
	f.compareEngines(
		[]string{script, input, "--table", "direct_ENGINE", "--direct"},
		smallTaskFlags,
		createTables("direct"),
		nil,
	)
	f.expectExit(0, f.addYARNFlags("verify", script, input, "--table", "direct_yarn")...)

	snapshot := "s" + filepath.Base(f.hdfs)
	f.lab.Run(t, "snapshot", "direct_yarn", snapshot)
	f.compareEngines([]string{"@copy-table", "snapshot:" + snapshot, "--table", "copy_ENGINE"},
		[]string{"--task-size", "1KiB"}, createTables("copy"), nil)

	createTables("dry")
	f.compareEngines([]string{script, input, "--table", "dry_ENGINE", "--dry-run"},
		append(smallTaskFlags, "--merge-tasks", "2"), nil, nil)
	for _, out := range []string{"out", f.hdfs + "/out"} {
		f.expectExit(0, f.addYARNFlags("run", script, input, "--out", out, "--task-size", "3KiB")...)
		if actual := f.expectExit(0, "scan", "hfiles:"+out); actual != f.lab.Run(t, "dump", "direct_local") {
			t.Errorf("scan hfiles:%s returned:\n%.500s\nexpected the cells of table direct_local", out, actual)
		}
	}

	// These options are pointers to zero values, which an encoder may drop.
	f.writeFile("plain.lua", `input = { quote = false, null = "" } function map(row) emit(row.a, row.b) end`)
	f.compareEngines([]string{"plain.lua", f.writeFile(f.hdfs+"/quotes.csv", "a,b\n\"x,\n"), "--export", "ENGINE.tsv"},
		nil, nil, []string{"ENGINE.tsv"})
	f.expectContains(
		f.expectExit(0,
			f.addYARNFlags("run", script, f.writeFile(f.hdfs+"/empty.csv", "id,city\n"), "--table", "dry_yarn")...),
		"0 read",
	)
}

func TestTaskErrorPropagatesToDriver(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	f.lab.Run(t, "create", "errors", "a")
	script := f.writeFile("job.lua", putScript)
	input := f.writeFile(f.hdfs+"/in.csv", "id,city\n1,Oslo\n2,Lima\n")
	runFailingJob := func(args ...string) string {
		t.Helper()
		defer f.expectEmptyStaging()
		return f.expectExit(exitFailure, f.addYARNFlags(append([]string{"run", "--table", "errors"}, args...)...)...)
	}
	f.expectContains(runFailingJob(script, input, "--param", "column=x:city"), `has no column family "x"`,
		"fix: use one of its families", "in task map-0")
	f.expectContains(runFailingJob(script, input, "-D", "test.fault=panic"), "panic: the test's own panic",
		"task_test.go")
	f.expectContains(
		runFailingJob(f.writeFile("hides.lua",
			`function map(row) delete(row.id) put(row.id, "a:b", "", { ts = 5 }) end`), input),
		"would hide the later put",
		"in task merge-0",
	)
	f.expectContains(
		runFailingJob(f.writeFile("rejects.lua", `function map(row) reject("no") end`), input, "--rejects",
			"rejects.jsonl", "--max-rejects", "1"),
		"more than 1 bad rows",
	)
	f.expectContains(runFailingJob(f.writeFile("late.lua", `local lookup = require "lookup" function map(row) `+
		`lookup.lines("lost.txt") end`), input), "lost.txt", "no such file")
	if cells := f.lab.Run(t, "dump", "errors"); cells != "" {
		t.Errorf("dump returned %q, expected an empty table", cells)
	}
}

func TestTasksDeleteColumnsOfLiveTable(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	var cells strings.Builder
	for i := range 600 {
		fmt.Fprintf(&cells, "%03d\t%s\t%d\tv\n", i/3, []string{"a:keep", "a:drop", "b:drop too", "b:keep"}[i%4], 1000+i)
	}
	for _, table := range []string{"people_local", "people_yarn"} {
		f.lab.Run(t, "create", table, "a", "b", "--splits=100")
		f.lab.RunWithStdin(t, cells.String(), "put", table)
	}
	job := []string{"@delete-columns", "hbase:people_ENGINE", "--table", "people_ENGINE", "--param",
		"columns=" + f.writeFile("drop, these.txt", "a~drop\nb~drop too\n")}
	f.expectContains(f.compareEngines(job, []string{"--merge-tasks", "1"}, []string{"people_ENGINE"}, nil),
		"with 2 map and 1 merge tasks")
	remaining := f.lab.Run(t, "dump", "people_yarn")
	if strings.Contains(remaining, "drop") || strings.Count(remaining, "keep") != 300 {
		t.Errorf("expected 300 keep cells and no drop cells, but dump returned:\n%.500s", remaining)
	}
}

func TestYARNRecordsFilesThatMapReads(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	f.lab.Run(t, "create", "late_reads", "f")
	f.writeFile("late.txt", "1\n")
	f.writeFile("column.lua", `return "f:v"`)
	f.writeFile("job.lua",
		`function map(row) put(row.id, require "column", require("lookup").lines("late.txt")[1]) end`)
	job := f.addYARNFlags("run", "job.lua", f.writeFile(f.hdfs+"/in.csv", "id\na\n"), "--table", "late_reads",
		"--job-id", "late")
	f.expectExit(0, job...)
	f.expectContains(f.expectExit(0, job...), "done by an earlier run")
	f.requireNoError(os.WriteFile(f.getLocalPath("late.txt"), []byte("22\n"), 0o600))
	f.requireNoError(os.WriteFile(f.getLocalPath("column.lua"), []byte(`return "f:w"`), 0o600))
	f.expectContains(f.expectExit(1, job...), `library "column.lua", lookup "late.txt"`)
}
