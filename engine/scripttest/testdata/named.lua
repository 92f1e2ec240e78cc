inputs = { calls = {}, ports = { separator = ";", columns = { "id", "name" } } }

function map(row, input_name)
  if input_name == "ports" then return put(row.id, "f:name", row.name) end
  put(row.port, "f:ship", row.ship)
end
