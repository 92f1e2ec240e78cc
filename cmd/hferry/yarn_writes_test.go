package main

import "testing"

// Merge tasks read the table for a lowered family marker, and report the versions that --create needs.
func TestTasksResolveTimestampsAndVersions(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	script := f.writeFile("job.lua", `
output = { families = { a = {} } }
function map(row)
  if row.column == "" then return delete(row.id, { ts = row.ts }) end
  if row.value == param("reject", false) then return reject("bad value") end
  put(row.id, row.column, row.value, { ts = row.ts })
end`)
	expectCells := func(expected string) {
		t.Helper()
		if actual := f.lab.Run(t, "dump", "task_versions", "--versions", "--ts"); actual != expected {
			t.Errorf("dump task_versions returned %q, expected %q", actual, expected)
		}
	}
	const header = "id,column,ts,value\n"
	_, _ = f.lab.Exec(".", "", "drop", "task_versions") // a lab may outlive a test run
	history := f.writeFile(f.hdfs+"/history.csv", header+"k,a:x,1,one\nk,a:x,2,two\nk,a:y,2,two\n")
	f.expectExit(0, f.addYARNFlags("run", script, history, "--table", "task_versions", "--create")...)
	expectCells("k\ta:x\t2\ttwo\nk\ta:x\t1\tone\nk\ta:y\t2\ttwo\n")

	changes := f.writeFile(f.hdfs+"/changes.csv", header+"k,,2,\nk,a:x,2,bad\nk,a:x,2,new\n")
	rejects := f.hdfs + "/bad.jsonl"
	f.expectExit(
		0,
		f.addYARNFlags("run", script, changes, "--table", "task_versions", "--param", "reject=bad", "--rejects",
			rejects)...)
	expectCells("k\ta:x\t2\tnew\n")
	info, err := f.fs.Stat(rejects)
	f.requireNoError(err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the rejects file has mode %o, expected 600", info.Mode().Perm())
	}
	replay := f.addYARNFlags("run", script, "rejects:"+rejects, "--table", "task_versions")
	f.expectContains(f.expectExit(exitFailure, replay...), `row "k": a replayed put collides`)

	future := f.writeFile(f.hdfs+"/future.csv", header+"k,a:x,200000000000000,future\n")
	f.expectContains(f.expectExit(exitFailure, f.addYARNFlags("run", script, future, "--table", "task_versions")...),
		"over a day in the future")
}
