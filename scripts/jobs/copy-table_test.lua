local testing = require "testing"

testing.test("every version and marker is copied", function()
  local result = testing.run("@copy-table", { scan = {
    r1 = { ["f:a"] = { { "new", ts = 30 }, { type = "DeleteColumn", ts = 20 }, { "old", ts = 10 } } },
    r2 = { ["f:"] = { { type = "DeleteFamily", ts = 5 } } },
  } })
  testing.equal(result.versions, {
    r1 = { ["f:a"] = { { "new", ts = 30 }, { type = "DeleteColumn", ts = 20 }, { "old", ts = 10 } } },
    r2 = { ["f:"] = { { type = "DeleteFamily", ts = 5 } } },
  })
end)
