package script

import (
	"math"
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// semaphore is an object of ngx.semaphore. As in OpenResty, it belongs to one worker.
type semaphore struct {
	resources int
	waiters   []*thread // one that has been given a resource leaves the list
}

func (w *worker) semaphoreModule() *lua.LTable {
	var class *lua.LTable
	self := func(l *lua.LState) *semaphore { return bind.Self[*semaphore](l, "not a semaphore instance") }
	class = bind.Class(w.vm.State(), bind.Functions{
		"new": func(l *lua.LState) int {
			n, _ := luavm.ToNumber(l.Get(1))
			if n < 0 {
				l.RaiseError("no negative number")
			}
			return bind.Push(l, &lua.LUserData{
				Value: &semaphore{resources: int(min(n, math.MaxInt32))}, Metatable: class,
			})
		},
		"count": func(l *lua.LState) int {
			s := self(l)
			return bind.Push(l, lua.LNumber(s.resources-len(s.waiters)))
		},
		"post": func(l *lua.LState) int {
			s := self(l)
			n := bind.OptNumber(l, 2, 1)
			if !(n >= 1) {
				l.RaiseError("positive number required")
			}
			s.post(int(min(n, math.MaxInt32)))
			return bind.Push(l, lua.LTrue)
		},
		"wait": func(l *lua.LState) int { return w.acquire(l, self(l)) },
	})
	return class
}

func (s *semaphore) post(n int) {
	for s.resources += n; s.resources > 0 && len(s.waiters) > 0; s.resources-- {
		if x := s.waiters[0].sleepTimer; x != nil { // or else it is waking already
			x.fireNow()
		}
		s.waiters = s.waiters[1:]
	}
}

func (w *worker) acquire(l *lua.LState, s *semaphore) int {
	timeout := bind.Duration(bind.CheckNumber(l, 2))
	if timeout < 0 {
		l.RaiseError("no negative number")
	}
	if s.resources > 0 {
		s.resources--
		return bind.Push(l, lua.LTrue)
	}
	if timeout < time.Millisecond {
		return bind.Fail(l, "timeout")
	}
	if phase := w.thread.script.phase; phase&yieldablePhases == 0 {
		return bind.Fail(l, phase.disabledMessage())
	}
	t := w.thread
	s.waiters = append(s.waiters, t)
	w.sleepFor(l, timeout)
	if i := slices.Index(s.waiters, t); i >= 0 {
		s.waiters = slices.Delete(s.waiters, i, i+1)
		return bind.Push(l, lua.LFalse, lua.LString("timeout"))
	}
	if t.ctx.Err() != nil {
		s.post(1) // it will not get to use it
	}
	return bind.Push(l, lua.LTrue, lua.LNil)
}
