package luavm

import (
	"iter"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxSuspended = 20_000 // in one scope
	maxResumes   = 200    // inside each other
)

// coroutine runs on a goroutine of its own, so it can yield from anywhere: a pcall, an iterator, a callback.
type coroutine struct {
	background // so that its handle can point back at it

	handle   *lua.LState
	task     *Task // if it only stands for one
	function lua.LValue
	status   string
	depth    int
	scope    *Scope // while it is suspended
	thread   *thread
	passed   []lua.LValue // by resume, yield or its end
	failure  lua.LValue
	trace    string // of its failure

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

// Scope owns the coroutines that its tasks leave suspended. The zero value is ready.
type Scope struct{ suspended map[*coroutine]struct{} }

// Empty reports whether Close would have nothing to do. It needs no hold on the VM once the tasks have ended.
func (s *Scope) Empty() bool { return s.suspended == nil }

// Close ends the coroutines of s, which can then be used again.
func (vm *VM) Close(s *Scope) {
	running := vm.task
	vm.task = &Task{halted: true}
	for c := range s.suspended {
		c.stop()
	}
	vm.task = running
	s.suspended = nil
}

func (c *coroutine) newHandle() *lua.LState {
	c.handle = &lua.LState{}
	c.handle.SetContext(c)
	return c.handle
}

func coroutineOf(v lua.LValue) (c *coroutine) {
	if handle, ok := v.(*lua.LState); ok {
		c, _ = handle.Context().(*coroutine)
	}
	return c
}

// IsCoroutine reports whether v was made by coroutine.create, and so is not the handle of a task.
func IsCoroutine(v lua.LValue) bool {
	c := coroutineOf(v)
	return c != nil && c.task == nil
}

func checkCoroutine(l *lua.LState) *coroutine {
	c := coroutineOf(l.Get(1))
	if c == nil {
		badArgument(l, 1, "coroutine expected")
	}
	return c
}

func newCoroutine(l *lua.LState) *coroutine {
	c := &coroutine{function: check[*lua.LFunction](l, 1), status: "suspended"}
	c.newHandle()
	return c
}

func (vm *VM) openCoroutine() {
	vm.library("coroutine", functions{
		"yield":  vm.yield,
		"create": func(l *lua.LState) int { return push(l, newCoroutine(l).handle) },
		"status": func(l *lua.LState) int { return push(l, lua.LString(vm.status(checkCoroutine(l)))) },
		"isyieldable": func(l *lua.LState) int {
			return push(l, lua.LBool(vm.task.coroutine != nil || vm.Yield != nil))
		},
		"running": func(l *lua.LState) int {
			if c := vm.task.coroutine; c != nil {
				return push(l, c.handle)
			}
			return push(l, vm.Handle(vm.task))
		},
		"resume": func(l *lua.LState) int {
			c := checkCoroutine(l)
			if failure := vm.resume(l, c, arguments(l, 2)); failure != nil {
				return push(l, lua.LFalse, failure)
			}
			return push(l, lua.LTrue) + push(l, c.passed...)
		},
		"wrap": func(l *lua.LState) int {
			c := newCoroutine(l)
			return push(l, l.NewFunction(func(l *lua.LState) int {
				if failure := vm.resume(l, c, arguments(l, 1)); failure != nil {
					// Each wrap adds its position, but a log line has room for only a few before the cause.
					raise(l, failure, oneIf(failure.Type() == lua.LTString && c.depth < 4))
				}
				return push(l, c.passed...)
			}))
		},
	})
}

func (vm *VM) status(c *coroutine) string {
	switch {
	case c.task == nil:
		return c.status
	case c.task.Status != "":
		return c.task.Status
	case c.task.coroutine != nil:
		return "normal"
	}
	return "running"
}

// resume returns why c failed, or nil.
func (vm *VM) resume(l *lua.LState, c *coroutine, args []lua.LValue) lua.LValue {
	task := vm.task
	outer := task.coroutine
	status := vm.status(c)
	switch {
	case c.status != "suspended":
		return lua.LString("cannot resume " + status + " coroutine")
	case outer != nil && outer.depth == maxResumes:
		return lua.LString("stack overflow")
	case c.resume != nil:
		delete(c.scope.suspended, c)
	case len(vm.scopeOf(task).suspended) >= maxSuspended:
		fail(l, "more than %d suspended coroutines", maxSuspended)
	default:
		c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) { vm.runCoroutine(c, yield) })
	}
	c.depth = 0
	if outer != nil {
		outer.status = "normal"
		c.depth = outer.depth + 1
	}
	task.coroutine = c
	c.status = "running"
	c.passed = append(c.passed[:0], args...)
	c.resume()
	task.coroutine = outer
	if outer != nil {
		outer.status = "running"
	}
	vm.Check(l)
	return c.failure
}

func (vm *VM) scopeOf(t *Task) *Scope {
	if t.Scope == nil {
		return &vm.scope
	}
	return t.Scope
}

func (vm *VM) runCoroutine(c *coroutine, yield func(struct{}) bool) {
	t := vm.takeThread()
	c.thread = t
	c.yield = yield
	t.l.Push(c.function)
	c.failure = t.try(push(t.l, c.passed...))
	if c.failure == nil && !vm.task.halted {
		c.passed = append(c.passed[:0], t.reg.array[:t.reg.top]...)
	} else if !vm.task.halted {
		c.trace = traceback(t.currentFrame)
	}
	c.status = "dead"
	c.thread = nil
	c.scope = nil
	vm.putThread(t)
}

func (vm *VM) yield(l *lua.LState) int {
	c := vm.task.coroutine
	if c == nil && vm.Yield == nil {
		fail(l, "attempt to yield across C-call boundary")
	} else if c == nil {
		vm.Yield(l)
		return 0
	}
	c.scope = vm.scopeOf(vm.task)
	if c.scope.suspended == nil {
		c.scope.suspended = map[*coroutine]struct{}{}
	}
	c.scope.suspended[c] = struct{}{}
	c.passed = append(c.passed[:0], arguments(l, 1)...)
	c.status = "suspended"
	if !c.yield(struct{}{}) {
		throw(lua.LNil)
	}
	return push(l, c.passed...)
}
