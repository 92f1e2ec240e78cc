local clean, json, testing = require "clean", require "json", require "testing"

testing.test("a blank is nil, unless it is required", function()
  for _, name in ipairs({ "text", "integer", "decimal", "boolean", "date", "email", "one_of", "matching" }) do
    testing.equal({ clean[name](" \t"), clean[name](nil), clean[name](json.null) }, {})
  end
  testing.fails(function() clean.required("  ", "id") end, "id is blank")
  testing.equal(clean.required(" a ", "id"), "a")
  testing.equal(clean.text(" Ada \t Lovelace\n"), "Ada Lovelace")
end)

testing.test("integers keep every digit", function()
  testing.equal({ clean.integer(" +007 "), clean.integer("-0"), clean.integer(12), clean.integer("5.00") },
    { "7", "0", "12", "5" })
  testing.equal(clean.integer("-9007199254740993", "n", { max = "-9007199254740992" }), "-9007199254740993")
  testing.equal(clean.integer("10", "n", { min = 10, max = 10 }), "10")
  for _, invalid in ipairs({ "1.5", "1,000", "1e3", "0x10", "-", "." }) do
    testing.fails(function() clean.integer(invalid, "n") end, "not an integer")
  end
  testing.fails(function() clean.integer("-11", "n", { min = -9 }) end, 'n is "-11", not -9 or more')
  testing.fails(function() clean.integer("100", "n", { max = 99 }) end, "not 99 or less")
end)

testing.test("decimals are never rounded", function()
  testing.equal({ clean.decimal("9.5", "p", 2), clean.decimal("-.500", "p", 2), clean.decimal("3.", "p", 0) },
    { "9.50", "-0.50", "3" })
  testing.fails(function() clean.decimal("9.505", "p", 2) end, "at most 2 places")
  testing.fails(function() clean.decimal(0.1 + 0.2, "p", 2) end, "0.30000000000000004")
end)

testing.test("booleans and choices match in any case", function()
  testing.equal({ clean.boolean("YES"), clean.boolean("0"), clean.boolean(false) }, { true, false, false })
  testing.fails(function() clean.boolean("maybe", "paid") end, "not true or false")
  testing.equal(clean.one_of("OPEN ", "state", { "Open", "Shut" }), "Open")
  testing.fails(function() clean.one_of("ajar", "state", { "Open", "Shut" }) end, "not one of Open, Shut")
end)

testing.test("ambiguous dates are rejected", function()
  testing.equal(clean.date("01/02/2024", "day", "%d/%m/%Y"), "2024-02-01")
  testing.fails(function() clean.date("01/02/2024", "day") end, "not a date like %Y-%m-%d")
  testing.fails(function() clean.date("2023-02-29", "day") end, "not a date")
end)

testing.test("emails and patterns", function()
  testing.equal(clean.email(" Ada@Example.ORG "), "Ada@example.org")
  for _, invalid in ipairs({ "ada", "a@b", "a@b..c", "a@b.c, d@e.f" }) do
    testing.fails(function() clean.email(invalid) end, "not an email address")
  end
  testing.equal({ clean.matching("AB12", "code", "%u+%d+"), clean.matching("AB12", "code", "^%u+%d+$") },
    { "AB12", "AB12" })
  testing.fails(function() clean.matching("AB12x", "code", "%u+%d+") end, "not like")
end)

testing.test("no argument or limit is ignored", function()
  testing.fails(function() clean.email("a@b.c", "email", {}) end, "too many arguments to clean.email")
  testing.fails(function() clean.integer("1", "n", { minimum = 2 }) end, "unknown limit")
end)

local german, english = { decimal = ",", thousands = "." }, { decimal = ".", thousands = "," }

testing.test("decimals are read with the given separators", function()
  for value, expected in pairs({
    ["1.234,50"] = "1234.50", ["1.234"] = "1234.00", ["1234,5"] = "1234.50", ["(45,00)"] = "-45.00",
    ["1.234.567,00-"] = "-1234567.00", ["+,5"] = "0.50", ["(0,00)"] = "0.00",
  }) do
    testing.equal(clean.decimal(value, "p", 2, german), expected)
  end
  for value, expected in pairs({ ["1,234.50"] = "1234.50", ["45.00-"] = "-45.00", ["12,34,567"] = "1234567.00" }) do
    testing.equal(clean.decimal(value, "p", 2, english), expected)
  end
  testing.equal(clean.decimal("1\194\160234 567,8", "p", 1, { decimal = ",", thousands = " " }), "1234567.8")
end)

testing.test("separators do not apply to typed numbers", function()
  testing.equal(clean.decimal(1.234, "p", 3, german), "1.234")
  testing.equal(clean.decimal(json.decode("12345678901234567.891"), "p", 3, german), "12345678901234567.891")
end)

testing.test("a decimal that contradicts its separators is an error", function()
  for _, invalid in ipairs({
    "1,234.50", "12.50", "0.125", "1234.567", ".123", "1..234", "1.23.456.789", "1,2,3", "-5-", "(-5)", "(5", "()",
    "5 €",
  }) do
    testing.fails(function() clean.decimal(invalid, "p", 3, german) end, "not a number")
  end
  testing.fails(function() clean.decimal("1.234", "p", 3, { decimal = "," }) end, "not a number like 1234,5")
  testing.fails(function() clean.decimal("1,234", "p", 3) end, "not a number")
  testing.fails(function() clean.decimal("1", "p", 2, { thousands = "." }) end, "decimal separator is missing")
  testing.fails(function() clean.decimal("1", "p", 2, { decimal = ".", thousands = "." }) end, "are equal")
  testing.fails(function() clean.decimal("1", "p", 2, { decimal = ".", group = "," }) end, "unknown separator")
  testing.fails(function() clean.decimal("1", "p") end, "places must be")
end)

testing.test("a date may have several formats", function()
  testing.equal(clean.date("1.2.2024", "day", { "%Y-%m-%d", "%d.%m.%Y" }), "2024-02-01")
  testing.fails(function() clean.date("1/2/2024", "day", { "%d/%m/%Y", "%m/%d/%Y" }) end, "ambiguous")
end)
