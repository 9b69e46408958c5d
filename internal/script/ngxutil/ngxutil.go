// Package ngxutil is the part of the ngx API that needs no request: codecs, query strings, time, regular expressions
// (ngx.re) and the binding of shared dicts. [Open] adds it to a worker's ngx.
package ngxutil

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/shdict"
	"github.com/edge/edge/internal/text/pcre"
	"github.com/edge/edge/plugin"
)

// Dicts holds the zones of lua_shared_dict.
var Dicts = &plugin.Names[*shdict.Dict]{Kind: "lua_shared_dict"}

// library is one worker's state.
type library struct {
	bind.Host
	regexps regexpCache
	walk    search                // the last that had a ctx, whose caller is likely to go on through the same subject
	groups  [pcre.UsualBounds]int // of the last match, which is used up before any Lua runs
}

// Open adds the functions to a worker's ngx, and returns the modules that go with them.
func Open(h bind.Host, ngx *lua.LTable) map[string]lua.LValue {
	l := h.VM().State()
	w := &library{Host: h, regexps: regexpCache{all: map[regexpKey]*compiled{}}}
	luavm.SetFuncs(l, ngx, codecFunctions)
	luavm.SetFuncs(l, ngx, w.timeFunctions())
	luavm.SetField(ngx, "re", bind.Table(l, w.regexpFunctions()))
	luavm.SetField(ngx, "shared", w.sharedDicts(l))
	return map[string]lua.LValue{
		"ndk":             newNDK(l),
		"ngx.re":          bind.Table(l, bind.Functions{"split": w.split, "opt": setRegexpOption}),
		"resty.core.time": bind.Table(l, w.monotonicFunctions()),
	}
}

// ToString is Lua's tostring, which the ngx API applies to most of what it is given.
func ToString(l *lua.LState, value lua.LValue) string {
	if text, ok := bind.Text(value); ok {
		return text
	}
	return lua.LVAsString(luavm.ToText(l, value))
}

// CheckLength raises an error if a string would be too long.
func CheckLength(l *lua.LState, length int) {
	if luavm.TooLong(length) {
		luavm.Raise(l, "not enough memory")
	}
}

func pushBytes(l *lua.LState, text []byte) int {
	CheckLength(l, len(text))
	return bind.Push(l, luavm.NewString(text))
}

func wantArguments(l *lua.LState, n int, format string) {
	if l.GetTop() != n {
		luavm.Raise(l, format, l.GetTop())
	}
}

// NewObject returns a table that holds a Go value.
// It is no userdata, since libraries check the type of what they are given.
func NewObject(value any, metatable *lua.LTable) *lua.LTable {
	object := luavm.NewTable(1, 0)
	luavm.Set(object, 1, &lua.LUserData{Value: value, Metatable: lua.LNil})
	object.Metatable = metatable
	return object
}

// ObjectValue returns the Go value of an object, if it is one and holds a T.
func ObjectValue[T any](object lua.LValue) (value T, ok bool) {
	if t, isTable := object.(*lua.LTable); isTable {
		if data, isData := luavm.Get(t, 1).(*lua.LUserData); isData {
			value, ok = data.Value.(T)
		}
	}
	return value, ok
}
