// Package data is the part of the ngx API that needs no request: codecs, regular expressions and shared dicts.
package data

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/dict"
	"github.com/edge/edge/internal/pcre"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// Dicts holds the zones of lua_shared_dict.
var Dicts = &plugin.Names[*dict.Dict]{Kind: "lua_shared_dict"}

// library is one worker's state.
type library struct {
	bind.Host
	state   *lua.LState
	clock   plugin.Clock
	dicts   map[string]*dict.Dict
	regexps map[regexpKey]*pcre.Regexp
}

// Open adds the functions to a worker's ngx, and returns the modules that go with them.
func Open(h bind.Host, ngx *lua.LTable) map[string]lua.LValue {
	l := h.VM().State()
	w := &library{Host: h, state: l, clock: h.Config().Clock(), dicts: Dicts.All(h.Config()), regexps: map[regexpKey]*pcre.Regexp{}}
	l.SetFuncs(ngx, codecFunctions)
	l.SetFuncs(ngx, bind.Functions{
		"now":         func(l *lua.LState) int { return bind.Push(l, bind.Seconds(w.now())) },
		"time":        func(l *lua.LState) int { return bind.Push(l, lua.LNumber(w.now().Unix())) },
		"update_time": func(*lua.LState) int { return 0 }, // the time is never cached
	})
	ngx.RawSetString("re", bind.Table(l, w.regexpFunctions()))
	ngx.RawSetString("shared", w.sharedDicts())
	return map[string]lua.LValue{"ngx.re": bind.Table(l, bind.Functions{"split": w.split})}
}

func (w *library) now() time.Time { return w.clock.Now() }

// textOrEmpty takes nil for "", as ngx's codecs do.
func textOrEmpty(l *lua.LState, n int) string {
	if l.Get(n) == lua.LNil {
		return ""
	}
	return bind.CheckText(l, n)
}

// AddRepeatable sets t[key], and makes it a list if the key is there already.
func AddRepeatable(l *lua.LState, t *lua.LTable, key string, value lua.LValue) {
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
