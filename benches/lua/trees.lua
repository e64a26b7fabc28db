-- Makes many short-lived trees while a large one, which keeps changing, stays alive.
local function build(depth)
  if depth == 0 then return {} end
  return { build(depth - 1), build(depth - 1) }
end
local function count(tree)
  if tree[1] then return 1 + count(tree[1]) + count(tree[2]) end
  return 1
end
local lasting, total = build(17), 0
for round = 1, 3000 do
  total = total + count(build(10))
  local node = lasting
  for level = 1, 9 do node = node[(round * level) % 2 + 1] end
  node[round % 2 + 1] = build(7)
end
print(total, count(lasting))
