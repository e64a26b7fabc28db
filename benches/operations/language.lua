-- Operators, calls, control flow and loading.
local case = ...

local function list(n, item)
  local items = {}
  for i = 1, n do items[i] = item(i) end
  return items
end

local function lines(n, line) return table.concat(list(n, line), "\n") end

-- Applies an expression of `a` and `b` to each item and its neighbour.
local function operator(expression, item)
  return function(n)
    local source = "local t = ... local c = 0 for i = 2, #t do local a, b = t[i - 1], t[i] if %s then c = c + 1 end end return c"
    local items, apply = list(n, item), load(source:format(expression))
    return function() return apply(items) end
  end
end

local function number(i) return i % 3 == 0 and i + 0.5 or i end
local function whole(i) return i % 3 == 0 and i + 0.0 or i end
local function huge(i) return i % 2 == 0 and math.maxinteger - i or 2.0 ^ 63 - i * 1024 end
local function numeral(i) return i % 2 == 0 and tostring(i) or i .. ".5" end
local function long_text(i) return ("x"):rep(200) .. i % 2 end
local function with_own_class(i)
  local function handler() return i end
  local class = { __add = handler, __lt = handler, __le = handler, __eq = handler, __concat = handler, __len = handler }
  class.__call, class.__unm, class.__index, class["k" .. i % 50] = handler, handler, handler, true
  return setmetatable({}, class)
