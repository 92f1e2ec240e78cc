-- Exports a table that plain.lua filled.
function map(row)
  emit(row.key, row["info:behavior"], row["info:category"], row["info:city"], row["info:day"], row["info:item"], row["info:user"])
end
