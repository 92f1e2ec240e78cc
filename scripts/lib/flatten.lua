-- Turns nested lists and maps, as they come from JSON and Parquet, into one level of columns.
--
--   local flatten = require "flatten"
--   put(row.id, "d", flatten.columns(row))
--
-- flatten.columns(value [, options])
--   { a = { b = 1, c = { "x", "y" } } } gives { ["a.b"] = 1, ["a.c.1"] = "x", ["a.c.2"] = "y" }.
--   An empty list or map gives no column. Two paths with one name are an error.
--   options.separator  the path separator (".")
--   options.prefix     a prefix for every column name
--   options.depth      the number of levels to flatten; deeper values become JSON text
local json = require "json"

local flatten = {}

local function raise_arity_error(name)
  error("too many arguments to " .. name .. "\n  fix: remove the last one; " ..
    "if it is a further result of a call such as gsub, put that call in parentheses", 0)
end

local function add_columns(columns, name, value, separator, depth)
  if type(value) == "table" and value ~= json.null then
    if depth > 0 then
      for key, child in pairs(value) do
        add_columns(columns, name .. separator .. tostring(key), child, separator, depth - 1)
      end
      return
    end
    value = json.encode(value)
  end
  if columns[name] ~= nil then
    error(string.format("two values flatten to the column %q\n  fix: choose another options.separator", name), 0)
  end
  columns[name] = value
end

function flatten.columns(value, options, extra)
  if extra ~= nil then raise_arity_error("flatten.columns") end
  options = options or {}
  for key in pairs(options) do
    if key ~= "separator" and key ~= "prefix" and key ~= "depth" then
      error(string.format("unknown option %q\n  fix: use separator, prefix or depth", key), 0)
    end
  end
  local separator = options.separator or "."
  local prefix = options.prefix and options.prefix .. separator or ""
  local columns = {}
  if value == nil or value == json.null then return columns end
  for key, child in pairs(value) do
    add_columns(columns, prefix .. tostring(key), child, separator, (options.depth or math.huge) - 1)
  end
  return columns
end

return flatten
