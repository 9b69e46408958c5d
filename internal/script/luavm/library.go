package luavm

import lua "github.com/yuin/gopher-lua"

// What Go code uses in place of gopher-lua's methods for tables and calls. The linter refuses those.

// Raise is LState.RaiseError as in LuaJIT: a function that pcall calls directly gives its message no position.
func Raise(l *lua.LState, format string, args ...any) { fail(l, format, args...) }

// NewTable returns a table with room for so many items and other keys.
func NewTable(items, fields int) *lua.LTable { return newTable(items, fields) }

// Field is rawget(t, name).
func Field(t *lua.LTable, name string) lua.LValue { return t.RawGetString(name) }

// SetField is rawset(t, name, v).
func SetField(t *lua.LTable, name string, v lua.LValue) { t.RawSetString(name, v) }

// RawSet is rawset(t, key, v).
func RawSet(l *lua.LState, t *lua.LTable, key, v lua.LValue) { rawSet(l, t, key, v) }

// Put is RawSet for a key that is neither nil nor NaN.
func Put(t *lua.LTable, key, v lua.LValue) { t.RawSet(key, v) }

// Append adds v to the end of a list.
func Append(t *lua.LTable, v lua.LValue) { Set(t, Len(t)+1, v) }

// All gives the keys and values of t, in the order of pairs.
func All(t *lua.LTable) func(yield func(key, v lua.LValue) bool) {
	return func(yield func(key, v lua.LValue) bool) {
		for key, v := t.Next(lua.LNil); key != lua.LNil && yield(key, v); {
			key, v = t.Next(key)
		}
	}
}

// ForEach calls visit for all that [All] gives.
func ForEach(t *lua.LTable, visit func(key, v lua.LValue)) { t.ForEach(visit) }

// SetFuncs adds functions to t, and returns it.
func SetFuncs(l *lua.LState, t *lua.LTable, members map[string]lua.LGFunction) *lua.LTable {
	for name, member := range members {
		SetField(t, name, l.NewFunction(member))
	}
	return t
}

// Index is object[name], with metamethods.
func Index(l *lua.LState, object lua.LValue, name string) lua.LValue { return l.GetField(object, name) }

// Metamethod returns v's metamethod, or nil.
func Metamethod(l *lua.LState, v lua.LValue, event string) lua.LValue {
	return l.GetMetaField(v, event)
}

// ToText is tostring(v).
func ToText(l *lua.LState, v lua.LValue) lua.LValue { return toText(l, v) }

// Call calls the function that lies under n arguments, and leaves so many results in their place, or all for
// lua.MultRet.
func Call(l *lua.LState, n, results int) { threadOf(l).callPushed(n, results) }
