-- The basic functions, math and coroutines, at the edges where their nodes give way to the general functions.
local checks = require "checks"
local same, fails = checks.same, checks.fails

local guarded = setmetatable({}, { __metatable = "mine", __pairs = function() return next, { 1 } end })

for _ = 1, 40 do
  same("2|b|b", select("#", nil, nil), select(2, "a", "b"), select(-1, "a", "b"))
  same("nil|16|100.0|255|nil", tonumber("1x"), tonumber(" 0x10 "), tonumber("1e2"), tonumber("ff", 16), tonumber({}))
  same("nil|userdata|thread|function", type(nil), type(io.stdout), type(coroutine.running()), type(print))
  same("mine|true|nil", getmetatable(guarded), getmetatable("").__index == string, getmetatable(1))
  same("1|1", pairs(guarded)(select(2, pairs(guarded))))
  same("true|2|5", rawequal(1, 1.0), rawlen("ab"), rawget(rawset({}, 1.0, 5), 1))
  same("1|2", assert(1, 2))
  same("-3|-2|1e+100|3", math.floor(-2.5), math.ceil(-2.5), math.floor(1e100), math.floor("3.5"))
  same("2.5|1|1.0|3", math.max(1, 2.5), math.min(1, 1.0), math.min(1.0, 1), math.max(table.unpack { 1, 3, 2 }))
  same("true", math.max(2.0 ^ 53, (1 << 53) + 1) == (1 << 53) + 1)
  same("-1|1.5|-2|-0.5", math.fmod(-7, 3), math.fmod(7.5, -2), math.modf(-2.5))
  same("3|nil|float|nil", math.tointeger(3.0), math.tointeger(2.0 ^ 63), math.type(1.0), math.type("1"))
  same("3.0|8.0|6.0|0.75|3", math.log(8, 2), math.pow(2, 3), math.ldexp(0.75, 3), math.frexp(6))
  math.randomseed(42)
  same("50|76|86", math.random(100), math.random(1, 100), math.random(100))
  math.randomseed(42)
  same("false|8333941968102511665", (pcall(math.random, "many")), math.random(0))

  local co = coroutine.create(function(a) return coroutine.yield(a + 1, a + 2) end)
  same("true|2|3", coroutine.resume(co, 1))
  same("true|x", coroutine.resume(co, "x"))
  same("dead|false|cannot resume dead coroutine", coroutine.status(co), coroutine.resume(co))
  fails(": boom", function() coroutine.wrap(error)("boom", 0) end)
end

fails("bad argument #1 to 'type' (value expected)", function() local _ = type() end)
fails("cannot change a protected metatable", setmetatable, guarded, {})
fails("index out of range", select, -2, 1)
fails("#1 to 'math.random' (interval is empty)", math.random, 2, 1)
same("C|C.UTF-8|C.UTF-8", os.setlocale(), os.setlocale "C.UTF-8", os.setlocale(nil, "time"))
same("nil|C.UTF-8", os.setlocale "no_SUCH", os.setlocale())
same("C|C.UTF-8", os.setlocale("POSIX", "time"), os.setlocale(nil, "ctype"))
local mixed = os.setlocale()
same("C|" .. mixed .. "|C.UTF-8|C", os.setlocale "C", os.setlocale(mixed), os.setlocale(nil, "ctype"), os.setlocale "C")

local pieces = { "return ", 4, "2" }
same("42", load(function() return table.remove(pieces, 1) end)())
same("7", load("return x", "=chunk", "t", { x = 7 })())
package.preload.answer = function(...) return table.concat({ ... }, " ") end
same("answer :preload:|:preload:", require "answer")
fails("module 'no.such' not found:\n\tno field package.preload['no.such']", require, "no.such")
