-- Line events, active lines and the lines of errors. In each sample a semicolon stands for a line break.
local function trace(sample)
  local chunk = assert(load("local a, b, t, id = ... return function(x, y)\n" .. sample:gsub(";", "\n") .. " end", "=s"))
  local function trace_of(chunk)
    local f, lines = chunk(1, 2, {1, n = 2}, function(...) return ... end), {}
    for line in pairs(debug.getinfo(f, "L").activelines) do lines[#lines + 1] = line end
    table.sort(lines)
    for _, x in ipairs{true, false} do
      lines[#lines + 1] = "/"
      debug.sethook(function(_, line) if debug.getinfo(2, "f").func == f then lines[#lines + 1] = line end end, "l")
      local ok, message = pcall(f, x, not x)
      debug.sethook()
      lines[#lines + 1] = not ok and message:match "^s:%d+" or nil
    end
    return table.concat(lines, " ")
  end
  local lines = trace_of(chunk)
  assert(lines == trace_of(load(string.dump(chunk))))
  return lines
end

local function check(sample, expected)
  local lines = trace(sample)
  if lines ~= expected then error(lines, 2) end
end

check("local c; local d; x = nil; y = nil; c = id(;nil,;nil;)", "2 4 6 7 9 / 2 4 6 7 6 9 / 2 4 6 7 6 9")
check("local c = a <; b; c = 1 -; id(;a;); c = a ..; b ..; a",
  "2 3 4 5 7 8 9 10 / 2 3 5 7 5 7 4 8 9 10 9 10 / 2 3 5 7 5 7 4 8 9 10 9 10")
check("local c = x and; a < b; c = a > b or; y; c = not; x; c = not (x or; y)",
  "2 3 4 5 7 8 9 / 2 3 4 5 7 8 9 / 2 4 5 7 8 9")
check("local c = x and; a or; b; x = x; y = id(;)", "2 3 4 6 7 / 2 3 6 7 / 2 4 6 7")
check("return t; .n; +; t[;1;]; * (; t.n; )", "4 7 8 10 / 4 7 8 10 8 4 10 / 4 7 8 10 8 4 10")
check("local c = {; a,; k = {;};,; [1000] =; b,; id(); }; c = {; k = 1; }",
  "2 3 4 5 7 8 9 10 11 12 13 / 2 3 4 5 7 8 9 10 11 12 13 / 2 3 4 5 7 8 9 10 11 12 13")
check('local s = "s"; s = s; :rep(;2;); :upper;(); return id(;s;)',
  "2 4 6 7 8 9 11 / 2 4 6 4 7 8 9 11 9 / 2 4 6 4 7 8 9 11 9")
check("t.n,; t[a] =; 2,; 1; function x(); end; function t.f(); end",
  "3 4 5 6 7 8 9 / 3 4 5 7 6 9 8 9 / 3 4 5 7 6 9 8 9")
check("if x then; id(); elseif; y; then; id(); else; id(); end; id()", "2 3 6 7 9 11 / 2 3 11 / 2 6 7 11")
check("if x then; if y then; id(); end; else; id(); end;", "2 3 4 5 7 9 / 2 3 9 / 2 7 9")
check("while x do; x = nil; if y then; id(); end; end;", "2 3 4 5 6 8 / 2 3 4 2 8 / 2 8")
check("while x do; x = nil; if a then; y = y or; 1; end; end;", "2 3 4 5 6 7 9 / 2 3 4 5 6 7 2 9 / 2 9")
check("for i = 1,; 2; do; if x then; break; end; end;", "2 3 4 5 9 / 2 3 4 5 9 / 2 3 4 5 2 5 2 9")
check("for i = 1, 2 do; if x or; y then; goto on; end; id(); ::on::; end;",
  "2 3 4 5 7 10 / 2 3 2 3 2 10 / 2 3 4 5 2 3 4 5 2 10")
check("for i = 1, 2 do; local c; id(function() return c end); if x then break end; end;",
  "2 3 4 5 6 7 / 2 3 4 5 6 7 / 2 3 4 5 2 3 4 5 2 6 7")
check("for _ in; ipairs(t); do; if x then; goto out; end; end; ::out::; id()",
  "3 4 5 6 8 9 10 / 3 4 5 6 9 10 / 3 4 5 3 8 9 10")
check("for _ in pairs{;} do id(); end;", "2 3 4 5 / 2 3 4 5 / 2 3 4 5")
check("repeat; local c = x; x = true; id(function() return c end); until; c; id()",
  "3 4 5 7 8 / 3 4 5 7 8 / 3 4 5 7 3 4 5 7 8")
check("do; local c <close> = nil; id(); end; ::top::; if x then; x = nil; goto top; end;",
  "3 4 7 8 9 11 / 3 4 7 8 9 7 11 / 3 4 7 11")
check("if t <; id(; a; ) then end", "2 3 5 / 2 3 5 3 5 s:5 / 2 3 5 3 5 s:5")
check("return a +; t; .. x", "2 3 4 / 2 3 2 s:2 / 2 3 2 s:2")
check("local c = {[; t.none; ] =; id(;); }", "2 3 5 6 7 / 2 3 5 6 s:6 / 2 3 5 6 s:6")
check("return x; :none(; a; )", "3 5 / 3 s:3 / 3 s:3")
check("for i = 1,; t; do; end", "2 3 4 5 / 2 3 4 s:4 / 2 3 4 s:4")

-- A loop with nothing in it still has events, by which a hook can stop it.
for _, sample in ipairs{"while true do end", "::top:: goto top", "repeat until false"} do
  local spin, passes = coroutine.create(load(sample)), 0
  debug.sethook(spin, function() passes = passes + 1 assert(passes < 10, "stop") end, "l")
  assert(not coroutine.resume(spin) and passes == 10)
end

-- A coroutine that resumes another waits in a built-in.
local function resumer(wraps)
  local secret, outer = 42, coroutine.running()
  local function look() return debug.getinfo(outer, 0, "f").func, debug.getlocal(outer, 1, 2) end
  local wrapped = coroutine.wrap(look)
  local waits_in, name, value
  if wraps then waits_in, name, value = wrapped() else waits_in, name, value = select(2, coroutine.resume(coroutine.create(look))) end
  assert(waits_in == (wraps and wrapped or coroutine.resume) and name == "secret" and value == secret)
end
for pass = 1, 40 do
  resumer(pass % 2 == 0)
  coroutine.wrap(resumer)(pass % 2 == 0)
end

-- A stripped function has no lines, even at the return that ends it.
do
  local stripped, events = load(string.dump(load("local u = 1\nwhile u do\nu = nil\nend"), true)), {}
  debug.sethook(function(_, line)
    if debug.getinfo(2, "f").func == stripped then events[#events + 1] = tostring(line) end
  end, "l")
  stripped()
  debug.sethook()
  assert(table.concat(events, " ") == "nil nil", table.concat(events, " "))
end
