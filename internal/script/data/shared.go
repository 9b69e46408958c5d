package data

import (
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/dict"
	"github.com/edge/edge/internal/script/bind"
)

const maxKeyLength = 65535

// sharedDicts returns ngx.shared.
func (w *library) sharedDicts() *lua.LTable {
	methods := bind.Table(w.state, bind.Functions{
		"get":       w.keyed(getFresh),
		"get_stale": w.keyed(getStale),
		"set":       w.keyed(store(0)),
		"safe_set":  w.keyed(store(dict.Safe)),
		"add":       w.keyed(store(dict.IfMissing)),
		"safe_add":  w.keyed(store(dict.IfMissing | dict.Safe)),
		"replace":   w.keyed(store(dict.IfPresent)),
		"delete": w.keyed(func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
			l.SetTop(2)
			return store(0)(l, d, key, now)
		}),
		"incr": w.keyed(increment),
		"ttl": w.keyed(func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
			left, err := d.TTL(key, now)
			return result(l, lua.LNumber(left.Milliseconds())/1000, err)
		}),
		"expire": w.keyed(func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
			l.CheckNumber(3)
			return result(l, lua.LTrue, d.Expire(key, lifetime(l, 3), now))
		}),
		"lpush": w.keyed(pushTo(dict.Left)),
		"rpush": w.keyed(pushTo(dict.Right)),
		"lpop":  w.keyed(popFrom(dict.Left)),
		"rpop":  w.keyed(popFrom(dict.Right)),
		"llen": w.keyed(func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
			length, err := d.Len(key, now)
			return result(l, lua.LNumber(length), err)
		}),
		"flush_all": func(l *lua.LState) int {
			checkDict(l).ExpireAll(w.now())
			return 0
		},
		"flush_expired": func(l *lua.LState) int {
			return bind.Push(l, lua.LNumber(checkDict(l).DropExpired(l.OptInt(2, 0), w.now())))
		},
		"get_keys": func(l *lua.LState) int {
			keys := l.CreateTable(0, 0)
			for _, key := range checkDict(l).Keys(l.OptInt(2, 1024), w.now()) {
				keys.Append(lua.LString(key))
			}
			return bind.Push(l, keys)
		},
		"capacity":   func(l *lua.LState) int { return bind.Push(l, lua.LNumber(checkDict(l).Capacity())) },
		"free_space": func(l *lua.LState) int { return bind.Push(l, lua.LNumber(checkDict(l).Free())) },
	})
	methods.RawSetString("__index", methods)
	shared := w.state.NewTable()
	for name, d := range w.dicts {
		shared.RawSetString(name, &lua.LUserData{Value: d, Metatable: methods})
	}
	return shared
}

func checkDict(l *lua.LState) *dict.Dict {
	if data, ok := l.Get(1).(*lua.LUserData); ok {
		if d, ok := data.Value.(*dict.Dict); ok {
			return d
		}
	}
	l.RaiseError(`bad "zone" argument`)
	return nil
}

type keyedMethod func(l *lua.LState, d *dict.Dict, key string, now time.Time) int

func (w *library) keyed(method keyedMethod) lua.LGFunction {
	return func(l *lua.LState) int {
		d := checkDict(l)
		key, ok := bind.Text(l.Get(2))
		switch {
		case l.Get(2) == lua.LNil:
			return bind.Fail(l, "nil key")
		case !ok:
			key = l.Get(2).String()
		case key == "":
			return bind.Fail(l, "empty key")
		case len(key) > maxKeyLength:
			return bind.Fail(l, "key too long")
		}
		return method(l, d, key, w.now())
	}
}

func result(l *lua.LState, value lua.LValue, err error) int {
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	return bind.Push(l, value)
}

func toDict(value lua.LValue) (dict.Value, bool) {
	switch value := value.(type) {
	case lua.LString:
		return dict.Value{Kind: dict.String, Text: string(value)}, true
	case lua.LNumber:
		return dict.Value{Kind: dict.Number, Number: float64(value)}, true
	case lua.LBool:
		if value {
			return dict.Value{Kind: dict.Boolean, Number: 1}, true
		}
		return dict.Value{Kind: dict.Boolean}, true
	}
	return dict.Value{}, value == lua.LNil
}

func fromDict(value dict.Value) lua.LValue {
	switch value.Kind {
	case dict.String:
		return lua.LString(value.Text)
	case dict.Number:
		return lua.LNumber(value.Number)
	case dict.Boolean:
		return lua.LBool(value.Number != 0)
	default:
		return lua.LNil
	}
}

func lifetime(l *lua.LState, n int) time.Duration {
	length := bind.OptNumber(l, n, 0)
	if length < 0 || math.IsNaN(length) {
		l.RaiseError(`bad "exptime" argument`)
	}
	return bind.Duration(length)
}

func getFresh(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
	switch item, expired, err := d.Get(key, now); {
	case expired:
		return bind.Push(l, lua.LNil)
	case item.Flags != 0:
		return bind.Push(l, fromDict(item.Value), lua.LNumber(item.Flags))
	default:
		return result(l, fromDict(item.Value), err)
	}
}

func getStale(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
	item, expired, err := d.Get(key, now)
	if item.Kind == dict.Nil {
		return result(l, lua.LNil, err)
	}
	flags := lua.LNil
	if item.Flags != 0 {
		flags = lua.LNumber(item.Flags)
	}
	return bind.Push(l, fromDict(item.Value), flags, lua.LBool(expired))
}

func store(mode dict.Mode) keyedMethod {
	return func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
		value, ok := toDict(l.Get(3))
		if !ok {
			return bind.Fail(l, "bad value type")
		}
		forced, err := d.Store(key, dict.Item{Value: value, Flags: uint32(bind.OptNumber(l, 5, 0))}, lifetime(l, 4), mode, now)
		if err != nil {
			return bind.Push(l, lua.LFalse, lua.LString(err.Error()), lua.LFalse)
		}
		return bind.Push(l, lua.LTrue, lua.LNil, lua.LBool(forced))
	}
}

func increment(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
	var initial dict.Value
	if l.Get(4) != lua.LNil {
		initial = dict.Value{Kind: dict.Number, Number: float64(l.CheckNumber(4))}
	} else if l.Get(5) != lua.LNil {
		l.RaiseError(`must provide "init" when providing "init_ttl"`)
	}
	sum, forced, err := d.Add(key, float64(l.CheckNumber(3)), initial, lifetime(l, 5), now)
	if err != nil || initial.Kind == dict.Nil {
		return result(l, lua.LNumber(sum), err)
	}
	return bind.Push(l, lua.LNumber(sum), lua.LNil, lua.LBool(forced))
}

func pushTo(end dict.End) keyedMethod {
	return func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
		value, _ := toDict(l.Get(3))
		if value.Kind != dict.String && value.Kind != dict.Number {
			return bind.Fail(l, "bad value type")
		}
		length, err := d.Push(key, end, value, now)
		return result(l, lua.LNumber(length), err)
	}
}

func popFrom(end dict.End) keyedMethod {
	return func(l *lua.LState, d *dict.Dict, key string, now time.Time) int {
		value, err := d.Pop(key, end, now)
		return result(l, fromDict(value), err)
	}
}
