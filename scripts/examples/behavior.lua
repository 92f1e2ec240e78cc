-- What shoppers did, one event a line, becomes six cells a row.
--
--   hferry run behavior.lua behavior.txt --out out && hferry scan hfiles:out

-- The file has no header, and a city may hold a space, so it takes the rest of the line.
input = {
  format = "csv", separator = " ", quote = false, rest = true,
  columns = { "id", "user", "item", "behavior", "category", "day", "city" },
}

function map(row)
  put(row.id, "info", {
    user = row.user, item = row.item, behavior = row.behavior,
    category = row.category, day = row.day, city = row.city,
  })
end
