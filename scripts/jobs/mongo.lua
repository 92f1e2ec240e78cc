-- Loads what mongoexport writes: one document a line, in canonical, relaxed or legacy Extended JSON.
--
--   hferry run @mongo posts.json --table posts --param family=d
--
-- family     the column family
-- typed_ids  true to start each row key with the type of _id, as in objectId:65a1... and string:65a1...
--
-- The row key is _id (as JSON, if it is a document), and each other value is a column named by its
-- path in MongoDB's dot notation: title, author.name, tags.0. Every form gives the same cells:
--
--   numbers             all their digits
--   ObjectId, UUID      hex text
--   dates               ISO 8601, in UTC; a year outside 0 to 9999 has a sign
--   binary data         its bytes
--   timestamps          seconds:increment
--   regular expressions /pattern/options
--   empty lists, maps   [] and {}
--   null, undefined     no cell
--
-- A document with nothing but _id gets an empty _id cell, since HBase has no row without one.
--
-- To MongoDB, an ObjectId and a string of its hex digits are different ids, as are 1 and "1".
-- If the ids of two types could give one row key, the job fails unless typed_ids is true.
local bytes, json, time = require "bytes", require "json", require "time"

local family = param("family")
local typed_ids = param("typed_ids", "false")
if typed_ids ~= "true" and typed_ids ~= "false" then
  error(string.format("typed_ids is %q\n  fix: use true or false", typed_ids), 0)
end
typed_ids = typed_ids == "true"

input = { format = "jsonl", keep_null = true }

local function identity(value) return value end

local function decode_binary(base64, subtype)
  local data = bytes.from_base64(base64)
  if tonumber(subtype, 16) ~= 4 or #data ~= 16 then return data end
  return (bytes.hex(data):lower():gsub("^(........)(....)(....)(....)", "%1-%2-%3-%4-"))
end

local expanded_year_options = { expanded_years = true }

-- Decoders by Extended JSON wrapper key. Each returns nil for any other document, such as a DBRef.
local wrapper_decoders = {
  ["$oid"] = identity, ["$numberInt"] = identity, ["$numberLong"] = identity, ["$numberDecimal"] = identity,
  ["$symbol"] = identity,
  ["$uuid"] = string.lower,
  ["$minKey"] = function() return "MinKey" end,
  ["$maxKey"] = function() return "MaxKey" end,
  ["$undefined"] = function() return json.null end,
  ["$code"] = function(code, document) return not document["$scope"] and code or nil end,
  ["$timestamp"] = function(value) return string.format("%d:%d", value.t, value.i) end,
  ["$regularExpression"] = function(value) return "/" .. value.pattern .. "/" .. value.options end,
  ["$regex"] = function(pattern, document)
    return type(pattern) == "string" and document["$options"] and "/" .. pattern .. "/" .. document["$options"] or nil
  end,
  -- The relaxed form has the same text with no quotes, so both use json.decode.
  ["$numberDouble"] = function(value) return value:find("^%-?%d") and json.decode(value) or value end,
  ["$binary"] = function(value, document)
    if type(value) == "string" then return decode_binary(value, document["$type"]) end
    return decode_binary(value.base64, value.subType)
  end,
  ["$date"] = function(value)
    local epoch_ms = value
    if type(value) == "table" then
      epoch_ms = value["$numberLong"]
    elseif type(value) == "string" and json.encode(value) ~= value then -- a number past 2^53 is read as text
      epoch_ms = time.parse(value)
    end
    return time.format(epoch_ms, nil, nil, expanded_year_options)
  end,
}
local auxiliary_keys = { ["$type"] = true, ["$options"] = true, ["$scope"] = true }

-- unwrap_value returns the value that an Extended JSON wrapper encodes, or else its argument.
local function unwrap_value(value)
  if type(value) ~= "table" or value == json.null then return value end
  local wrapper
  for key in pairs(value) do
    if wrapper_decoders[key] and not wrapper then
      wrapper = key
    elseif not auxiliary_keys[key] then
      return value
    end
  end
  return wrapper and wrapper_decoders[wrapper](value[wrapper], value) or value
end

