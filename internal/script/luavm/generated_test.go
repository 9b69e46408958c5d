package luavm

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var (
	programs = flag.Int("programs", 1000, "how many generated programs to compare with LuaJIT")
	seed     = flag.Uint64("seed", 1, "of the generated programs")
)

// grammar lists the forms of each symbol. In a form, $ and a capital is a symbol.
type grammar map[byte][]string

// expand picks forms at random; below depth 0, only among the first three, which must lead to an end.
func (g grammar) expand(random *rand.Rand, form string, depth int) string {
	var text strings.Builder
	for i := 0; i < len(form); i++ {
		if form[i] != '$' || i+1 == len(form) || g[form[i+1]] == nil {
			text.WriteByte(form[i])
			continue
		}
		i++
		forms := g[form[i]]
		if depth <= 0 && strings.Contains(strings.Join(forms, ""), "$") {
			forms = forms[:3]
		}
		text.WriteString(g.expand(random, forms[random.IntN(len(forms))], depth-1))
	}
	return text.String()
}

func (g grammar) compare(t *testing.T, count, depth int, form string) {
	t.Helper()
	chunks := make([]string, count)
	for i := range chunks {
		chunks[i] = g.expand(rand.New(rand.NewPCG(*seed, uint64(i))), form, depth)
	}
	compareWithLuaJIT(t, chunks)
}

func words(text string) []string { return strings.Fields(text) }

// The variables a, b and c hold anything, x, y and z numbers. Programs mostly run to their end.
var programGrammar = grammar{
	'V': words(`a b c a b c g t.p t.q t[1] t[2] o.w`),
	'L': words(`a b c`),
	'X': words(`x y z`),
	'K': words(`nil true false 0 1 2 7 0.1 1e15 "" "s" "10" "0x10" 'b\x41'`),
	'D': words(`0 1 2 3 5 0.5 1.25 100 1e9 0x10 010`),
	'O': words(`+ - * / % + - *`),
	'C': words(`< <= > >= == ~=`),
	'N': {
		`$X`, `$D`, `$X`, `$N $O $N`, `($N $O $N)`, `- $N`, `#$T`, `bump()`, `(o $O $N)`, `select("#", $M)`,
		`("3" $O $N)`,
		`($E and $N or $N)`, `math.floor($N)`, `$X ^ 2`, `#list`, `count($M)`,
	},
	'T': {
		`"s"`, `"ab"`, `type($L)`, `($T .. $N .. $T)`, `($N .. "")`, `tostring($N)`, `($T):upper()`, `(o .. $T)`,
		`($T):sub(2)`,
	},
	'E': {
		`$V`, `$K`, `$L`, `$N`, `$T`, `$E and $E`, `$E or $E`, `($E and $E)`, `($E or $E)`, `not $V`,
		`not ($E)`, `$N $C $N`,
		`$T $C $T`, `($E) == ($E)`, `$V ~= $K`, `($F)`, `$F`, `{$M}`, `{$E, k = $F}`, `{[$D + 50] = $E; $M}`, `(...)`,
		`o.missing`,
		`function() return $L end`,
	},
	'F': {
		`none()`, `two()`, `swap()`, `id($M)`, `o:method($M)`, `o($M)`, `select(2, 0, $M)`, `unpack({$M}, 1, 2)`,
		`(function(a, ...) $B return $M end)($M)`, `pcall(function(...) $B return $M end, $M)`, `tail(3, $M)`,
		`xpcall(function(...) $B error($K) end, id)`,
	},
	'M': {`$E`, `$E, $E`, `...`, `$E, $F`, `$F, $E`, `$E, ...`, `$F`, `$E, $E, $E`},
	'B': {`$S`, "$S\n$S", `$S`, "$S\n$S\n$S"},
	'S': {
		`$V = $E;`, `show($M);`, `$V, $V = $M;`, `$L, $L = $L, $L;`, `$V, $X, $V = $E, $N, $M;`, `$X = $N;`,
		`$X, $X = $N, $N;`,
		`local $L = $E;`, `local $L, $L = $M;`, `local $L;`, `local $X = $N;`, `show($F);`, `$L = $E;`,
		`keep(function(...) $X = $X + 1 return $L, $X end);`, `keep(function(...) $S return $M end);`,
		`if $E then $B end`, `if $E then $B elseif $E then $B else $B end`, `do $B end`,
		`for x = 1, $R do $Y end`, `for y = $R, "1", -1 do $Y end`, `for z = 0, 1, 0.5 do $Y end`,
		`for x, a in ipairs({$K, $K}) do $Y end`, `for b, c in next, {k = $E} do $Y end`,
		`for z, a in upto, $R, 0 do $Y end`,
		`do local n = 0 while n < 2 and ($E or n < 1) do n = n + 1; $Y end end`,
		`do local n = 0 repeat n = n + 1; local done = n > 1; $B keep(function() return done end) until done or $E end`,
		`do local n = 0 ::again:: local c = n; keep(function() return c end); n = n + 1 if n < 2 then goto again end end`,
		`do do $B if $E then goto out end $B end ::out:: end`,
		`do local function f(a, ...) $B return $M end show(f($M)) end`,
		`do local id = function(...) return 1, id(...) end show(id($M)) end`,
		`for b in coroutine.wrap(function(...) $B coroutine.yield($N) pcall(coroutine.yield, $T) $B end) do $Y end`,
		`do local co = coroutine.create(function(...) $B show(coroutine.yield($M)) $Z end) ` +
			`show(coroutine.resume(co, $M)) $S show(coroutine.resume(co, $M)) show(coroutine.status(co)) end`,
		`try(function(...) $B $Z end, $M);`, `list[#list + 1] = $N;`, `show(table.remove(list));`,
		`x, list[x] = 1, nil; x, t[x] = 2, $E; t[x], x = $E, 1;`,
	},
	'Y': { // a loop's body
		`$B`, `$S if $E then break end $S`, `do $S if $E then goto continue end $S end ::continue::`,
		`local b = $E; keep(function() return b, x end); if $E then local c = $E; keep(function() return c end); break end`,
	},
	'Z': { // what may fail
		`error($K)`, `return $V + $V`, `return $V.k.k`, `return $T .. $V`, `return $V < $V`, `return -$V`, `($L)()`,
		`$V.k.k = 1`,
		`assert($V, "m")`, `error("up", 2)`, `for i = 1, $V do break end`, `($T):none()`,
	},
	'R': words(`0 1 2 3`),
}

