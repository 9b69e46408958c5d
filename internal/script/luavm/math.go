package luavm

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openMath() {
	members := functions{
		"random": vm.mathRandom, "log": mathLog,
		"min": fromAll(lesser), "max": fromAll(greater),
		"randomseed": func(l *lua.LState) int {
			vm.random.seed(checkNumber(l, 1))
			return 0
		},
		"modf": func(l *lua.LState) int {
			whole, fraction := math.Modf(checkNumber(l, 1))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return push(l, number(whole), number(fraction))
		},
		"frexp": func(l *lua.LState) int {
			fraction, exponent := math.Frexp(checkNumber(l, 1))
			return push(l, number(fraction), integer(exponent))
		},
		"ldexp": func(l *lua.LState) int { return push(l, number(math.Ldexp(checkNumber(l, 1), checkInt(l, 2)))) },
	}
	quick := shortcuts{"min": onTwoNumbers(lesser), "max": onTwoNumbers(greater)}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x * (180 / math.Pi) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		members[name] = func(l *lua.LState) int { return push(l, number(f(checkNumber(l, 1)))) }
		quick[name] = onNumber(f)
	}
	for name, f := range map[string]func(x, y float64) float64{"atan2": math.Atan2, "fmod": math.Mod, "pow": power} {
		members[name] = func(l *lua.LState) int { return push(l, number(f(checkNumber(l, 1), checkNumber(l, 2)))) }
		quick[name] = onTwoNumbers(f)
	}
	library := vm.library("math", members)
	addShortcuts(library, quick)
	addAll(library, newRecord("pi", lua.LNumber(math.Pi), "huge", lua.LNumber(math.Inf(1))))
	vm.random.seed(rand.Float64())
}

// log10 is exact for powers of ten, as C's is and Go's is not. Scripts count digits with it.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func mathLog(l *lua.LState) int {
	x := checkNumber(l, 1)
	if l.GetTop() == 1 {
		return push(l, number(math.Log(x)))
	}
	return push(l, number(math.Log2(x)*(1/math.Log2(checkNumber(l, 2)))))
}

// lesser and greater give the second number if either is NaN, as LuaJIT does.
func lesser(a, b float64) float64 {
	if a < b {
		return a
	}
	return b
}

func greater(a, b float64) float64 {
	if a > b {
		return a
	}
	return b
}

func fromAll(choose func(best, other float64) float64) lua.LGFunction {
	return func(l *lua.LState) int {
		best := checkNumber(l, 1)
		for n := 2; n <= l.GetTop(); n++ {
			best = choose(best, checkNumber(l, n))
		}
		return push(l, number(best))
	}
}

func (vm *VM) mathRandom(l *lua.LState) int {
	r := vm.random.next()
	switch l.GetTop() {
	case 0:
	case 1:
		r = math.Floor(r*checkNumber(l, 1)) + 1
	default:
		low := checkNumber(l, 1)
		r = math.Floor(r*(checkNumber(l, 2)-low+1)) + low
	}
	return push(l, number(r))
}

// tausworthe is L'Ecuyer's generator of period 2^223, seeded as LuaJIT seeds
// it: a policy that seeds with a user's id keeps that user in the same group.
type tausworthe [4]uint64

var tauswortheParts = [4]struct{ k, q, s uint }{{63, 31, 18}, {58, 19, 28}, {55, 24, 7}, {47, 21, 8}}

func (g *tausworthe) seed(n float64) {
	for i, part := range tauswortheParts {
		n = float64(n*math.Pi) + math.E
		g[i] = math.Float64bits(n)
		if g[i] < 1<<(64-part.k) {
			g[i] += 1 << (64 - part.k)
		}
	}
	for range 10 {
		g.next()
	}
}

func (g *tausworthe) next() float64 {
	var mixed uint64
	for i, part := range tauswortheParts {
		z := g[i]
		g[i] = (z<<part.q^z)>>(part.k-part.s) ^ z>>(64-part.k)<<(64-part.k+part.s)
		mixed ^= g[i]
	}
	return float64(mixed&(1<<52-1)) / (1 << 52)
}
