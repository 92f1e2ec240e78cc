-- Applies the Debezium change events of one database table, one JSON event a line, in any order.
--
--   hferry run @debezium users.jsonl --table users --param family=d --param key=id --param positions=users_log
--
-- family       the column family
-- key          the key column, or several, separated by commas
-- positions    a table with the family p, one for each target, that records the position of each row's events.
--              An event that arrives in a later job than a newer one then changes nothing. Run one job at a time.
--              With positions=none, events are ordered within the job, and a later job always wins
-- separator    the text between the parts of a row key ("|")
-- placeholder  the connector's unavailable.value.placeholder, if it is not the default
--
-- Events are ordered by source.ts_ms, and then by log position:
--
--   PostgreSQL       lsn
--   MySQL, MariaDB   file, pos, row
--   SQL Server, Db2  commit_lsn, change_lsn, event_serial_no
--   Oracle           commit_scn, scn, rs_id, ssn
--   others           input order
--
-- A snapshot read precedes the changes that follow it in the log, even if it was read up to a day after them.
--
-- Each field of `after` is a cell with the job timestamp, and a nested value is JSON. A null deletes the cell, and
-- the placeholder of an unchanged TOAST value keeps it. A delete event deletes the row's family, as does an update
-- that changes the key, under the old key. The schema/payload envelope is optional. Tombstones (null or a blank
-- line) and logical decoding messages are skipped.
--
-- A truncate event is a bad row, as is a new key with a placeholder. So is a Base64 decimal, but without the
-- envelope most look like any other text: set the connector's decimal.handling.mode to string.
local bytes, hash, json = require "bytes", require "hash", require "json"

