local testing = require "testing"

testing.test("the result is what a job would write", function()
  local result = testing.run("orders.lua", { families = { "o", "x" }, now = 9000, allow_rejects = true, rows = {
    { id = "a", total = "1" }, { id = "b", total = "2" }, { id = "a", total = "30" }, { id = "b", total = "void" }, { id = "c", total = "" },
  } })
  testing.equal(result.cells, { a = { ["o:total"] = "30" } })
  testing.equal(result.versions.a, { ["o:total"] = { { "30", ts = 9000 } } })
  testing.equal(result.deletes, { b = { "o", "x" } })
  testing.equal(result.tables.by_total.versions["30"], { ["i:id"] = { { "a", ts = 5, ttl = 60 } } })
  testing.equal(result.emitted[3], { "a", nil, 2, true, { "rows", 3 } })
  testing.equal(result.counters, { orders = 4 })
  testing.equal(result.rejects, { "no total" })
end)

testing.test("every form of input gives the same cells", function()
  for _, options in ipairs({
    { rows = { { "a", "1" } }, columns = { "id", "total" } },
    { rows = { { id = "a", total = "1" } }, name = "in.jsonl" },
    { text = "Total;ID\n1;a\n" },
    { text = "id\na\n", name = "total=1/in.tsv" },
    { text = '{"id": "a", "total": "1"}', name = "in.jsonl" },
  }) do
    testing.equal(testing.run("orders.lua", options).cells, { a = { ["o:total"] = "1" } })
  end
  testing.equal(testing.run("orders.lua", { rows = {} }).cells, {})
end)

testing.test("lookups and tables have stubs", function()
  local function enrich(path, standIn)
    return testing.run("enrich.lua", {
      rows = { { user = "u1", city = "1" }, { user = "u2", city = "1" } }, now = 7000,
      params = { cities = path }, lookups = { [path] = standIn },
      tables = { users = { u1 = { ["p:name"] = { { "Al", ts = 1 }, { "Alf", ts = 2 } } } } },
    }).cells
  end
  local expected = { u1 = { ["u:city"] = "Lima", ["u:name"] = "Alf", ["u:at"] = "7" }, u2 = { ["u:city"] = "Lima", ["u:at"] = "7" } }
  testing.equal(enrich("cities.csv"), expected)
  testing.equal(enrich("hdfs:///cities.tsv.gz", "id\tname\n1\tLima\n"), expected)
  testing.equal(enrich("cities.parquet", { { id = 1, name = "Lima" } }), expected)
  testing.fails(function() enrich("hbase:cities") end, "a test can't read hbase:cities")
end)

testing.test("what would fail a job fails the run", function()
  local function fails(script, options, text)
    testing.fails(function() testing.run(script, options) end, text)
  end
  fails("counting.lua", { rows = { { id = "a" } } }, "sequential")
  fails("orders.lua", { text = "id,total\na,\n", name = "in.csv" }, "in.csv:2")
  fails("orders.lua", { rows = { { id = "a", totl = "1" } } }, "totl")
  fails("orders.lua", { rows = { { id = "a", total = "1" } }, families = { "p" } }, 'no column family "o"')
  fails("orders.lua", { rows = {}, params = { day = 1 } }, "day")
  fails("enrich.lua", { files = { "cities.csv" } }, "cities")
  fails("enrich.lua", { rows = { { user = "u", city = "1" } }, params = { cities = "cities.csv" } }, '"users" has no stub')
  fails("orders.lua", { row = {} }, 'did you mean "rows"')
  fails("orders.lua", { rows = { id = "a" } }, "rows has the wrong type")
  fails("orders.lua", { rows = {}, text = "" }, "needs one input")
  fails("orders.lua", { scan = { k = { column = "v" } } }, "not a column")
end)

testing.test("equal and fails notice what they should", function()
  testing.fails(function() testing.equal({ 1, { a = "x" } }, { 1, { b = "\0" } }) end,
    '[2]["a"]: got "x", expected nil\n[2]["b"]: got nil, expected "\\x00"')
  testing.fails(function() testing.equal(("a"):rep(999) .. "b", ("a"):rep(999) .. "c") end, 'ab", expected ...a')
  testing.fails(function() testing.equal({}, nil) end, "got {}, expected nil")
  testing.fails(function() testing.equal(false, 0) end, "got false, expected 0")
  testing.equal((pcall(testing.fails, function() error("this") end, "that")), false)
  testing.equal(0 / 0, 0 / 0)
end)
