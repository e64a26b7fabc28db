-- Seeded random operations on tables, through cached sites, against a model that is two plain lists.
local seed = 2024
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end

local long = string.rep("k", 50)
local objects = { {}, {}, print }
local key_makers = {
  function(t) return #t + 1 end,
  function(t) return math.max(#t, 1) end,
  function() return random(12) - 2 end,
  function() return random(90) end,
  function() return random(8) + 0.0 end,
  function() return random(8) + 0.5 end,
  function() return ({ "x", "y", "z" })[random(3)] end,
  function() return "key" .. random(70) end,
  function() return long .. random(3) end,
  function() return objects[random(3)] end,
  function() return random(2) == 1 end,
}
local value_makers = {
  function() return random(100) end,
  function() return random(100) / 8 end,
  function() return { random(9) } end,
  function() return false end,
  function() return nil end,
}

local function find(model, key)
  for i = 1, model.n do
    if model.keys[i] == key then return i end
  end
end
local function get(model, key) return model.values[find(model, key) or 0] end
local function set(model, key, value)
  local i = find(model, key)
  if not i then
    model.n = model.n + 1
    i = model.n
  end
  model.keys[i], model.values[i] = key, value
end

local function compare(t, model, drop_every)
  local present, seen = 0, 0
  for i = 1, model.n do
    assert(t[model.keys[i]] == model.values[i])
    if model.values[i] ~= nil then present = present + 1 end
  end
  assert(t.x == get(model, "x") and t.y == get(model, "y") and t[0] == get(model, 0))
  assert((#t == 0 or t[#t] ~= nil) and t[#t + 1] == nil, "the length is a border")
  local iterate = random(2) == 1 and next or function(t, key) return next(t, key) end
  for key, value in iterate, t do
    assert(get(model, key) == value)
    seen = seen + 1
    if seen % drop_every == 0 then
      t[key] = nil
      set(model, key, nil)
    elseif seen == 3 and random(8) == 1 then
      setmetatable({}, { __index = t })
    end
  end
  assert(seen == present, "a traversal sees each key once")
end

for _ = 1, 60 do
  local t, model = {}, { n = 0, keys = {}, values = {} }
  local key_kinds = { random(#key_makers), random(#key_makers), random(#key_makers) }
  local usual_value = random(3)
  for step = 1, 120 do
    local key = key_makers[key_kinds[random(3)]](t)
    local value = value_makers[random(6) == 1 and random(#value_makers) or usual_value]()
    if key == "x" then t.x = value else t[key] = value end
    set(model, key, value)
    if step % 20 == 0 then compare(t, model, ({ 1, 3, 1000, 1000 })[random(4)]) end
  end
end

-- Inherited fields follow every change to a chain of prototypes.
local function inherited(object, key)
  while object do
    if rawget(object, key) ~= nil then return rawget(object, key) end
    object = getmetatable(object) and rawget(getmetatable(object), "__index")
  end
end
for _ = 1, 20 do
  local chain = { {} }
  for i = 2, 4 do chain[i] = setmetatable({}, { __index = chain[i - 1] }) end
  local object = chain[4]
  for step = 1, 150 do
    assert(object.x == inherited(object, "x") and object.y == inherited(object, "y"))
    local level, change = random(3) + 1, random(30)
    if change <= 2 then chain[random(4)].x = change == 1 and step or nil
    elseif change <= 4 then chain[random(4)].y = change == 3 and step or nil
    elseif change == 5 then setmetatable(chain[level], { __index = chain[random(level - 1)] })
    elseif change == 6 then getmetatable(chain[level]).__index = chain[random(level - 1)]
    end
  end
end

-- Lists of results of different lengths meet, and are allocated only afterwards.
local function few() return 1, 2 end
local function many() return 1, 2, 3, 4, 5, 6, 7 end
local kept = {}
for i = 1, 3000 do
  local neighbour = { i }
  kept[i % 50 + 1] = table.pack((i % 2 == 0 and few or many)())
  assert(kept[i % 50 + 1].n == (i % 2 == 0 and 2 or 7) and neighbour[1] == i)
end

-- One collection frees the string key of a weak entry whose value is dead.
collectgarbage()
collectgarbage("stop")
local before, cache = collectgarbage("count"), setmetatable({}, { __mode = "kv" })
cache[string.rep("k", 1 << 20)] = {}
collectgarbage()
assert(next(cache) == nil and collectgarbage("count") < before + 512)
collectgarbage("restart")

-- A proxy passes computed keys to its handlers, until it has those keys itself.
do
  local names = { "a", "b", "c", ("long"):rep(20) }
  local function bump(object, key) object[key] = object[key] + 1 end
  for round = 1, 60 do
    local store = {}
    for _, name in ipairs(names) do store[name] = 0 end
    local proxy = setmetatable({}, {
      __index = function(_, key) return store[key] end,
      __newindex = function(_, key, value) store[key] = value end,
    })
    local own = round > 40 and names[round % #names + 1]
    if own then rawset(proxy, own, 10) end
    if round > 50 then for i = 1, 200 do rawset(proxy, "extra" .. i, i) end end
    for _, name in ipairs(names) do
      bump(proxy, name)
      assert(store[name] == (name == own and 0 or 1) and rawget(proxy, name) == (name == own and 11 or nil))
    end
  end
end

-- A class whose own metatable keeps changing, and a metatable whose `__index` does.
do
  local class, parents = { own = 1 }, { { __index = { z = 1 } }, { __index = function() return 2 end }, {} }
  local object, switched, guarded = setmetatable({}, { __index = class }), {}, 0
  parents[3].__newindex = function() guarded = guarded + 1 end
  local states = { { state = 1 }, { state = 2 } }
  for i = 1, 200 do
    local choice = i % 4 + 1
    setmetatable(class, parents[choice])
    assert(object.z == (choice < 3 and choice or nil) and class.z == object.z and object.own == 1)
    class.fresh = i
    assert(rawget(class, "fresh") == (choice ~= 3 and i or nil) and getmetatable(class) == parents[choice])
    rawset(class, "fresh", nil)
    switched.__index = states[i % 2 + 1]
    assert(setmetatable({}, switched).state == i % 2 + 1)
  end
  assert(guarded == 50)
end
