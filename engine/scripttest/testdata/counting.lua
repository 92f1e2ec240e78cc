local seen = 0

function map(row)
  seen = seen + 1
end
