local testing = require "testing"

local calls = { { port = "p1", ship = "s1" } }

testing.test("each named input is read with its own settings", function()
  for _, ports in ipairs({ { text = "p1;Oslo\n" }, { rows = { { "p1", "Oslo" } } }, { { id = "p1", name = "Oslo" } } }) do
    local result = testing.run("named.lua", { inputs = { calls = calls, ports = ports } })
    testing.equal(result.cells, { p1 = { ["f:name"] = "Oslo", ["f:ship"] = "s1" } })
  end
end)

testing.test("an input may be empty", function()
  local result = testing.run("named.lua", { inputs = { calls = calls, ports = {} } })
  testing.equal(result.cells, { p1 = { ["f:ship"] = "s1" } })
end)

testing.test("the test and the script must have the same inputs", function()
  local function expect_error(message, script, options)
    local ok, actual = pcall(testing.run, script, options)
    assert(not ok and actual:find(message, 1, true), actual)
  end
  expect_error('input "ports" has no rows', "named.lua", { inputs = { calls = calls } })
  expect_error('did you mean "ports"?', "named.lua", { inputs = { calls = calls, prots = {} } })
  expect_error("only named inputs", "named.lua", { rows = calls, inputs = { calls = calls, ports = {} } })
  expect_error("the script has no `inputs`", "orders.lua", { inputs = { calls = calls } })
end)
