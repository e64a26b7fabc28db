-- Multiplies float matrices, relaxes a grid indexed from zero, and runs a Fourier-style butterfly.
local function matrix(n, offset)
  local rows = {}
  for i = 1, n do
    local row = {}
    for j = 1, n do row[j] = (i - j + offset) / n end
    rows[i] = row
  end
  return rows
end
local function multiply(a, b, n)
  local c = {}
  for i = 1, n do
    local ai, ci = a[i], {}
    for j = 1, n do
      local sum = 0
      for k = 1, n do sum = sum + ai[k] * b[k][j] end
      ci[j] = sum
    end
    c[i] = ci
  end
  return c
end
local product = multiply(matrix(400, 1), matrix(400, 2), 400)

local size, grid = 200, {}
for y = 0, size - 1 do
  grid[y] = {}
  for x = 0, size - 1 do grid[y][x] = (x * y % 17) / 17 end
end
for _ = 1, 500 do
  for y = 1, size - 2 do
    local above, row, below = grid[y - 1], grid[y], grid[y + 1]
    for x = 1, size - 2 do row[x] = 0.25 * (above[x] + below[x] + row[x - 1] + row[x + 1]) end
  end
end

local signal = {}
for i = 0, 4095 do signal[i] = math.sin(i) end
for _ = 1, 600 do
  local span = 1
  while span < 4096 do
    for start = 0, 4095, 2 * span do
      for i = start, start + span - 1 do
        local a, b = signal[i], signal[i + span]
        signal[i], signal[i + span] = (a + b) * math.sqrt(0.5), (a - b) * math.sqrt(0.5)
      end
    end
    span = span * 2
  end
end
print(string.format("%.6f %.6f %.6f", product[17][33], grid[100][100], signal[5]))
