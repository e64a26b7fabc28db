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

-- So do the changes that an order makes, with a short list and with one whose order is inlined.
for length, expected in pairs { [5] = "1 2 3 4 5", [14] = "1 2 3 4 5 6 7 8 9 10 11 12 13 14" } do
  local list, calls = {}, 0
  for i = 1, length do list[i] = length + 1 - i end
  table.sort(list, function(a, b)
    calls = calls + 1
    if calls == 1 then list[1] = 100 end
    if calls == 4 then
      local backing = { table.unpack(list) }
      setmetatable(list, { __index = backing, __newindex = backing })
      for i = 1, length do list[i] = nil end
    end
    assert(debug.getinfo(2, "f").func == table.sort and debug.getinfo(3, "S").what == "main")
    return a < b
  end)
  same(expected, table.concat(list, " ", 1, length))
end

fails("invalid order function", table.sort, items, function() return true end)
fails("attempt to compare", table.sort, { 1, "a" })
fails("position out of bounds", table.insert, {}, 3, 1)
fails("invalid value (table) at index 2", table.concat, { 1, {} })
fails("too many results", table.unpack, {}, 1, 1e7)

-- Every short move, within a list or to another, is what moving one element at a time would be.
do
  local lists = { {}, { 1, 2, 3, 4 }, { "a", {}, false, 4.5, "e" }, { 1, nil, 3, nil, 5 }, { 1, 2, [4] = 4, [6] = 6 } }
  local function copy(list, fills)
    local new = table.pack(table.unpack(list, 1, 8))
    new.n = nil
    return setmetatable(new, fills and { __index = function(_, key) return -key end } or nil)
  end
  local function check(source, target, from, count, to)
    local expected = {}
    for key = 0, 14 do expected[key] = rawget(target, key) end
    for offset = 0, count - 1 do expected[to + offset] = source[from + offset] end
    table.move(source, from, from + count - 1, to, target)
    for key = 0, 14 do assert(rawequal(rawget(target, key), expected[key])) end
    assert(rawget(target, #target + 1) == nil and (#target == 0 or rawget(target, #target) ~= nil))
  end
  for case = 0, 5 * 5 * 7 * 2 - 1 do
    local from, count, to, fills = case % 5, case // 5 % 5 + 1, case // 25 % 7, case >= 175
    for _, list in ipairs(lists) do
      local same = copy(list, fills)
      check(same, same, from, count, to)
      for _, other in ipairs(lists) do check(copy(list, fills), copy(other), from, count, to) end
    end
  end
  local logged, written = { 1, nil, 3 }, {}
  setmetatable(logged, { __newindex = function(_, key) written[#written + 1] = key end })
  table.move({ 7, 8, 9, 10 }, 1, 4, 1, logged)
  assert(table.concat(written, " ") == "2 4" and logged[1] == 7 and logged[2] == nil and logged[3] == 9)
end

do -- Two views of one list that are equal may overlap.
  local store = { 1, 2, 3 }
  local view = { __index = store, __newindex = store, __eq = function() return true end }
  table.move(setmetatable({}, view), 1, 3, 2, setmetatable({}, view))
  same("1|1|2|3", table.unpack(store))
end
