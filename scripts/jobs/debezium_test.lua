local json, testing = require "json", require "testing"

local PLACEHOLDER = "__debezium_unavailable_value"

local function encode_event(op, source, after, before)
  return json.encode({ op = op, source = source, before = before or json.null, after = after or json.null })
end

local function postgres(ts_ms, lsn) return { ts_ms = ts_ms, lsn = lsn } end
local function mysql(ts_ms, file, pos, row) return { ts_ms = ts_ms, file = file, pos = pos, row = row } end

local function run_job(lines, params, positions)
  local all_params = { family = "d", key = "id", positions = "log" }
  for name, value in pairs(params or {}) do all_params[name] = value end
  local text = table.concat(lines, "\n") .. "\n"
  return testing.run("@debezium", { text = text, params = all_params, tables = { log = positions or {} } })
end

-- run_jobs runs one job for each list of lines, and returns the final table.
local function run_jobs(batches)
  local rows, positions = {}, {}
  for _, lines in ipairs(batches) do
    local result = run_job(lines, nil, positions)
    for key, columns in pairs(result.deletes) do
      for _, column in ipairs(columns) do
        if column == "d" then rows[key] = nil elseif rows[key] then rows[key][column] = nil end
      end
    end
    for key, values in pairs(result.cells) do
      rows[key] = rows[key] or {}
      for column, value in pairs(values) do rows[key][column] = value end
    end
    for key, values in pairs(result.tables.log and result.tables.log.cells or {}) do positions[key] = values end
  end
  return rows
end

local function visit_permutations(list, first, visit)
  if first >= #list then return visit(list) end
  for i = first, #list do
    list[first], list[i] = list[i], list[first]
    visit_permutations(list, first + 1, visit)
    list[first], list[i] = list[i], list[first]
  end
end

-- assert_converges checks every order of lines, both in one job and with one job for each line.
local function assert_converges(lines, expected)
  visit_permutations(lines, 1, function(permutation)
    local batches = {}
    for i, line in ipairs(permutation) do batches[i] = { line } end
    testing.equal(run_jobs({ permutation }), expected)
    testing.equal(run_jobs(batches), expected)
  end)
end

testing.test("the timestamp orders events, and then the log position", function()
  local sqlserver = { ts_ms = 5, commit_lsn = "00000027:00000758:0005", change_lsn = "00000027:00000758:0003" }
  for _, sources in ipairs {
    { postgres(5, 900), postgres(6, 100) },
    { postgres(5, 99), postgres(5, 100) },
    { postgres(5, json.decode("9007199254740993")), postgres(5, json.decode("9007199254740995")) },
    { mysql(5, "bin.999999", 900, 0), mysql(5, "bin.1000000", 4, 0) },
    { mysql(5, "bin.000001", 99, 3), mysql(5, "bin.000001", 100, 0) },
    { mysql(5, "bin.000001", 4, 9), mysql(5, "bin.000001", 4, 10) },
    { sqlserver, { ts_ms = 5, commit_lsn = sqlserver.commit_lsn, change_lsn = "00000027:00000758:000a" } },
    { { ts_ms = 5, scn = "98", commit_scn = "99" }, { ts_ms = 5, scn = "97", commit_scn = "100" } },
  } do
    assert_converges({
      encode_event("u", sources[1], { id = 1, v = "old" }),
      encode_event("u", sources[2], { id = 1, v = "new" }),
    }, { ["1"] = { ["d:id"] = "1", ["d:v"] = "new" } })
  end
end)

testing.test("deletes, nulls and inserts within one millisecond converge", function()
  local insert = encode_event("c", postgres(5, 1), { id = 1, a = "x", dropped = "x" })
  local deletion = encode_event("d", postgres(5, 2), nil, { id = 1 })
  assert_converges({ insert, deletion }, {})
  assert_converges({
    insert,
    deletion,
    encode_event("c", postgres(5, 3), { id = 1, a = "y", b = json.null }),
    encode_event("u", postgres(5, 4), { id = 1, a = json.null, b = false }),
  }, { ["1"] = { ["d:id"] = "1", ["d:b"] = "false" } })
end)

