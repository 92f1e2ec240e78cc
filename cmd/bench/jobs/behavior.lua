-- The library of library.lua.
local behavior = {}

behavior.input = {
  format = "csv", separator = " ", quote = false, rest = true,
  columns = { "id", "user", "item", "behavior", "category", "day", "city" },
}

function behavior.cells(row)
  return {
    user = row.user, item = row.item, behavior = row.behavior,
    category = row.category, day = row.day, city = row.city,
  }
end

return behavior
