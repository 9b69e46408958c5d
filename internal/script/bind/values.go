// Package bind is what a Lua library in Go is written against, so that it need not import package script.
//
// [Host] is the worker that the library runs in, and its way to wait without holding up other requests. [Script] is
// the handler or timer that is running, and [Library] a module that require can find. The functions check arguments
// and push results in the way that ngx_lua does.
package bind

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// Functions is the members of a library.
type Functions = map[string]lua.LGFunction

// Table returns a table of functions.
func Table(l *lua.LState, members Functions) *lua.LTable {
	return luavm.SetFuncs(l, luavm.NewTable(0, len(members)), members)
}

// Class returns a table of methods, which is also the metatable of the objects that have them.
func Class(l *lua.LState, methods Functions) *lua.LTable {
	class := Table(l, methods)
	luavm.SetField(class, "__index", class)
	return class
}

// Self returns the Go value of the object that a method is called on. Without one, it raises problem.
func Self[T any](l *lua.LState, problem string) (self T) {
	data, ok := l.Get(1).(*lua.LUserData)
	if ok {
		self, ok = data.Value.(T)
	}
	if !ok {
		l.RaiseError("%s", problem)
	}
	return self
}

// Push returns values to the script.
func Push(l *lua.LState, values ...lua.LValue) int { return luavm.Push(l, values...) }

// Fail returns nil and a message, as the ngx API does.
func Fail(l *lua.LState, message string) int { return Push(l, lua.LNil, lua.LString(message)) }

// Text converts a string or a number.
func Text(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return string(luavm.AppendNumber(make([]byte, 0, 32), float64(value))), true
	}
	return "", false
}

// CheckText returns argument n, which must be a string or a number.
func CheckText(l *lua.LState, n int) string {
	text, ok := Text(l.Get(n))
	if !ok {
		l.TypeError(n, lua.LTString)
	}
	return text
}

// CheckNumber returns argument n. It takes a numeric string too, which is what ngx.var gives.
func CheckNumber(l *lua.LState, n int) float64 {
	number, ok := luavm.ToNumber(l.Get(n))
	if !ok {
		l.TypeError(n, lua.LTNumber)
	}
	return number
}

// OptNumber is CheckNumber for an argument that may be nil.
func OptNumber(l *lua.LState, n int, defaultValue float64) float64 {
	if l.Get(n) == lua.LNil {
		return defaultValue
	}
	return CheckNumber(l, n)
}

// Duration converts seconds.
func Duration(seconds float64) time.Duration {
	const century = 100 * 365 * 86400
	return time.Duration(min(seconds, century) * float64(time.Second))
}

// EachValue calls f for the members of a list, or for value itself if it is no table.
func EachValue(value lua.LValue, f func(lua.LValue)) {
	list, ok := value.(*lua.LTable)
	if !ok {
		f(value)
		return
	}
	for i := range luavm.Len(list) {
		f(luavm.Get(list, i+1))
	}
}

// Seconds is a time as ngx.now gives it.
func Seconds(t time.Time) lua.LNumber { return lua.LNumber(t.UnixMilli()) / 1000 }

// maxCached bounds the caches of compiled code, whose keys can come from a request.
const maxCached = 4096

// CachePut adds to a cache, which starts afresh when it is full.
func CachePut[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) >= maxCached {
		clear(cache)
	}
	cache[key] = value
}
