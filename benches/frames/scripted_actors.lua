-- A coroutine for each actor. A frame resumes 500, and replaces those that end. Prints each frame's processor seconds.
local count, FRAMES = 10000 * tonumber(arg[1] or 1), 4000
local function wait(path) return coroutine.yield(path) end
local function script(steps)
  local path
  for step = 1, steps do
    path = { x = step, y = 0.5, before = step % 4 ~= 0 and path }
    wait(path)
  end
end

local actors, times, seed = {}, {}, 1
local function spawn(place)
  actors[place] = coroutine.create(script)
  coroutine.resume(actors[place], 2 + seed % 20)
end
for place = 1, count do spawn(place) end
for frame = 1, FRAMES do times[frame] = 0.5 end

for frame = 1, FRAMES do
  local start = os.clock()
  for _ = 1, 500 do
    seed = seed * 16807 % 2147483647
    local _, path = coroutine.resume(actors[seed % count + 1])
    if not path then spawn(seed % count + 1) end
  end
  times[frame] = os.clock() - start
end
print(table.concat(times, "\n"))