const programForm = `local a, b, c, x, y, z, t, list, kept = 1, "b", nil, 1, 2, 3, {p = 1}, {}, {}
local function id(...) return ... end
local function none() end
local function two() return "one", 2 end
local function count(...) return select("#", ...) end
local function swap() a, b = b, a return a end
local function bump() z = z + 1 return z end
local function upto(n, i) if i < n then return i + 1, "at" end end
local function tail(n, ...) if n == 0 then return ... end return tail(n - 1, n, ...) end
local function keep(f) if #kept < 20 then kept[#kept + 1] = f end end
local function second(_, n) return n end
local o = setmetatable({method = function(self, ...) return type(self), ... end}, {__index = second, __call = second,
  __add = second, __sub = second, __mul = second, __div = second, __mod = second, __concat = second})
$S
$S
$S
show(a, b, c, g, x, y, z, t, list)
for i = 1, #kept do try(kept[i]) end`

func TestGeneratedProgramsRunAsInLuaJIT(t *testing.T) {
	programGrammar.compare(t, *programs, 5, programForm)
}

func TestGeneratedPatternsMatchAsInLuaJIT(t *testing.T) {
	grammar{
		'C': words(`a b . %a %d %s %S %w %p %W [ab] [^a] [a-c1] [%d-] [c-a] [%s-~] [!-z] []a] %. %( - ] ^ $ [ %`),
		'Q': {"", "", "", "*", "+", "-", "?"},
		'P': {
			`$C$Q`, `a$Q`, `.$Q`, `$P$P`, `$P$P$P`, `($P)`, `($P)$P`, `()$P`, `%b()`, `%f[%w]$P`, `($P)%1`,
			`^$P`, `$P$`,
		},
		'S': {"a", "b", "", "$S$S", "$S$S$S", "$S $S", "($S)$S", "1$S", "$S.-$S", "c]$S"},
		'I': words(`nil 1 2 -2 0 50`),
		'R': words(`"<%0>" "%1%%" "%2" {a=1,b=false} string.upper 7`),
	}.compare(t, 3000, 3, `local s, p = "$S$S", "$P"
try(string.find, s, p, $I) try(string.match, s, p, $I) try(string.gsub, s, p, $R, $I)
try(function() for a, b in s:gmatch(p) do show(a, b) end end)`)
}

