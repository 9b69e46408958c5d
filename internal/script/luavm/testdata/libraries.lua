for _, s in ipairs{"", " ", "0x", "1e", "1e+", "inf", "nan", "-inf", "infinity", "0x1p4", "1e999", "- 1", "--1", "+-1", "1\0", ".", "0x.1", "1f",
  "\t1\n", "0b11", "1LL", "-0", "１"} do show(s, tonumber(s)) end

show(tonumber("ff", 16), tonumber("0xff", 16), tonumber("-ff", 16), tonumber("z", 36), tonumber("8", 8), tonumber(" 11 ", 2), tonumber(11, 2),
  tonumber("", 16), tonumber("1.5", 16), tonumber("1.5", 10), tonumber("ffffffffff", 16), tonumber({}), tonumber(true))

show(("%5c|%-3c|%#x|%#o|%5.1s|%a|%%|%#.0f|%#g"):format(65, 66, 255, 8, "xyz", 1.5, 1, 1.5), ("%q %q"):format("\0001\r\127\200\t", 1))

show(("%d %d %x %d"):format(2^53, -2^63, -1, 1e100), ("%s %5.2f %f"):format(1e100, 1/0, 0/0), ("%.20f %.30g %.0f"):format(0.1, 0.1, 1e22))

for _, n in ipairs{2^63, 2^64 - 2048, 2^64, 2e19, 2^64 + 2^63, 1e30} do show(("%x %o %u"):format(n, n, n)) end

show(("abc"):sub(2.9), ("abc"):sub("2", "2"), ("abc"):sub(-100, 100), ("abc"):byte(-10, 10)) show(("abc"):byte(0)) show(("a"):rep(2.9), (""):rep(1e9),
  ("abc"):reverse(), string.len(100), string.char(), string.char(0, 255), string.upper(1e100))

show(("a\0b"):find("%z")) show(("a.b"):gsub("%.", "%%")) show(("abc"):find("", 10)) show(("abc"):gsub("b", "%x")) show(("a)"):find("a)"))
show(("x"):rep(300000):match("^(.-)$"):len())

local t = {1, 2, 3} table.insert(t, 5, 5) show(t) t = {1, 2} table.insert(t, 0, 0) show(t) show(table.remove({1}, 0)) show(table.remove({}, 0))
show(table.move({1, 2, 3}, 1, 3, 2), table.move({1, 2, 3}, 2, 3, 1), table.move({1, 2}, 1, 2, 3, {}), table.maxn{[1.5] = 1}, table.getn{1, 2})
show(table.concat({[0] = "a", "b"}, 1, 0), unpack({1, 2}, -1, 1)) table.foreach({a = 1}, show) table.foreachi({5, 6}, show)

local isarray = require "table.isarray"
show(isarray{}, isarray{1, nil, 3}, isarray{[100] = 1}, isarray{[0] = 1}, isarray{[1.5] = 1}, isarray{[-1] = 1}, require "table.isempty"{nil})
show(getmetatable(require "table.clone"(setmetatable({}, {}))), table.clone == require "table.clone")

local t = {} for i = 1, 200 do t[i] = {i * 7 % 5, i} end table.sort(t, function(a, b) return a[1] > b[1] end) show(t)

local queue, head = {}, 1
for tail = 1, 5000 do queue[tail] = tail if tail > 3 then queue[head], head = nil, head + 1 end end show(queue)

for _, seed in ipairs{0, 1, 42, 1700000000.5, -7} do math.randomseed(seed) show(math.random(), math.random(100), math.random(-5, 5)) end

for _, name in ipairs{"abs", "ceil", "floor", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "tanh", "deg", "rad",
  "modf", "frexp"} do for _, x in ipairs{0, -0.5, 0.3, 2, 100, "8", 1/0} do show(name, math[name](x)) end end

for i = -20, 22 do show(math.floor(math.log10(10^i)), 10^i == tonumber("1e" .. i), math.floor(math.log(2^i, 2)), math.floor(math.log(10^i, 10))) end

