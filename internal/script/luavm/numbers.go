package luavm

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// smallIntegers spares the most common numbers an allocation.
var smallIntegers = func() (values [1024]lua.LValue) {
	for i := range values {
		values[i] = lua.LNumber(i)
	}
	return values
}()

func number(n float64) lua.LValue {
	if i := int(n); uint(i) < uint(len(smallIntegers)) && math.Float64bits(float64(i)) == math.Float64bits(n) {
		return smallIntegers[i]
	}
	return lua.LNumber(n)
}

func integer(n int) lua.LValue { return number(float64(n)) }

// AppendNumber formats as LuaJIT does, with "%.14g".
func AppendNumber(dst []byte, n float64) []byte {
	switch {
	case n != 0 && math.Abs(n) < 1e14 && n == math.Trunc(n):
		return strconv.AppendInt(dst, int64(n), 10)
	case math.IsNaN(n):
		return append(dst, "nan"...)
	case math.IsInf(n, 1):
		return append(dst, "inf"...)
	case math.IsInf(n, -1):
		return append(dst, "-inf"...)
	}
	return appendRounded(dst, n, 'g', 14)
}

// appendRounded is strconv.AppendFloat, but rounds a tie away from zero, as LuaJIT does.
func appendRounded(dst []byte, n float64, format byte, precision int) []byte {
	// A tie has few decimals, and so few binary places; nearly all numbers are spared the slow way.
	places := precision + 1
	if format != 'f' && n != 0 {
		places -= int(math.Floor(math.Log10(math.Abs(n)))) - 1
	}
	if scaled := math.Ldexp(n, places); scaled != math.Trunc(scaled) || !nextDigitIsFive(n, format, precision) {
		return strconv.AppendFloat(dst, n, format, precision, 64)
	}
	const bits = 600 // so far down that only a tie can tell
	exact := big.NewFloat(n).SetPrec(bits)
	return append(dst, exact.Add(exact, new(big.Float).SetMantExp(exact, 100-bits)).Text(format, precision)...)
}

func nextDigitIsFive(n float64, format byte, precision int) bool {
	if format == 'g' {
		format = 'e'
		precision--
	}
	var buffer [64]byte
	digits, _, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], n, format, precision+1, 64), []byte("e"))
	return digits[len(digits)-1] == '5'
}

// ToNumber converts a number, or a string that Lua reads as one.
func ToNumber(v lua.LValue) (float64, bool) { return valueOf(v).toNumber() }

func (v value) toNumber() (float64, bool) {
	if v.isNumber() {
		return v.number(), true
	} else if !v.isString() {
		return 0, false
	}
	if n, ok := parseDigits(v.text()); ok {
		return n, true
	}
	return parseNumber(strings.Trim(v.text(), spaces))
}

// parseDigits reads the usual number, which is whole and short enough to be exact.
func parseDigits(text string) (float64, bool) {
	const longest = 15
	if text == "" || len(text) > longest {
		return 0, false
	}
	n := 0
	for i := range len(text) {
		if !isDigit(text[i]) {
			return 0, false
		}
		n = n*10 + int(text[i]-'0')
	}
	return float64(n), true
}

func parseNumber(text string) (float64, bool) {
	if strings.Contains(text, "_") { // which only Go allows
		return 0, false
	}
	if digits := strings.TrimLeft(text, "+-"); len(digits) > 2 && digits[0] == '0' {
		if base := lower(digits[1]); base == 'b' {
			n, err := strconv.ParseInt(text, 0, 64)
			return float64(n), err == nil
		} else if base == 'x' && !strings.ContainsAny(digits, "pP") {
			text += "p0"
		}
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// plainText is tostring without metamethods.
func plainText(v lua.LValue) string {
	if n, ok := v.(lua.LNumber); ok {
		var buffer [32]byte
		return string(AppendNumber(buffer[:0], float64(n)))
	}
	return v.String()
}
