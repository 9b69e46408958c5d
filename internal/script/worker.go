package script

import (
	"context"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// worker is one Lua state, and the [bind.Host] of its libraries. All after mu belongs to whoever holds that.
type worker struct {
	engine     *Engine
	id         int
	uncached   bool // it serves one request, under lua_code_cache off
	closePools func()

	mu        *workerLock
	vm        *luavm.VM
	thread    *thread // the one running
	functions map[*luavm.Program]*lua.LFunction
	variables map[string]plugin.Var
	timers    *timers
	now       time.Time   // zero until a script asks
	initScope luavm.Scope // of the coroutines made at start

	ngx         *lua.LTable
	null        lua.LValue
	headersMeta *lua.LTable
}

func newWorker(e *Engine, id int) *worker {
	w := &worker{
		engine: e, id: id, mu: new(workerLock), timers: &timers{pending: map[*timer]struct{}{}},
		functions: map[*luavm.Program]*lua.LFunction{}, variables: map[string]plugin.Var{},
	}
	options := luavm.Options{Now: e.clock.Now, Path: e.config.Path, Yield: w.yield}
	if simhook.Of(e.config) != nil {
		options.Confine = e.config.WritePath
	}
	w.vm = luavm.New(options)
	w.openPackage()
	w.openNgx()
	return w
}

func (w *worker) close() {
	w.closePools()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vm.Close(&w.initScope)
}

func (w *worker) function(program *luavm.Program) *lua.LFunction {
	function := w.functions[program]
	if function == nil {
		function = w.vm.Function(program)
		bind.CachePut(w.functions, program, function)
	}
	return function
}

func (w *worker) table(members bind.Functions) *lua.LTable { return bind.Table(w.vm.State(), members) }

// requestState returns the running script's, and raises an error if it has none.
func (w *worker) requestState(l *lua.LState) *requestState {
	c := w.thread.script.state
	if c == nil {
		l.RaiseError(disabledHere)
	}
	return c
}

// scriptIn returns the running script, and raises an error outside those phases.
func (w *worker) scriptIn(l *lua.LState, phases Phase) *script {
	s := w.thread.script
	s.phase.mustBe(l, phases)
	return s
}

func (w *worker) Config() plugin.Config  { return w.engine.config }
func (w *worker) VM() *luavm.VM          { return w.vm }
func (w *worker) Null() lua.LValue       { return w.null }
func (w *worker) Script() bind.Script    { return w.thread.script }
func (w *worker) MustWait(l *lua.LState) { w.scriptIn(l, yieldablePhases) }

func (w *worker) UpdateTime() { w.now = time.Time{} }

func (w *worker) Now() time.Time {
	if w.now.IsZero() {
		w.now = w.engine.clock.Now()
	}
	return w.now
}

func (w *worker) Wait(l *lua.LState, f func(context.Context)) {
	w.MustWait(l)
	t := w.thread
	c := claim{request: t.script.Request()}
	if t.script.scheduler != nil { // by the end of the wait, another thread may be using the request
		c = claim{level: c.rank()}
	}
	w.vm.Leave()
	t.releaseWorker()
	defer t.acquireWorker(c)
	t.timeWait(func() { f(t.ctx) })
}

func (w *worker) WaitOnRequest(_ *lua.LState, f func()) {
	t := w.thread
	w.vm.Leave()
	t.stopClock()
	w.mu.Unlock()
	defer func() {
		w.lock(claim{request: t.script.Request()})
		w.UpdateTime()
		t.resume()
	}()
	t.timeWait(f)
}
