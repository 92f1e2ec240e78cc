local testing = require "testing"

local function run_sync(source, target, params)
  local inputs = { source = { scan = source }, target = { scan = target } }
  return testing.run("@sync-table", { inputs = inputs, tables = { scan = target }, params = params })
end

local function cell(value, ts) return { { value, ts = ts } } end

testing.test("equal values write nothing, regardless of their timestamps", function()
  local result = run_sync({ r = { ["f:a"] = cell("x", 10) } },
    { r = { ["f:a"] = { { "x", ts = 20 }, { "y", ts = 5 } } } })
  testing.equal(result.versions, {})
  testing.equal(result.counters, { ["matching rows"] = 1 })
end)

testing.test("a written cell expires when the source's does", function()
  local ts = 1704067200000 - 5000
  local source = { r = { ["f:a"] = { { "x", ts = ts, ttl = 60 } }, ["f:b"] = { { "x", ts = ts, ttl = 60 } } } }
  testing.equal(run_sync(source, { r = { ["f:b"] = cell("y", ts + 1999) } }).versions, {
    r = { ["f:a"] = { { "x", ts = ts, ttl = 60 } }, ["f:b"] = { { "x", ts = ts + 2000, ttl = 58 } } },
  })
end)

testing.test("only the differences are written", function()
  local result = run_sync({
    both = { ["f:same"] = cell("x", 10), ["f:older"] = cell("x", 10), ["f:newer"] = cell("x", 10) },
    missing = { ["f:"] = cell("", 10) },
  }, {
    both = { ["f:same"] = cell("x", 10), ["f:older"] = cell("y", 5), ["f:newer"] = cell("y", 20) },
    extra = { ["f:"] = cell("y", 30) },
  })
  testing.equal(result.versions, {
    both = { ["f:older"] = cell("x", 10), ["f:newer"] = cell("x", 21) },
    missing = { ["f:"] = cell("", 10) },
    extra = { ["f:"] = { { type = "DeleteColumn", ts = 30 } } },
  })
end)

testing.test("a cell is written after the delete markers that would mask it", function()
  local result = run_sync({ r = { ["f:a"] = cell("x", 10), ["g:a"] = cell("x", 10) } }, { r = {
    ["f:a"] = { { type = "DeleteColumn", ts = 20 }, { "x", ts = 10 } },
    ["g:"] = { { type = "DeleteFamily", ts = 30 } },
    ["g:deleted"] = cell("y", 10),
  } })
  testing.equal(result.versions, { r = { ["f:a"] = cell("x", 21), ["g:a"] = cell("x", 31) } })
end)

testing.test("start, stop and families limit both scans", function()
  local row = { ["f:a"] = cell("x", 10), ["g:a"] = cell("x", 10) }
  local result = run_sync({ a = row, b = row }, { c = row, d = row }, { start = "b", stop = "d", families = "f" })
  testing.equal(result.cells, { b = { ["f:a"] = "x" } })
  testing.equal(result.deletes, { c = { "f:a" } })
  testing.fails(function() run_sync({}, {}, { start = "" }) end, "start is empty")
  testing.fails(function() run_sync({}, {}, { families = "f:a" }) end, "list column families")
end)
