-- A reduce-side join that adds the customer's name to each sale. The customer has no order, so it sorts first.
inputs = {
  sales = { format = "tsv", columns = { "customer", "id", "amount" } },
  customers = { format = "tsv", columns = { "customer", "name" } },
}

function map(row, input_name)
  if input_name == "customers" then
    group(row.customer, row.name)
  else
    group(row.customer, { id = row.id, amount = row.amount }, { order = 1 })
  end
end

function reduce(customer, values)
  local name = values()
  for sale in values do
    put(customer .. "|" .. sale.id, "info", { amount = sale.amount, name = name })
  end
end
