package resty

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/shdict"
	"github.com/edge/edge/plugin"
)

// lock is an object of resty.lock. Its times are in seconds.
type lock struct {
	host                                    bind.Host
	dict                                    *shdict.Dict
	timeout, lifetime, step, ratio, maxStep float64

	held    acquisition // its dict is nil while the object holds nothing
	cleanup runtime.Cleanup
}

// acquisition is one taking of a lock. Its number, kept in the entry's flags, stops
// a holder whose time ran out from freeing or prolonging the next one's lock.
type acquisition struct {
	dict   *shdict.Dict
	key    string
	number int32
	taken  time.Time
}

var acquisitions atomic.Int32

func (c acquisition) item() shdict.Item {
	return shdict.Item{Value: shdict.Value{Kind: shdict.Boolean, Number: 1}, Flags: c.number}
}

// replace reports whether the lock was still c's.
func (c acquisition) replace(next shdict.Item, lifetime time.Duration, at time.Time) (ours bool) {
	err := c.dict.Update(c.key, lifetime, at, func(item shdict.Item) (shdict.Item, bool) {
		ours = item == c.item()
		return next, ours
	})
	return ours && err == nil
}

func (c acquisition) release() { c.replace(shdict.Item{}, 0, c.taken) }

func openLock(h bind.Host, l *lua.LState) lua.LValue {
	module := class.Module(l, "0.09", class.Methods(map[string]func(*lock, *lua.LState) int{
		"lock": (*lock).lock, "unlock": (*lock).unlock, "expire": (*lock).expire,
	}))
	metatable := class.Metatable(module)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		_, d := findDict(l, l.Get(2))
		if d == nil {
			return bind.Fail(l, "dictionary not found")
		}
		option := func(name string, defaultValue float64) float64 {
			if l.ToBool(3) {
				if n, ok := luavm.ToNumber(luavm.Index(l, l.Get(3), name)); ok {
					return n
				}
			}
			return defaultValue
		}
		k := &lock{
			host: h, dict: d, timeout: option("timeout", 5), lifetime: max(option("exptime", 30), 0),
			step: option("step", 0.001), ratio: option("ratio", 2), maxStep: option("max_step", 0.5),
		}
		k.timeout = min(k.timeout, cmp.Or(k.lifetime, k.timeout))
		return bind.Push(l, ngxutil.NewObject(k, metatable))
	}})
}

func (k *lock) lock(l *lua.LState) int {
	key, err := ngxutil.Key(l, 2)
	if !l.ToBool(2) {
		return bind.Fail(l, "nil key")
	}
	for waited, step := 0.0, k.step; err == nil; step *= k.ratio {
		if k.held.dict != nil {
			return bind.Fail(l, "locked")
		}
		c := acquisition{k.dict, key, acquisitions.Add(1) & math.MaxInt32, k.host.Now()}
		_, err = k.dict.Store(key, c.item(), bind.Duration(k.lifetime), shdict.IfMissing, c.taken)
		if err == nil {
			// The object may outlive its request, in a timer. So only the collector knows when it is abandoned.
			k.cleanup = runtime.AddCleanup(k, acquisition.release, c)
			k.held = c
			return bind.Push(l, lua.LNumber(waited))
		} else if !errors.Is(err, shdict.ErrExists) {
			break
		}
		if !(waited < k.timeout-1e-9) {
			return bind.Fail(l, "timeout")
		}
		step = min(max(min(step, k.maxStep), 0.001), k.timeout-waited)
		k.host.MustWait(l)
		k.host.Wait(l, func(ctx context.Context) { plugin.Sleep(ctx, k.host.Config().Clock(), bind.Duration(step)) })
		waited += step
		err = nil
	}
	return bind.Fail(l, err.Error())
}

func (k *lock) unlock(l *lua.LState) int {
	if k.held.dict == nil {
		return bind.Fail(l, "unlocked")
	}
	k.cleanup.Stop()
	k.held.release()
	k.held = acquisition{}
	return bind.Push(l, lua.LNumber(1))
}

func (k *lock) expire(l *lua.LState) int {
	if k.held.dict == nil {
		return bind.Fail(l, "unlocked")
	}
	if !k.held.replace(k.held.item(), bind.Duration(bind.OptNumber(l, 2, k.lifetime)), k.host.Now()) {
		return bind.Fail(l, shdict.ErrNotFound.Error())
	}
	return bind.Push(l, lua.LTrue)
}
