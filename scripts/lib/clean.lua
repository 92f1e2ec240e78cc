-- Normalizes and validates fields. An invalid or ambiguous value causes a bad row.
--
--   local clean = require "clean"
--   put(clean.required(row.id, "id"), "info", {
--     age = clean.integer(row.age, "age", { min = 0, max = 150 }),
--     email = clean.email(row.email, "email"),
--   })
--
-- Each function trims the value and returns nil for a blank one. `name` is for the message.
--
-- clean.text(value)                        with each run of white space as one space
-- clean.required(value, name)              raises an error for a blank value
-- clean.integer(value, name [, limits])    exact text with no + or leading zeros; limits are min and max
-- clean.decimal(value, name, places [, separators])
--                                          exact text with that many places; never rounds
-- clean.boolean(value, name)               from true/false, yes/no, on/off, t/f, y/n or 1/0, in any case
-- clean.date(value, name [, format])       as 2024-03-31, from that, or a format or list of time.parse
-- clean.email(value, name)                 with its domain in lower case
-- clean.one_of(value, name, choices)       the choice that it matches in any case
-- clean.matching(value, name, pattern)     the value, if the Lua pattern matches all of it
--
-- With separators, such as { decimal = ",", thousands = "." }, clean.decimal reads 1.234,50, and takes
-- (45,00) and 45,00- as negative. Groups have three digits, or two before the last, as in India.
-- A thousands separator of " " also matches a no-break space.
local json, text, time = require "json", require "text", require "time"

local clean = {}

local function raise_arity_error(name)
  error("too many arguments to " .. name .. "\n  fix: remove the last one; " ..
    "if it is a further result of a call such as gsub, put that call in parentheses", 0)
end

local function trim_value(value)
  if value == nil or value == json.null then return nil end
  if type(value) == "table" then error("a list or a map is not a field\n  fix: pass one of its values", 3) end
  value = type(value) == "string" and text.trim(value) or json.encode(value)
  return value ~= "" and value or nil
end

local function raise_invalid_value(name, value, expected)
  error(string.format("%s is %q, not %s", name or "the value", value, expected), 0)
end

function clean.text(value, extra)
  if extra ~= nil then raise_arity_error("clean.text") end
  value = trim_value(value)
  return value and (value:gsub("%s+", " "))
end

function clean.required(value, name, extra)
  if extra ~= nil then raise_arity_error("clean.required") end
  return trim_value(value) or error((name or "the value") .. " is blank", 0)
end

-- split_decimal returns the sign, integer part and fraction of a plain decimal, without redundant zeros.
local function split_decimal(value)
  local sign, integer_part, fraction = value:match("^([-+]?)(%d*)%.?(%d*)$")
  if not sign or integer_part == "" and fraction == "" then return nil end
  integer_part, fraction = integer_part:match("[1-9]%d*") or "0", fraction:match("^%d*[1-9]") or ""
  return sign == "-" and (integer_part ~= "0" or fraction ~= "") and "-" or "", integer_part, fraction
end