show(math.min(1, 0/0), math.max(0/0, 1), math.min("2", 3), math.fmod(1, 0), math.fmod(-6, 3), math.pow(2, -1), math.ldexp(1, 4), math.atan2(1, -1))

show(bit.tobit(1.5), bit.tobit(2.5), bit.tobit(-1.5), bit.tobit(2^40 + 3), bit.band("7", 3), bit.ror(1, 1), bit.lshift(1, -1), bit.tohex(1, 0),
  bit.tohex(0x1234, 2), bit.tohex(-1, 12))

show(bit.tobit(0/0), bit.bor(math.fmod(1, 0), 2), bit.bor(tonumber "nan", 2, 4), bit.tobit(1/0))

for _, time in ipairs{0, 951782400, 1704067199, 1735603200} do
  show(os.date("!%a %A %b %B %c %C %d %D %e %F %g %G %h %H %I %j %k %l %m %M %n %p %P %r %R %S %t %T %u %U %V %w %W %x %X %y %Y %z %Z", time))
  show(os.date("!%-d %_m %^b %Ey %Q %", time), os.date("!*t", time), os.date(nil, time), os.date("", time))
end

show(os.time{year = 2024, month = 14, day = -3, hour = "1", sec = 100}, os.difftime(5, 3), os.getenv "NO_SUCH_NAME", type(os.clock())) try(os.time, {})

local f = io.open("f", "w") show(io.type(f), f:write("one\r\n", 0.1 + 0.2, " 0x10 z\n\nlast")) show(f:read()) show(f:close(), io.type(f), tostring(f))
try(f.read, f) f = io.open("f", "rb") show(f:read("*l", "*n", "n", "*n")) show(f:read "*L", f:read(0), f:read(2), f:seek(), f:read "*a")
show(f:read "*a", f:read(0), f:read(), f:seek("set", 1), f:read(1e6), f:seek "end") show(f:write "x") f:close()
for line in io.lines "f" do show(line) end

local f = io.open("f", "w+") f:write "abcdef" f:seek "set" f:read(2) f:seek "cur" f:write "X" f:seek "set" show(f:read "*a") f:close()
f = io.open("f", "a") f:write "!" f:close() for a, b in io.open "f":lines(2, 1) do show(a, b) end
show(os.rename("f", "g")) show(os.remove "g") show(os.remove "g") show(io.open "g") show(io.open("g", "z")) try(function() io.lines "g" end)
show(io.type(1), io.type(io.tmpfile()), io.stdout:close())

local p = io.popen "echo one; echo two" show(p:read "*a", p:close()) show(os.execute "exit 3", os.execute())
p = io.popen("cat > piped", "w") p:write "return ..., 2" p:close() show(dofile "piped") show(loadfile "piped"(1)) show(loadfile "none")

local pieces, i = {"return ", 1, "+ 2"}, 0 show(load(function() i = i + 1 return pieces[i] end)()) show(load(function() error("x", 0) end))
show(load("return 1", "x", "b")) local function f() return v end show(setfenv(f, {v = 1})(), getfenv(f), getfenv(0) == _G, getfenv(type) == _G)

package.preload.m1 = function(...) return {...} end package.preload.m2 = function() end
package.preload["m.old"] = loadstring "module(..., package.seeall) function f() return type(_M), _NAME, _PACKAGE end"
show(require "m1", require "m1" == package.loaded.m1, require "m2", require "m.old".f()) show(package.searchpath("a.b", "?.x;y/?"))
package.preload.m3 = function() return (require "m3") end try(require, "m3") show(select(2, pcall(require, "m4")):match "^.-%]")

show(require "bit" == bit, require "jit" == jit, require "_G" == _G, jit.version_num, rawlen, collectgarbage(),
  type(collectgarbage "count"), select(-2, 1, 2, 3)) show(select(5, 1)) show(next({}), rawequal("a", "a"), rawget({5}, 1))
