package openssl

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

// maxNumberBits bounds the time of an operation, which cannot be stopped.
const maxNumberBits = 1 << 16

// binaryBase is what bn.new calls big-endian bytes.
const binaryBase = 2

var errNumberTooLarge = fmt.Errorf("edge supports numbers of at most %d bits", maxNumberBits)

// leadingDigits is by base. OpenSSL ignores what follows them.
var leadingDigits = map[int]*regexp.Regexp{
	10: regexp.MustCompile(`^-?[0-9]+`), 16: regexp.MustCompile(`^-?[0-9a-fA-F]+`),
}

func openBigNumber(h bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "bn", map[string]func(*big.Int, *lua.LState) int{
		"set": setNumber, "to_binary": toBinary, "to_hex": toHex, "to_number": toNumber, "tonumber": toNumber,
		"is_prime": isPrime,
		"to_dec":   func(n *big.Int, l *lua.LState) int { return bind.Push(l, lua.LString(n.String())) },
		"is_zero":  func(n *big.Int, l *lua.LState) int { return bind.Push(l, lua.LBool(n.Sign() == 0)) },
		"is_one":   func(n *big.Int, l *lua.LState) int { return bind.Push(l, lua.LBool(n.Cmp(big.NewInt(1)) == 0)) },
		"is_odd":   func(n *big.Int, l *lua.LState) int { return bind.Push(l, lua.LBool(n.Bit(0) == 1)) },
		"is_word": func(n *big.Int, l *lua.LState) int {
			return bind.Push(l, lua.LBool(n.Cmp(operand(l, 2, "compare")) == 0))
		},
	})
	luavm.SetField(metatable, "__tostring", luavm.Field(module, "to_dec"))
	addArithmetic(l, module, metatable)
	refuse(l, module, "bn", "dup to_mpi from_mpi")
	for name, base := range map[string]int{"from_binary": binaryBase, "from_dec": 10, "from_hex": 16} {
		luavm.SetField(module, name, l.NewFunction(func(l *lua.LState) int {
			if l.Get(1).Type() != lua.LTString {
				return bind.Fail(l, "bn."+name+": expect a string at #1")
			}
			n, err := parseNumber(l.Get(1), base)
			return pushNumber(l, "bn."+name, n, err)
		}))
	}
	return luavm.SetFuncs(l, module, bind.Functions{
		"new": func(l *lua.LState) int {
			n, err := parseNumber(l.Get(1), class.Int(bind.OptNumber(l, 2, 10)))
			return pushNumber(l, "bn.new", n, err)
		},
		"generate_prime": func(l *lua.LState) int {
			n, err := keys.GeneratePrime(class.Int(bind.CheckNumber(l, 1)), l.ToBool(2), timeCheck(h.VM(), l))
			return pushNumber(l, "bn.generate_prime", n, err)
		},
	})
}

func pushNumber(l *lua.LState, function string, n *big.Int, err error) int {
	if err != nil {
		return fail(l, function, err)
	}
	return succeed(l, newObject(l, "bn", n))
}

func parseNumber(value lua.LValue, base int) (*big.Int, error) {
	switch value := value.(type) {
	case *lua.LNilType:
		return new(big.Int), nil
	case lua.LNumber:
		return word(value), nil
	case lua.LString:
		return parseDigits(string(value), base)
	}
	return nil, errors.New("set_bn: expect nil, a number or a string at #1")
}

func parseDigits(text string, base int) (*big.Int, error) {
	n := new(big.Int)
	pattern, isText := leadingDigits[base]
	switch {
	case len(text) > maxNumberBits:
		return nil, errNumberTooLarge
	case base == binaryBase:
		n.SetBytes([]byte(text))
	case !isText:
		return nil, fmt.Errorf("set_bn: unsupported base: %d", base)
	default:
		if _, ok := n.SetString(pattern.FindString(text), base); !ok {
			return nil, errors.New("there are no digits")
		}
	}
	if n.BitLen() > maxNumberBits {
		return nil, errNumberTooLarge
	}
	return n, nil
}

// word converts as C does to an unsigned long, so a negative number wraps around.
func word(n lua.LNumber) *big.Int {
	if n < 0 {
		return new(big.Int).SetUint64(uint64(int64(n)))
	}
	return new(big.Int).SetUint64(uint64(n))
}

func setNumber(n *big.Int, l *lua.LState) int {
	if !l.ToBool(2) {
		return bind.Fail(l, "expect a number or a string at #1")
	}
	value, err := parseNumber(l.Get(2), class.Int(bind.OptNumber(l, 3, 10)))
	if err != nil {
		return fail(l, "bn:set", err)
	}
	n.Set(value)
	return bind.Push(l, l.Get(1))
}

func toBinary(n *big.Int, l *lua.LState) int {
	needed := (n.BitLen() + 7) / 8
	size := class.Int(bind.OptNumber(l, 2, float64(needed)))
	if size < max(needed, 1) {
		return bind.Fail(l, "bn:to_binary failed")
	}
	ngxutil.CheckLength(l, size)
	return bind.Push(l, lua.LString(n.FillBytes(make([]byte, size))))
}

// toHex writes whole bytes.
func toHex(n *big.Int, l *lua.LState) int {
	switch n.Sign() {
	case 0:
		return bind.Push(l, lua.LString("0"))
	case -1:
		return bind.Push(l, lua.LString(fmt.Sprintf("-%X", n.Bytes())))
	}
	return bind.Push(l, lua.LString(fmt.Sprintf("%X", n.Bytes())))
}

// toNumber drops the sign, and stops at the largest word.
func toNumber(n *big.Int, l *lua.LState) int {
	value, _ := n.Float64()
	return bind.Push(l, lua.LNumber(min(math.Abs(value), math.MaxUint64)))
}

func isPrime(n *big.Int, l *lua.LState) int {
	const rounds = 20
	if n.BitLen() > keys.MaxPrimeBits {
		return bind.Fail(l, fmt.Sprintf("bn.is_prime: edge tests at most %d bits", keys.MaxPrimeBits))
	}
	return bind.Push(l, lua.LBool(n.ProbablyPrime(rounds)))
}
