local rowkey, testing = require "rowkey", require "testing"

local function rekey_row(key, params)
  return (next(testing.run("@rekey", { scan = { [key] = { ["f:a"] = "1" } }, params = params }).cells))
end

testing.test("versions move to the new key, and nothing is deleted", function()
  local versions = { { "new", ts = 30 }, { "old", ts = 25 } }
  local result = testing.run("@rekey", { params = { from = "eu-", to = "emea-" }, scan = {
    ["eu-1"] = { ["f:a"] = versions, ["f:b"] = { { type = "DeleteColumn", ts = 20 }, { "gone", ts = 10 } } },
    ["emea-0"] = { ["f:a"] = "from an earlier run" },
  } })
  testing.equal(result.versions, { ["emea-1"] = { ["f:a"] = versions } })
end)

testing.test("each parameter transforms the key", function()
  testing.equal(rekey_row("abc", { to = "\\x00" }), "\0abc")
  testing.equal(rekey_row("abc", { from = "a", reverse = "true" }), "cb")
  testing.equal(rekey_row("abc", { hash = "4" }), "9001abc")
  testing.equal(rekey_row(rowkey.salt("abc", 4), { unsalt = "4", salt = "200" }), rowkey.salt("abc", 200))
end)

testing.test("invalid arguments are rejected", function()
  testing.fails(function() rekey_row("abc", {}) end, "no key would change")
  testing.fails(function() rekey_row("abc", { salt = "0" }) end, "from 1 to 256")
  testing.fails(function() rekey_row("abc", { unsalt = "4" }) end, "is not salted for 4 buckets")
end)
