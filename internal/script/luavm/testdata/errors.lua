local up
for _, f in ipairs{function() return up.x end, function() return none.x end, function() local l; l.x = 1 end, function() return math.a.b end,
  function() none() end, function() math.none() end, function() ("x"):none() end, function() up:m() end, function() local t = {} t[1]() end,
  function() return #up end, function() return -{} end, function() return 1 + "x" end, function() local s = "x" return s * 2 end,
  function() return "a" .. up .. "b" end, function() return {} .. 1 end, function() return {} < {} end, function() return up > 1 end,
  function() return 1 <= "1" end, function() local t = {} t[nil] = 1 end, function() local t = {} t[0/0] = 1 end,
  function() for _ = up, 1 do end end, function() for _ = 1, 2, {} do end end, function() for _ in 5 do end end,
  function() for _ in pairs(up) do end end, function() ipairs() end, function() next({a = 1}, "b") end} do try(f) end

for _, f in ipairs{function() ("x"):rep() end, function() string.rep() end, function() ("%d"):format("x") end, function() ("%d"):format() end,
  function() ("%y"):format(1) end, function() math.floor({}) end, function() table.insert(nil, 1) end, function() table.insert({}, 1, 2, 3) end,
  function() table.concat({1, {}}) end, function() setmetatable({}, 1) end, function() setmetatable(1, {}) end, function() select(0) end,
  function() tostring() end, function() tonumber() end, function() tonumber("1", 99) end, function() string.char(256) end,
  function() unpack({}, 1, 1e6) end, function() ("x"):gsub("x") end, function() ("x"):gsub("x", {x = {}}) end, function() assert() end,
  function() table.sort({1, "a"}) end, function() table.sort({1, 2, 3, 4, 5}, function() return true end) end, function() rawset({}, nil, 1) end,
  function() coroutine.resume(1) end, function() coroutine.create() end, function() math.max() end, function() bit.band("x") end} do try(f) end

try(nil) try({}) try(error) try(error, nil) try(error, 12) try(string.rep) try(assert, nil, nil) try(pcall, pcall, error, "x")

try(function() error(12) end) try(function() error("x", 2) end) try(function() error("x", 9) end) try(function() assert(nil, "m") end)

try(function()
  local t = {}
  return t.a
    .b
end)
try(function()
  none(1,
    2)
end)

show(xpcall(error, function(e) return e.code, 2 end, {code = 7})) show(xpcall(error, function() end)) show((xpcall(error, error)))

local function f() return 1 + f() end
show(xpcall(f, function(e) return e:match "stack overflow" end))
local t = setmetatable({}, {__index = function(t, k) return t[k + 1] + 1 end})
show(select(2, pcall(function() return t[1] end)):match "stack overflow")

local t = {} setmetatable(t, {__index = t, __newindex = t}) try(function() return t.x end) try(function() t.x = 1 end)

local get
try(function() local v = "kept" get = function() return v end error("x") end)
local a, b, c = 1, 2, 3 show(get())

local function inner() return (debug.traceback("m")) end
local t = {outer = function() return (inner()) end}
show(t.outer():match "^.-main chunk", debug.traceback(t) == t, debug.traceback(nil))

local function f() local v = 5 local i = debug.getinfo(1) show(i.currentline, i.short_src, i.what, i.name, i.linedefined, debug.getlocal(1, 1)) end
f() show(debug.getinfo(type).what, debug.getinfo(100), debug.getupvalue(function() return f end, 1))

local log = {}
local mt = {__eq = function() return 1 end, __lt = function(a, b) return a.v < b.v end, __unm = function(a) return -a.v end,
  __newindex = function(_, k, v) log[k] = v end, __tostring = function(a) return "v" .. a.v end, __metatable = "locked", __pow = rawequal}
local a, b = setmetatable({v = 1}, mt), setmetatable({v = 2}, mt)
a.v, a.w, a[1] = 0, 1, 2
show(a == b, a ~= b, a == {}, a < b, a <= b, a >= b, -b, tostring(a), getmetatable(a), log, a ^ a, "2" ^ a) try(setmetatable, a, {})

local p = newproxy(true) getmetatable(p).__len = function() return 3 end show(#p, type(p), getmetatable("").__index == string)

local function f(...) return 1 + f(1, ...) end
for _ = 1, 2 do show(xpcall(f, function(e) return e:match "stack overflow" end)) end

local n = 1 local function f() return n end
debug.setupvalue(f, 1, 2) show(n, f(), debug.getupvalue(f, 2), debug.getupvalue(math.abs, 1), debug.getfenv(type) == _G)
debug.setmetatable(1, {__index = math, __call = function(...) return ... end, __len = function() return 7 end})
show(n:abs(), n(3), #n, getmetatable(2).__index == math) debug.setmetatable(1, nil) try(function() return n.x end)