local function add_columns(columns, name, value)
  value = unwrap_value(value)
  if value == json.null then return end
  if type(value) == "table" then
    if next(value) ~= nil then
      for key, child in pairs(value) do
        add_columns(columns, name .. "." .. (type(key) == "number" and key - 1 or key), child)
      end
      return
    end
    value = json.encode(value)
  end
  if columns[name] ~= nil then
    error(string.format("two values have the path %q\n  fix: rename the field that has a dot in its name", name), 0)
  end
  columns[name] = value
end

-- MongoDB compares all numbers by value, and a symbol as a string.
local wrapper_types = {
  ["$oid"] = "objectId", ["$numberInt"] = "number", ["$numberLong"] = "number", ["$numberDouble"] = "number",
  ["$numberDecimal"] = "number", ["$symbol"] = "string", ["$uuid"] = "binData4", ["$minKey"] = "minKey",
  ["$maxKey"] = "maxKey", ["$code"] = "javascript", ["$timestamp"] = "timestamp", ["$regularExpression"] = "regex",
  ["$regex"] = "regex", ["$date"] = "date",
}

-- get_bson_type returns the BSON type of value, given unwrap_value(value).
local function get_bson_type(value, unwrapped)
  if type(unwrapped) == "table" then return "object" end
  if type(value) == "string" then -- a number that a double can't hold is read as text
    return value:find("^%-?%d[%d.eE+-]*$") and json.encode(value) == value and "number" or "string"
  end
  if type(value) ~= "table" then return type(value) end
  local data = value["$binary"]
  if data then return "binData" .. tonumber(value["$type"] or data.subType, 16) end
  for key in pairs(value) do
    if wrapper_types[key] then return wrapper_types[key] end
  end
end

-- classify_key returns the lexical class of key. Only keys of the same class can collide.
local function classify_key(key)
  if #key == 24 and not key:find("[^0-9a-f]") then return "24 hex digits" end
  if key:find("^%-?%d[%d.eE+-]*$") or key == "NaN" or key:find("^%-?Infinity$") then return "a number" end
  if #key == 36 and not key:find("[^0-9a-f-]") then return "a UUID" end
  if key:find("^[+-]?%d+%-%d%d%-%d%dT") then return "a date" end
  if key:find("^%d+:%d+$") then return "a timestamp" end
  if key:find("^[%[{]") then return "JSON" end
  if key == "true" or key == "false" or key == "MinKey" or key == "MaxKey" then return key end
  return "other text"
end

-- format_id returns the text of a part of _id, and keeps ids of different types distinct.
local function format_id(path, text, bson_type)
  if typed_ids then return bson_type .. ":" .. text end
  assert_same("the type of " .. path .. ", where it looks like " .. classify_key(text) .. ",", bson_type,
    "two documents could get one row key; add --param typed_ids=true to start each key with its type")
  return text
end

local function format_key_json(original, path)
  local digits = type(original) == "table" and (original["$numberInt"] or original["$numberLong"])
  local value = digits and json.decode(digits) or unwrap_value(original)
  if type(value) == "string" then
    return json.encode(format_id(path, tostring(value), get_bson_type(original, value)))
  end
  if type(value) ~= "table" or next(value) == nil then return json.encode(value) end
  local parts = {}
  for key, child in pairs(value) do
    local name, child_path = "", path
    if value[1] == nil then name, child_path = json.encode(key) .. ":", path .. "." .. key end
    parts[#parts + 1] = name .. format_key_json(child, child_path)
  end
  return string.format(value[1] == nil and "{%s}" or "[%s]", table.concat(parts, ","))
end

function map(row)
  local id = unwrap_value(row._id)
  if id == nil or id == json.null then
    return reject("the document has no _id\n  fix: include _id in mongoexport's --fields")
  end
  local columns = {}
  for name, value in pairs(row) do
    if name ~= "_id" then add_columns(columns, name, value) end
  end
  if next(columns) == nil then columns._id = "" end
  local key = type(id) == "table" and format_key_json(id, "_id") or tostring(id)
  put(format_id("_id", key, get_bson_type(row._id, id)), family, columns)
end
