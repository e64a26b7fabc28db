-- Runs each test in a module: on the main thread, and then in a coroutine.
local tests, names = assert(package.loadlib(..., "luaopen_tests"))(), {}
for name in pairs(tests) do names[#names + 1] = name end
table.sort(names)
for _, name in ipairs(names) do
  tests[name]()
  coroutine.wrap(tests[name])()
end
print(#names .. " passed")
