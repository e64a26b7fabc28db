-- Entities with a note in a table of weak keys, and a place in a cache of weak values. Prints each frame's processor seconds.
local count, FRAMES = 50000 * tonumber(arg[1] or 1), 4000
local notes, cache = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "v" })
local world, times, seed = {}, {}, 1
local function spawn(place, id)
  local entity = { id = id }
  world[place], notes[entity], cache[-id] = entity, { owner = entity }, entity
end

for id = 1, count do spawn(id, id) end
for frame = 1, FRAMES do times[frame] = 0.5 end

for frame = 1, FRAMES do
  local start = os.clock()
  for i = 1, 300 do
    seed = seed * 16807 % 2147483647
    assert(notes[world[seed % count + 1]])
    spawn(seed % count + 1, count + frame * 300 + i)
  end
  times[frame] = os.clock() - start
end
print(table.concat(times, "\n"))
