package ngxutil

import (
	"errors"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/shdict"
)

func toDict(value lua.LValue) (shdict.Value, bool) {
	switch value := value.(type) {
	case lua.LString:
		return shdict.Value{Kind: shdict.String, Text: string(value)}, true
	case lua.LNumber:
		return shdict.Value{Kind: shdict.Number, Number: float64(value)}, true
	case lua.LBool:
		if value {
			return shdict.Value{Kind: shdict.Boolean, Number: 1}, true
		}
		return shdict.Value{Kind: shdict.Boolean}, true
	}
	return shdict.Value{}, value == lua.LNil
}

func fromDict(value shdict.Value) lua.LValue {
	switch value.Kind {
	case shdict.String:
		return lua.LString(value.Text)
	case shdict.Number:
		return lua.LNumber(value.Number)
	case shdict.Boolean:
		return lua.LBool(value.Number != 0)
	default:
		return lua.LNil
	}
}

// lifetime reads argument n, which has that name in errors.
func lifetime(l *lua.LState, n int, name string) time.Duration {
	if !l.ToBool(n) {
		return 0
	}
	seconds := namedNumber(l, n, name)
	if !(seconds >= 0) {
		luavm.Raise(l, `bad "%s" argument`, name)
	}
	return bind.Duration(seconds)
}

func namedNumber(l *lua.LState, n int, name string) float64 {
	number, ok := luavm.ToNumber(l.Get(n))
	if !ok {
		luavm.Raise(l, "bad %s arg: number expected, got %s", name, l.Get(n).Type())
	}
	return number
}

func getFresh(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
	item, err := d.Get(key, now)
	if item.Flags != 0 {
		return bind.Push(l, fromDict(item.Value), lua.LNumber(item.Flags))
	}
	return result(l, fromDict(item.Value), err)
}

func getStale(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
	item, expired, err := d.GetStale(key, now)
	if item.Kind == shdict.Nil {
		return result(l, lua.LNil, err)
	}
	flags := lua.LNil
	if item.Flags != 0 {
		flags = lua.LNumber(item.Flags)
	}
	return bind.Push(l, fromDict(item.Value), flags, lua.LBool(expired))
}

func store(mode shdict.Mode) keyedMethod {
	return func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
		value, ok := toDict(l.Get(3))
		if !ok {
			return bind.Fail(l, "bad value type")
		}
		item := shdict.Item{Value: value}
		if l.ToBool(5) {
			item.Flags = int32(int64(bind.CheckNumber(l, 5)))
		}
		forced, err := d.Store(key, item, lifetime(l, 4, "exptime"), mode, now)
		if err != nil {
			return bind.Push(l, lua.LFalse, lua.LString(err.Error()), lua.LFalse)
		}
		return bind.Push(l, lua.LTrue, lua.LNil, lua.LBool(forced))
	}
}

func increment(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
	var initial shdict.Value
	if l.ToBool(4) {
		initial = shdict.Value{Kind: shdict.Number, Number: namedNumber(l, 4, "init")}
	} else if l.Get(5) != lua.LNil {
		luavm.Raise(l, `must provide "init" when providing "init_ttl"`)
	}
	sum, forced, err := d.Add(key, namedNumber(l, 3, "value"), initial, lifetime(l, 5, "init_ttl"), now)
	if err != nil || initial.Kind == shdict.Nil {
		return result(l, lua.LNumber(sum), err)
	}
	return bind.Push(l, lua.LNumber(sum), lua.LNil, lua.LBool(forced))
}

func pushTo(end shdict.End) keyedMethod {
	return func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
		value, _ := toDict(l.Get(3))
		if value.Kind != shdict.String && value.Kind != shdict.Number {
			return bind.Fail(l, "bad value type")
		}
		length, err := d.Push(key, end, value, now)
		// nginx has false for a list that it could not even start.
		if length == 0 && errors.Is(err, shdict.ErrNoMemory) {
			return bind.Push(l, lua.LFalse, lua.LString(err.Error()))
		}
		return result(l, lua.LNumber(length), err)
	}
}

func popFrom(end shdict.End) keyedMethod {
	return func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
		value, err := d.Pop(key, end, now)
		return result(l, fromDict(value), err)
	}
}