end
local kinds = { 1, 2.5, "s", true, {}, print, io.stdout }
local function anything(i) return kinds[i * i % 11 % #kinds + 1] end

case.add_mixed = operator("a + b - a * b < 0", number)
case.divide_mixed = operator("a // b + a % b + a / b > 1", number)
case.modulo_huge = operator("a % 7.5 + b // 3 > 1", huge)
case.power = operator("a ^ 0.3 + 2 ^ (b % 9) > 9", number)
case.bits_of_floats = operator("(a & b | a ~ b) << 1 >> b % 70 > ~a", whole)
case.add_strings = operator("a + b > -a", numeral)
case.order_huge = operator("a < b or a <= b or a == b", huge)
case.order_long_strings = operator("a < b", long_text)
case.equal_long_strings = operator("a == b", long_text)
case.equal_anything = operator("a == b", anything)
case.concat_numbers = operator("#(a .. ',' .. b) > 5", number)
case.concat_long_strings = operator("#(a .. b .. a) > 5", long_text)
case.metamethods = operator("a + b > #a + -b and a < b and a <= b and a == b and a .. b and a()", with_own_class)
case.index_handlers = operator("a.x > b[1]", with_own_class)
case.type_of_anything = operator("type(a) == type(b) or rawequal(a, b) or getmetatable(a)", anything)
case.tostring_anything = operator("tostring(a)", anything)
case.tostring_floats = operator("#tostring(a / 7) > 9", number)
case.tonumber = operator("tonumber(a) > 9", numeral)
case.tonumber_long = operator("tonumber(a) > 9", function(i) return i .. "." .. ("123456789"):rep(9) .. "e-2" end)
case.tonumber_bases = operator("tonumber(a, 36) + tonumber('0x' .. b .. 'p1') > 999", tostring)
case.tonumber_of_words = operator("tonumber(a)", long_text)
case.math_rounding = operator("math.floor(a) + math.ceil(b) + math.modf(a) + math.fmod(a, 3) + math.abs(b) > 9", number)
case.math_of_strings = operator("math.floor(a) + math.sqrt(b) + math.abs(a) > 9", numeral)
case.math_extremes = operator("math.max(a, b, 3, 4.5, 5, 6) > math.min(a, b, 7, 8.5, 9)", number)
case.math_kinds = operator("math.type(a) == 'float' and math.tointeger(b) and math.ult(1, b)", whole)
case.math_angles = operator("math.sin(a) + math.cos(b) + math.tan(a) + math.atan(a, b) + math.rad(math.deg(a)) > 0", huge)
case.math_logarithms = operator("math.log(a, 3) + math.log(b, 2) + math.exp(1 / a) + math.asin(1 / a) > math.acos(1 / b)", number)
case.math_random = operator("math.randomseed(a) and math.random(1, b) + math.random(0) + math.random()", math.floor)
case.indirect_builtins = operator("a(3)", function(i)
  local all = { math.abs, math.floor, type, tostring, tonumber, math.sqrt, math.ceil, string.char, math.type, assert }
  return all[i % #all + 1]
end)
case.many_callees = operator("a(b)", function(i) return load("return function(x) return " .. i .. " end")() end)
case.errors_with_position = operator("pcall(a)", function() return function() error("no") end end)
case.errors_with_table = operator("pcall(a, b)", function() return function(x) error({ x }) end end)
case.errors_of_operators = operator("pcall(a)", function() return function(x) return x.y + 1 end end)
case.errors_of_arguments = operator("pcall(a, {})", function(i) return i % 2 == 0 and string.rep or math.floor end)
case.errors_with_traceback = operator("xpcall(a, debug.traceback)", function() return function() error("no") end end)

function case.append(n)
  return function()
    local text = ""
    for i = 1, n // 10 do text = text .. i end
    return #text
  end
end

function case.prepend(n)
  return function()
    local text = ""
    for i = 1, n // 10 do text = i .. text end
    return #text
  end
end

function case.select_each(n)
  local items = list(n // 10, number)
  local function sum(...)
    local total = 0
    for i = 1, select("#", ...) do total = total + select(i, ...) + select(-1, ...) end
    return total
  end
  return function() return sum(table.unpack(items)) end
end

function case.peel_varargs(n)
  local items = list(n // 50, number)
  local function sum(total, first, ...) if first then return sum(total + first, ...) else return total end end
  return function() return sum(0, table.unpack(items)) end
end

function case.grow_varargs(n)
  local function range(i) if i > 0 then return i, range(i - 1) end end
  return function() return #{ range(n // 50) } end
end

function case.error_from_deep(n)
  local function dive(i) return i == 0 and error("bottom", 0) or 1 + dive(i - 1) end
  return function() return select(2, pcall(dive, n)) end
end

function case.close_variables(n)
  local closed = 0
  local resource = setmetatable({}, { __close = function() closed = closed + 1 end })
  local function use(i)
    local _ <close> = resource
    if i % 2 == 0 then error(resource) end
  end
  return function()
    for i = 1, n do pcall(use, i) end
    return closed
  end
end

function case.many_labels(n)
  local count = n // 10
  local state = "::l%d:: s = s + %d n = n - 1 if n == 0 then return s end goto l%d"
  local run = load("local n, s = ..., 0 " .. lines(count, function(i) return state:format(i, i, i * 7 % count + 1) end))
  return function() return run(10000) end
end

function case.skipped_labels(n)
  local skipped = lines(n // 10, function(i) return ("::l%d:: s = s + %d"):format(i, i) end)
  local run = load("local s = 0 for i = 1, 1000 do if i > 1 then goto last end " .. skipped .. " ::last:: s = s + 1 end return s")
  return run
end

function case.long_elseif(n)
  local arms = lines(n // 10, function(i) return ("elseif x == %d then return %d"):format(i, -i) end)
  local pick = load("local x = ... if x == 0 then return 0 " .. arms .. " end")
  return function()
    local sum = 0
    for i = 1, 100 do sum = sum + pick(i * 7919 % (n // 10)) end
    return sum
  end
end

function case.long_function(n)
  local body = lines(n, function(i) return ("t[%d] = (t[%d] or 0) + %d & 255"):format(i % 50 + 1, i % 37 + 1, i) end)
  local run = load("local t = {} " .. body .. " return t[1]")
  return run
end

function case.loop_in_long_function(n)
  local body = lines(n, function(i) return ("s = s + t[%d] * %d & 255"):format(i % 3 + 1, i) end)
  return load("local s, t = 0, { 1, 2, 3 } " .. body .. " for i = 1, 1000000 do s = s + i % 7 end return s")
end

function case.many_globals(n)
  local globals = {}
  local run = load(lines(n // 2, function(i) return ("g%d = (g%d or 0) + 1"):format(i, i - 1) end), "globals", "t", globals)
  return function() return run() or globals.g9 end
end

function case.load_code(n)
  local source = lines(n // 10, function(i) return ("function f%d(a, b) if a > %d then return a .. b end end"):format(i, i) end)
  return function() return load(source, "code", "t", {})() end
end

function case.load_expressions(n)
  return function()
    local sum = 0
    for i = 1, n // 10 do sum = sum + load("return " .. i .. " * 2")() end
    return sum
  end
end

function case.dump_and_load(n)
  local code = load(lines(n // 10, function(i) return ("x = function(a) return a + %d end"):format(i) end))
  return function() return load(string.dump(code), "code", "b", {})() end
end

function case.short_coroutines(n)
  local function body(a) return a + coroutine.yield(a) end
  return function()
    local sum = 0
    for i = 1, n do
      local resume = coroutine.wrap(body)
      sum = sum + resume(i) + resume(1)
    end
    return sum
  end
end

function case.abandoned_coroutines(n)
  return function()
    for i = 1, n do
      local thread = coroutine.create(i % 3 == 0 and error or coroutine.yield)
      coroutine.resume(thread, i)
      if i % 2 == 0 and coroutine.status(thread) then coroutine.close(thread) end
    end
  end
end

function case.waiting_coroutines(n)
  local function wait(depth)
    while depth == 0 do coroutine.yield(coroutine.isyieldable(), coroutine.running()) end
    return 1 + wait(depth - 1)
  end
  local waiting = list(n // 4, function() return coroutine.wrap(wait) end)
  return function() for i = 1, #waiting do waiting[i](10) end end
end