func TestGeneratedNumbersPrintAsInLuaJIT(t *testing.T) {
	var digits []string
	for i := range 10 {
		digits = append(digits, fmt.Sprint(i))
	}
	grammar{
		'D': digits,
		'N': {
			`$D`, `$D$D.$D$D5`, `$D$D$D / 8`, `-($N)`, `$D.$D$De$D`, `$De-$D$D`, `$D$D / $D`, `2^4$D + $D / 4`,
			`$D$D$D$D$D$D5`, `$De1$D + 5`,
		},
		'F': {"", "", "", "-", "+", " ", "0", "+0"},
		'W': {"", "", "1", "8", "20"},
		'P': {"", "", ".0", ".1", ".2", ".3", ".14", ".17"},
		'V': words(`d i f f e g g E G s x X o u`),
	}.compare(t, 3000, 2, `local n = $N show(n, n .. "", tonumber(n .. ""), ("%$F$W$P$V|%$F$W$P$V"):format(n, n))`)
}

func TestGeneratedTablesKeepWhatLuaJITsDo(t *testing.T) {
	grammar{
		'K': words(`1 2 3 4 5 6 7 0 -1 1.5 900001 "a" "b" true`),
		'I': words(`1 2 3`),
		'S': {
			`t[$K] = $K`, `t[$K] = nil`, `table.insert(list, $I * 7 % 5)`,
			`$S $S $S`, `$S $S $S $S`, `show(t[$K])`, `show(table.remove(list, $I))`,
			`table.insert(list, math.min($I, #list + 1), $I)`,
			`for k in pairs(t) do if k ~= $K then t[k] = nil end end`,
			`for i = 40, $I, -1 do t[i] = i end`, `t = require "table.clone"(t)`,
			`t = {$K, nil, [5] = 0, $K, [4] = $K}`,
			`for i = 1, 30 do t["k" .. i] = i t["k" .. i - 1] = nil end`,
		},
	}.compare(t, 1000, 3, `local t, list = {}, {} $S $S $S $S $S $S
local n = #t show(t, list, #list, require "table.nkeys"(t), (n == 0 or t[n] ~= nil) and t[n + 1] == nil)
for i, v in ipairs(list) do list[i] = {v, i} end
table.sort(list, function(a, b) return a[1] < b[1] end) show(list)`)
}

