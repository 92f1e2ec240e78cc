-- Exports the plain input, to have the same rows in other formats.
input = require("behavior").input
output = { columns = input.columns }

function map(row)
  emit(row.id, row.user, row.item, row.behavior, row.category, row.day, row.city)
end