local family, separator = param("family"), param("separator", "|")
local key_columns = {}
for name in param("key"):gmatch("[^,]+") do key_columns[#key_columns + 1] = name:match("^%s*(.-)%s*$") end
if #key_columns == 0 then error("key is empty\n  fix: name the key column, as in --param key=id", 0) end

local positions_table = param("positions", "")
if positions_table == "" then
  error("the parameter positions is required, to order events across jobs\n  fix: name a table with the family p, "
    .. "or give --param positions=none if no job has older events than an earlier job", 0)
end
if positions_table == "none" then positions_table = nil end

input = { format = "lines" }

local DAY_MS = 86400000
local STATE_COLUMN = "p:state"
local DECODE_OPTIONS = { keep_null = true }

local function is_null(value) return value == nil or value == json.null end
local function is_object(value) return type(value) == "table" and value ~= json.null end

-- build_placeholder_set returns the cell values that Debezium derives from text for each column type.
local function build_placeholder_set(text)
  local digest = hash.md5(text) -- an array of UUIDs holds Java's UUID.nameUUIDFromBytes(text)
  local variant = string.format("%x", tonumber(digest:sub(17, 17), 16) % 4 + 8)
  local uuid = string.format("%s-%s-3%s-%s%s-%s",
    digest:sub(1, 8), digest:sub(9, 12), digest:sub(14, 16), variant, digest:sub(18, 20), digest:sub(21))
  local set = { [json.encode({ text:byte(1, -1) })] = true, [json.encode({ [text] = text })] = true }
  for _, form in ipairs { text, bytes.base64(text), bytes.hex(text), uuid } do
    set[form] = true
    set[json.encode({ form })] = true
  end
  return set
end

local placeholders = build_placeholder_set(param("placeholder", "__debezium_unavailable_value"))

-- format_log_field returns text that sorts bytewise as value does in the log.
local function format_log_field(value)
  if is_null(value) then return "" end
  local text = tostring(value)
  return text:find("^%d+$") and ("0"):rep(20 - #text) .. text or text
end

-- format_log_position returns "" if source has no position, as in an incremental snapshot.
local function format_log_position(source)
  local fields
  if not is_null(source.lsn) then
    fields = { source.lsn }
  elseif not is_null(source.file) and source.file ~= "" then
    fields = { source.file:match("%d+$") or source.file, source.pos or 0, source.row or 0 }
  elseif not is_null(source.commit_lsn) then
    fields = { source.commit_lsn, source.change_lsn or "", source.event_serial_no or 0 }
  elseif not is_null(source.scn) then
    local commit_scn = is_null(source.commit_scn) and source.scn or source.commit_scn
    fields = { commit_scn, source.scn, source.rs_id or "", source.ssn or 0 }
  else
    return ""
  end
  for i, value in ipairs(fields) do fields[i] = format_log_field(value) end
  return table.concat(fields, " ")
end

-- A position is "TIMESTAMP LOG_POSITION RANK", which sorts bytewise. It is stored in the positions table.
-- The rank orders the delete and the create of a primary key change, which share a log position.
local READ_RANK, DELETE_RANK, WRITE_RANK = "0", "1", "2"

local function format_position(source, rank)
  local log_position = format_log_position(source)
  if log_position == "" and rank == DELETE_RANK then rank = WRITE_RANK end
  return string.format("%015d %s %s", source.ts_ms, log_position, rank)
end

local function parse_position(position) return tonumber(position:sub(1, 15)), position:sub(17, -3) end

-- is_change_after_read compares a change with a snapshot read, whose ts_ms is the time of the query and can be later
-- than that of changes which the snapshot does not contain. DAY_MS excludes the log of a server before a failover.
local function is_change_after_read(change, read)
  local change_ms, change_log = parse_position(change)
  local read_ms, read_log = parse_position(read)
  if read_log == "" then return change_ms >= read_ms - read_ms % 1000 end -- MySQL logs whole seconds
  return change_ms > read_ms or (change_log >= read_log and change_ms > read_ms - DAY_MS)
end

-- is_before reports whether position precedes other, which may be nil.
local function is_before(position, other)
  if not other then return false end
  local is_read = position:sub(-1) == READ_RANK
  if is_read == (other:sub(-1) == READ_RANK) then return position < other end
  if is_read then return is_change_after_read(other, position) end
  return not is_change_after_read(position, other)
end

local function reject_decimal(name)
  reject(string.format("the column %q is a Base64 decimal\n"
    .. "  fix: set the connector's decimal.handling.mode to string", name))
end

-- check_decimals rejects the event if a field of image is a decimal in Base64, according to the envelope's schema.
local function check_decimals(schema, image_name, image)
  for _, image_schema in ipairs(is_object(schema) and schema.fields or {}) do
    for _, field in ipairs(image_schema.field == image_name and image_schema.fields or {}) do
      if (field.items or field).name == "org.apache.kafka.connect.data.Decimal" then
        local value = image[field.field]
        local is_needed = image_name == "after"
        for _, name in ipairs(key_columns) do is_needed = is_needed or name == field.field end
        -- With decimal.format=NUMERIC it is a JSON number, which has no quotes.
        if is_needed and not is_null(value) and json.encode(value):find('"') then reject_decimal(field.field) end
      end
    end
  end
end

-- convert_value returns the cell value of a field, which is json.null for a null.
local function convert_value(name, value)
  if not is_object(value) then return value end
  local element = is_object(value[1]) and value[1] or value
  if type(element.scale) == "number" and type(element.value) == "string" then reject_decimal(name) end
  return json.encode(value)
end

-- format_row_key returns the row key of image, or nil and the key column that has no value.
local function format_row_key(image)
  local parts = {}
  for i, name in ipairs(key_columns) do
    local value = convert_value(name, image[name])
    if is_null(value) or placeholders[value] then return nil, name end
    parts[i] = tostring(value)
    if i < #key_columns and (parts[i] .. separator):find(separator, 1, true) <= #parts[i] then
      reject(string.format("the key column %q contains the separator %q\n  fix: give another --param separator",
        name, separator))
    end
  end
  return table.concat(parts, separator)
end

local function require_row_key(image, image_name)
  local key, missing_column = format_row_key(image)
  return key or reject(string.format("%s has no value for the key column %q\n"
    .. "  fix: give the table's primary key as --param key", image_name, missing_column))
end

-- collect_cells returns the available values of after. A new row has no stored value for a placeholder to keep.
local function collect_cells(before, after, is_new_row)
  local values = {}
  for name, field in pairs(after) do
    local value = convert_value(name, field)
    if placeholders[value] and is_new_row then
      value = convert_value(name, before[name])
      if is_null(value) or placeholders[value] then
        reject(string.format("the row has a new key, but the value of %q is unavailable\n"
          .. "  fix: set REPLICA IDENTITY FULL on the table, or use Debezium's ReselectColumnsPostProcessor", name))
      end
    end
    if not placeholders[value] then values[name] = value end
  end
  return values
end

local supported_operations = { c = true, r = true, u = true, d = true }

local function validate_event(event)
  if not is_object(event) or not is_object(event.source) or is_null(event.op) then
    reject("the line is not a change event: it has no op or no source\n"
      .. "  fix: export the values of the table's topic, without the ExtractNewRecordState transformation")
  elseif event.op == "t" then
    reject("a truncate event is unsupported\n"
      .. "  fix: truncate the target and the positions table, and apply only the events that follow it")
  elseif not supported_operations[event.op] then
    reject(string.format("unknown op %s", json.encode(event.op)))
  elseif type(event.source.ts_ms) ~= "number" or event.source.ts_ms < 0 then
    reject("source.ts_ms is not a number of milliseconds")
  end
  local image_name = event.op == "d" and "before" or "after"
  if not is_object(event[image_name]) then
    reject(image_name .. " is not an object\n  fix: use a relational connector, on a table with a primary key")
  end
  local source = event.source
  assert_same("the source table", json.encode({ source.db or "", source.schema or "", source.table or "" }),
    "run one job for each table")
end

local function group_change(key, source, rank, values)
  local position = format_position(source, rank)
  group(key, { position = position, values = values }, { order = position })
end

function map(row)
  local event, schema = nil, nil
  if row.line:find("%S") then event = json.decode(row.line, DECODE_OPTIONS) end
  if is_object(event) and event.payload ~= nil then
    schema = event.schema
    event = event.payload
  end
  if is_null(event) then return count("tombstones") end
  if is_object(event) and event.op == "m" then return count("messages") end
  validate_event(event)

  local before = is_object(event.before) and event.before or {}
  check_decimals(schema, "before", before)
  if event.op == "d" then return group_change(require_row_key(before, "before"), event.source, DELETE_RANK) end

  check_decimals(schema, "after", event.after)
  local key = require_row_key(event.after, "after")
  local old_key = event.op == "u" and format_row_key(before) or key
  if old_key ~= key then group_change(old_key, event.source, DELETE_RANK) end
  local values = collect_cells(before, event.after, event.op == "c" or old_key ~= key)
  group_change(key, event.source, event.op == "r" and READ_RANK or WRITE_RANK, values)
end

-- read_state returns the position of the row's last delete, and that of the last write of each column.
local function read_state(key)
  local stored = positions_table and get(positions_table, key)
  local state = json.decode(stored and stored[STATE_COLUMN] or '{"columns":{}}')
  local column_positions = {}
  for position, names in pairs(state.columns) do
    for _, name in ipairs(names) do column_positions[name] = position end
  end
  return state.deleted, column_positions
end

local function write_state(key, delete_position, column_positions)
  local columns = {}
  for name, position in pairs(column_positions) do
    columns[position] = columns[position] or {}
    table.insert(columns[position], name)
  end
  put(key, STATE_COLUMN, json.encode({ deleted = delete_position, columns = columns }), { table = positions_table })
end

-- An event at the stored position is applied again, so a rerun repairs a target that a failed job did not load.
function reduce(key, changes)
  local delete_position, column_positions = read_state(key)
  local values, deletes_family = {}, false
  for change in changes do
    local position = change.position
    if is_before(position, delete_position) then
      count("events before a delete")
    elseif change.values then
      for name, value in pairs(change.values) do
        if not is_before(position, column_positions[name]) then
          column_positions[name] = position
          values[name] = value
        end
      end
    else
      delete_position = position
      for name, column_position in pairs(column_positions) do
        if not is_before(position, column_position) then
          column_positions[name] = nil
          values[name] = json.null
        end
      end
      if next(column_positions) == nil then
        deletes_family = true
        values = {}
      end
    end
  end
  if deletes_family then delete(key, family) end
  put(key, family, values)
  if positions_table then write_state(key, delete_position, column_positions) end
end
