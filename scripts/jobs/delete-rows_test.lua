local testing = require "testing"

local scan = { a1 = { ["f:x"] = "1" }, a2 = { ["g:x"] = "2" }, b1 = { ["f:x"] = "3" } }
local all_families = { "f", "g" }

local function run_delete_rows(options)
  options.families = all_families
  return testing.run("@delete-rows", options).deletes
end

testing.test("a file lists the keys", function()
  testing.equal(run_delete_rows({ text = "a1\n  \n\\x00 b,c\n", name = "keys.txt" }),
    { a1 = all_families, ["\0 b,c"] = all_families })
  testing.equal(run_delete_rows({ text = "n,Id\n1,a\\x41\n", name = "keys.csv", params = { column = "id" } }),
    { ["a\\x41"] = all_families })
end)

testing.test("a scan deletes only the selected rows", function()
  testing.equal(run_delete_rows({ scan = scan, params = { prefix = "a" } }), { a1 = all_families, a2 = all_families })
  testing.equal(run_delete_rows({ scan = scan, params = { start = "a2", stop = "b1" } }), { a2 = all_families })
  testing.equal(run_delete_rows({ scan = scan, params = { filter = "ValueFilter(=, 'binary:3')" } }),
    { b1 = all_families })
  testing.equal(run_delete_rows({ scan = scan, params = { all = "true" } }),
    { a1 = all_families, a2 = all_families, b1 = all_families })
end)

testing.test("with no table, a parameter gives the families", function()
  testing.equal(testing.run("@delete-rows", { text = "a1", params = { families = "f, g" } }).deletes,
    { a1 = all_families })
end)

testing.test("an invalid selection deletes nothing", function()
  testing.fails(function() run_delete_rows({ text = "a1 \n", name = "keys.txt" }) end, "spaces or quotes around it")
  testing.fails(function() run_delete_rows({ scan = scan }) end, "no row selection")
  testing.fails(function() run_delete_rows({ text = "key,n\na1,1\n", name = "keys.csv" }) end, "no row selection")
  testing.fails(function() run_delete_rows({ scan = scan, params = { prefix = "" } }) end, "would match every row")
  testing.fails(function() run_delete_rows({ scan = scan, params = { all = "false" } }) end, "write --param all=true")
  testing.fails(function() run_delete_rows({ rows = { { key = "b1" } }, params = { prefix = "a" } }) end,
    "are for a scan")
end)
