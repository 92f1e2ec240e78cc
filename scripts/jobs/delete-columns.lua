-- Deletes the listed columns, in all their versions, from every row that has them.
--
--   hferry run @delete-columns hbase:people --table people --param columns=drop.txt
--
-- columns  a file with one family~qualifier (or family:qualifier) a line. Blank lines are
--          skipped, ## starts a comment, and \xNN denotes a byte.
--
-- Only the listed columns are read. The job is idempotent.
local bytes, lookup, text = require "bytes", require "lookup", require "text"

local path = param("columns")
local columns, is_listed = {}, {}
for _, line in ipairs(lookup.lines(path)) do
  line = text.trim((line:gsub("^##.*", ""):gsub("%s##.*", "")))
  if line ~= "" then
    local family, qualifier = line:match("^([^~:]-)%s*[~:]%s*(.*)$")
    if not family or family == "" then
      error(string.format("%s: %q is not a column\n"
        .. "  fix: write family~qualifier, or start a comment with ##", path, line), 0)
    end
    if qualifier:find("[,;\t]") or qualifier:find("%s.*~") then
      error(string.format("%s: %q appears to contain more than one column\n"
        .. "  fix: write one per line; in a name, escape a comma as \\x2C, a semicolon as \\x3B, a space as \\x20",
        path, line), 0)
    end
    local column = family .. ":" .. bytes.unescape(qualifier)
    if not is_listed[column] then
      columns[#columns + 1], is_listed[column] = column, true
    end
  end
end
if #columns == 0 then
  error(path .. ": no column is listed\n  fix: write one family~qualifier a line", 0)
end

input = { columns = columns }

-- A delete marker masks only cells up to the job timestamp. Concurrent writes are meant to survive, but a cell
-- with a far-future timestamp would survive silently. A timestamp past 2^53 is text.
local future_timestamp_threshold = (os.time() + 24 * 60 * 60) * 1000

function map(row)
  for family, qualifier, _, timestamp, cell_type in cells(row) do
    local column = family .. ":" .. qualifier
    if is_listed[column] and cell_type == "Put" then
      if type(timestamp) == "string" or timestamp > future_timestamp_threshold then
        return reject(string.format("%s has the timestamp %s, which is later than the job's\n"
          .. "  fix: give --allow-future-timestamps and a --timestamp above it", column, timestamp))
      end
      delete(row.key, column)
    end
  end
end