testing.test("a placeholder keeps the last available value", function()
  for _, placeholder in ipairs { PLACEHOLDER, "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", { PLACEHOLDER } } do
    assert_converges({
      encode_event("c", postgres(1, 1), { id = 1, body = "first" }),
      encode_event("u", postgres(2, 2), { id = 1, body = { "second" } }),
      encode_event("u", postgres(3, 3), { id = 1, body = placeholder }),
    }, { ["1"] = { ["d:id"] = "1", ["d:body"] = '["second"]' } })
  end
end)

testing.test("a snapshot read is ordered by its log position", function()
  local expected = { ["1"] = { ["d:id"] = "1", ["d:v"] = "new" } }
  local old, new = { id = 1, v = "old" }, { id = 1, v = "new" }
  local read_source = mysql(9500, "bin.000002", 100, 0)
  assert_converges({ encode_event("r", read_source, old), encode_event("u", mysql(7000, "bin.000002", 200, 0), new) },
    expected)
  assert_converges({ encode_event("r", read_source, new), encode_event("u", mysql(7000, "bin.000001", 200, 0), old) },
    expected)
  assert_converges({ encode_event("r", mysql(9500, "", 0, 0), old), encode_event("u", mysql(9000, "b.1", 4, 0), new) },
    expected)
end)

testing.test("an update of the key moves the row", function()
  assert_converges({
    encode_event("c", postgres(1, 1), { id = 1, body = "text" }),
    encode_event("u", postgres(2, 2), { id = 2, body = PLACEHOLDER }, { id = 1, body = "text" }),
  }, { ["2"] = { ["d:id"] = "2", ["d:body"] = "text" } })
  assert_converges({
    encode_event("d", postgres(2, 2), nil, { id = 1 }),
    encode_event("c", postgres(2, 2), { id = 1 }),
  }, { ["1"] = { ["d:id"] = "1" } })
end)

testing.test("the envelope is optional, and tombstones are skipped", function()
  local result = run_job({
    '{"schema":{},"payload":' .. encode_event("c", postgres(1, 1), { id = "a", n = 7 }) .. "}",
    "null",
    '{"schema":null,"payload":null}',
    '{"op":"m","source":{"ts_ms":1}}',
  }, { key = "id, n", positions = "none" })
  testing.equal(result.cells, { ["a|7"] = { ["d:id"] = "a", ["d:n"] = "7" } })
  testing.equal(result.counters, { tombstones = 2, messages = 1 })
  testing.equal(result.tables, {})
end)

testing.test("an event that can't be applied is an error", function()
  local source = postgres(1, 1)
  local decimal_envelope = '{"schema":{"fields":[{"field":"after","fields":[{"field":"price","type":"bytes",'
    .. '"name":"org.apache.kafka.connect.data.Decimal"}]}]},"payload":%s}'
  for _, case in ipairs {
    { "truncate event", encode_event("t", source) },
    { "unknown op", encode_event("x", source) },
    { "not a change event", '{"id":1}' },
    { "source.ts_ms", encode_event("c", {}, { id = 1 }) },
    { "after is not an object", encode_event("c", source, '{"_id":1}') },
    { 'key column "id"', encode_event("d", source, nil, { name = "x" }) },
    { "is unavailable", encode_event("c", source, { id = 1, body = PLACEHOLDER }) },
    { "Base64 decimal", encode_event("c", source, { id = 1, price = { scale = 2, value = "B8Y=" } }) },
    { "Base64 decimal", decimal_envelope:format(encode_event("c", source, { id = 1, price = "B8Y=" })) },
    { "the source table", encode_event("c", { ts_ms = 1, table = "a" }, { id = 1 }),
      encode_event("c", { ts_ms = 1, table = "b" }, { id = 1 }) },
  } do
    testing.fails(function() run_job({ case[2], case[3] }) end, case[1])
  end
  local numeric = decimal_envelope:format(encode_event("c", source, { id = 1, price = 19.9 }))
  testing.equal(run_job({ numeric }).cells["1"]["d:price"], "19.9")
  local ambiguous_key = encode_event("c", source, { a = "x|y", b = "z" })
  testing.fails(function() run_job({ ambiguous_key }, { key = "a,b" }) end, "contains the separator")
  testing.fails(function() run_job({ numeric }, { positions = "" }) end, "positions is required")
end)
