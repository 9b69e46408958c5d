package ngxutil

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/transform"
)

// newNDK makes the global ndk, whose set_var has set-misc's directives of one value as functions.
func newNDK(l *lua.LState) *lua.LTable {
	setVar := luavm.NewTable(0, len(transform.ByDirective))
	for name, f := range transform.ByDirective {
		luavm.SetField(setVar, name, l.NewFunction(func(l *lua.LState) int {
			text := ToString(l, l.Get(1))
			CheckLength(l, transform.MaxGrowth*len(text))
			value, err := f.Apply([]byte(text))
			if err != nil {
				luavm.Raise(l, "calling directive %s failed with code -1", name)
			}
			return pushBytes(l, value)
		}))
	}
	setVar.Metatable = bind.Table(l, bind.Functions{"__index": func(l *lua.LState) int {
		luavm.Raise(l, `ndk.set_var: directive "%s" not found or does not use ndk_set_var_value`, ToString(l, l.Get(2)))
		return 0
	}})
	ndk := luavm.NewTable(0, 1)
	luavm.SetField(ndk, "set_var", setVar)
	luavm.SetField(l.G.Global, "ndk", ndk)
	return ndk
}
