package resty

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// openWebSocketMask gives the one part of resty.websocket that would be slow in Lua: apply(key, payload).
func openWebSocketMask(h bind.Host, l *lua.LState) lua.LValue {
	return bind.Table(l, bind.Functions{"apply": func(l *lua.LState) int {
		var key [4]byte
		copy(key[:], bind.CheckText(l, 1))
		payload := bind.CheckText(l, 2)
		h.VM().Reserve(l, len(payload))
		masked := []byte(payload)
		for i := range masked {
			masked[i] ^= key[i%len(key)]
		}
		return bind.Push(l, luavm.NewString(masked))
	}})
}
