package lang

import (
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

// AppendNumber formats as LuaJIT does, with "%.14g".
func AppendNumber(dst []byte, n float64) []byte {
	switch {
	case math.IsNaN(n):
		return append(dst, "nan"...)
	case math.IsInf(n, 1):
		return append(dst, "inf"...)
	case math.IsInf(n, -1):
		return append(dst, "-inf"...)
	}
	return strconv.AppendFloat(dst, n, 'g', 14, 64)
}

// ToNumber converts a number, or a string that Lua reads as one.
func ToNumber(value lua.LValue) (float64, bool) {
	if text, ok := value.(lua.LString); ok {
		n, err := strconv.ParseFloat(string(text), 64)
		return n, err == nil
	}
	n, ok := value.(lua.LNumber)
	return float64(n), ok
}

// Len is #t. Go code uses it, Get and Set in place of the table's own methods for whole-number keys.
func Len(t *lua.LTable) int { return t.Len() }

// Get is rawget(t, i).
func Get(t *lua.LTable, i int) lua.LValue { return t.RawGet(lua.LNumber(i)) }

// Set is rawset(t, i, value).
func Set(t *lua.LTable, i int, value lua.LValue) { t.RawSetInt(i, value) }
