-- Values as Hive and ImportTsv store them. The scripts that `hferry import` and `hferry scan --hive` generate use it.
--
--   local typed = require "typed"
--   put(row.id, "d", { age = typed.binary.int(row.age, "age") })
--
-- A converter takes a value and, for its messages, the column's name. It returns nil for nil and, as Hive does, for an
-- empty field of any type but blob. A value that its type can't hold is an error, where Hive would store nothing.
-- The types are tinyint, smallint, int, bigint, float, double, boolean, blob (Hive's BINARY) and, as text only,
-- decimal, date, timestamp and string.
--
-- typed.text.TYPE(value, name)         the value as text that Hive can read
-- typed.binary.TYPE(value, name)       the value as Hive's #b stores it; a blob comes as base64
-- typed.from_binary.TYPE(bytes, name)  the inverse
-- typed.to_number(text, name), typed.to_boolean(text, name)
--                                      what Hive sees in a cell of text: nil if it is not of the type
-- typed.milliseconds(value, name)      a timestamp for put, from an integer
-- typed.instant(value, name)           the same from a date and time, in UTC unless it has an offset
-- typed.format_instant(ms)             the inverse
-- typed.ttl(value, name)               a TTL for put, from ImportTsv's milliseconds; nil unless it is above 0
-- typed.cells(value, name, options)    the cells of a whole family, from a table or from a map written as text
--   options.between, options.within    the entry separator and the key-value separator
--   options.brackets, options.null     the text is within [ and ], as in Pig; the text for nil
--   options.prefix                     the qualifier prefix; with options.hide_prefix, the keys lack it
--   options.key, options.value         converters
--   options.drop_nulls                 a json.null in a table gives no cell, instead of a delete
-- typed.array(options), typed.map(options), typed.struct(options)
--                                      a converter from a table to Hive's delimited text; text passes unchanged
--   options[1], options[2], ...        the converters of the items, of the keys and values, or of the fields
--   options.names                      the names of a struct's fields
--   options.between, .within, .null    as for typed.cells
-- typed.drop_null(value)               nil for json.null, or else the value
-- typed.family(row, family, options)   the inverse, from a scanned row
-- typed.show(map)                      such a map as JSON
-- typed.lower_keys(row)                a row of JSON as a table with its keys in lower case, as Hive reads it
-- typed.newest(row)                    the latest timestamp in a scanned row
local bytes = require "bytes"
local json = require "json"
local text = require "text"
local time = require "time"

local find, match, null = string.find, string.match, json.null

local typed = { text = {}, binary = {}, from_binary = {} }

local function raise_arity_error(name)
  error("too many arguments to " .. name .. "\n  fix: remove the last one; " ..
    "if it is a further result of a call such as gsub, put that call in parentheses", 0)
end

local function raise_invalid_value(name, value, expected)
  local description = type(value) == "table" and "a list or map"
    or '"' .. bytes.escape(tostring(value):sub(1, 60)) .. '"'
  error(string.format("%s: %s is not %s", bytes.escape(name or "a value"), description, expected), 0)
end

-- Returns a converter that calls convert, which raises an error or returns nil for an invalid value.
local function new_converter(convert, expected)
  return function(value, name, extra)
    if extra ~= nil then raise_arity_error("a converter") end
    if value == null then return value end
    if value == nil or value == "" then return nil end
    local ok, result = pcall(convert, value)
    if not ok or result == nil then raise_invalid_value(name, value, expected) end
    return result
  end
end

local function new_decoder(decode, size, expected)
  return function(value, name, extra)
    if extra ~= nil then raise_arity_error("a converter") end
    if value == nil then return nil end
    if #value ~= size then
      raise_invalid_value(name, value, expected .. " in binary, which has " .. size .. " bytes")
    end
    return decode(value)
  end
end

for type_name, integer in pairs {
  tinyint = { bytes.byte, bytes.to_byte, size = 1, digits = 2 },
  smallint = { bytes.short, bytes.to_short, size = 2, digits = 4 },
  int = { bytes.int, bytes.to_int, size = 4, digits = 9 },
  bigint = { bytes.long, bytes.to_long, size = 8, digits = 18 },
} do
  local expected, digits = "an integer that fits in " .. type_name:upper(), integer.digits
  local encode = new_converter(integer[1], expected)
  typed.binary[type_name] = encode
  typed.from_binary[type_name] = new_decoder(integer[2], integer.size, type_name:upper())
  typed.text[type_name] = function(value, name, extra)
    if extra ~= nil then raise_arity_error("a converter") end
    if type(value) == "string" and value ~= "" then
      if not find(value, "^[+-]?%d+$") then
        -- pandas writes 12.0 in a column of integers that has a null.
        value = match(value, "^([+-]?%d+)%.0*$") or raise_invalid_value(name, value, expected)
      end
      if #value <= digits then return value end
    end
    local encoded = encode(value, name)
    -- put would write a large double with an exponent.
    if type(value) == "number" then return integer[2](encoded) end
    return encoded and value
  end
end

local function is_decimal(value)
  local mantissa = match(value, "^(.*)[eE][+-]?%d+$") or value
  return find(mantissa, "^[+-]?%d+%.?%d*$") or find(mantissa, "^[+-]?%.%d+$")
end

local non_finite = { NaN = 0 / 0, Infinity = math.huge, ["-Infinity"] = -math.huge }

typed.text.decimal = new_converter(function(value)
  if type(value) == "number" or find(value, "^%-?%d+%.?%d*$") or is_decimal(value) then return value end
end, "a decimal number")

typed.text.double = new_converter(function(value)
  if type(value) ~= "number" then
    return (find(value, "^%-?%d+%.?%d*$") or non_finite[value] or is_decimal(value)) and value or nil
  end
  if value ~= value then return "NaN" end
  if value == math.huge then return "Infinity" end
  return value == -math.huge and "-Infinity" or value
end, "a number")
typed.text.float = typed.text.double

typed.binary.float = new_converter(bytes.float, "a number that fits in FLOAT")
typed.binary.double = new_converter(bytes.double, "a number that fits in DOUBLE")
typed.from_binary.float = new_decoder(bytes.to_float, 4, "FLOAT")
typed.from_binary.double = new_decoder(bytes.to_double, 8, "DOUBLE")

function typed.to_number(value, _name, extra)
  if extra ~= nil then raise_arity_error("typed.to_number") end
  if value == nil or not is_decimal(value) then return non_finite[value or ""] end
  -- An integer past 2^53 stays text, so that it is never rounded.
  local is_exact, number = pcall(tonumber, value)
  return is_exact and number or value
end

local booleans = { ["true"] = true, ["false"] = false }

function typed.to_boolean(value, _name, extra)
  if extra ~= nil then raise_arity_error("typed.to_boolean") end
  return booleans[tostring(value):lower()]
end

typed.text.boolean = new_converter(function(value)
  if typed.to_boolean(value) ~= nil then return tostring(value) end
end, "true or false")

-- Hive writes true as 1, where HBase's Bytes writes 255.
typed.binary.boolean = new_converter(function(value)
  return bytes.bool(value) == "\0" and "\0" or "\1"
end, "true or false")
typed.from_binary.boolean = new_decoder(bytes.to_bool, 1, "BOOLEAN")

local function new_blob_converter(convert, expected)
  local converter = new_converter(convert, expected)
  return function(value, name, extra) return value == "" and extra == nil and value or converter(value, name, extra) end
end

typed.text.blob = new_blob_converter(bytes.base64, "bytes")
typed.binary.blob = new_blob_converter(bytes.from_base64, "base64")

typed.text.date = new_converter(function(value)
  return find(value, "^%d%d%d%d%-%d%d%-%d%d$") and time.parse(value, "%Y-%m-%d") and value or nil
end, "a date such as 2024-12-31")

typed.text.string = new_blob_converter(function(value)
  if type(value) ~= "table" then return tostring(value) end
end, "text")

local utc_suffixes = {}
for _, suffix in ipairs { "", "Z", "+00", "+0000", "+00:00", " +0000", " +00:00", " UTC" } do
  utc_suffixes[suffix] = true
end

-- Parquet and JSON give ISO 8601, which Hive does not read before version 3.
typed.text.timestamp = new_converter(function(value)
  local day, time_of_day, fraction, suffix = match(value, "^(%d%d%d%d%-%d%d%-%d%d)[ T](%d%d:%d%d:%d%d)(%.?%d*)(.*)$")
  if not day or not utc_suffixes[suffix] then return nil end
  if #fraction <= 10 and (fraction == "" or find(fraction, "^%.%d")) and time.parse(day .. " " .. time_of_day) then
    return day .. " " .. time_of_day .. fraction
  end
end, "a time such as 2024-12-31 23:59:00")

local function parse_integer(value)
  if type(value) == "number" or type(value) == "string" and find(value, "^[+-]?%d+$") then return tonumber(value) end
end

function typed.milliseconds(value, name, extra)
  if extra ~= nil then raise_arity_error("typed.milliseconds") end
  -- A Lua number would round a timestamp in nanoseconds, and put takes its text.
  if type(value) == "string" and #value > 15 and find(value, "^%d+$") then return value end
  return parse_integer(value) or raise_invalid_value(name, value or "", "a timestamp in milliseconds")
end

local parse_timestamp = new_converter(time.parse, "a time, to the millisecond, such as 2024-12-31 23:59:00")

function typed.instant(value, name, extra)
  if extra ~= nil then raise_arity_error("typed.instant") end
  return parse_timestamp(value, name) or raise_invalid_value(name, "", "a time")
end

function typed.format_instant(ms, extra)
  if extra ~= nil then raise_arity_error("typed.format_instant") end
  return ms and (time.format(ms, "%Y-%m-%d %H:%M:%S.%L"):gsub("%.?0*$", "", 1))
end

function typed.ttl(value, name, extra)
  if extra ~= nil then raise_arity_error("typed.ttl") end
  if value == nil or value == "" then return nil end
  -- ImportTsv itself reads the field as the eight bytes of a long.
  if type(value) == "string" and #value == 8 and value:byte() == 0 then value = bytes.to_long(value) end
  local ms = parse_integer(value) or raise_invalid_value(name, value, "a TTL in milliseconds")
  return ms > 0 and ms / 1000 or nil
end

local function add_cell(cells, name, key, value, options)
  if options.key then key = options.key(key, name) or raise_invalid_value(name, "", "a key of the map") end
  key = tostring(key)
  if options.hide_prefix then
    key = options.prefix .. key
  elseif options.prefix and not text.starts_with(key, options.prefix) then
    raise_invalid_value(name, key, "a key that starts with the mapping's prefix, " .. bytes.escape(options.prefix))
  end
  if cells[key] ~= nil then raise_invalid_value(name, key, "a unique map key") end
  if options.value then value = options.value(value, name) end
  cells[key] = value
end

function typed.cells(value, name, options, extra)
  if extra ~= nil then raise_arity_error("typed.cells") end
  local cells = {}
  if value == nil or value == null then return cells end
  if type(value) == "table" then
    for key, item in pairs(value) do
      if item ~= null or not options.drop_nulls then add_cell(cells, name, key, item, options) end
    end
    return cells
  end
  value = tostring(value)
  if options.brackets and value ~= "" then
    value = match(value, "^%[(.*)%]$") or raise_invalid_value(name, value, "a map such as [a#1,b#2]")
  end
  if value == "" then return cells end
  for _, entry in ipairs(text.split(value, options.between)) do
    local parts = text.split(entry, options.within, 2)
    if #parts < 2 then
      raise_invalid_value(name, entry, "a key and a value with " .. bytes.escape(options.within) .. " between them")
    end
    if parts[2] ~= options.null then add_cell(cells, name, parts[1], parts[2], options) end
  end
  return cells
end

function typed.drop_null(value, extra)
  if extra ~= nil then raise_arity_error("typed.drop_null") end
  if value ~= null then return value end
end

-- Returns one part of a nested value as text. Hive's delimited text has no escapes, so it must not contain a separator.
local function convert_part(convert, value, name, options)
  local converted = convert(value, name)
  if converted == nil or converted == null then return options.null end
  converted = tostring(converted)
  if find(converted, options.between, 1, true) or options.within and find(converted, options.within, 1, true) then
    raise_invalid_value(name, converted, "free of the separators of Hive's delimited text")
  end
  if converted == options.null and type(value) ~= "table" then
    raise_invalid_value(name, converted, "distinct from the text for null")
  end
  return converted
end

-- Returns a converter factory, given a function that lists the parts of a table as text.
local function define_nested(list_parts)
  return function(options, extra_option)
    if extra_option ~= nil then raise_arity_error("a nested type") end
    return function(value, name, extra)
      if extra ~= nil then raise_arity_error("a converter") end
      if type(value) ~= "table" then return value end
      return table.concat(list_parts(value, name, options), options.between)
    end
  end
end

typed.array = define_nested(function(value, name, options)
  local parts = {}
  for index, item in pairs(value) do
    if index ~= #parts + 1 then raise_invalid_value(name, index, "the next index of an ARRAY") end
    parts[index] = convert_part(options[1], item, name, options)
  end
  return parts
end)

typed.map = define_nested(function(value, name, options)
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = convert_part(options[1], key, name, options) .. options.within ..
      convert_part(options[2], item, name, options)
  end
  return parts
end)

typed.struct = define_nested(function(value, name, options)
  local parts, fields = {}, typed.lower_keys(value)
  for index, field_name in ipairs(options.names) do
    local key = text.lower(field_name)
    parts[index] = convert_part(options[index], fields[key], name, options)
    fields[key] = nil
  end
  local unknown_field = next(fields)
  if unknown_field then raise_invalid_value(name, unknown_field, "a field of the STRUCT") end
  return parts
end)

function typed.family(row, family, options, extra)
  if extra ~= nil then raise_arity_error("typed.family") end
  local map, prefix = {}, options.prefix or ""
  for cell_family, qualifier in cells(row) do
    local column = family .. ":" .. qualifier
    local value = cell_family == family and text.starts_with(qualifier, prefix) and row[column]
    if value and value ~= "" then -- Hive omits empty values
      local key = options.hide_prefix and qualifier:sub(#prefix + 1) or qualifier
      if options.key then key = options.key(key, column) end
      if options.value then value = options.value(value, column) end
      if key ~= nil then map[key] = value end
    end
  end
  return map
end

function typed.show(map, extra)
  if extra ~= nil then raise_arity_error("typed.show") end
  local entries = {}
  for key, value in pairs(map) do
    entries[#entries + 1] = json.encode(tostring(key)) .. ":" .. json.encode(value)
  end
  return "{" .. table.concat(entries, ",") .. "}"
end

function typed.lower_keys(row, extra)
  if extra ~= nil then raise_arity_error("typed.lower_keys") end
  local lowercase_fields = {}
  for key, value in pairs(row) do
    local name = text.lower(key)
    if lowercase_fields[name] ~= nil then raise_invalid_value("a key", key, "unique when case is ignored") end
    lowercase_fields[name] = value
  end
  return lowercase_fields
end

-- A timestamp past 2^53 is text, and so is later than any that is a number.
local function is_later(a, b)
  if type(a) ~= type(b) then return type(a) == "string" end
  if type(a) == "string" and #a ~= #b then return #a > #b end
  return a > b
end

function typed.newest(row, extra)
  if extra ~= nil then raise_arity_error("typed.newest") end
  local newest
  for _, _, _, timestamp in cells(row) do
    if newest == nil or is_later(timestamp, newest) then newest = timestamp end
  end
  return newest
end

return typed
