-- A call that keeps getting one pattern gives what a call gives that gets many.
local items = {
  "a", "b", "%d", "[ab]", "[^a]", ".", "%s", "a*", "%d+", "[ab]?", "[^,]*", ".*", ".-", ",", "()", "%f[%d]", "abab", "%z",
}
local seed = 3
local function random(n) seed = seed * 48271 % 2147483647 return seed % n + 1 end

local function pattern()
  local parts = {random(3) == 1 and "^" or ""}
  for _ = 1, random(4) do parts[#parts + 1] = (random(4) == 1 and "(%s)" or "%s"):format(items[random(#items)]) end
  return table.concat(parts) .. (random(5) == 1 and "$" or "")
end

local function subject()
  local parts = {}
  for i = 1, random(8) - 1 do parts[i] = ({"a", "b", "ab", "12", " ", ",", "\0", ("a"):rep(300)})[random(8)] end
  return table.concat(parts)
end

local SOURCE = [[
  local function show(...)
    local all = table.pack(...)
    for i = 1, all.n do all[i] = tostring(all[i]) end
    return table.concat(all, "|")
  end
  return function(text, pattern, from)
    local each = {}
    for a, b in text:gmatch(pattern, from) do each[#each + 1] = show(a, b) end
    return show(show(text:find(pattern, from)), (text:find(pattern)), show(text:match(pattern, from)), table.concat(each))
  end]]

local general = load(SOURCE)()
for _ = 1, 40 do general("ab", pattern(), 1) end
for _ = 1, 60 do
  local special, usual = load(SOURCE)(), pattern()
  for call = 1, 25 do
    local text, wanted, from = subject(), call < 22 and usual or pattern(), random(12) - 4
    assert(special(text, wanted, from) == general(text, wanted, from), wanted)
  end
end

-- With the results that PUC Lua gives.
for _ = 1, 20 do
  assert(table.concat({("x = -12.5e3;"):find("(%-?%d+)%.?%d*()[eE]?%d*")}, " ") == "5 11 -12 10")
  local fields = {}
  for field in ("a,,b"):gmatch("[^,]*") do fields[#fields + 1] = field end
  assert(table.concat(fields, "|") == "a||b")
end
