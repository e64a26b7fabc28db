-- Every kind of statement and expression. `sample.dump` holds this file in format 1.
local limit <const> = 3 * 4
local log, count = {}, 0
local function note(...)
  count = count + 1
  log[#log + 1] = table.concat({ ... }, ",")
  return (select("#", ...))
end
local object = { size = 0.5, [true] = false, nil, -limit }
function object:grow(by) self.size = self.size * by; return self end
for i = limit, 1, -5 do note(i, ~i, i // 2 .. "x" .. i % 5) end
for key, value in ipairs { "a", "b" } do
  if key == 1 then goto continue elseif not value then break else note(value) end
  ::continue::
end
do
  local guard <close> = setmetatable({}, { __close = function() note "closed" end })
  ::again::
  if count < 6 and object:grow(2).size > 0 or false then note(object.size); goto again end
end
while count < 8 do note(count) end
repeat local done = note() == 0 until done
local x = count
x, count = x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x
  +x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x+x, 0
return table.concat(log, " "), x
