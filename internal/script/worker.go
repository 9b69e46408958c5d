package script

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/pcre"
	"github.com/edge/edge/plugin"
)

const (
	maxCallDepth   = 4096
	maxStackValues = 1 << 20
	maxIdleThreads = 256
	maxCached      = 4096                  // of regular expressions, variable names and scripts
	lookEvery      = 10 * time.Millisecond // at the time that a script has used
)

func init() {
	lua.CompatVarArg = false // LuaJIT has no hidden "arg" table
	// A smaller index is stored in an array that long, so t[user_id] must not reach gigabytes.
	lua.MaxArrayIndex = 1 << 22
}

// worker is one Lua state. All after looked belongs to whoever holds mu.
type worker struct {
	engine *Engine
	id     int
	mu     sync.Mutex
	looked atomic.Bool // less than lookEvery ago

	state     *lua.LState
	call      *call // the one running
	threads   []*lua.LState
	functions map[*Program]*lua.LFunction
	variables map[string]plugin.Var
	regexps   map[regexpKey]*pcre.Regexp

	null        *lua.LUserData
	headersMeta *lua.LTable
}

func newWorker(e *Engine, id int) *worker {
	w := &worker{
		engine: e, id: id,
		state: lua.NewState(lua.Options{
			CallStackSize: maxCallDepth, MinimizeStackMemory: true, SkipOpenLibs: true,
			RegistrySize: 128, RegistryMaxSize: maxStackValues, RegistryGrowStep: 1024,
		}),
		functions: map[*Program]*lua.LFunction{}, variables: map[string]plugin.Var{}, regexps: map[regexpKey]*pcre.Regexp{},
	}
	w.openBase()
	w.openNgx()
	w.provide("edge", w.table(w.edgeFunctions()))
	return w
}

func (w *worker) function(program *Program) *lua.LFunction {
	function := w.functions[program]
	if function == nil {
		function = w.state.NewFunctionFromProto(program.proto)
		remember(w.functions, program, function, maxCached)
	}
	return function
}

func (w *worker) takeThread() *lua.LState {
	if last := len(w.threads) - 1; last >= 0 {
		thread := w.threads[last]
		w.threads = w.threads[:last]
		return thread
	}
	thread, _ := w.state.NewThread() // the state has no context, so there is nothing to cancel
	thread.SetContext(w)
	return thread
}

// putThread takes back a thread whose call ended with err.
func (w *worker) putThread(thread *lua.LState, err error) {
	// After a Go panic, closures may still point into the thread's stack, and must not see another request's values there.
	if failure, ok := errors.AsType[*lua.ApiError](err); ok && failure.Type == lua.ApiErrorPanic {
		return
	}
	if thread.SetTop(0); len(w.threads) < maxIdleThreads {
		w.threads = append(w.threads, thread)
	}
}

// The worker is the context of its threads. The interpreter asks it before
// each instruction, which lets it stop a script without a timer for each run.

var stopped = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

var errTimeout = errors.New("the script ran for longer than lua_timeout")

func (w *worker) Done() <-chan struct{} {
	if !w.mustStop() {
		return nil
	}
	c := w.call
	c.thread.Panic = raiseWithoutTrace // the PCall under way puts its own back
	if c.exited && c.nesting == 0 {
		c.thread.Error(lua.LNil, 0) // it is the thread that is running, and an exit needs no message
	}
	return stopped
}

// mustStop is also for library calls that loop.
func (w *worker) mustStop() bool {
	if !w.looked.Load() {
		w.looked.Store(true)
		time.AfterFunc(lookEvery, func() { w.looked.Store(false) })
		w.call.checkTime()
	}
	return w.call.halted()
}

// raiseWithoutTrace saves an exit the cost of a trace, and a runaway one that lists every tail call.
func raiseWithoutTrace(l *lua.LState) {
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: l.Get(-1), StackTrace: "stopped"})
}

func (w *worker) Err() error {
	if w.call.halted() {
		return errTimeout
	}
	return nil
}

func (w *worker) Deadline() (time.Time, bool) { return time.Time{}, false }
func (w *worker) Value(any) any               { return nil }

// block runs f, which may wait, while other requests use the worker.
func (w *worker) block(f func()) {
	c, coroutine := w.call, w.state.G.CurrentThread
	c.pause()
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		w.call, w.state.G.CurrentThread = c, coroutine
		c.resume()
	}()
	f()
}
