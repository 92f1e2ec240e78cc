-- Reads one row of a table that plain.lua filled, for each line of its input.
input = { format = "csv", separator = " ", quote = false, rest = true, columns = { "id", "rest" } }

local table_name = param("table")

function map(row)
  emit(row.id, get(table_name, row.id)["info:city"])
end
