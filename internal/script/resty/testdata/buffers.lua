local support, buffer = require "support", require "string.buffer"
local show, hex, bytes = support.show, support.hex, support.bytes

local b = buffer.new(16)
show(type(b), getmetatable(b), #b, b:put("a", 1.5, setmetatable({}, {__tostring = function() return "T" end})))
show(b:putf("%03d|%s", 7, "x"):put(buffer.new():set("in")), #b, b .. "!", 1 .. b)
show(b:get(1, 0, 3))
show(b:skip(1):tostring(), b:get(), b:get(5), #b:put("x"):reset(), #b:put("y"):free())
show((pcall(b.put, b, nil)), (pcall(b.put, b, {})), (pcall(b.put, b, b)), (pcall(b.get, b, -1)))

for _, value in ipairs({true, false, ngx.null, 0, -1.5, 2 ^ 53, "", "text", {}, {1, "a"}, {k = {}}, {true, k = "v"}}) do
    local encoded = buffer.encode(value)
    show(hex(encoded), buffer.encode(buffer.decode(encoded)) == encoded)
end
for _, length in ipairs({191, 192, 447, 448, 8127, 8128, 70000}) do
    local encoded = buffer.encode(("x"):rep(length))
    show(hex(encoded:sub(1, 6)), #buffer.decode(encoded))
end
local t = buffer.decode(buffer.encode({1, nil, 3, [0] = "zero", [1.5] = 0.1, [true] = false, [1e6] = 1}))
show(t[0], t[1], t[2], t[3], t[1.5], t[true], t[1e6], #buffer.decode(bytes("0c04020002")))
show(buffer.decode(bytes("06feffffff")), buffer.decode(bytes("0a022161" .. "2162"))[0], buffer.decode("\0"))

local class = {}
local options = {dict = {false, "name"}, metatable = {{}, class}}
b = buffer.new(options):encode(setmetatable({name = "name"}, class)):encode(2)
show(hex(b:tostring()))
t = b:decode()
show(t.name, getmetatable(t) == class, b:decode(), #b)
show(pcall(b.decode, b:set("\34a")))
show(b:put("b"):decode())

for _, bad in ipairs({"", "07", "0101", "13", "0cff00000100", "09ff00000100", "ffffffff7f", "0f00", "0e0008", "09010001",
    "0902216101216102", "090107000000000000f8ff01", ("0c02"):rep(101) .. "00"}) do
    show(pcall(buffer.decode, bytes(bad)))
end
t.name = t
show(pcall(buffer.encode, t))
show(pcall(buffer.encode, {show}))
