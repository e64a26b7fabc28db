-- Loops, jumps, to-be-closed variables and coroutines, cold and hot.
local function collect(start, limit, step)
  local seen = {}
  for i = start, limit, step do seen[#seen + 1] = i end
  return table.concat(seen, " ")
end

local function machine(n, start_late)
  local log = {}
  if start_late then goto late end
  ::early::
  log[#log + 1] = "e"
  ::late::
  local captured = n
  log[#log + 1] = (function() return captured end)()
  ::again::
  n = n - 1
  if n == 2 then goto again end
  for _ = 1, 2 do
    ::inner::
    if n == 1 then break elseif n > 3 then n = n - 1; goto inner end
  end
  if n > 0 then goto early end
  return table.concat(log)
end

local function closing(mode)
  local log = {}
  local function closer(name)
    return setmetatable({}, { __close = function(_, error) log[#log + 1] = name .. (error or "") end })
  end
  local results = table.pack(pcall(function()
    local outer <close> = closer "o"
    for _ in next, { 1, 2 }, nil, closer "f" do
      local inner <close> = closer "i"
      if mode == 1 then break elseif mode == 2 then goto out elseif mode == 3 then return 1, 2 end
      if mode == 4 then error("!", 0) end
    end
    log[#log + 1] = "-"
    ::out::
  end))
  return table.concat(log) .. results.n
end

local function countdown(n, ...)
  if n == 0 then return select("#", ...) end
  return countdown(n - 1, ...)
end

for round = 1, 30 do
  assert(collect(1, 3, 1) == "1 2 3" and collect(3, 1, 1) == "" and collect(5, 0.5, -2) == "5 3 1")
  assert(collect(math.maxinteger - 1, 1 / 0, 5) == tostring(math.maxinteger - 1))
  assert(collect(1, 0 / 0, 1) == "" and collect(1, 0 / 0, math.mininteger) == "1 " .. math.mininteger + 1)
  assert(round < 20 or collect(0.5, 1, 0.5) == "0.5 1.0" and collect(1, "2", 1) == "1 2")
  assert(machine(6, false) == "e6e3e1" and machine(3, true) == "3e1")
  local mode = round % 5
  assert(closing(mode) == ({ [0] = "iif-o1", "if-o1", "ifo1", "ifo3", "i!f!o!2" })[mode])

  local table_, keys = { 1, 2, x = 3, y = 4, [0.5] = 5 }, 0
  for key in pairs(table_) do table_[key], keys = nil, keys + 1 end
  assert(keys == 5 and next(table_) == nil)

  local generator = coroutine.wrap(function(...)
    return pcall(function(...) error(coroutine.yield(...) + 1) end, ...)
  end)
  assert(generator(round) == round and select(2, generator(round)) == round + 1)
end
assert(countdown(300000, nil, nil) == 2)

local failed = coroutine.create(function()
  local guard <close> = setmetatable({}, { __close = function(_, message) error(message .. " twice", 0) end })
  error("failed", 0)
end)
assert(not coroutine.resume(failed) and debug.traceback(failed):find("'error'"))
assert(select(2, coroutine.close(failed)) == "failed twice" and coroutine.close(failed))

local function forever() assert(pcall(forever)) end
assert(select(2, pcall(forever)):find("stack overflow"))

-- State machines of any size: jumps go up and down, states fall through, and locals follow the last.
for _, states in ipairs({ 3, 64, 65, 300 }) do
  local function successor(state) return state % 5 == 0 and state % states + 1 or state * 7 % states + 1 end
  local lines = { "local steps, start = ... local sum, kept = 0, {} for _ = 1, 2 do if start then goto s3 end" }
  for state = 1, states do
    local jump = state % 5 == 0 and state < states and "" or "goto s" .. successor(state)
    lines[#lines + 1] = ([[::s%d:: do local own = %d kept[1] = function() return own end end sum = (sum * 3 + kept[1]()) %% 1009
      steps = steps - 1 if steps == 0 then goto out elseif steps < 0 then break end %s]]):format(state, state, jump)
  end
  lines[#lines + 1] = "::out:: local extra = 1 goto last ::skipped:: extra = 0 ::last:: sum = sum + extra end return sum"
  local run = assert(load(table.concat(lines, "\n")))
  for steps = 1, 2000, 133 do
    local start = steps % 2 == 0 and 3 or nil
    local state, sum = start or 1, 0
    for _ = 1, steps do state, sum = successor(state), (sum * 3 + state) % 1009 end
    assert(run(steps, start) == ((sum + 1) * 3 + (start or 1)) % 1009)
  end
end

-- Many labels that only jumps from above lead to.
do
  local tests, labels = {}, {}
  for i = 1, 200 do tests[i], labels[i] = ("if at == %d then goto l%d end"):format(i, i), ("::l%d:: n = n + 1"):format(i) end
  local run = assert(load("local at, n = ..., 0 " .. table.concat(tests, " ") .. " " .. table.concat(labels, " ") .. " return n"))
  for at = 0, 200 do assert(run(at) == 201 - math.max(at, 1)) end
end

-- Many short jumps, and one over them all.
do
  local parts = {}
  for i = 1, 100 do parts[i] = ("if at %% %d == 0 then goto l%d end n = n + 1 ::l%d::"):format(i, i, i) end
  local run = assert(load("local at, n = ..., 0 if at == 0 then goto l99 end " .. table.concat(parts, " ") .. " return n"))
  for _ = 1, 10 do assert(run(0) == 0 and run(1) == 99 and run(12) == 94 and run(100) == 91) end
end

-- A loop's own code meets variables of other types than those that it was compiled with.
do
  local function fold(start, items, count)
    local total, last = start, start
    for i = 1, count do
      for _, item in ipairs(items) do
        if total then total = total + item end
        last = item
      end
    end
    return total, last
  end
  assert(fold(0, {1, 2}, 20000) == 60000 and math.type((fold(0, {1, 2}, 3))) == "integer")
  assert(fold(0.5, {1, 2}, 20000) == 60000.5 and fold("1", {0.5}, 20000) == 10001)
  assert(select(2, fold(nil, {"a", true}, 20000)) == true and fold(false, {1}, 20000) == false)
end

-- Rows that are read in a loop which stores numbers, and now and then a row.
do
  local function shuffle(rows, other, passes)
    local sum = 0
    for i = 1, passes do
      rows[1][1] = rows[1][1] + 1
      sum = sum + rows[1][2]
      if i % 1000 == 0 then other[1], other[2] = other[2], other[1] end
    end
    return sum
  end
  local rows = {{0, 1}, {0, 2}}
  assert(shuffle(rows, {7, 8}, 20000) == 20000 and shuffle(rows, {{}, {}}, 20000) == 20000)
  assert(shuffle(rows, rows, 20000) == 30000 and rows[1][1] == 50000 and rows[2][1] == 10000)
end

-- The remainder of floats is exact, also where the quotient rounds up to a whole number.
for _, case in ipairs {{1, 0.1}, {0.3, 0.1}, {5.5, 1.1}, {-7.25, 1.5}, {1e17, 3.3}, {4.5, -1.5}, {2.5, 1e-320}, {-0.3, -0.1}} do
  local a, b = case[1], case[2]
  local expected = math.fmod(a, b)
  if expected ~= 0 and (expected < 0) ~= (b < 0) then expected = expected + b end
  assert(("%a"):format(a % b) == ("%a"):format(expected))
end
assert(1 % 0.1 == 0x1.9999999999996p-4 and 1 / (-4.5 % 1.5) == -math.huge and 2.5 % math.huge == 2.5)
