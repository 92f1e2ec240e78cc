-- One group that holds every column of every row.
input = require("behavior").input

function map(row)
  group("all", row)
end

function reduce(key, rows)
  local sum = 0
  for row in rows do sum = sum + tonumber(row.item) end
  put(key, "info:sum", sum)
end
