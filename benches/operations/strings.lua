-- The `string` and `utf8` libraries.
local case = ...

-- Applies a function to one text, which repeats a piece.
local function whole(piece, apply)
  return function(n)
    local text = piece:rep(n // #piece + 1)
    return function() return apply(text, n) end
  end
end

-- Applies a function to each number up to the size, and adds the lengths of its results.
local function each(apply)
  return function(n)
    return function()
      local length = 0
      for i = 1, n do length = length + #apply(i) end
      return length
    end
  end
end

local function count(...)
  local found = 0
  for _ in ... do found = found + 1 end
  return found
end

case.upper_lower_reverse = whole("Mixed \xe9 ", function(s) return #s:upper():lower():reverse() end)
case.byte_and_char = whole("bytes", function(s) return #string.char(s:byte(1, -1)) end)
case.rep = whole("a", function(_, n) return #("a"):rep(n, ",") + #(""):rep(n) end)
case.chop_front = whole("word ", function(s)
  while #s > 0 do s = s:sub(#s // 100 + 6) end
  return s
end)
case.all_substrings = whole("the quick brown fox", function(s)
  for i = 1, #s do s:sub(i, i + i % 60) end
end)
case.find_plain_near_miss = whole("a", function(s) return s:find(("a"):rep(30) .. "b", 1, true) end)
case.find_long_needle = whole("ab", function(s) return s:find(s:sub(#s // 2) .. "c") end)
case.find_each_position = whole("a,b;", function(s)
  for i = 1, #s do s:find(";a", i, true) end
end)
case.find_class = whole("lower case ", function(s) return s:find("[%u%d]") end)
case.find_at_end = whole("a b ", function(s) return s:find("%s+x?$") end)
case.match_trim = whole("some  text ", function(s) return #s:match("^%s*(.-)%s*$") end)
case.match_backtracking = whole("a", function(s) return s:sub(1, 300):match("(.-)a*b") end)
case.match_last_part = whole("dir/", function(s) return #s:match("(.*)/(.*)") end)
case.match_back_reference = whole("abcdefg", function(s) return s:match("(%a)(%a)%2%1") end)
case.gmatch_balanced = whole("(a(b)c) ", function(s) return count(s:gmatch("%b()")) end)
case.gmatch_frontier = whole("THE (quick) fox ", function(s) return count(s:gmatch("%f[%a]%a+")) end)
case.gmatch_empty = whole("abc", function(s) return count(s:gmatch("()")) end)
case.gmatch_captures = whole("k1=v1;", function(s) return count(s:gmatch("(%a)(%d)(=)(%a)(%d)")) end)
case.gsub_each_byte = whole("abc", function(s) return #s:gsub(".", "%0%0") end)
case.gsub_empty = whole("abc", function(s) return #s:gsub("", "-") end)
case.gsub_table = whole("<a&b>", function(s) return #s:gsub("[<>&]", { ["<"] = "&lt;", [">"] = "&gt;" }) end)
case.gsub_function = whole("a b ", function(s) return #s:gsub("(%a)( )", function(a, b) return b .. a end) end)
case.gsub_builtin = whole("one two ", function(s) return #s:gsub("%a", string.upper) end)
case.gsub_proxy = whole("$a ", function(s) return #s:gsub("%$(%a)", setmetatable({}, { __index = { a = 1 } })) end)
case.long_pattern = whole("a%d", function(s) return ("a1"):rep(#s // 3):find(s) end)
case.long_pattern_miss = whole("a%d", function(s) return ("b"):match(s) end)
case.format_quoted = whole("a\n\"\0\r1", function(s) return #("%q"):format(s) end)
case.format_long = whole("text %% ", function(s) return #s:format() + #("%s|%s"):format(s, s) end)
case.utf8_length = whole("aé€😀", function(s) return utf8.len(s) + utf8.len(s, 1, -1, true) end)
case.utf8_codes = whole("aé€😀", function(s) return count(utf8.codes(s)) + count(s:gmatch(utf8.charpattern)) end)
case.utf8_round_trip = whole("aé€😀", function(s) return #utf8.char(utf8.codepoint(s, 1, -1)) end)
case.utf8_offset = whole("aé€😀", function(s, n) return utf8.offset(s, n // 4) + utf8.offset(s, -n // 4) end)

case.patterns_used_once = each(function(i) return ("id17=value"):match("^id" .. i .. "=([%w_%-]+)%s*$") or "" end)
case.gmatch_with_caret = each(function() return ("a^b"):gmatch("^[%w_]+")() end)
case.gsub_short = each(function(i) return (("a b"):gsub(" ", i)) end)
case.format_integers = each(function(i) return ("%5d %-8x %03o %+i %c"):format(i, i, i, i, i % 256) end)
case.format_floats = each(function(i) return ("%.3f %10.4g %e"):format(i / 7, i / 3, i * 1e10) end)
case.format_precise = each(function(i) return ("%.17g %.40f %a"):format(i / 7, i / 3, i / 9) end)
case.format_round = each(function(i) return ("%.17g %.14g %.2f %g"):format(i + 0.5, i, i / 4, i) end)
case.format_huge = each(function(i) return ("%.0f %g"):format(i * 1e200, i * 1e-300) end)
case.format_padded = each(function(i) return ("%-20s|%.3s|%q|%s"):format(i, "abcdef", i / 3, true) end)
case.format_objects = each(function() return ("%s"):format(setmetatable({}, { __tostring = type })) end)
case.pack_numbers = each(function(i) return string.pack("<i3 >I7 d f !4 j i16", i, i, i, i, i, i) end)
case.pack_strings = each(function(i) return (string.unpack("z s2 c9", string.pack("z s2 c9", i, "text", "x"))) end)
case.packsize = each(function() return ("x"):rep(string.packsize("!8 b i8 h Xi4 d")) end)

function case.many_patterns(n)
  local rules = {}
  for i = 1, n do rules[i] = "^/api/v" .. i .. "/([%w_%-]+)/(%d+)[/?]?$" end
  return function()
    local found = 0
    for i = 1, n do found = found + (("/api/v7/user/17"):find(rules[i]) or 0) end
    return found
  end
end
