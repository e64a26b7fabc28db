-- Entities by name in one table, which grows while some of its keys are replaced. Prints each frame's processor seconds.
local count, FRAMES = 100000 * tonumber(arg[1] or 1), 4000
local world, times, oldest, newest = {}, {}, 1, 0
local function spawn()
  newest = newest + 1
  world["entity" .. newest] = { id = newest, position = { 0.5, 0.5 } }
end

for _ = 1, count do spawn() end
for frame = 1, FRAMES do times[frame] = 0.5 end

for frame = 1, FRAMES do
  local start = os.clock()
  for i = 1, 400 do
    spawn()
    if i % 4 ~= 0 then
      world["entity" .. oldest], oldest = nil, oldest + 1
    end
  end
  times[frame] = os.clock() - start
end
print(table.concat(times, "\n"))
