-- Tables, metatables, the `table` library and the collector.
local case = ...

local function list(n, item)
  local items = {}
  for i = 1, n do items[i] = item(i) end
  return items
end

local function mixed(i) return i % 10 ~= 0 and i end
local function with_holes(i) return i % 10 ~= 5 and i or nil end
local function scattered(i) return i * 7919 % 100003 end
local function name(i) return "key" .. scattered(i) end
local function proxy(items)
  return setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end })
end

-- Fills a table with the keys, reads them, walks them and removes them.
local function keys(key)
  return function(n)
    local all = list(n, key)
    return function()
      local map, sum = {}, 0
      for i = 1, n do map[all[i]] = i end
      for i = 1, n do sum = sum + map[all[i]] end
      for _, value in pairs(map) do sum = sum + value end
      for i = 1, n do map[all[i]] = nil end
      return sum
    end
  end
end

case.float_keys = keys(function(i) return i / 8 end)
case.strided_keys = keys(function(i) return i << 32 end)
case.negative_keys = keys(function(i) return -i end)
case.falling_keys = keys(function(i) return 100001 - i end)
case.scattered_keys = keys(scattered)
case.name_keys = keys(name)
case.long_keys = keys(function(i) return ("/path"):rep(20) .. i end)
case.object_keys = keys(function(i) return i % 2 == 0 and {} or function() return i end end)

function case.fill_backwards(n)
  return function()
    local items = {}
    for i = n, 1, -1 do items[i] = i end
    return #items
  end
end

function case.queue(n)
  local queue, first, last = list(n, mixed), 1, n
  return function()
    for i = 1, 1000 do
      queue[first], queue[last + 1], first, last = nil, i, first + 1, last + 1
    end
  end
end

function case.toggle_far_end(n)
  local items = list(n, mixed)
  for i = 2, n - 1 do items[i] = nil end
  return function() for i = 1, 1000 do items[n] = i % 2 == 0 or nil end end
end

