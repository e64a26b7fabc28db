-- Messages, stack levels and hooks.
local function check(expected, source)
  local _, message = pcall(load(source, "=s"))
  assert(message == "s:" .. expected, message)
end
check("1: attempt to index a nil value (field 'b')", "local a = {} return a.b.c")
check("2: attempt to call a nil value (method 'm')", "local a = {}\na:m(\n)")
check("1: attempt to perform arithmetic on a nil value (global 'missing')", "return 1 + missing")
check("1: attempt to concatenate a table value (upvalue 't')", "local t = {} return (function() return 1 .. t .. 2 end)()")
check("1: number (local 'x') has no integer representation", "local x = 0.5 return 1 | x")
check("1: attempt to compare number with nil", "return nil > 1")
check("1: attempt to call a number value (for iterator 'for iterator')", "for _ in 1 do end")
check("1: variable 'v' got a non-closable value", "local v <close> = 1")
check("1: table index is NaN", "return { [0 / 0] = 1 }")
check("1: bad 'for' step (number expected, got table)", "for _ = 1, 2, {} do end")

local function callers()
  return debug.getinfo(2, "f").func, debug.getinfo(3, "l").currentline
end
local function overwritten(i)
  local x = 1
  local function get() return x end
  if i % 20 == 0 then debug.setlocal(1, 2, 5) end
  return get()
end
for i = 1, 60 do
  local _, caller, line = pcall(callers)
  assert(caller == pcall and line == debug.getinfo(1, "l").currentline - 1)
  assert(select(2, pcall(error, "plain")) == "plain")
  assert(overwritten(i) == (i % 20 == 0 and 5 or 1))
end

local function trace(mask, source)
  local chunk, events = load(source), {}
  debug.sethook(function(event, line)
    if debug.getinfo(2, "S").source == source then events[#events + 1] = line or event end
  end, mask)
  chunk()
  debug.sethook()
  return table.concat(events, " ")
end
for _ = 1, 10 do
  assert(trace("l", "local n = 0\nwhile n < 2 do\nn = n + 1\nend") == "1 2 3 2 3 2 4")
  assert(trace("l", "for _ in pairs { 1, 2 } do end") == "1 1 1")
  assert(trace("l", "local n = 0 ::top:: n = n + 1\nif n < 2 then goto top end") == "1 2 1 2")
  assert(trace("l", "local f = type\nf(\n1,\n2)") == "1 2 3 4 2 4")
  assert(trace("cr", "local function f() return type(1) end return f()") == "call tail call return")
  assert(trace("r", "for _ in pairs { 1 } do return end") == "return")
end

local function sum(a, b) return a + b end
local stripped = load(string.dump(sum, true))
assert(stripped(1, 2) == 3 and select(2, pcall(stripped, 1)) == "?:-1: attempt to perform arithmetic on a nil value")

-- A call is on the line of its arguments, not of its callee's first token.
for _ = 1, 30 do
  local _, message = pcall(load("return (function()\nerror('thrown', 2)\nend)() + 1", "=call"))
  assert(message == "call:3: thrown")
end

-- An answer has the fields that were asked for, and no others.
local function fields(options)
  local names = {}
  for name in pairs(debug.getinfo(1, options)) do names[#names + 1] = name end
  table.sort(names)
  return table.concat(names, " ")
end
for _ = 1, 30 do
  assert(fields("") == "" and fields("ll") == "currentline" and fields("tn") == "istailcall name namewhat")
  assert(fields("S") == "lastlinedefined linedefined short_src source what")
  assert(fields("urfL") == "activelines ftransfer func isvararg nparams ntransfer nups")
end

-- New code takes the addresses of code that was freed.
for line = 1, 40 do
  local where = load(("\n"):rep(line - 1) .. "return debug.getinfo(1, 'l').currentline + 0")
  for _ = 1, 20 do assert(where() == line) end
  where = nil
  collectgarbage()
end

-- Skipping levels finds what a traceback lists, across inlined, protected and tail calls, built-ins and hooks.
do
  local function names()
    local found, level = {}, 2
    while debug.getinfo(level, "l") do
      local info = debug.getinfo(level, "Sft")
      local name = info.func == pcall and "p" or info.func == xpcall and "x" or info.what == "C" and "C" or "L"
      found[#found + 1], level = info.istailcall and name .. "t" or name, level + 1
    end
    return table.concat(found)
  end
  local function descend(path, at)
    local step = path:sub(at, at)
    if step == "" then return (names()) end
    if step == "t" then return descend(path, at + 1) end
    if step == "p" then return (select(2, pcall(descend, path, at + 1))) end
    if step == "x" then return (select(2, xpcall(descend, error, path, at + 1))) end
    if step == "g" then return (("."):gsub(".", function() return (descend(path, at + 1)) end)) end
    return (descend(path, at + 1))
  end
  local paths = { [""] = "L", ccc = "LLLL", ctc = "LLtL", pxp = "LpLxLpL", ttgcp = "LpLLLCLt", ptx = "LxLtpL" }
  for _ = 1, 60 do
    for path, expected in pairs(paths) do assert(coroutine.wrap(descend)(path, 1) == expected, path) end
  end
end

-- Hooks that come and go all the time still hear every event, and no other.
do
  local function work(n)
    local sum = 0
    for i = 1, n do
      sum = sum + math.abs(i)
    end
    return sum
  end
  local heard, first = 0, {}
  local function hook() heard = heard + 1 end
  for round = 1, 120 do
    local kind = round % 4 + 1
    heard = 0
    debug.sethook(hook, ({ "", "l", "c", "r" })[kind], kind == 1 and 1 or 0)
    work(20)
    debug.sethook()
    work(20)
    first[kind] = round > 4 and first[kind] or heard
    assert(heard >= 20 and (round <= 8 or heard == first[kind]))
  end
  for _ = 1, 40 do
    debug.sethook(function() error("quota", 0) end, "", 500)
    local _, message = pcall(work, 1e9)
    debug.sethook()
    assert(message == "quota" and work(100) == 5050)
  end
end

-- A helper that fills in its caller's parameter.
do
  local function default(number, value)
    if select(2, debug.getlocal(2, number)) == nil then debug.setlocal(2, number, value) end
  end
  local function scale(x, factor)
    default(2, 3)
    return x * factor
  end
  for i = 1, 300 do assert(scale(i, i < 200 and 2 or nil) == i * (i < 200 and 2 or 3)) end
end

-- The functions that look at the stack count themselves as level 0, and show no argument as a temporary.
for i = 1, 60 do
  local function probe(a)
    local b = a + 1
    assert(debug.getinfo(0, "f").func == debug.getinfo and debug.getinfo(1, "f").func == probe)
    assert(select(2, pcall(debug.getinfo, 1, "f")).func == pcall and not pcall(debug.getlocal, 99, 1))
    assert(debug.getinfo(coroutine.running(), 1, "fL").func == probe and debug.getinfo(-1) == nil)
    local name = debug.getlocal(1, 3)
    debug.setlocal(1, 2, table.unpack({ b * 2 }))
    return name, b
  end
  local name, b = probe(i)
  assert(name == nil and b == 2 * i + 2)
end
