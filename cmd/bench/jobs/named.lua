-- plain.lua, for an input that names its own columns.

function map(row)
  put(row.id, "info", {
    user = row.user, item = row.item, behavior = row.behavior,
    category = row.category, day = row.day, city = row.city,
  })
end
