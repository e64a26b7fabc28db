-- Large constructors are kept as data, and must mean what small ones do.
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return math.type(a) == math.type(b) and rawequal(a, b) end
  for key, value in pairs(a) do if not same(value, b[key]) then return false end end
  for key in pairs(b) do if a[key] == nil then return false end end
  return true
end

local log
local env = {x = 7, name = "n"}
function env.f(...) log[#log + 1] = ... or 0 return ... end
local function run(text, form)
  local chunk = assert(load(text, "=data", "t", env))
  if form then chunk = assert(load(string.dump(chunk, form == "stripped"), "=data", "b", env)) end
  log = {}
  return chunk(1, nil, 3), log
end

local tables = {
  "{}", "{1, -2, 3.5, -0.25, 1e308, 0x7fffffffffffffff, -9223372036854775807, 'a', true, false}", "{nil, 2, nil}",
  "{a = 1, b = {c = {}, d = {{1}, {2, x = 3}}}, 'first', ['a b'] = 2}", "{a = 1, a = 2, b = nil}",
  "{[1] = 'keyed', 'positional', [2.0] = 2, [2.5] = 3, [true] = 4, [-1] = {5}}", "{['" .. ("k"):rep(50) .. "'] = 1}",
  "{x, f(1), y = f(2), [name] = {f(3), 4}, [f(5)] = f(6)}", "{f(1, 2, 3)}", "{0, k = 1, f(1, nil, 3)}", "{f()}", "{(f(1, 2))}",
  "{..., ...}", "{[7] = 1, ...}", "{{1} == x, #{1, 2}, ({f(8)})[1], f{9}[1], {f(1, 2)}, {f(3, 4), 5}}", "{1 / 0, -(1 / 0), x .. 'a'}",
  "{" .. ("{1, k = f(2)},"):rep(130) .. "}", "{[50] = 'a', " .. ("1,"):rep(150) .. "[2] = 'b', [151] = 'c', 'd', 'e'}",
}
-- Each gives a source in which the table is packed, and the way to it.
local settings = {
  function(text) return "return {" .. ("0,"):rep(200) .. text .. "}", 201 end,
  function(text) return "return {" .. text .. (", 0"):rep(200) .. "}", 1 end,
  function(text) return "return {key = " .. text .. (", {" .. ("0,"):rep(100) .. "}"):rep(12) .. "}", "key" end,
  function(text) return "local t " .. ("t = {1} "):rep(600) .. "return {" .. text .. "}", 1 end,
}
for _, text in ipairs(tables) do
  local expected, calls = run("return " .. text)
  for _, setting in ipairs(settings) do
    local source, key = setting(text)
    for _, form in ipairs {false, "dumped", "stripped"} do
      local made, made_calls = run(source, form)
      assert(same(made[key], expected) and same(made_calls, calls), text)
    end
  end
end

local long = run("return " .. tables[#tables])
assert(long[2] == "b" and long[50] == 1 and long[151] == "d" and #long == 152)
assert(#run("return {" .. ("nil, 1,"):rep(100) .. "}") == 200)

-- Each run makes new tables, and holes are filled in order, also across a yield.
local make = load("local n = ... return {" .. ("{0},"):rep(130) .. "n, {coroutine.yield(n)}, last = function() return n end}")
local seen = {}
for i = 1, 30 do
  local resume = coroutine.wrap(make)
  assert(resume(i) == i)
  collectgarbage("step")
  local made = resume({i}, 2)
  assert(not seen[made[1]] and made[131] == i and made[132][1][1] == i and made[132][2] == 2 and made.last() == i)
  seen[made[1]] = true
end

for key, fault in pairs {["nil"] = "nil", ["0 / 0"] = "NaN", missing = "nil"} do
  local ok, message = pcall(run, "return {" .. ("0,"):rep(130) .. "f(1),\n[" .. key .. "] = 1,\nf(2)}")
  assert(not ok and message == "data:2: table index is " .. fault and same(log, {1}), message)
end

local function events(chunk)
  local lines = {}
  debug.sethook(function(_, line) if debug.getinfo(2, "S").source == "=data" then lines[#lines + 1] = line end end, "l")
  chunk()
  debug.sethook()
  return table.concat(lines, " ")
end
local lined = load("return {" .. ("0,"):rep(130) .. "\n1,\n\nk =\n2,\n{\n3\n},\nf(\n4\n),\n[0.5]\n= {\n},\n5\n}", "=data", "t", env)
assert(events(lined) == "1 2 5 8 9 11 9 13 14 16", events(lined))
assert(events(load(string.dump(lined), "=data", "b", env)) == events(lined))

local deep = run("return " .. ("{"):rep(150) .. ("0,"):rep(130) .. ("}"):rep(150))
for _ = 1, 149 do deep = deep[1] end
assert(#deep == 130)
