-- The `debug`, `io`, `os` and `package` libraries.
local case = ...

local function times(apply)
  return function(n) return function() for i = 1, n do apply(i) end end end
end

-- Runs a function at the bottom of a stack of calls.
local function deep(apply)
  local function nest(depth) return depth == 0 and apply() or 1 + nest(depth - 1) end
  return function(n) return function() return nest(n // 100 + 10) end end
end

case.stack_depth = deep(function()
  local level = 1
  while debug.getinfo(level, "l") do level = level + 1 end
  return level
end)
case.all_locals = deep(function()
  local level, found = 2, 0
  while debug.getinfo(level, "f") do
    if debug.getlocal(level, 1) == "depth" then found = found + 1 end
    level = level + 1
  end
  return found
end)
case.traceback = deep(function() return debug.traceback() and 0 end)
case.getinfo_of_caller = times(function() return debug.getinfo(2, "Sl").short_src end)
case.getinfo_of_everything = times(function() return debug.getinfo(1).name end)
case.getinfo_of_function = times(function() return debug.getinfo(times, "SL").what end)
case.getlocal = times(function(i) return i, debug.getlocal(1, 1) end)
case.setlocal = times(function(i) return debug.setlocal(1, 1, i + 1), i end)
case.getlocal_of_closure = times(function(i)
  local function inner() return i, debug.getlocal(2, 2) end
  return (inner())
end)

local shared = 0
local function reader() return shared end
case.upvalues = times(function(i)
  debug.setupvalue(reader, 1, i)
  return debug.getupvalue(reader, 1), debug.upvalueid(reader, 1), reader()
end)
case.upvaluejoin = times(function(i)
  debug.upvaluejoin(reader, 1, function() return i end, 1)
  return reader()
end)
case.metatable_of_numbers = times(function(i)
  debug.setmetatable(0, { __index = math })
  return i:abs(), debug.getmetatable(i), debug.setmetatable(0, nil)
end)
case.user_values = times(function() return debug.getuservalue(io.stdout, 1), debug.getregistry(), debug.gethook() end)

local function hooked(events, period)
  local function work(i) return math.abs(i % 7) + #tostring(i % 10) end
  return function(n)
    local function hook() end
    return function()
      local sum = 0
      debug.sethook(hook, events, period)
      for i = 1, n do
        sum = sum + work(i)
      end
      debug.sethook()
      return sum
    end
  end
end

case.count_hook = hooked("", 1000)
case.line_hook = hooked("l")
case.call_hook = hooked("cr")

function case.hook_of_other_coroutine(n)
  local other = coroutine.create(print)
  debug.sethook(other, print, "l")
  return function()
    local sum = 0
    for i = 1, n do sum = sum + math.abs(i % 7) end
    return other and sum
  end
end

function case.hook_in_each_coroutine(n)
  local function script() for i = 1, n do shared = math.max(shared, i) end end
  return function()
    local thread = coroutine.create(script)
    debug.sethook(thread, error, "", 1e9)
    return coroutine.resume(thread)
  end
end

-- Reads a file that repeats a piece to its end, in one format.
local function read(piece, format)
  return function(n)
    local file = io.tmpfile()
    file:write(piece:rep(n))
    return function()
      local found = 0
      file:seek("set")
      for _ in file:lines(format) do found = found + 1 end
      return found
    end
  end
end

case.read_bytes = read("x", 1)
case.read_numbers = read("-12.5e3 0x1F\n", "n")
case.read_short_lines = read("\n", "L")
case.read_one_line = read("no end of line", "l")

local function with_file(apply)
  return function(n)
    local file = io.tmpfile()
    file:write(("0123456789"):rep(n))
    return function()
      file:seek("set")
      for i = 1, n // 10 do apply(file, i, n) end
    end
  end
end

case.write_numbers = with_file(function(file, i) file:write(i, " ", i / 7, "\n") end)
case.write_and_flush = with_file(function(file) file:write("x"):flush() end)
case.seek_and_read = with_file(function(file, i, n) return file:seek("set", i * 7919 % n), file:read(4) end)
case.peek_and_go_back = with_file(function(file) return file:read(2), file:seek("cur", -1) end)
case.tell = with_file(function(file) return file:read(1), file:seek(), io.type(file) end)
case.read_and_write = with_file(function(file) return file:read(1), file:seek("cur"), file:write("x"), file:seek("cur") end)
case.open_and_close = times(function() return io.open(arg[0]):close(), io.open("/no/such/file") end)
case.date = times(function(i) return os.date("%Y-%m-%d %H:%M:%S %a %b", i * 86400), os.date("!*t", i) end)
case.time = times(function(i) return os.difftime(os.time({ year = 2000, month = 1, day = i }), os.time()) end)
case.environment = times(function() return os.getenv("HOME"), os.getenv("NO_SUCH_NAME"), os.clock(), os.setlocale() end)
case.require_again = times(function() return require("string") end)
case.searchpath = times(function() return package.searchpath("no.such", "./?.lua;./?/init.lua") end)
