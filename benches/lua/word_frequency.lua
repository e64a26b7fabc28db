-- Matches patterns over a text, and counts its words in a large table.
local seed = 42
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
local syllables = { "ka", "lo", "mi", "ne", "su", "ta", "ri", "po", "ve", "zu", "an", "el" }
local words = {}
for i = 1, 200000 do
  local word = {}
  for j = 1, random(5) do word[j] = syllables[random(#syllables)] end
  words[i] = table.concat(word) .. (i % 11 == 0 and ".\n" or " ")
end
local text = table.concat(words)
local distinct, lines, replaced = 0, 0, 0
for _ = 1, 10 do
  local counts = {}
  for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for _ in pairs(counts) do distinct = distinct + 1 end
  for line in text:gmatch("[^\n]+") do
    if line:find("^%a*ka") then lines = lines + 1 end
  end
  replaced = replaced + select(2, text:gsub("(%a)u", "%1"))
end
print(distinct, lines, replaced)
