-- Builds text by appending, by table.concat, by string.format and byte by byte.
local total = 0
for round = 1, 60 do
  local text = ""
  for i = 1, 20000 do text = text .. (i % 10) .. "," end
  local parts = {}
  for i = 1, 20000 do parts[#parts + 1] = string.format("%d:%s", i + round, i % 2 == 0 and "even" or "odd") end
  local joined = table.concat(parts, " ")
  local shifted = {}
  for i = 1, #text do shifted[i] = string.char((text:byte(i) + round) % 26 + 97) end
  total = total + #text + #joined:upper() + #table.concat(shifted):reverse()
end
print(total)
