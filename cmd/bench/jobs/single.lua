-- plain.lua, with one put for each cell.
input = require("behavior").input

function map(row)
  put(row.id, "info:user", row.user)
  put(row.id, "info:item", row.item)
  put(row.id, "info:behavior", row.behavior)
  put(row.id, "info:category", row.category)
  put(row.id, "info:day", row.day)
  put(row.id, "info:city", row.city)
end
