local testing = require "testing"

local function run_job(lines, scan)
  return testing.run("@delete-columns",
    { params = { columns = "drop.txt" }, lookups = { ["drop.txt"] = lines }, scan = scan })
end

testing.test("listed columns are deleted where they exist", function()
  local result = run_job({ "## old", "", " c~city ## moved", "a:x~y", "c~\\x00", "a:x~y" }, {
    u1 = { ["c:city"] = { { "Oslo", ts = 20 }, { "Pune", ts = 10 } }, ["c:phone"] = "555" },
    u2 = { ["a:x~y"] = "1", ["c:\0"] = "2" },
    u3 = { ["a:email"] = "a@example.org" },
  })
  testing.equal(result.deletes, { u1 = { "c:city" }, u2 = { "a:x~y", "c:\0" } })
  testing.equal(result.cells, {})
end)

testing.test("a malformed column list is rejected", function()
  testing.fails(function() run_job({ "contact" }, {}) end, '"contact" is not a column')
  testing.fails(function() run_job({ "c~city, c~phone" }, {}) end, "more than one column")
  testing.fails(function() run_job({ "## nothing" }, {}) end, "no column is listed")
end)

testing.test("a column that the delete would miss is a bad row", function()
  testing.fails(function() run_job({ "c~city" }, { u1 = { ["c:city"] = { { "Oslo", ts = 9e15 } } } }) end,
    "later than the job's")
end)
