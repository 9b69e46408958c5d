// Package cjson is the modules cjson and cjson.safe, as OpenResty's fork of lua-cjson has them.
//
// [Open] and [OpenSafe] make them. Each module table is an instance with settings of its own. The encoder and decoder
// work on Lua's values directly, and keep lua-cjson's messages, because policies match on them.
package cjson

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// Open makes cjson, which raises its errors.
func Open(h bind.Host, l *lua.LState) lua.LValue { return newModule(h, l, false) }

// OpenSafe makes cjson.safe, which returns them.
func OpenSafe(h bind.Host, l *lua.LState) lua.LValue { return newModule(h, l, true) }

// shared is what all of a worker's instances have in common, so that one understands another's values.
type shared struct {
	vm                    *luavm.VM
	null, emptyArray      lua.LValue
	arrayMT, emptyArrayMT *lua.LTable

	// Neither direction runs Lua code or waits, so one of each is enough.
	text  []byte
	stack []lua.LValue
}

// maxKeptBuffer bounds the scratch memory that a worker keeps between calls, in elements.
const maxKeptBuffer = 64 << 10

func sharedOf(h bind.Host, l *lua.LState) *shared {
	const key = "cjson"
	if data, ok := luavm.Field(l.G.Registry, key).(*lua.LUserData); ok {
		return data.Value.(*shared)
	}
	s := &shared{
		vm: h.VM(), null: h.Null(), emptyArray: l.NewUserData(),
		arrayMT: luavm.NewTable(0, 0), emptyArrayMT: luavm.NewTable(0, 0),
	}
	luavm.SetField(l.G.Registry, key, &lua.LUserData{Value: s, Metatable: lua.LNil})
	return s
}

// instance is one module table, with settings of its own.
type instance struct {
	*shared
	settings
}

func newModule(h bind.Host, l *lua.LState, safe bool) *lua.LTable {
	c := &instance{sharedOf(h, l), defaults}
	module := bind.Table(l, c.functions())
	luavm.SetFuncs(l, module, bind.Functions{
		"new":    func(l *lua.LState) int { return bind.Push(l, newModule(h, l, safe)) },
		"encode": conversion(c.encode, safe),
		"decode": conversion(func(l *lua.LState, value lua.LValue) (lua.LValue, error) {
			text, ok := bind.Text(value)
			if !ok && safe {
				return nil, errors.New("bad argument #1 to '?' (string expected, got " + value.Type().String() + ")")
			} else if !ok {
				l.TypeError(1, lua.LTString)
			}
			return c.decode(l, text)
		}, safe),
	})
	luavm.SetField(module, "null", c.null)
	luavm.SetField(module, "empty_array", c.emptyArray)
	luavm.SetField(module, "array_mt", c.arrayMT)
	luavm.SetField(module, "empty_array_mt", c.emptyArrayMT)
	luavm.SetField(module, "_NAME", lua.LString("cjson"))
	luavm.SetField(module, "_VERSION", lua.LString("2.1.0.11"))
	return module
}

func conversion(convert func(*lua.LState, lua.LValue) (lua.LValue, error), safe bool) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() != 1 {
			l.ArgError(1, "expected 1 argument")
		}
		result, err := convert(l, l.Get(1))
		if err == nil {
			return bind.Push(l, result)
		} else if !safe {
			luavm.Raise(l, "%s", err)
		}
		return bind.Fail(l, err.Error())
	}
}

// cjsonError is an error whose text is lua-cjson's, capital and all.
type cjsonError string

func (p cjsonError) Error() string { return string(p) }
