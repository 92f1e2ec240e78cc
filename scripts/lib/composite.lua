-- Composite row keys, which preserve the sort order of their parts and can be decoded.
--
--   local composite = require "composite"
--   local key = composite.new("string", "long desc")
--   put(key.encode(row.customer, row.placed_ms), "o:total", row.total)
--
-- composite.new(type, ...)  each type is string, int, long or double, then " desc" for largest first
-- key.encode(value, ...)    the key
-- key.prefix(value, ...)    the row key prefix for these leading parts, for input.prefix
-- key.decode(bytes)         the values
--
-- A string may hold any bytes: \x00 is written \x00\xFF, and \x00\x01 ends it. A number is what
-- bytes.int, bytes.long or bytes.double gives with the sign bit flipped, or for a negative double,
-- every bit. A descending part then has every bit flipped.
local bytes = require "bytes"

local composite = {}

local function raise_arity_error(name)
  error("too many arguments to " .. name .. "\n  fix: remove the last one; " ..
    "if it is a further result of a call such as gsub, put that call in parentheses", 0)
end

local inverted_bytes = {}
for byte = 0, 255 do inverted_bytes[string.char(byte)] = string.char(255 - byte) end

local function invert_bytes(data) return (data:gsub(".", inverted_bytes)) end
local function flip_sign(data) return string.char((data:byte(1) + 128) % 256) .. data:sub(2) end

-- A type's decode takes the remaining key bytes, and returns a value and its encoded length, or nil.
local function define_fixed_type(size, encode, decode)
  return {
    encode = encode,
    decode = function(data)
      if #data >= size then return decode(data:sub(1, size)), size end
    end,
  }
end

local function define_integer_type(size, encode, decode)
  return define_fixed_type(size, function(number) return flip_sign(encode(number)) end,
    function(data) return decode(flip_sign(data)) end)
end

local types = {
  int = define_integer_type(4, bytes.int, bytes.to_int),
  long = define_integer_type(8, bytes.long, bytes.to_long),
  double = define_fixed_type(8, function(number)
    local data = bytes.double(number)
    return data:byte(1) < 128 and flip_sign(data) or invert_bytes(data)
  end, function(data)
    return bytes.to_double(data:byte(1) < 128 and invert_bytes(data) or flip_sign(data))
  end),
  string = {
    encode = function(data)
      if type(data) == "number" then data = string.format("%d", data) end
      return data:gsub("%z", "\0\255") .. "\0\1"
    end,
    decode = function(data)
      local end_index = data:find("\0\1", 1, true)
      if end_index then return data:sub(1, end_index - 1):gsub("%z\255", "\0"), end_index + 1 end
    end,
  },
}

function composite.new(...)
  local parts = {}
  for i, name in ipairs({ ... }) do
    local type_name, descending = name:gsub(" desc$", "")
    if not types[type_name] then
      error(string.format('%q is not a type\n'
        .. '  fix: use string, int, long or double, optionally followed by " desc"', name), 2)
    end
    parts[i] = { type = types[type_name], descending = descending == 1 }
  end

  local function encode_parts(min_count, ...)
    local value_count = select("#", ...)
    if value_count < min_count or value_count > #parts then
      error(string.format("the key has %d parts, but got %d\n"
        .. "  fix: pass one value for each, or use prefix", #parts, value_count), 0)
    end
    local encoded_parts = ""
    for i = 1, value_count do
      local value = select(i, ...)
      if value == nil then error(string.format("part %d of the key is nil", i), 0) end
      local encoded = parts[i].type.encode(value)
      encoded_parts = encoded_parts .. (parts[i].descending and invert_bytes(encoded) or encoded)
    end
    return encoded_parts
  end

  local key = {}
  function key.encode(...) return encode_parts(#parts, ...) end
  function key.prefix(...) return encode_parts(1, ...) end

  function key.decode(encoded_key, extra)
    if extra ~= nil then raise_arity_error("key.decode") end
    local values, rest = {}, encoded_key
    for i, part in ipairs(parts) do
      local value, size = part.type.decode(part.descending and invert_bytes(rest) or rest)
      if not size then error(string.format("the key %s ends within part %d", bytes.escape(encoded_key), i), 0) end
      values[i], rest = value, rest:sub(size + 1)
    end
    if rest ~= "" then
      error(string.format("the key %s has trailing bytes after its last part", bytes.escape(encoded_key)), 0)
    end
    return unpack(values)
  end

  return key
end

return composite
