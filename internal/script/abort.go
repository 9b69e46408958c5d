package script

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// watchClient is lua_check_client_abort. Both it and the function that it returns are called with the worker locked.
func (s *script) watchClient() (stop func()) {
	c := s.initScheduler()
	w := s.worker
	over := false
	cancel := context.AfterFunc(s.state.request.Context(), func() {
		w.mu.Lock()
		switch {
		case over:
			w.mu.Unlock()
			return
		case c.onAbort == nil:
			s.halt(plugin.Status(plugin.StatusClientGone))
		case !s.exited:
			c.ready = append(c.ready, s.newThread(&s.entry, c.onAbort, nil))
		}
		if c.running == nil {
			s.passTurn()
		} else {
			w.mu.Unlock()
		}
	})
	return func() {
		over = true
		cancel()
	}
}

func (w *worker) onAbort(l *lua.LState) int {
	if !w.scriptIn(l, ^(Init | InitWorker | Timer)).settings.CheckAbort {
		return bind.Fail(l, "lua_check_client_abort is off")
	}
	s := w.scriptIn(l, requestPhases)
	callback := l.CheckFunction(1)
	if s.initScheduler().onAbort != nil {
		return bind.Fail(l, "duplicate call")
	}
	s.scheduler.onAbort = callback
	return bind.Push(l, lua.LNumber(1))
}
