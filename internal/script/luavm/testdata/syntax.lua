for _, s in ipairs{"x =", "x = = 1", "if x then", "if x then\n\n", "for i = 1 do end", "for i do end", "f(", "x = {1,\n2", "x.1 = 2",
  "return 1 2", "local 1", "x", "f() = 1", "function f(a,) end", "function f() return ... end", "a:b"} do show(loadstring(s, "=s")) end

for _, s in ipairs{"x = 'a", "x = 'a\n'", "x = [[a", "--[[a", "x = '\\d'", "x = '\\256'", "x = '\\xZ1'", "x = 1e", "x = 0x", "x = 1..2",
  "x = 3a", "x = @", "x = '\\u{110000}'"} do show(loadstring(s, "=s")) end

for _, s in ipairs{"goto a", "::a:: ::a::", "goto a; local x; ::a:: x = 1", "do goto a; local x; ::a:: end"} do show(loadstring(s, "=s")) end

show(select(2, loadstring("x = =")), select(2, loadstring("\nx = =")), select(2, loadstring("x = = " .. ("y"):rep(80))))

show(0x.8p1, 0xA.8, 1E2, .5, 5., 0010, 0xffffffffffffffff, 1e400, 0b101, "\u{4e2d}\z
  \65\x41\
", [==[
a]]b]==], #"\0001")

local t = {goto = 1} t.goto = t.goto + 1 local 库存 = 3 show(t.goto, 库存)

show(loadstring("\239\187\191#!/bin/lua\r\nlocal s = [[a\r\nb]] -- 注释\r\n\r\nreturn s, debug.getinfo(1).currentline")())

show(2^3^2, -2^2, not 1 == 2, 1 .. 2 .. 3, 1 + 2 .. 3, -3 % 5, 5 % -0, 1 / (0 * -1), 5 % math.huge, "a" < "B", "a\0b" < "a\0c")

for _, n in ipairs{15, 16, 17, 49, 50, 51, 100, 600} do
  local t = loadstring("local function f() return 7, 8 end return {" .. ("1,"):rep(n) .. "k = f(), f()}")()
  show(#t, t[1], t[n + 1], t[n + 2], t.k)
end

local parts = {} for i = 1, 700 do parts[i] = ("t.k%d = %d.5"):format(i, i) end
show(loadstring("local t = {} " .. table.concat(parts, " ") .. " function t:last() return self.k700 + 0.25 end return t:last(), t.k1 == 1.5")())

local function loop(n) if n == 0 then return "done" end return loop(n - 1) end show(loop(100000))

for i = 1, 3 do local j = i; i = 10 show(j) end for i = 1, 0 do show(i) end for i = 0.1, 0.35, 0.1 do show(i) end

show(#{unpack({1, nil, 3}, 1, 3)}, #{nil, nil, 3}, #{1, 2, nil}, #{nil}, #{n = 1}, #{nil, "err"}, #{1, nil, 3, nil}, #{[1] = 1, [2] = 2})

local function id(...) return ... end
for n = 1, 6 do for holes = 0, 2^n - 1 do
  local items = {} for i = 1, n do items[i] = bit.band(holes, 2^(i - 1)) == 0 and "a" or "b" end
  show(loadstring((("local id, a, b = ... return #{L}, #{id(L)}, #{a, id(L)}"):gsub("L", table.concat(items, ","))), "=s")(id, 1))
end end
