-- Deletes whole rows: those whose keys a file lists, or those that a scan finds.
--
--   hferry run @delete-rows keys.txt --table orders
--   hferry run @delete-rows refunds.csv --table orders --param column=order_id
--   hferry run @delete-rows hbase:orders --table orders --param prefix=2019-
--
-- A file has one key a line, in which \xNN denotes a byte, unless `column` names the one that
-- holds the keys. A scan needs an explicit row selection, so that a forgotten option or an empty shell
-- variable can't empty the table:
--
-- prefix       row keys with this prefix
-- start, stop  keys from start up to, but not including, stop
-- filter       rows that pass a filter of the HBase shell
-- all=true     every row that the scan gives
--
-- With --out and no --table, give families=F1,F2, since there is no table descriptor.
-- Cells written during the job are kept, and a scanned cell with a future timestamp fails the job.
-- Preview with --dry-run, and use --backup to allow a rollback.
local bytes = require "bytes"

local column, all = param("column", false), param("all", false)
if all and all ~= "true" then
  error(string.format("all is %q\n  fix: write --param all=true, or omit it", all), 0)
end

output = { families = {} }
for family in param("families", ""):gmatch("[^,%s]+") do output.families[family] = {} end

input = {}
local function set_scan_option(name, value, parse_value)
  if value == "" then
    error(name .. " is empty, which would match every row\n"
      .. "  fix: provide a value, or select all rows with --param all=true", 0)
  end
  if value then input[name] = parse_value(value) end
end
set_scan_option("prefix", param("prefix", false), bytes.unescape)
set_scan_option("start", param("start", false), bytes.unescape)
set_scan_option("stop", param("stop", false), bytes.unescape)
set_scan_option("filter", param("filter", false), tostring)
local is_scan = all or next(input) ~= nil
if is_scan and column then
  error("column is for a file of keys, and prefix, start, stop, filter and all are for a scan\n"
    .. "  fix: use only one of the two groups", 0)
end

if not is_scan and not column then input.format = "lines" end

local columnar_extensions = { csv = true, tsv = true, jsonl = true, json = true, parquet = true }

-- read_listed_key returns the row key on a line of the key file, or nil for a blank line.
local function read_listed_key(row)
  local file = source():lower()
  local extension = file:match("%.(%a+)%.%w+$")
  for name, value in pairs(row) do
    if name == "line" and not columnar_extensions[extension] and not columnar_extensions[file:match("%.(%a+)$")] then
      if not value:find("%S") then return nil end
      if value:find("^%s") or value:find("%s$") or value:find("\t", 1, true) or value:find('^".*"$') then
        reject("the key has a tab, or spaces or quotes around it, and would match no row if they are not part of it\n"
          .. "  fix: remove them, or write them as \\x09, \\x20 and \\x22")
      end
      return bytes.unescape(value)
    end
    break
  end
  error("no row selection was specified\n"
    .. "  fix: for a scan give --param prefix, start, stop, filter or all=true; "
    .. "for a file with columns, --param column=NAME", 0)
end

function map(row)
  if column then return delete(row[column]) end
  if not is_scan then
    local key = read_listed_key(row)
    return key and delete(key)
  end
  local _, line = source()
  if line then
    return reject("this row is from a file, and prefix, start, stop, filter and all are for a scan\n  fix: omit them")
  end
  delete(row.key)
end