function case.toggle_middle(n)
  local items = list(n, mixed)
  return function()
    for i = 1, 1000 do items[n // 2] = i % 2 == 0 or nil end
    return #items
  end
end

function case.churn_keys(n)
  local map, all, at = {}, list(2 * n, name), 0
  return function()
    for _ = 1, 1000 do
      at = at + 1
      map[all[at % (2 * n) + 1]], map[all[(at + n) % (2 * n) + 1]] = true, nil
    end
  end
end

function case.drain_with_next(n)
  local all = list(n // 10, name)
  return function()
    local set = {}
    for i = 1, #all do set[all[i]] = true end
    while next(set) do set[next(set)] = nil end
  end
end

function case.next_by_hand(n)
  local map = {}
  for i = 1, n do map[i % 2 == 0 and name(i) or -i] = i end
  return function()
    local sum, key, value = 0, next(map)
    while key do sum, key, value = sum + value, next(map, key) end
    return sum
  end
end

function case.walk_proxy(n)
  local items = list(n, scattered)
  local view = setmetatable({}, { __index = items, __pairs = function() return next, items end })
  return function()
    local sum = 0
    for _, value in ipairs(view) do sum = sum + value end
    for _, value in pairs(view) do sum = sum + value end
    return sum
  end
end

function case.raw_access(n)
  local all, map = list(n, function(i) return i % 2 == 0 and name(i) or i end), proxy({})
  return function() for i = 1, n do rawset(map, all[i], rawget(map, all[i]) or rawlen(all)) end end
end

function case.many_shapes(n)
  local records = list(n, function(i) return load(("return { f%d = 1, x = 2, g%d = 3 }"):format(i % 5000, i % 7))() end)
  return function()
    for i = 1, n do records[i].x = records[i].x + (records[i].missing or 1) end
    return records[1].x
  end
end

function case.copy_records(n)
  local records = list(n, function(i) return { id = i, name = "n", [name(i % 20)] = true, x = 1.5 } end)
  return function()
    for i = 1, n do
      local copy = {}
      for key, value in pairs(records[i]) do copy[key] = value end
      records[i] = copy
    end
  end
end

function case.long_inheritance(n)
  local object = { x = 1 }
  for _ = 1, n // 60 + 8 do object = setmetatable({}, { __index = object }) end
  return function()
    local sum = 0
    for _ = 1, 100 do sum = sum + object.x + (object.y or 0) end
    return sum
  end
end

local function class_of(methods)
  local class = {}
  for i = 1, methods do class["m" .. i] = function() return i end end
  class.__index = class
  return class
end

function case.reparent_class(n)
  local class, parents = class_of(n // 50), { { __index = { z = 1 } }, { __index = { z = 2 } } }
  local object = setmetatable({}, class)
  return function()
    local sum = 0
    for i = 1, 1000 do sum = sum + setmetatable(class, parents[i % 2 + 1]).z + object.z + object.m1() end
    return sum
  end
end

function case.reparent_globals(n)
  local globals, strict = class_of(n // 50), { __newindex = error }
  setmetatable({}, globals)
  return function() for i = 1, 1000 do setmetatable(globals, i % 2 == 0 and strict or nil).m1() end end
end

function case.switch_index(n)
  local states, class = { class_of(n // 50), class_of(n // 50) }, {}
  return function()
    local sum = 0
    for i = 1, 1000 do
      class.__index = states[i % 2 + 1]
      sum = sum + setmetatable({}, class).m1()
    end
    return sum
  end
end

function case.switch_class(n)
  local classes, object = list(n // 10, function() return class_of(2) end), { a = 1, b = 2, c = 3, d = 4, e = 5 }
  return function()
    local sum = 0
    for i = 1, #classes do sum = sum + setmetatable(object, classes[i]).m2() + object.e end
    return sum
  end
end

function case.patch_method(n)
  local class = class_of(n // 50)
  local object = setmetatable({}, setmetatable(class_of(0), class))
  return function()
    local sum = 0
    for i = 1, 1000 do
      getmetatable(object).m1 = i % 2 == 0 and function() return 0 end or nil
      sum = sum + object.m1()
    end
    return sum
  end
end

function case.fresh_classes(n)
  local base = class_of(5)
  return function()
    local sum = 0
    for _ = 1, n // 10 do
      local class = setmetatable({ own = function() return 1 end }, base)
      class.__index = class
      for _ = 1, 6 do
        local object = setmetatable({ x = 1 }, class)
        sum = sum + object.own() + object.m2() + object.x
      end
    end
    return sum
  end
end

function case.nested_scopes(n)
  return function()
    local sum = 0
    for _ = 1, n // 10 do
      local scope = { top = 1 }
      for depth = 1, 5 do scope = setmetatable({ depth = depth }, { __index = scope }) end
      sum = sum + scope.top + scope.depth
    end
    return sum
  end
end

-- Calls `table.move` on a list, with the arguments for each step.
local function move(item, arguments)
  return function(n)
    local items, other = list(n, item), {}
    return function() for i = 1, 20 do table.move(items, arguments(n, i, other)) end end
  end
end

case.move_far = move(mixed, function(n, i) return i, i + 7, n - 30 + i end)
case.move_holes = move(with_holes, function(n) return 11, n, 1 end)
case.move_to_other = move(mixed, function(n, _, other) return 1, n, 1, other end)
case.move_to_new = move(name, function(n) return 1, n, 1, {} end)

local function shift(wrap, item)
  return function(n)
    local items = wrap(list(n, item))
    return function() for i = 1, 10 do table.insert(items, i, table.remove(items, 1) or false) end end
  end
end

case.shift_mixed = shift(assert, mixed)
case.shift_proxy = shift(proxy, mixed)
case.shift_with_class = shift(function(items) return setmetatable(items, { __index = table }) end, name)

local function sort(item, order, wrap)
  return function(n)
    local items = list(n, item)
    return function() table.sort((wrap or assert)(table.move(items, 1, n, 1, {})), order) end
  end
end

local ordered = { __lt = function(a, b) return a[1] < b[1] end }
case.sort_mixed_numbers = sort(function(i) return scattered(i) + (i % 2 == 0 and 0.5 or 0) end)
case.sort_long_strings = sort(function(i) return ("x"):rep(100) .. scattered(i) end)
case.sort_equal = sort(function() return 1 end, function(a, b) return a > b end)
case.sort_by_function = sort(scattered, function(a, b) return a > b end)
case.sort_by_builtin = sort(scattered, math.ult)
case.sort_by_metamethod = sort(function(i) return setmetatable({ scattered(i) }, ordered) end)
case.sort_proxy = sort(scattered, nil, proxy)

local function concat(item, wrap)
  return function(n)
    local items = (wrap or assert)(list(n, item))
    return function() return #table.concat(items, ", ") end
  end
end

case.concat_floats = concat(function(i) return i / 7 end)
case.concat_proxy = concat(name, proxy)

function case.pack_and_unpack(n)
  local items = list(n, with_holes)
  return function() return table.pack(table.unpack(items, 1, n)).n end
end

function case.unpack_proxy(n)
  local items = proxy(list(n, mixed))
  return function() return select("#", table.unpack(items)) end
end

function case.weak_cache(n)
  local by_key, by_value = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "v" })
  return function()
    for i = 1, n do
      local object = {}
      by_key[object], by_value[i] = { object }, object
    end
  end
end

function case.finalizers(n)
  local class = { __gc = function() end }
  return function() for _ = 1, n do setmetatable({}, class) end end
end

local function collect(option)
  return function(n)
    local live = list(n, function(i) return { name(i) } end)
    return function()
      for _ = 1, 10 do collectgarbage(option) end
      return #live
    end
  end
end

case.collect = collect("collect")
case.collect_count = collect("count")
