-- Builds a small site: renders generated Markdown pages to HTML, and fills a template with each.
local seed = 11
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
local vocabulary = {}
for word in ("the a server reads each file and writes <one> line to its log & cache when asked"):gmatch("%S+") do
  vocabulary[#vocabulary + 1] = word
end
local decorations = { "*%s*", "**%s**", "`%s`", "[%s](/docs/index.html)", "**very *%s* so**", "\\*%s" }
local function sentence(length)
  local words = {}
  for i = 1, length do
    words[i] = vocabulary[random(#vocabulary)]
    if random(7) == 1 then words[i] = decorations[random(#decorations)]:format(words[i]) end
  end
  return table.concat(words, " ")
end
local outlines = {
  "## $", "### $", "$\n$\n$", "$\n$", "- $\n- $\n- $", "1. $\n2. $", "> $\n> $\n>\n> - $", "```lua\n$\n$\n```", "---",
  "| $ | $ |\n|---|---|\n| $ | $ |",
}
local function random_page(number)
  local parts = { ("title: Page %d\nauthor: %s"):format(number, sentence(2)) }
  for i = 2, 14 do parts[i] = outlines[random(#outlines)]:gsub("%$", function() return sentence(2 + random(8)) end) end
  return table.concat(parts, "\n\n")
end

local entities = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;", ['"'] = "&quot;" }
local function escape(text) return (text:gsub('[<>&"]', entities)) end
local function element(name, content) return ("<%s>%s</%s>"):format(name, content, name) end

local inline
local spans = {
  { "^\\(.)()", escape },
  { "^`(.-)`()", function(code) return element("code", escape(code)) end },
  { "^%*%*(.-)%*%*()", function(text) return element("strong", inline(text)) end },
  { "^%*(.-)%*()", function(text) return element("em", inline(text)) end },
  { "^(%b[]%b())()", function(link)
    local text, target = link:match("^%[(.*)%]%((.*)%)$")
    return '<a href="' .. escape(target) .. '">' .. inline(text) .. "</a>"
  end },
  { "^(.)()", escape },
}
function inline(text)
  local out, at = {}, 1
  while true do
    local special = text:find("[\\`*%[]", at)
    out[#out + 1] = escape(text:sub(at, special and special - 1))
    if not special then return table.concat(out) end
    for _, span in ipairs(spans) do
      local content, after = text:match(span[1], special)
      if content then
        out[#out + 1], at = span[2](content), after
        break
      end
    end
  end
end

local Reader = {}
Reader.__index = Reader
function Reader.new(text)
  local lines = {}
  for line in (text .. "\n"):gmatch("(.-)\n") do table.insert(lines, line) end
  return setmetatable({ lines = lines, at = 1 }, Reader)
end
function Reader:take(pattern)
  local line = self.lines[self.at]
  local content = line and line:match(pattern)
  if content then self.at = self.at + 1 end
  return content
end
function Reader:take_all(pattern)
  local taken = {}
  for content in function() return self:take(pattern) end do taken[#taken + 1] = content end
  return taken
end

local render
local function list(name)
  return function(items)
    for i, item in ipairs(items) do items[i] = element("li", inline(item)) end
    return element(name, table.concat(items, "\n"))
  end
end
local function heading(lines, page)
  local marks, title = lines[1]:match("^(#+)%s*(.*)")
  local anchor = title:lower():gsub("%W+", "-"):gsub("^%-", ""):gsub("%-$", "")
  table.insert(page.headings, { anchor = anchor, title = title, level = #marks })
  return ('<h%d id="%s">%s</h%d>'):format(#marks, anchor, inline(title), #marks)
end
local function grid(lines)
  local rows = {}
  for i, line in ipairs(lines) do
    if not line:find("^[-|]+$") then
      local function cell(text) return element(i == 1 and "th" or "td", inline(text)) end
      rows[#rows + 1] = element("tr", (line:gsub("%s*(.-)%s*|", cell)))
    end
  end
  return element("table", table.concat(rows, "\n"))
end
local function fenced(_, _, reader)
  local code = table.concat(reader:take_all("^[^`].*"), "\n")
  reader:take("^```$")
  return element("pre", escape(code))
end
local function quotation(lines, page)
  return element("blockquote", render(Reader.new(table.concat(lines, "\n")), page))
end
local blocks = {
  { "^%s*$", function() return "" end },
  { "^#+ .*", heading },
  { "^```%a+$", fenced },
  { "^%-%-%-$", function() return "<hr>" end },
  { "^%- (.*)", list("ul") },
  { "^%d+%. (.*)", list("ol") },
  { "^> ?(.*)", quotation },
  { "^|(.*)", grid },
  { ".+", function(lines) return element("p", inline(table.concat(lines, " "))) end },
}
function render(reader, page)
  local out = {}
  while reader.at <= #reader.lines do
    for _, block in ipairs(blocks) do
      local lines = reader:take_all(block[1])
      if #lines > 0 then
        out[#out + 1] = block[2](lines, page, reader)
        break
      end
    end
  end
  return table.concat(out)
end

local filters = { escape = escape, inline = inline, upper = string.upper, count = function(items) return #items end }
local function fill(template, values)
  template = template:gsub("{{#(%w+)}}(.-){{/%1}}", function(name, body)
    local parts = {}
    for i, item in ipairs(values[name]) do parts[i] = fill(body, setmetatable(item, { __index = values })) end
    return table.concat(parts)
  end)
  return (template:gsub("{{(%w+)(.-)}}", function(name, pipeline)
    local value = values[name]
    for filter in pipeline:gmatch("|(%w+)") do value = filters[filter](value) end
    return tostring(value)
  end))
end
local layout = [[
<html><head><title>{{title|upper}}</title><meta name="author" content="{{author|escape}}"></head>
<body><nav>{{#headings}}<a class="level{{level}}" href="#{{anchor}}">{{title|inline}}</a>{{/headings}}</nav>
<main>{{body}}</main><footer>{{headings|count}} sections</footer></body></html>]]

local bytes, headings, html = 0, 0, nil
for number = 1, 180 do
  local reader, page = Reader.new(random_page(number)), { headings = {} }
  for _, line in ipairs(reader:take_all("^%a+: .*")) do page[line:match("^%a+")] = line:match(": (.*)") end
  page.body = render(reader, page)
  html = fill(layout, page)
  bytes, headings = bytes + #html, headings + #page.headings
end
print(bytes, headings, html)
