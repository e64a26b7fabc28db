-- The table functions, on plain tables and through metamethods.
local checks = require "checks"
local same, fails = checks.same, checks.fails

local function proxy(items)
  return setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end })
end

for _ = 1, 20 do
  for _, wrap in ipairs { function(items) return items end, proxy } do
    local list = wrap { "b" }
    table.insert(list, "d")
    table.insert(list, 1, "a")
    table.insert(list, 3, 3)
    same("a,b,3,d", table.concat(list, ","))
    same("d|a|b|3", table.remove(list), table.remove(list, 1), table.unpack(list))
    same("nil|nil", table.remove(wrap {}), table.remove(list, 3))
    same("1|1|2|3", table.unpack(table.move(wrap { 1, 2, 3 }, 1, 3, 2)))
    same("nil|b|3|nil", table.unpack(list, 0, 3))
    for _, case in ipairs { { "1|2|3", 3, 1, 2 }, { "a|ab|b", "b", "a", "ab" }, { "0.5|1|1.5", 1.5, 1, 0.5 } } do
      list = wrap { table.unpack(case, 2) }
      table.sort(list)
      same(case[1], table.unpack(list))
    end
  end
  local packed = table.pack(nil, 2, nil)
  same("3|nil|2|nil", packed.n, table.unpack(packed, 1, packed.n))
end

-- Ties end up where PUC Lua puts them.
local items = {}
for i = 1, 20 do items[i] = i end
table.sort(items, function(a, b) return a % 3 > b % 3 end)
same("20 14 8 11 5 17 2 16 13 19 10 1 7 4 15 18 6 3 9 12", table.concat(items, " "))

fails("invalid order function", table.sort, items, function() return true end)
fails("attempt to compare", table.sort, { 1, "a" })
fails("position out of bounds", table.insert, {}, 3, 1)
fails("invalid value (table) at index 2", table.concat, { 1, {} })
fails("too many results", table.unpack, {}, 1, 1e7)
