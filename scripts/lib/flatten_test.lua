local flatten, json, testing = require "flatten", require "json", require "testing"

local order = json.decode('{"id": 7, "paid": false, "buyer": {"name": "Al", "tags": ["x", null, "z"]}, "notes": []}')

testing.test("paths become names", function()
  testing.equal(flatten.columns(order),
    { id = 7, paid = false, ["buyer.name"] = "Al", ["buyer.tags.1"] = "x", ["buyer.tags.3"] = "z" })
  testing.equal(flatten.columns(nil), {})
end)

testing.test("values beyond the depth become JSON", function()
  testing.equal(flatten.columns({ a = { b = { 1, 2 } } }, { depth = 2, prefix = "p", separator = "_" }),
    { p_a_b = "[1,2]" })
end)

testing.test("colliding column names are an error", function()
  testing.fails(function() flatten.columns({ ["a.b"] = 1, a = { b = 2 } }) end, 'the column "a.b"')
end)

testing.test("no argument or option is ignored", function()
  testing.fails(function() flatten.columns({}, {}, 1) end, "too many arguments")
  testing.fails(function() flatten.columns({}, { seperator = "_" }) end, "unknown option")
end)
