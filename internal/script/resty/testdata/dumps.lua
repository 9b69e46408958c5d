local show = require("support").show

local function copy(f) return assert(loadstring(string.dump(f))) end
local outer, object = 5, {}
function object:method(a, ...) return self, a, ... end
function object:bare( --[[ ) ]] ) return self end
show(copy(function(a, b) return a + b end)(1, 2), copy(object.bare)("me"), copy(copy(object.method))(1, 2, 3))
show(copy(loadstring("local a = ... return a, 'end' -- last"))(7))

local counter = copy(function() outer = (outer or 0) + 1 return function() return outer end end)
show(counter()(), counter()(), outer, rawget(_G, "outer"))
show(debug.setupvalue(counter, 1, 10), counter()())

local dumped = string.dump(loadstring("\nreturn function()\n error('here') end", "=file")())
show(dumped:byte(), pcall(loadstring(dumped)))
show(load(dumped, "x", "t"))
show(load(string.dump(function() return name end, true), "x", "b", {name = "env"})())
show(pcall(string.dump, string.rep))
show((loadstring(dumped:sub(1, 9))), (loadstring(dumped:sub(1, -5))))
