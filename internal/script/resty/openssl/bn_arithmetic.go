package openssl

import (
	"errors"
	"math/big"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
)

// maxPowerBits bounds the modulus and the exponent of mod_exp, whose time grows with the cube.
const maxPowerBits = 8192

var errDivision = errors.New("division by zero")

type operation struct {
	verb     string // for messages
	operands int
	apply    func(z *big.Int, x []*big.Int) error
}

var operations = map[string]operation{
	"add":     {"add", 2, total((*big.Int).Add)},
	"sub":     {"substract", 2, total((*big.Int).Sub)}, //nolint:misspell // as in the original
	"mul":     {"multiply", 2, total((*big.Int).Mul)},
	"div":     {"divide", 2, dividing((*big.Int).Quo)},
	"idiv":    {"divide", 2, dividing((*big.Int).Quo)},
	"mod":     {"mod", 2, dividing((*big.Int).Rem)},
	"sqr":     {"square", 1, square},
	"exp":     {"power", 2, power},
	"pow":     {"power", 2, power},
	"gcd":     {"extract greatest common divisor", 2, total(gcd)},
	"lshift":  {"lshift", 2, shifting((*big.Int).Lsh)},
	"rshift":  {"rshift", 2, shifting((*big.Int).Rsh)},
	"mod_add": {"add", 3, modular(total((*big.Int).Add))},
	"mod_sub": {"sub", 3, modular(total((*big.Int).Sub))},
	"mod_mul": {"mul", 3, modular(total((*big.Int).Mul))},
	"mod_sqr": {"mod_sqr", 2, modular(square)},
	"mod_exp": {"exp", 3, modularPower},
}

func addArithmetic(l *lua.LState, module, metatable *lua.LTable) {
	for name, op := range operations {
		luavm.SetField(module, name, l.NewFunction(func(l *lua.LState) int {
			z, err := op.run(l)
			if err != nil {
				luavm.Raise(l, "bn.%s: %v", name, err)
			}
			return bind.Push(l, ngxutil.NewObject(z, metatable))
		}))
	}
	for _, name := range []string{"add", "sub", "mul", "div", "mod"} {
		luavm.SetField(metatable, "__"+name, luavm.Field(module, name))
	}
	order := func(l *lua.LState) int { return operand(l, 1, "compare").Cmp(operand(l, 2, "compare")) }
	luavm.SetFuncs(l, metatable, bind.Functions{
		"__eq": func(l *lua.LState) int { return bind.Push(l, lua.LBool(order(l) == 0)) },
		"__lt": func(l *lua.LState) int { return bind.Push(l, lua.LBool(order(l) < 0)) },
		"__le": func(l *lua.LState) int { return bind.Push(l, lua.LBool(order(l) <= 0)) },
		"__unm": func(l *lua.LState) int {
			return bind.Push(l, ngxutil.NewObject(new(big.Int).Neg(operand(l, 1, "negate")), metatable))
		},
	})
}

func (op operation) run(l *lua.LState) (*big.Int, error) {
	x := make([]*big.Int, op.operands)
	for i := range x {
		x[i] = operand(l, i+1, op.verb)
	}
	z := new(big.Int)
	err := op.apply(z, x)
	if z.BitLen() > maxNumberBits {
		return nil, errNumberTooLarge
	}
	return z, err
}

func operand(l *lua.LState, n int, verb string) *big.Int {
	if number, ok := l.Get(n).(lua.LNumber); ok {
		return word(number)
	}
	x, ok := ngxutil.ObjectValue[*big.Int](l.Get(n))
	if !ok {
		luavm.Raise(l, "cannot %s a %s to bignum", verb, l.Get(n).Type())
	}
	return x
}

// total adapts an operation that cannot fail.
func total(f func(z, x, y *big.Int) *big.Int) func(*big.Int, []*big.Int) error {
	return func(z *big.Int, x []*big.Int) error {
		f(z, x[0], x[1])
		return nil
	}
}

func dividing(f func(z, x, y *big.Int) *big.Int) func(*big.Int, []*big.Int) error {
	return func(z *big.Int, x []*big.Int) error {
		if x[1].Sign() == 0 {
			return errDivision
		}
		f(z, x[0], x[1])
		return nil
	}
}

// shifting moves the magnitude, and keeps the sign.
func shifting(f func(z, x *big.Int, n uint) *big.Int) func(*big.Int, []*big.Int) error {
	return func(z *big.Int, x []*big.Int) error {
		if x[1].CmpAbs(big.NewInt(maxNumberBits)) > 0 || x[1].Sign() < 0 {
			return errNumberTooLarge
		}
		f(z, z.Abs(x[0]), uint(x[1].Uint64()))
		z.Mul(z, big.NewInt(int64(x[0].Sign())))
		return nil
	}
}

// modular reduces a result by the last operand.
func modular(f func(*big.Int, []*big.Int) error) func(*big.Int, []*big.Int) error {
	return func(z *big.Int, x []*big.Int) error {
		if err := f(z, x); err != nil {
			return err
		}
		return dividing((*big.Int).Mod)(z, []*big.Int{z, x[len(x)-1]})
	}
}

func gcd(z, x, y *big.Int) *big.Int { return z.GCD(nil, nil, x, y) }

func square(z *big.Int, x []*big.Int) error {
	z.Mul(x[0], x[0])
	return nil
}

// power drops the exponent's sign, as OpenSSL does.
func power(z *big.Int, x []*big.Int) error {
	if x[1].BitLen() > 31 || int64(x[0].BitLen()-1)*z.Abs(x[1]).Int64() > maxNumberBits {
		return errNumberTooLarge
	}
	z.Exp(x[0], new(big.Int).Abs(x[1]), nil)
	return nil
}

func modularPower(z *big.Int, x []*big.Int) error {
	if x[2].Sign() == 0 {
		return errDivision
	} else if max(x[1].BitLen(), x[2].BitLen()) > maxPowerBits {
		return errors.New("edge supports an exponent and a modulus of at most 8192 bits")
	}
	z.Exp(x[0], new(big.Int).Abs(x[1]), x[2])
	return nil
}
