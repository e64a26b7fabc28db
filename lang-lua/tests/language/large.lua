-- Tables that are large enough to be rebuilt a little at a time, with keys of each kind, some of which go as others come.
local objects = setmetatable({}, {__index = function(all, n) all[n] = {} return all[n] end})
for _, key in ipairs{
  function(n) return "key" .. n end,
  function(n) return -n end,
  function(n) return n << 20 end,
  function(n) return n + 0.5 end,
  function(n) return objects[n] end,
} do
  local map, oldest, count = {}, 1, 150000
  for n = 1, count do
    map[key(n)] = {n}
    if n % 3 == 0 then map[key(oldest)], oldest = nil, oldest + 1 end
    local probe = n * 7919 % 104729 % n + 1
    assert((map[key(probe)] or {0})[1] == (probe >= oldest and probe or 0))
    if n % 30000 == 0 then
      local left = n - oldest + 1
      for found, value in pairs(map) do left = left - 1 assert(found == key(value[1])) end
      assert(left == 0)
    end
  end
end
