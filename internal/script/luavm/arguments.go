package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// Unlike LState's own, these convert between strings and numbers as Lua does.

func push(l *lua.LState, values ...lua.LValue) int {
	reg := stateOf(l).reg
	for _, v := range values { // for so few, quicker than copy
		reg.extend(1)[0] = v
	}
	return len(values)
}

// arguments returns the stack itself, from argument first on. It is good until the next push or call.
func arguments(l *lua.LState, first int) []lua.LValue {
	s := stateOf(l)
	return s.reg.array[min(s.currentFrame.LocalBase+first-1, s.reg.top):s.reg.top]
}

// argumentValues returns a copy of the arguments from first on.
func argumentValues(l *lua.LState, first int) []value {
	values := make([]value, len(arguments(l, first)))
	for i, v := range arguments(l, first) {
		values[i] = valueOf(v)
	}
	return values
}

func badArgument(l *lua.LState, n int, problem string) {
	kind, name := stateOf(l).currentFrame.name()
	if kind == "" {
		name = "?"
	}
	n -= oneIf(kind == "method")
	if n == 0 {
		fail(l, "calling '%s' on bad self", name)
	}
	fail(l, "bad argument #%d to '%s' (%s)", n, name, problem)
}

func badType(l *lua.LState, n int, want string) {
	got := l.Get(n).Type().String()
	if n > l.GetTop() {
		got = "no value"
	}
	badArgument(l, n, want+" expected, got "+got)
}

func checkAny(l *lua.LState, n int) lua.LValue {
	if n > l.GetTop() {
		badArgument(l, n, "value expected")
	}
	return l.Get(n)
}

func check[T lua.LValue](l *lua.LState, n int) T {
	v, ok := l.Get(n).(T)
	if !ok {
		badType(l, n, v.Type().String())
	}
	return v
}

func checkTable(l *lua.LState, n int) *lua.LTable { return check[*lua.LTable](l, n) }

func checkText(l *lua.LState, n int) string {
	switch v := l.Get(n).(type) {
	case lua.LString:
		return string(v)
	case lua.LNumber:
		return plainText(v)
	}
	badType(l, n, "string")
	return ""
}

func checkNumber(l *lua.LState, n int) float64 {
	v, ok := ToNumber(l.Get(n))
	if !ok {
		badType(l, n, "number")
	}
	return v
}

// checkInt keeps its result so small that sums of them do not overflow.
func checkInt(l *lua.LState, n int) int {
	const limit = 1 << 53
	v := checkNumber(l, n)
	if math.IsNaN(v) {
		return -limit
	}
	return int(max(-limit, min(v, limit)))
}

func optional[T any](l *lua.LState, n int, read func(*lua.LState, int) T, otherwise T) T {
	if isNil(l.Get(n)) {
		return otherwise
	}
	return read(l, n)
}

func optInt(l *lua.LState, n, otherwise int) int { return optional(l, n, checkInt, otherwise) }

func optText(l *lua.LState, n int, otherwise string) string {
	return optional(l, n, checkText, otherwise)
}

// constant returns a function that gives values, whatever it is asked.
func constant(values ...lua.LValue) lua.LGFunction {
	return func(l *lua.LState) int { return push(l, values...) }
}

// unsupported returns a function that only raises an error.
func unsupported(message string) lua.LGFunction {
	return func(l *lua.LState) int {
		throw(lua.LString(stateOf(l).currentFrame.nearestPosition() + message))
		return 0
	}
}

// newRecord makes a table of names and values in turn.
func newRecord(fields ...any) *lua.LTable {
	t := NewTable(0, len(fields)/2)
	for i := 0; i < len(fields); i += 2 {
		name := fields[i].(string)
		switch v := fields[i+1].(type) {
		case int:
			SetField(t, name, integer(v))
		case string:
			SetField(t, name, lua.LString(v))
		case lua.LValue:
			SetField(t, name, v)
		}
	}
	return t
}

// addAll sets in t what another table has.
func addAll(t, from *lua.LTable) {
	for key, v := range All(from) {
		Put(t, key, v)
	}
}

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
