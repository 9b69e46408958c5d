package luavm

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"
)

// toBits rounds to a whole number, and takes its low 32 bits: the sum leaves them at the end of the mantissa.
func toBits(n float64) uint32 {
	if math.IsNaN(n) { // Go's has a low bit set, and LuaJIT's none
		return 0
	}
	return uint32(math.Float64bits(n + (1<<52 + 1<<51)))
}

func checkBits(l *lua.LState, n int) uint32 { return toBits(checkNumber(l, n)) }

func pushBits(l *lua.LState, x uint32) int { return push(l, integer(int(int32(x)))) }

// onBits is the shortcut for a function of two operands.
func onBits(f func(x, y uint32) uint32) shortcut {
	return func(call []value) int {
		if len(call) != 3 || !call[1].isNumber() || !call[2].isNumber() {
			return declined
		}
		return oneNumber(call, float64(int32(f(toBits(call[1].number()), toBits(call[2].number())))))
	}
}

func (vm *VM) openBit() {
	members := functions{"tohex": toHex}
	quick := shortcuts{}
	for name, change := range map[string]func(uint32) uint32{
		"tobit": func(x uint32) uint32 { return x },
		"bnot":  func(x uint32) uint32 { return ^x },
		"bswap": bits.ReverseBytes32,
	} {
		members[name] = func(l *lua.LState) int { return pushBits(l, change(checkBits(l, 1))) }
		quick[name] = onNumber(func(n float64) float64 { return float64(int32(change(toBits(n)))) })
	}
	for name, combine := range map[string]func(x, y uint32) uint32{
		"band": func(x, y uint32) uint32 { return x & y },
		"bor":  func(x, y uint32) uint32 { return x | y },
		"bxor": func(x, y uint32) uint32 { return x ^ y },
	} {
		members[name] = func(l *lua.LState) int {
			x := checkBits(l, 1)
			for n := 2; n <= l.GetTop(); n++ {
				x = combine(x, checkBits(l, n))
			}
			return pushBits(l, x)
		}
		quick[name] = onBits(combine)
	}
	for name, shift := range map[string]func(x, by uint32) uint32{
		"lshift":  func(x, by uint32) uint32 { return x << (by % 32) },
		"rshift":  func(x, by uint32) uint32 { return x >> (by % 32) },
		"arshift": func(x, by uint32) uint32 { return uint32(int32(x) >> (by % 32)) },
		"rol":     func(x, by uint32) uint32 { return bits.RotateLeft32(x, int(by%32)) },
		"ror":     func(x, by uint32) uint32 { return bits.RotateLeft32(x, -int(by%32)) },
	} {
		members[name] = func(l *lua.LState) int { return pushBits(l, shift(checkBits(l, 1), checkBits(l, 2))) }
		quick[name] = onBits(shift)
	}
	addShortcuts(vm.library("bit", members), quick)
}

func toHex(l *lua.LState) int {
	const widest = 254
	x := checkBits(l, 1)
	width := int(int32(optional(l, 2, checkBits, 8)))
	format := "%0*x"
	if width < 0 {
		width = -width
		format = "%0*X"
	}
	width = min(width, widest)
	digits := fmt.Sprintf(format, width, x)
	return push(l, lua.LString(digits[len(digits)-width:]))
}
