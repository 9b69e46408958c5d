package luavm

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"
)

// checkBits rounds to a whole number, and takes its low 32 bits: the sum leaves them at the end of the mantissa.
func checkBits(l *lua.LState, n int) uint32 {
	return uint32(math.Float64bits(checkNumber(l, n) + (1<<52 + 1<<51)))
}

func pushBits(l *lua.LState, x uint32) int { return push(l, integer(int(int32(x)))) }

func (vm *VM) openBit() {
	members := functions{
		"tohex": toHex,
		"tobit": func(l *lua.LState) int { return pushBits(l, checkBits(l, 1)) },
		"bnot":  func(l *lua.LState) int { return pushBits(l, ^checkBits(l, 1)) },
		"bswap": func(l *lua.LState) int { return pushBits(l, bits.ReverseBytes32(checkBits(l, 1))) },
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
	}
	for name, shift := range map[string]func(x uint32, by int) uint32{
		"lshift":  func(x uint32, by int) uint32 { return x << by },
		"rshift":  func(x uint32, by int) uint32 { return x >> by },
		"arshift": func(x uint32, by int) uint32 { return uint32(int32(x) >> by) },
		"rol":     bits.RotateLeft32,
		"ror":     func(x uint32, by int) uint32 { return bits.RotateLeft32(x, -by) },
	} {
		members[name] = func(l *lua.LState) int { return pushBits(l, shift(checkBits(l, 1), int(checkBits(l, 2)%32))) }
	}
	vm.library("bit", members)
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
