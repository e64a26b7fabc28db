-- Fills, probes, walks and empties hash tables with integer, string and object keys.
local total = 0
for round = 1, 4 do
  local numbers, names, seen = {}, {}, {}
  for i = 1, 300000 do
    local key = i * 7919 % 1000003
    numbers[key] = i
    names["key" .. key] = i
    if i % 4 == 0 then seen[{}] = round end
  end
  for key = 1, 1000003 do total = total + (numbers[key] or 0) % 3 end
  for name, value in pairs(names) do
    total = total + #name
    if value % 2 == 0 then names[name] = nil end
  end
  for _, value in pairs(seen) do total = total + value end
end
print(total)
