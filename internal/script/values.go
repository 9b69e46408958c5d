package script

import (
	"math"
	"strconv"
	"time"

	lua "github.com/yuin/gopher-lua"
)

type functions = map[string]lua.LGFunction

func (w *worker) table(members functions) *lua.LTable {
	return w.state.SetFuncs(w.state.CreateTable(0, len(members)), members)
}

// proxy returns an empty table whose reads and writes go to functions.
func (w *worker) proxy(index, newIndex lua.LGFunction) *lua.LTable {
	t := w.state.CreateTable(0, 0)
	t.Metatable = w.table(functions{"__index": index, "__newindex": newIndex})
	return t
}

// provide makes module what require gives for name.
func (w *worker) provide(name string, module lua.LValue) {
	w.state.GetField(w.state.GetGlobal("package"), "loaded").(*lua.LTable).RawSetString(name, module)
}

func push(l *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		l.Push(value)
	}
	return len(values)
}

// fail returns nil and a message, as the ngx API does.
func fail(l *lua.LState, message string) int { return push(l, lua.LNil, lua.LString(message)) }

// optional is nil for a nil slice.
func optional(text []byte) lua.LValue {
	if text == nil {
		return lua.LNil
	}
	return lua.LString(text)
}

// appendNumber formats as LuaJIT does, with "%.14g".
func appendNumber(dst []byte, n float64) []byte {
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

// textOf converts a string or a number.
func textOf(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return string(appendNumber(nil, float64(value))), true
	}
	return "", false
}

func checkText(l *lua.LState, n int) string {
	text, ok := textOf(l.Get(n))
	if !ok {
		l.TypeError(n, lua.LTString)
	}
	return text
}

// textOrEmpty takes nil for "", as ngx's codecs do.
func textOrEmpty(l *lua.LState, n int) string {
	if l.Get(n) == lua.LNil {
		return ""
	}
	return checkText(l, n)
}

// optNumber takes a numeric string too, which is what ngx.var gives.
func optNumber(l *lua.LState, n int, byDefault float64) float64 {
	if l.Get(n) == lua.LNil {
		return byDefault
	}
	return float64(l.CheckNumber(n))
}

func duration(seconds float64) time.Duration {
	const century = 100 * 365 * 86400
	return time.Duration(min(seconds, century) * float64(time.Second))
}

// seconds is a time as ngx.now gives it.
func seconds(t time.Time) lua.LNumber { return lua.LNumber(t.UnixMilli()) / 1000 }

// addRepeatable sets t[key], and makes it a list if the key is there already.
func addRepeatable(l *lua.LState, t *lua.LTable, key string, value lua.LValue) {
	switch earlier := t.RawGetString(key).(type) {
	case *lua.LNilType:
		t.RawSetString(key, value)
	case *lua.LTable:
		earlier.Append(value)
	default:
		list := l.CreateTable(2, 0)
		list.Append(earlier)
		list.Append(value)
		t.RawSetString(key, list)
	}
}

// eachValue calls f for the members of a list, or for value itself if it is no table.
func eachValue(value lua.LValue, f func(lua.LValue)) {
	list, ok := value.(*lua.LTable)
	if !ok {
		f(value)
		return
	}
	for i := range list.Len() {
		f(list.RawGetInt(i + 1))
	}
}
