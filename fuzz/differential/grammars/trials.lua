-- The kinds of input, by domain. A kind is a function that makes a fresh value, so that no trial changes the next.
local cold_Operators, cold_Base, cold_key, cold_long = {}, {x = 5, y = 0.5, 7, 8}, {}, {}
for event in ("add sub mul div mod pow unm idiv band bor bxor shl shr bnot concat"):gmatch("%a+") do
  cold_Operators["__" .. event] = function(a, b) return event .. type(a) .. type(b) end
end
function cold_Operators.__lt(a) return type(a) == "table" end
function cold_Operators.__le(_, b) return type(b) == "table" end
function cold_Operators.__eq() return true end
function cold_Operators.__len() return 2 end
function cold_Operators.__call(_, _, k) if not k then return 1, 2 end end
function cold_Operators.__close() end
function cold_Operators.__tostring() return "operators" end
function cold_Base:m(b) return self.x, b end
for k = 1, 2000 do cold_long[k] = k end
local function cold_kinds(text, ...)
  local kinds = {}
  for _, others in ipairs{...} do table.move(others, 1, #others, #kinds + 1, kinds) end
  for source in text:gmatch("[^|]+") do
    local chunk = "local Operators, Base, key, long, widen = ... return function() return " .. source .. " end"
    kinds[#kinds + 1] = assert(load(chunk, "=kind"))(cold_Operators, cold_Base, cold_key, cold_long, cold_widen)
  end
  return kinds
end
local integers = cold_kinds "0 | 1 | 2 | 3 | -1 | 7 | 64 | 1000003 | math.maxinteger | math.mininteger"
local numbers = cold_kinds("0.25 | 2.0 | -1.5 | -0.0 | 1/0 | 0/0 | 2^53", integers)
local positions = cold_kinds "0 | 1 | 2 | 3 | -1 | -2 | 20 | 2.0 | nil"
local strings = cold_kinds [["" | "a" | "hello world" | "12" | "0.5" | ("long"):rep(12)]]
local patterns = cold_kinds [["l" | "l+" | "^a" | "(%a)(%a)" | "()o" | "%d*" | "" | "%"]]
local operands = cold_kinds("'12' | setmetatable({x = 1}, Operators) | setmetatable({}, {__index = Operators})", numbers)
local keys = cold_kinds [[0 | 1 | 2 | 4 | 5 | 100 | -1 | 2.0 | 0.5 | "x" | "y" | "absent" | ("long"):rep(12) | true | key]]
local starts = cold_kinds "nil | nil | 0 | 1 | 2"
-- These have no holes, and their keys have one order.
local lists = cold_kinds [[{} | {1} | {2, 1} | {3, 1, 2} | {4, 3, 2, 1} | {0.5, 2.5, 1.5, 3.5} | {1, 2.5, 3, 4}
  | {"b", "a", "d", "c"} | {1, 2, 3, 4, [0] = 9} | {x = 1} | setmetatable({1, 2}, {}) | setmetatable({1, 2}, Operators)
  | setmetatable({1}, {__index = Base})]]
local tables = cold_kinds([[{y = 2, x = 0.5} | {x = 1, [100] = 3, [0] = 2} | {x = nil, y = 1} | {[key] = 1, [true] = 2}
  | {x = 3, m = Base.m} | (function(t) widen(t) return t end){x = 1} | setmetatable({x = 2}, {__index = Base})
  | setmetatable({}, {__index = setmetatable({y = 1}, {__index = Base})}) | setmetatable({}, {__newindex = {}})
  | setmetatable({}, {__index = function(_, k) return k end, __newindex = function(t, _, v) rawset(t, "last", v) end})
  | (function(t) t.__index = t local _ = setmetatable({}, t).x return t end){x = 4}
  | setmetatable({x = 1}, {__metatable = "closed"}) | setmetatable({}, {__pairs = function() return ipairs{5, 6} end})]], lists)
local sequences = cold_kinds("long | long", lists)
local metatables = cold_kinds "nil | {} | Operators | {__index = Base} | {__index = {x = 9}} | {__index = type} | {__newindex = {}}"
local callables = cold_kinds [[function() end | function(a) return a end | function(a, b) return b, a end
  | function(...) return ... end | function(...) return select("#", ...), 1, 2 end | function(a) error(a) end
  | function(a) return type(a) end | (function(n) return function() n = n + 1 return n end end)(0) | math.abs | rawequal
  | setmetatable({}, Operators) | coroutine.wrap(function(a) while true do a = coroutine.yield(a) end end)]]
local iterators = cold_kinds [[next | next | (ipairs{}) | function(t, k) return next(t, k) end | ("a b"):gmatch("%a")
  | function(_, k) if k ~= 3 then return 3, 0.5 end end | setmetatable({}, Operators)]]
local traversals = cold_kinds [[pairs | pairs | ipairs | function(t) return next, t end
  | function(t) return next, t, nil, setmetatable({}, Operators) end | function() return ("a b"):gmatch("%a") end]]
local threads = cold_kinds [[coroutine.create(function(a) while true do a = coroutine.yield(a, 1) end end)
  | coroutine.create(function() while true do coroutine.yield() end end) | coroutine.create(error) | coroutine.create(type)]]
-- Every operand is given these too.
local anything = cold_kinds [[nil | false | true | 1 | 0.5 | "12" | "word" | {1, 2} | setmetatable({x = 1}, Operators)
  | function() end | coroutine.create(type) | io.stdout]]
local function cold_report(...)
  local values = table.pack(...)
  for i = 1, values.n do
    local value = values[i]
    values[i] = type(value) == "table" and rawlen(value) > 50 and "long" or cold_show(value, 1)
  end
  print((table.concat(values, " "):gsub("0x%x+", "address"):gsub("%-nan", "nan")))
end
-- Takes `hot` down `wear` new paths, trains it on one kind for each operand, and then gives each operand each other kind.
local function cold_trial(seed, hot, domains, wear, calls, passes)
  print("program " .. seed)
  math.randomseed(seed)
  local function cold_pick()
    local kinds = {}
    for i = 1, 3 do kinds[i] = domains[i] and domains[i][math.random(#domains[i])] or anything[1] end
    return kinds
  end
  local function cold_give(kinds, n)
    local a = kinds[1]()
    cold_report(a, pcall(hot, 0, n, a, kinds[2](), kinds[3]()))
  end
  local trained = cold_pick()
  local function cold_vary(trials, domain_of)
    for i = 1, #domains do
      for _, kind in ipairs(domain_of(i)) do
        local kinds = table.move(trained, 1, 3, 1, {})
        kinds[i] = kind
        table.insert(trials, math.random(#trials + 1), kinds)
      end
    end
    for _, kinds in ipairs(trials) do cold_give(kinds, 3) end
  end
  for step = 1, wear do hot(step) end
  local a, b, c = trained[1](), trained[2](), trained[3]()
  for i = 2, calls do
    if not pcall(hot, 0, passes, a, b, c) and i > 20 then break end
  end
  cold_give(trained, passes)
  cold_vary({cold_pick(), cold_pick(), cold_pick(), cold_pick()}, function(i) return domains[i] end)
  cold_vary({}, function() return anything end)
end
