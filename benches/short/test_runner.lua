-- Runs a suite of table-driven tests over a small library, with hooks, spies and coroutines, and writes a report.
-- Some tests fail on purpose, so that failures are reported too.
local unpack = table.unpack or unpack
local seed = 5
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end

local function show(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  for key, item in pairs(value) do parts[#parts + 1] = tostring(key) .. " = " .. show(item) end
  table.sort(parts)
  return "{ " .. table.concat(parts, ", ") .. " }"
end
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do if not same(value, b[key]) then return false end end
  for key in pairs(b) do if a[key] == nil then return false end end
  return true
end
local matchers = { equal = same }
function matchers.match(text, pattern) return text:find(pattern) ~= nil end
function matchers.exceed(a, b) return a > b end
function matchers.raise(action, pattern)
  local ok, message = pcall(action)
  return not ok and message:find(pattern) ~= nil
end
local Expectation = {}
function Expectation:__index(name)
  return function(expected)
    if matchers[name](self.actual, expected) then return end
    error({ message = ("expected %s to %s %s"):format(show(self.actual), name, show(expected)) })
  end
end
local function expect(actual) return setmetatable({ actual = actual }, Expectation) end
local Spy = {}
function Spy:__call(...) table.insert(self.calls, { ... }) end
local function spy() return setmetatable({ calls = {} }, Spy) end

local suites = {}
local function describe(name, body)
  local suite = { name = name, tests = {}, before = function() end }
  body(suite, function(title, test) table.insert(suite.tests, { title = title, run = test }) end)
  suites[#suites + 1] = suite
end

local function split(text, separator)
  local fields = {}
  for field in (text .. separator):gmatch("(.-)%" .. separator) do fields[#fields + 1] = field end
  return fields
end
local function percent_encode(text) return (text:gsub("%W", function(c) return ("%%%02X"):format(c:byte()) end)) end
local function parse_query(query)
  local fields = {}
  for key, value in query:gmatch("([^&=]+)=([^&]*)") do
    fields[key] = value:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  end
  return fields
end
local Version = {}
local function version(text)
  if not text:find("^%d+%.%d+%.%d+$") then error("bad version: " .. text) end
  local parts = split(text, ".")
  return setmetatable({ tonumber(parts[1]), tonumber(parts[2]), tonumber(parts[3]) }, Version)
end
function Version.__lt(a, b)
  for i = 1, 3 do if a[i] ~= b[i] then return a[i] < b[i] end end
  return false
end
function Version:__tostring() return table.concat(self, ".") end
local Cache = {}
Cache.__index = Cache
function Cache.new(capacity, evicted)
  return setmetatable({ capacity = capacity, evicted = evicted, order = {}, values = {} }, Cache)
end
function Cache:put(key, value)
  if self.values[key] == nil then table.insert(self.order, key) end
  self.values[key] = value
  if #self.order > self.capacity then
    local oldest = table.remove(self.order, 1)
    self.evicted(oldest, self.values[oldest])
    self.values[oldest] = nil
  end
end
local function batches(items, size)
  return coroutine.wrap(function()
    for first = 1, #items, size do coroutine.yield({ unpack(items, first, math.min(first + size - 1, #items)) }) end
  end)
end

for case = 1, 700 do
  describe("queries " .. case, function(_, it)
    local text = ("a b&c=%d/é"):format(random(1000))
    it("encodes", function() expect(percent_encode(text)).match("^a%%20b[%w%%]+$") end)
    it("decodes", function()
      expect(parse_query("q=" .. percent_encode(text) .. "&n=1")).equal { q = text, n = "1" }
    end)
    it("splits", function() expect(split("x,," .. case, ",")).equal { "x", "", tostring(case) } end)
  end)
  describe("versions " .. case, function(_, it)
    local text = ("%d.%d.%d"):format(random(9), random(20), random(20))
    it("prints", function() expect(tostring(version(text))).equal(text) end)
    it("compares", function() expect(version(text)).exceed(version("1.10.0")) end)
    it("refuses a suffix", function() expect(function() version(text .. "-rc") end).raise("bad version") end)
  end)
  describe("caches " .. case, function(suite, it)
    local capacity, cache, evicted = random(6), nil, nil
    function suite.before()
      evicted = spy()
      cache = Cache.new(capacity, evicted)
      for i = 1, capacity do cache:put("key" .. i, i) end
    end
    it("replaces", function()
      cache:put("key1", "new")
      expect(evicted.calls).equal {}
    end)
    it("evicts the oldest", function()
      cache:put("extra", true)
      expect(evicted.calls).equal { { "key1", 1 } }
    end)
    it("lists keys in pairs", function()
      for batch in batches(cache.order, 2) do expect(#batch).equal(2) end
    end)
  end)
end

local entities = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;", ['"'] = "&quot;" }
local function tag(name, attribute, value, content)
  return ('<%s %s="%s">%s</%s>'):format(name, attribute, value:gsub('[<>&"]', entities), content, name)
end
local function explain(failure) return type(failure) == "table" and failure.message or error(failure) end
local report, failures, passed = {}, {}, 0
for _, suite in ipairs(suites) do
  local cases = {}
  for i, test in ipairs(suite.tests) do
    suite.before()
    local ok, message = xpcall(test.run, explain)
    if ok then
      passed = passed + 1
    else
      table.insert(failures, ("%-14s %s: %s"):format(suite.name, test.title, message))
    end
    cases[i] = tag("testcase", "name", test.title, ok and "" or tag("failure", "message", message, ""))
  end
  report[#report + 1] = tag("testsuite", "name", suite.name, table.concat(cases, "\n"))
end
table.sort(failures)
print(passed, #failures, #table.concat(report, "\n"))
print(failures[1] .. "\n" .. failures[#failures])
