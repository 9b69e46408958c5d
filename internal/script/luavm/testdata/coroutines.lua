local co
co = coroutine.create(function(...)
  show(coroutine.status(co), coroutine.running() == co, coroutine.isyieldable(), coroutine.resume(co))
  coroutine.wrap(function() show(coroutine.status(co), (coroutine.resume(co))) end)()
  return coroutine.yield(...)
end)
show(coroutine.status(co), coroutine.resume(co, 1, nil)) show(coroutine.resume(co, nil, 2, nil)) show(coroutine.resume(co))

local f = coroutine.wrap(function() error("x") end) try(function() f() end) try(function() f() end)
try(coroutine.wrap(function() error({1}) end))

local t = setmetatable({}, {__index = function(_, k) return coroutine.yield(k) end, __add = function() return coroutine.yield "add" end})
local f = coroutine.wrap(function() for v in function() return coroutine.yield "next" end do show(t.k, t + v) end return "end" end)
show(f(), f(1), f(2), f(3), f(nil))

local function walk(n) if n > 0 then walk(n - 1) coroutine.yield(n) walk(n - 1) end end
for n in coroutine.wrap(function() walk(4) end) do show(n) end

local co = coroutine.create(function() local v = 1 coroutine.yield(function() v = v + 1 return v end) show(v) none() end)
local _, bump = coroutine.resume(co) bump() show(coroutine.resume(co)) show(bump(), debug.traceback(co):match "chunk:1")

try(coroutine.yield) show(type(coroutine.create(type)), coroutine.wrap(math.max)(1, 2))

local function deep(n) if n == 0 then coroutine.yield() return 0 end return 1 + deep(n - 1) end
local count, get = 0
local co = coroutine.wrap(function() local own = 1 get = function() own = own + 1 return own end deep(300) return own end)
co() show(get(), get(), co(), get())
local function bump() count = count + 1 return count end
local function far(n) if n == 0 then return bump() end return (far(n - 1)) end
show(far(3000), count, setmetatable({}, {__index = function() return far(6000) end}).x, count)

for _, f in ipairs{pairs, ipairs, next, string.byte, select} do
  for _, first in ipairs{{7}, "abc", 1} do
    show((pcall(coroutine.wrap(function(...) return f(...) end), first)))
    show((pcall(coroutine.wrap(function(...) return f(...) end), first, 1, 3)))
  end
end
