local composite, testing = require "composite", require "testing"

local ascending = {
  string = { "", "\0", "\0\0", "\0\1", "\0\255", "\1", "a", "a\0", "ab", "\255", "\255\255" },
  int = { -2147483648, -1, 0, 255, 256, 2147483647 },
  long = { "-9223372036854775808", -1, 0, 2^53 - 1, "9007199254740993", "9223372036854775807" },
  double = { -math.huge, -2.5, -1e-300, 0, 0.1, 1e300, math.huge },
}

for type_name, values in pairs(ascending) do
  testing.test(type_name .. " parts preserve sort order and round-trip", function()
    local asc_key, desc_key = composite.new(type_name, "int"), composite.new(type_name .. " desc", "int")
    for i, value in ipairs(values) do
      testing.equal({ asc_key.decode(asc_key.encode(value, 7)) }, { value, 7 })
      testing.equal({ desc_key.decode(desc_key.encode(value, 7)) }, { value, 7 })
      if i > 1 then
        testing.equal(asc_key.encode(values[i - 1], 2147483647) < asc_key.encode(value, -2147483648), true)
        testing.equal(desc_key.encode(value, 2147483647) < desc_key.encode(values[i - 1], -2147483648), true)
      end
    end
  end)
end

local key = composite.new("string", "int desc")

testing.test("the stored encoding is stable", function()
  testing.equal(key.encode("a\0", 1), "a\x00\xFF\x00\x01\x7F\xFF\xFF\xFE")
  testing.equal(key.prefix("a"), "a\x00\x01")
end)

testing.test("invalid arguments are rejected", function()
  testing.fails(function() composite.new("text") end, "is not a type")
  testing.fails(function() key.encode("a") end, "has 2 parts, but got 1")
  testing.fails(function() key.encode("a", nil) end, "part 2 of the key is nil")
  testing.fails(function() key.decode("a\0\1x") end, "ends within part 2")
  testing.fails(function() key.decode("a\0\1xxxxx") end, "trailing bytes")
end)
