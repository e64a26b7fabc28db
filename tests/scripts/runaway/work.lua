-- Operands, and after the empty line one costly operation on them in each line.
a, b, blank, tail = ('x'):rep(1 << 15), ('x'):rep(1 << 15), (' '):rep(1 << 15) .. '1', ('\x80'):rep(1 << 15)
keyed, list, empties, gaps, removed, ordered = { [b] = 1 }, {}, {}, {}, { [0.25] = 1 }, {}
for i = 1, 1 << 15 do list[i], empties[i], removed[i + 0.5] = i, '', 1 end
for i = 1, 1 << 15 do removed[i + 0.5] = nil end
for i = 1, 1 << 20 do gaps[i] = 1 end
for i = 1, (1 << 20) - 1 do gaps[i] = nil end
for i = 1, 1 << 18 do ordered[i] = i end
named, words = setmetatable({}, { __name = a }), { a, b }
chained = os.clock for _ = 1, 1 << 14 do chained = setmetatable({}, { __call = chained }) end

c = a < b
c = a >= b
c = a == b
c = a ~= b
c = math.max(a, b)
c = math.min(a, b)
c = rawequal(a, b)
c = keyed[a]
keyed[a] = 2
c = { [a] = 1 }
c = rawget(keyed, a)
rawset(keyed, a, 2)
c = next(keyed, a)
c = a .. 'y'
c = 1 .. a
c = a .. 1 .. b
c = blank + 1
c = -blank
c = tonumber(blank)
c = tonumber(blank, 10)
c = math.floor(blank)
c = math.tointeger(blank)
for _ = blank, 0 do end
ipairs(list)(list, blank)
c = next(gaps)
c = next(removed, 0.25)
for _ in pairs(removed) do end
c = a:upper()
c = a:reverse()
c = a:sub(2)
c = ('x'):rep(1 << 15)
c = a:byte(1, -1)
c = a:find('y', 1, true)
c = a:find('[yz]')
c = a:match('y')
c = ('y'):find(a)
c = a:gmatch('y')()
c = a:gsub('y', '')
c = ('%.1s'):format(a)
c = ('%q'):format(a)
c = ('z'):pack(a)
pcall(string.unpack, 'z', a)
c = ('c32768'):unpack(a)
c = a:packsize()
c = utf8.len(a)
c = utf8.offset(a, 1 << 15)
c = utf8.codepoint(a, 1, -1)
utf8.codes('')(tail, 0)
c = table.concat(empties)
c = table.unpack(list)
table.insert(ordered, 1, 0) table.remove(ordered)
table.move(ordered, 2, #ordered, 1)
table.sort(words)
c = load(blank)
c = os.date(a)
pcall(error, a, 2)
pcall(function() return named + 1 end)
c = tostring(named)
chained()
c = debug.traceback(a)
print(a)
warn(a)
collectgarbage()
