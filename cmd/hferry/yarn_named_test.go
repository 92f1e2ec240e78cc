package main

import (
	"strings"
	"testing"
)

func TestYARNJoinsNamedInputs(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	padding := strings.Repeat(`{"port":"unknown","ship":"s0"}`+"\n", 200) // the file is divided among tasks
	calls := f.writeFile(f.hdfs+"/calls.jsonl", padding+`{"port":"p1","ship":"s1"}`+"\n")
	ports := f.writeFile(f.hdfs+"/ports.txt", "p1;Oslo\n")
	crew := f.writeFile("crew.txt", "s1|Ada\ns1|Bo\n")
	script := f.writeFile("join.lua", `
local options = { separator = "|", columns = { "ship", "name" }, many = true }
local crew = require("lookup").load("`+crew+`", { "ship" }, options)
inputs = { calls = {}, ports = { separator = ";", columns = { "id", "name" } } }
function map(row, input_name)
  if input_name == "ports" then return group(row.id, row.name, { order = 0 }) end
  if row.port ~= "unknown" then group(row.port, row.ship, { order = 1 }) end
end
function reduce(port, values)
  local name = values()
  for ship in values do put(ship, "a", { port = name, mate = crew[{ ship }][2].name }) end
end`)
	out := f.hdfs + "/joined"
	f.expectExit(
		0,
		f.addYARNFlags("run", script, "calls="+calls, "ports="+ports, "--out", out, "--task-size", "1KiB")...)
	if actual, expected := f.expectExit(
		0,
		"scan",
		"hfiles:"+out,
	), "s1\ta:mate\tBo\ns1\ta:port\tOslo\n"; actual != expected {
		t.Errorf("the scan of the HFiles returned %q, expected %q", actual, expected)
	}
}
