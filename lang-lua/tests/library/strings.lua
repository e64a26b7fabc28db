-- Each case runs many times, so that both the nodes and the functions behind them answer.
local checks = require "checks"
local same, fails = checks.same, checks.fails

for _ = 1, 40 do
  same("98||97|98|99", ("abc"):byte(2), "", ("abc"):byte(-10, 10))
  same("0|0", select("#", ("abc"):byte(4)), select("#", ("abc"):byte(0)))
  same("b|c||bc|abc|23", ("abc"):sub(2, 2), ("abc"):sub(-1, -1), ("abc"):sub(4, 4), ("abc"):sub(2), ("abc"):sub(math.mininteger), string.sub(1234, "2", 3.0))
  same("A|AB|", string.char(65), string.char(65, 66), string.char())
  same("ab,ab,ab||", ("ab"):rep(3, ","), ("ab"):rep(0), (""):rep(1000))
  same("CBA|abc", ("abc"):upper():reverse(), ("ABC"):lower())
  same("3|5|b|4", ("a,b=c"):find("(%a)()=."))
  same("2|2", ("a.b"):find(".", 1, true))
  same("nil|4|3", ("abc"):find("", 5), ("abc"):find("", 4))
  same("-a-b-|3", ("ab"):gsub("x*", "-"))
  same("b=a 1%|1", ("a=b"):gsub("()(%a)=(%a)", "%3=%2 %1%%"))
  same("1 b|2", ("a b"):gsub("%a", { a = 1, b = false }))
  same("A B|2", ("a b"):gsub("%a", setmetatable({}, { __index = function(_, k) return k:upper() end })))
  same("[a]b|1", ("ab"):gsub(".", function(c) return "[" .. c:match(".") .. "]" end, 1))
  local words = {}
  for key, value in ("^a=1, ^b=2"):gmatch("^(%a)=(%d)") do words[#words + 1] = key .. value end
  same("a1|b2", table.unpack(words))
  same("  7|0x1f|2.50|1e+20|ab |%", ("%3d|%#x|%.2f|%g|%-3s|%%"):format(7, 31, 2.5, 1e20, "ab"))
  same("<t> nil 1.0", ("%s %s %s"):format(setmetatable({}, { __tostring = function() return "<t>" end }), nil, 1.0))
  same("-2|hi|z|0.5|17", string.unpack(">i3s1zd", string.pack(">i3s1zd", -2, "hi", "z", 0.5) .. "x", 1) )
  same("11|5.0|-2", "10" + 1, "0xa" / 2, -"2")
  same("3|8364|2|nil|2", utf8.len("a€b"), utf8.codepoint("a€b", 2), utf8.offset("a€b", -2), utf8.len("a\xff"))
end

fails("bad argument #1 to 'char' (value out of range)", function() local _ = string.char(256) end)
fails("bad argument #1 to 'format' (number has no integer representation)", function() local _ = ("%d"):format(1.5) end)
fails("malformed pattern (ends with '%')", string.match, "a", "a%")
fails("invalid replacement value (a table)", string.gsub, "a", ".", function() return {} end)
fails("resulting string too large", string.rep, "ab", 1 << 40)
fails("attempt to add a 'string' with a 'number'", function() return "x" + 1 end)

-- More patterns than the cache holds.
for i = 1, 1200 do same(tostring(i), ("<" .. i .. ">"):match("<(" .. i .. ")>")) end

-- Literal text in a pattern ends before a byte that is repeated, at any length, and whether or not the pattern is new.
for length = 1, 70 do
  local text = ("abcdefg"):rep(10):sub(1, length)
  for _ = 1, 2 do
    for _, anchor in ipairs({ "", "^" }) do
      assert(text:match(anchor .. text .. "x?") == text and text:match(anchor .. text .. "x*y-$") == text)
      assert((text .. "xx"):match(anchor .. text .. "x+") == text .. "xx" and not text:find(anchor .. text .. "x+"))
      assert(text:gsub(anchor .. text .. "x-", "y") == "y" and text:gsub(anchor .. text .. "x[", "y") == text)
      assert(not pcall(string.find, text, anchor .. text .. "[") and not pcall(string.match, text, anchor .. text .. ")"))
    end
    assert(("-" .. text):find("^" .. text .. "()", 2) == 2 and not ("-" .. text):find("^" .. text .. "()"))
  end
end
assert(("a^^b"):gmatch("^+b")() == "^^b" and ("b"):gmatch("^*b")() == "b")

-- More patterns than any cache holds.
for _ = 1, 2 do
  for i = 1, 1500 do assert(("<" .. i .. ">"):match("%p(" .. i .. ")" .. ("%s*"):rep(i % 7 * 100) .. ">") == tostring(i)) end
end

-- Short strings that differ only in their length, or in one byte, stay apart.
collectgarbage()
for length = 2, 18 do
  local same = ("a"):rep(length)
  assert(#same == length and #("\0"):rep(length) == length)
  for at = 1, length do assert((same:sub(1, at - 1) .. "b" .. same:sub(at + 1)):find("b") == at) end
end
