package ngxutil

import (
	"errors"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/shdict"
)

const maxKeyLength = 65535

// sharedDicts returns ngx.shared.
func (w *library) sharedDicts(l *lua.LState) *lua.LTable {
	methods := bind.Class(l, bind.Functions{
		"get":       w.keyed(getFresh),
		"get_stale": w.keyed(getStale),
		"set":       w.keyed(store(0)),
		"safe_set":  w.keyed(store(shdict.Safe)),
		"add":       w.keyed(store(shdict.IfMissing)),
		"safe_add":  w.keyed(store(shdict.IfMissing | shdict.Safe)),
		"replace":   w.keyed(store(shdict.IfPresent)),
		"delete": w.keyed(func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
			l.SetTop(2)
			return store(0)(l, d, key, now)
		}),
		"incr": w.keyed(increment),
		"ttl": w.keyed(func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
			left, err := d.TTL(key, now)
			return result(l, lua.LNumber(left.Milliseconds())/1000, err)
		}),
		"expire": w.keyed(func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
			if !l.ToBool(3) {
				luavm.Raise(l, `bad "exptime" argument`)
			}
			return result(l, lua.LTrue, d.Expire(key, bind.Duration(max(bind.CheckNumber(l, 3), 0)), now))
		}),
		"lpush": w.keyed(pushTo(shdict.Left)),
		"rpush": w.keyed(pushTo(shdict.Right)),
		"lpop":  w.keyed(popFrom(shdict.Left)),
		"rpop":  w.keyed(popFrom(shdict.Right)),
		"llen": w.keyed(func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int {
			length, err := d.Len(key, now)
			return result(l, lua.LNumber(length), err)
		}),
		"flush_all": func(l *lua.LState) int {
			checkDict(l).ExpireAll()
			return 0
		},
		"flush_expired": func(l *lua.LState) int {
			return bind.Push(l, lua.LNumber(checkDict(l).DropExpired(int(bind.OptNumber(l, 2, 0)), w.Now())))
		},
		"get_keys": func(l *lua.LState) int {
			keys := luavm.NewTable(0, 0)
			for i, key := range checkDict(l).Keys(int(bind.OptNumber(l, 2, 1024)), w.Now()) {
				luavm.Set(keys, i+1, lua.LString(key))
			}
			return bind.Push(l, keys)
		},
		"capacity":   func(l *lua.LState) int { return bind.Push(l, lua.LNumber(checkDict(l).Capacity())) },
		"free_space": func(l *lua.LState) int { return bind.Push(l, lua.LNumber(checkDict(l).Free())) },
	})
	shared := luavm.NewTable(0, 0)
	for name, d := range Dicts.All(w.Config()) {
		luavm.SetField(shared, name, NewObject(d, methods))
	}
	return shared
}

func checkDict(l *lua.LState) *shdict.Dict {
	d, ok := ObjectValue[*shdict.Dict](l.Get(1))
	if !ok {
		luavm.Raise(l, `bad "zone" argument`)
	}
	return d
}

// Key returns argument n as the key of a dict.
func Key(l *lua.LState, n int) (string, error) {
	switch key := ToString(l, l.Get(n)); {
	case l.Get(n) == lua.LNil:
		return "", errors.New("nil key")
	case key == "":
		return "", errors.New("empty key")
	case len(key) > maxKeyLength:
		return "", errors.New("key too long")
	default:
		return key, nil
	}
}

type keyedMethod func(l *lua.LState, d *shdict.Dict, key string, now time.Time) int

func (w *library) keyed(method keyedMethod) lua.LGFunction {
	return func(l *lua.LState) int {
		d := checkDict(l)
		key, err := Key(l, 2)
		if err != nil {
			return bind.Fail(l, err.Error())
		}
		return method(l, d, key, w.Now())
	}
}

func result(l *lua.LState, value lua.LValue, err error) int {
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	return bind.Push(l, value)
}
