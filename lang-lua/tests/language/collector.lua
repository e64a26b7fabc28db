-- Each case changes the heap between the steps of a cycle, and then looks for what the collector might have missed.
-- In PUC Lua's generational mode no step ends a cycle, so this does not run there.
local function through_cycles(count, change)
  local passes = 0
  for _ = 1, count do
    repeat
      passes = passes + 1
      change(passes)
      assert(passes < 1e6)
    until collectgarbage("step")
  end
  return passes
end

local function check_changes()
  -- Objects move between the two ends of a long list, and of a long map.
  local list, map, length = {}, {}, 3000
  for i = 1, length do list[i], map[-i] = {i}, {i} end
  through_cycles(3, function(pass)
    for i = pass * 7 % 50 + 1, length // 2, 50 do
      local j = length + 1 - i
      list[i], list[j], map[-i], map[-j] = map[-j], map[-i], list[j], {list[i][1]}
    end
  end)
  local sum = 0
  for i = 1, length do sum = sum + list[i][1] + map[-i][1] end
  assert(sum == length * (length + 1))

  -- An object's only reference goes into a waiting coroutine's frame, or comes out of a weak table.
  local keeper = coroutine.wrap(function(held) while true do held = coroutine.yield(held) end end)
  local notes, cache, owners = setmetatable({}, {__mode = "k"}), setmetatable({}, {__mode = "v"}), {}
  for i = 1, 500 do owners[i] = {i} cache[i], notes[owners[i]] = owners[i], {owner = owners[i], name = "n" .. i} end
  through_cycles(3, function(pass)
    local i = pass * 13 % 500 + 1
    owners[i] = false
    local found = cache[i] or {i}
    notes[found], cache[i] = notes[found] or {owner = found, name = "n" .. i}, found
    owners[i] = keeper(found)
  end)
  for i = 1, 500 do assert(notes[owners[i]].owner[1] == i and notes[owners[i]].name == "n" .. i) end

  -- A string that has died is made again.
  local names = {}
  through_cycles(3, function(pass)
    for i = 1, 20 do names["name" .. (pass + i) % 200] = i % 2 == 0 or nil end
  end)
  for name in pairs(names) do assert(names["name" .. name:sub(5)]) end

  -- A whole collection is exact, whatever cycle it interrupts: a finalizer that is only held weakly goes first.
  for steps = 1, 12 do
    for _ = 1, steps do collectgarbage("step") end
    collectgarbage("stop")
    local has_run = false
    do
      local metatable = setmetatable({__gc = true}, {__mode = "v"})
      local object = setmetatable({}, metatable)
      metatable.__gc = function() has_run = true end
    end
    collectgarbage()
    collectgarbage("restart")
    assert(not has_run)
  end

  -- Steps alone clear weak entries and run finalizers, once.
  local finalized, weak = 0, setmetatable({}, {__mode = "k"})
  for _ = 1, 2000 do weak[setmetatable({}, {__gc = function() finalized = finalized + 1 end})] = true end
  for _ = 1, 100 do if next(weak) then through_cycles(1, function() end) end end
  assert(finalized == 2000 and next(weak) == nil)
end

check_changes()
collectgarbage("incremental")
check_changes()

-- A step does work in proportion to its argument, and to the parameters.
local live = {}
for i = 1, 20000 do live[i] = {i} end
local function steps(size)
  collectgarbage()
  local count = 1
  while not collectgarbage("step", size) do count = count + 1 end
  return count
end
collectgarbage("stop")
local usual = steps(0)
assert(usual > 2 and steps(1) > usual and steps(100) < usual and steps(1 << 20) == 1)
collectgarbage("incremental", 200, 400, 13)
assert(steps(0) < usual)
collectgarbage("incremental", 200, 100, 10)
assert(steps(0) > usual and #live == 20000)

-- In incremental mode, all that was garbage when an object died is gone once its finalizer has run, however old.
collectgarbage("restart")
collectgarbage("incremental", 200, 100, 13)
for _ = 1, 3 do
  local weak, key, has_run = setmetatable({}, {__mode = "k"}), {}, false
  weak[key] = true
  collectgarbage()
  key = nil
  setmetatable({}, {__gc = function() has_run = true end})
  repeat live[1] = {} until has_run
  assert(next(weak) == nil)
end

-- A weak table does not grow with the garbage that it has referred to.
collectgarbage("generational")
local registry, recent = setmetatable({}, {__mode = "v"}), {}
for id = 1, 4000000 do
  local object = {}
  registry[1000 * id], recent[id % 5000] = object, object
end
collectgarbage()
assert(collectgarbage("count") < 40000)