// Each place in the code is run twice, with a change in between to what it may have remembered.
func TestGeneratedLookupsFollowChangesAsInLuaJIT(t *testing.T) {
	grammar{
		'O': words(`object object class base meta env`),
		'F': {`.m`, `.n`, `["m"]`, `[("m"):rep(1)]`, `[("xn"):sub(2) .. ""]`, `[long .. ""]`, `.a_long_name`},
		'V': words(`nil nil false 1 one two`),
		'S': {
			`$O$F = $V;`, `rawset($O, "m", $V);`, `$O$F = nil;`, `$S $S`, `$S $S $S`,
			`setmetatable(object, nil);`, `setmetatable(object, meta);`, `setmetatable(class, {__index = base});`,
			`meta.__index = class;`, `meta.__index = base;`, `meta.__index = nil;`, `meta.__index = two;`,
			`meta.__newindex = base;`, `meta.__newindex = nil;`, `require "table.clear"($O);`,
			`for i = 1, 20 do object["k" .. i] = i object["k" .. i - 1] = nil end`, `for i = 1, 9 do class[-i] = i end`,
			`for k in next, class do class[k] = nil end`, `object = require "table.clone"(object);`,
			`strings.byte = $V;`, `strings.byte = string.len;`, `strings = class;`, `type = $V;`,
			`pairs = ipairs;`, `look();`,
		},
	}.compare(t, *programs, 3, `local function one() return 1 end local function two() return 2 end
local long, base, class, env = "a_long_name", {m = two}, {m = one, n = 3}, getfenv(1)
local meta = {__index = class}
local object, stringMeta, strings = setmetatable({}, meta), getmetatable "", {byte = string.byte}
local function try(f)
  stringMeta.__index = strings local ok, v = pcall(f) stringMeta.__index = string show(ok, v)
end
local function look()
  try(function() return object:m() end) try(function() return object.n end)
  try(function() return object.a_long_name end)
  try(function() return m end) try(function() return ("ab"):byte(2) end) try(function() return type(1) end)
  try(function() for k in pairs{k = 1} do return k end end) try(function() object.n = object.n end)
end
look() $S look() $S look() show(object, class, base)`)
}

func TestGeneratedCallsOfBuiltinsGiveWhatLuaJITsDo(t *testing.T) {
	grammar{
		'N': words(`0 1 2 3 -1 -2 5 31 33 255 0.5 -2.5 1e9 -0.0 2^31 2^40+1 "2"`),
		'A': {`$N`, `$N`, `$N`, `nil`, `"abc"`, `{}`, `true`},
		'S': words(`"" "a" "hello" "hello" 1234 nil`),
		'I': words(`0 1 2 3 4 7 -1 -3 -9 2.5 "2" nil`),
		'B': words(`bit.band bit.bor bit.bxor bit.lshift bit.rshift bit.arshift bit.rol bit.ror math.min math.max`),
		'U': words(`bit.bnot bit.tobit bit.bswap math.floor math.ceil math.abs type`),
		'W': words(`1 2 3 -1 9 "#"`),
		'C': {
			`$B($A, $A)`, `$U($A)`, `string.byte($S, $I)`, `$B($N, $N, $N)`, `$B($N, id($N))`, `string.byte($S)`,
			`string.byte($S, $I, $I)`, `string.sub($S, $I)`, `string.sub($S, $I, $I)`, `string.len($S)`,
			`select($W, $A, $A)`, `select($W, ...)`, `tonumber($A)`, `next({$N})`, `next({$N, 7}, 1)`, `next({}, nil)`,
			`select(2, ipairs(id{}))`, `select(2, pairs{})`, `setmetatable({}, {})`,
		},
	}.compare(t, 3*(*programs), 2, `local function id(...) return ... end
try(function(...) local a, b, c = $C show(a, b, c) show($C) show(($C)) end, 1, nil)
local tail = {pcall(function(...) return $C end, 1, nil)} show(tail[1] and tail)`)
}

func TestGeneratedArithmeticGivesWhatLuaJITsDoes(t *testing.T) {
	grammar{
		'K': words(`0 1 2 3 -1 -7 0.5 5.25 62 63 1e308 2^53 1000003 "3"`),
		'V': words(`x y inf -inf nan zero -zero`),
		'A': words(`$V $K $V`),
		'O': words(`+ - * / % % %`),
		'C': words(`< <= > >= == ~=`),
	}.compare(t, 3*(*programs), 2, `local x, y, inf, zero = $K, $K, math.huge, 0 local nan = inf - inf
try(function() local n = $V $O $A return n, 1 / n, n == n, 2 ^ math.floor(x % 70) end)
try(function() return $A $C $V, not ($V $C $A) end)
try(function() local t = {} t[$V] = 1 return t[0], t[$V] end)`)
}
