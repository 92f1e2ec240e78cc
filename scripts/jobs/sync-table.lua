-- Makes a table equal to another table or a snapshot, by loading only the differences.
--
--   hferry run @sync-table source=snapshot:orders_monday target=hbase:orders --table orders
--   hferry run @sync-table source=hbase://old-zk:2181/orders target=hbase:orders --table orders --dry-run
--
-- target= and --table must name the same live table. These parameters limit both scans:
--
-- start, stop  keys from start up to, but not including, stop; \xNN denotes a byte
-- families     column families, separated by commas
--
-- The newest value of each column is compared. A cell that the source lacks is deleted, up to its timestamp. A missing
-- or different cell is written with the source's timestamp, or if the target has a cell or a delete marker that would
-- hide it, 1 ms after that. A second run therefore writes nothing. It keeps the source cell's expiry time. A cell
-- with a visibility label fails the job, and older versions are not copied: for those, use @copy-table.
local bytes, decimal = require "bytes", require "decimal"

local function parse_key_param(name, value)
  if value == "" then error(name .. " is empty, which would match every row\n  fix: provide a value, or omit it", 0) end
  return value and bytes.unescape(value) or nil
end

local start, stop = parse_key_param("start", param("start", false)), parse_key_param("stop", param("stop", false))

local families, selected_families = nil, {}
local family_list = param("families", false)
if family_list then
  families = {}
  for family in family_list:gmatch("[^,%s]+") do
    families[#families + 1] = family
    selected_families[family] = true
  end
  if #families == 0 or family_list:find(":", 1, true) then
    error(string.format("families is %q\n  fix: list column families, as in families=info,audit", family_list), 0)
  end
end

-- The target's scan is raw, since its delete markers determine the timestamp that a new cell needs.
inputs = {
  source = { start = start, stop = stop, columns = families },
  target = { start = start, stop = stop, columns = families, raw = true },
}

-- get_max_timestamp returns the later of two timestamps, either of which may be nil, or text if it is past 2^53.
local function get_max_timestamp(a, b)
  if not a or not b then return a or b end
  if type(a) == "number" and type(b) == "number" then return math.max(a, b) end
  return decimal.compare(a, b) > 0 and a or b
end

-- read_newest_cells returns the newest value and timestamp of each selected column of row, which may be nil.
local function read_newest_cells(row)
  local values, timestamps = {}, {}
  if not row then return values, timestamps end
  for family, qualifier, value, ts in cells(row) do
    local column = family .. ":" .. qualifier
    if not values[column] and (not families or selected_families[family]) then
      values[column] = value
      timestamps[column] = ts
    end
  end
  return values, timestamps
end

-- read_latest_timestamps returns the latest timestamp of each column of a raw row, delete markers included. That of
-- a family's markers is under the family's name.
local function read_latest_timestamps(row)
  local timestamps = {}
  if not row then return timestamps end
  for family, qualifier, _, ts, cell_type in cells(row) do
    local is_family_marker = cell_type == "DeleteFamily" or cell_type == "DeleteFamilyVersion"
    local name = is_family_marker and family or family .. ":" .. qualifier
    timestamps[name] = get_max_timestamp(timestamps[name], ts)
  end
  return timestamps
end

local function has_delete_marker(row)
  for _, _, _, _, cell_type in cells(row) do
    if cell_type ~= "Put" then return true end
  end
  return false
end

function map(row, input_name)
  if input_name == "source" then return group(row.key, { source = row }) end
  if not has_delete_marker(row) then return group(row.key, { target = row }) end
  -- The region server determines which cells the delete markers mask, since that depends on NEW_VERSION_BEHAVIOR.
  local table_name = source()
  group(row.key, { raw = row, target = get(table_name, row.key) })
end

function reduce(key, sides)
  local source_row, target_side
  for side in sides do
    if (side.source and source_row) or (not side.source and target_side) then
      error("two inputs of one name have this row\n  fix: give source= and target= once each", 0)
    end
    if side.source then source_row = side.source else target_side = side end
  end
  target_side = target_side or {}
  local source_values, source_timestamps = read_newest_cells(source_row)
  local target_values, target_timestamps = read_newest_cells(target_side.target)

  local latest_timestamps
  local is_different = false
  for column, value in pairs(source_values) do
    if target_values[column] ~= value then
      latest_timestamps = latest_timestamps or read_latest_timestamps(target_side.raw or target_side.target)
      local latest = get_max_timestamp(latest_timestamps[column], latest_timestamps[column:match("^[^:]*")])
      local ts = get_max_timestamp(source_timestamps[column], latest and decimal.add(latest, 1))
      put(key, column, value, { ts = ts, tags_from = source_row })
      count(target_values[column] and "different cells" or "missing cells")
      is_different = true
    end
  end
  for column, ts in pairs(target_timestamps) do
    if not source_values[column] then
      delete(key, column, { ts = ts })
      count("extra cells")
      is_different = true
    end
  end
  if is_different then
    count("different rows")
  elseif source_row then
    count("matching rows")
  end
end
