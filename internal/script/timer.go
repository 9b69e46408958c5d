package script

import (
	"context"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// timers is one worker's.
type timers struct {
	pending map[*timer]struct{}
	running int
}

type timer struct {
	worker   *worker
	settings *Settings
	callback lua.LValue
	args     []lua.LValue
	delay    time.Duration
	repeats  bool
	next     *timerEntry
}

func (w *worker) timerFunctions() bind.Functions {
	return bind.Functions{
		"at":            func(l *lua.LState) int { return w.addTimer(l, false) },
		"every":         func(l *lua.LState) int { return w.addTimer(l, true) },
		"pending_count": func(l *lua.LState) int { return bind.Push(l, lua.LNumber(len(w.timers.pending))) },
		"running_count": func(l *lua.LState) int { return bind.Push(l, lua.LNumber(w.timers.running)) },
	}
}

func (w *worker) addTimer(l *lua.LState, repeats bool) int {
	s := w.scriptIn(l, ^(Init | ExitWorker))
	if l.GetTop() < 2 {
		l.RaiseError("expecting at least 2 arguments but got %d", l.GetTop())
	}
	delay := max(bind.Duration(bind.CheckNumber(l, 1)).Round(time.Microsecond).Truncate(time.Millisecond), 0)
	if function, ok := l.Get(2).(*lua.LFunction); !ok || function.IsG {
		l.ArgError(2, "Lua function expected")
	}
	switch {
	case repeats && delay == 0:
		l.RaiseError("delay cannot be zero")
	case delay > 0 && w.engine.exiting.Load():
		return bind.Fail(l, "process exiting")
	case len(w.timers.pending) >= w.engine.MaxPending:
		return bind.Fail(l, "too many pending timers")
	}
	w.vm.Reserve(l, valueSize*l.GetTop())
	t := &timer{
		worker: w, settings: s.settings, callback: l.Get(2), args: arguments(l, 3), delay: delay, repeats: repeats,
	}
	w.timers.pending[t] = struct{}{}
	t.next = s.schedule(delay, t.start)
	return bind.Push(l, lua.LNumber(1))
}

func (t *timer) start() { t.worker.engine.config.Go(t.fire) }

func (t *timer) fire(ctx context.Context) {
	w := t.worker
	e := t.worker.engine
	w.lock(claim{})
	t.next.close()
	exiting := e.exiting.Load()
	if t.repeats && !exiting {
		t.next = t.next.queue.schedule(e.clock.Now().Add(t.delay), t.start)
	} else {
		delete(w.timers.pending, t)
	}
	if w.timers.running >= e.MaxRunning || ctx.Err() != nil {
		w.mu.Unlock()
		e.config.Logf(plugin.Alert,
			"lua failed to run timer: %d lua_max_running_timers are not enough, or the server has stopped",
			e.MaxRunning)
		return
	}
	w.timers.running++
	s := &script{worker: w, settings: t.settings, phase: Timer}
	s.Hold(w.timers)
	premature := exiting && t.delay > 0
	s.run(ctx, nil, t.callback, append([]lua.LValue{lua.LBool(premature)}, t.args...)...)
	if s.failure != "" {
		s.Logf(plugin.Error, "lua entry thread aborted: %s, context: ngx.timer", s.failure)
	}
}

// Release counts a timer's end.
func (ts *timers) Release() { ts.running-- }

// fireTimersEarly lets the timers wind up, when their configuration is replaced or stops.
func (w *worker) fireTimersEarly() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := range w.timers.pending {
		t.next.fireNow()
	}
}
