-- What Lua does differently on Windows. Run it in an empty directory with probe.dll and other\lua54.dll,
-- with the argument "é 日本".

local function same(expected, ...)
  local actual = table.pack(...)
  for i = 1, actual.n do actual[i] = tostring(actual[i]) end
  actual = table.concat(actual, "|")
  if actual ~= expected then error(("expected %q, got %q"):format(expected, actual), 2) end
end

local function save(name, mode, text)
  local file <close> = assert(io.open(name, mode))
  file:write(text)
end

local function contents(name, mode, ...)
  local file <close> = assert(io.open(name, mode))
  return file:read(...)
end

do -- Text and binary files.
  save("a", "w", "one\ntwo\r\rthree\n")
  same("one\r\ntwo\r\rthree\r\n", contents("a", "rb", "a"))
  same("one|two\r\rthree\n|nil", contents("a", "r", "l", "L", "l"))
  same("one\n|two\r|\rthree\n", contents("a", "r", 4, 4, "a"))
  -- The pair of bytes lies across the end of a buffer.
  save("a", "wb", ("x"):rep(8191) .. "\r\ny")
  same("8193|8191", #contents("a", "r", "a"), #contents("a", "r", "l"))
  save("a", "w", "1\n2\n")
  local file <close> = assert(io.open("a", "r+"))
  same("1|3", file:read(), file:seek())
  same("true|text", require("lfs").setmode(file, "binary"))
  same("2\r", file:read())
  same("nil|a: Permission denied|13", os.remove("a"))
  same("true|true|true", require("lfs").lock(file, "w"), require("lfs").unlock(file), require("lfs").lock(file, "r"))
  same("true", assert(io.open("NUL", "w")):write("gone"):close())
  save("crlf.lua", "w", "local text = [[a\r\nb]]\r\nreturn text, debug.getinfo(1).currentline")
  same("a\nb|3", dofile("crlf.lua"))
  same("4|1|2|9", string.packsize("l"), string.unpack("<LL", "\1\0\0\0\2\0\0\0"))
end

do -- Errors have C's numbers, and names take any Unicode.
  same("nil|no\\such: No such file or directory|2", io.open("no\\such"))
  same("é 日本", ...)
  local lfs, names = require "lfs", {}
  assert(lfs.mkdir(...))
  same("nil|File exists|17", lfs.mkdir(...))
  save(... .. "/ü.lua", "w", "return 'loaded'")
  same("loaded|.\\é 日本\\ü.lua", require(... .. ".ü"))
  for name in lfs.dir(...) do names[#names + 1] = name end
  same(".|..|ü.lua", table.unpack(names))
  assert(lfs.touch(..., 1e9, 1500000000))
  same("directory|1500000000", lfs.attributes(..., "mode"), lfs.attributes(..., "modification"))
  same("nil|Invalid argument|22", lfs.touch(..., math.maxinteger))
  same("nil|File exists|17", os.rename(..., "a"))
  local name = os.tmpname()
  same("true|true", name:match("^%a:\\") ~= nil, os.remove(name))
end

do -- Paths, commands and dates.
  same("\\\n;\n?\n!\n-\n", package.config)
  same("true|nil", package.path:match("^%a:\\.*\\lua\\%?%.lua;") ~= nil, package.cpath:find("!"))
  same("nil|exit|3", os.execute("exit 3"))
  same("true|hi\n|hi\r\n", os.execute(), io.popen("echo hi"):read("a"), io.popen("echo hi", "rb"):read("a"))
  same("2 02 1970|86400", os.date("!%#d %d %Y", 86400), os.time(os.date("*t", 86400)))
  same("Friday, January 02, 1970|Friday, January 02, 1970 00:00:00", os.date("!%#x", 86400), os.date("!%#c", 86400))
end

do -- A C module.
  same("another Lua's", select(2, package.loadlib(".\\other\\lua54.dll", "lua_gettop")):match("another Lua's"))
  local probe = require "probe"
  same("0.5 -2 text 4.25 1099511627776", probe.format("text"))
  local resume = coroutine.wrap(probe.yield)
  same("5|121", resume(5), resume(20))
  local sum = 0.5
  for i = 1, 20000 do sum = sum + #select(2, pcall(probe.fail)) * 0.25 end
  same("105000.5", sum)
  local file = assert(io.open("b", "w"))
  file:write("from Lua\n")
  assert(probe.put(file) and file:close())
  same("from Lua\r\nfrom C\r\n", contents("b", "rb", "a"))
  file = assert(io.open("b", "w"))
  assert(probe.put(file))
  require("lfs").setmode(file, "binary")
  file:write("\26\n"):close()
  same("from C\r\n\26\n", contents("b", "rb", "a"))
  same("from C\n\26\n", contents("b", "r", "a"))
  same("init", (select(3, package.loadlib(".\\probe.dll", "nothing"))))

  local function deep(n) if n == 0 then return probe.walk() end local a, b = deep(n - 1) return a, b end
  local generated, is_past
  for _ = 1, 30000 do generated, is_past = deep(3) end
  same("true|true", generated > 1, is_past)
end

print "ok"
