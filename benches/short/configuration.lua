-- Loads generated configuration modules, each in an environment of its own, then merges, validates and orders them.
local seed = 23
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
local function pick(list) return list[random(#list)] end
local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

local SERVICES = 450
local outline = [[
local base = include "$base"
local routes = {}
for i, path in ipairs { "users", "orders", "$word" } do
  routes[i] = { path = "/v$small/" .. path, method = i == 1 and "GET" or "$method", timeout = seconds($small * i) }
end
return extend(base, {
  name = "$name", port = $port, needs = { $needs }, routes = routes,
  limits = { memory = megabytes($small * 64), $limit },
  labels = { team = "$word", ["$word-$small"] = "${name}.${region}.example" },
  replicas = function(load) return math.max(1, math.floor(load / $small)) end,
})]]
local sources = {
  defaults = 'return { region = "north", log = { level = "info", json = false }, limits = { files = 1024 } }',
  staging = 'return extend(include "defaults", { log = { level = "debug" }, labels = { stage = "test" } })',
  production = 'return extend(include "defaults", { region = "west", log = { json = true } })',
}
for number = 1, SERVICES do
  local fillers = {
    name = function() return "service" .. number end,
    base = function() return pick { "defaults", "staging", "production" } end,
    word = function() return pick { "billing", "search", "mail", "images", "audit" } end,
    method = function() return random(30) == 1 and "FETCH" or pick { "GET", "POST", "PUT" } end,
    small = function() return random(9) end,
    port = function() return random(25) == 1 and '"http"' or 1000 + random(68000) end,
    limit = function() return pick { "files = 4096", "threads = 8", "threads = 2, files = 256", "", "thread = 4" } end,
    needs = function()
      return number == 1 and "" or ('"service%d", "service%d"'):format(random(number - 1), random(number - 1))
    end,
  }
  local source = outline:gsub("%$(%a+)", function(hole) return fillers[hole]() end)
  sources["service" .. number] = random(60) == 1 and source:sub(1, -2) or source
end

local function extend(base, changes)
  local merged = {}
  for _, layer in ipairs { base, changes } do
    for key, value in pairs(layer) do
      merged[key] = type(value) == "table" and extend(merged[key] or {}, value) or value
    end
  end
  return merged
end
local library = { extend = extend, ipairs = ipairs, math = math }
function library.seconds(n) return n * 1000 end
function library.megabytes(n) return n * 1024 * 1024 end
local loaded = {}
function library.include(name)
  if not loaded[name] then
    local chunk = load(sources[name], "=" .. name, "t", setmetatable({}, { __index = library }))
    loaded[name] = chunk and chunk() or error(name .. ": syntax error", 0)
  end
  return loaded[name]
end

local function interpolate(node, root)
  for key, value in pairs(node) do
    if type(value) == "table" then
      interpolate(value, root)
    elseif type(value) == "string" then
      node[key] = value:gsub("%${(%w+)}", root)
    end
  end
end

local problems = {}
local function report(path, format, ...) problems[#problems + 1] = path .. ": " .. format:format(...) end
local function typed(expected, refine)
  return function(value, path)
    if type(value) ~= expected then return report(path, "expected %s, found %s", expected, type(value)) end
    if refine then refine(value, path) end
  end
end
local function optional(rule) return function(value, path) if value ~= nil then rule(value, path) end end end
local function between(low, high)
  return typed("number", function(value, path)
    if value < low or value > high then report(path, "%d is not between %d and %d", value, low, high) end
  end)
end
local function matching(pattern)
  return typed("string", function(value, path)
    if not value:find(pattern) then report(path, "%q is malformed", value) end
  end)
end
local function one_of(...)
  local choices = { ... }
  return function(value, path)
    for _, choice in ipairs(choices) do if choice == value then return end end
    report(path, "%s is none of %s", tostring(value), table.concat(choices, ", "))
  end
end
local function each(rule)
  return typed("table", function(items, path)
    for _, key in ipairs(sorted_keys(items)) do rule(items[key], path .. "[" .. key .. "]") end
  end)
end
local function record(fields)
  local names = sorted_keys(fields)
  return typed("table", function(value, path)
    for _, name in ipairs(names) do fields[name](value[name], path .. "." .. name) end
    for _, name in ipairs(sorted_keys(value)) do
      if not fields[name] then report(path, "unknown field %s", name) end
    end
  end)
end
local validate = record {
  name = matching("^%a%w*$"),
  port = between(1024, 65535),
  region = one_of("north", "west"),
  needs = each(matching("^service%d+$")),
  routes = each(record {
    path = matching("^/v%d/%a+$"), method = one_of("GET", "POST", "PUT"), timeout = between(1, 25000),
  }),
  limits = record { memory = between(1, 1073741824), files = between(64, 65536), threads = optional(between(1, 64)) },
  log = record { level = one_of("debug", "info"), json = typed("boolean") },
  labels = each(matching("^[%w.]+$")),
  replicas = typed("function"),
}

local function flatten(node, prefix, lines)
  for _, key in ipairs(sorted_keys(node)) do
    local value, name = node[key], prefix .. "_" .. tostring(key):upper():gsub("%W", "_")
    if type(value) == "table" then
      flatten(value, name, lines)
    else
      lines[#lines + 1] = name .. "=" .. tostring(type(value) == "function" and value(20) or value)
    end
  end
end

local started, lines = {}, {}
local function start(name)
  if started[name] then return end
  started[name] = true
  local ok, service = pcall(library.include, name)
  if not ok then return report("load", "%s", service) end
  for _, needed in ipairs(service.needs) do start(needed) end
  interpolate(service, service)
  validate(service, name)
  flatten(service, name:upper(), lines)
end
for number = SERVICES, 1, -1 do start("service" .. number) end
print(#lines, #table.concat(lines), lines[#lines], #problems)
print(table.concat(problems, "\n", 1, 10))
