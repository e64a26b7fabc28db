-- Chains closures as iterators, passes varargs, catches errors and makes tail calls.
local function range(n)
  local i = 0
  return function()
    i = i + 1
    if i <= n then return i end
  end
end
local function map(f, source)
  return function()
    local value = source()
    if value ~= nil then return f(value) end
  end
end
local function filter(keep, source)
  return function()
    for value in source do
      if keep(value) then return value end
    end
  end
end
local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + select(i, ...) end
  return total
end
local function countdown(n, steps)
  if n == 0 then return steps end
  return countdown(n - 1, steps + 1)
end
local function checked(n)
  if n % 100 == 0 then error("a round number") end
  return n
end

local total = 0
for round = 1, 3000 do
  local squares = map(function(n) return n * n + round end, filter(function(n) return n % 3 ~= 0 end, range(1000)))
  for value in squares do
    local ok = pcall(checked, value)
    total = (total + sum(value, 1, 2) + (ok and 1 or 0)) % 1000003
  end
  total = total + countdown(2000, 0)
end
print(total)
