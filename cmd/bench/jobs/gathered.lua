-- plain.lua, with the cells gathered in a table by a loop.
local names = { "user", "item", "behavior", "category", "day", "city" }
input = { format = "csv", separator = " ", quote = false, rest = true, columns = { "id", unpack(names) } }

function map(row)
  local cells = {}
  for _, name in ipairs(names) do
    cells[name] = row[name]
  end
  put(row.id, "info", cells)
end
