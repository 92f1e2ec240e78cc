local testing = require "testing"

local function run_job(text)
  return testing.run("@mongo", { text = text, params = { family = "d" } }).cells
end

-- Each case has the expected cell value, and then its Extended JSON encodings.
local values = {
  { "65a1f0c2e4b0a1b2c3d4e5f6", '{"$oid": "65a1f0c2e4b0a1b2c3d4e5f6"}' },
  { "-7", '{"$numberInt": "-7"}', "-7" },
  { "9223372036854775807", '{"$numberLong": "9223372036854775807"}', "9223372036854775807" },
  { "1", '{"$numberDouble": "1.0"}', "1.0" },
  { "0.30000000000000004", '{"$numberDouble": "0.30000000000000004"}', "0.30000000000000004" },
  { "-Infinity", '{"$numberDouble": "-Infinity"}' },
  { "1.10", '{"$numberDecimal": "1.10"}' },
  { "2024-03-10T02:30:00.500Z", '{"$date": {"$numberLong": "1710037800500"}}', '{"$date": "2024-03-10T02:30:00.500Z"}',
    '{"$date": "2024-03-10T03:30:00.5+0100"}', '{"$date": 1710037800500}' },
  { "1969-12-31T23:59:59.999Z", '{"$date": {"$numberLong": "-1"}}' },
  { "+20231-06-06T00:00:00Z", '{"$date": {"$numberLong": "576274953600000"}}' },
  { "-292275055-05-16T16:47:04.192Z", '{"$date": {"$numberLong": "-9223372036854775808"}}',
    '{"$date": -9223372036854775808}' },
  { "\0\255", '{"$binary": {"base64": "AP8=", "subType": "00"}}', '{"$type": "00", "$binary": "AP8="}' },
  { "30313233-3435-3637-3839-3a3b3c3d3e3f", '{"$binary": {"base64": "MDEyMzQ1Njc4OTo7PD0+Pw==", "subType": "04"}}',
    '{"$uuid": "30313233-3435-3637-3839-3A3B3C3D3E3F"}' },
  { "1710037800:2", '{"$timestamp": {"t": 1710037800, "i": 2}}' },
  { "/^a/i", '{"$regularExpression": {"pattern": "^a", "options": "i"}}', '{"$regex": "^a", "$options": "i"}' },
  { "f()", '{"$code": "f()"}', '{"$symbol": "f()"}' },
  { "MinKey", '{"$minKey": 1}' },
  { "false", "false" },
  { "[]", "[]" },
  { "{}", "{}" },
}

testing.test("every form of a value gives the same cell", function()
  for _, case in ipairs(values) do
    for i = 2, #case do
      testing.equal(run_job('{"_id": 1, "v": ' .. case[i] .. "}"), { ["1"] = { ["d:v"] = case[1] } })
    end
  end
end)

testing.test("nested values are named by their paths", function()
  testing.equal(run_job([[{"_id": "p", "a": {"tags": ["x", null, {"$numberLong": "3"}]}, "u": {"$undefined": true}, ]]
    .. [["r": {"$ref": "c", "$id": {"$oid": "ff"}}, "f": {"$code": "g", "$scope": {"n": 1}}}]]), { p = {
    ["d:a.tags.0"] = "x", ["d:a.tags.2"] = "3", ["d:r.$ref"] = "c", ["d:r.$id"] = "ff", ["d:f.$code"] = "g",
    ["d:f.$scope.n"] = "1",
  } })
end)

testing.test("a document as _id is JSON, and no document is lost", function()
  local expected = { ['{"z":1,"a":["1"]}'] = { ["d:_id"] = "" } }
  testing.equal(run_job('{"_id": {"z": {"$numberInt": "1"}, "a": ["1"]}}'), expected)
  testing.equal(run_job('{"_id": {"z": 1, "a": ["1"]}, "n": null}'), expected)
  testing.fails(function() run_job('{"title": "x"}') end, "has no _id")
  testing.fails(function() run_job('{"_id": 1, "a.b": 1, "a": {"b": 2}}') end, 'two values have the path "a.b"')
end)

testing.test("ids of different types never share a row", function()
  local hex = "65f1a2b3c4d5e6f708192a3b"
  for _, ids in ipairs {
    { '{"$oid": "' .. hex .. '"}', '"' .. hex .. '"' },
    { "1", '"1"' },
    { "9007199254740993", '"9007199254740993"' },
    { "true", '"true"' },
    { '{"$date": 500}', '"1970-01-01T00:00:00.500Z"' },
    { '{"$binary": {"base64": "YQ==", "subType": "00"}}', '"a"' },
    { '{"a": 1}', [["{\"a\":1}"]] },
    { '{"a": {"$oid": "' .. hex .. '"}}', '{"a": "' .. hex .. '"}' },
  } do
    local text = string.format('{"_id": %s}\n{"_id": %s}', ids[1], ids[2])
    testing.fails(function() run_job(text) end, "typed_ids=true")
    local row_count = 0
    for _ in pairs(testing.run("@mongo", { text = text, params = { family = "d", typed_ids = "true" } }).cells) do
      row_count = row_count + 1
    end
    testing.equal(row_count, 2)
  end
end)

testing.test("ids that can't collide keep their plain keys", function()
  local cells = { ["d:_id"] = "" }
  testing.equal(run_job('{"_id": 1}\n{"_id": {"$numberLong": "2"}}\n{"_id": "a"}'),
    { ["1"] = cells, ["2"] = cells, a = cells })
  testing.equal(run_job('{"_id": "1"}\n{"_id": "65f1a2b3c4d5e6f708192a3b"}'),
    { ["1"] = cells, ["65f1a2b3c4d5e6f708192a3b"] = cells })
end)
