package luavm

import lua "github.com/yuin/gopher-lua"

// Raise is LState.RaiseError as in LuaJIT: a function that pcall calls directly gives its message no position.
func Raise(l *lua.LState, format string, args ...any) { fail(l, format, args...) }

// NewTable is LState.CreateTable with room for the order of the fields too.
func NewTable(items, fields int) *lua.LTable { return newTable(items, fields) }
