-- plain.lua, with the row passed to a library function.
local behavior = require "behavior"
input = behavior.input

function map(row)
  put(row.id, "info", behavior.cells(row))
end
