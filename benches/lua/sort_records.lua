-- Sorts records with a comparator, and numbers with a heap written in Lua.
local seed = 7
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end
local checksum = 0
for _ = 1, 5 do
  local records = {}
  for i = 1, 60000 do records[i] = { key = random() % 1000, id = i } end
  table.sort(records, function(a, b)
    if a.key ~= b.key then return a.key < b.key end
    return a.id < b.id
  end)
  checksum = (checksum + records[1000].id) % 1000003
end

local function sift(heap, root, size)
  while root * 2 <= size do
    local child = root * 2
    if child < size and heap[child] < heap[child + 1] then child = child + 1 end
    if heap[root] >= heap[child] then return end
    heap[root], heap[child] = heap[child], heap[root]
    root = child
  end
end
local heap = {}
for i = 1, 600000 do heap[i] = random() / 3 end
for root = #heap / 2, 1, -1 do sift(heap, root, #heap) end
for last = #heap, 2, -1 do
  heap[1], heap[last] = heap[last], heap[1]
  sift(heap, 1, last - 1)
end
print(checksum, string.format("%.3f", heap[1234]))