-- is_less compares integers as text, which unlike numbers is exact past 2^53.
local function is_less(a, b)
  local is_negative = a:sub(1, 1) == "-"
  if a == b or is_negative ~= (b:sub(1, 1) == "-") then return a ~= b and is_negative end
  return (#a < #b or #a == #b and a < b) ~= is_negative
end

function clean.integer(value, name, limits, extra)
  if extra ~= nil then raise_arity_error("clean.integer") end
  if limits then
    for key in pairs(limits) do
      if key ~= "min" and key ~= "max" then error(string.format("unknown limit %q\n  fix: use min or max", key), 0) end
    end
  end
  value = trim_value(value)
  if not value then return nil end
  local sign, integer_part, fraction = split_decimal(value)
  if fraction ~= "" then raise_invalid_value(name, value, "an integer") end
  local integer = sign .. integer_part
  if limits and limits.min and is_less(integer, string.format("%d", limits.min)) then
    raise_invalid_value(name, value, limits.min .. " or more")
  end
  if limits and limits.max and is_less(string.format("%d", limits.max), integer) then
    raise_invalid_value(name, value, limits.max .. " or less")
  end
  return integer
end

local function check_separators(separators)
  local hint = '\n  fix: pass separators such as { decimal = ",", thousands = "." }'
  if type(separators) ~= "table" or not separators.decimal then
    error("the decimal separator is missing" .. hint, 0)
  end
  for key, separator in pairs(separators) do
    if key ~= "decimal" and key ~= "thousands" then error(string.format("unknown separator %q", key) .. hint, 0) end
    if type(separator) ~= "string" or not separator:find("^[^%d()+-]+$") then
      error("the " .. key .. " separator must be text with no digit, sign or parenthesis" .. hint, 0)
    end
  end
  if separators.decimal == separators.thousands then error("the two separators are equal" .. hint, 0) end
end

-- remove_grouping returns integer_part without its thousands separators, or nil if a group has the wrong length.
local function remove_grouping(integer_part, separator)
  if separator == " " then integer_part = integer_part:gsub("\194\160", " "):gsub("\226\128\175", " ") end
  if not separator or not integer_part:find(separator, 1, true) then return integer_part end
  local groups = text.split(integer_part, separator)
  local group_size = #groups > 2 and #groups[2] or 3
  if group_size ~= 2 and group_size ~= 3 or #groups[#groups] ~= 3 then return nil end
  if not groups[1]:find("^[1-9]") or #groups[1] > group_size then return nil end
  for i = 3, #groups - 1 do
    if #groups[i] ~= group_size then return nil end
  end
  return table.concat(groups)
end

-- normalize_decimal returns value with a leading sign, a point and no grouping, or nil if it is malformed.
local function normalize_decimal(value, separators)
  local sign, magnitude = "-", value:match("^%((.*)%)$") or value:match("^(.*)%-$")
  if not magnitude then sign, magnitude = value:match("^([-+]?)(.*)$") end
  local integer_part, fraction = magnitude, ""
  local first, last = magnitude:find(separators.decimal, 1, true)
  if first then integer_part, fraction = magnitude:sub(1, first - 1), magnitude:sub(last + 1) end
  integer_part = remove_grouping(integer_part, separators.thousands)
  if not integer_part or integer_part:find("%D") or fraction:find("%D") then return nil end
  return sign .. integer_part .. "." .. fraction
end

function clean.decimal(value, name, places, separators, extra)
  if extra ~= nil then raise_arity_error("clean.decimal") end
  if separators ~= nil then check_separators(separators) end
  -- A number from JSON or Parquet has a point whatever the separators are, even if it is held as exact text.
  local is_localized = separators and type(value) == "string"
    and not (value:find("^[%d.-]+$") and json.encode(value) == value)
  value = trim_value(value)
  if not value then return nil end
  places = tonumber(places or "")
  if not places or places < 0 or places % 1 ~= 0 then
    error("places must be an integer of 0 or more\n  fix: call clean.decimal(value, name, places, separators)", 0)
  end
  local normalized = value
  if is_localized then
    normalized = normalize_decimal(value, separators) or raise_invalid_value(name, value,
      "a number like 1" .. (separators.thousands or "") .. "234" .. separators.decimal .. "5")
  end
  local sign, integer_part, fraction = split_decimal(normalized)
  if not sign or #fraction > places then
    raise_invalid_value(name, value, "a number with at most " .. places .. " places")
  end
  return sign .. integer_part .. (places > 0 and "." or "") .. fraction .. ("0"):rep(places - #fraction)
end

local booleans = {
  ["true"] = true, yes = true, on = true, t = true, y = true, ["1"] = true,
  ["false"] = false, no = false, off = false, f = false, n = false, ["0"] = false,
}

function clean.boolean(value, name, extra)
  if extra ~= nil then raise_arity_error("clean.boolean") end
  value = trim_value(value)
  if not value then return nil end
  local result = booleans[value:lower()]
  if result == nil then raise_invalid_value(name, value, "true or false") end
  return result
end

function clean.date(value, name, format, extra)
  if extra ~= nil then raise_arity_error("clean.date") end
  value, format = trim_value(value), format or "%Y-%m-%d"
  if not value then return nil end
  local is_parsed, ms = pcall(time.parse, value, format)
  if not is_parsed and type(format) == "table" then error((name or "the value") .. ": " .. ms, 0) end
  if not is_parsed then raise_invalid_value(name, value, "a date like " .. format) end
  return time.format(ms, "%Y-%m-%d")
end

function clean.email(value, name, extra)
  if extra ~= nil then raise_arity_error("clean.email") end
  value = trim_value(value)
  if not value then return nil end
  local user, domain = value:match("^([^%s%c@,;<>]+)@([^%s%c@,;<>]+)$")
  if not user or not domain:find(".", 1, true) or ("." .. domain .. "."):find("..", 1, true) then
    raise_invalid_value(name, value, "an email address")
  end
  return user .. "@" .. text.lower(domain)
end

function clean.one_of(value, name, choices, extra)
  if extra ~= nil then raise_arity_error("clean.one_of") end
  value = trim_value(value)
  if not value then return nil end
  local lower = text.lower(value)
  for _, choice in ipairs(choices) do
    if text.lower(choice) == lower then return choice end
  end
  raise_invalid_value(name, value, "one of " .. table.concat(choices, ", "))
end

function clean.matching(value, name, pattern, extra)
  if extra ~= nil then raise_arity_error("clean.matching") end
  value = trim_value(value)
  if not value then return nil end
  local anchored = pattern:gsub("^%^", ""):gsub("([^%%])%$$", "%1")
  if not value:find("^" .. anchored .. "$") then raise_invalid_value(name, value, "like " .. pattern) end
  return value
end

return clean
