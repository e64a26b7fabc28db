-- Code that was compiled from an older state of the profiles meets data that a newer state made.

local function total(from, to, step)
  local sum = 0
  for x = from, to, step do sum = sum + x end
  return sum
end

local function sum_of(step, state, start)
  local sum = 0
  for _, value in step, state, start do sum = sum + value end
  return sum
end

-- A loop keeps its own code when its function's is discarded.
assert(total(1, 2000, 1) == 2001000)
assert(total(0, 1000, 0.25) == 2000500.0)
assert(total(1, 10, 3) == 22)

local list, map = {}, {}
for i = 1, 2000 do list[i] = i end
for i = 1, 50 do map["key" .. i] = i end
assert(sum_of(next, list, 1) == 2000999)
assert(sum_of(pairs(list)) == 2001000)
assert(sum_of(pairs(map)) == 1275)
assert(sum_of(ipairs(list)) == 2001000)

-- A function whose code is discarded until it is cautious. Only then does `body` run.
local function worn(body)
  local arms = {}
  for step = 1, 30 do arms[step] = ("if step == %d then return end "):format(step) end
  local f = assert(load("local step, a, b, c = ... local sum = 0 " .. table.concat(arms) .. body .. " return sum"))
  for step = 1, 30 do
    for _ = 1, 3 do pcall(f, step) end
  end
  return function(...) return select(2, assert(pcall(f, 0, ...))) end
end

local traverse = worn "for _, v in pairs(a) do sum = sum + v end"
assert(traverse { [0] = 1, 10, 20, 30 } == 61)
assert(traverse(map) == 1275)

local count = worn "for x = a, b, c do sum = sum + x end"
assert(count(0, 1, 0.25) == 2.5)
assert(count(1, 4, 1) == 10)

-- The limit on a chain of `__index` tables is the same however many of them a site has learned.
local function chain(length)
  local object = { x = 1 }
  for _ = 2, length do object = setmetatable({}, { __index = object }) end
  return object
end
local function read(object, key) return object[key] end
local within, beyond = chain(2000), chain(2002)
for _ = 1, 10 do
  assert(read(within, "x") == 1)
  assert(select(2, pcall(read, beyond, "x")):find "chain too long")
end
