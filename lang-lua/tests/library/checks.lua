-- The checks that the other scripts of this folder share.
local function same(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  local got = table.concat(shown, "|")
  if got ~= expected then error(("expected %q, got %q"):format(expected, got), 2) end
end

local function fails(expected, f, ...)
  local ok, message = pcall(f, ...)
  if ok or not message:find(expected, 1, true) then error(("expected %q, got %q"):format(expected, message), 2) end
end

return { same = same, fails = fails }
