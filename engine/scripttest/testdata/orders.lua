output = { table = "orders" }

function map(row)
  if row.total == "" then
    put(row.id, "o:seen", true)
    return reject("no total")
  end
  count("orders")
  if row.total == "void" then return delete(row.id) end
  put(row.id, "o:total", row.total, { table = "default:orders" })
  put(row.total, "i:id", row.id, { table = "by_total", ts = 5, ttl = 60 })
  emit(row.id, nil, #row.total, true, { source() })
end
