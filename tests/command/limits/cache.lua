-- A cache of about 4 MB whose bodies are replaced at random, and a log whose small records all survive.
local least, most = tonumber(arg[1]), tonumber(arg[2])
local bodies, cache, log, random = {}, {}, {}, 1
for i = 1, 20 do bodies[i] = ("x"):rep(math.floor(least * (most / least) ^ (i / 20))) end
local slots = 4000000 // (#table.concat(bodies) // 20 + 100)
for i = 1, 60 * slots do
  random = random * 16807 % 2147483647
  cache[random % slots + 1] = { id = i, body = bodies[i % 20 + 1] .. i }
  if i % 25 == 0 then log[#log + 1] = { i } end
end
for _, entry in pairs(cache) do assert(entry.body == bodies[entry.id % 20 + 1] .. entry.id) end
for i, record in ipairs(log) do assert(record[1] == 25 * i) end
