package luavm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCallDepth        = 20_000
	handlerCallDepth    = 200 // more, for an error handler to report the overflow
	firstStackValues    = 32
	firstRegistryValues = 16
	maxStackValues      = 1 << 20
	maxIdleValues       = 512 // in either stack of a thread that is kept for another task
	maxIdleThreads      = 256
)

// thread is a Lua stack, on which a task or a coroutine runs.
type thread struct {
	background // so that its LState can point back at it
	*state
	l         *lua.LState
	vm        *VM
	stack     []value // the registers of all its calls, as far as the task has reached
	top       int     // the end of the last list of values whose length was open
	open      *cell   // the one that is highest in the stack
	outermost frame
	nesting   int // of calls from Go
	maxDepth  int
}

func threadOf(l *lua.LState) *thread { return stateOf(l).ctx.(*thread) }

func (vm *VM) newThread(l *lua.LState) *thread {
	t := &thread{state: stateOf(l), l: l, vm: vm, stack: make([]value, 0, firstStackValues), maxDepth: maxCallDepth}
	t.ctx = t
	t.hasErrorFunc = true
	t.Panic = func(l *lua.LState) { throw(l.Get(-1)) }
	return t
}

func (vm *VM) takeThread() *thread {
	if last := len(vm.idle) - 1; last >= 0 {
		t := vm.idle[last]
		vm.idle = vm.idle[:last]
		return t
	}
	l, _ := vm.templateState.NewThread() // it has no context, so there is nothing to cancel
	return vm.newThread(l)
}

func (vm *VM) putThread(t *thread) {
	t.unwind(savepoint{})
	if len(vm.idle) < maxIdleThreads && max(cap(t.stack), len(t.reg.array)) <= maxIdleValues {
		clear(t.stack)
		clear(t.reg.array)
		t.stack = t.stack[:0]
		for f := &t.outermost; f != nil && f.Fn != nil; f = f.child {
			f.Fn = nil // a closure may hold a request's body
		}
		vm.idle = append(vm.idle, t)
	}
}

// reserve makes the stack at least so long. That may move it.
func (t *thread) reserve(length int) {
	if length > len(t.stack) {
		t.growStack(length)
	}
}

func (t *thread) stackLimit() int { return maxStackValues + t.maxDepth*8 }

func (t *thread) growStack(length int) {
	if length > t.stackLimit() {
		t.overflow()
	}
	if length > cap(t.stack) {
		t.stack = append(make([]value, 0, min(2*length, t.stackLimit())), t.stack...)
		for c := t.open; c != nil; c = c.below {
			c.at = &t.stack[c.index]
		}
	}
	t.stack = t.stack[:length]
}

func (t *thread) overflow() { throw(lua.LString(t.currentFrame.nearestPosition() + "stack overflow")) }

// savepoint is where a thread was before a protected call.
type savepoint struct {
	frame        *frame
	top, nesting int // top is the registry's
}

func (t *thread) savepoint(top int) savepoint { return savepoint{t.currentFrame, top, t.nesting} }

func (t *thread) unwind(to savepoint) {
	t.currentFrame = to.frame
	t.closeCells(t.free())
	t.reg.top = to.top
	t.nesting = to.nesting
	t.stack = t.stack[:min(len(t.stack), t.stackLimit())] // the next error handler needs its room again
}

// try calls the function that lies under n arguments. If that fails it returns
// the error, and leaves the stack as it was then: the caller must unwind it.
func (t *thread) try(n int) (failure lua.LValue) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *lua.ApiError:
			failure = cause.Object
		default:
			failure = lua.LString(fmt.Sprint(t.currentFrame.nearestPosition(), cause))
		}
	}()
	t.callPushed(n, lua.MultRet)
	return nil
}

// protectedCall is pcall, or xpcall if there is a handler. The function is the first argument.
func (t *thread) protectedCall(handler lua.LValue) int {
	l := t.l
	before := t.savepoint(t.currentFrame.LocalBase)
	l.Insert(lua.LTrue, 1)
	failure := t.try(l.GetTop() - 2)
	if failure == nil {
		return l.GetTop()
	}
	t.vm.Check(l)
	if handler != nil {
		failure = t.callErrorHandler(handler, failure)
		t.vm.Check(l)
	}
	t.unwind(before)
	return push(l, lua.LFalse, failure)
}

// callErrorHandler gives an error to xpcall's handler, on top of the calls that failed.
func (t *thread) callErrorHandler(handler, failure lua.LValue) lua.LValue {
	defer func(depth int) { t.maxDepth = depth }(t.maxDepth)
	t.maxDepth = maxCallDepth + handlerCallDepth
	top := t.reg.top
	push(t.l, handler, failure)
	if t.try(1) != nil {
		return lua.LString("error in error handling")
	}
	push(t.l, lua.LNil)
	return t.reg.array[top]
}
