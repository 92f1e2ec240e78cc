local lookup = require "lookup"

local cities = lookup.load(param("cities"), "id")

function map(row)
  local user = get("users", row.user)
  put(row.user, "u", { city = cities[row.city].name, name = user and user["p:name"], at = os.time() })
end
