// Package class makes the modules and objects of the resty libraries. An object is a table that holds a Go value, and
// its methods are the members of its module.
package class

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
)

// Module returns a table of functions with a _VERSION.
func Module(l *lua.LState, version string, members bind.Functions) *lua.LTable {
	module := bind.Table(l, members)
	luavm.SetField(module, "_VERSION", lua.LString(version))
	return module
}

// Metatable returns the metatable of a module's objects.
func Metatable(module *lua.LTable) *lua.LTable {
	metatable := luavm.NewTable(0, 1)
	luavm.SetField(metatable, "__index", module)
	return metatable
}

// Methods binds the methods of objects that are a T.
func Methods[T any](byName map[string]func(T, *lua.LState) int) bind.Functions {
	functions := bind.Functions{}
	for name, method := range byName {
		functions[name] = func(l *lua.LState) int {
			self, ok := ngxutil.ObjectValue[T](l.Get(1))
			if !ok {
				luavm.Raise(l, "call %s on its object, with a colon", name)
			}
			return method(self, l)
		}
	}
	return functions
}

// OptText returns argument n, or defaultValue if that is nil or false.
func OptText(l *lua.LState, n int, defaultValue string) string {
	if !l.ToBool(n) {
		return defaultValue
	}
	return bind.CheckText(l, n)
}

// Int converts a number, and keeps it so small that a product of two does not overflow. NaN is negative.
func Int(n float64) int {
	const limit = 1<<31 - 1
	if n >= -limit {
		return int(min(n, limit))
	}
	return -limit
}

// Result returns bytes as a string, or nil and the error's text.
func Result(l *lua.LState, result []byte, err error) int {
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	ngxutil.CheckLength(l, len(result))
	return bind.Push(l, luavm.NewString(result))
}

// Constants sets numbers in t, and returns it.
func Constants(t *lua.LTable, numbers map[string]int) *lua.LTable {
	for name, n := range numbers {
		luavm.SetField(t, name, lua.LNumber(n))
	}
	return t
}

// Opaque returns a table of values that a script can only pass back, which [Unwrap] then reads.
func Opaque[T any](values map[string]T) *lua.LTable {
	t := luavm.NewTable(0, len(values))
	for name, value := range values {
		luavm.SetField(t, name, Wrap(value))
	}
	return t
}

// Wrap makes a userdata of value.
func Wrap(value any) *lua.LUserData { return &lua.LUserData{Value: value, Metatable: lua.LNil} }

// Unwrap returns the Go value of a userdata, if it is one and holds a T.
func Unwrap[T any](wrapped lua.LValue) (value T, ok bool) {
	if data, isData := wrapped.(*lua.LUserData); isData {
		value, ok = data.Value.(T)
	}
	return value, ok
}
