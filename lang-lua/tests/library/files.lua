-- io, os and lfs, in a directory of their own.
local checks = require "checks"
local same, fails = checks.same, checks.fails

local lfs = require "lfs"
local is_unix = package.config:sub(1, 1) == "/"
local directory = os.tmpname()
assert(os.remove(directory) and lfs.mkdir(directory))
local name = directory .. "/é a.lua"

local function save(text) assert(assert(io.open(name, "wb")):write(text):close()) end

save("one\n\n0x10 2.5 rest")
do
  local file <close> = assert(io.open(name, "r+"))
  same("one|\n|16|2.5| r|est|", file:read("l", "L", "n", "n", 2, "a", "a"))
  same("nil|0", file:read(0), file:seek("set"))
  same("\n", file:write(1, 2.5):read(1))
end
same("12.5", io.lines(name, 4)())
same("nil|" .. name .. "x: No such file or directory|2", io.open(name .. "x"))
fails("invalid mode", io.open, name, "rw")

-- Lines of every length, across many buffers, mixed with other reads of the same file.
do
  local lines = {}
  for i = 1, 600 do lines[i] = ("\r\0x"):rep(i % 200) end
  lines[601] = "no newline"
  save(table.concat(lines, "\n"))
  local file, count = assert(io.open(name, "rb")), 0
  for line in file:lines() do
    count = count + 1
    assert(line == lines[count])
    if count % 7 == 0 then
      count = count + 1
      assert(file:read() == lines[count])
    end
  end
  assert(count == #lines and file:seek("set"))
  fails("file is already closed", function() for _ in file:lines() do file:close() end end)
end

-- A file that the program lets go of is flushed when it is collected.
io.open(name, "w"):write("dropped")
collectgarbage()
same("file|7", lfs.attributes(name, "mode"), lfs.attributes(name).size)

save("\xEF\xBB\xBF#!/usr/bin/lua\r\nreturn debug.getinfo(1).currentline")
same("2", dofile(name))
-- A symbolic link takes a privilege on Windows.
assert(lfs.touch(name, 1000, 2000) and lfs.link(name, directory .. "/link", is_unix))
same("2000", lfs.attributes(directory .. "/link", "modification"))
if is_unix then
  same("link", lfs.symlinkattributes(directory .. "/link").mode)
  same("nil|could not obtain link target: No such file or directory|2", lfs.symlinkattributes(directory .. "/none", "target"))
end

local entries = {}
for entry in lfs.dir(directory) do entries[#entries + 1] = entry end
table.sort(entries)
same(".|..|link|é a.lua", table.unpack(entries))
assert(os.remove(name) and os.remove(directory .. "/link") and lfs.rmdir(directory))

local pipe = io.popen(is_unix and "echo hi; exit 3" or "echo hi& exit 3")
same("hi|nil|exit|3", pipe:read(), pipe:close())
same("true|exit|0", os.execute("exit 0"))

same("1970-01-02 00:00:01 Fri 002", os.date("!%F %T %a %j", 86401))
local date = { year = 2023, month = 14, day = 30 }
same("2024-03-01", os.date("%F", os.time(date)))
same("2024|3|1|61", date.year, date.month, date.day, date.yday)
fails("field 'day' missing in date table", os.time, { year = 1, month = 1 })

-- Seeks within what has been read ahead, and beyond it, with writes in between.
do
  local file, text, at = io.tmpfile(), ("0123456789abcdef"):rep(1500), 0
  file:write(text):seek("set")
  for i = 1, 600 do
    local wanted = i % 7 == 0 and i * 7919 % #text or math.max(0, math.min(at + i % 41 - 20, #text - 9))
    assert((i % 2 == 0 and file:seek("set", wanted) or file:seek("cur", wanted - at)) == wanted)
    local read = text:sub(wanted + 1, wanted + 5)
    at = wanted + #read
    assert(file:read(5) == read and file:seek() == at)
    if i % 13 == 0 then
      file:write("XY")
      text, at = text:sub(1, at) .. "XY" .. text:sub(at + 3), at + 2
    end
  end
  assert(file:seek("set") == 0 and file:read("a") == text and not file:seek("cur", -#text - 1))
  file:close()
end
