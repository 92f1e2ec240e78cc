-- A count and a sum for each of about 14,000 categories.
input = require("behavior").input

function map(row)
  group(row.category, tonumber(row.item))
end

function reduce(category, items)
  local row_count, sum = 0, 0
  for item in items do
    row_count = row_count + 1
    sum = sum + item
  end
  put(category, "info", { count = row_count, sum = sum })
end
