-- There are more coroutines than native stacks. Each waits at a depth and in a manner of its own.
local function descend(depth, id, wait)
  local own <close> = setmetatable({id, depth}, {__close = function() end})
  local got = depth == 0 and wait(id) or descend(depth - 1, id, wait)
  assert(own[1] == id and own[2] == depth)
  return got + 1
end
local waits = {
  coroutine.yield,
  function(id) return select(2, assert(pcall(coroutine.yield, id))) end,
  function(id) return setmetatable({}, {__index = function(_, key) return coroutine.yield(key) end})[id] end,
  function(id) for got in coroutine.yield, id do return got end end,
}
local all, others = {}, {}
for i = 1, 8500 do others[i] = coroutine.wrap(descend) others[i](8, i, coroutine.yield) end
for id = 1, 700 do
  all[id] = coroutine.create(function()
    local captured = id
    for _ = 1, 3 do
      captured = captured + descend(id % 100 == 0 and 150 or id % 7, id, waits[id % 4 + 1])
    end
    return (function() return captured end)()
  end)
  assert(select(2, coroutine.resume(all[id])) == id)
end
for round = 1, 3 do
  for turn = 1, 700 do
    local id = turn * 11 % 700 + 1
    assert(debug.traceback(all[id]):find("descend"))
    local _, result = assert(coroutine.resume(all[id], 10))
    assert(result == id + (round < 3 and 0 or 3 * (11 + (id % 100 == 0 and 150 or id % 7))))
  end
  collectgarbage("step")
end

-- A chain of coroutines that resume each other, with so many waiting between that they are given the same stacks.
local chain, closed = {}, 0
for link = 1, 40 do
  chain[link] = coroutine.wrap(function()
    local own = {link}
    coroutine.yield()
    return (link < 40 and chain[link + 1]() or 0) + own[1]
  end)
  chain[link]()
  for _ = 1, 63 do
    all[#all + 1] = coroutine.create(function(held)
      local _ <close> = setmetatable({}, {__close = function() closed = closed + held end})
      coroutine.yield()
    end)
    coroutine.resume(all[#all], 1)
  end
end
assert(chain[1]() == 820)

-- The debug library writes into one that is not on its stack.
for id = 701, #all do
  assert(debug.setlocal(all[id], 1, 1, 2) == "held")
end
for id = 701, #all do assert(coroutine.close(all[id])) end
assert(closed == 2 * 40 * 63 and others[1](0) == 9)
