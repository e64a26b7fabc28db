-- Compiles generated modules of a small typed language to Lua: lexer, parser, checker, constant folder and printer.
local seed = 7
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
local function pick(list) return list[random(#list)] end

local function random_expression(depth)
  if depth == 0 or random(4) == 1 then return pick { "a", "b", "total", tostring(random(99)), tostring(random(9)) } end
  if random(8) == 1 then return "-(" .. random_expression(depth - 1) .. ")" end
  return ("(%s %s %s)"):format(random_expression(depth - 1), pick { "+", "-", "*" }, random_expression(depth - 1))
end
local function random_module()
  local lines = { "# generated", "fn f0(a: int, b: int) { return a + b; }" }
  for i = 1, 8 do
    local body = pick {
      "if $ < $ { total = $; } else { let c = $; total = c * 2; }",
      "while total > $ { if a == $ { return $; } total = total - 1; }",
      "let c = f" .. random(i) - 1 .. "($, $); total = total + c;",
      pick { "total = $;", "total = $ < 1;", "total = missing + $;", "total = f0($);" },
    }
    local text = ("fn f%d(a: int, b: int) {\n  let total = a;\n  %s\n  return $;\n}"):format(i, body)
    lines[#lines + 1] = text:gsub("%$", function() return random_expression(2) end)
  end
  return table.concat(lines, "\n")
end

local keywords = { fn = true, let = true, ["if"] = true, ["else"] = true, ["while"] = true, ["return"] = true }
local lexemes = { { "^\n" }, { "^ +" }, { "^#[^\n]*" }, { "^%d+", "number" }, { "^[%a_][%w_]*", "name" },
  { "^==", "symbol" }, { "^%p", "symbol" } }
local function lex(source)
  local tokens, at, line = {}, 1, 1
  while at <= #source do
    for _, lexeme in ipairs(lexemes) do
      local text, kind = source:match(lexeme[1], at), lexeme[2]
      if text then
        if text == "\n" then line = line + 1 end
        if kind == "symbol" or keywords[text] then kind = text end
        if kind then tokens[#tokens + 1] = { kind = kind, text = text, line = line } end
        at = at + #text
        break
      end
    end
  end
  tokens[#tokens + 1] = { kind = "end", line = line }
  return tokens
end

local precedence = { ["=="] = 1, ["<"] = 1, [">"] = 1, ["+"] = 2, ["-"] = 2, ["*"] = 3 }
local Parser = {}
Parser.__index = Parser
function Parser:peek() return self.tokens[self.at] end
function Parser:accept(kind)
  local token = self:peek()
  if token.kind ~= kind then return nil end
  self.at = self.at + 1
  return token
end
function Parser:expect(kind) return self:accept(kind) or error(self:peek().line .. ": expected " .. kind) end
function Parser:name() return self:expect("name").text end
function Parser:list(item)
  local items = {}
  while not self:accept(")") do
    if #items > 0 then self:expect(",") end
    items[#items + 1] = item(self)
  end
  return items
end
function Parser:primary()
  if self:accept("-") then return { tag = "negate", operand = self:primary() } end
  if self:accept("(") then
    local inner = self:expression()
    self:expect(")")
    return inner
  end
  local number = self:accept("number")
  if number then return { tag = "number", value = tonumber(number.text) } end
  local name = self:name()
  if self:accept("(") then return { tag = "call", name = name, arguments = self:list(self.expression) } end
  return { tag = "variable", name = name }
end
function Parser:expression(limit)
  local left = self:primary()
  while (precedence[self:peek().kind] or 0) > (limit or 0) do
    local operator = self:expect(self:peek().kind).text
    left = { tag = "binary", operator = operator, left = left, right = self:expression(precedence[operator]) }
  end
  return left
end
function Parser:statement()
  local node = { line = self:peek().line }
  local branch = self:accept("if") or self:accept("while")
  if branch then
    node.tag, node.value, node.body = branch.kind, self:expression(), self:block()
    node.otherwise = self:accept("else") and self:block()
    return node
  elseif self:accept("return") then
    node.tag = "return"
  else
    node.tag, node.name = self:accept("let") and "let" or "assign", self:name()
    self:expect("=")
  end
  node.value = self:expression()
  self:expect(";")
  return node
end
function Parser:block()
  local statements = {}
  self:expect("{")
  while not self:accept("}") do table.insert(statements, self:statement()) end
  return statements
end
function Parser:parameter() return { name = self:name(), type = self:expect(":") and self:name() } end
local function parse(tokens)
  local parser, functions = setmetatable({ tokens = tokens, at = 1 }, Parser), {}
  while parser:accept("fn") do
    local name, parameters = parser:name(), parser:expect("(") and parser:list(parser.parameter)
    table.insert(functions, { name = name, parameters = parameters, body = parser:block() })
  end
  parser:expect("end")
  return functions
end

local function check(functions, problems)
  local arities, line = {}, 0
  local function report(format, ...) problems[#problems + 1] = ("line %d: " .. format):format(line, ...) end
  local function want(type, found) if type ~= found then report("expected %s, found %s", type, found) end end
  local function type_of(node, scope)
    if node.tag == "variable" then
      if not scope[node.name] then report("%s is not defined", node.name) end
      return scope[node.name] or "int"
    elseif node.tag == "binary" then
      want(type_of(node.left, scope), type_of(node.right, scope))
      return precedence[node.operator] == 1 and "bool" or "int"
    elseif node.tag == "call" then
      if arities[node.name] ~= #node.arguments then report("%s takes %d arguments", node.name, arities[node.name]) end
      for _, argument in ipairs(node.arguments) do want("int", type_of(argument, scope)) end
    elseif node.tag == "negate" then
      want("int", type_of(node.operand, scope))
    end
    return "int"
  end
  local function check_block(block, outer)
    local scope = setmetatable({}, { __index = outer })
    for _, node in ipairs(block) do
      line = node.line
      local found = type_of(node.value, scope)
      if node.tag == "let" then scope[node.name] = found end
      want(node.body and "bool" or scope[node.name] or "int", found)
      if node.body then check_block(node.body, scope) end
      if node.otherwise then check_block(node.otherwise, scope) end
    end
  end
  for _, fn in ipairs(functions) do
    local scope = {}
    for _, parameter in ipairs(fn.parameters) do scope[parameter.name] = parameter.type end
    arities[fn.name] = #fn.parameters
    check_block(fn.body, scope)
  end
end

local folders = { ["+"] = function(a, b) return a + b end, ["*"] = function(a, b) return a * b end }
local printers = {}
local function show(node, indent) return printers[node.tag](node, indent) end
local function show_all(nodes, separator, indent)
  local parts = {}
  for i, node in ipairs(nodes) do parts[i] = (indent or "") .. show(node, indent) end
  return table.concat(parts, separator)
end
local function show_block(block, indent) return "\n" .. show_all(block, "\n", indent .. "  ") .. "\n" .. indent end
function printers.number(node) return tostring(node.value) end
function printers.variable(node) return node.name end
function printers.negate(node) return "(- " .. show(node.operand) .. ")" end
function printers.call(node) return node.name .. "(" .. show_all(node.arguments, ", ") .. ")" end
function printers.binary(node)
  local left, right, fold = show(node.left), show(node.right), folders[node.operator]
  if fold and tonumber(left) and tonumber(right) then return tostring(fold(tonumber(left), tonumber(right))) end
  return ("(%s %s %s)"):format(left, node.operator, right)
end
function printers.assign(node) return node.name .. " = " .. show(node.value) end
function printers.let(node) return "local " .. printers.assign(node) end
printers["return"] = function(node) return "return " .. show(node.value) end
printers["while"] = function(node, indent)
  return "while " .. show(node.value) .. " do" .. show_block(node.body, indent) .. "end"
end
printers["if"] = function(node, indent)
  local otherwise = node.otherwise and "else" .. show_block(node.otherwise, indent) or ""
  return "if " .. show(node.value) .. " then" .. show_block(node.body, indent) .. otherwise .. "end"
end

local problems, output = {}, {}
for _ = 1, 60 do
  local functions = parse(lex(random_module()))
  check(functions, problems)
  for _, fn in ipairs(functions) do
    table.insert(output, "function " .. fn.name .. "(a, b)" .. show_block(fn.body, "") .. "end")
  end
end
print(#output, #table.concat(output), #problems, problems[#problems], output[#output])
