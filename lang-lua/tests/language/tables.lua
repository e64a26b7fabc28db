-- A traversal that adds a key for each one that it meets comes to an end.
local function by_pairs(t, visit) for key in pairs(t) do visit(key) end end
local function by_next(t, visit)
  local key = next(t)
  while key ~= nil do visit(key) key = next(t, key) end
end
local function with_inner_loop(t, visit) for key in pairs(t) do visit(key) for _ in pairs(t) do end end end
local function prototype()
  local class = {open = 1, read = 2, close = 3}
  class.__index = class
  assert(setmetatable({}, class).open)
  return class
end
local tables = {
  function() return {open = 1, read = 2} end,
  function() return {[-1] = 1, [0.5] = 2, [true] = 3} end,
  function() return {1, 2, 3, name = 4, [{}] = 5} end,
  prototype,
}
local keys = {
  function(n) return "key" .. n end,
  function(n) return ("long"):rep(20) .. n end,
  function(n) return -10 - n end,
  function(n) return n + 0.25 end,
  function() return {} end,
}
for _, traverse in ipairs{by_pairs, by_next, with_inner_loop} do
  for _, new_table in ipairs(tables) do
    for _, new_key in ipairs(keys) do
      local t, passes = new_table(), 0
      traverse(t, function()
        passes = passes + 1
        assert(passes < 1000)
        t[new_key(passes)] = true
      end)
      -- The next traversal meets them all.
      local unmet = 0
      for _ in pairs(new_table()) do unmet = unmet + 1 end
      traverse(t, function() unmet = unmet - 1 end)
      assert(unmet + passes == 0)
    end
  end
end

-- A traversal that was given up does not cut a later one short.
local set = {[-1] = true}
assert(next(set))
for key = -2, -20, -1 do set[key] = true end
local count = 0
by_next(set, function() count = count + 1 end)
assert(count == 20)

-- The length of a list that was filled in order, with a hole for each dot.
local function filled(pattern, t)
  for index = 1, #pattern do t[index] = pattern:sub(index, index) == "x" or nil end
  return #t
end
local lengths = {
  ["xx.x"] = 4, ["x.xx"] = 4, [".xxx"] = 4, ["x.x"] = 1, ["x..x"] = 1, ["xxx.x"] = 3, ["xx.xx"] = 5, ["xxxx.xxx"] = 8,
  ["x.xxxxx"] = 7, [("x"):rep(100) .. ".x"] = 102,
}
for _ = 1, 30 do
  for pattern, length in pairs(lengths) do assert(filled(pattern, {}) == length, pattern) end
  assert(filled("x.x", {nil, nil, nil}) == 3 and filled("...x", {nil, nil, nil, nil}) == 4)
  assert(#{1, nil, 3, [0] = 0} == 3 and #{nil, nil, 3, [true] = 0} == 3)
end

-- A light userdata is a value like any other.
local secret = 42
local function reveal() return secret end
local id, other = debug.upvalueid(reveal, 1), debug.upvalueid(filled, 1) or debug.upvalueid(prototype, 1)
for _ = 1, 30 do
  local t = {id, id = id, [id] = other}
  assert(t[1] == id and t.id == id and t[id] == other and t[other] == nil and id ~= other and type(t.id) == "userdata")
  t.id = "changed"
  assert(reveal() == 42)
end
assert(tostring(id) == ("userdata: %p"):format(id))
debug.setmetatable(id, {__index = function(_, key) return key end})
assert(other.shared == "shared" and getmetatable(io.stdout) ~= getmetatable(id))
debug.setmetatable(id, nil)
assert(select(2, pcall(math.abs, id)):find("got light userdata)", 1, true))
debug.setmetatable(id, {__name = "Handle"})
assert(select(2, pcall(math.abs, id)):find("got Handle)", 1, true))
debug.setmetatable(id, nil)

-- Only a short mode counts, and only up to a zero byte.
for mode, is_weak in pairs{[("v"):rep(40)] = true, [("v"):rep(41)] = false, ["v\0"] = true, ["\0v"] = false} do
  local holder = setmetatable({{}}, {__mode = mode})
  collectgarbage()
  assert((holder[1] == nil) == is_weak, mode)
end

-- Integer keys that lie far apart, or come in any order, are the same keys as in a table that only hashes.
local seed = 1
local function random(n) seed = seed * 48271 % 2147483647 return seed % n + 1 end
local orders = {
  function(i) return 2 * i + 2 end,
  function(i) return 5 * i end,
  function(i) return 901 - i end,
  function(i) return i % 30 * 30 + i // 30 + 1 end,
  function() return random(2000) end,
  function(i) return 300 + 3 * i - random(9) end,
}
for _, key_for in ipairs(orders) do
  for _, lifetime in ipairs{math.huge, 90} do
    local t, model, added = {name = true}, {}, {}
    for i = 1, 900 do
      added[i] = key_for(i)
      t[added[i]], model[-added[i]] = {i}, i
      local old = added[i - lifetime]
      if old then t[old], model[-old] = nil, nil end
      local length = #t
      assert((length == 0 or t[length]) and t[length + 1] == nil)
    end
    for key, value in pairs(t) do
      assert(key == "name" or model[-key] == value[1])
      if key ~= "name" then t[key], model[-key] = nil, nil end
    end
    assert(next(model) == nil and next(t) == "name" and #t == 0)
  end
end

-- Such a table is a list once it is full.
local filling = {}
for i = 400, 2, -1 do filling[i] = i end
filling[1] = 1
table.insert(filling, 401)
assert(#filling == 401 and table.remove(filling) == 401 and select("#", table.unpack(filling)) == 400)

-- A set of even numbers has no length.
local even = {}
for i = 4, 3000, 2 do even[i] = true end
assert(#even == 0 and rawlen(even) == 0 and table.unpack(even) == nil)
table.insert(even, "first")
assert(even[1] == "first" and #even == 1)

-- Nor has a set of odd numbers more than its first.
local odd = {}
for i = 1, 1000, 2 do odd[i] = true; assert(#odd == 1) end

-- A traversal that removes each key passes the last element, though that key was once hashed.
local spaced = {name = true}
for i = 1, 75 do spaced[2 * i] = true end
spaced[-1], spaced[200] = true, true
spaced[200] = nil
for i = 76, 100 do spaced[2 * i] = true end
local key = next(spaced)
while key do spaced[key] = nil; key = next(spaced, key) end
assert(next(spaced) == nil)

-- A short queue whose indices only rise keeps its items, and the other keys of its table.
local queue, first, long = {[true] = "kept"}, 1000, ("k"):rep(50)
queue[long] = "long"
for last = 1000, 3000 do
  queue[last] = {last}
  while last - first > last % 7 do assert(queue[first][1] == first); queue[first], first = nil, first + 1 end
  local count = 0
  for _ in pairs(queue) do count = count + 1 end
  assert(count == last - first + 3 and queue[true] == "kept" and queue[("k"):rep(50)] == "long")
end
