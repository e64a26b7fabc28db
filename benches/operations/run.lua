-- With no argument, lists the cases. With a name and a size, prints that case's rounds per second, then the result of a first round
-- that is not timed.
-- A case takes the size, makes its data, and returns the function for one round.
local folder = arg[0]:match("^(.*)run%.lua$")
local SECONDS = 0.3

local names, cases = {}, {}
for _, file in ipairs({ "language", "tables", "strings", "system" }) do
  local function define(_, name, case)
    names[#names + 1] = file .. "." .. name
    cases[names[#names]] = case
  end
  loadfile(folder .. file .. ".lua")(setmetatable({}, { __newindex = define }))
end
if not arg[1] then return print(table.concat(names, "\n")) end

local round = cases[arg[1]](math.tointeger(arg[2]))
local first = round()
local clock, rounds, batch = os.clock, 0, 1
local started = clock()
while clock() - started < SECONDS do
  for _ = 1, batch do round() end
  rounds, batch = rounds + batch, rounds // 8 + 1
end
print(rounds / (clock() - started))
print(first)
