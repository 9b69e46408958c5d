package script

import (
	"context"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// RunInit runs init_by_lua in every worker. Its failure fails the load, so it runs before the commit. As in
// OpenResty, what it has written to a shared dict by then stays written.
func (e *Engine) RunInit(program *luavm.Program) error {
	var journal dictJournal
	e.init = program
	for _, w := range e.workers {
		restore := journal.attach(w)
		failure := w.runWithoutRequest(Init, program)
		restore()
		if failure != "" {
			return fmt.Errorf("init_by_lua error: %s", failure)
		}
	}
	return nil
}

// Start runs init_worker_by_lua in every worker, and keeps exit_worker_by_lua for the stop. Either may be nil.
// The first may start timers, so it must wait for the commit.
func (e *Engine) Start(initWorker, exitWorker *luavm.Program) {
	e.exitWorker = exitWorker
	e.runInEach(InitWorker, initWorker)
}

func (e *Engine) stop() {
	e.runInEach(ExitWorker, e.exitWorker)
	for _, w := range e.workers {
		w.close()
	}
}

func (e *Engine) runInEach(phase Phase, program *luavm.Program) {
	if program == nil {
		return
	}
	for _, w := range e.workers {
		if failure := w.runWithoutRequest(phase, program); failure != "" {
			e.config.Logf(plugin.Error, "%s_by_lua error: %s", phase, failure)
		}
	}
}

// initTimeoutFactor multiplies lua_timeout for the scripts that run at start,
// which may load much and hold up no request.
const initTimeoutFactor = 30

func (w *worker) runWithoutRequest(phase Phase, program *luavm.Program) (failure string) {
	s := &script{worker: w, settings: w.engine.WithoutRequest, phase: phase}
	w.mu.Lock()
	s.run(context.Background(), nil, w.function(program))
	return s.failure
}

// newUncached returns a state for one request. It shares the first worker's mutex, and the bounds on its timers.
func (e *Engine) newUncached() *worker {
	w := newWorker(e, 0)
	w.uncached = true
	w.mu = e.workers[0].mu
	w.timers = e.workers[0].timers
	if e.init != nil {
		if failure := w.runWithoutRequest(Init, e.init); failure != "" {
			e.config.Logf(plugin.Error, "init_by_lua error: %s", failure)
		}
	}
	return w
}

// dictJournal is what the shared dicts answered to init_by_lua in the first
// worker. OpenResty runs that script once and forks. edge runs it in each
// worker, so the others get those answers again, and change no dict twice.
type dictJournal []dictResult

type dictResult struct {
	method  lua.LValue
	results []lua.LValue
}

func (j *dictJournal) attach(w *worker) (restore func()) {
	var methods *lua.LTable // the same for all dicts
	for _, dict := range luavm.All(luavm.Field(w.ngx, "shared").(*lua.LTable)) {
		methods, _ = luavm.Metamethod(w.vm.State(), dict, "__index").(*lua.LTable)
	}
	if methods == nil || len(w.engine.workers) == 1 {
		return func() {}
	}
	originals := map[*lua.LFunction]lua.LGFunction{}
	unread := *j
	luavm.ForEach(methods, func(name, value lua.LValue) {
		method, ok := value.(*lua.LFunction)
		if !ok || name.String() == "get_keys" {
			return
		}
		originals[method] = method.GFunction
		method.GFunction = func(l *lua.LState) int {
			if len(unread) > 0 && unread[0].method == name {
				results := unread[0].results
				unread = unread[1:]
				return bind.Push(l, results...)
			}
			n := originals[method](l)
			if w.id == 0 {
				*j = append(*j, dictResult{name, arguments(l, l.GetTop()-n+1)})
			}
			return n
		}
	})
	return func() {
		for method, original := range originals {
			method.GFunction = original
		}
	}
}
