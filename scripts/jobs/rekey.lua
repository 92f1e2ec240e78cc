-- Copies rows under new keys, with all their versions and timestamps.
--
--   hferry run @rekey snapshot:orders_monday --table orders_v2 --create --param salt=16
--   hferry run @rekey hbase:users --table users --param from=eu- --param to=emea-
--
-- Give one or more of these, which apply in this order:
--
-- unsalt=N      remove the salt byte that salt=N added
-- from, to      replace the prefix `from` with `to`. Either may be omitted, and \xNN denotes a
--               byte. Rows that lack `from` are not copied
-- reverse=true  reverse the bytes
-- hash=N        prepend the first N hex digits of the key's MD5
-- salt=N        prepend a salt byte for N buckets, as Phoenix does
--
-- Distinct keys stay distinct, and the old rows are never deleted: when `hferry verify`
-- passes, drop the old table or run @delete-rows. Write to a new table unless `from` distinguishes old
-- keys from the new, because a row that already has the new key is merged with the copy, and a
-- second run would change the new keys again. For other keys, call copy(key, row) in your own script.
local bytes, hash, rowkey, text = require "bytes", require "hash", require "rowkey", require "text"

local function parse_integer_param(name, value, maximum)
  if not value then return nil end
  local number = value:match("^%d%d?%d?$") and tonumber(value)
  if not number or number < 1 or number > maximum then
    error(string.format("%s is %q\n  fix: pass an integer from 1 to %d", name, value, maximum), 0)
  end
  return number
end

local unsalt = parse_integer_param("unsalt", param("unsalt", false), 256)
local from, to = bytes.unescape(param("from", "")), bytes.unescape(param("to", ""))
local reverse = param("reverse", false)
local hash_length = parse_integer_param("hash", param("hash", false), 32)
local salt = parse_integer_param("salt", param("salt", false), 256)
if reverse and reverse ~= "true" then
  error(string.format("reverse is %q\n  fix: write --param reverse=true, or omit it", reverse), 0)
end
if from == to and not (unsalt or reverse or hash_length or salt) then
  error("no key would change\n  fix: give --param from, to, reverse, hash, salt or unsalt, or use @copy-table", 0)
end

-- Delete markers are not copied: under the new key they could delete another row's cells.
input = { versions = 2147483647, prefix = not unsalt and from ~= "" and from or nil }

function map(row)
  local key = row.key
  if unsalt then
    key = key:sub(2)
    if key == "" or rowkey.salt(key, unsalt) ~= row.key then
      return reject(string.format("the key %s is not salted for %d buckets", bytes.escape(row.key), unsalt))
    end
  end
  if not text.starts_with(key, from) then return count("rows without the prefix") end
  key = to .. key:sub(#from + 1)
  if reverse then key = key:reverse() end
  if hash_length then key = hash.md5(key):sub(1, hash_length) .. key end
  if salt then key = rowkey.salt(key, salt) end
  copy(key, row)
end
