package lang

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func isNil(v lua.LValue) bool {
	_, ok := v.(*lua.LNilType)
	return ok
}

func truthy(v lua.LValue) bool {
	if b, ok := v.(lua.LBool); ok {
		return bool(b)
	}
	return !isNil(v)
}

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

func bothNumbers(a, b lua.LValue) (x, y float64, ok bool) {
	left, leftIs := a.(lua.LNumber)
	right, rightIs := b.(lua.LNumber)
	return float64(left), float64(right), leftIs && rightIs
}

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
	return strconv.AppendFloat(dst, breakTie(n, 'e', 13), 'g', 14, 64)
}

// breakTie moves n away from zero if it lies just between two numbers of that
// precision, because LuaJIT rounds so, and Go to the even one.
func breakTie(n float64, format byte, precision int) float64 {
	// The last of a fraction's decimals is a 5, and it has as many as it has binary places.
	mantissa, exponent := math.Frexp(math.Abs(n))
	places := 53 - exponent - bits.TrailingZeros64(uint64(mantissa*(1<<53)))
	if n == 0 || format == 'f' && places != precision+1 || places > precision+25 {
		return n
	}
	var buffer [160]byte
	if format == 'e' {
		exact := strconv.AppendFloat(buffer[:0], math.Abs(n), 'e', precision+18, 64)
		if string(exact[precision+2:precision+20]) != "500000000000000000" {
			return n
		}
	}
	moved := math.Nextafter(n, 2*n)
	if next := strconv.AppendFloat(buffer[:0], math.Abs(moved), format, precision+1, 64); !bytes.HasSuffix(next, []byte("5")) && !bytes.Contains(next, []byte("5e")) {
		return n // so many digits are asked for that the move would show
	}
	return moved
}

// ToNumber converts a number, or a string that Lua reads as one.
func ToNumber(value lua.LValue) (float64, bool) {
	if text, ok := value.(lua.LString); ok {
		return parseNumber(strings.Trim(string(text), spaces))
	}
	n, ok := value.(lua.LNumber)
	return float64(n), ok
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

const spaces = " \t\n\v\f\r"

func isSpace(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLower(c byte) bool  { return c >= 'a' && c <= 'z' }
func isUpper(c byte) bool  { return c >= 'A' && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }

func lower(c byte) byte {
	if isUpper(c) {
		return c - 'A' + 'a'
	}
	return c
}

func upper(c byte) byte {
	if isLower(c) {
		return c - 'a' + 'A'
	}
	return c
}
