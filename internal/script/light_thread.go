package script

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// maxThreads bounds the light threads of one script that have not been waited for.
const maxThreads = 10_000

// lightThread is what ngx.thread knows of a thread.
type lightThread struct {
	parent  *thread
	waited  time.Duration
	killed  bool
	ended   bool
	awaited bool
	results []lua.LValue // as ngx.thread.wait returns them
}

func (w *worker) threadFunctions() bind.Functions {
	return bind.Functions{"spawn": w.spawn, "wait": w.waitForThreads, "kill": w.killThread}
}

// newThread returns a thread that starts when it is given the turn.
func (s *script) newThread(parent *thread, function lua.LValue, args []lua.LValue) *thread {
	t := &thread{script: s, task: luavm.Task{Scope: s.entry.task.Scope}, lightThread: lightThread{parent: parent}}
	t.prepareForScheduling(s.entry.ctx)
	s.scheduler.alive[t] = struct{}{}
	go func() {
		<-t.turn
		t.run(function, args)
	}()
	return t
}

func (t *thread) run(function lua.LValue, args []lua.LValue) {
	s := t.script
	defer t.releaseWorker()
	t.startClock()
	s.worker.thread = t
	t.results = []lua.LValue{lua.LTrue}
	if err := s.worker.vm.Run(&t.task, &t.results, function, args...); err != nil {
		t.results = []lua.LValue{lua.LFalse, err.Value}
		if t.task.TimedOut() {
			s.fail(describe(err))
		} else {
			s.Logf(plugin.Error, "lua user thread aborted: %s", describe(err))
		}
	}
	t.cancel()
	delete(s.scheduler.alive, t)
	t.ended = true
	t.task.Status = "zombie"
	if t.parent.ended {
		t.forget()
	}
	if t.awaited {
		t.parent.wake()
	}
	if s.entry.ended && len(s.scheduler.alive) == 0 {
		s.entry.wake()
	}
}

// forget drops a thread that nobody can wait for any more.
func (t *thread) forget() {
	t.task.Status = "dead"
	delete(t.script.scheduler.handles, t.script.worker.vm.Handle(&t.task))
}

func (w *worker) spawn(l *lua.LState) int {
	s := w.scriptIn(l, yieldablePhases)
	parent := w.thread
	function := l.CheckFunction(1)
	c := s.initScheduler()
	if len(c.alive) == maxThreads {
		l.RaiseError("more than %d light threads", maxThreads)
	}
	if len(c.handles) >= 2*maxThreads {
		c.forgetEnded()
	}
	w.vm.Reserve(l, valueSize*l.GetTop())
	t := s.newThread(parent, function, arguments(l, 2))
	handle := w.vm.Handle(&t.task)
	c.ready = slices.Insert(c.ready, 0, t, parent)
	c.handles[handle] = t
	parent.suspend()
	return bind.Push(l, handle)
}

// forgetEnded keeps a loop that spawns, and never waits, from growing without end.
func (c *scheduler) forgetEnded() {
	for _, t := range c.handles {
		if t.ended {
			t.forget()
		}
	}
}

// valueSize is the bytes of each value in a list.
const valueSize = 16

// arguments returns a copy of those from first on.
func arguments(l *lua.LState, first int) (args []lua.LValue) {
	for n := first; n <= l.GetTop(); n++ {
		args = append(args, l.Get(n))
	}
	return args
}

// checkThread returns nil for one that is forgotten, or is no light thread.
func (w *worker) checkThread(l *lua.LState, n int) *thread {
	c := w.scriptIn(l, yieldablePhases).initScheduler()
	if l.Get(n).Type() != lua.LTThread {
		l.ArgError(n, "lua thread expected")
	}
	return c.handles[l.Get(n)]
}

func (w *worker) waitForThreads(l *lua.LState) int {
	w.MustWait(l)
	if l.GetTop() == 0 {
		l.RaiseError("at least one coroutine should be specified")
	}
	self := w.thread
	var threads []*thread
	for n := 1; n <= l.GetTop(); n++ {
		t := w.checkThread(l, n)
		if luavm.IsCoroutine(l.Get(n)) {
			l.RaiseError("attempt to wait on a coroutine that is not a user thread")
		} else if t != nil && t.parent != self {
			l.RaiseError("only the parent coroutine can wait on the thread")
		} else if t != nil {
			threads = append(threads, t)
		}
	}
	if len(threads) == 0 {
		return bind.Fail(l, "already waited or killed")
	}
	if t := self.awaitAny(threads); t != nil {
		return bind.Push(l, t.results...)
	}
	return 0
}

// awaitAny returns nil if t itself is killed first.
func (t *thread) awaitAny(children []*thread) *thread {
	for !t.killed {
		if i := slices.IndexFunc(children, func(child *thread) bool { return child.ended }); i >= 0 {
			children[i].forget()
			return children[i]
		}
		for _, child := range children {
			child.awaited = true
		}
		t.parked = true
		t.suspend()
		for _, child := range children {
			child.awaited = false
		}
	}
	return nil
}

func (w *worker) killThread(l *lua.LState) int {
	switch t := w.checkThread(l, 1); {
	case luavm.IsCoroutine(l.Get(1)):
		return bind.Fail(l, "not user thread")
	case t == nil:
		return bind.Fail(l, "already waited or killed")
	case t.parent != w.thread:
		return bind.Fail(l, "killer not parent")
	case t.ended:
		t.forget()
		return bind.Fail(l, "already terminated")
	default:
		// Only once it has unwound are the sockets that it waited on free.
		t.kill()
		w.thread.awaitAny([]*thread{t})
		return bind.Push(l, lua.LNumber(1))
	}
}

// yield is coroutine.yield outside a coroutine: it lets the script's other threads run.
func (w *worker) yield(l *lua.LState) {
	c := w.scriptIn(l, yieldablePhases).scheduler
	t := w.thread
	if c != nil {
		c.ready = append(c.ready, t)
		t.suspend()
	}
}
